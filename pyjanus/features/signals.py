"""Samples made from nothing, for trying a front end or mixing with speech."""

from typing import Literal

import numpy as np

from pyjanus.audio.samples import Samples, to_samples
from pyjanus.errors import JanusError
from pyjanus.features.feature import check_size
from pyjanus.matrices.blocks import blocks


def tone(hertz: float, length: int, amplitude: float, rate: float) -> Samples:
    """`rate` is in Hz."""
    if not 0 <= hertz <= rate / 2:
        raise JanusError(f"a tone at this sampling rate has 0 to {rate / 2:g} Hz, not {hertz:g}")
    samples = _room(length)
    for block in blocks(length):
        samples[block] = to_samples(amplitude * np.sin(2 * np.pi * hertz / rate * np.arange(block.start, block.stop)))
    return samples


def noise(length: int, kind: Literal["uniform", "normal"], deviation: float, seed: int) -> Samples:
    if deviation < 0 or seed < 0:
        raise JanusError(f"-dev and -seed must be at least 0, not {deviation:g} and {seed}")
    samples, random = _room(length), np.random.default_rng(seed)
    for block in blocks(length):
        count = block.stop - block.start
        unit = random.standard_normal(count) if kind == "normal" else random.uniform(-(3**0.5), 3**0.5, count)
        samples[block] = to_samples(deviation * unit)
    return samples


def _room(length: int) -> Samples:
    if length < 1:
        raise JanusError(f"the length must be at least one sample, not {length}")
    check_size((length,))
    return np.empty(length, np.int16)
