"""Codebooks: the means and variances of the Gaussians."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.acoustic.trainable import Accu, TrainableSet
from pyjanus.acoustic.weight_files import CodebookWeights, read_codebooks, write_codebooks
from pyjanus.errors import JanusError, log, quoted, some_names
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.lexicon.spelling import UNKNOWN_PHONE
from pyjanus.matrices.arrays import MatrixLike, as_array, shape_text
from pyjanus.matrices.blocks import blocks
from pyjanus.matrices.dtypes import Floats, Indices
from pyjanus.matrices.matrix import FMatrix
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option

CovarianceType = Literal["DIAGONAL", "NO", "RADIAL", "FULL"]

MAX_VALUES = 500_000_000
"""Gaussians times coefficients in one set."""
MAX_REF_N = 65_536
MAX_DIM_N = 10_000


def _pooled(counts: Floats, means: Floats, scatter: Floats) -> tuple[float, Floats, Floats]:
    """The count, the mean and the scatter of several groups of frames together."""
    mean = counts @ means / counts.sum()
    return counts.sum(), mean, scatter.sum(axis=0) + counts @ (means - mean) ** 2


class Means(FMatrix):
    """A codebook's means, one Gaussian a row. Its size is the codebook's."""

    def __init__(self, codebook: "Codebook") -> None:
        self._codebook, self.name = codebook, codebook.name

    @property
    def array(self) -> NDArray[np.float32]:
        return self._codebook.means

    @array.setter
    def array(self, value: NDArray[np.float32]) -> None:
        self._codebook.means = value


class Codebook(JanusObject):
    """Gaussians with diagonal covariance, over one feature."""

    parts = ["mat", "accu"]
    not_built = ["+="]

    def __init__(self, owner: "CodebookSet", name: str, feature: str, dim_n: int, kind: str) -> None:
        self.owner, self.name, self._feature, self._dim_n, self.kind = owner, name, feature, dim_n, kind

    @property
    @option
    def feature(self) -> str:
        """the feature that it models"""
        return self._feature

    @property
    @option
    def ref_n(self) -> int:
        """number of Gaussians"""
        return self.owner.table.size_of(self.owner.position(self.name))

    @property
    @option
    def dim_n(self) -> int:
        """number of coefficients"""
        return self._dim_n

    @property
    def means(self) -> NDArray[np.float32]:
        """(refN, dimN), a view of the set's array."""
        return self._view("means")

    @means.setter
    def means(self, value: ArrayLike) -> None:
        self.means[:] = self._checked(value)

    @property
    def precisions(self) -> NDArray[np.float32]:
        """Inverse variances: (refN, dimN), a view of the set's array."""
        return self._view("precisions")

    @property
    @option
    def variances(self) -> MatrixLike:
        """a row of variances for each Gaussian"""
        return 1 / self.precisions

    @variances.setter
    def variances(self, value: MatrixLike) -> None:
        variances = self._checked(value)
        if not (variances > 1e-30).all():
            raise JanusError(f"the variances of {self.name} must be positive")
        self.precisions[:] = 1 / variances

    @property
    def mat(self) -> Means:
        return Means(self)

    @property
    def accu(self) -> Accu:
        return Accu(self.owner, self.name)

    def puts(self) -> list[Nested]:
        """Return the codebook's line of the description."""
        return [self.name, self.feature, str(self.ref_n), str(self.dim_n), self.kind]

    @command(":=")
    def copy(self, other: "Codebook") -> None:
        """Take the means and variances of another codebook of the same size."""
        self.means = other.means
        self.precisions[:] = other.precisions

    def summary(self) -> str:
        return f"{self.ref_n} Gaussians over {self.dim_n} coefficients of {self.feature}"

    def _view(self, name: str) -> NDArray[np.float32]:
        table = self.owner.table
        return table[name][table.of(self.owner.position(self.name)), : self._dim_n]

    def _checked(self, values: ArrayLike) -> NDArray[np.float32]:
        array = as_array(values, 2, np.float32)
        if array.shape != self.means.shape:
            raise JanusError(f"codebook {self.name} is {shape_text(self.means.shape)}, not {shape_text(array.shape)}")
        if not np.isfinite(array).all():
            raise JanusError(f"codebook {self.name} cannot hold a NaN or an infinite value")
        return array


class CodebookSet(TrainableSet[Codebook]):
    """Codebooks. A line of its file is `name feature refN dimN DIAGONAL`."""

    noun = "codebook"
    fields = ("name", "feature", "refN", "dimN", "type")
    parts = ["feature_set"]
    caches = ["_groups", "_dims"]
    accumulator_format = StoredFormat("codebook accumulators")
    # Sums are taken about one of each Gaussian's first frames, so that a large offset costs no precision.
    accumulator_columns = {"counts": False, "origins": True, "sums": True, "squares": True}

    min_count = Option(5.0, "a Gaussian with fewer frames is not updated", low=0)
    variance_floor = Option(0.01, "no variance falls below this share of the whole data's", low=1e-10, high=1)
    smoothing = Option(
        0.0, "a variance is drawn toward its codebook's average as if by so many frames", low=0, high=1e9
    )

    def __init__(self, feature_set: FeatureSet) -> None:
        super().__init__()
        self.feature_set = feature_set
        self.table.create("means", np.float32, wide=True)
        self.table.create("precisions", np.float32, 1.0, wide=True)
        self._groups: dict[tuple[str, int], Indices] | None = None
        self._dims: Indices | None = None
        self._starved: list[str] = []

    @property
    @option
    def gaussian_n(self) -> int:
        """number of Gaussians in all codebooks"""
        return self.table.count

    @property
    def dims(self) -> Indices:
        if self._dims is None:
            self._dims = np.array([codebook.dim_n for codebook in self._items.values()], np.int64)
        return self._dims

    @property
    def shapes(self) -> Indices:
        return np.column_stack([self.table.sizes, self.dims])

    @property
    def groups(self) -> dict[tuple[str, int], Indices]:
        """The codebooks of each feature and dimension."""
        if self._groups is None:
            members: dict[tuple[str, int], list[int]] = {}
            for index, codebook in enumerate(self._items.values()):
                if codebook.kind != "DIAGONAL":
                    raise JanusError(
                        f"codebook {codebook.name} is {codebook.kind}; only DIAGONAL covariances are built"
                    )
                members.setdefault((codebook.feature, codebook.dim_n), []).append(index)
            self._groups = {key: np.array(indices, np.int64) for key, indices in members.items()}
        return self._groups

    @property
    def is_untrained(self) -> bool:
        means = self.table["means"]
        return not (np.count_nonzero(means[:4]) or means.any() or (self.table["precisions"] != 1).any())

    @command
    def add(self, name: str, feature: str, ref_n: int, dim_n: int, type: CovarianceType = "DIAGONAL") -> None:
        """Add a codebook, with zero means and unit variances.

        ref_n: its number of Gaussians
        dim_n: the feature's number of coefficients
        type: only DIAGONAL codebooks can be trained and scored
        """
        if type not in get_args(CovarianceType):
            raise JanusError(f"the covariance type of {name} must be DIAGONAL, NO, RADIAL or FULL, not {quoted(type)}")
        if not (1 <= ref_n <= MAX_REF_N and 1 <= dim_n <= MAX_DIM_N):
            raise JanusError(
                f"{name}: refN must be 1 to {MAX_REF_N:,} and dimN 1 to {MAX_DIM_N:,}, not {ref_n} and {dim_n}"
            )
        self.check_room(self.table.count + ref_n, dim_n)
        self._insert_with_rows(name, Codebook(self, name, feature, dim_n, type), ref_n, dim_n)

    def read(self, file: FilePath) -> None:
        with self.all_or_nothing(), self.table.growing_once():
            super().read(file)

    def check_room(self, gaussians: int, dim_n: int = 0) -> None:
        if gaussians * max(dim_n, self.table.width) > MAX_VALUES:
            raise JanusError(f"{gaussians:,} Gaussians would pass the limit of {MAX_VALUES:,} means in one set")

    @command
    def save(self, file: FilePath) -> None:
        """Save the means and variances."""
        _ = self.groups
        write_codebooks(file, [CodebookWeights(name, each.means, each.precisions) for name, each in self.items()])

    @command
    def load(self, file: FilePath) -> int:
        """Load means and variances, matched by name. Return how many codebooks were loaded."""
        _ = self.groups
        loaded = read_codebooks(file)
        items = self.match_weights(
            [each.name for each in loaded], np.array([each.means.shape for each in loaded]), file
        )
        for item, weights in zip(items.tolist(), loaded, strict=True):
            if item >= 0:
                place = self.table.of(item), slice(weights.means.shape[1])
                self.table["means"][place], self.table["precisions"][place] = weights.means, weights.precisions
        return int((items >= 0).sum())

    @command
    def update(self) -> None:
        """Estimate means and variances from the accumulators, which keep their contents.

        A Gaussian with too few frames stays as it is or, if it was never trained, takes those of the whole data.
        """
        self.check_has_data()
        if self.is_untrained and self.gaussian_n > len(self):
            log.warning(
                "%s: a new codebook's Gaussians are all alike, and EM keeps them so; start them with neuralGas,"
                ' or train after "dss prune 1" and grow them with "dss split"',
                self.title,
            )
        for (_, dim), codebooks in self.groups.items():
            self._update_rows(self.table.of_all(codebooks), dim)
        if self.smoothing:
            self._smooth_variances()
        updated = self.table.sums(self._has_enough(self.accumulated).astype(int))
        starved = [self.names[index] for index in np.flatnonzero(updated == 0).tolist()]
        # The phone of unknown words has no frames in a corpus that has none, and then needs none.
        starved = [name for name in starved if name.partition("-")[0] != UNKNOWN_PHONE]
        if unreported := sorted(set(starved) - set(self._starved)):  # not again in every pass
            message = "%s: %d of %d codebooks had too few frames to be updated: %s"
            log.warning(message, self.title, len(starved), len(self), some_names(starved))
            self._starved += unreported

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (codebook.puts() for codebook in self._items.values())

    def _has_enough(self, counts: Floats) -> NDArray[np.bool_]:
        return (counts >= self.min_count) & (counts > 0)

    def _update_rows(self, rows: Indices, dim: int) -> None:
        enough = self._has_enough(self.accumulated[rows])
        seen, updated, starved = rows[self.accumulated[rows] > 0], rows[enough], rows[~enough]
        if not len(seen):
            return
        pools = [_pooled(*self._centred(seen[block], dim)) for block in blocks(len(seen), dim)]
        total, overall_mean, overall_scatter = _pooled(*map(np.array, zip(*pools, strict=True)))
        overall_variance = overall_scatter / total
        # A constant coefficient tells no model from another; any variance that they all share will do.
        overall_variance[overall_variance <= 1e-12 * overall_mean**2] = 1.0
        all_means, all_precisions = self.table["means"][:, :dim], self.table["precisions"][:, :dim]
        untrained = starved[np.all((all_means == 0) & (all_precisions == 1), axis=1)[starved]]
        all_means[untrained], all_precisions[untrained] = overall_mean, 1 / overall_variance
        for block in blocks(len(updated), dim):
            counts, means, scatter = self._centred(updated[block], dim)
            variances = np.maximum(scatter / counts[:, None], self.variance_floor * overall_variance)
            all_means[updated[block]], all_precisions[updated[block]] = means, 1 / variances

    def _smooth_variances(self) -> None:
        table, updated = self.table, self._has_enough(self.accumulated)
        counts = np.where(updated, self.accumulated, 0).astype(np.float32)[:, None]
        scatter = counts / table["precisions"]
        averages = np.repeat(table.sums(scatter) / table.sums(counts).clip(1e-30), table.sizes, axis=0)
        table["precisions"][updated] = (counts + self.smoothing)[updated] / (scatter + self.smoothing * averages)[
            updated
        ]

    def _centred(self, rows: Indices, dim: int) -> tuple[Floats, Floats, Floats]:
        """Each Gaussian's count, its frames' mean, and their scatter about that mean."""
        counts = self.accumulated[rows]
        origins, sums, squares = (self.table[name][rows, :dim] for name in ("origins", "sums", "squares"))
        shift = sums / np.where(counts > 0, counts, 1)[:, None]
        return counts, origins + shift, squares - shift * sums

    def _moments(self, rows: Indices) -> Arrays:
        means, scatter = np.empty((2, len(rows), self.table.width))
        for block in blocks(len(rows), self.table.width):
            _, means[block], scatter[block] = self._centred(rows[block], self.table.width)
        return {"means": means, "scatter": scatter}

    def _add_moments(self, rows: Indices, arrays: Arrays) -> None:
        width = min(arrays["means"].shape[1], self.table.width)
        origins, sums, squares = (self.table[name][:, :width] for name in ("origins", "sums", "squares"))
        counts, means = arrays["counts"][:, None], arrays["means"][:, :width]
        empty = self.accumulated[rows] == 0
        origins[rows[empty]] = means[empty]
        shift = means - origins[rows]
        sums[rows] += counts * shift
        squares[rows] += arrays["scatter"][:, :width] + counts * shift**2

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        name, feature, ref_n, dim_n, kind = fields
        if not (ref_n.isdecimal() and dim_n.isdecimal()) or len(ref_n + dim_n) > 30:
            raise JanusError(f"refN and dimN of {name} must be whole numbers, not {quoted(ref_n)} and {quoted(dim_n)}")
        covariance: Any = kind.upper()
        self.add(name, feature, int(ref_n), int(dim_n), covariance)

    def _changed(self) -> None:
        super()._changed()
        self._groups = self._dims = None
