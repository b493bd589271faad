"""Janus's work queue: a text file whose lines are handed out once each, to any number of processes."""

import io
import os
from typing import NamedTuple

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.compression import is_compressed
from pyjanus.files.lists import BLANKS
from pyjanus.files.text import MAX_LINE_CHARACTERS, get_encoding, read_text
from pyjanus.files.watch import note_use

_BOM = "\xef\xbb\xbf"


class _Line(NamedTuple):
    offset: int
    data: bytes


_last_marked: dict[str, _Line] = {}
"""Where the search goes on in each list, so that a long one is not read again for every line."""


def fgets(file: FilePath) -> str:
    """Take the next line of a work list that processes share, and mark it with # there. Empty when none is left.

    file: a plain text file that may be written to
    """
    name = os.fspath(file)
    if is_compressed(name):
        raise JanusError(f"{name}: a work list is marked in place, so it cannot be compressed; unpack it first")
    from filelock import lock_descriptor

    note_use(name, "change")
    with open(name, "r+b", buffering=0) as stream:
        descriptor = stream.fileno()
        lock_descriptor(descriptor, poll_interval=0.002)  # until the file is closed, or the process dies
        last = _last_marked.get(name)
        stream.seek(last.offset if last else 0)
        resumes = last and stream.read(len(last.data)) == last.data
        # Only a search from the top can tell that nothing is left: the list may have been written anew.
        line = (last and resumes and _next_line(descriptor, last.offset)) or _next_line(descriptor, 0)
        if line is None:
            return ""
        text = _decode(line.data, name)
        # Every byte of the first character, so that the file stays valid text.
        mark = b"#" * len(text[0].encode(get_encoding()))
        stream.seek(line.offset)
        stream.write(mark)
        _last_marked[name] = _Line(line.offset, mark + line.data[len(mark) :])
        return text


def _next_line(descriptor: int, offset: int) -> _Line | None:
    """The first line from there on that is neither blank, taken nor a comment, without its surrounding blanks."""
    os.lseek(descriptor, offset, os.SEEK_SET)
    # In Latin-1 a character is a byte, so lengths are offsets.
    with io.TextIOWrapper(open(descriptor, "rb", closefd=False), "latin-1", newline="") as lines:
        while raw := lines.readline(MAX_LINE_CHARACTERS):
            rest = raw.removeprefix(_BOM).lstrip(BLANKS)
            offset += len(raw)
            if rest and rest[0] not in "#;":
                return _Line(offset - len(rest), rest.rstrip(BLANKS).encode("latin-1"))
    return None


def _decode(data: bytes, name: str) -> str:
    text = data.decode(get_encoding(), errors="replace")
    if "\0" in text or "\ufffd" in text or len(data) >= MAX_LINE_CHARACTERS:
        read_text(name)  # says what is wrong, and where
    return text
