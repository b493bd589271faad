"""Many small stored entries in a few files. docs/formats.md describes them.

Each writer appends to a file of its own, so processes and machines can share a folder without locks.
"""

import os
import struct
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any

from pyjanus.files.binary import BinaryReader
from pyjanus.files.stored import Arrays, StoredFormat

SUFFIX = ".archive"
_HEADER = struct.Struct("<16sQQ")
"""The key, the time of writing in ns, and the entry's size. Their CRC-32 follows."""
_HEADER_BYTES = _HEADER.size + 4


MAX_OPEN_FILES = 64
BUFFER_BYTES = 1 << 13

_streams: ContextVar[dict[str, IO[bytes]] | None] = ContextVar("streams", default=None)


@contextmanager
def kept_open() -> Iterator[None]:
    """For a block that reads many entries: opening a file takes as long as reading one."""
    streams: dict[str, IO[bytes]] = {}
    token = _streams.set(streams)
    try:
        yield
    finally:
        _streams.reset(token)
        for stream in streams.values():
            stream.close()


Place = tuple[int, str, int]
"""An entry's time of writing, its file and its offset. A plain tuple, since a loop's workers get one for each entry."""


class Archive:
    """Entries under keys of 16 bytes. Of several with one key, the newest counts."""

    def __init__(self, folder: str, prefix: str, stored_format: StoredFormat) -> None:
        self.folder, self.prefix, self.format = folder, prefix, stored_format
        self._places: dict[bytes, Place] = {}
        self._scanned: dict[str, int] = {}
        self._own = ""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_own": ""}

    def __len__(self) -> int:
        self.refresh()
        return len(self._places)

    def get(self, key: bytes) -> tuple[dict[str, Any], Arrays] | None:
        """What other writers have added is found only after `refresh`."""
        if key not in self._places:
            return None
        if (streams := _streams.get()) is None:
            with kept_open():
                return self.get(key)
        _, file, offset = self._places[key]
        if file not in streams:
            if len(streams) == MAX_OPEN_FILES:
                streams.popitem()[1].close()
            try:
                streams[file] = open(file, "rb", BUFFER_BYTES)  # noqa: SIM115
            except FileNotFoundError:
                return None
        streams[file].seek(offset)
        return self.format.read(BinaryReader(streams[file], file, f"a pyjanus {self.format.kind} archive"))

    def put(self, key: bytes, facts: Mapping[str, Any], arrays: Arrays) -> None:
        self.put_all([(key, facts, arrays)])

    def put_all(self, entries: Sequence[tuple[bytes, Mapping[str, Any], Arrays]]) -> None:
        if not entries:
            return
        # After a failure the file may end in half an entry, so it is this writer's own again only on success.
        file, self._own = self._own, ""
        try:  # A deleted file must not come back: others' places in it would lead to the wrong entries.
            descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:
            descriptor = os.open(file := self._new_file(), os.O_WRONLY | os.O_CREAT, 0o666)
        with open(descriptor, "ab") as stream:
            end, now, places = stream.tell(), time.time_ns(), {}
            for key, facts, arrays in entries:
                entry = b"".join(self.format.pack(facts, arrays))
                # Later than the entry that it replaces, whatever another machine's clock said.
                now = max(now, self._places[key][0] if key in self._places else 0) + 1
                header = _HEADER.pack(key, now, len(entry))
                end += stream.write(header + zlib.crc32(header).to_bytes(4, "little") + entry)
                places[key] = now, file, end - len(entry)
        self._own, self._scanned[file] = file, end
        self._places |= places

    def refresh(self) -> bool:
        """Look for what other writers have done, and say whether they have done anything."""
        before, files = dict(self._scanned), self._files()
        if before.keys() - set(files):
            self._places, self._scanned, self._own = {}, {}, ""
        for file in files:
            with suppress(FileNotFoundError):
                self._scan(file)
        return self._scanned != before

    def clear(self) -> None:
        self._delete(self._files())

    def _files(self) -> list[str]:
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return [f"{self.folder}/{name}" for name in names if name.startswith(self.prefix) and name.endswith(SUFFIX)]

    def _new_file(self) -> str:
        """Also deletes the files whose every entry has been replaced."""
        self.refresh()
        needed = {file for _, file, _ in self._places.values()}
        self._delete([file for file, end in self._scanned.items() if end and file not in needed])
        os.makedirs(self.folder, exist_ok=True)
        return f"{self.folder}/{self.prefix}{os.urandom(8).hex()}{SUFFIX}"

    def _delete(self, files: list[str]) -> None:
        for file in files:
            with suppress(FileNotFoundError):  # another process may delete it too
                os.unlink(file)
        self.refresh()

    def _scan(self, file: str) -> None:
        """It stops at an entry that is unfinished or damaged."""
        offset, end = self._scanned.setdefault(file, 0), os.path.getsize(file)
        if offset == end:
            return
        with open(file, "rb", buffering=0) as stream:
            while stream.seek(offset) + _HEADER_BYTES <= end:
                header = stream.read(_HEADER_BYTES)
                key, written, size = _HEADER.unpack_from(header)
                offset += _HEADER_BYTES + size
                if zlib.crc32(header[:-4]) != int.from_bytes(header[-4:], "little") or offset > end:
                    return
                place = written, file, offset - size
                self._places[key], self._scanned[file] = max(place, self._places.get(key, place)), offset
