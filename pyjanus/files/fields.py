"""Blocks of text as arrays of fields. Making a Python object of each field would take most of a reader's time."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[Any]

WIDEST = 64
"""Bytes of a field that are handled as an array."""

_MASKS = np.tril(np.full((WIDEST + 1, WIDEST), 255, np.uint8), -1).view(np.uint64)
_MIXERS = np.arange(1, WIDEST // 4, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


class Fields:
    """The blank-separated fields of lines. Line i has the fields bounds[i] to bounds[i + 1]."""

    def __init__(self, data: bytes) -> None:
        """`data` starts and ends with a newline, and has no NUL."""
        self.data = data
        self.codes = np.frombuffer(data + b" " * WIDEST, np.uint8)
        blank = (self.codes == 32) | (self.codes - np.uint8(9) < 5)
        edges = np.flatnonzero(blank[:-1] != blank[1:]) + 1
        self.starts, self.lengths = edges[::2].copy(), edges[1::2] - edges[::2]
        self.bounds = np.searchsorted(self.starts, np.flatnonzero(self.codes == 10))

    def __getitem__(self, field: int) -> bytes:
        return self.data[self.starts[field] : self.starts[field] + self.lengths[field]]

    def padded(self, fields: Positions, eights: int) -> NDArray[np.uint64]:
        """The first so many times eight bytes of each field, with zeros past its end."""
        windows = np.ndarray(len(self.data), f"V{8 * eights}", self.codes, strides=(1,))
        rows = windows[self.starts[fields]].view(np.uint64).reshape(-1, eights)
        rows &= _MASKS[:, :eights].take(self.lengths[fields], axis=0, mode="clip")
        return rows

    def eights(self, fields: Positions | slice) -> int:
        """The width for `padded` that leaves room after each of these fields, where that is possible."""
        return min(int(self.lengths[fields].max(initial=0)) // 8 + 1, WIDEST // 8)

    def numbers(self, fields: Positions) -> NDArray[np.float64]:
        """NaN where a field is not a number."""
        eights = self.eights(fields)
        if eights < WIDEST // 8:
            with suppress(ValueError):
                return np.array(list(map(float, self.padded(fields, eights).view(f"S{8 * eights}").ravel().tolist())))
        values = np.full(len(fields), np.nan)
        for place, field in enumerate(fields):
            with suppress(ValueError):
                values[place] = float(self[field])
        return values


class WordTable:
    """Finds words' numbers by hashing whole arrays. The few words that collide, or are very long, take a dict."""

    def __init__(self, numbers: dict[bytes, int]) -> None:
        self.numbers = numbers
        words = Fields(b"\n" + b" ".join(numbers) + b"\n")
        self.eights = words.eights(slice(None))
        self.spellings = words.padded(np.arange(len(numbers)), self.eights)
        self.slots = np.zeros(2 ** (len(numbers).bit_length() + 5), np.int32)
        self.slots[self._hash(self.spellings)] = np.arange(len(numbers))

    def find(self, text: Fields, fields: Positions) -> NDArray[np.int32]:
        """-1 for a field that is not a word."""
        if not self.numbers:
            return np.full(len(fields), -1, np.int32)
        spellings = text.padded(fields, self.eights)
        found = self.slots[self._hash(spellings)]
        unsure = text.lengths[fields] >= WIDEST
        for ours, theirs in zip(self.spellings.take(found, axis=0).T, spellings.T, strict=True):
            unsure |= ours != theirs
        starts, lengths = text.starts[fields[unsure]].tolist(), text.lengths[fields[unsure]].tolist()
        found[unsure] = [self.numbers.get(text.data[at : at + n], -1) for at, n in zip(starts, lengths, strict=True)]
        return found

    def _hash(self, spellings: NDArray[np.uint64]) -> Positions:
        mixed = spellings @ _MIXERS[: self.eights]
        # One product leaves numbered names, which differ only in their last digits, colliding ten times too often.
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIXERS[0]
        return (mixed >> np.uint64(65 - len(self.slots).bit_length())).view(np.int64)
