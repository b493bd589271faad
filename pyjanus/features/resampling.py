"""Changing the sampling rate."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from pyjanus.audio.samples import Samples, decode, encode, to_samples
from pyjanus.errors import JanusError
from pyjanus.features.feature import Feature, check_rate, check_size, overlapping_rows
from pyjanus.matrices.blocks import blocks

TELEPHONE_BAND = (300.0, 3400.0)
MAX_WEIGHTS = 1 << 22
_KAISER_BETA = 7.0
"""Gives about 70 dB in the stop band."""


def resample(source: Feature, rate: float = 0.0) -> Feature:
    """Convert samples to another sampling rate. Samples that already have it stay as they are.

    rate: in kHz; 0 is the set's -samplingRate
    """
    rate = check_rate(rate or source.defaults.sampling_rate)
    old, new = round(1000 * source.sampling_rate), round(1000 * rate)
    if old == new:
        return source.derive(source.samples)
    lower = min(old, new)
    return source.derive(convert_rate(source.samples, old, new, (0.0, 0.48 * lower), 32 / lower), rate=rate)


def downsample(source: Feature) -> Feature:
    """Make 16 kHz samples like a telephone's: 300 to 3400 Hz, 8 kHz, quantised by the A-law."""
    if source.sampling_rate != 16:
        raise JanusError(f"feature {source.name} is at {source.sampling_rate:g} kHz, not 16; resample takes any rate")
    narrow = convert_rate(source.samples, 16000, 8000, TELEPHONE_BAND, 0.008)
    return source.derive(decode(encode(narrow, "alaw"), "alaw"), rate=8.0)


def convert_rate(samples: Samples, old: int, new: int, band: tuple[float, float], reach: float) -> Samples:
    """Interpolate with a windowed sinc that passes `band` and reaches `reach` seconds each way. Rates are in Hz.

    As matrix products this is several times faster than scipy's resample_poly, and saves importing scipy.signal.
    """
    weights, hop, margin = _polyphase_weights(old, new, band, reach)
    size, outputs = weights.shape
    length = -(-len(samples) * new // old)
    check_size((length,))
    result = np.empty((-(-length // outputs), outputs), np.int16)
    for block in blocks(len(result), size // 4):
        first = block.start * hop - margin
        span = np.zeros((block.stop - block.start - 1) * hop + size, np.float32)
        known = samples[max(first, 0) : first + len(span)]
        span[max(-first, 0) :][: len(known)] = known
        values = np.ascontiguousarray(overlapping_rows(span, size, hop)) @ weights
        result[block] = to_samples(values.reshape(-1)).reshape(values.shape)
    return result.reshape(-1)[:length]


@functools.lru_cache(maxsize=8)
def _polyphase_weights(
    old: int, new: int, band: tuple[float, float], reach: float
) -> tuple[NDArray[np.float32], int, int]:
    """The matrix from a row of inputs to a row of outputs, the inputs between rows, and those before the first."""
    common = math.gcd(old, new)
    periods = max(1, 32 * common // new)
    hop, outputs, margin = periods * old // common, periods * new // common, math.ceil(reach * old)
    if (hop + 2 * margin) * outputs > MAX_WEIGHTS:
        raise JanusError(f"the ratio of {old} Hz to {new} Hz is too fine or too large to convert")
    seconds = np.arange(-margin, hop + margin)[:, None] / old - np.arange(outputs) / new
    low, high = (2 * hertz / old * np.sinc(2 * hertz * seconds) for hertz in band)
    inside = (1 - (seconds / reach) ** 2).clip(0)
    taper = np.i0(_KAISER_BETA * np.sqrt(inside)) / np.i0(_KAISER_BETA) * (inside > 0)
    return ((high - low) * taper).astype(np.float32), hop, margin
