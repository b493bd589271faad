"""Working through an array a block of rows at a time, so that temporaries stay small."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK_VALUES = 1 << 16


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def blocks(length: int, width: int = 1) -> list[slice]:
    """Slices of rows of `width` values, each small enough to stay in the cache."""
    return slices(length, BLOCK_VALUES // (width or 1) or 1)


def stable_order(indices: NDArray[Any]) -> NDArray[np.intp]:
    """What sorts indices, keeping equal ones in order. numpy sorts 16-bit keys by radix, five times faster."""
    return (indices.astype(np.uint16) if indices.max(initial=0) < 2**16 else indices).argsort(kind="stable")


class Waiting:
    """Small batches of rows, which wait to be worked on together: one product for all is several times faster."""

    def __init__(self) -> None:
        self._batches: list[tuple[NDArray[Any], ...]] = []
        self.row_n = 0

    def put(self, *columns: NDArray[Any]) -> None:
        self._batches.append(columns)
        self.row_n += len(columns[0]) or 1  # empty batches must not pile up

    def take(self) -> list[NDArray[Any]]:
        """Each column, joined; nothing if no batch waits."""
        batches, self._batches, self.row_n = self._batches, [], 0
        return [np.concatenate(column) for column in zip(*batches, strict=True)]
