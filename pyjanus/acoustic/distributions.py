"""Distributions: mixture weights over a codebook's Gaussians."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.codebooks import Codebook, CodebookSet
from pyjanus.acoustic.mixtures import Mixtures
from pyjanus.acoustic.rows import runs
from pyjanus.acoustic.splitting import allocate, split_heaviest
from pyjanus.acoustic.trainable import Accu, TrainableSet
from pyjanus.acoustic.weight_files import DistribWeights, read_distributions, write_distributions
from pyjanus.errors import JanusError, check_index
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested
from pyjanus.files.stored import StoredFormat
from pyjanus.matrices.arrays import VectorLike, as_array
from pyjanus.matrices.dtypes import Indices
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option
from pyjanus.objects.sets import NamedSet

MAX_WEIGHTS = 500_000_000
LARGEST_COST = 30.0
"""A weight of 0 is kept as this cost, so that every score is finite."""


def _costs_of(weights: NDArray[Any]) -> NDArray[Any]:
    return -np.log(np.maximum(weights, np.exp(-LARGEST_COST)))


@dataclass
class Kept:
    """What a set keeps of a distribution, beside its weights."""

    codebook: Codebook
    count: float = 0.0


class Distrib(JanusObject):
    """The weights of one mixture."""

    parts = ["codebook", "accu"]
    not_built = ["+="]

    def __init__(self, owner: "DistribSet", name: str, kept: Kept) -> None:
        self.owner, self.name, self.codebook, self._kept = owner, name, kept.codebook, kept

    @property
    def costs(self) -> NDArray[np.float32]:
        """Negative log weights, a view of the set's array."""
        return self.owner.table["costs"][self.owner.table.of(self.owner.position(self.name))]

    @property
    @option
    def val(self) -> VectorLike:
        """the weights; new ones are scaled to sum to 1"""
        return np.exp(-self.costs.astype(np.float64)).astype(np.float32)

    @val.setter
    def val(self, value: VectorLike) -> None:
        weights = as_array(value, 1)
        if len(weights) != len(self.costs):
            raise JanusError(f"distribution {self.name} has {len(self.costs)} weights, not {len(weights)}")
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise JanusError(f"the weights of {self.name} must be finite, not negative, and not all 0")
        self.costs[:] = _costs_of(weights / weights.sum())

    @property
    @option
    def count(self) -> float:
        """frames in the last update"""
        return self._kept.count

    @count.setter
    def count(self, value: float) -> None:
        if not 0 <= value < 1e38:
            raise JanusError(f"-count must be finite and not negative, not {value}")
        self._kept.count = float(np.float32(value))  # as the file has it, so that a resumed run is the same

    @property
    @option
    def cb_x(self) -> int:
        """index of the codebook"""
        return self.owner.codebook_set.position(self.codebook.name)

    @property
    @option
    def val_n(self) -> int:
        """number of weights"""
        return len(self.costs)

    @property
    def accu(self) -> Accu:
        return Accu(self.owner, self.name)

    def puts(self) -> list[Any]:
        """Return the name, the codebook and the weights."""
        return [self.name, self.codebook.name, self.val]

    @command(":=")
    def copy(self, other: "Distrib") -> None:
        """Take the weights and the count of another distribution of the same size."""
        if other.val_n != self.val_n:
            raise JanusError(f"distribution {self.name} has {self.val_n} weights, not {other.val_n}")
        self.costs[:], self.count = other.costs, other.count

    def summary(self) -> str:
        return f"{self.val_n} weights over codebook {self.codebook.name}"


class DistribSet(TrainableSet[Distrib]):
    """Distributions, any number of which can share a codebook. A line of its file is `name codebook`."""

    noun = "distribution"
    fields = ("name", "codebook")
    parts = ["codebook_set"]
    caches = ["_mixtures"]
    not_built = ["-momentum"]
    holds_models = True
    accumulator_format = StoredFormat("distribution accumulators")
    accumulator_columns = {"counts": False}

    min_count = Option(5.0, "a distribution with fewer frames is not updated", low=0)
    floor = Option(1e-5, "the least weight that an update gives", low=0, high=0.5)

    def __init__(self, codebook_set: CodebookSet) -> None:
        super().__init__()
        self.codebook_set = codebook_set
        self.table.create("costs", np.float32)
        self._mixtures: tuple[int, Mixtures] | None = None

    def __getitem__(self, key: str | int) -> Distrib:
        kept = cast(Kept, super().__getitem__(key))
        return Distrib(self, key if isinstance(key, str) else self.names[key], kept)

    @property
    def shapes(self) -> Indices:
        return self.table.sizes[:, None]

    @property
    def mixtures(self) -> Mixtures:
        """The set as flat arrays, for scoring and accumulating."""
        edits = self.revision.count + self.codebook_set.revision.count
        if self._mixtures is None or self._mixtures[0] != edits:
            positions = self.codebook_set.positions
            codebook_of = np.array([positions[each.codebook.name] for each in self._items.values()], np.int64)
            self._mixtures = edits, Mixtures(self.codebook_set, codebook_of, self.table, self.title)
        return self._mixtures[1]

    @command
    def add(self, name: str, codebook: str) -> None:
        """Add a distribution, with uniform weights."""
        size = self.codebook_set[codebook].ref_n
        if self.table.count + size > MAX_WEIGHTS:
            raise JanusError(f"{name} would pass the limit of {MAX_WEIGHTS:,} weights in one set")
        self._insert_with_rows(name, Kept(self.codebook_set[codebook]), size)
        self.table["costs"][-size:] = math.log(size)

    @command
    def score(self, distribution: int | str, frame: int) -> float:
        """Return the cost (negative log density) of one frame of the current utterance."""
        index = self.position(self.named(distribution).name)
        features = self.mixtures.current()
        check_index(frame, len(features[self.mixtures.feature]), "frame")
        return float(self.mixtures.costs(features, np.array([index]), frame, frame + 1)[0, 0])

    @command
    def save(self, file: FilePath) -> None:
        """Save the weights and the counts."""
        write_distributions(file, [DistribWeights(name, d.codebook.name, d.count, d.costs) for name, d in self.items()])

    @command
    def load(self, file: FilePath) -> int:
        """Load weights, matched by name. Return how many distributions were loaded."""
        loaded = read_distributions(file)
        items = self.match_weights(
            [each.name for each in loaded], np.array([each.costs.shape for each in loaded]), file
        )
        for item, weights in zip(items.tolist(), loaded, strict=True):
            if item >= 0:
                np.minimum(weights.costs, LARGEST_COST, out=self.table["costs"][self.table.of(item)])
                self[item].count = weights.frame_n
        return int((items >= 0).sum())

    @command
    def update(self) -> None:
        """Estimate the weights from the accumulators, which keep their contents."""
        self.check_has_data()
        counts, sizes = self.accumulated, self.table.sizes
        totals = self.table.sums(counts)
        weights = np.maximum(counts / np.repeat(np.where(totals > 0, totals, 1), sizes), max(self.floor, 1e-300))
        weights /= np.repeat(self.table.sums(weights), sizes)
        enough = np.repeat((totals >= self.min_count) & (totals > 0), sizes)
        self.table["costs"][enough] = _costs_of(weights[enough])
        for distribution, total in zip(self._items.values(), totals.astype(np.float32).tolist(), strict=True):
            distribution.count = total

    @command
    def split(self, total: int, *, power: float = 0.25, min_count: float = 20.0) -> int:
        """Split the heaviest Gaussians until the codebooks have that many in all. Return how many they have.

        It goes by the counts of the last update, and clears the accumulators of both sets.

        power: a codebook's share of the Gaussians grows as its count to this power
        min_count: a codebook gets no more Gaussians than one for so many frames
        """
        table = self.codebook_set.table
        if not 0 <= power <= 1:
            raise JanusError(f"-power must be 0 to 1, not {power:g}")
        self.codebook_set.check_room(total)
        occupancy = self._occupancy()
        if not occupancy.any():
            raise JanusError(f"{self.title} has no counts to split by; accumulate and update first")
        sizes = allocate(table.sums(occupancy), table.sizes, total, power, min_count)
        sources, shares, means = split_heaviest(table["means"], table["precisions"], occupancy, table.offsets, sizes)
        self._rearrange(sources, sizes, shares)
        table["means"][:] = means
        return table.count

    @command
    def prune(self, ref_n: int) -> None:
        """Keep only the heaviest refN Gaussians of each codebook; a flat start keeps 1. Clears the accumulators."""
        if ref_n < 1:
            raise JanusError(f"a codebook needs at least 1 Gaussian, not {ref_n}")
        table = self.codebook_set.table
        heaviest_first = np.lexsort(
            (-self._occupancy(least_count=1.0), np.repeat(np.arange(len(table.sizes)), table.sizes))
        )
        sizes = np.minimum(table.sizes, ref_n)
        sources = np.sort(heaviest_first[runs(table.offsets[:-1], sizes)])
        self._rearrange(sources, sizes, np.ones(len(sources)))

    def rows(self) -> Iterable[Sequence[Nested]]:
        return ([name, distribution.codebook.name] for name, distribution in self._items.items())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        return other is self.codebook_set and any(each.codebook.name == name for each in self._items.values())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mixtures": None}

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        self.add(*fields)

    def _occupancy(self, least_count: float = 0.0) -> NDArray[Any]:
        """The frames that each Gaussian had, over all the distributions that use it."""
        counts = np.repeat([max(each.count, least_count) for each in self._items.values()], self.table.sizes)
        gaussians = self.codebook_set.table.of_all(self.mixtures.codebook_of)
        return np.bincount(gaussians, counts * np.exp(-self.table["costs"]), self.codebook_set.table.count)

    def _rearrange(self, sources: Indices, sizes: Indices, shares: NDArray[np.float64]) -> None:
        """Give the codebooks these old Gaussians, each with that share of its old weight."""
        table = self.codebook_set.table
        # Every set that has weights for these codebooks must follow, not this one alone.
        for user in DistribSet.instances():
            if getattr(user, "codebook_set", None) is self.codebook_set:
                user._follow(sources, sizes, shares)
        table.rearrange(sources, sizes.tolist())
        if self.codebook_set.has_accus:
            self.codebook_set.clear_accus()

    def _follow(self, sources: Indices, sizes: Indices, shares: NDArray[np.float64]) -> None:
        table, codebook_of = self.codebook_set.table, self.mixtures.codebook_of
        gaussians = runs((np.cumsum(sizes) - sizes)[codebook_of], sizes[codebook_of])
        rows = sources[gaussians] + np.repeat(self.table.offsets[:-1] - table.offsets[codebook_of], sizes[codebook_of])
        self.table.rearrange(rows, sizes[codebook_of].tolist())
        weights = np.exp(-self.table["costs"].astype(np.float64)) * shares[gaussians]
        self.table["costs"][:] = _costs_of(weights / np.repeat(self.table.sums(weights), self.table.sizes))
        if self.has_accus:
            self.clear_accus()
