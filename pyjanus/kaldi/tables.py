"""Kaldi's tables: the specifiers that name them, and archives of keyed vectors or matrices."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError, explain, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import BinaryReader
from pyjanus.files.compression import is_compressed, open_binary, unpacked_name
from pyjanus.files.lists import split_blanks
from pyjanus.files.locations import locate
from pyjanus.files.text import encode, get_encoding, read_lines
from pyjanus.kaldi.arrays import BINARY, format_array, leading_bytes, pack_array, parse_arrays, read_array

COMMENTS = ("#", ";")
MAX_KEY_BYTES = 4000
KEY = rb"[^\0- ]{1,%d}+" % MAX_KEY_BYTES

_OPTION = "(?:ark|scp|[bt]|n?(?:[fops]|cs)|bg)"
_PREFIX = re.compile(rf"({_OPTION}(?:, ?{_OPTION})*):(.*)", re.DOTALL)
_BINARY_KEY = re.compile(rb"\s*(%s) \0B" % KEY)


class Specifier(NamedTuple):
    file: str
    options: frozenset[str]
    """The words of the prefix: `ark,t:` gives ark and t."""

    @property
    def is_scp(self) -> bool:
        return "scp" in self.options if self.options else unpacked_name(self.file).endswith(".scp")


def parse_specifier(specifier: FilePath, standard: str = "/dev/stdin") -> Specifier:
    """Split off Kaldi's prefix, if there is one. After a prefix, "-" stands for the file `standard`."""
    file = os.fspath(specifier)
    match = _PREFIX.fullmatch(file)
    options = frozenset(match[1].replace(" ", "").split(",") if match else ())
    if match and options & {"ark", "scp"}:
        file = standard if match[2] == "-" else match[2]
    refuse_pipe(file)
    return Specifier(file, options if options & {"ark", "scp"} else frozenset())


def refuse_pipe(file: str, place: str = "") -> None:
    if file.rstrip().endswith("|") or file.lstrip().startswith("|"):
        raise JanusError(f"{place}{quoted(file)} is a shell pipe, which is never run; write its output to a file first")


def write_ark(specifier: FilePath, entries: Iterable[tuple[str, ArrayLike]]) -> None:
    """Save (key, vector or matrix) pairs, one at a time. float64 is stored as doubles, anything else as floats.

    A plain name or `ark:FILE` is binary, `ark,t:FILE` is text, and `ark,scp:FILE,INDEX` also writes an scp.
    """
    file, options = parse_specifier(specifier, "/dev/stdout")
    index = ""
    if "scp" in options:
        file, _, index = file.partition(",")
        if "ark" not in options or not index or is_compressed(file):
            raise JanusError(f"{specifier}: an scp is written beside an uncompressed archive: ark,scp:FILE,INDEX")
    keys: set[str] = set()
    position = 0
    with ExitStack() as stack:
        listing = stack.enter_context(atomic_write(index)) if index else None
        stream = stack.enter_context(atomic_write(file))
        for key, values in entries:
            array, name = np.asarray(values), encode(key, file)
            if not re.fullmatch(KEY, name):
                raise JanusError(f"{file}: {quoted(key)} cannot be a key: Kaldi's keys are single words")
            if key.startswith(COMMENTS) and (index or "t" in options):
                raise JanusError(f"{file}: in an scp or a text archive, {key} would start a comment; rename the key")
            if key in keys:
                raise JanusError(f"{file}: key {key} is repeated")
            if array.ndim not in (1, 2):
                raise JanusError(f"{file}: {key} is neither a vector nor a matrix: its shape is {array.shape}")
            keys.add(key)
            data = format_array(array).encode() if "t" in options else BINARY + pack_array(array)
            if listing:
                listing.write(encode(f"{key} {file}:{position + len(name) + 1}\n", index))
            stream.write(name + b" " + data)
            position += len(name) + 1 + len(data)


def read_ark(specifier: FilePath) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the (key, vector or matrix) pairs of an archive or an scp. `read_vectors` is faster for many vectors."""
    source = parse_specifier(specifier)
    if source.is_scp:
        for number, line in read_lines(source.file, comments=COMMENTS):
            key, target = split_scp_line(line, f"{source.file}:{number}")
            try:
                array = read_located(target)
            except (JanusError, OSError) as error:
                raise JanusError(f"{source.file}:{number}: {key}: {explain(error)}") from None
            yield key, array
        return
    if not is_binary_archive(source):
        for number, key, text in text_entries(source.file):
            yield key, parse_entry(text, f"{source.file}:{number}: {key}")
        return
    with open_binary(source.file) as stream:
        while key := read_key(stream, source.file):
            yield key, read_array(BinaryReader(stream, f"{source.file}: {key}", "a Kaldi archive"))


def split_scp_line(line: str, place: str) -> tuple[str, str]:
    """The key, and the name of its data."""
    key = split_blanks(line)[0]
    target = line[len(key) :].lstrip()
    refuse_pipe(target, f"{place}: {key}: ")
    if not target:
        raise JanusError(f"{place}: {key}: expected FILE or FILE:OFFSET after the key")
    return key, target


def read_matrix(spec: FilePath) -> NDArray[Any]:
    """The matrix that a line of feats.scp names: FILE or FILE:OFFSET, perhaps with [ROWS] or [ROWS,COLUMNS]."""
    array = read_located(spec)
    if array.ndim != 2:
        raise JanusError(f"{spec}: expected a matrix but found a vector of {len(array)} values")
    return array


def read_located(spec: FilePath) -> NDArray[Any]:
    """Like `read_matrix`, but a vector will do."""
    place = os.fspath(spec)
    refuse_pipe(place)
    file, offset, ranges = locate(spec)
    with open_binary(file) as stream:
        array = read_array_at(stream, offset or 0, place)
    return array if ranges is None else _select(array, ranges, place)


def read_array_at(stream: IO[bytes], offset: int, place: str) -> NDArray[Any]:
    stream.seek(offset)
    start = stream.read(64)
    if start.startswith(BINARY):
        stream.seek(offset + len(BINARY))
        return read_array(BinaryReader(stream, place, "a Kaldi archive"))
    if not start.lstrip().startswith(b"["):
        raise JanusError(
            f"{place}: no vector or matrix starts there; the archive is truncated, or the offset is another archive's"
        )
    parts = [start]
    while b"]" not in parts[-1] and parts[-1]:
        parts.append(stream.read(1 << 13))
    numbers, bracket, _ = b"".join(parts).partition(b"]")
    return parse_entry((numbers + bracket).decode("ascii", "replace"), place)


def _select(array: NDArray[Any], ranges: str, place: str) -> NDArray[Any]:
    """Each range is FIRST:LAST, or a colon alone for all."""
    matches = [re.fullmatch("([0-9]{1,18}):([0-9]{1,18})|:", part.strip()) for part in ranges.split(",")]
    spans = []
    # As in Kaldi, the last row may lie up to 3 past the end: ranges are worked out from times, and windows have edges.
    for match, size, slack in zip(matches, array.shape, (3, 0), strict=False):
        first, last = (int(match[1]), int(match[2])) if match and match[1] else (0, size - 1)
        if match and first <= last < size + slack and first < size:
            spans.append(slice(first, last + 1))
    if len(spans) != len(matches):
        shape = " by ".join(map(str, array.shape))
        raise JanusError(f"{place}: [{ranges}] is not a range within {shape} values; write [FIRST:LAST], from 0")
    return array[tuple(spans)].copy()


def is_binary_archive(source: Specifier) -> bool:
    """A file shows what it is. A pipe can be read only once, so there the prefix decides."""
    if os.path.exists(source.file) and not os.path.isfile(source.file):
        return "t" not in source.options
    return b"\0" in leading_bytes(source.file)


def read_key(stream: IO[bytes], file: str) -> str:
    """Read up to the next object of a binary archive, and return its key; nothing at the end."""
    start = bytearray()
    while not start.endswith(BINARY) and len(start) < MAX_KEY_BYTES + 8 and (byte := stream.read(1)):
        start += byte
    if not start.strip():
        return ""
    match = _BINARY_KEY.fullmatch(start)
    if not match:
        raise JanusError(f"{file}: truncated, or not a Kaldi archive: {bytes(start[:40])!r} is no key of binary data")
    return decode_keys(bytes(match[1]), file)


def decode_keys(keys: bytes, file: str) -> str:
    try:
        return keys.decode(get_encoding())
    except UnicodeDecodeError as error:
        near = keys[max(error.start - 20, 0) : error.end + 20]
        raise JanusError(f"{file}: a key is not {get_encoding().upper()} text, at {near!r}; see --encoding") from None


def text_entries(file: str) -> Iterator[tuple[int, str, str]]:
    """Yield (line number, key, "[ ... ]") for each entry of a text archive."""
    lines = read_lines(file, comments=COMMENTS)
    for number, line in lines:
        key = split_blanks(line[: line.find(" ") + 1 or None])[0]
        parts = [line[len(key) :].lstrip()]
        if not parts[0].startswith("["):
            refuse_pipe(parts[0], f"{file}:{number}: {key}: ")
            raise JanusError(
                f"{file}:{number}: not a Kaldi archive: expected KEY [ numbers ] but found {quoted(line, 40)};"
                " an scp file needs the prefix scp: or the suffix .scp"
            )
        while "]" not in parts[-1]:
            parts.append(next(lines, (0, "["))[1])
            if "[" in parts[-1]:
                raise JanusError(f"{file}:{number}: truncated: {key} has no closing bracket")
        yield number, key, "\n".join(parts)


def parse_entry(text: str, place: str) -> NDArray[np.float64]:
    try:
        first, *others = parse_arrays(text)
    except JanusError as error:
        raise JanusError(f"{place}: {error}") from None
    if others:
        raise JanusError(f"{place}: the key has more than one array")
    return first
