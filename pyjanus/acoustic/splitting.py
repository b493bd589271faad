"""Growing mixtures by splitting Gaussians."""

import heapq

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Indices

PERTURBATION = 0.2
"""The halves of a Gaussian start about this many deviations to either side of its mean."""


def allocate(counts: NDArray[np.float64], sizes: Indices, total: int, power: float, min_count: float) -> Indices:
    """New sizes, none smaller than before, in proportion to count ** power as far as the counts allow."""
    new_sizes = sizes.tolist()
    claims = (counts**power).tolist()
    most = (counts / max(min_count, 1.0)).tolist()
    queue = [(-claim / size, index) for index, (claim, size) in enumerate(zip(claims, new_sizes, strict=True))]
    heapq.heapify(queue)
    spare = total - sum(new_sizes)
    while spare > 0 and queue:
        _, index = heapq.heappop(queue)
        if new_sizes[index] + 1 <= most[index]:
            new_sizes[index] += 1
            spare -= 1
            heapq.heappush(queue, (-claims[index] / new_sizes[index], index))
    return np.array(new_sizes, np.int64)


def split_heaviest(
    means: NDArray[np.float32],
    precisions: NDArray[np.float32],
    occupancy: NDArray[np.float64],
    offsets: Indices,
    sizes: Indices,
) -> tuple[Indices, NDArray[np.float64], NDArray[np.float32]]:
    """For each new Gaussian: the old one that it comes from, its share of that one's weight, and its mean."""
    directions = np.random.default_rng(len(means)).standard_normal((sizes.sum(), means.shape[1]), np.float32)
    sources, shares = np.empty(sizes.sum(), np.int64), np.ones(sizes.sum())
    new_means = np.empty(directions.shape, np.float32)
    first = 0
    for start, stop, size in zip(offsets[:-1].tolist(), offsets[1:].tolist(), sizes.tolist(), strict=True):
        kept = slice(first, first + stop - start)
        sources[kept], new_means[kept] = range(start, stop), means[start:stop]
        for new in range(kept.stop, first + size):
            old = first + int(np.argmax(occupancy[sources[first:new]] * shares[first:new]))
            step = PERTURBATION * directions[new] / np.sqrt(precisions[sources[old]])
            shares[old] /= 2
            sources[new], shares[new], new_means[new] = sources[old], shares[old], new_means[old] + step
            new_means[old] -= step
        first += size
    return sources, shares, new_means
