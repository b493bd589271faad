"""Checks on the arrays and numbers that Python callers pass."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError


def as_rows(values: ArrayLike, dim: int) -> NDArray[Any]:
    """A vector, a column or a batch as finite (n, dim) rows; a `dim` of 0 takes any. It may be the caller's memory."""
    try:
        array = np.asarray(values, np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise JanusError(f"expected vectors of numbers: {error}") from None
    rows = array.reshape(1, -1) if is_single(array, dim) else array
    if rows.ndim != 2 or not rows.shape[1] or (dim and rows.shape[1] != dim):
        raise JanusError(f"expected vectors of {dim or 'some'} coefficients but got shape {array.shape}")
    if not np.isfinite(rows).all():
        raise JanusError(f"vector {np.isfinite(rows).all(axis=1).argmin()} has a NaN or an infinite value")
    return rows


def is_single(values: ArrayLike, dim: int) -> bool:
    """Whether this is one vector, flat or as a column, rather than a batch."""
    shape = np.shape(values)
    return len(shape) == 1 or (shape[1:] == (1,) and (dim != 1 or shape[0] == 1))


def as_counts(values: ArrayLike, rows: int, what: str = "the number of utterances") -> NDArray[np.float64]:
    """A column of one positive number for all rows, or of one for each."""
    counts = np.asarray(values, np.float64).reshape(-1, 1)
    if len(counts) not in (1, rows):
        raise JanusError(f"{what} has {len(counts)} values for {rows} vectors")
    if not (valid := (counts > 0) & (counts < math.inf)).all():
        raise JanusError(f"{what} must be positive, not {counts[~valid][0]:g}")
    return counts


def check_range(value: float, what: str, high: float = math.inf) -> None:
    if not (0 <= value <= high and math.isfinite(value)):
        raise JanusError(f"{what} must be {f'between 0 and {high:g}' if high < math.inf else '0 or more'}, not {value}")
