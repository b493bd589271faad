"""The files that a loop's items write. What two of them write to one file would depend on who comes first."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pyjanus.errors import JanusError
from pyjanus.files.watch import note_write


class Writer(NamedTuple):
    item: str
    process: str
    whole: bool
    """It replaces the file, and does not add to it."""


class FilesOfChunk:
    def __init__(self, items: Sequence[Any], scratch: Sequence[str]) -> None:
        self.written: list[tuple[str, Writer]] = []
        self._items, self._done, self._scratch = items, 0, set(map(os.path.abspath, scratch))

    def note(self, file: str, whole: bool) -> None:
        if (path := os.path.abspath(file)) not in self._scratch and (os.path.isfile(path) or not os.path.exists(path)):
            self.written.append((path, Writer(repr(self._items[self._done])[:1000], _PROCESS, whole)))

    def item_done(self) -> None:
        self._done += 1


class FilesOfLoop:
    def __init__(self) -> None:
        self._writers: dict[str, Writer] = {}

    def receive(self, written: Iterable[tuple[str, Writer]]) -> None:
        """One process may use a temporary file for item after item, and a repeated item may write its file again."""
        for file, writer in written:
            note_write(file, whole=writer.whole)  # for a loop around this one
            first = self._writers.setdefault(file, writer)
            if writer.item != first.item and not (writer.process == first.process and writer.whole and first.whole):
                raise JanusError(
                    f"several items write {file}, in no certain order; give each item a file of its own, or write it"
                    " from the bodies' results, or open it before the loop; if it does not matter, name it as scratch"
                )


_PROCESS = os.urandom(8).hex()
