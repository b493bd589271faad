"""Lets a caller learn which files some work reads and writes, or forbid it to write any."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from pyjanus.files import FilePath

CLOCK_TICK = 0.02
"""Seconds within which a file can change again without getting a new time."""


class Reads(NamedTuple):
    stamps: dict[str, list[int] | None]
    """Of each file, from before it was read."""
    existence: dict[str, bool]
    """Of the files that were only looked for."""

    def are_current(self) -> bool:
        """A file that is gone does not count as changed: stored features outlive their audio."""
        return all(stamp(file) in (known, None) for file, known in self.stamps.items()) and all(
            os.path.exists(file) == known for file, known in self.existence.items()
        )


_reads: ContextVar[Reads | None] = ContextVar("reads", default=None)
_on_write: ContextVar[Callable[[str, bool], None] | None] = ContextVar("on_write", default=None)


def stamp(file: str) -> list[int] | None:
    """A file's size and times, or None if it is not there. `cp -p` and tar keep the first time, but not the second."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@contextmanager
def watching() -> Iterator[Reads]:
    token = _reads.set(reads := Reads({}, {}))
    try:
        yield reads
    finally:
        _reads.reset(token)


@contextmanager
def before_writes(notice: Callable[[str, bool], None]) -> Iterator[None]:
    """Call a function with each file that is to be written, and whether all of it is replaced. It may raise."""
    token = _on_write.set(notice)
    try:
        yield
    finally:
        _on_write.reset(token)


def note_read(file: FilePath) -> None:
    if (reads := _reads.get()) and (name := os.fspath(file)) not in reads.stamps:
        found = reads.stamps[name] = stamp(name)
        if found and abs(time.time() - found[2] / 1e9) < CLOCK_TICK:
            time.sleep(CLOCK_TICK)


def exists(file: str) -> bool:
    found = os.path.exists(file)
    if reads := _reads.get():
        reads.existence[file] = found
    return found


def note_write(file: FilePath, *, whole: bool = True) -> None:
    if notice := _on_write.get():
        notice(os.fspath(file), whole)
