"""Janus's binary files of matrices and vectors."""

import struct

import numpy as np
from numpy.typing import NDArray

from pyjanus.files import FilePath
from pyjanus.files.binary import read_binary


def fmat_header(rows: int, columns: int, count: float = 0.0) -> bytes:
    """Negative `rows` leaves their number to the file's size, so that rows can be appended."""
    return struct.pack(">4siif", b"FMAT", rows, columns, count)


def read_fmat(file: FilePath) -> tuple[NDArray[np.float32], float]:
    """The values and the count in one of Janus's FMatrix files."""
    with read_binary(file, "an FMatrix file") as reader:
        reader.expect(b"FMAT")
        rows, columns, count = reader.unpack(">iif")
        if columns < 0 or np.isnan(count):
            raise reader.error("the file is damaged: its header is not valid")
        if rows >= 0:
            return reader.floats(rows * columns).reshape(rows, columns), count
        data = reader.stream.read()
        if not columns or len(data) % (4 * columns):
            raise reader.error(f"truncated: {len(data):,} bytes are not whole rows of {columns} floats")
        return np.frombuffer(data, ">f4").astype(np.float32).reshape(-1, columns), count


def read_fvec(file: FilePath) -> tuple[NDArray[np.float32], float]:
    """The values and the count in one of Janus's FVector files."""
    with read_binary(file, "an FVector file") as reader:
        reader.expect(b"FVEC")
        size, count = reader.unpack(">if")
        if np.isnan(count):
            raise reader.error("the file is damaged: its count is not a number")
        return reader.floats(size), count
