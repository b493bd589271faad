"""FVector, DVector and SVector."""

import struct
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError, check_index
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import pack_floats
from pyjanus.matrices.arrays import ArrayObject, VectorLike, as_array, parse_vector, zeros
from pyjanus.matrices.files import read_fvec
from pyjanus.objects.marks import FromText, command, option


def _size_or_vector(word: str) -> int | NDArray[np.float64]:
    return int(word) if word.isdecimal() else parse_vector(word)


SizeOrVector = Annotated[ArrayLike, FromText(_size_or_vector, "vector|size", objects=True)]


class Vector(ArrayObject):
    def __init__(self, values: SizeOrVector = 0) -> None:
        """values: a list of numbers, @file or another vector; one whole number gives that many zeros"""
        self.array = zeros((values if isinstance(values, int) else 0,), self.dtype)
        if not isinstance(values, int):
            self._copy(values)

    @property
    @option
    def n(self) -> int:
        """number of elements"""
        return len(self.array)

    @command
    def get(self, i: int) -> Any:
        """Return one element."""
        return self.array[check_index(i, self.n, "element")]

    @command
    def set(self, i: int, value: float) -> None:
        """Set one element."""
        self.array[check_index(i, self.n, "element")] = self._element(value)

    @command("copy", ":=")
    def copy(self, source: VectorLike) -> None:
        """Take the size, the values and the count of another vector, or of a literal."""
        self._copy(source)

    @command
    def resize(self, n: int) -> None:
        """Change the size. The leading elements stay; new ones are zero."""
        self._resize((n,))

    @command
    def add(self, a: float, first: VectorLike, b: float, second: VectorLike) -> None:
        """Become a * first + b * second."""
        self._add_up([(a, first), (b, second)])

    @command("+=")
    def increase(self, other: VectorLike) -> None:
        """Add another vector to this one."""
        self._add_up([(1.0, self), (1.0, other)])


class FVector(Vector):
    """A vector of single-precision floats."""

    @command
    def bsave(self, file: FilePath) -> None:
        """Save in Janus's FVEC format."""
        with atomic_write(file) as stream:
            stream.write(struct.pack(">4sif", b"FVEC", self.n, self.count) + pack_floats(self.array))

    @command
    def bload(self, file: FilePath) -> None:
        """Load a file in Janus's FVEC format."""
        values, count = read_fvec(file)
        self.assign(values)
        self.count = count


class DVector(Vector):
    """A vector of double-precision floats."""

    dtype = np.float64


class SVector(Vector):
    """A vector of 16-bit samples."""

    dtype = np.int16

    def _element(self, value: float) -> Any:
        return round(value) if abs(value) <= 32767 else self._fitted(value, 0)

    def _fitted(self, values: ArrayLike, ndim: int) -> NDArray[Any]:
        rounded = np.rint(as_array(values, ndim))
        if not ((rounded >= -32768) & (rounded <= 32767)).all():
            raise JanusError("an SVector holds values from -32768 to 32767")
        return rounded.astype(np.int16)
