"""Cancelling one channel's echo in another, by normalised least mean squares. Importing this imports numba."""

import numpy as np
from numpy.typing import NDArray

from pyjanus.audio.samples import Samples
from pyjanus.compiled import njit


@njit(nogil=True)
def other_dominates(wanted: Samples, other: Samples, start: float, stop: float, alpha: float) -> NDArray[np.bool_]:
    """True from where the other's smoothed power exceeds `start` times the wanted's, until it is under `stop` times."""
    result = np.empty(len(wanted), np.bool_)
    wanted_power, other_power, dominates = 0.0, 0.0, False
    for time in range(len(wanted)):
        wanted_power += alpha * (float(wanted[time]) ** 2 - wanted_power)
        other_power += alpha * (float(other[time]) ** 2 - other_power)
        dominates = other_power >= stop * wanted_power if dominates else other_power > start * wanted_power
        result[time] = dominates
    return result


@njit(nogil=True)
def cancel(
    wanted: Samples, other: Samples, adapt: NDArray[np.bool_], taps: int, shift: int, step: float
) -> NDArray[np.float32]:
    """Tap k weights the other channel's sample `shift` + k earlier."""
    result, weights = np.empty(len(wanted), np.float32), np.zeros(taps)
    for time in range(len(wanted)):
        newest = time - shift
        first, end = max(newest - len(other) + 1, 0), min(newest + 1, taps)
        # The energy starts at that of the last bit, so that near silence cannot make a step large.
        error, energy = float(wanted[time]), float(taps)
        for tap in range(first, end):
            error -= weights[tap] * other[newest - tap]
            energy += float(other[newest - tap]) ** 2
        result[time] = error
        if adapt[time]:
            gain = step * error / energy
            for tap in range(first, end):
                weights[tap] += gain * other[newest - tap]
    return result
