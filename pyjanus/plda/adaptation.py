"""Moving a model to another domain: with unlabelled vectors, or by interpolation with a model of that domain."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from pyjanus.errors import JanusError, log
from pyjanus.lda.statistics import ClassStatistics, Gathering
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.simdiag import SINGULAR, joint_diagonalisation
from pyjanus.plda.checks import as_counts, as_rows, check_range
from pyjanus.plda.model import PLDA

Adaptation = Literal["kaldi", "coral", "coral+"]
Interpolation = Literal["lip", "cip", "lip-reg", "cip-reg"]

DEFAULT_SCALES = {"kaldi": (0.3, 0.7), "coral": (1.0, 1.0), "coral+": (0.8, 0.8)}
DEFAULT_WEIGHTS = {"lip": 0.4, "cip": 0.5, "lip-reg": 0.4, "cip-reg": 0.5}


def excess(covariance: Floats, base: Floats) -> Floats:
    """What `covariance` has more than `base`, in the basis where both are diagonal. Either may be singular."""
    total = covariance + base
    if not total.any():
        return total
    share, rows = joint_diagonalisation(covariance, total, warn=False)
    columns = total @ rows.T * np.sqrt(np.maximum(2 * share - 1, 0))
    return columns @ columns.T


class PldaUnsupervisedAdaptor:
    """Collects unlabelled vectors of a new domain, and adapts models to them. Each method has its default scales."""

    def __init__(
        self,
        mean_diff_scale: float = 1.0,
        within_covar_scale: float | None = None,
        between_covar_scale: float | None = None,
        *,
        method: Adaptation = "kaldi",
    ) -> None:
        _check_choice(method, get_args(Adaptation))
        if method == "coral" and (within_covar_scale, between_covar_scale) != (None, None):
            raise JanusError("coral replaces the covariances, so it takes no within or between scale; coral+ does")
        within, between = DEFAULT_SCALES[method]
        self.method, self.mean_diff_scale = method, mean_diff_scale
        self.within_covar_scale = within if within_covar_scale is None else within_covar_scale
        self.between_covar_scale = between if between_covar_scale is None else between_covar_scale
        check_range(self.mean_diff_scale, "the mean scale")
        check_range(self.within_covar_scale, "the within scale")
        check_range(self.between_covar_scale, "the between scale")
        self._gathering = Gathering(ClassStatistics.empty(0))

    def add_stats(self, weight: ArrayLike, ivector: ArrayLike) -> None:
        """Add a vector or a batch, with one weight or one for each row."""
        rows = as_rows(ivector, self._gathering.dim)
        weights = np.broadcast_to(np.asarray(weight, np.float64).ravel(), np.size(weight))
        as_counts(np.where(weights == 0, 1, weights), len(rows), "the weight")
        if not self._gathering.dim:
            self._gathering = Gathering(ClassStatistics.empty(rows.shape[1], 1))
        weights = np.broadcast_to(weights, len(rows))
        self._gathering.add(rows[weights > 0], np.zeros(np.count_nonzero(weights), int), weights[weights > 0])

    @property
    def statistics(self) -> ClassStatistics:
        """The vectors so far, as one class."""
        return self._gathering.result()

    @property
    def tot_weight(self) -> float:
        return self.statistics.weight

    def update_plda(self, plda: PLDA) -> None:
        """Adapt the model in place. It takes the mean of the new vectors."""
        _, within, between = plda.covariances()
        if self.method == "kaldi":
            extra = excess(self._covariance(plda), within + between)
            within, between = within + self.within_covar_scale * extra, between + self.between_covar_scale * extra
        elif self.method == "coral+":
            aligned_within, aligned_between = self.aligned(plda)
            within = within + self.within_covar_scale * excess(aligned_within, within)
            between = between + self.between_covar_scale * excess(aligned_between, between)
        else:
            within, between = self.aligned(plda, invertible=True)
        plda.set_covariances(self.statistics.mean(), within, between)

    def aligned(self, plda: PLDA, invertible: bool = False) -> tuple[Floats, Floats]:
        """CORAL: the model's two covariances, recoloured so that their sum is the new domain's."""
        _, within, between = plda.covariances()
        covariance, total = self._covariance(plda), within + between
        if invertible:
            ratios, rows = joint_diagonalisation(covariance, total, warn=False)
            unseen = total @ rows[ratios <= 100 * SINGULAR * ratios[0]].T
            if unseen.size:
                log.warning(
                    "the adaptation vectors vary in only %d of %d directions; the others keep the model's variance",
                    plda.dim - unseen.shape[1],
                    plda.dim,
                )
                covariance = covariance + unseen @ unseen.T
        recolour = _power(covariance, 0.5) @ _power(total, -0.5)
        return recolour @ within @ recolour.T, recolour @ between @ recolour.T

    def __repr__(self) -> str:
        return f"<PldaUnsupervisedAdaptor: {self.method}, weight {self.tot_weight:.10g}>"

    def _covariance(self, plda: PLDA) -> Floats:
        statistics = self.statistics
        if not statistics.weight:
            raise JanusError("there are no adaptation vectors")
        if statistics.dim != plda.dim:
            raise JanusError(f"the adaptation vectors have {statistics.dim} coefficients but the model has {plda.dim}")
        shift = statistics.mean() - plda.mean
        return statistics.within_covariance() + self.mean_diff_scale * np.outer(shift, shift)


def interpolate(
    plda: PLDA,
    in_domain: PLDA,
    method: Interpolation = "lip",
    weight: float | None = None,
    adaptor: PldaUnsupervisedAdaptor | None = None,
) -> None:
    """Mix `plda`, in place and with that weight, with a model of the new domain, whose mean it takes.

    The two CIP methods first align `plda` with the vectors that `adaptor` has collected.
    """
    _check_choice(method, get_args(Interpolation))
    weight = DEFAULT_WEIGHTS[method] if weight is None else weight
    check_range(weight, "the weight", 1)
    mean, *inside = in_domain.covariances()
    outside = plda.covariances()[1:]
    if plda.dim != in_domain.dim:
        raise JanusError(f"the model has {plda.dim} dimensions but the in-domain one has {in_domain.dim}")
    if method.startswith("cip") != (adaptor is not None):
        raise JanusError(f"{method} {'takes no' if adaptor else 'needs'} vectors of the new domain (-vectors)")
    if adaptor:
        outside = adaptor.aligned(plda)
    within, between = (
        new + weight * (excess(old, new) if method.endswith("-reg") else old - new)
        for old, new in zip(outside, inside, strict=True)
    )
    plda.set_covariances(mean, within, between)


def _power(covariance: Floats, exponent: float) -> Floats:
    """The symmetric root."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.maximum(values, 0) ** exponent @ vectors.T


def _check_choice(method: str, choices: tuple[str, ...]) -> None:
    if method not in choices:
        raise JanusError(f"the method must be one of {', '.join(choices)}, not {method}")
