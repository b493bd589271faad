"""Products with a matrix that is zero away from its diagonal, as a filterbank is. Dense pieces skip the zeros."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.features.feature import Frames

BAND_WIDTH = 8
"""Outputs in one piece: one vector register of floats."""
_FRAMES_AT_ONCE = 512

_last_cut: tuple[object, "list[Band]"] = None, []


class Band(NamedTuple):
    inputs: slice
    outputs: slice
    weights: NDArray[np.float32]
    """Shape (inputs, outputs)."""


def cut_into_bands(rows: NDArray[np.float32]) -> list[Band]:
    """`rows` has shape (outputs, inputs). The last answer is kept for as long as the values are the same."""
    global _last_cut
    contents = rows.shape, rows.tobytes()
    known, bands = _last_cut
    if contents != known:
        bands = []
        for first in range(0, len(rows), BAND_WIDTH):
            outputs = slice(first, first + BAND_WIDTH)
            used = np.flatnonzero(rows[outputs].any(axis=0))
            inputs = slice(used[0], used[-1] + 1) if len(used) else slice(0)
            bands.append(Band(inputs, outputs, rows[outputs, inputs].T.copy()))
        _last_cut = contents, bands
    return bands


def apply_bands(frames: Frames, bands: list[Band], result: Frames) -> Frames:
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        rows = slice(first, first + _FRAMES_AT_ONCE)
        for inputs, outputs, weights in bands:
            np.matmul(frames[rows, inputs], weights, out=result[rows, outputs])
    return result
