"""Decoding with libsndfile. What it delivers counts: the length that it announces may be unknown, or an estimate."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import soundfile

from pyjanus.audio.headers import is_placeholder
from pyjanus.audio.samples import Samples, to_samples
from pyjanus.audio.streams import Window, check_unpacked_size, read_at
from pyjanus.errors import JanusError, log
from pyjanus.files import FilePath
from pyjanus.matrices.blocks import BLOCK_VALUES

_UNRECOGNISED = 1
"""libsndfile's error code for a file in none of its formats."""
_UNKNOWN_LENGTH = 2**63 - 1
_EXACT_SEEKS = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
"""Other decoders carry state, so that after a seek they give other samples than in one reading from the start."""
_MISSING_BYTES = re.compile(
    r"^ *(?:FORM|SSND|data|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
"""libsndfile shortens a file to the bytes that are there, and says so only in its log."""
_MAX_OGG_PAGE = 65307
_READ_AHEAD = 1 << 14


class _Sound(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, which disturbs MP3 and fails in a FLAC of unknown length."""
        return False


class _Overstated(Window):
    """An MP3 that claims to be longer than it is.

    With no frame count, libsndfile stops at a length that it estimates from the file's size and the first frame's bit
    rate. No frame has 32 times the bit rate of another, so this estimate is never short.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self.end = stream.seek(0, os.SEEK_END)
        super().__init__(stream, 0, 32 * self.end)

    def readinto(self, buffer: Any) -> int:
        # The decoder looks for a tag at the claimed end, and gives up if nothing can be read there.
        return len(buffer) if self.position > self.end else super().readinto(buffer)


class Decoder:
    """A file that libsndfile has opened, and that is not visibly cut short."""

    _last_whole: tuple[bytes, int, Samples] | None = None
    """The content, channel and samples of the last file decoded whole: a recording's segments come one by one."""

    def __init__(self, sound: _Sound, stream: IO[bytes], file: FilePath) -> None:
        self.sound, self.stream, self.file = sound, stream, file
        self.channels, self.rate = sound.channels, sound.samplerate
        self.stated = None if sound.frames == _UNKNOWN_LENGTH else sound.frames
        position = stream.tell()
        for claimed, found in _MISSING_BYTES.findall(sound.extra_info):
            # Some writers count the 8 bytes of a chunk's own header.
            if int(claimed) > int(found) + 8 and not is_placeholder(int(claimed)):
                raise JanusError(f"truncated: the header gives {int(claimed):,} bytes, but {int(found):,} are there")
        if re.search("truncated file|file seems to be truncated", sound.extra_info, re.IGNORECASE):
            raise JanusError("truncated: it has fewer samples than its header gives")
        # Where libsndfile's writer cannot go back to its header, it writes the header again among the samples.
        if sound.subtype.startswith(_EXACT_SEEKS) and (head := read_at(stream, 0, 512))[:16] in head[16:]:
            raise JanusError("it was written to a pipe, and its header is repeated among its samples; pipe WAV instead")
        if sound.format == "OGG":
            _check_ogg_end(stream)
        if not sound.frames:
            raise JanusError("the header gives no samples; if the file was written to a pipe, convert it to WAV")
        if sound.subtype.startswith("MPEG") and not _has_frame_count(stream):
            self.stated = None
        stream.seek(position)

    def length(self, channel: int) -> int:
        return len(self._whole(channel)) if self.stated is None else self.stated

    def read(self, span: slice, channel: int) -> Samples:
        if self.stated is None or (span.start and not self.sound.subtype.startswith(_EXACT_SEEKS)):
            return self._whole(channel)[span].copy()
        if span.start:
            self.sound.seek(span.start)
        samples = self._decode(self.sound, span.stop - span.start, channel)
        if self.sound.format == "FLAC" and span.stop == self.stated:
            _check_flac_end(self.stream)
        return samples

    def _whole(self, channel: int) -> Samples:
        position, size = self.stream.tell(), self.stream.seek(0, os.SEEK_END)
        check_unpacked_size(max(size, 2 * (self.stated or 0)))
        content, last = read_at(self.stream, 0, size), Decoder._last_whole
        self.stream.seek(position)
        if last is None or last[:2] != (content, channel):
            estimated = self.stated is None and self.sound.subtype.startswith("MPEG")
            with _Sound(_Overstated(io.BytesIO(content)) if estimated else io.BytesIO(content)) as sound:
                last = Decoder._last_whole = content, channel, self._decode(sound, self.stated, channel)
        return last[2]

    def _decode(self, sound: _Sound, count: int | None, channel: int) -> Samples:
        """`count` samples, or with None as many as there are."""
        # Anything but 16-bit is read as floats: soundfile would not scale a float file to integers.
        exact = sound.subtype == "PCM_16"
        parts, done, loudest = [np.zeros(0, np.int16)], 0, 0.0
        while done != count:
            wanted = BLOCK_VALUES if count is None else min(BLOCK_VALUES, count - done)
            values = sound.read(wanted, "int16" if exact else "float32", always_2d=True)[:, channel - 1]
            if not len(values):
                break
            if not exact and (loudest := max(loudest, float(np.abs(values).max()))) > 16:
                raise JanusError(f"float samples lie between -1 and 1, but these reach {loudest:g}; rescale them")
            parts.append(to_samples(values if exact else values * 32768))
            done += len(values)
            if count is None:
                check_unpacked_size(2 * done)
        if count not in (None, done):
            raise JanusError(f"truncated: the header gives {sound.frames:,} samples")
        if loudest > 1:
            log.warning("%s: samples reach %.3g times the 16-bit range, and were clipped to it", self.file, loudest)
        return np.concatenate(parts)


@contextmanager
def open_decoder(stream: IO[bytes], file: FilePath) -> Iterator[Decoder]:
    try:
        with _open(stream) as sound:
            yield Decoder(sound, stream, file)
    except soundfile.LibsndfileError as error:
        if error.code == _UNRECOGNISED:
            raise JanusError("not in a known audio format; for samples without a header, give -hm 0") from None
        raise JanusError(f"truncated, damaged or not audio: {error.error_string}") from None


def recognises(stream: IO[bytes]) -> bool:
    try:
        _open(stream).close()
    except soundfile.LibsndfileError as error:
        return error.code != _UNRECOGNISED
    return True


def _open(stream: IO[bytes]) -> _Sound:
    """By descriptor where there is one: it is faster than a Python stream, and no suffix sways the answer."""
    stream.seek(0)
    # libsndfile closes the descriptor even when it fails.
    return _Sound(os.dup(stream.fileno()) if isinstance(stream, io.FileIO) else stream)


def _check_ogg_end(stream: IO[bytes]) -> None:
    """An Ogg file states no length, but its last page is marked. libsndfile reads only the first of several streams."""
    size = stream.seek(0, os.SEEK_END)
    tail = read_at(stream, max(size - 2 * _MAX_OGG_PAGE, 0), 2 * _MAX_OGG_PAGE)
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise JanusError("truncated: the Ogg stream has no last page")
    if page[14:18] != read_at(stream, 14, 4):
        raise JanusError("several Ogg streams are joined in this file; convert it to WAV")


def _check_flac_end(stream: IO[bytes]) -> None:
    """libsndfile reads only the first of several streams, and has then stopped a little past that one's end."""
    if re.search(rb"fLaC[\0\x80]\0\0\x22", read_at(stream, max(stream.tell() - _READ_AHEAD, 1), 2 * _READ_AHEAD)):
        raise JanusError("several FLAC files are joined in this one; decode them one by one")


def _has_frame_count(stream: IO[bytes]) -> bool:
    """Whether an MP3's first frame is a Xing header with the number of frames, which is where the decoder will stop."""
    start = 0
    while (head := read_at(stream, start, 64)).startswith(b"ID3"):
        start += (20 if head[5] & 16 else 10) + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
    xing = re.search(rb"(?:Xing|Info)\0\0\0(.)(.{4})(.{4})", head, re.DOTALL)
    if not xing or not xing[1][0] & 1 or not any(xing[2]):
        return False
    size = int.from_bytes(xing[3]) if xing[1][0] & 2 else 0
    if size and re.match(
        rb"(?:TAG.{125})?(?:ID3|\xff[\xe2-\xfb].{1500})", read_at(stream, start + size, 2000), re.DOTALL
    ):
        raise JanusError("several MP3 files are joined in this one; convert it to WAV")
    return True
