"""MLLR: affine transforms of the Gaussians' means, shared over the classes of a regression tree."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyjanus.matrices.blocks import stable_order
from pyjanus.matrices.clustering import neural_gas, spread_out
from pyjanus.matrices.dtypes import Floats, Indices
from pyjanus.training.mllt import unpacked, weighted_scatters

SHIFT_FRAMES = 10.0
RIDGE = 1e-6
"""Where a class's Gaussians leave a direction open, its transform changes nothing in that direction."""


def regression_tree(means: Floats, precisions: Floats, depth: int, temperatures: Sequence[float]) -> Indices:
    """Halve the Gaussians again and again. Returns each one's leaf, where node n has the children 2n and 2n + 1."""
    points = (means * np.sqrt(precisions.mean(axis=0))).astype(np.float32)
    nodes = np.ones(len(points), np.int64)
    for _ in range(depth):
        nodes *= 2
        for members in _groups(nodes):
            if len(members) > 1:
                own = points[members]
                centres = neural_gas(own, spread_out(own, 2), temperatures)[0]
                nodes[members] += np.square(own[:, None] - centres).sum(axis=2).argmin(axis=1)
    return nodes


def classes(leaves: Indices, counts: Floats, min_count: float) -> Iterator[Indices]:
    """The Gaussians of each node that has enough frames, from the root down."""
    for height in reversed(range(int(leaves.max()).bit_length())):
        yield from (members for members in _groups(leaves >> height) if counts[members].sum() >= max(min_count, 1e-9))


def adapted_means(
    means: Floats, precisions: Floats, counts: Floats, observed: Floats, leaves: Indices, min_count: float
) -> Floats:
    """`observed` has the mean of each Gaussian's frames. The deepest class with enough of them moves a Gaussian.

    If even the root has too few, all means get one shift; with hardly any, they stay.
    """
    weights, errors = precisions * counts[:, None], np.where(counts[:, None] > 0, observed - means, 0)
    moves = np.zeros(means.shape)
    if counts.sum() >= SHIFT_FRAMES:
        moves += (weights * errors).sum(axis=0) / weights.sum(axis=0)
    for members in classes(leaves, counts, min_count):
        own, seen = means[members].astype(float), counts[members] > 0
        extended = np.column_stack([(own - own.mean(axis=0)) * np.sqrt(precisions[members[0]]), np.ones(len(own))])
        used, size = members[seen], extended.shape[1]
        squares = unpacked(weighted_scatters(extended[seen], weights[used]), size)
        squares += RIDGE * squares[:, -1:, -1:] * np.eye(size)
        linear = (weights[used] * (errors[used] - moves[used])).T @ extended[seen]
        moves[members] += extended @ np.linalg.solve(squares, linear[:, :, None])[:, :, 0].T
    return means + moves


def variance_scales(precisions: Floats, counts: Floats, squares: Floats, leaves: Indices, min_count: float) -> Floats:
    """A factor for each variance, shared in a class. `squares` are those of the frames' distances from the means."""
    scales = np.ones(precisions.shape)
    for members in classes(leaves, counts, min_count):
        scales[members] = (squares[members] * precisions[members]).sum(axis=0) / counts[members].sum()
    return scales.clip(0.01)


def _groups(labels: Indices) -> list[Indices]:
    order = stable_order(labels)
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
