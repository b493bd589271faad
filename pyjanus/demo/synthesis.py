"""A formant synthesiser, whose speech comes with exact labels.

Each 10 ms frame filters a pulse train and noise by that frame's spectral envelope; the frames are overlapped and added.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Singles

RATE = 16000
HOP = 160
ANALYSIS_WINDOW = 256
"""That of prepare/featdesc: an utterance is as long as gives one feature frame for each label."""

_SIZE = 3 * HOP
_HERTZ = np.fft.rfftfreq(_SIZE, 1 / RATE).astype(np.float32)
_WINDOW = np.pad(np.hanning(2 * HOP + 1)[:-1], HOP // 2).astype(np.float32)
# Smooth curves over a mel-like axis, of which microphones and background noise are random mixtures.
_COLOURS = np.cos(np.pi * np.outer(np.arange(1, 9), np.log1p(_HERTZ / 700) / np.log1p(_HERTZ[-1] / 700)))
_BANDWIDTHS = (90, 130, 190)
_FORMANT_GAINS = (1.0, 0.5, 0.25)
_OFF = -45.0


class Target(NamedTuple):
    """What the vocal tract aims at: frequencies in Hz, levels in dB."""

    f1: float
    f2: float
    f3: float
    voicing: float = 0.0
    hiss: float = _OFF
    hiss_centre: float = 4000.0


def _steady(*values: float) -> tuple[Target, Target, Target]:
    return (Target(*values),) * 3


def _stop(f2: float, burst: float) -> tuple[Target, Target, Target]:
    return Target(300, f2, 2600, _OFF), Target(300, f2, 2600, _OFF, -14, burst), Target(400, f2, 2600, -30, -22, burst)


PHONES: dict[str, tuple[float, tuple[Target, Target, Target]]] = {
    "SIL": (13, _steady(500, 1500, 2500, _OFF)),
    "AH": (9, _steady(640, 1200, 2400)),
    "AO": (13, _steady(570, 850, 2400)),
    "AY": (16, (Target(750, 1200, 2500), Target(660, 1500, 2500), Target(430, 1950, 2600, -3))),
    "EH": (10, _steady(540, 1800, 2500)),
    "EY": (15, (Target(500, 1850, 2550), Target(430, 2050, 2650), Target(340, 2200, 2800, -3))),
    "IH": (9, _steady(400, 1950, 2550, -1)),
    "IY": (13, _steady(280, 2280, 3000, -2)),
    "OW": (15, (Target(560, 1100, 2400), Target(490, 930, 2350), Target(400, 800, 2300, -3))),
    "UW": (14, (Target(330, 1400, 2250, -1), Target(310, 1100, 2250, -2), Target(300, 900, 2250, -3))),
    "F": (10, _steady(350, 1000, 2200, _OFF, -25, 3200)),
    "K": (9, _stop(2000, 2200)),
    "N": (9, _steady(250, 1450, 2700, -10)),
    "R": (8, _steady(400, 1150, 1600, -4)),
    "S": (11, _steady(320, 1500, 2700, _OFF, -13, 6000)),
    "T": (9, _stop(1750, 4300)),
    "TH": (10, _steady(350, 1400, 2600, _OFF, -26, 5200)),
    "V": (7, _steady(270, 1050, 2200, -15, -27, 3200)),
    "W": (8, _steady(300, 650, 2200, -6)),
    "Y": (8, _steady(260, 2150, 3050, -7)),
    "Z": (9, _steady(260, 1500, 2650, -13, -18, 5800)),
}
"""Each phone's usual number of frames, and its targets at the beginning, in the middle and at the end."""

_ROWS = {phone: row for row, phone in enumerate(PHONES)}
_DURATIONS = np.array([duration for duration, _ in PHONES.values()])
_TARGETS = np.array([targets for _, targets in PHONES.values()])


class Voice(NamedTuple):
    pitch: float
    tempo: float
    targets: NDArray[np.float64]
    """`PHONES` for this length of vocal tract and this accent."""
    colour: NDArray[np.float64]


class Synthesiser:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        # Transforming fresh noise for every utterance would double the time.
        self._noise = _spectra(random.standard_normal(4000 * HOP, np.float32))

    def voice(self, *, is_high: bool) -> Voice:
        normal = self.random.normal
        targets = _TARGETS.copy()
        targets[:, :, [0, 1, 2, 5]] *= normal(1.08 if is_high else 0.97, 0.035) * normal(1, 0.025, (len(PHONES), 1, 4))
        return Voice(normal(200 if is_high else 120, 14), normal(1, 0.08), targets, normal(0, 1.3, len(_COLOURS)))

    def speak(self, voice: Voice, phones: Sequence[str]) -> tuple[NDArray[np.int16], list[str]]:
        """The samples, and the model of each frame."""
        rows = np.array([_ROWS[phone] for phone in phones])
        durations = np.maximum(5, _DURATIONS[rows] * self.random.normal(voice.tempo, 0.16, len(rows))).astype(int)
        counts = np.diff(np.rint(np.outer(durations, np.arange(4) / 3)).astype(int)).ravel()
        models = np.repeat([f"{phone}-{segment}" for phone in phones for segment in "bme"], counts)
        targets = voice.targets[rows]
        targets[:, :, [0, 1, 2, 5]] *= self.random.normal(1, 0.03, (len(rows), 1, 4))
        targets[:, :, 3:5] += self.random.normal(0, 2, (len(rows), 1, 1))
        tracks = np.repeat(targets.reshape(-1, len(Target._fields)), counts, axis=0)
        # Coarticulation: the tongue moves more slowly than the voice starts and stops.
        tracks[:, :3] = _smooth(tracks[:, :3], 4)
        tracks[:, 3:] = _smooth(tracks[:, 3:], 1)
        return self._render(voice, tracks.astype(np.float32)), models.tolist()

    def _render(self, voice: Voice, tracks: Singles) -> NDArray[np.int16]:
        count, normal = len(tracks), self.random.normal
        *formants, voicing, hiss, hiss_centre = tracks.T[:, :, None]
        resonance = sum(
            gain / (1 + np.square((_HERTZ - formant) / width))
            for formant, width, gain in zip(formants, _BANDWIDTHS, _FORMANT_GAINS, strict=True)
        )
        spectra = _spectra(self._pulses(voice.pitch, count)) * (resonance * _amplitude(voicing))
        friction = _amplitude(hiss) / (1 + np.square((_HERTZ - hiss_centre) / (0.25 * hiss_centre)))
        background = _amplitude(normal(-36, 2) + normal(0, 1, len(_COLOURS)) @ _COLOURS - _HERTZ / 1000)
        first = self.random.integers(len(self._noise) - count)
        spectra += self._noise[first : first + count] * np.sqrt(np.square(friction) + np.square(background))
        spectra *= _amplitude(normal(72, 3) + normal(voice.colour, 0.4) @ _COLOURS)
        pieces = np.fft.irfft(spectra).reshape(count, 3, HOP)
        hops = np.zeros((count + 2, HOP), np.float32)
        for third in range(3):
            hops[third : third + count] += pieces[:, third]
        # Each analysis window is centred where its frame was made.
        margin = (_SIZE - ANALYSIS_WINDOW) // 2
        return np.clip(np.rint(hops.ravel()[margin:-margin]), -32767, 32767).astype(np.int16)

    def _pulses(self, pitch: float, count: int) -> Singles:
        """A pulse train of unit power whose pitch falls through the utterance."""
        contour = pitch * self.random.normal(1, 0.05) * np.linspace(1.1, 0.9, count + 2)
        cycles = np.cumsum(contour) * HOP / RATE
        places = np.interp(np.arange(1, cycles[-1]), cycles, np.arange(count + 2) * HOP)
        pulses = np.zeros((count + 2) * HOP, np.float32)
        pulses[places.astype(int)] = np.sqrt(RATE / pitch)
        return pulses


def _spectra(signal: Singles) -> NDArray[np.complex64]:
    return np.fft.rfft(sliding_window_view(signal, _SIZE)[::HOP] * _WINDOW).astype(np.complex64, copy=False)


def _smooth(tracks: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    kernel = np.hanning(2 * reach + 3)[1:-1]
    rows = np.clip(np.arange(len(tracks))[:, None] + np.arange(-reach, reach + 1), 0, len(tracks) - 1)
    return kernel / kernel.sum() @ tracks[rows]


def _amplitude(decibels: NDArray[np.floating]) -> Singles:
    return (10 ** (decibels / 20)).astype(np.float32)
