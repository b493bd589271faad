"""SampleSet: sorts frames into one dump file for each class, for k-means."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import pack_floats
from pyjanus.files.compression import is_compressed
from pyjanus.lda.classes import FrameClasses
from pyjanus.matrices.blocks import Waiting, stable_order
from pyjanus.matrices.files import fmat_header
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option

MAX_WAITING = 16_384


class SampleSetClass(JanusObject):
    """One class's buffer and its dump file: an FMatrix whose last column is gamma."""

    modulus = Option(1, "keep every so many samples", low=1)
    max_count = Option(-1, "keep no more samples than this; -1 is no limit", low=-1)

    def __init__(self, owner: "SampleSet", name: str, file: str, size: int) -> None:
        self.owner, self.name, self._file, self._size = owner, name, file, size
        self.buffer: list[NDArray[np.float32]] = []
        self.buffered = self.offered = self.kept = 0
        self.started = False

    @property
    @option
    def file_name(self) -> str:
        """the dump file"""
        return self._file

    @property
    @option
    def size(self) -> int:
        """samples that the buffer holds before it flushes itself"""
        return self._size

    @property
    @option
    def count(self) -> int:
        """samples kept so far"""
        self.owner.check_whole()
        self.owner.distribute()
        return self.kept

    @command
    def flush(self) -> None:
        """Write the buffer. The first flush replaces an older file; later ones append."""
        self.owner.distribute()
        self.write()

    @command
    def clear(self) -> None:
        """Drop the buffer and reset the counters. The file keeps what was flushed."""
        self.owner.check_whole()
        self.owner.distribute()
        self.buffer, self.buffered, self.offered, self.kept = [], 0, 0, 0

    def offer(self, rows: NDArray[np.float32]) -> None:
        chosen = rows[-self.offered % self.modulus :: self.modulus]
        chosen = chosen[: max(self.max_count - self.kept, 0) if self.max_count >= 0 else None]
        self.offered += len(rows)
        if len(chosen):
            self.buffer.append(chosen.copy())
            self.buffered += len(chosen)
            self.kept += len(chosen)

    def write(self) -> None:
        if self.owner.in_memory:
            raise JanusError("only the calling process of a parallel loop writes the dump files; flush after the loop")
        data = b"".join(map(pack_floats, self.buffer))
        if not self.started:
            with atomic_write(self._file) as stream:
                stream.write(fmat_header(-1, self.owner.dim + 1) + data)
        elif data:
            with open(self._file, "r+b") as stream:
                end = stream.seek(0, os.SEEK_END)
                try:
                    stream.write(data)
                    stream.flush()
                except BaseException:
                    stream.truncate(end)
                    raise
        self.buffer, self.buffered, self.started = [], 0, True

    def summary(self) -> str:
        return f"{self.count} samples for {self._file}"

    def __setattr__(self, name: str, value: Any) -> None:
        # Frames that wait were accumulated under the old setting.
        if name in ("modulus", "max_count"):
            self.owner.distribute()
        super().__setattr__(name, value)


class SampleSet(FrameClasses[SampleSetClass]):
    """Collects a feature's frames by class, and dumps each class to a file that an FMatrix can bload."""

    not_built = ["-lhss"]
    in_memory = False

    def __init__(self, feature_set: FeatureSet, feature: str, dim: int) -> None:
        if dim < 1:
            raise JanusError(f"the dimension must be at least 1, not {dim}")
        super().__init__(feature_set, feature, dim)
        self._files: dict[str, str] = {}
        self._waiting = Waiting()
        """Rows of a frame and its gamma, and each row's class."""
        self._room = 0
        """No buffer can be full before this many frames have come, so they need not be sorted until then."""

    @command
    def add(self, name: str, *, file_name: FilePath | None = None, size: int = 5000, mod: int = 1) -> None:
        """Add a class.

        file_name: its dump file; by default the class's name
        size: samples that its buffer holds
        mod: keep every so many samples
        """
        file = os.path.abspath(name if file_name is None else file_name)
        if size < 1 or is_compressed(file):
            raise JanusError("-size must be at least 1, and a dump file, which is appended to, cannot be compressed")
        if self._files.get(file) in self:
            raise JanusError(f"classes {self._files[file]} and {name} would both dump to {file}")
        created = SampleSetClass(self, name, file, size)
        created.modulus = mod
        self._insert(name, created)
        self._files[file], self._room = name, 0

    @command
    def accu(self, path: Path, *, factor: float = 1.0) -> None:
        """Collect the current utterance's frames.

        factor: multiplies every gamma
        """
        frames = self.sort_frames(path, factor)
        self._wait(np.hstack([frames.vectors, frames.gammas[:, None]], dtype=np.float32), frames.classes)

    @command
    def flush(self) -> None:
        """Write every class's buffer. A class with no samples gets a file with no rows."""
        self.distribute()
        for each in self.values():
            each.write()

    @command
    def clear(self) -> None:
        """Drop every buffer and reset the counters, without flushing."""
        self.check_whole()
        self._waiting.take()
        for each in self.values():
            each.clear()

    def delete(self, name: str) -> None:
        """Remove a class, with whatever it has not flushed."""
        self.distribute()
        super().delete(name)

    def hold_in_memory(self) -> None:
        """For a worker's copy: samples are thinned and written only by the set that they are added to."""
        self.in_memory = True

    def distribute(self) -> None:
        """Sort the waiting frames into the classes' buffers, and flush those that are full."""
        if self.in_memory or not self._waiting.row_n:
            return
        rows, classes = self._waiting.take()
        order = stable_order(classes)
        present, starts = np.unique(classes[order], return_index=True)
        receivers = [self[index] for index in present.tolist()]
        for receiver, block in zip(receivers, np.split(rows[order], starts[1:]), strict=False):
            receiver.offer(block)
        for receiver in receivers:
            if receiver.buffered >= receiver.size:
                receiver.write()
        self._room = min([MAX_WAITING, *(each.size - each.buffered for each in self._items.values())])

    def take_statistics(self) -> tuple[list[str], list[NDArray[Any]]] | None:
        taken = self._waiting.take()
        return (list(self), taken) if taken else None

    def add_statistics(self, statistics: tuple[list[str], list[NDArray[Any]]]) -> None:
        names, (rows, classes) = statistics
        own = np.array([self.position(name) for name in names], np.int32)
        self._wait(rows.copy(), own[classes])

    def _wait(self, rows: NDArray[np.float32], classes: NDArray[np.int32]) -> None:
        self._waiting.put(rows, classes)
        if self._waiting.row_n >= self._room:
            self.distribute()
