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
    """What made it before any other use, if that is alike for all: an item that the list repeats, or mkdir."""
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
                f"the items run at the same time, and the files of {file} cannot be checked; if no item uses a file"
                " that another changes, write -independent 1, or else -jobs 1"
            )
        folder, name = os.path.split(os.path.abspath(file))
        path = os.path.realpath(file) if os.path.islink(file) else os.path.join(self._real_folder(folder), name)
        if use == "unseen" or path in self._scratch:
            return
        found, known = stamp(path) if os.path.isfile(path) else None, self.uses.get(path)
        is_new = not found and not os.path.exists(path)
        if is_new and use != "look for" and not os.path.exists(folder):
            self.note(folder, use if use == "make folder" else "look for")
        # A device, such as /dev/null, stays as it is, and so does a folder that is made again.
        changed = use not in ("read", "look for") and bool(found or is_new)
        maker = "mkdir" if use == "make folder" or (known and known.maker == "mkdir") else ""
        if use == "replace" or (known and known.maker and found and not changed):
            maker = repr(self._items[self.items_done])[:1000]
        latest = FileUse(self._worker, maker, changed, found)
        self.uses[path] = known.plus(latest) if known else latest


def add_uses(known: dict[str, FileUse], uses: Mapping[str, FileUse]) -> None:
    for file, use in uses.items():
        known[file] = use = known[file].plus(use) if file in known else use
        if use.changed and not use.worker and not use.maker:
            remedy = "give each item a file of its own, write it from the bodies' results, or open it before the loop"
            if os.path.isdir(file):
                remedy = "make it before the loop, or let every item run file mkdir without testing for the folder"
            raise JanusError(
                f"several items use {file} while it changes, in no certain order; {remedy}; if it does not matter,"
                " name it as scratch"
            )
