"""A DBase's text file: the syntax of its lines, and an index that finds a key without holding the records."""

import re
import tempfile
import threading
import weakref
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.lists import BLANKS, join_list, parse_record, quote, split_list
from pyjanus.files.stored import Arrays
from pyjanus.files.text import read_blocks

MAX_BYTES_IN_MEMORY = 1 << 23
LINES_AT_ONCE = 10_000
REPLACE, DELETE = ";@replace ", ";@delete "
"""Edits are appended to the file as these comments, so that each is safe at once and none costs a rewrite."""

# Lines that are valid Tcl as they stand: nearly all, and checked in bulk.
_WORDS = r'[^{}"\\\n]*+'
_ENTRY = rf"\{{{_WORDS}(?:(?<=[ \t])\{{{_WORDS}\}}(?=[ \t}}]){_WORDS})*+\}}"
_ENTRIES = rf"(?:{_ENTRY}(?:[ \t]++|(?=[}}\n])))*+"
_KEY = r'[^\s{}"\\;][^\s{}"\\]*+'
_KEYED = re.compile(rf"({_KEY})[ \t]++\{{({_ENTRIES})\}}[ \t]*+\n", re.ASCII)
_KEYLESS = re.compile(rf"(?=(?:\{{(?!UTT)[^{{}}\s]++ [^{{}}\n]++\}} )*+\{{UTT ({_KEY})\}})({_ENTRIES})\n", re.ASCII)
_BRACED_ENTRIES = re.compile(r"\s*+(?:\S++\s++)?\{", re.ASCII)
_KEYS = re.compile(rf"({_KEY})[ \t]++\{{{_ENTRIES}\}}[ \t]*+\n|.*\n", re.ASCII)


def valid_record(entries: Iterable[str]) -> str:
    """Entries as a list that Tcl accepts, on one line, whatever stray quotation marks they had."""
    return join_list([fields for entry in entries if (fields := split_list(entry.replace("\n", " ")))])


def format_line(key: str, record: str) -> str:
    return f"{quote(key)} {{{record}}}"


def parse_line(line: str) -> tuple[str, str]:
    """The key and the record of a line, which ends in a newline."""
    if match := _KEYED.match(line) or _KEYLESS.match(line):
        return match[1], match[2]
    fields = split_list(line.strip(BLANKS))
    if len(fields) == 2 and fields[0] and fields[1].lstrip()[:1] in ("{", ""):
        return fields[0], valid_record(split_list(fields[1]))
    if not _BRACED_ENTRIES.match(line):
        raise JanusError(f"expected a key and its {{name value}} entries but found {quoted(line.strip())}")
    if len(fields) == 1 and fields[0].lstrip().startswith("{"):
        fields = split_list(fields[0])
    elif len(split_list(fields[0])) == 1:
        return fields[0], valid_record(fields[1:])
    record = valid_record(fields)
    values = {name.upper(): value for name, value in parse_record(record).items()}
    if key := values.get("UTT") or values.get("SPK"):
        return key, record
    raise JanusError("the line has no key in front, and no UTT or SPK entry to take one from")


class RecordFile:
    """A snapshot of a file. A large one is kept in a temporary file, and memory holds 16 bytes a record."""

    def __init__(self, file: FilePath | None = None) -> None:
        self.file = file
        self._spool(block.encode() for _, block in (read_blocks(file) if file is not None else ()))
        self._scan()

    def __len__(self) -> int:
        return len(self._hashes)

    def find(self, key: str) -> str | None:
        """A key's record, before any edits."""
        code = _hash(key)
        position = bisect_left(self._hashes, code)
        while position < len(self._hashes) and self._hashes[position] == code:
            found, record = parse_line(self._line(self._lines[position]))
            if found == key:
                return record
            position += 1
        return None

    def lines(self) -> Iterator[tuple[str | None, str]]:
        """Each line with its key; a comment or a blank line has none."""
        for first, block in self._blocks():
            yield from zip(self._keys(first, block), block.split("\n"), strict=False)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.file, self._read(0, self._starts[-1]), self._index, self.edits

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.file, text, index, edits = state
        self._spool([text])
        self._use_index(index, edits)

    def _spool(self, blocks: Iterable[bytes]) -> None:
        self._text = tempfile.SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._text.close).atexit = False
        self._lock = threading.Lock()
        starts = [np.zeros(1, np.int64)]
        for block in blocks:
            starts.append(np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + (self._text.tell() + 1))
            self._text.write(block)
        self._starts = np.concatenate(starts).data

    def _read(self, start: int, end: int) -> bytes:
        with self._lock:
            self._text.seek(start)
            return self._text.read(end - start)

    def _line(self, index: int) -> str:
        return self._read(self._starts[index], self._starts[index + 1]).decode()

    def _blocks(self) -> Iterator[tuple[int, str]]:
        count = len(self._starts) - 1
        for first in range(0, count, LINES_AT_ONCE):
            yield first, self._read(self._starts[first], self._starts[min(first + LINES_AT_ONCE, count)]).decode()

    def _keys(self, first: int, block: str, edits: dict[str, str | None] | None = None) -> list[Any]:
        keys = _KEYS.findall(block)
        if all(keys):
            return keys
        for offset, line in enumerate(block.split("\n")[:-1]):
            if keys[offset]:
                continue
            keys[offset] = None
            try:
                if line.lstrip(BLANKS)[:1] not in ("", ";"):
                    keys[offset] = parse_line(line + "\n")[0]
                elif edits is not None and line.startswith((REPLACE, DELETE)):
                    key, record = parse_line(line.partition(" ")[2] + "\n")
                    edits[key] = record if line.startswith(REPLACE) else None
            except JanusError as error:
                raise JanusError(f"{self.file}:{first + offset + 1}: {error}") from None
        return keys

    def _scan(self) -> None:
        edits: dict[str, str | None] = {}
        # The hash is in the high half and the line in the low half, so that one sort orders both.
        entries = np.empty(len(self._starts) - 1, np.uint64)
        count = 0
        for first, block in self._blocks():
            keys = self._keys(first, block, edits)
            lines = np.arange(first, first + len(keys), dtype=np.uint64)
            if not all(keys):
                lines, keys = lines[[bool(key) for key in keys]], list(filter(None, keys))
            hashes = np.fromiter(map(zlib.crc32, map(str.encode, keys)), np.uint64, len(keys))
            entries[count : count + len(keys)] = hashes << 32 | lines
            count += len(keys)
        entries = entries[:count]
        entries.sort()
        self._use_index({"hashes": (entries >> 32).astype(np.uint32), "lines": entries.astype(np.uint32)}, edits)
        self._refuse_repeats()

    def _refuse_repeats(self) -> None:
        hashes = self._index["hashes"]
        same = np.flatnonzero(hashes[1:] == hashes[:-1])
        seen: dict[str, int] = {}
        for line in sorted(set(self._index["lines"][np.concatenate([same, same + 1])].tolist())):
            key = parse_line(self._line(line))[0]
            if seen.setdefault(key, line) != line:
                raise JanusError(f"{self.file}:{line + 1}: key {quoted(key)} is already on line {seen[key] + 1}")

    def _use_index(self, index: Arrays, edits: dict[str, str | None]) -> None:
        self._index = index
        self.edits = edits
        # A memoryview gives plain ints, several times faster than an array does.
        self._hashes, self._lines = self._index["hashes"].data, self._index["lines"].data


def _hash(key: str) -> int:
    return zlib.crc32(key.encode(errors="replace"))
