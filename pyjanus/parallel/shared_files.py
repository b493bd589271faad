"""Finding a file that several workers of a loop use while it changes. What they get would depend on who comes first."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from pyjanus.errors import JanusError
from pyjanus.files.watch import Use, stamp
from pyjanus.parallel.body import LoopBody


class FileUse(NamedTuple):
    """What some items have done with a file."""

    worker: str
    """Empty for several."""
    maker: str
    """The item, if it is the only one and made the file before any other use. A list may repeat an item."""
    changed: bool
    stamp: list[int] | None
    """Only this shows what another program has written."""

    def plus(self, other: "FileUse") -> "FileUse":
        worker, maker = (ours if ours == theirs else "" for ours, theirs in zip(self[:2], other[:2], strict=True))
        return FileUse(worker, maker, self.changed or other.changed or self.stamp != other.stamp, self.stamp)


class FilesOfChunk:
    def __init__(self, body: LoopBody, items: Sequence[Any], worker: str) -> None:
        """`worker` stands for a process that has taken its items in the order of the list."""
        self.uses: dict[str, FileUse] = {}
        self.items_done = 0
        self._body, self._items, self._worker = body, items, worker
        self._real_folder = cache(os.path.realpath)
        self._scratch = set(map(os.path.realpath, body.scratch))

    def note(self, file: str, use: Use) -> None:
        if use == "unseen" and not self._body.independent:
            raise JanusError(
                f"the items run at the same time, and it cannot be checked which files {file} uses; if no item uses a"
                " file that another changes, write -independent 1, or else -jobs 1"
            )
        folder, name = os.path.split(os.path.abspath(file))
        path = os.path.realpath(file) if os.path.islink(file) else os.path.join(self._real_folder(folder), name)
        if use == "unseen" or path in self._scratch:
            return
        found, known = stamp(path) if os.path.isfile(path) else None, self.uses.get(path)
        # A device, such as /dev/null, stays as it is, and so does a folder that is made again.
        changed = use not in ("read", "look for") and bool(found or not os.path.exists(path))
        maker = repr(self._items[self.items_done])[:1000] if use == "replace" or (known and known.maker) else ""
        latest = FileUse(self._worker, use if use == "make folder" else maker, changed, found)
        self.uses[path] = known.plus(latest) if known else latest


def add_uses(known: dict[str, FileUse], uses: Mapping[str, FileUse]) -> None:
    for file, use in uses.items():
        known[file] = use = known[file].plus(use) if file in known else use
        if use.changed and not use.worker and not use.maker:
            raise JanusError(
                f"several items use {file} while it changes, in no certain order; give each item a file of its own,"
                " or write it from the bodies' results, or open or make it before the loop; if it does not matter,"
                " name it as scratch"
            )
