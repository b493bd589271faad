"""An audio file's bytes as a seekable stream, whether it is plain, compressed, piped or inside a Kaldi archive."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.compression import is_compressed, open_binary
from pyjanus.files.locations import locate
from pyjanus.files.watch import note_read

MAX_UNPACKED_BYTES = 1 << 30


class Window(io.RawIOBase):
    """`size` bytes of a stream, from `start`, as a stream of their own."""

    def __init__(self, stream: IO[bytes], start: int, size: int) -> None:
        self.stream, self.start, self.size, self.position = stream, start, size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max(offset + (0, self.position, self.size)[whence], 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        self.stream.seek(self.start + self.position)
        room = memoryview(buffer)[: max(self.size - self.position, 0)]
        count = self.stream.readinto(room)  # type: ignore[attr-defined]
        self.position += count
        return count


@contextmanager
def open_audio(name: FilePath) -> Iterator[IO[bytes]]:
    """Errors raised while the stream is in use get the file's name."""
    file, offset, rows = locate(name)
    if rows is not None:
        file, offset = os.fspath(name), None
    with _open_seekable(file) as stream:
        try:
            yield stream if offset is None else _wav_at(stream, offset)
        except JanusError as error:
            raise JanusError(f"{name}: {error}") from None


def check_unpacked_size(size: int, place: str = "") -> None:
    if size > MAX_UNPACKED_BYTES:
        raise JanusError(f"{place}packed or piped audio is limited to {MAX_UNPACKED_BYTES:,} bytes; convert it to WAV")


def read_at(stream: IO[bytes], position: int, size: int) -> bytes:
    stream.seek(position)
    return stream.read(size)


def _open_seekable(file: str) -> IO[bytes]:
    note_read(file)
    plain = None if is_compressed(file) else io.FileIO(file)
    if plain is not None and plain.seekable():
        return plain
    whole = io.BytesIO()
    with plain or open_binary(file) as stream:
        while block := stream.read(1 << 20):
            whole.write(block)
            check_unpacked_size(whole.tell(), f"{file}: ")
    return whole


def _wav_at(archive: IO[bytes], offset: int) -> IO[bytes]:
    left = archive.seek(0, os.SEEK_END) - offset
    head = read_at(archive, offset, 8) if left > 0 else b""
    if not head.startswith(b"RIFF"):
        raise JanusError("no WAV file starts there; the archive is truncated, or the offset is another archive's")
    return cast(IO[bytes], Window(archive, offset, min(8 + int.from_bytes(head[4:], "little"), left)))
