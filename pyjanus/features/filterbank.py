"""The mel filterbank, and the warping of the frequency axis that normalises vocal tract length."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError, log
from pyjanus.features.feature import Feature, Frames
from pyjanus.matrices.arrays import MatrixLike, as_array
from pyjanus.matrices.matrix import FMatrix
from pyjanus.objects.marks import command

MAX_WEIGHTS = 1 << 25


@functools.lru_cache(maxsize=16)
def mel_filters(count: int, points: int, rate: float, low: float, high: float) -> NDArray[np.float32]:
    """Triangles of unit area over `points` bins from 0 to half the rate, with corners equally spaced in mel. In Hz."""
    mels = np.linspace(np.log1p(low / 700), np.log1p(high / 700), count + 2)
    edges = 700 * np.expm1(mels)[:, None]
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.linspace(0, rate / 2, points)
    triangles = np.minimum((hertz - left) / (centre - left), (right - hertz) / (right - centre)).clip(0)
    filters = (triangles * 2 / (right - left)).astype(np.float32)
    if empty := int((~filters.any(axis=1)).sum()):
        log.warning("%d of %d mel filters fall between the spectrum's %d points and give 0", empty, count, points)
    filters.flags.writeable = False
    return filters


class FBMatrix(FMatrix):
    """A filterbank: one row for each filter, one column for each point of the spectrum."""

    not_built = ["meltri", "meltra", "linear"]
    rate = 0.0
    """The sampling rate in Hz that `mel` was given."""

    def assign(self, values: ArrayLike) -> None:
        super().assign(values)
        self.rate = 0.0

    @command
    def mel(self, *, N: int = 16, p: int = 129, rate: float = 16000.0, low: float = 0.0, up: float = 0.0) -> None:
        """Become triangular filters of unit area, equally spaced in mel.

        N: number of filters
        p: points of the power spectrum: half the FFT's size, plus 1
        rate: sampling rate in Hz
        low: the lowest frequency in Hz
        up: the highest frequency in Hz; 0 is half the rate
        """
        if N < 1 or p < 2 or N * p > MAX_WEIGHTS:
            raise JanusError(f"a filterbank cannot have {N} filters of {p} points")
        if not 1000 <= rate < 1e6:
            raise JanusError(f"-rate is in Hz, such as 16000; {rate:g} cannot be one")
        if not 0 <= low < (up or rate / 2) <= rate / 2:
            raise JanusError(f"-low {low:g} and -up {up:g} are not a band between 0 and {rate / 2:g} Hz")
        self.assign(mel_filters(N, p, rate, low, up or rate / 2))
        self.rate = rate


def filterbank(source: Feature, filters: MatrixLike) -> Frames:
    """Apply a filterbank to power spectra.

    filters: an FBMatrix, or any matrix with a row for each filter
    """
    spectra, rate = source.frames, source.sampling_rate
    weights = as_array(filters, 2, np.float32)
    if weights.shape[1] != spectra.shape[1]:
        points = spectra.shape[1]
        raise JanusError(f"the filters span {weights.shape[1]} points but the spectrum has {points}; use -p {points}")
    if isinstance(filters, FBMatrix) and filters.rate and abs(filters.rate - 1000 * rate) > 0.5:
        raise JanusError(
            f"the filters were made for {filters.rate:g} Hz but the audio has {1000 * rate:g} Hz;"
            " resample it, or give mel that -rate"
        )
    return spectra @ weights.T.copy()  # BLAS has a quicker way for small matrices, unless one is transposed


def melscale(source: Feature, *, coeff_n: int = 16) -> Frames:
    """Sum power spectra in the mel bands of adc2mel, and take no logarithm.

    coeff_n: number of bands
    """
    filters = FBMatrix()
    filters.mel(N=coeff_n, p=source.frames.shape[1], rate=1000 * source.sampling_rate)
    return filterbank(source, filters)


def vtln(source: Feature, ratio: float, *, mod: Literal["lin"] = "lin", edge: float = 0.8) -> Feature:
    """Warp the frequency axis of power spectra: what was at frequency f moves to ratio * f.

    ratio: 1 changes nothing; useful values lie between 0.8 and 1.2
    mod: the shape of the warp; lin is two straight pieces that keep both ends of the band in place
    edge: where the second piece starts, as a fraction of the band
    """
    if mod != "lin" or not (0.5 <= ratio <= 2 and 0 < edge <= 1):
        raise JanusError(f"expected a ratio from 0.5 to 2 and an -edge above 0 and up to 1, not {ratio:g} and {edge:g}")
    spectra = source.frames
    if spectra.shape[1] < 2:
        raise JanusError(f"a spectrum has at least 2 points, not {spectra.shape[1]}")
    warped = np.empty_like(spectra)
    for sources, targets, weights in _warp_bands(spectra.shape[1], ratio, edge):
        np.matmul(spectra[:, sources], weights, out=warped[:, targets])
    result = source.derive(warped)
    result.is_spectrum = source.is_spectrum
    return result


@functools.lru_cache(maxsize=128)
def _warp_bands(points: int, ratio: float, edge: float) -> list[tuple[slice, slice, Frames]]:
    """Linear interpolation as a banded matrix: much faster than gathering columns."""
    top = points - 1
    knee = edge * top * min(ratio, 1)  # so that neither axis bends above the edge
    bins = np.arange(points)
    origins = np.where(bins <= knee, bins / ratio, np.interp(bins, [knee, top], [knee / ratio, top]))
    bands = []
    for first in range(0, points, 32):
        wanted = origins[first : first + 32]
        sources = slice(int(wanted[0]), min(int(wanted[-1]) + 2, points))
        weights = (1 - np.abs(bins[sources, None] - wanted)).clip(0).astype(np.float32)
        bands.append((sources, slice(first, first + 32), weights))
    return bands
