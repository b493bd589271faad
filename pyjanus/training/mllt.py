"""A semi-tied covariance (MLLT) transform: the rotation of a feature under which diagonal Gaussians fit best."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.acoustic.scoring import Posteriors, Utterance
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError, check_index
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat
from pyjanus.matrices.arrays import shape_text
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.matrix import DMatrix, Matrix
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import command, option

MLLT_FORMAT = StoredFormat("MLLT statistics")
MAX_DIM = 256


class Scatters(NamedTuple):
    weight: float
    packed: Floats
    """Row i is the upper triangle of the sum of (x - mean)(x - mean)' / variance[i]."""


def weighted_scatters(residuals: Floats, precisions: Floats) -> Floats:
    """`Scatters.packed` for arrays with a row for each frame. It has a row for each column of `precisions`."""
    dim = residuals.shape[1]
    packed = np.zeros((precisions.shape[1], dim * (dim + 1) // 2))
    for first in range(0, len(residuals), 128):  # so that the products stay in the cache
        columns = np.ascontiguousarray(residuals[first : first + 128].T)
        products = np.empty((packed.shape[1], columns.shape[1]))
        end = 0
        for row in range(dim):
            start, end = end, end + dim - row
            np.multiply(columns[row], columns[row:], out=products[start:end])
        packed += (products @ precisions[first : first + 128]).T
    return packed


def unpacked(packed: Floats, dim: int) -> Floats:
    """The symmetric matrices whose upper triangles are these rows."""
    places, upper = np.empty((dim, dim), np.int64), np.triu_indices(dim)
    places[upper] = places[upper[::-1]] = np.arange(packed.shape[1])
    return packed.take(places, axis=1)


def modelled_feature(codebook_set: CodebookSet) -> tuple[str, int]:
    """The one feature that a linear transform can apply to, and its dimension."""
    groups = codebook_set.groups
    if len(groups) != 1 or next(iter(groups))[1] > MAX_DIM:
        raise JanusError(f"a transform needs codebooks that all model one feature, of at most {MAX_DIM} coefficients")
    return next(iter(groups))


def likeliest_gaussians(
    senone_set: SenoneSet, stream: int, utterance: Utterance, posteriors: Posteriors
) -> tuple[Floats, NDArray[Any], NDArray[Any]]:
    """For each item its frame, and the mean and the precisions of the Gaussian that most likely produced it."""
    distrib_set, features = senone_set.stream[stream].distrib_set, utterance.streams[stream]
    (feature, dim), mixtures = modelled_feature(distrib_set.codebook_set), distrib_set.mixtures
    frames = features[feature][posteriors.rows].astype(np.float64)
    chosen = mixtures.likeliest_gaussians(
        features, posteriors.rows, senone_set.distributions(stream, posteriors.senones)
    )
    return frames, mixtures.gaussians.means[chosen, :dim], mixtures.gaussians.precisions[chosen, :dim]


def estimate(statistics: Scatters, iterations: int) -> tuple[Floats, float]:
    """Maximise log |det A| - sum_i a_i G_i a_i' / 2 a row at a time. Returns A and the gain for each frame."""
    dim = len(statistics.packed)
    scatters = unpacked(statistics.packed / statistics.weight, dim)
    deviations = np.sqrt(np.maximum(np.diag(scatters[0]), 1e-300))
    if np.linalg.eigvalsh(scatters[0] / np.outer(deviations, deviations))[0] < 1e-10:
        raise JanusError("the scatter is singular: there are too few frames, or a coefficient is constant or repeated")
    inverses = np.linalg.inv(scatters)

    def objective(matrix: Floats) -> float:
        return float(np.linalg.slogdet(matrix)[1] - 0.5 * np.einsum("ij,ijk,ik->", matrix, scatters, matrix))

    transform = np.eye(dim)
    for _ in range(iterations):
        inverse = np.linalg.inv(transform)
        for row in range(dim):
            cofactors = inverse[:, row].copy()
            direction = inverses[row] @ cofactors
            change = direction / np.sqrt(direction @ cofactors) - transform[row]
            transform[row] += change
            inverse -= np.outer(cofactors, change @ inverse) / (1 + change @ cofactors)
    return transform, objective(transform) - objective(np.eye(dim))


class MLLT(JanusObject, Accumulator):
    """Estimates a semi-tied covariance transform for one stream. Each frame counts for its likeliest Gaussian."""

    parts = ["matrix"]

    def __init__(self, senone_set: SenoneSet, *, stream: int = 0) -> None:
        self.senone_set, self.stream = senone_set, check_index(stream, len(senone_set.stream), "stream")
        self.matrix = DMatrix()
        self._statistics: Scatters | None = None
        self._unapplied = False

    @property
    @option
    def count(self) -> float:
        """total weight of the accumulated frames"""
        self.check_whole()
        return self._statistics.weight if self._statistics else 0.0

    @command
    def accu(self, path: Path, *, factor: float = 1.0) -> None:
        """Accumulate the current utterance along a path.

        factor: multiplies every gamma
        """
        self.accumulate(self.senone_set.utterance_of(path), self.senone_set.posteriors(path, factor))

    def accumulate(self, utterance: Utterance, posteriors: Posteriors) -> None:
        frames, means, precisions = likeliest_gaussians(self.senone_set, self.stream, utterance, posteriors)
        scatters = weighted_scatters(frames - means, precisions * posteriors.gammas[:, None])
        self.add_statistics(Scatters(float(posteriors.gammas.sum()), scatters))

    @command
    def update(self, *, iter: int = 100) -> float:
        """Compute .matrix, and return its gain in log likelihood for each frame."""
        self.check_whole()
        if self._statistics is None or not self.count:
            raise JanusError("there is no data: run accu first")
        if iter < 1:
            raise JanusError(f"-iter must be at least 1, not {iter}")
        transform, gain = estimate(self._statistics, iter)
        self.matrix.assign(transform)
        self._unapplied = True
        return gain

    @command
    def apply(self, projection: Matrix) -> None:
        """Rotate the codebooks' means, and the matrix that makes their feature, by .matrix. Clears the statistics.

        The variances follow at the next update of the codebooks, whose accumulators are cleared too.

        projection: the matrix of the description's last matmul, with a row for each coefficient
        """
        if not self._unapplied:
            raise JanusError("there is no new transform to apply: run update first")
        if projection.m != self.matrix.m:
            raise JanusError(f"the projection is {shape_text(projection.shape)}; it must have {self.matrix.m} rows")
        codebook_set = self.senone_set.stream[self.stream].distrib_set.codebook_set
        means = codebook_set.table["means"][:, : self._feature()[1]]
        projection.assign(self.matrix.array @ projection.array)
        means[:] = means @ self.matrix.array.T
        if codebook_set.has_accus:
            codebook_set.clear_accus()
        self._statistics, self._unapplied = None, False

    @command("clear", "clearAccus")
    def clear(self) -> None:
        """Forget what has been accumulated."""
        self.check_whole()
        self._statistics = None

    @command
    def save_accus(self, file: FilePath) -> None:
        """Save the statistics."""
        self.check_whole()
        MLLT_FORMAT.save(file, {"weight": self.count}, {"packed": self._statistics.packed} if self._statistics else {})

    @command
    def load_accus(self, file: FilePath) -> None:
        """Add saved statistics."""
        facts, arrays = MLLT_FORMAT.load(file)
        if arrays:
            if len(arrays["packed"]) != self._feature()[1]:
                raise JanusError(
                    f"{file}: the statistics have {len(arrays['packed'])} coefficients, not {self._feature()[1]}"
                )
            self.add_statistics(Scatters(facts["weight"], arrays["packed"]))

    def take_statistics(self) -> Scatters | None:
        taken, self._statistics = self._statistics, None
        return taken

    def add_statistics(self, statistics: Scatters) -> None:
        weight, packed = self._statistics or (0.0, 0.0)
        self._statistics = Scatters(weight + statistics.weight, packed + statistics.packed)

    def summary(self) -> str:
        return f"{self.count:g} frames"

    def _feature(self) -> tuple[str, int]:
        return modelled_feature(self.senone_set.stream[self.stream].distrib_set.codebook_set)
