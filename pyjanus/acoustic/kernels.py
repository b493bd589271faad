"""The loops over ragged mixtures that surround scoring's matrix product. Importing this imports numba.

Frames are the last axis of `logs`, so that the inner loops run over adjacent values. Indices in those loops are
unsigned: numba tests a signed one for being negative, and that keeps it from using vector instructions.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.compiled import njit

Array = NDArray[Any]

LOG_2PI = math.log(2 * math.pi)
DEEPEST = np.float32(-55.0)
"""Further below its codebook's peak a Gaussian is counted as this: no weight can lift it, and exp stays normal."""
LEAST_POSTERIOR = 1e-5

kernel = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


@kernel
def mean_frame(frames: Array) -> Array:
    mean, share = np.zeros(frames.shape[1], np.float32), np.float32(1 / len(frames))
    for t in range(len(frames)):
        for d in range(len(mean)):
            mean[d] += frames[t, d] * share
    return mean


@kernel
def log_normaliser(precisions: Array, gaussian: np.uint64, dim: int) -> float:
    """One log for the whole product, since a log costs as much as the rest of a Gaussian."""
    total, product = -dim * LOG_2PI, 1.0
    for d in range(dim):
        product *= precisions[gaussian, d]
    if 1e-200 < product < 1e200:
        return 0.5 * (total + math.log(product))
    for d in range(dim):
        total += math.log(precisions[gaussian, d])
    return 0.5 * total


@kernel
def linearise(
    codebooks: Array, offsets: Array, means: Array, precisions: Array, centre: Array
) -> tuple[Array, Array, Array]:
    """Rows that give each Gaussian's log density when multiplied by `expand`'s frames, for each distinct codebook.

    Also returns where each codebook's rows start, and for each entry of `codebooks` its place among those.
    """
    dim = len(centre)
    place = np.zeros(len(offsets), np.int64)
    slots = np.zeros(len(codebooks), np.int64)
    distinct = np.zeros(len(codebooks), np.int64)
    bounds = np.zeros(len(codebooks) + 1, np.int64)
    count = 0
    for i in range(len(codebooks)):
        codebook = codebooks[i]
        if place[codebook] == 0:
            distinct[count] = codebook
            bounds[count + 1] = bounds[count] + offsets[codebook + 1] - offsets[codebook]
            count += 1
            place[codebook] = count
        slots[i] = place[codebook] - 1
    linear = np.empty((bounds[count], 2 * dim + 1), np.float32)
    for slot in range(count):
        for position in range(bounds[slot], bounds[slot + 1]):
            row, gaussian = np.uint64(position), np.uint64(offsets[distinct[slot]] + position - bounds[slot])
            distance = np.float32(0.0)
            for d in range(dim):
                mean, precision = means[gaussian, d] - centre[d], precisions[gaussian, d]
                linear[row, d] = np.float32(-0.5) * precision
                linear[row, np.uint64(dim + d)] = precision * mean
                distance += precision * mean * mean
            linear[row, 2 * dim] = log_normaliser(precisions, gaussian, dim) - 0.5 * distance
    return linear, bounds[: count + 1], slots


@kernel
def expand(frames: Array, centre: Array) -> Array:
    """Rows [x * x, x, 1] of the centred frames, padded to whole vector registers. Centring keeps float32 accurate."""
    dim = len(centre)
    expanded = np.zeros(((len(frames) + 15) // 16 * 16, 2 * dim + 1), np.float32)
    for t in range(len(frames)):
        for d in range(dim):
            x = frames[t, d] - centre[d]
            expanded[t, d] = x * x
            expanded[t, np.uint64(dim + d)] = x
        expanded[t, 2 * dim] = 1.0
    return expanded


@kernel
def gather_weights(distributions: Array, offsets: Array, costs: Array, as_costs: bool) -> Array:
    count = 0
    for distribution in distributions:
        count += offsets[distribution + 1] - offsets[distribution]
    weights = np.zeros(count, np.float32)
    count = 0
    for distribution in distributions:
        for row in range(offsets[distribution], offsets[distribution + 1]):
            weights[count] = costs[row] if as_costs else math.exp(-costs[row])
            count += 1
    return weights


@kernel
def subtract_peaks(logs: Array, bounds: Array) -> Array:
    """Subtract from each codebook's rows their largest value in each frame, and return those."""
    peaks = np.empty((len(bounds) - 1, logs.shape[1]), np.float32)
    for slot in range(len(peaks)):
        peak, row = peaks[slot], logs[bounds[slot]]
        for t in range(len(peak)):
            peak[t] = row[t]
        for gaussian in range(bounds[slot] + 1, bounds[slot + 1]):
            row = logs[gaussian]
            for t in range(len(peak)):
                peak[t] = peak[t] if peak[t] > row[t] else row[t]
        for gaussian in range(bounds[slot], bounds[slot + 1]):
            row = logs[gaussian]
            for t in range(len(peak)):
                below = row[t] - peak[t]
                row[t] = DEEPEST if below < DEEPEST else below
    return peaks


@kernel
def weighted_sums(densities: Array, bounds: Array, slots: Array, weights: Array) -> Array:
    sums = np.zeros((len(slots), densities.shape[1]), np.float32)
    used = 0
    for i in range(len(slots)):
        total = sums[i]
        for gaussian in range(bounds[slots[i]], bounds[slots[i] + 1]):
            row, weight = densities[gaussian], weights[used]
            used += 1
            for t in range(len(total)):
                total[t] += weight * row[t]
    return sums


@kernel
def nearest_costs(logs: Array, bounds: Array, slots: Array, weight_costs: Array) -> Array:
    costs = np.zeros((len(slots), logs.shape[1]), np.float32)
    peak = np.zeros(logs.shape[1], np.float32)
    used = 0
    for i in range(len(slots)):
        cost = costs[i]
        for gaussian in range(bounds[slots[i]], bounds[slots[i] + 1]):
            row, weight_cost, is_first = logs[gaussian], weight_costs[used], gaussian == bounds[slots[i]]
            used += 1
            for t in range(len(peak)):
                nearer = is_first or row[t] > peak[t]
                cost[t] = weight_cost - row[t] if nearer else cost[t]
                peak[t] = row[t] if nearer else peak[t]
    return costs


@kernel
def accumulate(
    frames: Array,
    summed: Array,
    rows: Array,
    distributions: Array,
    gammas: Array,
    codebook_of: Array,
    offsets: Array,
    means: Array,
    precisions: Array,
    weight_offsets: Array,
    weight_costs: Array,
    nearest: bool,
    weight_counts: Array,
    counts: Array,
    origins: Array,
    sums: Array,
    squares: Array,
) -> tuple[float, Array]:
    """Share each weighted frame among its distribution's Gaussians. An empty accumulator array is left out.

    The moments are those of `summed`, which is usually `frames`.
    Returns the summed cost, and each frame's likeliest Gaussian.
    """
    dim = frames.shape[1]
    largest = 1
    for distribution in distributions:
        largest = max(largest, weight_offsets[distribution + 1] - weight_offsets[distribution])
    normalisers, posteriors = np.zeros(largest), np.zeros(largest)
    total_cost, last, likeliest = 0.0, -1, np.zeros(len(rows), np.int64)
    for item in range(len(rows)):
        t, distribution, codebook = np.uint64(rows[item]), distributions[item], codebook_of[distributions[item]]
        first, first_weight = np.uint64(offsets[codebook]), np.uint64(weight_offsets[distribution])
        size = np.uint64(offsets[codebook + 1] - offsets[codebook])
        if codebook != last:
            for k in range(size):
                normalisers[k] = log_normaliser(precisions, first + k, dim)
            last = codebook
        best = np.uint64(0)
        for k in range(size):
            distance = np.float32(0.0)
            for d in range(dim):
                distance += (frames[t, d] - means[first + k, d]) ** 2 * precisions[first + k, d]
            posteriors[k] = normalisers[k] - 0.5 * distance - (0.0 if nearest else weight_costs[first_weight + k])
            best = np.uint64(k) if posteriors[k] > posteriors[best] else best
        peak, mass, likeliest[item] = posteriors[best], 0.0, first + best
        for k in range(size):
            counted = k == best if nearest else posteriors[k] - peak > math.log(LEAST_POSTERIOR)
            posteriors[k] = math.exp(posteriors[k] - peak) if counted else 0.0
            mass += posteriors[k]
        total_cost -= gammas[item] * (peak + math.log(mass) - (weight_costs[first_weight + best] if nearest else 0.0))
        for k in range(size):
            if posteriors[k] > 0 and gammas[item] > 0:
                gaussian, share = first + k, gammas[item] * posteriors[k] / mass
                if len(weight_counts):
                    weight_counts[first_weight + k] += share
                if len(counts):
                    if counts[gaussian] == 0:
                        for d in range(dim):
                            origins[gaussian, d] = summed[t, d]
                    counts[gaussian] += share
                    for d in range(dim):
                        deviation = summed[t, d] - origins[gaussian, d]
                        sums[gaussian, d] += share * deviation
                        squares[gaussian, d] += share * deviation * deviation
    return total_cost, likeliest
