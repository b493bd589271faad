"""One vector or matrix as Kaldi stores it, in binary or as text."""

import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.binary import BinaryReader, read_binary
from pyjanus.files.compression import open_binary
from pyjanus.files.text import read_lines

BINARY = b"\0B"
"""What comes before a binary object, in a file of its own or after a key."""

_KINDS = {b"FV ": ("<f4", 1), b"DV ": ("<f8", 1), b"FM ": ("<f4", 2), b"DM ": ("<f8", 2)}
_TOKENS = {kind: token for token, kind in _KINDS.items()}
_COMPRESSED = (b"CM ", b"CM2", b"CM3")
_QUANTILE_WEIGHTS = np.array([np.interp(range(256), (0, 64, 192, 255), unit) for unit in np.eye(4)], np.float32)
"""(4, 256): the share of a column's least value, its two quartiles and its largest value in each code."""
_BRACKETS = re.compile(r"\s*\[([^\[\]]*)\]")


def pack_header(shape: tuple[int, ...], dtype: Any) -> bytes:
    return _TOKENS[np.dtype(dtype).str, len(shape)] + b"".join([struct.pack("<bi", 4, size) for size in shape])


def pack_array(array: NDArray[Any]) -> bytes:
    """Doubles stay doubles; anything else is stored as floats."""
    dtype = "<f8" if array.dtype == np.float64 else "<f4"
    return pack_header(array.shape, dtype) + array.astype(dtype, copy=False).tobytes()


def read_header(reader: BinaryReader, token: bytes = b"") -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and type of an array that is not compressed; `token` is its first 3 bytes, if they have been read."""
    token = token or bytes(reader.take(3))
    if token in _COMPRESSED:
        raise reader.error("a compressed matrix is not read as a vector; unpack it with copy-feats")
    if token not in _KINDS:
        raise reader.error(f"not {reader.kind}: {token!r} starts neither a vector nor a matrix")
    dtype, rank = _KINDS[token]
    fields = reader.unpack("<" + "bi" * rank)
    if set(fields[::2]) != {4} or min(fields) < 0:
        raise reader.error(f"not {reader.kind}, or damaged: a size is not valid")
    return fields[1::2], np.dtype(dtype)


def read_array(reader: BinaryReader) -> NDArray[Any]:
    token = bytes(reader.take(3))
    if token in _COMPRESSED:
        return _read_compressed(reader, token)
    shape, dtype = read_header(reader, token)
    return np.frombuffer(reader.take(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _read_compressed(reader: BinaryReader, token: bytes) -> NDArray[np.float32]:
    """CM2 and CM3 divide the matrix's range evenly. CM stores column by column, each between four quantiles."""
    if token != b"CM ":
        reader.expect(b" ")
    low, spread, rows, columns = reader.unpack("<ffii")
    if min(rows, columns) < 0 or not math.isfinite(low + spread):
        raise reader.error(f"not {reader.kind}, or damaged: the header of a compressed matrix is not valid")

    def evenly(count: int, width: int) -> NDArray[np.float32]:
        codes = np.frombuffer(reader.take(count * width), f"<u{width}")
        return np.float32(low) + codes * np.float32(spread / (256**width - 1))

    if token != b"CM ":
        return evenly(rows * columns, 2 if token == b"CM2" else 1).reshape(rows, columns)
    quantiles = evenly(4 * columns, 2).reshape(columns, 4)
    codes = np.frombuffer(reader.take(rows * columns), np.uint8).reshape(columns, rows)
    levels = quantiles @ _QUANTILE_WEIGHTS
    return levels.take(np.add(codes.T, 256 * np.arange(columns), order="C"))


def format_array(array: NDArray[Any], digits: int | None = None) -> str:
    """Kaldi's text form; by default with enough digits to read the same values back."""
    row = f"%.{digits or (17 if array.dtype == np.float64 else 9)}g " * array.shape[-1]
    if array.ndim == 1:
        return f" [ {row % tuple(array.tolist())}]\n"
    return " [" + "".join([f"\n  {row % tuple(values)}" for values in array.tolist()]) + "]\n"


def parse_rows(rows: list[str]) -> NDArray[np.float64]:
    """A matrix from lines of numbers."""
    try:
        return np.loadtxt(rows, comments=None, ndmin=2) if rows else np.zeros((0, 0))
    except ValueError as error:
        word = re.search("string '(.*)' to", str(error))
        raise JanusError(f"{quoted(word[1])} is not a number" if word else "the rows differ in length") from None


def parse_arrays(text: str) -> list[NDArray[np.float64]]:
    """The arrays of a text that has nothing else. A vector is on one line; a matrix starts a line for each row."""
    arrays, position = [], 0
    while match := _BRACKETS.match(text, position):
        rows = parse_rows([row for row in match[1].split("\n") if row.strip()])
        arrays.append(rows if "\n" in match[1] or len(rows) > 1 else rows.ravel())
        position = match.end()
    if rest := text[position:].strip():
        raise JanusError(f"truncated, or not in Kaldi's format: expected [ numbers ] but found {quoted(rest, 30)}")
    return arrays


def leading_bytes(file: FilePath) -> bytes:
    """Enough of a file's start to tell its format."""
    with open_binary(file) as stream:
        return stream.read(4096)


def read_uncommented(file: FilePath) -> str:
    return "\n".join([line for _, line in read_lines(file, comments=("#", ";"))])


def load_array(file: FilePath) -> NDArray[Any]:
    """A file that holds one array, such as mean.vec or transform.mat."""
    if leading_bytes(file).startswith(BINARY):
        with read_binary(file, "a Kaldi vector or matrix") as reader:
            reader.expect(BINARY)
            return read_array(reader)
    text = read_uncommented(file)
    try:
        arrays = parse_arrays(text)
    except JanusError as error:
        raise JanusError(f"{file}: {error}") from None
    if len(arrays) != 1:
        raise JanusError(f"{file}: expected one vector or matrix but found {len(arrays)}")
    return arrays[0]
