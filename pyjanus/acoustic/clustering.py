"""Clustering by likelihood. A row of statistics starts with its count, and a cluster's are the sum of its rows.

For Gaussians a row of `moments` is [count, sums, sums of squares]. For mixture weights it is [count, the count of
each Gaussian].
"""

import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Floats

Criterion = Callable[[Floats], Floats]
"""The log likelihood of each row's frames under a model of their own."""


def mean_and_variance(moments: Floats, floor: Floats | float) -> tuple[Floats, Floats]:
    dim = moments.shape[-1] // 2
    counts = np.maximum(moments[..., :1], 1e-10)
    mean = moments[..., 1 : dim + 1] / counts
    return mean, np.maximum(moments[..., dim + 1 :] / counts - mean**2, floor)


def log_likelihood(moments: Floats, floor: Floats) -> Floats:
    """Of each row's frames under their own Gaussian, less a constant for each frame."""
    return -0.5 * moments[..., 0] * np.log(mean_and_variance(moments, floor)[1]).sum(axis=-1)


def weights_likelihood(counts: Floats) -> Floats:
    """Minus each row's count times the entropy of its mixture weights."""
    each = np.maximum(counts[..., 1:], 1e-30)
    return (each * np.log(each / each.sum(axis=-1, keepdims=True))).sum(axis=-1)


def merge_bottom_up(moments: Floats, floor: Floats) -> list[list[int]]:
    """Join the two clusters that lose least, again and again. Returns the rows of every cluster but the last."""
    members = {index: [index] for index in range(len(moments))}
    moments = moments.copy()
    own = log_likelihood(moments, floor)
    losses = np.full((len(moments), len(moments)), np.inf)

    def measure(index: int) -> None:
        others = [other for other in members if other != index]
        loss = own[index] + own[others] - log_likelihood(moments[index] + moments[others], floor)
        losses[index, others] = losses[others, index] = loss

    for index in members:
        measure(index)
    clusters = []
    while len(members) > 2:
        kept, joined = divmod(int(losses.argmin()), len(moments))
        members[kept] = sorted(members[kept] + members.pop(joined))
        clusters.append(members[kept])
        moments[kept] += moments[joined]
        own[kept] = log_likelihood(moments[kept], floor)
        losses[joined] = losses[:, joined] = np.inf
        measure(kept)
    return clusters


class Split(NamedTuple):
    cluster: int
    question: int
    gain: float


def best_question(
    statistics: Floats, answers: NDArray[np.bool_], criterion: Criterion, min_count: float
) -> tuple[int, float] | None:
    """The column of `answers`, (rows, questions), that divides the rows with the greatest gain, and that gain."""
    total = statistics.sum(axis=0)
    yes = answers.T.astype(np.float64) @ statistics
    allowed = np.flatnonzero(is_enough(np.minimum(yes[:, 0], total[0] - yes[:, 0]), min_count))
    if not len(allowed):
        return None
    gains = criterion(yes[allowed]) + criterion(total - yes[allowed]) - criterion(total)
    # Questions that divide the seen contexts alike differ only by rounding; take the first.
    best = int(np.argmax(gains >= gains.max() - 1e-6))
    return int(allowed[best]), float(gains[best])


def is_enough(counts: NDArray[Any], min_count: float) -> NDArray[np.bool_]:
    """Whether they make a leaf. Rounding, which depends on the order of a sum, does not decide it."""
    return counts >= max(min_count - 1e-6, 1e-6)


def split_top_down(
    statistics: Floats,
    answers: NDArray[np.bool_],
    clusters: list[NDArray[np.intp]],
    criterion: Criterion,
    *,
    split_n: int,
    min_count: float,
    min_gain: float,
) -> tuple[list[Split], list[NDArray[np.intp]]]:
    """Make the best split of any cluster, up to `split_n` times. `answers` is (rows, questions).

    Returns the splits, and the rows of every cluster: the given ones, then the no and the yes half of each split.
    """
    clusters = list(clusters)
    queue: list[tuple[float, int, int]] = []

    def consider(cluster: int) -> None:
        rows = clusters[cluster]
        best = best_question(statistics[rows], answers[rows], criterion, min_count)
        if best and best[1] > min_gain:
            heapq.heappush(queue, (-best[1], cluster, best[0]))

    for cluster in range(len(clusters)):
        consider(cluster)
    splits: list[Split] = []
    while queue and len(splits) < split_n:
        loss, cluster, question = heapq.heappop(queue)
        splits.append(Split(cluster, question, -loss))
        said_yes = answers[clusters[cluster], question]
        for half in (~said_yes, said_yes):
            clusters.append(clusters[cluster][half])
            consider(len(clusters) - 1)
    return splits, clusters
