"""Choosing a VTLN warp with no transcript: the one under which a small mixture of Gaussians likes the loud frames best.

A warp's effect on cepstra is nearly linear, so each is tried as a matrix. Only the chosen one goes to the description.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.clustering import neural_gas, spread_out
from pyjanus.matrices.dtypes import Floats, Singles

SIZES = (2, 8, 32, 32)
"""Gaussians in each round of training. A large mixture of unwarped frames would have room for every speaker as is."""
MOST_TRAINING_FRAMES = 20_000
LEAST_FRAMES = 40


class Mixture(NamedTuple):
    """Each Gaussian's weighted log density, as a linear function of [x * x, x, 1]."""

    rows: Singles

    @classmethod
    def fitted(cls, frames: Singles, size: int) -> "Mixture":
        """By k-means, then EM. The frames have unit variance."""
        centres = neural_gas(frames, spread_out(frames, size), [0] * 3)[0]
        mixture, expanded = cls._of(centres, np.ones(centres.shape), np.ones(size)), _expanded(frames)
        for _ in range(6):
            logs = mixture.rows @ expanded.T
            shares = np.exp(logs - logs.max(axis=0))
            sums = (shares / shares.sum(axis=0)) @ expanded + np.float32(1e-3)
            squares, means = np.split(sums[:, :-1] / sums[:, -1:], 2, axis=1)
            mixture = cls._of(means, (squares - means**2).clip(0.02), sums[:, -1])
        return mixture

    @classmethod
    def _of(cls, means: NDArray[Any], variances: NDArray[Any], counts: NDArray[Any]) -> "Mixture":
        constants = np.log(counts / counts.sum()) - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=1)
        return cls(np.column_stack([-0.5 / variances, means / variances, constants]).astype(np.float32))

    def log_likelihood(self, frames: Singles) -> float:
        logs = self.rows @ _expanded(frames).T
        peaks = logs.max(axis=0)
        return float((peaks + np.log(np.exp(logs - peaks).sum(axis=0))).sum(dtype=np.float64))


def warp_matrix(plain: NDArray[Any], warped: NDArray[Any]) -> Floats:
    """The least-squares M with warped = plain M + a constant."""
    return np.linalg.lstsq(plain - plain.mean(axis=0), warped - warped.mean(axis=0))[0]


def loud(frames: Singles) -> Singles:
    """The half whose first coefficient, which stands for the energy, is the higher."""
    return frames[frames[:, 0] > np.median(frames[:, 0])] if len(frames) else frames


def best_warp(frames: Singles, matrices: Singles, mixture: Mixture) -> int:
    """The index of the best matrix for one speaker's loud frames; with too few frames, 0."""
    if len(frames) < LEAST_FRAMES:
        return 0
    return int(np.argmax([mixture.log_likelihood(_standard(frames @ matrix)) for matrix in matrices]))


def train(speakers: Sequence[Singles], matrices: Singles) -> Mixture:
    """Pick warps and fit the mixture to the warped frames, in turn. The first matrix is that of no warp."""
    chosen = [0] * len(speakers)
    for number, size in enumerate(SIZES, 1):
        frames = np.concatenate([_standard(each @ matrices[n]) for each, n in zip(speakers, chosen, strict=True)])
        mixture = Mixture.fitted(frames[:: 1 + len(frames) // MOST_TRAINING_FRAMES], size)
        if number < len(SIZES):
            chosen = [best_warp(each, matrices, mixture) for each in speakers]
    return mixture


def _standard(frames: Singles) -> Singles:
    """With unit variance no warp can gain by shrinking the frames, so no Jacobian is needed."""
    centred = frames - frames.mean(axis=0)
    return centred / np.sqrt(np.square(centred).mean(axis=0) + np.float32(1e-12))


def _expanded(frames: Singles) -> Singles:
    return np.column_stack([frames * frames, frames, np.ones(len(frames), np.float32)])
