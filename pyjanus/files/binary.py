"""Janus's big-endian primitives, read so that no header can claim more memory than the file has bytes."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.files.compression import open_binary
from pyjanus.files.text import encode, get_encoding
from pyjanus.objects.errors import JanusError
from pyjanus.objects.marks import FilePath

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
        data = bytearray()
        while len(data) < size:
            chunk = self.stream.read(min(size - len(data), _CHUNK_BYTES))
            if not chunk:
                raise self.error(f"truncated, or not {self.kind}: {size:,} more bytes expected, {len(data):,} found")
            data += chunk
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
        return data.decode(get_encoding(), errors="replace")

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
    return struct.pack(">h", len(data)) + data + b"\0"


def pack_floats(values: NDArray[Any]) -> bytes:
    return values.astype(">f4").tobytes()
