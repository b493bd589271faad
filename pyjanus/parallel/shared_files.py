"""Finding a file that several items of a loop use while it changes. What they get would depend on who comes first."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pyjanus.errors import JanusError
from pyjanus.files.watch import Use, stamp

_PROCESS = os.urandom(8).hex()


class FileUse(NamedTuple):
    file: str
    use: Use
    stamp: list[int] | None
    item: str
    process: str

    def can_follow(self, first: "FileUse") -> bool:
        """One process may use a temporary file for item after item, and a repeated item may write its file again."""
        uses = {self.use, first.use}
        in_turn = self.process == first.process and "append" not in uses
        return in_turn or self.item == first.item or (uses == {"read"} and self.stamp == first.stamp)


class FilesOfChunk:
    def __init__(self, items: Sequence[Any], scratch: Sequence[str], started: int) -> None:
        """`started` is the time at which the loop began, in ns."""
        self.uses: list[FileUse] = []
        self._items, self._done, self._started = items, 0, started
        self._scratch = set(map(os.path.abspath, scratch))

    def note(self, file: str, use: Use) -> None:
        """Another program's writing cannot be seen, but it shows in the times of a file that an item then reads."""
        found = stamp(file)
        if use == "look for" or (use == "read" and (found is None or found[2] < self._started)):
            return
        if (path := os.path.abspath(file)) not in self._scratch and (found is None or os.path.isfile(path)):
            self.uses.append(FileUse(path, use, found, repr(self._items[self._done])[:1000], _PROCESS))

    def item_done(self) -> None:
        self._done += 1


class FilesOfLoop:
    def __init__(self) -> None:
        self._first: dict[str, FileUse] = {}

    def receive(self, uses: Iterable[FileUse]) -> None:
        for each in uses:
            if not each.can_follow(self._first.setdefault(each.file, each)):
                raise JanusError(
                    f"several items use {each.file} while it changes, in no certain order; give each item a file of its"
                    " own, or write it from the bodies' results, or open it before the loop; if it does not matter,"
                    " name it as scratch"
                )
