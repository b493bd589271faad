"""Batch neural gas, of which k-means is the case with no temperature."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Singles

BLOCK_VALUES = 1 << 15
COLD = 0.05
"""Below this temperature the second nearest centre gets a weight under 1e-8."""


def spread_out(samples: Singles, count: int) -> Singles:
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
    samples: Singles, start: Singles, temperatures: Iterable[float]
) -> tuple[Singles, NDArray[np.float64], float]:
    """One iteration for each temperature. Returns the centres, their shares of the samples, and the distortion."""
    origin = samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    centres = start - origin
    for temperature in temperatures:
        sums, masses = np.zeros(centres.shape), np.zeros(len(centres))
        for block, distances in _distances(samples, origin, centres):
            weights = np.zeros_like(distances)
            if temperature < COLD:
                weights[np.arange(len(block)), distances.argmin(axis=1)] = 1
            else:
                np.put_along_axis(weights, distances.argsort(axis=1), np.exp(-np.arange(len(centres)) / temperature), 1)
            sums += weights.T @ block
            masses += np.ones(len(block), np.float32) @ weights
        pulled = masses > 1e-20
        centres[pulled] = sums[pulled] / masses[pulled, None]
    members, distortion = np.zeros(len(centres)), 0.0
    for block, distances in _distances(samples, origin, centres):
        nearest = distances.argmin(axis=1)
        members += np.bincount(nearest, minlength=len(centres))
        block -= centres.take(nearest, axis=0)
        distortion += float(np.vecdot(block, block).sum(dtype=np.float64))
    return centres + origin, members / len(samples), distortion / len(samples)


def _distances(samples: Singles, origin: Singles, centres: Singles) -> Iterator[tuple[Singles, Singles]]:
    """Blocks of samples about the origin, with their squared distances to the centres less their own squared length."""
    step = min(len(samples), max(256, BLOCK_VALUES // max(centres.shape)))
    # numpy is several times slower at repeating a short row than at taking a whole block of them.
    origins, lengths = np.tile(origin, (step, 1)), np.tile(np.square(centres).sum(axis=1), (step, 1))
    doubled = np.ascontiguousarray(-2 * centres.T)
    for first in range(0, len(samples), step):
        block = samples[first : first + step]
        block = block - origins[: len(block)]
        distances = block @ doubled
        distances += lengths[: len(block)]
        yield block, distances
