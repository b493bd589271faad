"""Batch neural gas, of which k-means is the case with no temperature."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

BLOCK_DISTANCES = 1 << 18
COLD = 0.05
"""Below this temperature the second nearest centre gets a weight under 1e-8."""


def spread_out(samples: Vectors, count: int) -> Vectors:
    """k-means++: samples drawn with a chance that grows with their distance from those drawn before. It is seeded."""
    random = np.random.default_rng(0)
    samples = samples[:: max(1, len(samples) // (200 * count))]
    chosen = [samples[random.integers(len(samples))]]
    nearest = np.full(len(samples), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.square(samples - chosen[-1]).sum(axis=1))
        total = np.cumsum(nearest)
        chosen.append(samples[min(np.searchsorted(total, random.random() * total[-1], "right"), len(samples) - 1)])
    return np.array(chosen)


def neural_gas(
    samples: Vectors, start: Vectors, temperatures: Iterable[float]
) -> tuple[Vectors, NDArray[np.float64], float]:
    """One iteration for each temperature. Returns the centres, their shares of the samples, and the distortion."""
    origin = samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    samples, centres = samples - origin, start - origin
    for temperature in temperatures:
        sums, masses = np.zeros(centres.shape), np.zeros(len(centres))
        for block, distances in _distances(samples, centres):
            weights = np.zeros_like(distances)
            if temperature < COLD:
                weights[np.arange(len(block)), distances.argmin(axis=1)] = 1
            else:
                np.put_along_axis(weights, distances.argsort(axis=1), np.exp(-np.arange(len(centres)) / temperature), 1)
            sums += weights.T @ block
            masses += weights.sum(axis=0)
        pulled = masses > 1e-20
        centres[pulled] = sums[pulled] / masses[pulled, None]
    members, distortion = np.zeros(len(centres)), 0.0
    for block, distances in _distances(samples, centres):
        nearest = distances.argmin(axis=1)
        members += np.bincount(nearest, minlength=len(centres))
        distortion += float(np.square(block - centres[nearest]).sum(dtype=np.float64))
    return centres + origin, members / len(samples), distortion / len(samples)


def _distances(samples: Vectors, centres: Vectors) -> Iterator[tuple[Vectors, Vectors]]:
    """Blocks of samples with their squared distances to the centres, less each sample's own squared length."""
    step = max(1, BLOCK_DISTANCES // len(centres))
    for first in range(0, len(samples), step):
        block = samples[first : first + step]
        yield block, np.square(centres).sum(axis=1) - 2 * (block @ centres.T)
