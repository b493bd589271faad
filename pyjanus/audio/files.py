"""Reading and writing audio files. Samples are on the 16-bit scale whatever the file holds."""

import functools
import io
import os
from collections.abc import Callable
from typing import IO, Literal, NamedTuple, TypeAlias

import numpy as np

from pyjanus.audio.headers import LIBRARY, SHORTEN, Layout, read_header
from pyjanus.audio.samples import WIDTHS, Samples, decode, encode, smoother_byte_order
from pyjanus.audio.streams import check_unpacked_size, open_audio
from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.compression import open_binary, unpacked_name
from pyjanus.files.locations import locate
from pyjanus.matrices.blocks import blocks

ByteMode: TypeAlias = Literal["auto", "01", "10", "ulaw", "alaw", "lin"]
Selection: TypeAlias = Callable[[int, int], slice]
"""From a file's number of samples and its rate in Hz (0 if it does not say) to the samples wanted."""

HEADERLESS = {".raw": "auto", ".pcm": "auto", ".adc": "auto", ".sw": "auto", ".ul": "ulaw", ".al": "alaw"}
_UNPUBLISHED_HEADERS = ("CMU", "KA", "PHON")
_CONTAINERS = {".wav": "WAV", ".flac": "FLAC", ".sph": "NIST", ".nist": "NIST"}
_SUBTYPES = {"auto": "PCM_16", "01": "PCM_16", "10": "PCM_16", "ulaw": "ULAW", "alaw": "ALAW", "lin": "PCM_S8"}


class Audio(NamedTuple):
    samples: Samples
    rate: int
    """In Hz; 0 when the file does not say."""
    first: int
    """The position in the file of the first of these samples."""
    channels: int = 1
    """How many the file has."""


def read_audio(
    file: FilePath,
    *,
    header: int | str = "auto",
    byte_mode: ByteMode | Literal["shorten"] = "auto",
    channels: int = 0,
    channel: int = 1,
    select: Selection = lambda length, rate: slice(0, length),
) -> Audio:
    """Read one channel, counted from 1. `header` is "auto" or its size in bytes; `channels` is for files without."""
    with open_audio(file) as stream:
        layout = _find_layout(stream, file, header_size(header), byte_mode, channels)
        if layout.coding == LIBRARY:
            from pyjanus.audio.library import open_decoder

            with open_decoder(stream, file) as decoder:
                _check_channel(decoder.channels, channels, channel)
                span = _selected(decoder.length(channel), decoder.rate, select)
                return Audio(decoder.read(span, channel), decoder.rate, span.start, decoder.channels)
        _check_channel(layout.channels, channels, channel)
        if layout.coding == SHORTEN:
            stream.seek(0)
            data = _expand_shorten(stream.read(), layout)
            return _read_plain(
                io.BytesIO(data), layout._replace(coding="01", offset=0, size=len(data)), channel, select
            )
        return _read_plain(stream, layout, channel, select)


def is_audio(file: FilePath) -> bool:
    """Whether a file starts as audio does, whatever its name. It may yet be damaged: `read_audio` then says how."""
    from pyjanus.audio.library import recognises

    name = locate(file)
    if name.offset is None and not os.path.isfile(file):
        return False
    try:
        with open_audio(file) if name.offset is not None else open_binary(file) as stream:
            head = stream.read(12)
            if head.startswith((b"NIST_1A", b"ajkg")) or (head.startswith(b"RIF") and head.endswith(b"WAVE")):
                return True
        with open_audio(file) as stream:
            return recognises(stream)
    except JanusError:
        return False


def write_audio(
    file: FilePath, samples: Samples, rate: int, *, header: int | str = "auto", byte_mode: ByteMode = "auto"
) -> None:
    """With `header` "auto", the name decides: .wav, .flac, .sph, or else no header and the high byte first."""
    if header not in ("auto", 0, ""):
        raise JanusError(f"writing the header {header} is not built; -hm is 0, or auto for .wav, .flac and .sph")
    container = _CONTAINERS.get(_suffix(file)) if header == "auto" else None
    if container is None:
        mode = HEADERLESS.get(_suffix(file), "auto") if byte_mode == "auto" else byte_mode
        data = encode(samples, "10" if mode == "auto" else mode).data
    else:
        import soundfile

        form = _SUBTYPES[byte_mode], "BIG" if byte_mode == "10" else "FILE", container
        if not soundfile.check_format(container, *form[:2]):
            raise JanusError(f"{file}: such a file cannot hold the byte mode {byte_mode}")
        buffer = io.BytesIO()
        soundfile.write(buffer, samples, rate, *form)
        data = buffer.getbuffer()
    with atomic_write(file) as stream:
        stream.write(data)


def _suffix(file: FilePath) -> str:
    return os.path.splitext(unpacked_name(file))[1].lower()


def header_size(header: int | str) -> int | None:
    """None if the file is to say."""
    if header in _UNPUBLISHED_HEADERS:
        raise JanusError(f"Janus's header {header} is not built in pyjanus; give its size in bytes, as in -hm 12")
    size = None if header == "auto" else header or 0
    if isinstance(size, str) or (size or 0) < 0:
        raise JanusError(f"-hm is auto or a number of bytes, not {quoted(str(header))}")
    return size


def _find_layout(stream: IO[bytes], file: FilePath, skip: int | None, byte_mode: str, channels: int) -> Layout:
    size = stream.seek(0, os.SEEK_END)
    if not size:
        raise JanusError("the file is empty")
    stream.seek(0)
    # What a header says, the rate above all, still counts when the script gives that header's size.
    layout = None if skip == 0 else read_header(stream, size)
    if layout is not None and skip not in (None, layout.offset):
        raise JanusError(f"-hm {skip} is not the size of this file's header; leave -hm out")
    if layout is None:
        coding = HEADERLESS.get(_suffix(file))
        if skip is None and coding is None and byte_mode == "auto":
            return Layout(LIBRARY)
        layout = Layout(coding or "auto", skip or 0, size - (skip or 0), channels or 1)
    if byte_mode in ("auto", layout.coding):
        return layout
    if byte_mode == SHORTEN:
        raise JanusError("not a SPHERE file packed by shorten; leave -bm out")
    if layout.rate and (layout.coding != "auto" or WIDTHS[byte_mode] != 2):
        known = "another coding" if layout.coding == LIBRARY else layout.coding
        raise JanusError(f"-bm is {byte_mode} but the header says {known}; leave -bm out")
    return layout._replace(coding=byte_mode)


def _check_channel(found: int, stated: int, channel: int) -> None:
    if found < 1 or stated not in (0, found):
        raise JanusError(f"-chN is {stated} but the file has {max(found, 1)}")
    if not 1 <= channel <= found:
        raise JanusError(f"there is no channel {channel}: they count from 1 and the file has {found}")


def _selected(length: int, rate: int, select: Selection) -> slice:
    if length <= 0:
        raise JanusError("the file has no samples")
    return select(length, rate)


def _read_plain(stream: IO[bytes], layout: Layout, channel: int, select: Selection) -> Audio:
    """Read only the range that is wanted, so that cutting a long recording into segments takes linear time."""
    width = WIDTHS.get(layout.coding, 2)
    stride = width * layout.channels
    span = _selected(layout.size // stride, layout.rate, select)
    if not layout.rate and layout.size % stride:
        raise JanusError(f"{layout.size:,} bytes are not whole samples of {stride} bytes; check -hm, -bm and -chN")
    stream.seek(layout.offset + span.start * stride)
    data = np.empty((span.stop - span.start, width), np.uint8)
    if layout.channels == 1:
        _fill(stream, data)
    else:
        for block in blocks(len(data), layout.channels):
            interleaved = np.empty((block.stop - block.start, layout.channels), f"u{width}")
            _fill(stream, interleaved)
            data.view(interleaved.dtype)[block, 0] = interleaved[:, channel - 1]
    coding = smoother_byte_order(data.reshape(-1)) if layout.coding == "auto" else layout.coding
    return Audio(decode(data.reshape(-1), coding), layout.rate, span.start, layout.channels)


def _fill(stream: IO[bytes], array: np.ndarray) -> None:
    room = array.data.cast("B")
    while room:  # one read gives at most 2 GB
        count = stream.readinto(room)  # type: ignore[attr-defined]
        if not count:
            raise JanusError("truncated while it was read")
        room = room[count:]


@functools.lru_cache(maxsize=1)
def _expand_shorten(data: bytes, layout: Layout) -> bytes:
    """Cached by content, since shorten cannot seek and a recording's segments are read one after another."""
    from desphere import DesphereError, SphereHeader
    from desphere.codecs import ShortenCodec

    check_unpacked_size(layout.size)
    packed = data[layout.offset :]
    # desphere takes only version 2. Version 1 differs in how it rounds options that are rarely on, so it is decoded
    # as version 2, and the result is kept only if the header's checksum proves it.
    older = packed.startswith(b"ajkg\1")
    try:
        header = SphereHeader.parse(data)
        samples = ShortenCodec.decode(header, b"ajkg\2" + packed[5:] if older else packed)[1]
    except DesphereError as error:
        raise JanusError(f"cannot be unpacked: {error}") from None
    if older and header.get("sample_checksum") != int(np.frombuffer(samples, "<u2").sum(dtype=np.uint16)):
        raise JanusError("this kind of shorten version 1 is not built; convert the file to WAV, with sph2pipe")
    return samples
