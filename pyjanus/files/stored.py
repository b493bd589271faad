"""The container for every binary layout that is ours rather than Janus's. docs/formats.md describes it."""

import json
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import BinaryReader, read_binary

MAGIC = b"PYJANUS "
_JSON = json.JSONEncoder(check_circular=False, separators=(",", ":"))

Arrays = dict[str, NDArray[Any]]


class StoredFormat(NamedTuple):
    """One kind of file: facts as JSON, named numeric arrays, and checksums."""

    kind: str
    version: int = 1

    def save(self, file: FilePath, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        with atomic_write(file) as stream:
            stream.writelines(self.pack(facts, arrays))

    def load(self, file: FilePath) -> tuple[dict[str, Any], Arrays]:
        with read_binary(file, f"a pyjanus {self.kind} file") as reader:
            return self.read(reader)

    def pack(self, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Iterator[bytes | memoryview]:
        flat = {name: np.asarray(array, array.dtype.newbyteorder("<"), order="C") for name, array in arrays.items()}
        layout = [[name, array.dtype.str, array.shape] for name, array in flat.items()]
        header = _JSON.encode([facts, layout]).encode()
        checksum = zlib.crc32(header)
        yield MAGIC + f"{self.kind} {self.version}\n".encode() + struct.pack("<II", len(header), checksum) + header
        for array in flat.values():
            data = array.reshape(-1).view(np.uint8).data
            checksum = zlib.crc32(data, checksum)
            yield data
        yield struct.pack("<I", checksum)

    def read(self, reader: BinaryReader) -> tuple[dict[str, Any], Arrays]:
        self._check_kind(reader)
        size, checksum = reader.unpack("<II")
        header = reader.take(size)
        if zlib.crc32(header) != checksum:
            raise reader.error("the file is damaged: its header's checksum is wrong")
        facts, layout = json.loads(header.decode())
        arrays = {}
        for name, dtype, shape in layout:
            data = reader.take(np.dtype(dtype).itemsize * math.prod(shape))
            checksum = zlib.crc32(data, checksum)
            arrays[name] = np.ndarray(shape, dtype, data)
        if reader.unpack("<I")[0] != checksum:
            raise reader.error("the file is damaged: its checksum is wrong")
        return facts, arrays

    def _check_kind(self, reader: BinaryReader) -> None:
        reader.expect(MAGIC)
        line = reader.stream.readline(80).decode("ascii", errors="replace")
        kind, _, version = line.rstrip("\n").rpartition(" ")
        if not line.endswith("\n") or not version.isdigit():
            raise reader.error(f"truncated, or not {reader.kind}")
        if kind != self.kind:
            raise reader.error(f"a pyjanus {kind} file, not {reader.kind}")
        if int(version) > self.version:
            raise reader.error(f"written by a later pyjanus ({kind} format {version}); upgrade to read it")
