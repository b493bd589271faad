"""The steps in front of the model: centring, LDA and length normalisation, in Kaldi's order."""

import os
import zlib
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.kaldi.arrays import load_array
from pyjanus.kaldi.given_lists import FILE_IN_TCL, listing_title
from pyjanus.lda.statistics import ClassStatistics
from pyjanus.matrices.arrays import as_array, shape_text
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.simdiag import joint_diagonalisation
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.plda.checks import as_rows, is_single
from pyjanus.plda.estimation import WithinScatter
from pyjanus.plda.model import scale_rows
from pyjanus.plda.stats import PldaStats

NEGLIGIBLE_SHIFT = 1e-3
"""After LDA, whose unit is a within-speaker deviation. The mean of data that was centred already is less than this."""

FileOrArray: TypeAlias = Annotated[FilePath | ArrayLike, FILE_IN_TCL]


class Front(JanusObject):
    """What every vector passes through before it meets the statistics or the model. It never changes."""

    made_by = "PLDA"

    def __init__(self, mean: ArrayLike = (), transform: ArrayLike = (), normalize: bool = False) -> None:
        """`transform` is affine: its last column is added. With no arguments the front does nothing."""
        self.mean, self.transform = np.array(mean, np.float64), np.array(transform, np.float64)
        self._normalize = normalize
        self.mean.flags.writeable = self.transform.flags.writeable = False
        data = self.mean.tobytes() + self.transform.tobytes() + bytes([normalize])
        self.fingerprint = f"{len(data)}-{zlib.crc32(data):08x}" if self.input_dim else ""
        """Equal for equal fronts, and empty for the one that does nothing."""

    @classmethod
    def with_lda(cls, statistics: ClassStatistics, dim: int, centre: bool, normalize: bool) -> Self:
        """Keep the `dim` directions that separate speakers best, with a within-speaker variance of 1 in each."""
        stats = PldaStats.of(statistics)
        if not 1 <= dim <= statistics.dim:
            raise JanusError(f"LDA cannot keep {dim} of {statistics.dim} dimensions")
        if dim >= stats.num_classes:
            raise JanusError(
                f"{stats.num_classes} speakers determine {stats.num_classes - 1} LDA dimensions, not {dim}"
            )
        scatter, added = WithinScatter(statistics).regularised(stats)
        within = scatter / (statistics.weight + added)
        rows = joint_diagonalisation(within + statistics.between_covariance(), within)[1][:dim]
        return cls(statistics.mean() if centre else np.zeros(statistics.dim), np.pad(rows, ((0, 0), (0, 1))), normalize)

    @classmethod
    def from_kaldi(
        cls, mean: FileOrArray | None, transform: FileOrArray | None, normalize: bool, check_mean: bool = True
    ) -> Self:
        """Without a mean to show the vectors' size, a transform that is not square is taken to be affine."""
        if mean is None and transform is None:
            raise JanusError("a front needs -mean, -transform or both")
        mean_title, transform_title = listing_title(mean, "mean"), listing_title(transform, "transform")
        if transform is None:
            return cls(_load(mean, mean_title, 1), (), normalize)
        matrix = _load(transform, transform_title, 2)
        rows, columns = matrix.shape
        centre = np.zeros(max(columns - (rows != columns), 1)) if mean is None else _load(mean, mean_title, 1)
        if columns - len(centre) not in (0, 1):
            raise JanusError(
                f"{transform_title} is {rows} x {columns}, but {mean_title} has {len(centre)} coefficients"
            )
        affine = np.pad(matrix, ((0, 0), (0, len(centre) + 1 - columns)))
        if check_mean and _removes(affine, centre):
            raise JanusError(
                f"{transform_title} already removes {mean_title}, which would be subtracted twice: leave out -mean."
                " Only for a model that was really trained behind both, add -checkMean 0"
            )
        return cls(centre, affine, normalize)

    @property
    @option
    def input_dim(self) -> int:
        """number of coefficients of the raw vectors; 0 when there is no front"""
        return len(self.mean)

    @property
    @option
    def output_dim(self) -> int:
        """number of coefficients that the model sees; 0 when there is no front"""
        return len(self.transform) or self.input_dim

    @property
    @option
    def normalize(self) -> bool:
        """whether the last step scales each vector to the length sqrt(outputDim)"""
        return self._normalize

    @property
    def affine(self) -> Floats:
        """Kaldi's transform.mat: the identity where there is no LDA."""
        return self.transform if self.transform.size else np.eye(self.input_dim, self.input_dim + 1)

    def apply(self, vectors: ArrayLike) -> NDArray[Any]:
        """Pass a vector or a batch through the steps."""
        if not self.input_dim:
            return np.asarray(vectors)
        rows = as_rows(vectors, self.input_dim) - self.mean
        if self.transform.size:
            rows = rows @ self.transform[:, :-1].T + self.transform[:, -1]
        if self.normalize:
            scale_rows(rows, self.output_dim)
        return rows[0] if is_single(vectors, self.input_dim) else rows

    def check_input(self, dim: int, what: str) -> None:
        if self.input_dim not in (0, dim):
            raise JanusError(f"{what} has {dim} coefficients but the front takes raw vectors of {self.input_dim}")

    @command
    def get(self, parameter: Literal["mean", "transform"]) -> Floats:
        """Return the mean that is subtracted, or the affine transform that follows."""
        return self.mean if parameter == "mean" else self.affine

    def puts(self) -> list[str]:
        """Return the names of the steps."""
        steps = {"center": self.mean.any(), "transform": self.transform.size, "normalize": self.normalize}
        return [name for name, present in steps.items() if present]

    def summary(self) -> str:
        steps = ", ".join(self.puts())
        return f"{steps} ({self.input_dim} to {self.output_dim} dimensions)" if steps else "no steps"


def _removes(affine: Floats, mean: Floats) -> bool:
    """Whether the offset cancels most of the mean, as when ivector-compute-lda was given uncentred vectors."""
    moved = affine[:, :-1] @ mean
    size = np.linalg.norm(moved)
    return bool(size > NEGLIGIBLE_SHIFT and np.linalg.norm(moved + affine[:, -1]) < size / 2)


def _load(source: Any, title: str, rank: int) -> NDArray[Any]:
    array = load_array(source) if isinstance(source, str | os.PathLike) else as_array(source, rank)
    if array.ndim != rank or not array.size:
        raise JanusError(
            f"{title}: expected a {'vector' if rank == 1 else 'matrix'}, not {shape_text(array.shape)} values"
        )
    if not np.isfinite(array).all():
        raise JanusError(f"{title}: it has a NaN or an infinite value")
    return array
