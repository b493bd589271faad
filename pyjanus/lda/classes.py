"""Sets of classes that a path's frames are sorted into: what LDA, PLDA and SampleSet have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError, check_index
from pyjanus.features.feature_set import FeatureSet
from pyjanus.objects.base import Accumulator
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import NamedSet

Item = TypeVar("Item")

MAX_DIM = 10_000
MAX_INDICES = 10_000_000


class SortedFrames(NamedTuple):
    vectors: NDArray[np.float32]
    classes: NDArray[np.int32]
    gammas: NDArray[np.float64]
    unlabelled_n: int
    unmapped_n: int


class FrameClasses(NamedSet[Item], Accumulator):
    noun = "class"
    caches = ["_table", "dim"]

    def __init__(self, feature_set: FeatureSet | None = None, feature: str = "", dim: int = 0) -> None:
        """
        feature: the feature that accu reads
        dim: its number of coefficients; 0 takes that of the first data
        """
        super().__init__()
        if not 0 <= dim <= MAX_DIM:
            raise JanusError(f"the dimension must be between 1 and {MAX_DIM:,}, not {dim}")
        if feature_set is not None and not feature:
            raise JanusError("a feature set needs the name of one of its features")
        self.feature_set, self.feature, self.dim = feature_set, feature, dim
        self._class_of: dict[int, str] = {}
        self._table: NDArray[np.int32] | None = None

    @property
    @option
    def dim_n(self) -> int:
        """number of coefficients"""
        return self.dim

    @command
    def map(self, index: int, *, class_: str | None = None) -> str | None:
        """Send the frames whose senoneX is index to a class. Without -class, return the class, or nothing."""
        check_index(index, MAX_INDICES, "model")
        if class_ is None:
            return self._class_of.get(index, "")
        self.check_whole()
        self.position(class_)
        self._class_of[index] = class_
        self._table = None
        return None

    def check_dim(self, dim: int, what: str) -> None:
        """Take the dimension from the first data, and hold all later data to it."""
        if self.dim and dim != self.dim:
            raise JanusError(f"{what} has {dim} coefficients but {self.title} was made for {self.dim}")
        if not 1 <= dim <= MAX_DIM:
            raise JanusError(f"{what} has {dim} coefficients; the limit is 1 to {MAX_DIM:,}")
        self.dim = dim

    def sort_frames(self, path: Path, factor: float = 1.0, front: Callable[[Any], Any] | None = None) -> SortedFrames:
        """The feature vector, class and weight of each path item that is mapped and has any weight.

        The frames first pass through `front`, if there is one.
        """
        if self.feature_set is None:
            raise JanusError(f"{self.title} was made without a feature set, so it cannot accumulate a path")
        if path.needs_map:
            raise JanusError('with several streams the path has senones, not distributions; run "path map" first')
        frames = path.frames_of(self.feature_set, self.feature)
        frames = frames if front is None else front(frames)
        self.check_dim(frames.shape[1], f"feature {self.feature}")
        rows, senones, gammas = path.entries(factor)
        classes = self._lookup().take(senones, mode="clip")
        unmapped_n = 0
        if np.count_nonzero(gammas) < len(gammas) or np.count_nonzero(classes < 0):
            keep = (classes >= 0) & (gammas > 0)
            unmapped_n = len(np.setdiff1d(rows[classes < 0], rows[classes >= 0]))
            rows, classes, gammas = rows[keep], classes[keep], gammas[keep]
        return SortedFrames(frames.take(rows, axis=0), classes, gammas, path.unlabelled_n, unmapped_n)

    def _lookup(self) -> NDArray[np.int32]:
        if self._table is None:
            # The spare last entry is where larger indices are clipped to.
            self._table = np.full(max(self._class_of, default=-1) + 2, -1, np.int32)
            self._table[list(self._class_of)] = [self.position(name) for name in self._class_of.values()]
        return self._table

    def _remove(self, name: str) -> None:
        super()._remove(name)
        self._class_of = {index: kept for index, kept in self._class_of.items() if kept != name}
        self._table = None

    __eq__ = object.__eq__
    __hash__ = object.__hash__
