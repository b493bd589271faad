"""The sequential loops of Viterbi and forward-backward. Importing this imports numba.

States are numbered in the order of time, so the ones alive in a frame lie in a window. The trellis is those windows,
one after the other: frame t has the states from `lows[t]`, in the cells from `cells[t]` to `cells[t + 1]`.
"""

import math

import numpy as np

from pyjanus.compiled import njit
from pyjanus.matrices.dtypes import Array

NEVER = 1 << 30
LEAST_GAMMA = 1e-8

kernel = njit(nogil=True, error_model="numpy")


@kernel
def expand_arcs(
    first_state: Array, inside: Array, counts: Array, links: Array
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The state graph's arcs, from each node's (state, jump, cost) triples and the (from, to) links between nodes.

    Node -1 is the start or the end. As an index of `first_state` it gives the state that stands for the end.
    """
    node_n, state_n = len(counts), first_state[-1]
    initial, initial_n = np.zeros(len(links) // 2, np.int32), 0
    for link in range(0, len(links), 2):
        if links[link] < 0:
            initial[initial_n] = first_state[links[link + 1]]
            initial_n += 1
    first_triple = np.zeros(node_n + 1, np.int32)
    for node in range(node_n):
        first_triple[node + 1] = first_triple[node] + counts[node]
    starts = np.zeros(state_n + 3, np.int32)
    sources, costs = np.zeros(0, np.int32), np.zeros(0)
    for filling in range(2):  # count the arcs into each state, then place them
        for job in range(node_n + len(links) // 2):
            is_link = job >= node_n
            node = links[2 * (job - node_n)] if is_link else job
            if node < 0:
                continue
            for triple in range(first_triple[node], first_triple[node + 1]):
                source = first_state[node] + int(inside[3 * triple])
                target = source + int(inside[3 * triple + 1])
                if (target >= first_state[node + 1]) == is_link:
                    if is_link:
                        target = first_state[links[2 * (job - node_n) + 1]]
                    if filling:
                        sources[starts[target + 1]], costs[starts[target + 1]] = source, inside[3 * triple + 2]
                    starts[target + 2 - filling] += 1
        if not filling:
            for state in range(state_n + 2):
                starts[state + 1] += starts[state]
            sources, costs = np.zeros(starts[-1], np.int32), np.zeros(starts[-1])
    starts = starts[: state_n + 2]
    reach, frames_to_end = horizons(starts, sources)
    return starts, sources, costs, reach, frames_to_end, initial[:initial_n]


@kernel
def horizons(starts: Array, sources: Array) -> tuple[Array, Array]:
    """The `reach` and `frames_to_end` of arcs."""
    state_n = len(starts) - 2
    reach, frames_to_end = np.zeros(state_n + 1, np.int32), np.zeros(state_n + 1, np.int32)
    for state in range(state_n):
        frames_to_end[state] = NEVER
    for state in range(state_n, -1, -1):
        for arc in range(starts[state], starts[state + 1]):
            source = sources[arc]
            frames_to_end[source] = min(frames_to_end[source], frames_to_end[state] + 1)
            reach[source] = max(reach[source], min(state, state_n - 1))
    for state in range(state_n):
        reach[state + 1] = max(reach[state + 1], reach[state])
    return reach, frames_to_end


@njit(inline="always")
def span(low: int, high: int) -> range:
    """Unsigned, since numba tests a signed index for being negative."""
    return range(np.uint64(low), np.uint64(high))


@kernel
def add_costs(first: float, second: float) -> float:
    """The cost of either of two events."""
    low, high = min(first, second), max(first, second)
    return low - math.log1p(math.exp(low - high)) if high - low < 37.0 else low


@kernel
def limit_for(values: Array, count: int, best: float, limit: float) -> float:
    """The largest limit, up to the one given, under which at most `count` values lie; ties with the best all stay."""
    low, high = best, best
    for value in values:
        if high < value <= limit and value < math.inf:
            high = value
    middle = high
    for _ in range(50):
        under = 0
        for value in values:
            under += value <= middle
        if under > count:
            high = middle
        elif under == count or middle == high:
            return middle
        else:
            low = middle
        middle = (low + high) / 2
    return low


@kernel
def forward(
    arcs: tuple[Array, Array, Array, Array, Array, Array],
    costs: Array,
    column_of: Array,
    first: int,
    summed: bool,
    beam: float,
    top_n: int,
    width: int,
    must_end: bool,
    trellis: tuple[Array, Array, Array, Array],
) -> bool:
    """Extend the trellis by the frames from `first`, whose costs are given. Return whether any state is still alive.

    With `must_end`, states that cannot reach the end in the frames that remain are dropped.
    """
    starts, sources, arc_costs, reach, frames_to_end, initial = arcs
    lows, cells, alphas, emitted = trellis
    scores = np.zeros(len(reach))
    for t in range(first, first + len(costs)):
        frames_left = len(lows) - t if must_end else NEVER - 1
        if t == 0:
            low, high = initial[0], initial[-1] + 1
            for state in range(low, high):
                scores[state] = math.inf
            for state in initial:
                scores[state] = 0.0
        else:
            low, before = lows[t - 1], alphas[cells[t - 1] : cells[t]]
            high = reach[low + len(before) - 1] + 1
            for state in span(low, high):
                score = math.inf
                for arc in span(starts[state], starts[state + np.uint64(1)]):
                    place = np.uint64(sources[arc] - low)
                    if place < np.uint64(len(before)):
                        arrival = before[place] + arc_costs[arc]
                        score = add_costs(score, arrival) if summed else min(score, arrival)
                scores[state] = score
        best, row = math.inf, costs[t - first]
        for state in span(low, high):
            score = scores[state] + row[np.uint64(column_of[state])]
            scores[state] = score = score if frames_to_end[state] <= frames_left else math.inf
            best = min(best, score)
        if best == math.inf:
            return False
        limit = min(best + beam, 1e300)
        if 0 < top_n < high - low:
            limit = limit_for(scores[low:high], top_n, best, limit)
        while scores[low] > limit:
            low += 1
        while scores[high - 1] > limit:
            high -= 1
        if high - low > width:
            low += min(max(0, scores[low:high].argmin() - width // 2), high - low - width)
            high = low + width
        lows[t], cells[t + 1] = low, cells[t] + high - low
        for state in span(low, high):
            cell = np.uint64(cells[t] - low) + state
            alphas[cell] = scores[state] if scores[state] <= limit else math.inf
            emitted[cell] = row[np.uint64(column_of[state])]
    return True


@kernel
def trace_back(
    arcs: tuple[Array, Array, Array, Array, Array, Array], trellis: tuple[Array, Array, Array, Array]
) -> tuple[float, Array, Array]:
    """The best path's score, which is infinite if none reached the end, and its state and cell in every frame."""
    starts, sources, arc_costs = arcs[0], arcs[1], arcs[2]
    lows, cells, alphas, _ = trellis
    states, chosen = np.zeros(len(lows), np.int32), np.zeros(len(lows), np.int64)
    state, total = len(starts) - 2, math.inf
    for t in range(len(lows) - 1, -1, -1):
        best = math.inf
        for arc in range(starts[state], starts[state + 1]):
            cell = cells[t] + sources[arc] - lows[t]
            if cells[t] <= cell < cells[t + 1] and alphas[cell] + arc_costs[arc] < best:
                best, states[t], chosen[t] = alphas[cell] + arc_costs[arc], sources[arc], cell
        if best == math.inf:
            break
        if t == len(lows) - 1:
            total = best
        state = states[t]
    return total, states, chosen


@kernel
def backward(
    arcs: tuple[Array, Array, Array, Array, Array, Array], trellis: tuple[Array, Array, Array, Array], most: int
) -> tuple[float, Array, Array, Array, Array, Array]:
    """The score of all paths, and the frame, state, cell, beta and gamma of up to `most` items a frame, last first."""
    starts, sources, arc_costs = arcs[0], arcs[1], arcs[2]
    lows, cells, alphas, emitted = trellis
    state_n, room = len(starts) - 2, min(len(lows) * most, cells[-1])
    frames, states, chosen = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int64)
    item_betas, gammas = np.empty(room), np.empty(room)
    betas, onward, through = np.zeros(state_n + 1), np.zeros(state_n + 1), np.zeros(state_n + 1)
    later_low, later_high, total, count = state_n, state_n + 1, math.inf, 0
    for t in range(len(lows) - 1, -1, -1):
        low, high, offset = lows[t], lows[t] + cells[t + 1] - cells[t], cells[t] - lows[t]
        for state in range(low, high):
            betas[state] = math.inf
        for state in range(later_low, later_high):
            for arc in range(starts[state], starts[state + 1]):
                source = sources[arc]
                if low <= source < high:
                    betas[source] = add_costs(betas[source], onward[state] + arc_costs[arc])
        best = math.inf
        for state in range(low, high):
            through[state] = alphas[offset + state] + betas[state]
            best = min(best, through[state])
            if t == len(lows) - 1:
                total = add_costs(total, through[state])
        if total == math.inf:
            break
        limit = limit_for(through[low:high], most, best, best - math.log(LEAST_GAMMA))
        first, mass = count, 0.0
        for state in range(high - 1, low - 1, -1):
            # A state this unlikely adds nothing that a float64 could show to the frames before it.
            onward[state] = betas[state] + emitted[offset + state] if through[state] < best + 45.0 else math.inf
            if through[state] <= limit and count - first < most:
                frames[count], states[count], chosen[count] = t, state, offset + state
                item_betas[count], gammas[count] = betas[state], math.exp(best - through[state])
                mass += gammas[count]
                count += 1
        for item in range(first, count):
            gammas[item] /= mass
        later_low, later_high = low, high
    return total, frames[:count], states[:count], chosen[:count], item_betas[:count], gammas[:count]


@kernel
def worst_stretch(costs: Array, floors: Array, allowance: float) -> float:
    """The most by which any run of frames costs more than its floors and an allowance for each frame."""
    worst = running = 0.0
    for t in range(len(costs)):
        running = max(0.0, running + costs[t] - floors[t] - allowance)
        worst = max(worst, running)
    return worst
