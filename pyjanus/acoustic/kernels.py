"""The loops over ragged mixtures, for scoring and for accumulating. Importing this imports numba.

Frames are the last axis of a block, so that the inner loops run over adjacent values. Indices in those loops are
unsigned: numba tests a signed one for being negative, and that keeps it from using vector instructions. A running
maximum uses np.maximum: a comparison would become a masked store, which is slow on AMD's processors.
"""

import math

import numpy as np

from pyjanus.compiled import njit
from pyjanus.matrices.dtypes import Array

Bundle = tuple[Array, ...]

LOG_2PI = math.log(2 * math.pi)
DEEPEST = np.float32(-55.0)
"""Further below its codebook's peak a Gaussian is counted as this: no weight can lift it, and exp stays normal."""
LEAST_POSTERIOR = np.float32(1e-5)
BLOCK_FRAMES = 144
"""A block stays in the first-level cache. Rows that lay a power of two apart would compete for the same lines."""
LANES = 16
"""Frames that the widest vector register holds."""
GROUP = 4
"""Coefficients that are added up in registers. The means and precisions of more would not fit in those of AVX2."""
_EXP_SERIES = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))

kernel = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


@kernel
def exp(x: np.float32) -> np.float32:
    """For x from DEEPEST to 0. A loop that calls the C library's cannot use vector instructions."""
    power = x * np.float32(1 / math.log(2))
    whole, series = np.rint(power), np.float32(0)
    for term in _EXP_SERIES:
        series = series * (power - whole) + term
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel
def log_normaliser(precisions: Array, dim: int) -> float:
    """One log for the whole product, since a log costs as much as the rest of a Gaussian."""
    total, product = -dim * LOG_2PI, 1.0
    for d in range(dim):
        product *= precisions[d]
    if 1e-200 < product < 1e200:
        return 0.5 * (total + math.log(product))
    for d in range(dim):
        total += math.log(precisions[d])
    return 0.5 * total


@kernel
def whole_groups(dim: int) -> int:
    return (dim + GROUP - 1) // GROUP * GROUP


@kernel
def aligned(row_n: int) -> Array:
    """Rows of a block's length that start on cache lines."""
    room = np.zeros(row_n * BLOCK_FRAMES + LANES, np.float32)
    start = (LANES - np.int64(room.ctypes.data) // 4) % LANES
    return room[start : start + row_n * BLOCK_FRAMES].reshape(row_n, BLOCK_FRAMES)


@kernel
def pack(codebooks: Array, dims: Array, offsets: Array, means: Array, precisions: Array) -> Bundle:
    """These codebooks as the loops take them: in whole groups of coefficients, and with their logs taken.

    Returns the first row of each codebook, and the rows: halved precisions, means and log normalisers.
    """
    firsts, row_n = np.full(len(dims), -1), 0
    for codebook in codebooks:
        if firsts[codebook] < 0:
            firsts[codebook] = row_n
            row_n += offsets[codebook + 1] - offsets[codebook]
    halves = np.zeros((row_n, whole_groups(means.shape[1])), np.float32)
    centres, normalisers = np.zeros_like(halves), np.empty(row_n, np.float32)
    for codebook in np.flatnonzero(firsts >= 0):
        for gaussian in range(offsets[codebook], offsets[codebook + 1]):
            row, old = np.uint64(firsts[codebook] + gaussian - offsets[codebook]), np.uint64(gaussian)
            for d in range(np.uint64(dims[codebook])):
                halves[row, d], centres[row, d] = np.float32(0.5) * precisions[old, d], means[old, d]
            normalisers[row] = log_normaliser(precisions[old], dims[codebook])
    return firsts, halves, centres, normalisers


@kernel
def workspace(dim: int, distributions: Array, weight_offsets: Array) -> Bundle:
    """A block of frames, their densities under one codebook, and the peaks of those."""
    largest = 1
    for distribution in distributions:
        largest = max(largest, weight_offsets[distribution + 1] - weight_offsets[distribution])
    return aligned(whole_groups(dim)), aligned(largest), aligned(1)[0]


@kernel
def gather(frames: Array, rows: Array, block: Array) -> None:
    for t in range(len(rows)):
        for d in range(frames.shape[1]):
            block[d, t] = frames[np.uint64(rows[t]), d]


@kernel
def find_densities(work: Bundle, frame_n: int, codebook: int, size: np.uint64, packed: Bundle, nearest: bool) -> None:
    """Each Gaussian's density over that of the frame's nearest, whose log is the peak. Or 0 for all but `nearest`."""
    (block, densities, peaks), (firsts, halves, centres, normalisers) = work, packed
    count = np.uint64(-(-frame_n // LANES) * LANES)
    for k in range(size):
        gaussian = np.uint64(firsts[codebook]) + k
        for t in range(count):
            densities[k, t] = normalisers[gaussian]
        for group in range(len(block) // GROUP):
            for t in range(count):
                log = densities[k, t]
                for member in range(GROUP):
                    d = np.uint64(GROUP * group + member)
                    log -= (block[d, t] - centres[gaussian, d]) ** 2 * halves[gaussian, d]
                densities[k, t] = log
        for t in range(count):
            peaks[t] = np.maximum(peaks[t], densities[k, t]) if k else densities[k, t]
    if nearest:
        for t in range(count):
            unclaimed = True
            for k in range(size):
                is_nearest = unclaimed and densities[k, t] == peaks[t]
                densities[k, t], unclaimed = is_nearest, unclaimed and not is_nearest
        return
    for k in range(size):
        for t in range(count):
            below = densities[k, t] - peaks[t]
            densities[k, t] = exp(DEEPEST if below < DEEPEST else below)


@kernel
def score(frames: Array, distributions: Array, order: Array, packed: Bundle, mixtures: Bundle, nearest: bool) -> Bundle:
    """Two arrays of (distributions, frames): a log likelihood is the log of the first plus the second.

    In the `order`, distributions that share a codebook follow each other.
    """
    _, codebook_of, weight_offsets, weight_costs = mixtures
    block, densities, peak = work = workspace(frames.shape[1], distributions, weight_offsets)
    sums = np.zeros((len(distributions), len(frames)), np.float32)
    peaks = np.empty_like(sums)
    for first in range(0, len(frames), BLOCK_FRAMES):
        count, codebook = min(BLOCK_FRAMES, len(frames) - first), -1
        gather(frames, np.arange(first, first + count), block)
        for i in order:
            distribution = distributions[i]
            size = weight_offsets[distribution + 1] - weight_offsets[distribution]
            if codebook != codebook_of[distribution]:
                codebook = codebook_of[distribution]
                find_densities(work, count, codebook, np.uint64(size), packed, nearest)
            for k in range(size):
                weight = np.float32(math.exp(-weight_costs[weight_offsets[distribution] + k]))
                for t in range(count):
                    sums[i, np.uint64(first + t)] += weight * densities[k, t]
            for t in range(count):
                peaks[i, np.uint64(first + t)] = peak[t]
    return sums, peaks


@kernel
def weigh(densities: Array, weight_costs: Array, largest: Array, masses: Array) -> None:
    """Weight the densities, drop the negligible ones, and find the largest and the sum of each frame's."""
    largest[:], masses[:] = 0, 0
    for k in range(len(weight_costs)):
        weight = np.float32(math.exp(-weight_costs[k]))
        for t in range(len(masses)):
            densities[k, t] = joint = weight * densities[k, t]
            largest[t] = np.maximum(largest[t], joint)
    for k in range(len(weight_costs)):
        for t in range(len(masses)):
            densities[k, t] *= np.float32(densities[k, t] > LEAST_POSTERIOR * largest[t])
            masses[t] += densities[k, t]


@kernel
def accumulate(
    frames: Array,
    summed: Array,
    items: Bundle,
    packed: Bundle,
    mixtures: Bundle,
    nearest: bool,
    weight_counts: Array,
    moments: Bundle,
    likeliest: Array,
) -> float:
    """Share each weighted frame among its distribution's Gaussians, and return the summed cost.

    The items are sorted by distribution.
    The moments are those of `summed`, in place of `frames`. `likeliest` gets each item's likeliest Gaussian.
    Those and the accumulators are left out where they are empty.
    """
    (rows, distributions, gammas), (offsets, codebook_of, weight_offsets, weight_costs) = items, mixtures
    (counts, origins, sums, squares), dim = moments, frames.shape[1]
    work = workspace(dim, distributions, weight_offsets)
    (block, densities, peaks), largest = work, aligned(1)[0]
    masses, scales, shares = np.zeros(BLOCK_FRAMES), np.zeros(BLOCK_FRAMES), np.zeros(BLOCK_FRAMES)
    total_cost, stop = 0.0, 0
    while stop < len(rows):
        first, distribution = stop, distributions[stop]
        while stop < min(len(rows), first + BLOCK_FRAMES) and distributions[stop] == distribution:
            stop += 1
        count, codebook, first_weight = stop - first, codebook_of[distribution], weight_offsets[distribution]
        size = weight_offsets[distribution + 1] - first_weight
        gather(frames, rows[first:stop], block)
        find_densities(work, count, codebook, np.uint64(size), packed, nearest)
        weigh(densities, weight_costs[first_weight : first_weight + size], largest[:count], masses[:count])
        if len(summed):
            gather(summed, rows[first:stop], block)
        for t in range(count):
            total_cost -= gammas[first + t] * (peaks[t] + math.log(masses[t]))
            scales[t] = gammas[first + t] / masses[t]
            if len(likeliest):
                likeliest[first + t] = offsets[codebook] + densities[:size, t].argmax()
        for k in range(size):
            gaussian, total = np.uint64(offsets[codebook] + k), 0.0
            for t in range(count):
                shares[t] = densities[k, t] * scales[t]
                total += shares[t]
            if total > 0 and len(weight_counts):
                weight_counts[first_weight + k] += total
            if total > 0 and len(counts):
                if counts[gaussian] == 0:
                    heaviest = shares[:count].argmax()
                    for d in range(dim):
                        origins[gaussian, d] = block[d, heaviest]
                counts[gaussian] += total
                for d in range(dim):
                    origin, linear, square = origins[gaussian, d], 0.0, 0.0
                    for t in range(count):
                        deviation = block[d, t] - origin
                        linear += shares[t] * deviation
                        square += shares[t] * deviation * deviation
                    sums[gaussian, d] += linear
                    squares[gaussian, d] += square
    return total_cost
