"""Lets a caller learn which files some work uses, and refuse a use."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from pyjanus.files import FilePath

CLOCK_TICK = 0.02
"""Seconds within which a file can change again without getting a new time."""

Use = Literal["look for", "read", "replace", "overwrite", "change", "make folder", "unseen"]
"""Only to "replace" is atomic. With "unseen", the name is that of a command that may use any file."""
Listener = Callable[[str, Use], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call a function before each use of a file. It may raise."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def note_use(file: FilePath, use: Use) -> None:
    for listener in _listeners.get():
        listener(os.fspath(file), use)


def note_read(file: FilePath) -> None:
    note_use(file, "read")


def stamp(file: str) -> list[int] | None:
    """None if the file is not there."""
    try:
        return stamp_of(os.stat(file))
    except OSError:
        return None


def stamp_of(status: os.stat_result) -> list[int]:
    """A file's size and times. `cp -p` and tar keep the first time, but not the second."""
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Reads(NamedTuple):
    stamps: dict[str, list[int] | None]
    """Of each file, from before it was read."""
    existence: dict[str, bool]
    """Of the files that were only looked for."""

    def note(self, file: str, use: Use) -> None:
        if use == "look for":
            self.existence[file] = os.path.exists(file)
        elif use == "read" and file not in self.stamps:
            found = self.stamps[file] = stamp(file)
            if found and abs(time.time() - found[2] / 1e9) < CLOCK_TICK:
                time.sleep(CLOCK_TICK)

    def are_current(self, may_be_gone: Collection[str]) -> bool:
        return all(
            (now := stamp(file)) == known or (now is None and file in may_be_gone)
            for file, known in self.stamps.items()
        ) and all(os.path.exists(file) == known for file, known in self.existence.items())
