"""Files whose name ends in .gz or .bz2 are compressed, text and binary alike."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.watch import note_read

SUFFIXES = (".gz", ".bz2", ".Z")


def is_compressed(file: FilePath) -> bool:
    return os.fspath(file).endswith(SUFFIXES)


def unpacked_name(file: FilePath) -> str:
    """The name without a suffix such as .gz."""
    name = os.fspath(file)
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def through_compressor(file: FilePath, stream: IO[bytes], mode: str) -> Any:
    """Wrap the open stream of a compressed file."""
    name = os.fspath(file)
    if name.endswith(".gz"):
        import gzip

        # No name and no time in the header, so that runs repeat byte for byte.
        return gzip.GzipFile("", mode, compresslevel=6, fileobj=stream, mtime=0)
    if name.endswith(".bz2"):
        import bz2

        return bz2.open(stream, mode)
    raise JanusError(f"{name}: .Z compression is not built; use .gz (gunzip unpacks a .Z file)")


@contextmanager
def open_binary(file: FilePath) -> Iterator[IO[bytes]]:
    """Open a file for reading, unpacking it if it is compressed."""
    note_read(file)
    with open(file, "rb") as stream:
        if not is_compressed(file):
            yield stream
            return
        try:
            with through_compressor(file, stream, "rb") as unpacked:
                yield unpacked
        except (EOFError, zlib.error, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise JanusError(f"{file}: cannot be unpacked: {error}") from None
