"""Finding a file that several workers of a loop use while it changes. What they get would depend on who comes first."""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from stat import S_ISREG
from typing import Any, NamedTuple

from pyjanus.errors import JanusError, refused
from pyjanus.files.watch import Use, stamp_of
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
    inherited: int
    """When the contents that the first use found were written, in ns; 0 if it found none, or discarded them."""

    def plus(self, other: "FileUse") -> "FileUse":
        worker, maker = self.worker * (self.worker == other.worker), self.maker * (self.maker == other.maker)
        changed = self.changed or other.changed or self.stamp != other.stamp
        return FileUse(worker, maker, changed, self.stamp, self.inherited)


class Files(NamedTuple):
    """What a chunk has done."""

    worker: str = ""
    uses: Mapping[str, FileUse] = {}
    first_reads: Collection[str] = ()
    """The files that it read before any other use. Their names are as the body gave them, but absolute."""


class FilesOfChunk:
    def __init__(self, body: LoopBody, items: Sequence[Any], worker: str) -> None:
        """`worker` stands for a process that has taken its items in the order of the list."""
        self.uses: dict[str, FileUse] = {}
        self._first_reads: set[str] = set()
        self.files, self.items_done = Files(worker, self.uses, self._first_reads), 0
        self._body, self._items, self._worker = body, items, worker
        self._real_folder = cache(lambda working, folder: os.path.join(os.path.realpath(folder), ""))
        self._scratch = set(map(os.path.realpath, body.scratch))

    def note(self, file: str, use: Use) -> None:
        # Where every change is seen, a read matters only if there is one. Most loops have none.
        if use == "read" and not self.uses and not self._body.independent:
            self._first_reads.add(os.path.join(os.getcwd(), file))
            return
        if use == "unseen" and not self._body.independent:
            raise refused(
                f"the items run at the same time, and the files of {file} cannot be checked; if no item uses a file"
                " that another changes, write -independent 1, or else -jobs 1"
            )
        path, status = self._found(file)
        if use == "unseen" or path in self._scratch:
            return
        if use == "change" and os.path.islink(file):  # it may lead nowhere by the time that first reads are resolved
            self.uses[_own_name(file)] = FileUse(self._worker, "", True, None, 0)
        found, known = stamp_of(status) if status and S_ISREG(status.st_mode) else None, self.uses.get(path)
        if not status and use != "look for" and not os.path.exists(folder := os.path.dirname(path)):
            self.note(folder, use if use == "make folder" else "look for")
        # A device, such as /dev/null, stays as it is, and so does a folder that is made again.
        changed = use not in ("read", "look for") and bool(found or not status)
        maker = "mkdir" if use == "make folder" or (known and known.maker == "mkdir") else ""
        if use == "replace" or (known and known.maker and found and not changed):
            maker = repr(self._items[self.items_done])[:1000]
        inherited = found[2] if found and use not in ("replace", "overwrite") else 0
        latest = FileUse(self._worker, maker, changed, found, inherited)
        self.uses[path] = known.plus(latest) if known else latest

    def _found(self, file: str) -> tuple[str, os.stat_result | None]:
        """Its one name, and its status. Resolving each name in full would take a tenth of a light body's time."""
        folder, name = os.path.split(file)
        try:
            status = os.lstat(file)
            if not S_ISREG(status.st_mode):
                return os.path.realpath(file), os.stat(file)
        except OSError:
            return os.path.realpath(file), None
        return self._real_folder(os.getcwd(), folder) + name, status


class FilesOfLoop:
    def __init__(self) -> None:
        self._known: dict[str, FileUse] = {}
        self._first_reads: list[tuple[str, Collection[str]]] = []
        self._started = time.time_ns()

    def add(self, files: Files, is_redone: bool = False) -> None:
        self._first_reads.append((files.worker, files.first_reads))
        for file, use in files.uses.items():
            if file in self._known:
                use = self._known[file].plus(use)
            elif is_redone and use.changed and use.inherited > self._started:
                raise JanusError(
                    f"a worker died after it had written {file}, so its items cannot be done again; remove what the"
                    " loop has written and run it again, or let each item write its file afresh"
                )
            self._known[file] = use
            if use.changed and not use.worker and not use.maker:
                raise _shared(file)

    def finish(self) -> None:
        changed = {file: use.worker for file, use in self._known.items() if use.changed}
        for worker, names in self._first_reads if changed else ():
            for file in (*map(os.path.realpath, names), *map(_own_name, names)):
                if changed.get(file, worker) != worker:
                    raise _shared(file)


def _own_name(file: str) -> str:
    """For a link, not that of what it leads to."""
    folder, name = os.path.split(file)
    return os.path.join(os.path.realpath(folder), name)


def _shared(file: str) -> JanusError:
    remedy = "give each item a file of its own, write it from the bodies' results, or open it before the loop"
    if os.path.isdir(file):
        remedy = "make it before the loop, or let every item run file mkdir without testing for the folder"
    return JanusError(
        f"several items use {file} while it changes, in no certain order; {remedy}; if it does not matter,"
        " name it as scratch"
    )
