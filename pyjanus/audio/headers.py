"""What the header of a WAV or a SPHERE file says."""

import re
import struct
from typing import IO, NamedTuple

from pyjanus.errors import JanusError, quoted

SHORTEN = "shorten"
LIBRARY = "library"
"""The coding of a file that soundfile decodes."""

MAX_SPHERE_HEADER = 1 << 20
MAX_CHUNKS = 1000
MAX_PADDING = 4096
_OTHER_MAGIC = (b"fLaC", b"OggS", b"FORM", b".snd", b"RF64", b"riff", b"caff", b"ID3\2", b"ID3\3", b"ID3\4")
"""These outrank a name or flag that says there is no header. MP3's mark does not: samples can look like it."""
_WAV_CODINGS = {(1, 16, "<"): "01", (1, 16, ">"): "10", (6, 8, "<"): "alaw", (7, 8, "<"): "ulaw"}
_SPHERE_FIELD = re.compile(r"^(\w+) +-\w+ +(.*?) *\r?$", re.MULTILINE)


class Layout(NamedTuple):
    coding: str
    """A byte mode, SHORTEN or LIBRARY; "auto" is 16 bits in an order that is not known."""
    offset: int = 0
    size: int = 0
    """Bytes of samples."""
    channels: int = 0
    rate: int = 0
    """In Hz. Like `channels`, 0 when it is not known."""


def read_header(stream: IO[bytes], file_size: int) -> Layout | None:
    """None when the file starts with no header that we know."""
    head = stream.read(64)
    if head.startswith((b"RIFF", b"RIFX")):
        return _wav_layout(stream, head, file_size)
    if head.startswith(b"NIST_1A"):
        return _sphere_layout(stream, head, file_size)
    if head.startswith(b"ajkg"):
        raise JanusError("shorten is read only inside a SPHERE file, and this one has no header")
    return Layout(LIBRARY) if head.startswith(_OTHER_MAGIC) else None


def is_placeholder(size: int) -> bool:
    """A program that writes to a pipe cannot know the size. It puts 0, or about the largest that the field allows."""
    return size == 0 or any(abs(size - limit) <= 1 << 16 for limit in (0x7F000000, 2**31, 2**32, 2**63))


def _wav_layout(stream: IO[bytes], head: bytes, file_size: int) -> Layout:
    order = "<" if head.startswith(b"RIFF") else ">"
    position, form = 12, None
    for _ in range(MAX_CHUNKS):
        chunk = head[position : position + 24]
        if len(chunk) < 24:
            stream.seek(position)
            chunk = stream.read(24)
        if len(chunk) < 8:
            break
        name, size = struct.unpack_from(order + "4sI", chunk)
        position += 8
        if name == b"fmt " and len(chunk) == 24:
            form = struct.unpack_from(order + "HHI6xH", chunk, 8)
        elif name == b"data" and form:
            tag, channels, rate, bits = form
            if not channels or not 0 < rate < 10**6:
                raise JanusError(f"the WAV header is damaged: it gives {channels} channels at {rate} Hz")
            size = file_size - position if is_placeholder(size) else size
            _check_size(stream, position, size, file_size, order)
            return Layout(_WAV_CODINGS.get((tag, bits, order), LIBRARY), position, size, channels, rate)
        position += size + size % 2
    raise JanusError("truncated, or not a WAV file: it has no samples")


def _sphere_layout(stream: IO[bytes], head: bytes, file_size: int) -> Layout:
    offset = int(head[8:16]) if head[8:16].strip().isdigit() else 0
    if not 16 < offset <= min(file_size, MAX_SPHERE_HEADER):
        raise JanusError("truncated, or not a SPHERE file: its header is incomplete")
    stream.seek(0)
    fields = dict(_SPHERE_FIELD.findall(stream.read(offset).partition(b"end_head")[0].decode("latin-1")))

    def number(name: str, limit: float, default: str = "") -> int:
        text = fields.get(name, default)
        if not re.fullmatch(r"[0-9]{1,15}(\.0*)?", text) or not 0 < float(text) < limit:
            raise JanusError(f"the SPHERE header is damaged: its {name} is {quoted(text)}")
        return int(float(text))

    law, _, compression = fields.get("sample_coding", "pcm").lower().partition(",")
    law = law.replace("-", "").removeprefix("m")
    channels, rate = number("channel_count", 1024, "1"), number("sample_rate", 10**6)
    width, order = number("sample_n_bytes", 9, "2" if law == "pcm" else "1"), fields.get("sample_byte_format", "auto")
    size = number("sample_count", 1e15) * channels * width if "sample_count" in fields else file_size - offset
    if compression.startswith("embedded-shorten"):
        return Layout(SHORTEN, offset, size, channels, rate)
    if compression or law not in ("pcm", "ulaw", "alaw") or "pack" in order:
        coding = order if "pack" in order else fields["sample_coding"]
        raise JanusError(f"the SPHERE coding {quoted(coding)} is not built; convert the file to WAV")
    _check_size(stream, offset, size, file_size)
    if law == "pcm":
        law = order if width == 2 and order in ("01", "10", "auto") else LIBRARY
    return Layout(law, offset, size, channels, rate)


def _check_size(stream: IO[bytes], offset: int, size: int, file_size: int, order: str = "<") -> None:
    """The samples must all be there, and only padding, a chunk or a tag may follow them."""
    found = file_size - offset
    if size > found:
        raise JanusError(f"truncated: the header gives {size:,} bytes of samples, but {found:,} are there")
    if found - size > MAX_PADDING:
        stream.seek(offset + size)
        name, length = struct.unpack_from(order + "4sI", stream.read(16).removeprefix(b"\0"))
        is_chunk = re.fullmatch(rb"(?!RIF|NIST)[ -~]{4}", name) and length <= found - size
        if not (is_chunk or name.startswith((b"ID3", b"APET"))):
            raise JanusError(
                f"the header gives {size:,} bytes of samples, but {found:,} are there; files were joined, or the"
                " recording was not closed (sox --ignore-length mends that)"
            )
