"""Feature-space MLLR: the affine transform [A b] of a speaker's frames under which the Gaussians fit them best."""

from typing import NamedTuple, Self

import numpy as np

from pyjanus.matrices.dtypes import Floats
from pyjanus.training.mllt import unpacked, weighted_scatters

FULL_FRAMES = 500.0
DIAGONAL_FRAMES = 50.0
ITERATIONS = 40
RIDGE = 1e-9
"""Keeps a singular scatter invertible, so that the size of its inverse can show that it is singular."""


class Statistics(NamedTuple):
    """Sums over frames x, each with a 1 appended, and the Gaussians that they are aligned with."""

    frame_n: float
    linear: Floats
    """Row i is the sum of x mean[i] / variance[i]."""
    packed: Floats
    """Row i is the upper triangle of the sum of x x' / variance[i]."""

    @classmethod
    def of(cls, frames: Floats, means: Floats, precisions: Floats, gammas: Floats) -> Self:
        """From arrays with a row for each frame."""
        extended, weights = np.column_stack([frames, np.ones(len(frames))]), precisions * gammas[:, None]
        return cls(float(gammas.sum()), (weights * means).T @ extended, weighted_scatters(extended, weights))

    def plus(self, other: "Statistics | None") -> "Statistics":
        if other is None:
            return self
        return Statistics(self.frame_n + other.frame_n, self.linear + other.linear, self.packed + other.packed)


class Estimate(NamedTuple):
    transform: Floats
    gain: float
    """In log likelihood, over all frames."""
    frame_n: float


def estimate(
    statistics: Statistics,
    full_frames: float = FULL_FRAMES,
    diagonal_frames: float = DIAGONAL_FRAMES,
    iterations: int = ITERATIONS,
) -> Estimate:
    """With fewer than `full_frames` A is diagonal, and with fewer than `diagonal_frames` nothing changes."""
    from pyjanus.adaptation.kernels import improve_rows

    count, dim = statistics.frame_n, len(statistics.linear)
    identity = np.eye(dim, dim + 1)
    if count <= 0 or count < min(diagonal_frames, full_frames):
        return Estimate(identity, 0.0, count)
    linear, squares = statistics.linear / count, unpacked(statistics.packed / count, dim + 1)
    free = np.ones(identity.shape, bool) if count >= full_frames else (identity + np.eye(dim + 1)[-1]) > 0
    pairs, diagonal = free[:, :, None] & free[:, None, :], np.eye(dim + 1)
    ridge = RIDGE * np.maximum(np.einsum("ijj->ij", squares), 1)
    covariances = np.linalg.inv(squares * pairs + ridge[:, :, None] * diagonal) * pairs
    # Frames that do not vary in some direction would be stretched along it without bound.
    if np.einsum("ijj->ij", covariances * ridge[:, :, None]).max() > 1e-3:
        return estimate(statistics, np.inf, diagonal_frames, iterations) if free.all() else Estimate(identity, 0, count)
    transform = improve_rows(covariances, np.einsum("ijk,ik->ij", covariances, linear), iterations)

    def objective(rows: Floats) -> float:
        quadratic = np.vdot(rows, np.einsum("ijk,ik->ij", squares, rows))
        return float(np.linalg.slogdet(rows[:, :dim])[1] + np.vdot(rows, linear) - quadratic / 2)

    return Estimate(transform, count * (objective(transform) - objective(identity)), count)


def composed(second: Floats, first: Floats) -> Floats:
    """The transform that applies `first`, which may be empty, and then `second`."""
    return second @ np.vstack([first, np.eye(first.shape[1])[-1]]) if first.size else second
