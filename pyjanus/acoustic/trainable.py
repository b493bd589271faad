"""What CodebookSet and DistribSet share: accumulators that are created, saved and added, and loading by name."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.rows import Rows, runs
from pyjanus.errors import JanusError, log, some_names
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.matrices.blocks import blocks
from pyjanus.matrices.dtypes import Indices
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import DescribedSet

Item = TypeVar("Item")


class Rewrite(JanusObject):
    """A name in a file, and the name in the set that it is loaded into."""

    def __init__(self, name: str, to: str) -> None:
        self.name, self.to = name, to

    def puts(self) -> list[str]:
        """Return both names."""
        return [self.name, self.to]


class RewriteSet(DescribedSet[Rewrite]):
    """Renames models as weights or accumulators are loaded. A line of its file is `nameInFile nameInSet`."""

    noun = "rule"
    fields = ("name in the file", "name in the set")

    @command
    def add(self, name_in_file: str, name_in_set: str) -> None:
        """Add a rule."""
        self._insert(name_in_file, Rewrite(name_in_file, name_in_set))

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (rule.puts() for rule in self.values())

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        self.add(*fields)


class ModelStatistics(NamedTuple):
    names: list[str]
    arrays: Arrays
    """`shapes` has each model's sizes, its number of Gaussians first; the others have a row for each Gaussian."""


class Accu(JanusObject):
    """What one codebook or distribution has accumulated."""

    def __init__(self, owner: "TrainableSet[Any]", name: str) -> None:
        self.owner, self.name = owner, name

    @property
    def counts(self) -> NDArray[np.float64]:
        return self.owner.accumulated[self.owner.table.of(self.owner.position(self.name))]

    @property
    @option
    def count(self) -> float:
        """total weight of the frames"""
        return float(self.counts.sum())

    def puts(self) -> NDArray[np.float64]:
        """Return the count of each Gaussian."""
        return self.counts

    @command
    def clear(self) -> None:
        """Forget what has been accumulated."""
        self.owner.clear_rows(self.owner.table.of(self.owner.position(self.name)))

    @command("+=")
    def add(self, other: "Accu") -> None:
        """Add another accumulator of the same sizes."""
        self.owner.add_statistics(self._from(other))

    @command(":=")
    def copy(self, other: "Accu") -> None:
        """Become a copy of another accumulator of the same sizes."""
        statistics = self._from(other)
        self.clear()
        self.owner.add_statistics(statistics)

    def summary(self) -> str:
        return f"count {self.count:g}"

    def _from(self, other: "Accu") -> ModelStatistics:
        statistics = other.owner.statistics_of(np.array([other.owner.position(other.name)]))
        self.owner.match([self.name], statistics.arrays["shapes"], other.name)
        return statistics._replace(names=[self.name])


class TrainableSet(DescribedSet[Item], Accumulator):
    accumulator_format: ClassVar[StoredFormat]
    accumulator_columns: ClassVar[dict[str, bool]]
    """The table's accumulator arrays, each with whether it has a column for every coefficient."""

    def __init__(self) -> None:
        super().__init__()
        self.table = Rows()
        self._rewrite_set: RewriteSet | None = None

    @property
    @option
    def rewrite_set(self) -> RewriteSet | None:
        """renames the models in files that load and loadAccus read"""
        return self._rewrite_set

    @rewrite_set.setter
    def rewrite_set(self, value: RewriteSet | None) -> None:
        self._rewrite_set = value

    @property
    def has_accus(self) -> bool:
        return self.table.has("counts")

    @property
    def accumulated(self) -> NDArray[np.float64]:
        """The count of every Gaussian."""
        self.check_whole()
        if not self.has_accus:
            raise JanusError(f"{self.title} has no accumulators; run createAccus first")
        return self.table["counts"]

    @command
    def create_accus(self) -> None:
        """Create empty accumulators. Ones that exist keep their contents."""
        if not self.has_accus:
            for name, wide in self.accumulator_columns.items():
                self.table.create(name, np.float64, wide=wide)

    @command
    def free_accus(self) -> None:
        """Remove the accumulators."""
        self.check_whole()
        for name in self.accumulator_columns:
            self.table.drop(name)

    @command
    def clear_accus(self) -> None:
        """Forget what has been accumulated."""
        self.clear_rows(slice(len(self.accumulated)))

    @command
    def save_accus(self, file: FilePath) -> None:
        """Save the accumulators."""
        names, arrays = self.statistics_of(self._with_data())
        self.accumulator_format.save(file, {"names": names}, arrays)

    @command
    def load_accus(self, file: FilePath) -> int:
        """Add saved accumulators, matched by name. Return how many models were added to."""
        _ = self.accumulated
        facts, arrays = self.accumulator_format.load(file)
        items = self.match(self.rewritten(facts["names"], file), arrays["shapes"], str(file))
        self._add_matched(items, arrays)
        return int((items >= 0).sum())

    def take_statistics(self) -> ModelStatistics | None:
        if not self.has_accus or not self.accumulated.any():
            return None
        statistics = self.statistics_of(self._with_data())
        self.clear_accus()
        return statistics

    def add_statistics(self, statistics: ModelStatistics) -> None:
        for name in statistics.names:
            self.position(name)
        self._add_matched(
            self.match(statistics.names, statistics.arrays["shapes"], "the added data"), statistics.arrays
        )

    def statistics_of(self, items: Indices) -> ModelStatistics:
        names, rows = self.names, self.table.of_all(items)
        arrays = {"shapes": self.shapes[items], "counts": self.accumulated[rows]} | self._moments(rows)
        return ModelStatistics([names[item] for item in items.tolist()], arrays)

    def clear_rows(self, rows: slice) -> None:
        _ = self.accumulated
        for name in self.accumulator_columns:
            self.table[name][rows] = 0

    def check_has_data(self) -> None:
        if not self.accumulated.any():
            raise JanusError(f"{self.title} has accumulated no data, so there is nothing to update from")

    def rewritten(self, names: list[str], file: FilePath) -> list[str]:
        """The set's names for a file's models. Reports those that the set lacks; refuses a file with no others."""
        rules = self._rewrite_set
        names = [rules[name].to if name in rules else name for name in names] if rules else names
        unknown = [name for name in names if name not in self]
        if unknown and len(unknown) == len(names):
            raise JanusError(f"{file}: none of its {len(names)} models is in {self.title}: {some_names(unknown)}")
        if unknown:
            log.warning(
                "%s: %d of its %d models are not in %s: %s",
                file,
                len(unknown),
                len(names),
                self.title,
                some_names(unknown),
            )
        return names

    def match(self, names: list[str], shapes: NDArray[Any], source: str) -> Indices:
        """The index of each name, or -1. Sizes must agree."""
        positions = self.positions
        items = np.array([positions.get(name, -1) for name in names], np.int64)
        own = self.shapes
        if shapes.shape[1:] != own.shape[1:]:
            raise JanusError(f"{source} does not belong to a {self.noun}")
        known = np.flatnonzero(items >= 0)
        for wrong in known[(own[items[known]] != shapes[known]).any(axis=1)][:1]:
            theirs, ours = (" x ".join(map(str, shape)) for shape in (shapes[wrong], own[items[wrong]]))
            raise JanusError(
                f"{source}: {self.noun} {names[wrong]} has size {theirs} there but {ours} in {self.title};"
                " use the description that was written with it"
            )
        return items

    def match_weights(self, names: list[str], shapes: NDArray[Any], file: FilePath) -> Indices:
        """As `match`, for a file of weights; reports the models that it leaves as they were."""
        if not names:
            raise JanusError(f"{file}: there are no models in it")
        in_file, names = names, self.rewritten(names, file)
        # A rule wins over a model that has its target's name in the file.
        targets = {new for old, new in zip(in_file, names, strict=True) if old != new}
        names = ["" if old == new and new in targets else new for old, new in zip(in_file, names, strict=True)]
        items = self.match(names, shapes, str(file))
        if missing := sorted(set(self) - set(names), key=self.index):
            log.warning("%s: it has no weights for %d of %s: %s", file, len(missing), self.title, some_names(missing))
        return items

    @abstractmethod
    def update(self) -> None: ...

    @property
    @abstractmethod
    def shapes(self) -> Indices:
        """A row of sizes for each model."""

    def _moments(self, rows: Indices) -> Arrays:
        """What is accumulated besides the counts."""
        return {}

    def _add_moments(self, rows: Indices, arrays: Arrays) -> None:
        """Add it to these distinct rows, whose counts are still the old ones."""

    def _with_data(self) -> Indices:
        return np.flatnonzero(self.table.sums(self.accumulated))

    def _add_matched(self, items: Indices, arrays: Arrays) -> None:
        counts = self.accumulated
        sizes = arrays["shapes"][:, 0]
        starts = np.cumsum(sizes) - sizes
        waiting = np.flatnonzero(items >= 0)
        while len(waiting):  # more than once only when rules send several models to one
            first = np.unique(items[waiting], return_index=True)[1]
            models = waiting[first]
            sources, rows = runs(starts[models], sizes[models]), self.table.of_all(items[models])
            for block in blocks(len(rows), self.table.width):
                added = {name: array[sources[block]] for name, array in arrays.items() if name != "shapes"}
                self._add_moments(rows[block], added)
                counts[rows[block]] += added["counts"]
            waiting = np.delete(waiting, first)

    def _insert_with_rows(self, name: str, item: object, size: int, width: int = 0) -> None:
        self._insert(name, item)
        try:
            self.table.append(size, width)
        except BaseException:  # out of memory
            super()._remove(name)
            raise

    def _remove(self, name: str) -> None:
        self.table.remove(len(self) - 1 if name == next(reversed(self._items)) else self.position(name))
        super()._remove(name)
