"""Counts, means and within-class scatter of labelled vectors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.blocks import Waiting, stable_order
from pyjanus.matrices.dtypes import Floats

BLOCK_ROWS = 4096
LONG_RUN = 4000
"""Runs of this many elements on average are worth a turn of a Python loop each."""


def run_sums(rows: Floats, starts: NDArray[Any], sizes: NDArray[Any]) -> Floats:
    """The sum of each run of consecutive rows. The runs cover the rows, and none is empty."""
    if rows.shape[1] <= 32:
        return np.add.reduceat(rows, starts)
    # reduceat walks down one column at a time, which is slow for wide rows.
    if rows.size >= LONG_RUN * len(starts):
        ones = np.ones(sizes.max())
        return np.array([ones[: len(run)] @ run for run in _runs(rows, starts, sizes)])
    sums = rows.take(starts, axis=0)
    for size in set(sizes.tolist()) - {1}:
        runs = np.flatnonzero(sizes == size)
        sums[runs] = rows.take(starts[runs] + np.arange(size)[:, None], axis=0).sum(axis=0)
    return sums


def _runs(rows: Floats, starts: NDArray[Any], sizes: NDArray[Any]) -> list[Floats]:
    return [rows[start:end] for start, end in zip(starts.tolist(), (starts + sizes).tolist(), strict=True)]


@dataclass
class ClassStatistics:
    """Always centred on each class's own mean, so that a large offset costs no precision."""

    counts: Floats
    """(classes,): the total weight of each class."""
    means: Floats
    """(classes, dim)"""
    scatter: Floats
    """(dim, dim): the weighted sum of (x - class mean)(x - class mean)'."""

    @classmethod
    def empty(cls, dim: int, classes: int = 0) -> Self:
        return cls(np.zeros(classes), np.zeros((classes, dim)), np.zeros((dim, dim)))

    @property
    def dim(self) -> int:
        return len(self.scatter)

    @property
    def weight(self) -> float:
        return float(self.counts.sum())

    def reserve(self, classes: int) -> None:
        """Make room for at least that many classes. Spare ones have a count of 0."""
        if classes > len(self.counts):
            spare = max(classes, len(self.counts) * 3 // 2) - len(self.counts)
            self.counts = np.pad(self.counts, (0, spare))
            self.means = np.pad(self.means, ((0, spare), (0, 0)))

    def add(self, vectors: NDArray[Any], classes: NDArray[Any], weights: Floats | None = None) -> None:
        """Add (n, dim) vectors with their class indices and positive weights. A few thousand at a time is fastest."""
        if not len(classes):
            return
        order = stable_order(classes)
        ordered = classes[order]
        self.reserve(int(ordered[-1]) + 1)
        starts = np.flatnonzero(np.diff(ordered, prepend=-1))
        sizes, present = np.diff(starts, append=len(ordered)), ordered[starts]
        in_order = np.array_equal(ordered, classes)
        block = (vectors if in_order else vectors.take(order, axis=0)).astype(np.float64, order="C", copy=in_order)
        column = None if weights is None or (weights == 1).all() else weights[order, None]
        added = sizes.astype(np.float64) if column is None else np.add.reduceat(column[:, 0], starts)
        centres = run_sums(block if column is None else block * column, starts, sizes)
        centres /= added[:, None]
        before, means = self.counts[present], self.means.take(present, axis=0)
        shift = centres - means
        # About this point the new vectors scatter by just what they add to their class, so one product does it all.
        centres -= shift * np.sqrt(before / (before + added))[:, None]
        if block.size >= 2 * LONG_RUN * len(starts):
            for run, centre in zip(_runs(block, starts, sizes), centres, strict=True):
                run -= centre
        else:
            block -= np.repeat(centres, sizes, axis=0)
        if column is not None:
            block *= np.sqrt(column)
        self.scatter = self.scatter + block.T @ block
        self.means[present] = means + shift * (added / (before + added))[:, None]
        self.counts[present] += added

    def merge(self, other: "ClassStatistics", classes: NDArray[Any]) -> None:
        """Add other statistics, whose class i is class `classes[i]` here. No index may repeat."""
        seen = np.flatnonzero(other.counts)
        classes = classes[seen]
        self.reserve(int(classes.max(initial=-1)) + 1)
        before, added = self.counts[classes], other.counts[seen]
        share = added / (before + added)
        shift = other.means[seen] - self.means[classes]
        # Two halves of a class scatter about their joint mean by this much more than about their own.
        between_halves = shift[before > 0] * np.sqrt(before * share)[before > 0, None]
        scatter = self.scatter + other.scatter + between_halves.T @ between_halves
        self.means[classes] += shift * share[:, None]
        self.counts[classes] += added
        self.scatter = scatter

    def select(self, classes: NDArray[Any]) -> "ClassStatistics":
        """A copy with only these classes, which must include all that have data."""
        return ClassStatistics(self.counts[classes], self.means[classes], self.scatter.copy())

    def mean(self) -> Floats:
        return self.counts @ self.means / self.weight

    def within_covariance(self) -> Floats:
        return self.scatter / self.weight

    def between_covariance(self) -> Floats:
        spread = (self.means - self.mean()) * np.sqrt(self.counts / self.weight)[:, None]
        return spread.T @ spread


class Gathering:
    """Class statistics that take a few vectors at a time."""

    def __init__(self, statistics: ClassStatistics) -> None:
        self._statistics, self._waiting = statistics, Waiting()

    @property
    def dim(self) -> int:
        return self._statistics.dim

    def add(self, vectors: NDArray[Any], classes: NDArray[Any], weights: Floats) -> None:
        """The arrays are kept, not copied."""
        self._waiting.put(vectors, classes, weights)
        if self._waiting.row_n >= BLOCK_ROWS:
            self.result()

    def result(self) -> ClassStatistics:
        if columns := self._waiting.take():
            self._statistics.add(*columns)
        return self._statistics
