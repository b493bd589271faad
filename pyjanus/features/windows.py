"""From samples to frames: one frame for each window that fits."""

import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.audio.samples import Samples
from pyjanus.errors import JanusError, UtteranceError
from pyjanus.features.feature import Feature, Frames, Time, check_size, overlapping_rows
from pyjanus.features.filterbank import mel_filters
from pyjanus.features.transforms import log10_in_place
from pyjanus.matrices.blocks import blocks

MEL_BANDS = 16
MAX_FFT = 1 << 16
_FFT_BLOCK_VALUES = 1 << 16
_ROWS_AT_ONCE = 8
"""numpy transforms several rows with one vector instruction, and any that are left over much more slowly."""


def power_spectra(samples: Samples, size: int, hop: int) -> Frames:
    """Hamming window, FFT of the next power of two, squared magnitude."""
    shape = _frame_count(samples, size, hop), _fft_size(size) // 2 + 1
    check_size(shape)
    power = np.empty(shape, np.float32)
    for block, transforms in _transforms(samples, size, hop):
        _squared_magnitudes(transforms, power[block])
    return power


def log_mel(samples: Samples, size: int, hop: int, rate: float) -> Frames:
    """log10(1 + x) of the power spectrum's mel bands. `rate` is in Hz."""
    filters = _mel_weights(_fft_size(size) // 2 + 1, rate)
    energies = np.empty((_frame_count(samples, size, hop), MEL_BANDS), np.float32)
    for block, transforms in _transforms(samples, size, hop):
        np.matmul(_squared_magnitudes(transforms), filters, out=energies[block])
    energies += 1
    return log10_in_place(energies)


def spectrum(source: Feature, window: Time, *, shift: Time | None = None) -> Feature:
    """Compute power spectra: Hamming window, FFT of the next power of two n, squared magnitude of n/2+1 points.

    window: its length, such as 16ms
    shift: time between frames; by default the set's -frameShift
    """
    size, hop = _window(source, window, shift)
    spectra = _framed(source, power_spectra(source.samples, size, hop), hop)
    spectra.is_spectrum = True
    return spectra


def adc2mel(source: Feature, window: Time, *, shift: Time | None = None) -> Feature:
    """Compute 16 log mel bands: the power spectrum, triangular filters, then log10(x + 1).

    window: its length, such as 16ms
    shift: time between frames; by default the set's -frameShift
    """
    size, hop = _window(source, window, shift)
    return _framed(source, log_mel(source.samples, size, hop, 1000 * source.sampling_rate), hop)


def adc2pow(source: Feature, window: Time, *, shift: Time | None = None) -> Feature:
    """Compute each window's mean square, divided by 32768 squared.

    window: its length, such as 16ms
    shift: time between frames; by default the set's -frameShift
    """
    size, hop = _window(source, window, shift)
    power = np.empty(_frame_count(source.samples, size, hop))
    for block, samples in _spans(source.samples, size, hop):
        windows = overlapping_rows(samples.astype(np.float64), size, hop)
        power[block] = np.vecdot(windows, windows)
    return _framed(source, power[:, None] / (size * 32768.0**2), hop)


def peak(source: Feature, window: Time, *, shift: Time | None = None) -> Feature:
    """Compute the distance from each window's lowest sample to its highest.

    window: its length, such as 16ms
    shift: time between frames; by default the set's -frameShift
    """
    size, hop = _window(source, window, shift)
    lowest, highest = _extremes(source.samples, size, hop)
    return _framed(source, highest - lowest, hop)


def maxpeak(source: Feature, window: Time, *, shift: Time | None = None) -> Feature:
    """Compute each window's largest absolute sample.

    window: its length, such as 16ms
    shift: time between frames; by default the set's -frameShift
    """
    size, hop = _window(source, window, shift)
    lowest, highest = _extremes(source.samples, size, hop)
    return _framed(source, np.maximum(highest, -lowest), hop)


def zero(source: Feature, window: Time, *, shift: Time | None = None) -> Feature:
    """Compute each window's zero crossings a second. A sample of 0 counts as positive.

    window: its length, such as 16ms
    shift: time between frames; by default the set's -frameShift
    """
    size, hop = _window(source, window, shift)
    counts = np.empty(_frame_count(source.samples, size, hop))
    for block, samples in _spans(source.samples, size, hop):
        negative = samples < 0
        crossings = (negative[1:] != negative[:-1]).astype(np.float32)
        counts[block] = overlapping_rows(crossings, size - 1, hop).sum(axis=1)
    return _framed(source, counts[:, None] * (1000 * source.sampling_rate / size), hop)


def _window(source: Feature, window: Time, shift: Time | None) -> tuple[int, int]:
    """The window's length and its shift, in samples."""
    length = len(source.samples)
    size, hop = source.steps(window), source.steps("1f" if shift is None else shift)
    if size < 2 or hop < 1:
        raise JanusError(f"a window needs at least 2 samples and a shift at least 1, not {size} and {hop}")
    if length < size:
        raise UtteranceError(f"feature {source.name} has {length} samples, fewer than one window of {size}")
    return size, hop


def _framed(source: Feature, frames: NDArray[Any], hop: int) -> Feature:
    return source.derive(frames, shift=hop / source.sampling_rate)


def _frame_count(samples: NDArray[Any], size: int, hop: int) -> int:
    return (len(samples) - size) // hop + 1


def _fft_size(size: int) -> int:
    if size > MAX_FFT:
        raise JanusError(f"a window of {size} samples is past the limit of {MAX_FFT}; 16ms is 16 milliseconds")
    return 1 << (size - 1).bit_length()


def _spans(samples: Samples, size: int, hop: int) -> Iterator[tuple[slice, Samples]]:
    """Blocks of frames, each with the samples that it covers."""
    for block in blocks(_frame_count(samples, size, hop), hop):
        yield block, samples[block.start * hop : (block.stop - 1) * hop + size]


def _extremes(samples: Samples, size: int, hop: int) -> tuple[Frames, Frames]:
    windows = overlapping_rows(samples, size, hop)
    return windows.min(axis=1)[:, None].astype(np.float32), windows.max(axis=1)[:, None].astype(np.float32)


@functools.lru_cache(maxsize=16)
def _mel_weights(points: int, rate: float) -> Frames:
    return mel_filters(MEL_BANDS, points, rate, 0.0, rate / 2).T.copy()


def _squared_magnitudes(values: NDArray[np.complex64], result: Frames | None = None) -> Frames:
    """Despite its square root, `abs` is faster than adding the squares of two interleaved parts."""
    magnitudes = np.abs(values, out=result)
    return np.square(magnitudes, out=magnitudes)


def _transforms(samples: Samples, size: int, hop: int) -> Iterator[tuple[slice, NDArray[np.complex64]]]:
    """Blocks of frames with their Fourier transforms, in a buffer that the next block reuses."""
    tapers, padded, transforms = _buffers(size, threading.get_ident())
    windows = overlapping_rows(samples, size, hop)
    for first in range(0, len(windows), len(padded)):
        count = min(len(padded), len(windows) - first)
        rounded = count + -count % _ROWS_AT_ONCE
        padded[:count, :size], padded[count:rounded] = windows[first : first + count], 0
        groups = padded[:rounded].reshape(-1, len(tapers))
        groups *= tapers
        np.fft.rfft(padded[:rounded], norm="forward", out=transforms[:rounded])
        yield slice(first, first + count), transforms[:count]


@functools.lru_cache(maxsize=16)
def _buffers(size: int, thread: int) -> tuple[NDArray[Any], ...]:
    """Fresh ones would cost more in page faults than the transform itself. Each thread has its own."""
    points = _fft_size(size)
    rows = max(_ROWS_AT_ONCE, _FFT_BLOCK_VALUES // points)
    # numpy's rfft stays in single precision, and is several times faster, only when it divides its result by the
    # size. The taper makes up for that, exactly, since the size is a power of two.
    taper = np.pad(np.hamming(size) * points, (0, points - size)).astype(np.float32)
    transforms = np.empty((rows, points // 2 + 1), np.complex64)
    return np.tile(taper, _ROWS_AT_ONCE), np.zeros((rows, points), np.float32), transforms
