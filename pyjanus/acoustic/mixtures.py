"""Scoring and accumulating Gaussian mixtures, on the sets' flat arrays."""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.acoustic.rows import Rows
from pyjanus.acoustic.scoring import Features
from pyjanus.errors import JanusError
from pyjanus.matrices.blocks import stable_order
from pyjanus.matrices.dtypes import Indices


class Gaussians(NamedTuple):
    """A row for each Gaussian of a CodebookSet."""

    means: NDArray[np.float32]
    precisions: NDArray[np.float32]


_NO_COUNTS = np.zeros(0)
_NO_MOMENTS: tuple[NDArray[np.float64], ...] = (_NO_COUNTS, *[np.zeros((0, 0))] * 3)


class Mixtures:
    """Unless `frozen`, it reads the parameters afresh at every call, so that no edit leaves a stale copy behind."""

    _substitutes: Gaussians | None = None
    _packed: tuple[NDArray[Any], ...] | None = None

    def __init__(self, codebook_set: CodebookSet, codebook_of: Indices, weights: Rows, title: str) -> None:
        self.codebook_set, self.codebook_of, self.weights, self.title = codebook_set, codebook_of, weights, title
        codebooks = list(codebook_set.values())
        self.features = list(dict.fromkeys([codebooks[index].feature for index in codebook_of.tolist()]))

    @property
    def feature(self) -> str:
        """The first feature: the one that gives a path its times."""
        if not self.features:
            raise JanusError(f"{self.title} is empty")
        return self.features[0]

    @property
    def gaussians(self) -> Gaussians:
        table = self.codebook_set.table
        return self._substitutes or Gaussians(table["means"], table["precisions"])

    def with_gaussians(self, gaussians: Gaussians | None) -> Self:
        """The same weights over other Gaussians, such as adapted ones. None stands for the codebooks' own."""
        if gaussians and {part.shape for part in gaussians} != {self.gaussians.means.shape}:
            raise JanusError(f"the Gaussians are not as many as those of {self.codebook_set.title}")
        other = copy.copy(self)
        other._substitutes, other._packed = gaussians, None
        return other

    def frozen(self, distributions: Indices) -> Self:
        """For scoring these distributions alone, on many utterances: it reads their Gaussians once, and now."""
        other = copy.copy(self)
        other._packed = self._parameters(distributions)[0]
        return other

    def current(self) -> Features:
        """The features of the current utterance that the codebooks model."""
        features = {name: self.codebook_set.feature_set.frames(name) for name in self.features or [self.feature]}
        lengths = {name: len(frames) for name, frames in features.items()}
        if len(set(lengths.values())) > 1:
            raise JanusError(f"the features of {self.title} differ in their number of frames: {lengths}")
        return features

    def costs(
        self, features: Features, distributions: Indices, first: int, stop: int, nearest: bool = False
    ) -> NDArray[np.float32]:
        """Negative log densities, (frames, distributions). With `nearest`, of the nearest Gaussian and its weight."""
        from pyjanus.acoustic import kernels

        if self.codebook_set.is_untrained:
            raise JanusError(f"{self.codebook_set.title} is untrained; load weights, or make a flat start, first")
        costs = np.empty((stop - first, len(distributions)), np.float32)
        for frames, members in self.by_feature(features, distributions):
            chosen = distributions[members]
            order = self.codebook_of[chosen].argsort()
            sums, peaks = kernels.score(frames[first:stop], chosen, order, *self._parameters(chosen), nearest)
            peaks += np.log(sums, out=sums)
            costs[:, members] = np.negative(peaks, out=peaks).T
        if not math.isfinite(np.vdot(costs, costs)) and not np.isfinite(costs).all():
            raise JanusError(f"a score is not finite: {self.codebook_set.title} has a NaN, or a feature is huge")
        return costs

    def accumulate(
        self,
        features: Features,
        rows: NDArray[Any],
        distributions: Indices,
        gammas: NDArray[np.float64],
        nearest: bool,
        summed: NDArray[np.float32] | None = None,
    ) -> float:
        """Add weighted frames to whichever of the two sets has accumulators. Return their summed cost.

        With `summed`, the features only share each frame among the Gaussians, and these frames are added instead.
        """
        from pyjanus.acoustic import kernels

        weight_counts, moments = _NO_COUNTS, _NO_MOMENTS
        if self.weights.has("counts"):
            weight_counts = self.weights["counts"]
        if self.codebook_set.has_accus:
            moments = tuple(self.codebook_set.table[name] for name in self.codebook_set.accumulator_columns)
        order = stable_order(distributions)
        rows, distributions, gammas = rows[order], distributions[order], gammas[order]
        return sum(
            kernels.accumulate(
                *(frames, frames[:0] if summed is None else summed),
                (rows[members], distributions[members], gammas[members]),
                *(*self._parameters(distributions[members]), nearest, weight_counts, moments, np.zeros(0, np.int64)),
            )
            for frames, members in list(self.by_feature(features, distributions))
        )

    def likeliest_gaussians(self, features: Features, rows: NDArray[Any], distributions: Indices) -> Indices:
        """For each row, the Gaussian of its distribution that most likely produced it. All model one feature."""
        from pyjanus.acoustic import kernels

        ((frames, _),) = self.by_feature(features, distributions)
        order = distributions.argsort()
        likeliest, items = np.empty(len(rows), np.int64), (rows[order], distributions[order], np.zeros(len(rows)))
        parameters = self._parameters(distributions)
        kernels.accumulate(frames, frames[:0], items, *parameters, False, _NO_COUNTS, _NO_MOMENTS, likeliest)
        return likeliest[order.argsort()]

    def _parameters(self, distributions: Indices) -> tuple[tuple[NDArray[Any], ...], tuple[NDArray[Any], ...]]:
        """The kernels' `packed` and `mixtures`."""
        from pyjanus.acoustic.kernels import pack

        offsets, weights = self.codebook_set.table.offsets, self.weights
        packed = self._packed or pack(self.codebook_of[distributions], self.codebook_set.dims, offsets, *self.gaussians)
        return packed, (offsets, self.codebook_of, weights.offsets, weights["costs"])

    def by_feature(
        self, features: Features, distributions: Indices
    ) -> Iterator[tuple[NDArray[np.float32], slice | Indices]]:
        """Each feature's frames, and which of the distributions model it."""
        groups = self.codebook_set.groups
        for (feature, dim), codebooks in groups.items():
            members: slice | Indices = slice(None)
            if len(groups) > 1:
                members = np.flatnonzero(np.isin(self.codebook_of[distributions], codebooks))
                if not len(members):
                    continue
            frames = features[feature]
            if frames.shape[1] != dim:
                raise JanusError(
                    f"feature {feature} has {frames.shape[1]} coefficients but codebook"
                    f" {self.codebook_set[int(codebooks[0])].name} has dimN {dim}; set dimN in its description"
                )
            yield frames, members
