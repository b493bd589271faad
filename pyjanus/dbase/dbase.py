"""The DBase object."""

import os
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, Self

from pyjanus.dbase.records import DELETE, REPLACE, RecordFile, format_line, parse_line, valid_record
from pyjanus.errors import JanusError, UnknownName, did_you_mean, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.compression import is_compressed, through_compressor
from pyjanus.files.lists import join_list, parse_record, split_list
from pyjanus.files.text import encode
from pyjanus.files.watch import stamp
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option

Mode = Literal["r", "rw", "rwc"]

MAX_KEYS_TO_SUGGEST = 50_000


class DBase(JanusObject, MutableMapping[str, dict[str, str]]):
    """Records of {name value} entries, by key, in a text file. Every change is in the file at once."""

    not_built = ["-hashSizeX", ".dbaseIdx"]
    caches = ["_records", "_cursor"]
    _cursor: Iterator[str] | None

    def __init__(self, file: FilePath | None = None, index: FilePath | None = None, *, mode: Mode = "r") -> None:
        """file: open this data file at once"""
        self._use(RecordFile(), None, writable=False)
        if file is not None:
            self.open(file, index, mode=mode)

    @command
    def open(self, file: FilePath, index: FilePath | None = None, *, mode: Mode = "r") -> None:
        """Open a data file, in place of any that is open.

        index: Janus's index file; pyjanus needs none, and neither reads nor writes it
        mode: r reads, rw also writes, rwc also creates a file that is missing
        """
        if mode == "rwc" and not os.path.exists(file):
            write_lines(file, [])
        if mode != "r":
            open(file, "r+b").close()
        self._settle()
        records = RecordFile(file)
        if mode == "r" and not len(records):
            raise JanusError(f"{file}: the file is empty: it has no records")
        self._use(records, os.path.abspath(file), writable=mode != "r")

    @command
    def close(self) -> None:
        """Close the file. Replaced and deleted records leave it."""
        self._settle()
        self._use(RecordFile(), None, writable=False)

    @command("get")
    def record_text(self, key: str) -> str:
        """Return a key's record: a list of {name value ...} entries."""
        record = self._find(key)
        if record is None:
            error = self._unknown(key)
            error.of_utterance = self._path is not None
            raise error
        return record

    @command
    def add(self, key: str, record: str) -> None:
        """Store a record, in place of any that has this key.

        record: a list of {name value ...} entries
        """
        self._store([(key, valid_record(split_list(record)))])

    @command
    def delete(self, key: str) -> None:
        """Remove a record."""
        self.record_text(key)
        self._store([(key, None)])

    @command
    def read(self, file: FilePath) -> None:
        """Add the records of another data file. With no file open, open that one for reading."""
        if self._path is None:
            self.open(file)
        else:
            self._store(DBase(file).record_texts())

    @command
    def write(self, file: FilePath) -> None:
        """Write the records to a data file, one a line."""
        write_lines(file, (format_line(key, record) for key, record in self.record_texts()))

    @command("puts", "list")
    def puts(self) -> list[str]:
        """Return the keys, in the order of the file."""
        return list(self)

    @command
    def first(self) -> str:
        """Return the first key, or nothing when there is none."""
        self._cursor, self._given = None, 0
        return self.next()

    @command
    def next(self) -> str:
        """Return the key after the last one that `first` or `next` gave, or nothing at the end."""
        if self._cursor is None:
            self._cursor = islice(self, self._given, None)
        self._given += 1
        return next(self._cursor, "")

    @property
    @option
    def item_n(self) -> int:
        """number of records"""
        return self._count

    def record_texts(self) -> Iterator[tuple[str, str]]:
        """Each key with its record as a Tcl list, in one pass through the file."""
        for key, line in self._entries():
            yield key, self._edits[key] or "" if key in self._edits else parse_line(line + "\n")[1]

    def summary(self) -> str:
        return f"{self._count} records in {self._records.file}" if self._path else "not open"

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self._entries())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._find(key) is not None

    def __getitem__(self, key: str) -> dict[str, str]:
        return parse_record(self.record_text(key))

    def __setitem__(self, key: str, record: Mapping[str, object]) -> None:
        self.add(key, join_list([name, str(value)] for name, value in record.items()))

    def __delitem__(self, key: str) -> None:
        self.delete(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cursor": None}

    def _use(self, records: RecordFile, path: str | None, *, writable: bool) -> None:
        self._records, self._path, self._writable = records, path, writable
        self._stamp = path and stamp(path)
        """Stands for the records where a parallel loop looks for changes."""
        self._edits = dict(records.edits)
        """What differs from the snapshot; None for a deleted key."""
        self._count = len(records) + sum(
            (record is not None) - (records.find(key) is not None) for key, record in self._edits.items()
        )
        self._cursor, self._given = None, 0
        self._changed = bool(self._edits)

    def _find(self, key: str) -> str | None:
        return self._edits[key] if key in self._edits else self._records.find(key)

    def _entries(self) -> Iterator[tuple[str, str]]:
        records, edits = self._records, self._edits
        for key, line in records.lines():
            if key and edits.get(key, line) is not None:
                yield key, line
        for key in list(edits):
            if edits[key] is not None and records.find(key) is None:
                yield key, ""

    def _unknown(self, key: str) -> JanusError:
        if self._path is None:
            return UnknownName(f"there is no key {quoted(key)}: no file is open")
        hint = did_you_mean(key, islice(self, MAX_KEYS_TO_SUGGEST))
        return UnknownName(f"there is no key {quoted(key)} in {self._records.file}{hint}")

    def _store(self, changes: Iterable[tuple[str, str | None]]) -> None:
        if self._path is None:
            raise JanusError("no file is open; use: open FILE INDEX -mode rwc")
        if not self._writable:
            raise JanusError(f"{self._records.file} is open for reading only; open it with -mode rw")
        lines, edits, growth = [], {}, 0
        for key, record in changes:
            old = self._find(key)
            if record == old:
                continue
            line = format_line(key, record or "")
            if not key or "\n" in line or "\r" in line or "\0" in line:
                raise JanusError(f"a record needs a key, and must be one line of text: {quoted(line)}")
            if record is None:
                line = DELETE + line
            elif old is not None or key in self._edits:
                line = REPLACE + line
            lines.append(line + "\n")
            edits[key] = record
            growth += (record is not None) - (old is not None)
        if lines:
            _append(self._path, encode("".join(lines), self._path))
            self._edits.update(edits)
            self._count += growth
            self._changed = True

    def _settle(self) -> None:
        """Fold the edits into the lines that they replace. The file is read afresh: a copy may have added to it."""
        if not (self._path and self._writable and self._changed and os.path.exists(self._path)):
            return
        records = RecordFile(self._path)
        if records.edits:
            write_lines(self._path, _edited_lines(records))
        self._changed = False


def _edited_lines(records: RecordFile) -> Iterator[str]:
    edits = dict(records.edits)
    for key, line in records.lines():
        if key is not None and key in edits:
            if (record := edits.pop(key)) is not None:
                yield format_line(key, record)
        elif not line.startswith((REPLACE, DELETE)):
            yield line
    yield from (format_line(key, record) for key, record in edits.items() if record is not None)


def _append(file: str, data: bytes) -> None:
    """Add whole lines to a file, or nothing: a full disk must not leave half a record."""
    stream = open(file, "a+b")  # noqa: SIM115
    size = stream.tell()
    try:
        with stream:
            if is_compressed(file):
                with through_compressor(file, stream, "wb") as packed:
                    packed.write(b"\n" + data)
            else:
                stream.seek(max(size - 1, 0))
                ends_a_line = stream.read(1) in (b"", b"\n")
                stream.write(data if ends_a_line else b"\n" + data)
    except BaseException:
        with suppress(OSError):
            os.truncate(file, size)
        raise
