"""Samples on the 16-bit scale, and the ways that bytes encode them."""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError
from pyjanus.matrices.blocks import blocks

Samples: TypeAlias = NDArray[np.int16]

WIDTHS = {"01": 2, "10": 2, "ulaw": 1, "alaw": 1, "lin": 1}
"""Bytes a sample in each byte mode: low byte first, high byte first, G.711's two laws, and signed 8-bit."""


def to_samples(values: NDArray[Any]) -> Samples:
    """Round, and saturate at the ends of the 16-bit range."""
    if values.dtype == np.int16:
        return np.ascontiguousarray(values)
    samples = np.empty(len(values), np.int16)
    for block in blocks(len(values)):
        if np.isnan(values[block]).any():
            raise JanusError("a sample is not a number")
        samples[block] = np.rint(values[block], dtype=np.float64).clip(-32768, 32767)
    return samples


def remove_offset(samples: Samples, offset: int | None = None) -> None:
    """Subtract a value, or else the rounded mean, in place. Samples saturate rather than wrap round."""
    if offset is None:
        # A block's sum fits 32 bits, which is twice as fast as 64.
        total = sum([int(np.add.reduce(samples[block], dtype=np.int32)) for block in blocks(len(samples))])
        offset = round(total / max(len(samples), 1))
    if not offset or not len(samples):
        return
    if not -32768 <= offset <= 32767:
        raise JanusError(f"an offset of {offset} is outside the 16-bit range")
    extreme = samples[samples.argmin() if offset > 0 else samples.argmax()]
    if not -32768 <= int(extreme) - offset <= 32767:
        samples.clip(max(offset - 32768, -32768), min(offset + 32767, 32767), out=samples)
    samples -= offset


def decode(data: NDArray[np.uint8], mode: str) -> Samples:
    """The samples that these bytes hold; the result may use their memory."""
    if WIDTHS[mode] == 2:
        return data.view("<i2" if mode == "01" else ">i2").astype(np.int16, copy=False)
    return _look_up(_levels(mode), data)


def encode(samples: Samples, mode: str) -> NDArray[Any]:
    if WIDTHS[mode] == 2:
        return samples.astype("<i2" if mode == "01" else ">i2", copy=False)
    return _look_up(_nearest_codes(mode), samples.view(np.uint16))


def smoother_byte_order(data: NDArray[np.uint8]) -> str:
    """The reading of 16-bit samples in which neighbours differ least."""
    roughness = {"01": 0.0, "10": 0.0}
    for block in blocks(len(data)):
        for mode in roughness:
            values = decode(data[block], mode).astype(np.float32)
            roughness[mode] += float(np.abs(values[1:] - values[:-1]).sum())
        # Speech settles the question at once; only silence and loud noise need more than a block.
        if max(roughness.values()) > 1e6 + 4 * min(roughness.values()):
            break
    return min(roughness, key=roughness.__getitem__)


def _look_up(table: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    values = np.empty(len(codes), table.dtype)
    for block in blocks(len(codes)):
        table.take(codes[block], out=values[block], mode="wrap")
    return values


@functools.cache
def _levels(mode: str) -> Samples:
    """The sample that each of the 256 codes stands for."""
    codes = np.arange(256)
    if mode == "lin":
        return (codes << 8).astype(np.int16)
    bits = codes ^ (0xFF if mode == "ulaw" else 0x55)
    exponent, mantissa = (bits >> 4) & 7, bits & 15
    if mode == "ulaw":
        size = ((8 * mantissa + 132) << exponent) - 132
    else:
        size = np.where(exponent, (8 * mantissa + 132) << exponent, 16 * mantissa + 8)
    return np.where(codes & 0x80, size, -size).astype(np.int16)


@functools.cache
def _nearest_codes(mode: str) -> NDArray[np.uint8]:
    """The code for each sample, indexed by the sample's bits."""
    order = np.argsort(_levels(mode), kind="stable")
    levels = _levels(mode)[order].astype(np.float64)
    samples = np.arange(65536, dtype=np.uint16).view(np.int16)
    return order[np.searchsorted((levels[1:] + levels[:-1]) / 2, samples, side="right")].astype(np.uint8)
