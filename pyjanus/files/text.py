"""The one way that text is read: any line ends, a BOM or none, compressed or not, in one encoding."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.compression import open_binary
from pyjanus.files.lists import BLANKS

BLOCK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 1 << 25
MAX_WHOLE_BYTES = 1 << 29

ENCODING_HINT = "name the file's encoding, as in --encoding latin-1 (from Python: pyjanus.set_encoding)"
_UNDECODED = re.compile("[\udc80-\udcff]")
_default = "utf-8"
_override: ContextVar[str] = ContextVar("encoding", default="")


def get_encoding() -> str:
    return _override.get() or _default


@contextmanager
def encoded_as(name: str) -> Iterator[None]:
    """For files of a fixed encoding. Other threads keep theirs."""
    token = _override.set(name)
    try:
        yield
    finally:
        _override.reset(token)


def set_encoding(name: str) -> None:
    """Set the encoding of all text that this process reads and writes, Tcl's channels included."""
    global _default
    try:
        compatible = "a \n".encode(name) == b"a \n"
    except LookupError:
        raise JanusError(f"there is no text encoding {quoted(name)}; try latin-1 or cp1252") from None
    if not compatible:
        raise JanusError(f"{name} is not a superset of ASCII; convert the files to UTF-8, with iconv for example")
    _default = codecs.lookup(name).name


def encode(text: str, file: FilePath) -> bytes:
    try:
        return text.encode(get_encoding())
    except UnicodeEncodeError as error:
        raise JanusError(
            f"{file}: {text[error.start]!r} cannot be written in {get_encoding()}; see --encoding"
        ) from None


def read_blocks(file: FilePath) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, text) for blocks of whole lines, in which every line ends in "\\n"."""
    with open_binary(file) as stream:
        # Bad bytes are let through here so that the message can give their line.
        text = io.TextIOWrapper(stream, get_encoding(), errors="surrogateescape")
        number = 1
        while block := text.read(BLOCK_CHARACTERS):
            rest = text.readline(MAX_LINE_CHARACTERS)
            block = _checked(block + rest, file, number)
            if len(rest) == MAX_LINE_CHARACTERS:
                line = number + block.count("\n", 0, -1)
                raise JanusError(f"{file}:{line}: the line is longer than {MAX_LINE_CHARACTERS:,} characters")
            yield number, block
            number += block.count("\n")


def read_text(file: FilePath) -> str:
    """All of a file, with every line ending in "\\n"."""
    with open_binary(file) as stream:
        data = bytearray()
        while block := stream.read(io.DEFAULT_BUFFER_SIZE * 8):
            data += block
            if len(data) > MAX_WHOLE_BYTES or b"\0" in block:
                break
    if len(data) > MAX_WHOLE_BYTES:
        raise JanusError(f"{file}: it is longer than the limit of {MAX_WHOLE_BYTES:,} bytes for a file of this kind")
    text = data.decode(get_encoding(), "surrogateescape")
    return text and _checked(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, file, 1)


def read_lines(
    file: FilePath, *, comments: tuple[str, ...] = (";",), may_be_empty: bool = False
) -> Iterator[tuple[int, str]]:
    """Yield (number, line) without surrounding blanks, leaving out blank lines and those that start a comment."""
    empty = not may_be_empty
    for first, block in read_blocks(file):
        empty = empty and block.isspace()
        for number, raw in enumerate(block.split("\n"), first):
            line = raw.strip(BLANKS)
            if line and not line.startswith(comments) and not line.isspace():
                yield number, line
    if empty:
        raise JanusError(f"{file}: the file is empty")


def _checked(block: str, file: FilePath, number: int) -> str:
    """Without BOMs, and with a final newline."""
    if "\0" in block:
        hint = "if it is UTF-16, save it as UTF-8; if it is compressed, its name must end in .gz or .bz2"
        raise JanusError(f"{file}: not a text file: it has NUL bytes ({hint})")
    if not block.isascii():
        bom = codecs.BOM_UTF8.decode(get_encoding(), "surrogateescape")
        block = block.removeprefix(bom).replace("\n" + bom, "\n")  # files that were joined with cat have one each
        if match := _UNDECODED.search(block):
            line = number + block.count("\n", 0, match.start())
            raise JanusError(
                f"{file}:{line}: byte 0x{ord(match[0]) & 0xFF:02X} is not {get_encoding().upper()} text;"
                f" {ENCODING_HINT}"
            )
    return block if block.endswith("\n") else block + "\n"
