"""The LDA object."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyjanus.errors import JanusError
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.lda.scatter import ScatterClasses
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.matrix import DMatrix
from pyjanus.matrices.simdiag import joint_diagonalisation
from pyjanus.matrices.vector import DVector
from pyjanus.objects.marks import command
from pyjanus.plots.classes import show_classes


class LDA(ScatterClasses):
    """Linear discriminant analysis: accumulates the total and the within-class covariance of a feature."""

    parts = ["matrix_t", "matrix_w", "mean", "transform"]
    caches = ["_solution", "_solved_for"]
    not_built = [".matrixS"]
    _solved_for: list[bytes] | None = None

    def __init__(self, feature_set: FeatureSet | None = None, feature: str = "", dim: int = 0) -> None:
        super().__init__(feature_set, feature, dim)
        self.matrix_t, self.matrix_w, self.mean = DMatrix(), DMatrix(), DVector()
        self._solution: tuple[Floats, DMatrix] | None = None

    @command
    def update(self) -> None:
        """Compute .matrixT, .matrixW and .mean from what has been accumulated."""
        statistics = self.complete_statistics()
        within = statistics.within_covariance()
        self.matrix_t.assign(within + statistics.between_covariance())
        self.matrix_w.assign(within)
        self.mean.assign(statistics.mean())
        self.matrix_t.count = self.matrix_w.count = self.mean.count = statistics.weight
        self._solution = None

    @property
    def transform(self) -> DMatrix:
        """What simdiag makes of the two covariances: the eigenvectors as rows, largest eigenvalue first."""
        return self._solve()[1]

    @command
    def eigenvalues(self) -> Floats:
        """Return the ratio of total to within-class variance along each row of .transform."""
        return self._solve()[0].copy()

    @command
    def show(self, *, file: FilePath | None = None) -> None:
        """Draw the classes and the eigenvalues, in a window or to a picture."""
        seen = np.flatnonzero(self.statistics.counts)
        if not self.matrix_t.array.size or not len(seen):
            raise JanusError("there is nothing to draw: run accu and update first")
        means = self.project(self.statistics.means[seen] - self.mean.array, min(2, self.dim))
        names = [self.names[position] for position in seen.tolist()]
        show_classes(self.name or "LDA", names, means, self.statistics.counts[seen], self.eigenvalues(), file)

    def fit(self, vectors: ArrayLike, labels: Iterable[Any], weights: ArrayLike | None = None) -> Self:
        """Train on these rows alone: `clear`, `accu_arrays` and `update` in one."""
        before = self.take_statistics()
        try:
            self.accu_arrays(vectors, labels, weights)
            self.update()
        except BaseException:
            self.take_statistics()
            if before is not None:
                self.add_statistics(before)
            raise
        return self

    def project(self, vectors: ArrayLike, dim: int | None = None) -> Floats:
        """Apply the leading `dim` rows of the transform to one vector or to rows of them. No mean is removed."""
        rows, transform = np.asarray(vectors), self.transform.array
        if rows.shape[-1:] != (self.dim,):
            raise JanusError(
                f"the vectors have shape {rows.shape} but {self.title} was made for {self.dim} coefficients"
            )
        if dim is not None and not 1 <= dim <= self.dim:
            raise JanusError(f"cannot keep {dim} of {self.dim} dimensions")
        return rows @ transform[:dim].T

    def _solve(self) -> tuple[Floats, DMatrix]:
        contents = [self.matrix_t.array.tobytes(), self.matrix_w.array.tobytes()]  # a script may have smoothed them
        if self._solution is None or contents != self._solved_for:
            values, rows = joint_diagonalisation(self.matrix_t.array, self.matrix_w.array)
            self._solution, self._solved_for = (values, DMatrix(rows)), contents
        return self._solution
