"""Clustering by the likelihood of diagonal Gaussians. A row of `moments` is [count, sums, sums of squares]."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Floats


def mean_and_variance(moments: Floats, floor: Floats | float) -> tuple[Floats, Floats]:
    dim = moments.shape[-1] // 2
    counts = np.maximum(moments[..., :1], 1e-10)
    mean = moments[..., 1 : dim + 1] / counts
    return mean, np.maximum(moments[..., dim + 1 :] / counts - mean**2, floor)


def log_likelihood(moments: Floats, floor: Floats) -> Floats:
    """Of each row's frames under their own Gaussian, less a constant for each frame."""
    return -0.5 * moments[..., 0] * np.log(mean_and_variance(moments, floor)[1]).sum(axis=-1)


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


def split_top_down(
    moments: Floats,
    answers: NDArray[np.bool_],
    clusters: list[NDArray[np.intp]],
    *,
    floor: Floats,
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
        own = moments[clusters[cluster]]
        total = own.sum(axis=0)
        yes = answers[clusters[cluster]].T.astype(np.float64) @ own
        allowed = np.flatnonzero(np.minimum(yes[:, 0], total[0] - yes[:, 0]) >= max(min_count, 1e-6))
        if len(allowed):
            gains = log_likelihood(yes[allowed], floor) + log_likelihood(total - yes[allowed], floor)
            gains -= log_likelihood(total, floor)
            # Questions that divide the seen contexts alike differ only by rounding; take the first.
            best = int(np.argmax(gains >= gains.max() - 1e-6))
            if gains[best] > min_gain:
                heapq.heappush(queue, (-float(gains[best]), cluster, int(allowed[best])))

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
