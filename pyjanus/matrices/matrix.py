"""FMatrix and DMatrix. In arithmetic the receiver holds the result."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, check_index, log
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import pack_floats
from pyjanus.files.stored import StoredFormat
from pyjanus.matrices.arrays import ArrayObject, MatrixLike, as_array, shape_text, zeros
from pyjanus.matrices.clustering import neural_gas, spread_out
from pyjanus.matrices.files import fmat_header, read_fmat
from pyjanus.matrices.simdiag import joint_diagonalisation, symmetric_eigen
from pyjanus.matrices.vector import FVector
from pyjanus.objects.marks import command, option

DMATRIX_FORMAT = StoredFormat("DMatrix")


class Matrix(ArrayObject):
    def __init__(self, values: MatrixLike | None = None, columns: int | None = None) -> None:
        """
        values: a list of rows, @file or another matrix; or the number of rows
        columns: with a number of rows, the number of columns
        """
        self.array = np.zeros((0, 0), self.dtype)
        if columns is not None:
            rows = np.asarray(values)
            if rows.size != 1 or not float(rows.item()).is_integer():
                raise JanusError("expected a matrix, or the numbers of rows and columns")
            self.array = zeros((int(rows.item()), columns), self.dtype)
        elif values is not None:
            self._copy(values)

    @property
    @option
    def m(self) -> int:
        """number of rows"""
        return self.array.shape[0]

    @property
    @option
    def n(self) -> int:
        """number of columns"""
        return self.array.shape[1]

    @property
    def T(self) -> NDArray[Any]:
        return self.array.T

    @command
    def get(self, i: int, j: int) -> Any:
        """Return the element in row i and column j, both counted from 0."""
        return self.array[self._position(i, j)]

    @command
    def set(self, i: int, j: int, value: float) -> None:
        """Set the element in row i and column j."""
        self.array[self._position(i, j)] = self._element(value)

    @command("copy", ":=", "FMatrix", "DMatrix")
    def copy(self, source: MatrixLike) -> None:
        """Take the size, the values and the count of a matrix of either type, or of a literal."""
        self._copy(source)

    @command
    def resize(self, m: int, n: int) -> None:
        """Change the size. The overlap stays; new elements are zero."""
        self._resize((m, n))

    @command
    def trans(self, source: MatrixLike | None = None) -> None:
        """Transpose this matrix, or become the transpose of another."""
        self.assign(self._operand(source).T.copy())

    @command
    def add(self, a: float, first: MatrixLike, b: float, second: MatrixLike) -> None:
        """Become a * first + b * second."""
        self._add_up([(a, first), (b, second)])

    @command("+=")
    def increase(self, other: MatrixLike) -> None:
        """Add another matrix to this one."""
        self._add_up([(1.0, self), (1.0, other)])

    @command
    def mul(self, first: MatrixLike, second: MatrixLike) -> None:
        """Become the matrix product of first and second."""
        self._multiply(as_array(first, 2, self.dtype), as_array(second, 2, self.dtype))

    @command
    def mulot(self, first: MatrixLike, second: MatrixLike) -> None:
        """Become first times the transpose of second."""
        self._multiply(as_array(first, 2, self.dtype), as_array(second, 2, self.dtype).T)

    @command
    def mulcoef(self, first: MatrixLike, second: MatrixLike) -> None:
        """Become the element-by-element product of first and second."""
        left, right = as_array(first, 2), as_array(second, 2)
        if left.shape != right.shape:
            raise JanusError(f"the sizes differ: {shape_text(left.shape)} and {shape_text(right.shape)}")
        self.assign(left * right)

    @command
    def det(self) -> float:
        """Return the determinant."""
        return float(np.linalg.det(self._square(None)))

    @command
    def unity(self, m: int | None = None, n: int | None = None) -> None:
        """Become the identity, of the present size or of m rows and n columns (n is m if left out)."""
        identity = zeros(self.shape if m is None else (m, m if n is None else n), self.dtype)
        np.fill_diagonal(identity, 1)
        self.assign(identity)

    def _position(self, i: int, j: int) -> tuple[int, int]:
        rows, columns = self.array.shape
        if 0 <= i < rows and 0 <= j < columns:
            return i, j
        return check_index(i, rows, "row"), check_index(j, columns, "column")

    def _operand(self, source: MatrixLike | None) -> NDArray[np.float64]:
        return as_array(self if source is None else source, 2)

    def _square(self, source: MatrixLike | None) -> NDArray[np.float64]:
        matrix = self._operand(source)
        if matrix.shape[0] != matrix.shape[1]:
            raise JanusError(f"the matrix is {shape_text(matrix.shape)}, not square")
        if not np.isfinite(matrix).all():
            raise JanusError("the matrix has a NaN or an infinite value")
        return matrix

    def _multiply(self, left: NDArray[Any], right: NDArray[Any]) -> None:
        if left.shape[1] != right.shape[0]:
            raise JanusError(f"cannot multiply {shape_text(left.shape)} by {shape_text(right.shape)}")
        self.assign(np.matmul(left, right, out=zeros((len(left), right.shape[1]), self.dtype)))


class FMatrix(Matrix):
    """A matrix of single-precision floats."""

    not_built = ["window", "load", "bappend", "cluster", "modulo", "scatterPlot", "fromSample", "-im", "-append"]

    @command
    def bsave(self, file: FilePath) -> None:
        """Save in Janus's FMAT format."""
        with atomic_write(file) as stream:
            stream.write(fmat_header(self.m, self.n, self.count))
            stream.write(pack_floats(self.array))

    @command
    def bload(self, file: FilePath) -> None:
        """Load a file in Janus's FMAT format."""
        values, count = read_fmat(file)
        self.assign(values)
        self.count = count

    @command
    def neural_gas(
        self,
        samples: MatrixLike,
        *,
        max_iter: int = 10,
        temp_s: float = 0.0,
        temp_f: float = 0.5,
        counts: FVector | None = None,
        step: int = 1,
        init: bool | None = None,
    ) -> float:
        """Cluster the rows of samples into this matrix's rows. Return the mean squared distance to the nearest.

        temp_s: the first temperature t: a sample pulls its nth nearest row with weight exp(-n/t); 0 is k-means
        temp_f: multiplies the temperature after each iteration
        counts: receives each row's share of the samples
        step: use only every so many samples
        init: 1 starts from samples that lie far apart, 0 from the present rows; by default 1 if those are all equal
        """
        data = as_array(samples, 2, np.float32)
        if max_iter < 0 or step < 1 or not (0 <= temp_s < np.inf and 0 <= temp_f <= 1):
            raise JanusError("-maxIter and -tempS cannot be negative, -step is at least 1, and -tempF is 0 to 1")
        if not self.m or (len(data) and data.shape[1] != self.n):
            hint = "; a dump's last column is gamma: resize it away" if data.shape[1] == self.n + 1 else ""
            raise JanusError(f"cannot cluster {shape_text(data.shape)} samples into {shape_text(self.shape)}{hint}")
        if not np.isfinite(data).all():
            raise JanusError(f"sample {np.isfinite(data).all(axis=1).argmin()} has a NaN or an infinite value")
        data = data[::step]
        shares, distortion = np.full(self.m, 1 / self.m), 0.0
        if len(data) < self.m:
            log.warning(
                "neuralGas has only %d samples for the %d rows of %s", len(data), self.m, self.name or "a matrix"
            )
        if len(data):
            start = spread_out(data, self.m) if init or (init is None and (self.array == self[0]).all()) else self.array
            centres, shares, distortion = neural_gas(data, start, temp_s * temp_f ** np.arange(max_iter))
            self.assign(centres)
        if counts is not None:
            counts.assign(shares)
            counts.count = float(len(data))
        return distortion

    @command
    def cosine(self, m: int, n: int, *, type: Literal[0, 1] = 0) -> None:
        """Become the matrix that takes n log energies to m cepstra.

        type: 1 is cos(pi k (l + 0.5) / n); 0 is the transform of an even sequence, with its inner columns doubled
        """
        if m < 1 or n < 2 - type:
            raise JanusError(f"a cosine matrix cannot be {m} x {n}")
        values = zeros((m, n), np.float64)
        k, column = np.arange(m)[:, None], np.arange(n)
        values[:] = np.cos(np.pi * k * ((column + 0.5) / n if type else column / (n - 1)))
        if type == 0:
            values[:, 1:-1] *= 2
        self.assign(values)


class DMatrix(Matrix):
    """A matrix of double-precision floats."""

    dtype = np.float64
    not_built = ["-thresh", "-iter"]

    @command
    def bsave(self, file: FilePath) -> None:
        """Save in pyjanus's own format. For a file that Janus reads, convert to an FMatrix first."""
        DMATRIX_FORMAT.save(file, {"count": self.count}, {"values": self.array})

    @command
    def bload(self, file: FilePath) -> None:
        """Load what bsave wrote."""
        facts, arrays = DMATRIX_FORMAT.load(file)
        self.assign(arrays["values"])
        self.count = facts["count"]

    @command
    def inv(self, source: MatrixLike | None = None) -> None:
        """Invert this matrix, or become the inverse of another."""
        matrix = self._square(source)
        try:
            inverse = np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            inverse = None
        if inverse is None or (matrix.size and (np.abs(inverse) @ np.abs(matrix).sum(axis=1)).max() > 1e15):
            raise JanusError("the matrix is singular")
        self.assign(inverse)

    @command
    def eigen(self, vectors: "DMatrix") -> None:
        """Replace this symmetric matrix by the diagonal matrix of its eigenvalues, largest first.

        vectors: receives the eigenvectors as its rows
        """
        values, rows = symmetric_eigen(self._square(None))
        vectors.assign(rows)
        self.assign(np.diag(values))

    @command
    def svd(self, values: "DMatrix", right: "DMatrix") -> None:
        """Replace this matrix by U, where it was U times values times the transpose of right."""
        if not np.isfinite(self.array).all():
            raise JanusError("the matrix has a NaN or an infinite value")
        left, singular, right_transposed = np.linalg.svd(self.array, full_matrices=False)
        values.assign(np.diag(singular))
        right.assign(right_transposed.T)
        self.assign(left)

    @command
    def simdiag(self, eigenvalues: "DMatrix", total: MatrixLike, within: MatrixLike) -> None:
        """Become the A for which A within A' is the identity and A total A' is diagonal.

        Its rows are the eigenvectors, largest eigenvalue first.

        eigenvalues: receives A total A'
        """
        values, rows = joint_diagonalisation(self._square(total), self._square(within))
        eigenvalues.assign(np.diag(values))
        self.assign(rows)
