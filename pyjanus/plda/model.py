"""The PLDA model: x = mean + y + e, with y ~ N(0, between) for each speaker and e ~ N(0, within) for each vector."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.matrices.arrays import as_array, shape_text
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.simdiag import joint_diagonalisation
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.plda import model_files
from pyjanus.plda.checks import as_counts, as_rows, check_range, is_single
from pyjanus.plda.factors import ScoreFactors, prediction
from pyjanus.plda.model_files import Covariances, Diagonal

ForeignFormat = Literal["binary", "text", "subtools", "npz"]


def scale_rows(rows: Floats, squared_length: float, weights: Floats | None = None) -> Floats:
    """Scale each row in place so that its (weighted) squares have that sum. A row of zeros stays as it is."""
    rows *= length_factors(rows, squared_length, weights)[:, None]
    return rows


def length_factors(rows: Floats, squared_length: float, weights: Floats | None = None) -> Floats:
    squares = np.vecdot(rows, rows if weights is None else rows * weights)
    return np.sqrt(squared_length / np.where(squares > 0, squares, squared_length))


def covariances_of(transform: Floats, psi: Floats) -> tuple[Floats, Floats]:
    """The within- and between-speaker covariances that the transform takes to I and to diag(psi)."""
    try:
        back = np.linalg.inv(transform)
    except np.linalg.LinAlgError:
        raise JanusError("the model's transform is singular, so it has no covariances") from None
    spread = back * np.sqrt(psi)
    return back @ back.T, spread @ spread.T


class PLDA(JanusObject):
    """A model in Kaldi's form: `transform` makes the within-speaker covariance I and the other diag(`psi`).

    A vector argument may be flat, a column, or a batch with one vector a row.
    """

    janus_type = "PldaModel"
    made_by = "PLDA"

    def __init__(self, normalize_length: bool = True, simple_length_norm: bool = False) -> None:
        self.normalize_length, self.simple_length_norm = normalize_length, simple_length_norm
        self._mean, self.transform, self.psi = np.zeros(0), np.zeros((0, 0)), np.zeros(0)
        self._assigned: dict[str, Floats] = {}
        """Covariances that were assigned, and wait for `get_output`."""
        self._file_types: list[Any] = [np.float64] * 3

    @property
    @option
    def dim(self) -> int:
        """number of coefficients; 0 before there is a model"""
        return len(self._mean)

    @property
    def mean(self) -> Floats:
        return self._mean

    @mean.setter
    def mean(self, values: ArrayLike) -> None:
        self._mean = as_array(values, 1).copy()

    @property
    def offset(self) -> Floats:
        return -self.transform @ self.mean

    @property
    def within_var(self) -> Floats:
        return self._assigned["within"] if "within" in self._assigned else self._covariances()[0]

    @within_var.setter
    def within_var(self, values: ArrayLike) -> None:
        self._assigned = self._assigned | {"within": as_array(values, 2).copy()}

    @property
    def between_var(self) -> Floats:
        return self._assigned["between"] if "between" in self._assigned else self._covariances()[1]

    @between_var.setter
    def between_var(self, values: ArrayLike) -> None:
        self._assigned = self._assigned | {"between": as_array(values, 2).copy()}

    def get_output(self) -> None:
        """Bring `transform` and `psi` up to date after `within_var` or `between_var` was assigned."""
        if self._assigned:
            self.set_covariances(self.mean, self.within_var, self.between_var)

    def compute_derived_vars(self) -> Floats:
        """Return `offset`, which is always up to date."""
        return self.offset

    @staticmethod
    def compute_normalizing_transform(covar: ArrayLike) -> Floats:
        """The inverse of the Cholesky factor, which takes `covar` to I."""
        try:
            return np.linalg.inv(np.linalg.cholesky(as_array(covar, 2)))
        except np.linalg.LinAlgError:
            raise JanusError("the covariance is not a positive definite matrix") from None

    def set_diagonal(self, mean: ArrayLike, transform: ArrayLike, psi: ArrayLike) -> None:
        """Become the model with these parameters. The rows are put in the order of descending psi."""
        centre, rows, variances = as_array(mean, 1), as_array(transform, 2), as_array(psi, 1)
        if not len(centre) or rows.shape != (len(centre),) * 2 or len(variances) != len(centre):
            sizes = f"the mean has {len(centre)}, the transform {shape_text(rows.shape)} and psi {len(variances)}"
            raise JanusError(f"the model's sizes do not fit: {sizes}")
        if not all(np.isfinite(array).all() for array in (centre, rows, variances)):
            raise JanusError("the model has a NaN or an infinite value")
        if variances.min() < -1e-6 * max(variances.max(), 1):
            raise JanusError(f"the between-speaker covariance has a negative eigenvalue, {variances.min():g}")
        order = np.argsort(-variances, kind="stable")
        self.mean, self.transform, self.psi = centre, rows[order], np.where(variances < 0, 0.0, variances)[order]
        self._assigned, self._file_types = {}, [np.float64] * 3

    def set_covariances(self, mean: ArrayLike, within: ArrayLike, between: ArrayLike) -> None:
        """Become the model with this mean and these covariances."""
        within = as_array(within, 2)
        psi, transform = joint_diagonalisation(as_array(between, 2), within, warn=False)
        if (rank := round(np.vdot(transform @ within, transform))) < len(within):
            raise JanusError(f"the within-speaker covariance is singular: its rank is {rank} of {len(within)}")
        self.set_diagonal(mean, transform, psi)

    def parameters(self) -> Diagonal:
        """The model, which must exist."""
        self.get_output()
        if not self.psi.size:
            raise JanusError("there is no model yet: train one (update) or load one")
        return Diagonal(self.mean, self.transform, self.psi)

    def covariances(self) -> Covariances:
        return Covariances(self.parameters().mean, *self._covariances())

    def transform_ivector(self, ivector: ArrayLike, num_example: ArrayLike = 1) -> Floats:
        """Centre, transform and length-normalise vectors that are each the mean of `num_example` utterances."""
        mean, transform, _ = self.parameters()
        rows = (as_rows(ivector, self.dim) - mean) @ transform.T
        weights = self._inverse_variances(num_example, len(rows))
        if self.normalize_length:
            scale_rows(rows, self.dim, None if self.simple_length_norm else weights)
        return rows.reshape(np.shape(ivector))

    def get_normalization_factor(self, transform_ivector: ArrayLike, num_example: ArrayLike = 1) -> Any:
        """What gives a transformed vector the length that the model expects."""
        rows = self._transformed(transform_ivector)
        factors = length_factors(rows, self.dim, self._inverse_variances(num_example, len(rows)))
        return factors[0] if is_single(transform_ivector, self.dim) else factors

    def log_likelihood_ratio(
        self, transform_train_ivector: ArrayLike, num_utts: ArrayLike, transform_test_ivector: ArrayLike
    ) -> Any:
        """Score transformed vectors: one pair, one vector against a batch, or two batches row by row."""
        enrol, test = self._transformed(transform_train_ivector), self._transformed(transform_test_ivector)
        if len(enrol) != len(test) and 1 not in (len(enrol), len(test)):
            raise JanusError(f"{len(enrol)} and {len(test)} vectors make no pairs; score_matrix scores all with all")
        gain, variance = prediction(self.psi, as_counts(num_utts, len(enrol)))
        terms = np.log((1 + self.psi) / variance) + test**2 / (1 + self.psi) - (test - gain * enrol) ** 2 / variance
        scores = 0.5 * terms.sum(axis=1)
        single = is_single(transform_train_ivector, self.dim) and is_single(transform_test_ivector, self.dim)
        return scores[0] if single else scores

    def score_matrix(self, enrol: ArrayLike, num_utts: ArrayLike, test: ArrayLike) -> Floats:
        """Score every transformed enrolment (a row of the result) against every transformed test vector."""
        enrol, test = self._transformed(enrol), self._transformed(test)
        counts = as_counts(num_utts, len(enrol))[:, 0]
        factors = ScoreFactors(self.psi, counts)
        return factors.of_enrolments(enrol, counts) @ factors.of_tests(test).T

    def smooth_within_class_covariance(self, smoothing_factor: float) -> None:
        """Add that share of the between-speaker covariance to the within-speaker one."""
        check_range(smoothing_factor, "the smoothing factor", 1)
        mean, transform, psi = self.parameters()
        within = 1 + smoothing_factor * psi
        self.set_diagonal(mean, transform / np.sqrt(within)[:, None], psi / within)

    def project(self, matrix: ArrayLike) -> None:
        """Become the model of `matrix @ x`, which may have fewer dimensions."""
        mean, within, between = self.covariances()
        rows = as_rows(matrix, self.dim)
        self.set_covariances(rows @ mean, rows @ within @ rows.T, rows @ between @ rows.T)

    def plda_read(self, plda: FilePath) -> None:
        """Load Kaldi's binary or text model, ASV-Subtools' archive, or VBx's plda.npz."""
        stored = model_files.read_model(plda)
        try:
            (self.set_diagonal if isinstance(stored, Diagonal) else self.set_covariances)(*stored)
        except JanusError as error:
            raise JanusError(f"{plda}: {error}") from None
        self._file_types = [array.dtype for array in stored]

    def plda_write(self, plda: FilePath, format: ForeignFormat | None = None) -> None:
        """Save ASV-Subtools' archive, unless `format` or a name that ends in .npz asks for another."""
        format = format or ("npz" if model_files.is_named_npz(plda) else "subtools")
        with atomic_write(plda) as stream:
            stream.write(self.pack(format))

    def plda_trans_write(self, plda: FilePath) -> None:
        """Save Kaldi's text model, in full precision."""
        with atomic_write(plda) as stream:
            stream.write(model_files.pack_text(self.parameters(), 17))

    def pack(self, format: ForeignFormat) -> bytes:
        if format == "subtools":
            return model_files.pack_subtools(self.covariances())
        if format == "npz":
            return model_files.pack_npz(self.parameters())
        if format == "text":
            return model_files.pack_text(self.parameters(), 7)
        if format != "binary":
            raise JanusError(f"the format must be binary, text, subtools or npz, not {format}")
        # A model that was read as floats is written back as floats, for as long as that loses nothing.
        pairs = [(array, array.astype(kind)) for array, kind in zip(self.parameters(), self._file_types, strict=True)]
        return model_files.pack_binary(Diagonal(*[read if (read == full).all() else full for full, read in pairs]))

    @command
    def get(self, parameter: Literal["mean", "transform", "psi", "within", "between"]) -> Floats:
        """Return a parameter of the model."""
        return getattr(self.parameters() if parameter in Diagonal._fields else self.covariances(), parameter).copy()

    def puts(self) -> Any:
        """Return the mean, the transform and psi."""
        return Diagonal(self.mean, self.transform, self.psi)._asdict()

    def summary(self) -> str:
        return f"{self.dim} dimensions, psi {self.psi[0]:.3g} to {self.psi[-1]:.3g}" if self.psi.size else "untrained"

    def _covariances(self) -> tuple[Floats, Floats]:
        return covariances_of(self.transform, self.psi)

    def _transformed(self, vectors: ArrayLike) -> Floats:
        return as_rows(vectors, len(self.parameters().psi)).astype(np.float64, copy=False)

    def _inverse_variances(self, num_utts: ArrayLike, rows: int) -> Floats:
        return 1 / (self.psi + 1 / as_counts(num_utts, rows))
