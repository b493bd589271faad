"""Accumulating class statistics from paths or arrays, and saving them: LDA is one, and PLDA has one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.lists import quote
from pyjanus.files.stored import StoredFormat
from pyjanus.lda.classes import FrameClasses, SortedFrames
from pyjanus.lda.statistics import BLOCK_ROWS, ClassStatistics, Gathering
from pyjanus.matrices.arrays import as_array
from pyjanus.matrices.vector import DVector
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option

STATISTICS_FORMAT = StoredFormat("class statistics")


class NamedStatistics(NamedTuple):
    names: list[str]
    statistics: ClassStatistics
    unlabelled_n: int = 0
    unmapped_n: int = 0


class LDAClass(JanusObject):
    """One class, with its count and mean so far."""

    parts = ["mean"]

    def __init__(self, owner: "ScatterClasses", name: str) -> None:
        self.owner, self.name = owner, name

    @property
    @option
    def count(self) -> float:
        """total weight of the class's frames"""
        return float(self.owner.statistics.counts[self.owner.position(self.name)])

    @property
    def mean(self) -> DVector:
        return DVector(self.owner.statistics.means[self.owner.position(self.name)])

    def summary(self) -> str:
        return f"count {self.count:g}"


class ScatterClasses(FrameClasses[LDAClass]):
    _gathering: Gathering
    _unpaired: float
    """The weight that loadMeans has added, less what loadScatter has."""

    def __init__(self, feature_set: FeatureSet | None = None, feature: str = "", dim: int = 0) -> None:
        super().__init__(feature_set, feature, dim)
        self._reset()

    @property
    def statistics(self) -> ClassStatistics:
        """Everything so far. Row i is class i; there may be spare rows, with a count of 0."""
        self.check_whole()
        return self._gathered()

    def __getstate__(self) -> dict[str, Any]:
        statistics = self._gathered()
        is_empty = not (statistics.weight or self._unpaired)
        return vars(self) | {"_gathering": Gathering(ClassStatistics.empty(0) if is_empty else statistics)}

    def _gathered(self) -> ClassStatistics:
        statistics = self._sized().result()
        statistics.reserve(len(self))
        return statistics

    def _sized(self) -> Gathering:
        if self._gathering.dim != self.dim:
            self._gathering = Gathering(ClassStatistics.empty(self.dim))
        return self._gathering

    @property
    @option
    def count(self) -> float:
        """total weight of the accumulated frames"""
        return self.statistics.weight

    @property
    @option
    def unlabelled_n(self) -> int:
        """frames skipped because the path had no item for them"""
        self.check_whole()
        return self._unlabelled_n

    @property
    @option
    def unmapped_n(self) -> int:
        """frames skipped because none of their items was mapped to a class"""
        self.check_whole()
        return self._unmapped_n

    @command
    def add(self, name: str) -> None:
        """Add a class."""
        self._insert(name, LDAClass(self, name))

    @command
    def accu(self, path: Path, *, factor: float = 1.0) -> None:
        """Accumulate the current utterance's frames, each weighted by its items' gammas.

        factor: multiplies every gamma
        """
        self.accumulate(self.sort_frames(path, factor))

    def accumulate(self, frames: SortedFrames) -> None:
        self._sized().add(frames.vectors, frames.classes, frames.gammas)
        self._unlabelled_n += frames.unlabelled_n
        self._unmapped_n += frames.unmapped_n

    def accu_arrays(self, vectors: ArrayLike, labels: Iterable[Any], weights: ArrayLike | None = None) -> None:
        """Accumulate the rows of (n, dim) `vectors`. `str(label)` names a row's class, which is added if it is new."""
        rows = as_array(vectors, 2, np.float32 if getattr(vectors, "dtype", None) == np.float32 else np.float64)
        labels = labels if isinstance(labels, np.ndarray) else np.array([str(label) for label in labels])
        gammas = np.ones(len(rows)) if weights is None else as_array(weights, 1)
        if labels.shape != (len(rows),) or len(gammas) != len(rows):
            raise JanusError(f"there are {len(rows)} vectors, {labels.size} labels and {len(gammas)} weights")
        bad = ~np.isfinite(rows).all(axis=1) | ~np.isfinite(gammas) | (gammas < 0)
        if bad.any():
            raise JanusError(f"vector {bad.argmax()} has a NaN, an infinite value or a negative weight")
        distinct, inverse = np.unique(labels, return_inverse=True)
        self.check_dim(rows.shape[1], "each vector")
        classes = self.classes_named([str(label) for label in distinct])[inverse]
        for start in range(0, len(rows), BLOCK_ROWS):
            keep = start + np.flatnonzero(gammas[start : start + BLOCK_ROWS])
            self._sized().add(rows[keep], classes[keep], gammas[keep])

    def classes_named(self, names: Iterable[str]) -> NDArray[np.int32]:
        """The indices of these classes, adding those that are new."""
        positions = []
        with self.all_or_nothing():
            for name in names:
                if name not in self:
                    self.add(name)
                positions.append(self.index(name))
        return np.array(positions, np.int32)

    @command("clear", "clearAccus")
    def clear(self) -> None:
        """Forget what has been accumulated. The classes and their map stay."""
        self.check_whole()
        self._reset()

    @command
    def save_accus(self, file: FilePath) -> None:
        """Save the statistics, for loadAccus."""
        self._save(file, "all")

    @command
    def load_accus(self, file: FilePath) -> None:
        """Add saved statistics. Classes are matched by name; new ones are added."""
        self._load(file, "all")

    @command
    def save_means(self, file: FilePath) -> None:
        """Save half of the statistics: the counts and the means."""
        self._save(file, "means")

    @command
    def load_means(self, file: FilePath) -> None:
        """Add what saveMeans wrote. The matching loadScatter must come before update."""
        self._load(file, "means")

    @command
    def save_scatter(self, file: FilePath) -> None:
        """Save the other half of the statistics: the within-class scatter."""
        self._save(file, "scatter")

    @command
    def load_scatter(self, file: FilePath) -> None:
        """Add what saveScatter wrote. The matching loadMeans must come before update."""
        self._load(file, "scatter")

    @command
    def save_counts(self, file: FilePath) -> None:
        """Write {class count} for every class, in whole numbers, as makeArray reads them."""
        counts = self.statistics.counts[: len(self)].tolist()
        write_lines(file, [quote([name, str(round(count))]) for name, count in zip(self, counts, strict=True)])

    def delete(self, name: str) -> None:
        """Remove a class that has no data."""
        if self[name].count:
            raise JanusError(f"class {name} has data, which cannot be taken out of the scatter; run clear first")
        kept = self.statistics.select(np.delete(np.arange(len(self)), self.position(name)))
        super().delete(name)
        self._gathering = Gathering(kept)

    def take_statistics(self) -> NamedStatistics | None:
        taken = self.snapshot()
        if not (taken.names or taken.unlabelled_n or taken.unmapped_n):
            return None
        unpaired = self._unpaired
        self._reset()
        self._unpaired = unpaired
        return taken

    def add_statistics(self, statistics: NamedStatistics) -> None:
        if statistics.statistics.dim:
            self.check_dim(statistics.statistics.dim, "the added data")
            classes = self.classes_named(statistics.names)
            self._gathered().merge(statistics.statistics, classes)
        self._unlabelled_n += statistics.unlabelled_n
        self._unmapped_n += statistics.unmapped_n

    def complete_statistics(self) -> ClassStatistics:
        """The statistics, for an update: there must be some, and no half of a saved pair may be missing."""
        statistics = self.statistics
        if abs(self._unpaired) > 1e-9 * statistics.weight:
            missing = "loadScatter" if self._unpaired > 0 else "loadMeans"
            raise JanusError(f"a {missing} is missing: saved means and saved scatter must be loaded in pairs")
        if not statistics.weight:
            skipped = f"{self._unlabelled_n} frames had no label and {self._unmapped_n} were not mapped to a class"
            raise JanusError(
                "there is no data: " + (skipped if self._unlabelled_n + self._unmapped_n else "run accu first")
            )
        return statistics

    def _reset(self) -> None:
        self._gathering = Gathering(ClassStatistics.empty(0))
        self._unlabelled_n = self._unmapped_n = 0
        self._unpaired = 0.0

    def snapshot(self) -> NamedStatistics:
        seen = np.flatnonzero(self.statistics.counts)
        names = [self.names[position] for position in seen.tolist()]
        return NamedStatistics(names, self.statistics.select(seen), self._unlabelled_n, self._unmapped_n)

    def _save(self, file: FilePath, half: str) -> None:
        names, statistics, *skipped = self.snapshot()
        facts = {"half": half, "feature": self.feature, "dim": self.dim, "weight": statistics.weight}
        arrays = {"scatter": statistics.scatter} if half != "means" else {}
        if half != "scatter":
            facts |= {"classes": names, "skipped": skipped}
            arrays |= {"counts": statistics.counts, "means": statistics.means}
        STATISTICS_FORMAT.save(file, facts, arrays)

    def _load(self, file: FilePath, half: str) -> None:
        facts, arrays = STATISTICS_FORMAT.load(file)
        if facts["half"] != half:
            method = {"all": "Accus", "means": "Means", "scatter": "Scatter"}[facts["half"]]
            raise JanusError(f"{file}: written by save{method}; use load{method}")
        if self.feature and facts["feature"] not in ("", self.feature):
            raise JanusError(f"{file}: the statistics are of feature {facts['feature']}, not {self.feature}")
        if facts["dim"]:
            self.check_dim(facts["dim"], str(file))
        statistics = ClassStatistics(**vars(ClassStatistics.empty(facts["dim"])) | arrays)
        self.add_statistics(NamedStatistics(facts.get("classes", []), statistics, *facts.get("skipped", ())))
        self._unpaired += {"all": 0, "means": 1, "scatter": -1}[half] * facts["weight"]
