"""Removing means and scales: over an utterance, along it, and within each frame."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.audio.samples import to_samples
from pyjanus.errors import JanusError
from pyjanus.features.feature import Frames, Values
from pyjanus.features.transforms import each_value
from pyjanus.matrices.arrays import VectorLike, as_array
from pyjanus.matrices.blocks import blocks
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.vector import FVector


class Moments(NamedTuple):
    weight: float
    mean: Floats
    mean_square: Floats


class GivenMoments(NamedTuple):
    """What a script gives meansub in place of the utterance's own statistics, and where it accumulates them."""

    mean: ArrayLike | None = None
    deviation: ArrayLike | None = None
    mean_square: ArrayLike | None = None
    up_mean: FVector | None = None
    up_mean_square: FVector | None = None
    use_updated: bool = True


def subtract_mean(values: Values, factor: float, given: GivenMoments, weights: Frames | None = None) -> Values:
    """With a `factor`, also divide by that many standard deviations."""
    rows = as_rows(values)
    if given.mean is not None and weights is None and len(rows) and all(other is None for other in given[1:5]):
        return standardise(values, coefficients(given.mean, rows.shape[1], "-mean"), None)
    own = moments(rows, None if weights is None else frame_weights(weights, len(rows)))
    mean, spread, mean_square = (
        None if vector is None else coefficients(vector, rows.shape[1], flag)
        for vector, flag in zip(given, ("-mean", "-dev", "-smean"), strict=False)
    )
    if (
        mean is not None
        and spread is None
        and mean_square is None
        and not (given.use_updated and given.up_mean_square is not None)
    ):
        factor = 0.0
    updates = []
    if given.up_mean is not None:
        updates.append((given.up_mean, accumulated(given.up_mean, own.mean, own.weight, "-upMean")))
        mean = updates[-1][1] if given.use_updated else mean
    if given.up_mean_square is not None:
        updates.append(
            (given.up_mean_square, accumulated(given.up_mean_square, own.mean_square, own.weight, "-upSMean"))
        )
        mean_square = updates[-1][1] if given.use_updated else mean_square
    if not own.weight and (mean is None or (given.use_updated and any(old.count <= 0 for old, _ in updates))):
        raise JanusError("every frame's -weight is 0, so there is no mean")
    for vector, updated in updates:
        vector.assign(updated)
        vector.count = max(vector.count, 0.0) + own.weight
    mean = own.mean if mean is None else mean
    if factor and spread is None:
        spread = deviation(own.mean, own.mean_square) if mean_square is None else deviation(mean, mean_square)
    return standardise(values, mean, factor * spread if factor and spread is not None else None)


def moments(rows: NDArray[Any], weights: NDArray[Any] | None = None) -> Moments:
    if not len(rows):
        raise JanusError("the feature is empty")
    total = len(rows) if weights is None else float(weights.sum(dtype=np.float64))
    sums = np.zeros((2, rows.shape[1]))
    with np.errstate(invalid="ignore"):
        for block in blocks(*rows.shape):
            values = rows[block].astype(np.float64)
            shares = np.ones(len(values)) if weights is None else weights[block].astype(np.float64)
            sums[0] += shares @ values
            sums[1] += shares @ np.square(values, out=values)
    sums /= total or 1
    return Moments(total, sums[0], sums[1])


def frame_weights(weights: Frames, count: int) -> NDArray[np.float32]:
    if weights.shape != (count, 1) or not (np.isfinite(weights).all() and weights.min(initial=0) >= 0):
        raise JanusError(f"-weight needs one coefficient, finite and not negative, for each of {count} frames")
    return weights[:, 0]


def coefficients(values: ArrayLike, width: int, flag: str) -> Floats:
    """A copy of a vector of statistics. One value stands for every coefficient."""
    vector = as_array(np.atleast_1d(values) if np.isscalar(values) else values, 1)
    if len(vector) not in (1, width):
        raise JanusError(f"{flag} has {len(vector)} values but a frame has {width} coefficients")
    return vector.copy() if len(vector) == width else vector.repeat(width)


def accumulated(vector: FVector, values: Floats, weight: float, flag: str) -> Floats:
    """The mean of all that the vector stands for and of new data."""
    if not np.isfinite(values).all():
        raise JanusError(f"the feature has a NaN or an infinite value, so {flag} is left as it was")
    if vector.count <= 0:
        return values
    before = coefficients(vector, len(values), flag)
    return before + (values - before) * (weight / (vector.count + weight))


def deviation(mean: Floats, mean_square: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.maximum(mean_square - mean * mean, 0))


@np.errstate(all="ignore")
def standardise(values: Values, mean: Floats, divisor: Floats | None) -> Values:
    """A divisor of 0 gives 0."""
    centre = mean.astype(np.float32)
    if divisor is None:
        return each_value(lambda x: x - centre, values)
    scale = _reciprocal(divisor).astype(np.float32)
    return each_value(lambda x: (x - centre) * scale, values)


def as_rows(values: Values) -> NDArray[Any]:
    return values if values.ndim == 2 else values[:, None]


def offset(
    values: Values,
    *,
    alpha: float = 0.02,
    mean: VectorLike | None = None,
    smean: VectorLike | None = None,
    a: float = 0.0,
    up_mean: FVector | None = None,
    up_s_mean: FVector | None = None,
    mindev: float = 0.0,
) -> Values:
    """Subtract the running mean m(i) = alpha x(i) + (1 - alpha) m(i - 1).

    alpha: the weight of each new frame or sample, from 0 to 1
    mean: where the running mean starts; by default at the feature's own mean
    smean: where the running mean of the squares starts; by default at that mean squared plus the feature's variance
    a: if not 0, also divide by a times the running deviation
    up_mean: receives the last running mean, to start the next utterance with
    up_s_mean: receives the last running mean of the squares
    mindev: the smallest deviation to divide by
    """
    if not 0 <= alpha <= 1:
        raise JanusError(f"-alpha must be from 0 to 1, not {alpha:g}")
    rows = as_rows(values)
    own, width = moments(rows), rows.shape[1]
    if not np.isfinite(own.mean_square).all():
        raise JanusError("the feature has a NaN or an infinite value")
    last = own.mean if mean is None else coefficients(mean, width, "-mean")
    last_square = own.mean_square - own.mean**2 + last**2 if smean is None else coefficients(smean, width, "-smean")
    result = np.empty_like(values)
    for block in blocks(len(rows), 2 * width):
        part = rows[block].astype(np.float64)
        means = _running_mean(part, alpha, last)
        last = means[-1]
        centred = part - means
        if a or up_s_mean is not None:
            squares = _running_mean(part * part, alpha, last_square)
            last_square = squares[-1]
        if a:
            centred *= _reciprocal(a * np.maximum(deviation(means, squares), mindev))
        result[block] = centred if values.ndim == 2 else to_samples(centred[:, 0])
    for vector, state in ((up_mean, last), (up_s_mean, last_square)):
        if vector is not None:
            vector.assign(state)
            vector.count += len(rows)
    return result


def unit_frames(frames: Frames, order: Literal[1, 2], append_norm: bool) -> tuple[Frames, Frames]:
    """Each frame divided by its norm, and the norms. A frame of zeros stays so."""
    if order not in (1, 2):
        raise JanusError(f"-L must be 1 or 2, not {order}")
    count, width = frames.shape
    result, norms = np.empty((count, width + append_norm), np.float32), np.empty((count, 1), np.float32)
    with np.errstate(all="ignore"):
        for block in blocks(count, width):
            part = frames[block].astype(np.float64)  # the square of a power can overflow a float32
            sizes = np.abs(part) @ np.ones(width) if order == 1 else np.sqrt(np.vecdot(part, part))
            result[block, :width], norms[block, 0] = part * _reciprocal(sizes)[:, None], sizes
    result[:, width:] = norms
    return result, norms


def _reciprocal(values: Floats) -> Floats:
    return 1 / np.where(values == 0, np.inf, values)


def _running_mean(rows: Floats, alpha: float, before: Floats) -> Floats:
    """Each pass doubles the history that every row holds, until the rest is below rounding error."""
    means = alpha * rows
    decay, reach = 1 - alpha, 1
    means[0] += decay * before
    while reach < len(means) and decay > 1e-17:
        means[reach:] += decay * means[:-reach]
        decay, reach = decay * decay, 2 * reach
    return means
