"""What PLDA is trained from: each speaker's weight, count and mean, and the scatter about those means."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from pyjanus.errors import JanusError
from pyjanus.kaldi.vectors import MAX_DIM
from pyjanus.lda.statistics import ClassStatistics, Gathering
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import option
from pyjanus.plda.checks import as_counts, as_rows


class ClassInfo(NamedTuple):
    weight: float
    num_example: float
    mean: Floats


class PldaStats(JanusObject):
    """The statistics of speakers' vectors, in any order."""

    made_by = "PLDA"

    def __init__(self, dim: int) -> None:
        if not 1 <= dim <= MAX_DIM:
            raise JanusError(f"the dimension must be between 1 and {MAX_DIM:,}, not {dim}")
        self.dim_ = dim
        self._gathering = Gathering(ClassStatistics.empty(dim))
        self._weights: list[float] = []
        self._sizes: list[float] = []

    @classmethod
    def of(cls, statistics: ClassStatistics) -> Self:
        """A copy of the classes that have data, each as a speaker of weight 1."""
        stats = cls(statistics.dim)
        stats._gathering = Gathering(statistics.select(np.flatnonzero(statistics.counts)))
        stats._sizes = stats.statistics.counts.tolist()
        stats._weights = [1.0] * len(stats._sizes)
        return stats

    def add_samples(self, weight: float, group: ArrayLike) -> None:
        """Add one speaker, whose vectors are the rows of `group`."""
        if not np.size(group):
            raise JanusError("a speaker needs at least one vector")
        rows = as_rows(group, self.dim_)
        self._weights.append(as_counts(weight, 1, "the weight").item())
        self._sizes.append(len(rows))
        self._gathering.add(
            rows.copy(), np.full(len(rows), self.num_classes - 1), np.full(len(rows), self._weights[-1])
        )

    @property
    def statistics(self) -> ClassStatistics:
        """Row i is speaker i, and its count is the speaker's weight times its number of vectors."""
        return self._gathering.result()

    @property
    def weights(self) -> Floats:
        return np.array(self._weights)

    @property
    def sizes(self) -> Floats:
        return np.array(self._sizes, np.float64)

    @property
    def means(self) -> Floats:
        return self.statistics.means[: self.num_classes]

    @property
    @option
    def num_classes(self) -> int:
        """number of speakers"""
        return len(self._sizes)

    @property
    @option
    def num_example(self) -> float:
        """number of vectors"""
        return sum(self._sizes)

    @property
    def class_weight(self) -> float:
        return float(self.weights.sum())

    @property
    def example_weight(self) -> float:
        return float(self.weights @ self.sizes)

    @property
    def sum(self) -> Floats:
        """The weighted sum of the speakers' means."""
        return self.weights @ self.means

    @property
    def offset_scatter(self) -> Floats:
        return self.statistics.scatter

    @property
    def classinfo(self) -> list[ClassInfo]:
        return list(map(ClassInfo, self._weights, self._sizes, self.means.copy()))

    def is_sorted(self) -> bool:
        return bool((np.diff(self.sizes) >= 0).all())

    def sort(self) -> None:
        """Order the speakers by their number of vectors. Training does not need it."""
        order = np.argsort(self.sizes, kind="stable").tolist()
        self._gathering = Gathering(self.statistics.select(np.array(order, int)))
        self._weights = [self._weights[position] for position in order]
        self._sizes = [self._sizes[position] for position in order]

    def puts(self) -> Any:
        """Return the numbers of speakers, vectors and coefficients."""
        return {"speakers": self.num_classes, "vectors": self.num_example, "dim": self.dim_}

    def summary(self) -> str:
        return f"{self.num_classes} speakers, {self.num_example:.10g} vectors of {self.dim_}"
