"""Janus's big-endian primitives, read so that no header can claim more memory than the file has bytes."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.compression import open_binary
from pyjanus.files.text import encode, get_encoding

_CHUNK_BYTES = 1 << 24


class BinaryReader:
    """Reads a file that should be `kind` ("an FMatrix file"), and says so when it is not."""

    def __init__(self, stream: IO[bytes], file: FilePath, kind: str) -> None:
        self.stream, self.file, self.kind = stream, file, kind

    def error(self, problem: str) -> JanusError:
        return JanusError(f"{self.file}: {problem}")

    def expect(self, magic: bytes) -> None:
        found = self.stream.read(len(magic))
        if found != magic:
            raise self.error(f"not {self.kind}: " + (f"it starts with {found!r}" if found else "it is empty"))

    def take(self, size: int) -> bytearray:
        if size < 0:
            raise self.error(f"not {self.kind}, or damaged: it gives a negative size")
        if size <= _CHUNK_BYTES:
            data = bytearray(size)
            found = self.stream.readinto(data)  # type: ignore[attr-defined]
        elif isinstance(self.stream, io.BufferedReader) and self.stream.seekable():
            left = os.fstat(self.stream.fileno()).st_size - self.stream.tell()
            data = bytearray(size if size <= left else 0)
            found = self.stream.readinto(data) or left
        else:
            data = bytearray()
            while len(data) < size and (chunk := self.stream.read(min(size - len(data), _CHUNK_BYTES))):
                data += chunk
            found = len(data)
        if found < size:
            raise self.error(f"truncated, or not {self.kind}: {size:,} more bytes expected, {found:,} found")
        return data

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def integer(self) -> int:
        return self.unpack(">i")[0]

    def floats(self, count: int) -> NDArray[np.float32]:
        return np.frombuffer(self.take(4 * count), ">f4").astype(np.float32)

    def string(self) -> str:
        data = self.take(self.unpack(">h")[0])
        if self.take(1) != b"\0":
            raise self.error(f"not {self.kind}, or damaged: a name does not end in NUL")
        try:
            return data.decode(get_encoding())
        except UnicodeDecodeError:
            name = quoted(data.decode(get_encoding(), errors="replace"))
            raise self.error(f"the name {name} is not {get_encoding().upper()} text; see --encoding") from None

    def end(self) -> None:
        if self.stream.read(1):
            raise self.error(f"not {self.kind}, or damaged: it is longer than its header says")


@contextmanager
def read_binary(file: FilePath, kind: str) -> Iterator[BinaryReader]:
    """Yield a reader that must consume the whole file."""
    with open_binary(file) as stream:
        reader = BinaryReader(stream, file, kind)
        yield reader
        reader.end()


def pack_string(text: str, file: FilePath) -> bytes:
    data = encode(text, file)
    if len(data) >= 2**15:
        raise JanusError(f"{file}: the name {quoted(text)} is longer than the format's {2**15 - 1:,} bytes")
    return struct.pack(">h", len(data)) + data + b"\0"


def pack_floats(values: NDArray[Any]) -> bytes:
    return values.astype(">f4").tobytes()
