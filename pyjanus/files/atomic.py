"""Every save goes through here, so that a failure or a kill leaves the old file or the new one."""

import errno
import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import IO

from pyjanus.files import FilePath
from pyjanus.files.compression import is_compressed, through_compressor
from pyjanus.files.text import encode
from pyjanus.files.watch import note_use


def atomic_write(file: FilePath) -> AbstractContextManager[IO[bytes]]:
    """A binary stream whose contents replace the file when the `with` block ends well."""
    note_use(file, "replace")
    return (_packing if is_compressed(file) else _replacing)(os.fspath(file))


def write_lines(file: FilePath, lines: Iterable[str]) -> None:
    """Save lines of text, each with its newline added."""
    remaining = iter(lines)
    with atomic_write(file) as stream:
        while block := list(islice(remaining, 10_000)):
            stream.write(encode("\n".join(block) + "\n", file))


def temporary_name(target: str) -> str:
    """A hidden, unused name in the target's folder, from where a rename is atomic."""
    folder, separator, name = target.rpartition(os.sep)
    return f"{folder}{separator}.{name[:50]}.{os.urandom(6).hex()}.tmp"


@contextmanager
def _packing(name: str) -> Iterator[IO[bytes]]:
    with _replacing(name) as stream, through_compressor(name, stream, "wb") as packed:
        yield packed


@contextmanager
def _replacing(name: str) -> Iterator[IO[bytes]]:
    mode = os.stat(name).st_mode if os.path.exists(name) else None
    if name.startswith(("/dev/std", "/dev/fd/")) or (mode is not None and not stat.S_ISREG(mode)):
        # A pipe or a device must be written to, not replaced.
        with open(name, "ab") as stream:
            yield stream
        return
    if mode is not None and not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
    target = os.path.realpath(name) if os.path.islink(name) else name
    temporary = temporary_name(target)
    try:
        with open(temporary, "xb", io.DEFAULT_BUFFER_SIZE) as stream:
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            yield stream
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename in (temporary, None):
            error.filename = name
        raise
