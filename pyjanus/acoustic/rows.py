"""Flat storage for a set whose items each own a run of rows: one row a Gaussian."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def runs(starts: NDArray[Any], sizes: NDArray[Any]) -> Indices:
    """The indices of several runs, one after the other."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


class Rows:
    """Named arrays with the same rows. Two-dimensional ones are as wide as the widest item; the rest is filling."""

    def __init__(self) -> None:
        self._starts = [0]
        self._offsets: Indices | None = None
        self._width = 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._fills: dict[str, float] = {}

    def has(self, name: str) -> bool:
        return name in self._arrays

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self._starts[-1]]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arrays": {name: self[name] for name in self._arrays}}

    @property
    def count(self) -> int:
        return self._starts[-1]

    @property
    def offsets(self) -> Indices:
        """Item i owns the rows from offsets[i] to offsets[i + 1]."""
        if self._offsets is None:
            self._offsets = np.array(self._starts, np.int64)
        return self._offsets

    @property
    def sizes(self) -> Indices:
        return np.diff(self.offsets)

    def of(self, item: int) -> slice:
        return slice(self._starts[item], self._starts[item + 1])

    def of_all(self, items: NDArray[Any]) -> Indices:
        return runs(self.offsets[items], self.sizes[items])

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """The sum of a value over each item's rows."""
        return np.add.reduceat(values, self.offsets[:-1]) if self.count else values

    def create(self, name: str, dtype: Any, fill: float = 0.0, *, wide: bool = False) -> None:
        self._fills[name] = fill
        self._arrays[name] = np.full((self.count, self._width) if wide else self.count, fill, dtype)

    def drop(self, name: str) -> None:
        self._arrays.pop(name, None)

    def append(self, size: int, width: int = 0) -> None:
        end, width = self.count + size, max(width, self._width)
        grown = {}
        for name, array in self._arrays.items():
            if end > len(array) or (array.ndim == 2 and array.shape[1] < width):
                # Spare rows keep the cost of adding items one at a time linear.
                grown[name] = np.full((end * 3 // 2, width)[: array.ndim], self._fills[name], array.dtype)
                grown[name][tuple(map(slice, self[name].shape))] = self[name]
        self._arrays, self._width = self._arrays | grown, width
        self._starts.append(end)
        self._offsets = None

    def remove(self, item: int) -> None:
        if item == len(self._starts) - 2:
            for name, array in self._arrays.items():
                array[self.of(item)] = self._fills[name]
            self._starts.pop()
            self._offsets = None
        else:
            self.rearrange(np.delete(np.arange(self.count), self.of(item)), np.delete(self.sizes, item).tolist())

    def rearrange(self, rows: NDArray[Any], sizes: Sequence[int]) -> None:
        """Keep these rows, which may repeat, divided among the items in these sizes."""
        self._arrays = {name: array[rows] for name, array in self._arrays.items()}
        self._starts = [0, *np.cumsum(sizes).tolist()]
        self._offsets = None
