"""Perceptual linear prediction, after Hermansky (1990): critical bands, loudness, and an all-pole model's cepstrum."""

import math

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError
from pyjanus.features.feature import Feature, Frames, check_size


def auditory(source: Feature, *, nf: int = 0) -> Frames:
    """Sum power spectra in critical bands, equally spaced in Bark from 0 to half the sampling rate.

    nf: number of bands; 0 puts them about one Bark apart
    """
    spectra = source.frames
    points, top = spectra.shape[1], 500 * source.sampling_rate
    count = nf or math.ceil(_bark(top)) + 1
    if not 3 <= count <= points:
        raise JanusError(f"a spectrum of {points} points cannot give {count} bands; the least is 3")
    distances = _bark(np.linspace(0, top, points))[:, None] - np.linspace(0, _bark(top), count)
    # A band is flat for one Bark. It falls by 10 dB a Bark below that, and by 25 above.
    weights = 10 ** np.minimum(distances + 0.5, -2.5 * (distances - 0.5)).clip(max=0)
    weights[(distances < -2.5) | (distances > 1.3)] = 0
    return spectra @ weights.astype(np.float32)


def postaud(source: Feature) -> Frames:
    """Turn the bands of `auditory` into loudness: weight them by the ear's sensitivity, and take the cube root."""
    bands = source.frames
    if bands.shape[1] < 3:
        raise JanusError(f"an auditory spectrum has at least 3 bands, not {bands.shape[1]}")
    squares = (2 * np.pi * 600 * np.sinh(np.linspace(0, _bark(500 * source.sampling_rate), bands.shape[1]) / 6)) ** 2
    sensitivity = (squares + 56.8e6) * squares**2 / ((squares + 6.3e6) ** 2 * (squares + 0.38e9))
    loudness = np.cbrt(bands * sensitivity.astype(np.float32))
    # Half of the first and of the last band lies outside the spectrum.
    loudness[:, 0], loudness[:, -1] = loudness[:, 1], loudness[:, -2]
    return loudness


def plp(bands: Frames, *, o: int = 12, n: int = 0) -> Frames:
    """Fit an all-pole model to the bands of `postaud`, and give the cepstrum of its log power, from c0.

    o: the model's order
    n: number of coefficients; 0 is the order plus 1
    """
    if not 1 <= o < bands.shape[1] or not 0 <= n <= 1000:
        raise JanusError(f"-o must be from 1 to {bands.shape[1] - 1} and -n from 0 to 1000, not {o} and {n}")
    if (bands < 0).any():
        raise JanusError("plp needs powers, which are never negative; leave out the logarithm")
    check_size((len(bands), n or o + 1))
    # The floor gives digital silence, and a pure tone, a stable model.
    powers = bands + (1e-9 * bands.max(axis=1, keepdims=True).astype(np.float64) + 1e-10)
    predictor, error = _levinson(np.fft.irfft(powers)[:, : o + 1])
    cepstra = np.zeros((len(bands), n or o + 1))
    cepstra[:, 0] = np.log(error)
    for index in range(1, cepstra.shape[1]):
        earlier = np.arange(max(index - o, 1), index)
        cepstra[:, index] = (cepstra[:, earlier] * predictor[:, index - earlier - 1]) @ (earlier / index)
        if index <= o:
            cepstra[:, index] += predictor[:, index - 1]
    return cepstra.astype(np.float32)


def _bark(hertz: float | NDArray[np.float64]) -> NDArray[np.float64]:
    return 6 * np.arcsinh(np.divide(hertz, 600))


def _levinson(correlations: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each row of autocorrelations: the weights of the past values, nearest first, and the power of the error."""
    predictor, error = np.zeros_like(correlations[:, 1:]), correlations[:, 0].copy()
    for order in range(predictor.shape[1]):
        known = predictor[:, :order]
        reflection = (correlations[:, order + 1] - np.vecdot(known, correlations[:, order:0:-1])) / error
        known -= reflection[:, None] * known[:, ::-1]
        predictor[:, order] = reflection
        error *= 1 - reflection**2
    return predictor, error
