"""Flat storage for a set whose items each own a run of rows: one row a Gaussian."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Indices


def runs(starts: NDArray[Any], sizes: NDArray[Any]) -> Indices:
    """The indices of several runs, one after the other."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


class Rows:
    """Named arrays with the same rows. Two-dimensional ones are as wide as the widest item; the rest is filling."""

    caches = ["_offsets"]
    _growing_later = False
    _kept: Indices | None = None
    """The rows of `_arrays` that are left after removals. They are moved when next used, once for many removals."""

    def __init__(self) -> None:
        self._starts = [0]
        self._offsets: Indices | None = None
        self._width = 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._fills: dict[str, float] = {}

    @property
    def _current(self) -> dict[str, NDArray[Any]]:
        if self._kept is not None:
            self._arrays, self._kept = {name: array[self._kept] for name, array in self._arrays.items()}, None
        return self._arrays

    def has(self, name: str) -> bool:
        return name in self._arrays

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._current[name][: self._starts[-1]]

    def __getstate__(self) -> dict[str, Any]:
        used = {name: self[name] for name in self._current}
        return vars(self) | {"_arrays": used}

    @property
    def count(self) -> int:
        return self._starts[-1]

    @property
    def width(self) -> int:
        return self._width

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

    def size_of(self, item: int) -> int:
        return self._starts[item + 1] - self._starts[item]

    def of_all(self, items: NDArray[Any]) -> Indices:
        return runs(self.offsets[items], self.sizes[items])

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """The sum of a value over each item's rows."""
        return np.add.reduceat(values, self.offsets[:-1]) if self.count else values

    def create(self, name: str, dtype: Any, fill: float = 0.0, *, wide: bool = False) -> None:
        self._fills[name] = fill
        self._current[name] = np.full((self.count, self._width) if wide else self.count, fill, dtype)

    def drop(self, name: str) -> None:
        self._current.pop(name, None)

    def append(self, size: int, width: int = 0) -> None:
        end, width = self.count + size, max(width, self._width)
        if not self._growing_later:
            self._grow(end, width)
        self._starts.append(end)
        self._width, self._offsets = width, None

    @contextmanager
    def growing_once(self) -> Iterator[None]:
        """For a block that appends many items without using their rows. If it fails, the caller removes them."""
        width, self._growing_later = self._width, True
        try:
            yield
            self._grow(self.count, self._width)
        except BaseException:
            self._width = width
            raise
        finally:
            self._growing_later = False

    def remove(self, item: int) -> None:
        rows, size = self.of(item), self.size_of(item)
        if item == len(self._starts) - 2 and self._kept is None:
            for name, array in self._arrays.items():
                array[rows] = self._fills[name]
        else:
            self._kept = np.delete(np.arange(self.count) if self._kept is None else self._kept, rows)
        self._starts[item + 1 :] = [start - size for start in self._starts[item + 2 :]]
        self._offsets = None

    def rearrange(self, rows: NDArray[Any], sizes: Sequence[int]) -> None:
        """Keep these rows, which may repeat, divided among the items in these sizes."""
        self._arrays = {name: array[rows] for name, array in self._current.items()}
        self._starts = [0, *np.cumsum(sizes).tolist()]
        self._offsets = None

    def _grow(self, count: int, width: int) -> None:
        grown = {}
        for name, array in self._current.items():
            # Spare rows keep the cost of adding items one at a time linear.
            length = max(count, len(array) * 3 // 2) if count > len(array) else len(array)
            if (shape := (length, width)[: array.ndim]) != array.shape:
                grown[name] = np.full(shape, self._fills[name], array.dtype)
                grown[name][tuple(map(slice, array.shape))] = array
        self._arrays |= grown
