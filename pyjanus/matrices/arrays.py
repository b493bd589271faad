"""What matrices and vectors share: they are numpy arrays to Python, and literals or `@file` to Tcl."""

import math
import os
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files.compression import open_binary
from pyjanus.files.lists import split_list
from pyjanus.files.text import read_lines
from pyjanus.matrices.files import read_fmat, read_fvec
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import FromText, Option, command

MAX_ELEMENTS = 2**31 - 1
"""Janus's files count elements in 32 bits."""


def parse_numbers(words: list[str]) -> NDArray[np.float64]:
    try:
        return np.array(words, dtype=np.float64)
    except ValueError as error:
        word = str(error).partition(": ")[2].strip("'\"")
        raise JanusError(f"{quoted(word)} is neither a number nor an object") from None


def parse_matrix(word: str) -> NDArray[np.float64]:
    """A list of rows, or `@file`. A file holds such a list, or one row a line, or is an FMAT or FVEC file."""
    if not word.startswith("@"):
        return _rows_to_matrix([(f"row {index}", row) for index, row in enumerate(split_list(word))])
    if os.path.isfile(word[1:]):  # a pipe can be read only once
        with open_binary(word[1:]) as stream:
            read = {b"FMAT": read_fmat, b"FVEC": read_fvec}.get(stream.read(4))
        if read:
            return np.atleast_2d(read(word[1:])[0]).astype(np.float64)
    lines = [(f"{word[1:]}:{number}", line) for number, line in read_lines(word[1:], comments=(";", "#"))]
    if not lines:
        raise JanusError(f"{word[1:]}: the file has only comments")
    if not any("{" in line for _, line in lines):
        return _rows_to_matrix(lines)
    try:
        rows = split_list("\n".join(line for _, line in lines))
        rows = split_list(rows[0]) if len(rows) == 1 and "{" in rows[0] else rows
    except JanusError as error:
        raise JanusError(f"{word[1:]}: {error}") from None
    return _rows_to_matrix([(f"{word[1:]}: row {index}", row) for index, row in enumerate(rows)])


def parse_vector(word: str) -> NDArray[np.float64]:
    if word.startswith("@") or "{" in word:
        return parse_matrix(word).ravel()
    return parse_numbers(split_list(word))


def _rows_to_matrix(rows: list[tuple[str, str]]) -> NDArray[np.float64]:
    parsed: list[NDArray[np.float64]] = []
    for place, text in rows:
        try:
            parsed.append(parse_numbers(split_list(text)))
            if len(parsed[-1]) != len(parsed[0]):
                raise JanusError(f"{len(parsed[-1])} values, but the first row has {len(parsed[0])}")
        except JanusError as error:
            raise JanusError(f"{place}: {error}") if len(rows) > 1 or ":" in place else error from None
    return np.array(parsed) if parsed else np.zeros((0, 0))


MatrixLike: TypeAlias = Annotated[ArrayLike, FromText(parse_matrix, "matrix", objects=True)]
VectorLike: TypeAlias = Annotated[ArrayLike, FromText(parse_vector, "vector", objects=True)]


def as_array(values: ArrayLike, ndim: int, dtype: Any = np.float64) -> NDArray[Any]:
    """The values as an array of that rank, without a copy where none is needed."""
    try:
        array = np.asarray(values, dtype=dtype) if not _is_other_object(values) else None
    except (TypeError, ValueError):
        array = None
    if array is not None and ndim == 1 and array.ndim == 2 and 1 in array.shape:
        return array.ravel()
    if array is None or array.ndim != ndim:
        found = f"an object of type {type(values).__name__}" if array is None else f"shape {array.shape}"
        raise JanusError(f"expected a {'matrix' if ndim == 2 else 'vector'} but got {found}")
    return array


def _is_other_object(values: Any) -> bool:
    return isinstance(values, JanusObject) and not hasattr(values, "__array__")


def zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    if min(shape) < 0 or math.prod(shape) > MAX_ELEMENTS or max(shape) > MAX_ELEMENTS:
        raise JanusError(f"a size of {shape_text(shape)} is outside the limit of 0 to {MAX_ELEMENTS:,} elements")
    return np.zeros(shape, dtype)


def shape_text(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


class ArrayObject(JanusObject, NDArrayOperatorsMixin):
    """Holds `array`. New contents of the same shape are written in place, so numpy views of it stay live."""

    dtype: ClassVar[Any] = np.float32
    count = Option(0.0, "how much data the values stand for")
    array: NDArray[Any]

    @classmethod
    def wrap(cls, array: NDArray[Any]) -> Self:
        """An object around the array itself, not a copy."""
        wrapper = cls.__new__(cls)
        wrapper.array = array
        return wrapper

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def puts(self) -> Any:
        """Return the values; a matrix gives a list of rows."""
        return self.array

    @command
    def clear(self) -> None:
        """Set every element, and the count, to zero."""
        self.array[...] = 0
        self.count = 0.0

    @command
    def minmax(self) -> NDArray[Any]:
        """Return the smallest and the largest element."""
        if not self.array.size:
            raise JanusError("there are no elements")
        return np.array([self.array.min(), self.array.max()])

    def assign(self, values: ArrayLike) -> None:
        source = self._fitted(values, self.array.ndim)
        if source.shape == self.array.shape and self.array.flags.writeable:
            self.array[...] = source
        else:
            self.array = np.array(source, order="C")

    def summary(self) -> str:
        return shape_text(self.shape)

    def __repr__(self) -> str:
        return super().__repr__() + (f"\n{self.array}" if self.array.size else "")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        def unwrapped(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(value.array if isinstance(value, ArrayObject) else value for value in values)

        outputs = options.pop("out", ())
        result = getattr(ufunc, method)(
            *unwrapped(inputs), **options, **({"out": unwrapped(outputs)} if outputs else {})
        )
        return outputs[0] if len(outputs) == 1 else result

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.array)

    def __getitem__(self, index: Any) -> Any:
        return self.array[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.array[index] = value

    def _fitted(self, values: ArrayLike, ndim: int) -> NDArray[Any]:
        """The values in this type, none of which may overflow it."""
        try:
            with np.errstate(over="raise"):
                return as_array(values, ndim, self.dtype)
        except FloatingPointError:
            raise JanusError(f"a value is too large for a {type(self).__name__}") from None

    def _element(self, value: float) -> Any:
        return value if abs(value) < 1e38 else self._fitted(value, 0)

    def _copy(self, source: ArrayLike) -> None:
        self.assign(source)
        self.count = source.count if isinstance(source, ArrayObject) else 0.0

    def _add_up(self, terms: list[tuple[float, ArrayLike]]) -> None:
        (a, first), (b, second) = ((factor, as_array(values, self.array.ndim)) for factor, values in terms)
        if first.shape != second.shape:
            raise JanusError(f"the sizes differ: {shape_text(first.shape)} and {shape_text(second.shape)}")
        self.assign(a * first + b * second)

    def _resize(self, shape: tuple[int, ...]) -> None:
        resized = zeros(shape, self.dtype)
        overlap = tuple(slice(min(sizes)) for sizes in zip(shape, self.shape, strict=True))
        resized[overlap] = self.array[overlap]
        self.assign(resized)
