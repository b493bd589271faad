"""Sweeps over a lattice's links, which lead from lower nodes to higher ones and are sorted by their sources."""

import numpy as np
from numpy.typing import NDArray

from pyjanus.compiled import njit

kernel = njit(nogil=True, error_model="numpy")


@kernel
def sweep(links: NDArray, costs: NDArray, node_n: int, summed: bool) -> tuple[NDArray, NDArray]:
    """The cost of reaching each node, and of finishing from it: by the best path, or by all paths together."""
    before, after = np.full(node_n, np.inf), np.full(node_n, np.inf)
    before[0] = after[-1] = 0
    for k in range(len(links)):
        link = links[k]
        before[link.target] = _either(before[link.target], before[link.source] + costs[k], summed)
        link = links[-1 - k]
        after[link.source] = _either(after[link.source], after[link.target] + costs[-1 - k], summed)
    return before, after


@kernel
def _either(first: float, second: float, summed: bool) -> float:
    least, most = min(first, second), max(first, second)
    return least - np.log1p(np.exp(least - most)) if summed and most < np.inf else least


@kernel
def best_path(links: NDArray, costs: NDArray, node_n: int) -> NDArray:
    before, arrivals = np.full(node_n, np.inf), np.zeros(node_n, np.int32)
    before[0] = 0
    for k in range(len(links)):
        link = links[k]
        if before[link.source] + costs[k] < before[link.target]:
            before[link.target], arrivals[link.target] = before[link.source] + costs[k], k
    path, node, start = np.empty(node_n, np.int32), node_n - 1, node_n
    while node:
        start -= 1
        path[start] = arrivals[node]
        node = links[path[start]].source
    return path[start:]
