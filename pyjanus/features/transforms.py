"""From frames to frames: arithmetic, selection and context."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from pyjanus.audio.samples import to_samples
from pyjanus.errors import JanusError
from pyjanus.features.feature import Feature, Frames, Time, Values, check_size, overlapping_rows
from pyjanus.matrices.arrays import MatrixLike, VectorLike, as_array, shape_text
from pyjanus.matrices.blocks import BLOCK_VALUES, blocks


def lin(values: Values, m: float, a: float) -> Values:
    """Compute m x + a."""
    return each_value(lambda x: m * x + a, values)


def log10_in_place(values: Frames) -> Frames:
    """Without AVX-512, numpy's own log10 takes three times as long."""
    return np.divide(np.log(values, out=values), math.log(10), out=values)


def log(values: Values, m: float, a: float) -> Values:
    """Compute m log10(x + a); 0 where x + a is not positive."""

    def logarithm(x: Frames) -> Frames:
        x = x + a
        x[x <= 0] = 1
        log10_in_place(x)
        return x if m == 1 else m * x

    return each_value(logarithm, values)


def alog(values: Values, m: float, a: float) -> Values:
    """Compute m log10(x + max / 10^a), where max is the feature's largest value."""
    if not -30 <= a <= 30:
        raise JanusError(f"a is a power of ten from -30 to 30, not {a:g}")
    return log(values, m, float(values.max()) / 10**a if values.size else 0.0)


def exp(values: Values, m: float, a: float) -> Values:
    """Compute m exp(a x)."""
    return each_value(lambda x: m * np.exp(a * x), values)


def power(values: Values, m: float, a: float) -> Values:
    """Compute m x^a."""
    return each_value(lambda x: m * x**a, values)


def normalize(values: Values, *, min: float | None = None, max: float | None = None) -> Values:
    """Scale each coefficient, or the samples, to span a range. What is constant goes to the middle of it.

    min: by default 0, or -32767 for samples
    max: by default 1, or 32767 for samples
    """
    usual = (0, 1) if values.ndim == 2 else (-32767, 32767)
    low, high = usual[0] if min is None else min, usual[1] if max is None else max
    if not low < high:
        raise JanusError(f"-min {low:g} must be below -max {high:g}")
    if not values.size:
        return values
    least = values.min(axis=0).astype(np.float32)
    spread = values.max(axis=0) - least
    return each_value(
        lambda x: np.where(spread == 0, (low + high) / 2, low + (x - least) / spread * (high - low)), values
    )


def thresh(values: Values, value: float, threshold: float, mode: Literal["upper", "lower", "both"]) -> Values:
    """Replace what lies beyond a threshold by a value.

    mode: upper is above it and lower is below it; both also replaces what is below -threshold by -value
    """
    if mode == "both":
        return each_value(lambda x: np.where(np.abs(x) > threshold, value * np.sign(x), x), values)
    beyond = np.greater if mode == "upper" else np.less
    return each_value(lambda x: np.where(beyond(x, threshold), value, x), values)


def product(first: Values, second: Values, factor: float, divide: bool, mode: Literal[-1, 0, 1]) -> Values:
    """Division by 0 gives 0 for frames, and for samples the largest one of the dividend's sign."""
    largest = 32767 if first.ndim == 1 else 0

    def quotient(x: Frames, y: Frames) -> Frames:
        return np.where(y == 0, largest * np.sign(factor * x), factor * x / y)

    return combine(quotient if divide else lambda x, y: factor * x * y, first, second, mode)


def combine(
    function: Callable[[Frames, Frames], Frames], first: Values, second: Values, mode: Literal[-1, 0, 1]
) -> Values:
    """Value by value. With `mode` -1 the longer is cut, and with 1 the shorter goes on with zeros."""
    widths = {first.shape[1:], second.shape[1:]} - {(1,)}
    if first.ndim != second.ndim or len(widths) > 1:
        raise JanusError(f"the features do not fit: {shape_text(first.shape)} and {shape_text(second.shape)}")
    if not mode and len(first) != len(second):
        raise JanusError(f"the lengths differ, {len(first)} and {len(second)}; -mode -1 takes the shorter")
    length = (max if mode == 1 else min)(len(first), len(second))
    result = np.empty((length, *(widths.pop() if widths else (1,))), first.dtype)
    padded = [
        np.concatenate([part, np.zeros_like(part, shape=(length - len(part), *part.shape[1:]))])
        if len(part) < length
        else part
        for part in (first, second)
    ]
    _fill(result, function, *padded)
    return result


def concatenate(parts: Sequence[Values]) -> Values:
    for part in parts:
        if part.shape[1:] != parts[0].shape[1:]:
            raise JanusError(f"the features do not fit: {shape_text(parts[0].shape)} and {shape_text(part.shape)}")
    check_size((sum(map(len, parts)), *parts[0].shape[1:]))
    return np.concatenate(parts)


def matmul(frames: Frames, matrix: MatrixLike, *, cut: int = 0) -> Frames:
    """Apply a matrix to each frame: m rows and n columns take n coefficients to m.

    cut: use only this many leading rows; 0 is all
    """
    rows = as_array(matrix, 2, np.float32)
    if rows.shape[1] != frames.shape[1]:
        raise JanusError(f"the matrix is {shape_text(rows.shape)} but a frame has {frames.shape[1]} coefficients")
    if not 0 <= cut <= len(rows):
        raise JanusError(f"cannot cut {cut} rows from a matrix of {len(rows)}")
    check_size((len(frames), cut or len(rows)))
    return frames @ rows[: cut or None].T


def split(frames: Frames, first: int, last: int) -> Frames:
    """Pick the coefficients from first to last, both included and counted from 0."""
    if not 0 <= first <= last < frames.shape[1]:
        raise JanusError(f"{first} to {last} is not a range within the coefficients 0 to {frames.shape[1] - 1}")
    return frames[:, first : last + 1]


def cut(source: Feature, from_: Time, to: Time) -> Feature:
    """Pick a range of frames or samples, both ends included.

    from_: a time, such as 0, 25f or 1.5s
    to: a time, or end
    """
    span = source.span(from_, to)
    part = source.derive(source.data.array[span], skipped=span.start)
    part.excerpt = source.excerpt or len(part) < len(source)
    part.is_spectrum = source.is_spectrum
    return part


def shift(source: Feature, *, delta: Time = 1) -> Values:
    """Compute x(i - delta). The first and the last frame repeat beyond the ends."""
    return _delayed(source.data.array, source.steps(delta))


def delta(source: Feature, *, delta: Time = 1) -> Values:
    """Compute x(i + delta) - x(i - delta). The first and the last frame repeat beyond the ends."""
    values, steps = source.data.array, source.steps(delta)
    if not source.is_audio:
        return differences(source.frames, steps)
    result = _delayed(values, -steps)
    _fill(result, np.subtract, result, _delayed(values, steps))
    return result


def differences(frames: Frames, steps: int) -> Frames:
    gap = min(abs(steps), len(frames))
    padded = _with_edges(frames, gap)
    later, earlier = padded[2 * gap :], padded[: len(frames)]
    return later - earlier if steps >= 0 else earlier - later


def flip(values: Values) -> Values:
    """Reverse the order of the frames or samples."""
    return values[::-1]


def filter_(values: Values, response: VectorLike) -> Values:
    """Convolve in time. The first and the last frame repeat beyond the ends.

    response: {d c0 c1 ...} gives c0 x(i - d) + c1 x(i - d - 1) + ...
    """
    numbers = as_array(response, 1, np.float64)
    if len(numbers) < 2 or not numbers[0].is_integer() or abs(numbers[0]) > 1e12:
        raise JanusError("a filter is a whole offset and then its coefficients, such as {-1 0.25 0.5 0.25}")
    offset, weights, result = int(numbers[0]), numbers[1:], np.empty_like(values)
    for block in blocks(len(values), values[:1].size):
        rows = values.take(np.arange(block.start - len(weights) + 1, block.stop) - offset, axis=0, mode="clip")
        sums = np.lib.stride_tricks.sliding_window_view(rows.astype(np.float64), len(weights), axis=0) @ weights[::-1]
        result[block] = sums if result.ndim == 2 else to_samples(sums)
    return result


def preemphasis(source: Feature, *, factor: float = 0.97) -> Values:
    """Compute x(i) - factor x(i - 1), which lifts the high frequencies of samples."""
    values = source.data.array
    result = _delayed(values, 1)
    _fill(result, lambda now, before: now - np.float32(factor) * before, values, result)
    return result


def adjacent(source: Feature, *, delta: Time = 1) -> Frames:
    """Join the frames from i - delta to i + delta into one. The first and the last frame repeat beyond the ends."""
    frames, steps = source.frames, source.steps(delta)
    if steps < 0:
        raise JanusError(f"-delta must be at least 0, not {delta}")
    return stacked(frames, steps)


def stacked(frames: Frames, steps: int) -> Frames:
    count, width = frames.shape
    check_size((count, (2 * steps + 1) * width))
    if not frames.size:
        return np.zeros((count, (2 * steps + 1) * width), np.float32)
    return overlapping_rows(_with_edges(frames, steps).reshape(-1), (2 * steps + 1) * width, width).copy()


def _with_edges(frames: Frames, count: int) -> Frames:
    """The first and the last frame repeat so many times."""
    return frames.take(np.arange(-count, len(frames) + count), axis=0, mode="clip")


def _delayed(values: Values, steps: int) -> Values:
    gap = min(abs(steps), len(values))
    if steps >= 0:
        return np.concatenate([values[:1].repeat(gap, 0), values[: len(values) - gap]])
    return np.concatenate([values[gap:], values[-1:].repeat(gap, 0)])


@np.errstate(all="ignore")
def each_value(function: Callable[[Any], Frames], values: Values) -> Values:
    """The function makes a new array of the same shape."""
    if values.ndim == 2 and values.size <= BLOCK_VALUES:
        return function(values)
    result = np.empty_like(values)
    _fill(result, function, values)
    return result


def _fill(result: Values, function: Callable[..., Any], *sources: Values) -> None:
    """Block by block, in floats. An overflow is left for `FeatureSet.frames` to report, with its utterance."""
    with np.errstate(all="ignore"):
        for block in blocks(len(result), result[:1].size):
            values = function(*[source[block].astype(np.float32, copy=False) for source in sources])
            result[block] = values if result.ndim == 2 else to_samples(values)
