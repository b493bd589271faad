"""Training by expectation maximisation, in the basis where both covariances are diagonal."""

import numpy as np

from pyjanus.errors import JanusError, log
from pyjanus.files import FilePath
from pyjanus.lda.statistics import ClassStatistics
from pyjanus.matrices.blocks import slices
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.simdiag import SINGULAR, joint_diagonalisation, principal_axes
from pyjanus.objects.progress import progress
from pyjanus.plda.model import PLDA, covariances_of
from pyjanus.plda.stats import PldaStats

BLOCK_SPEAKERS = 1024
MAX_ITERATIONS = 1000
CONVERGED = 1e-12
"""An iteration that gains less log likelihood than this, for each speaker and dimension, is the last."""
CRAWLING = 1e-6
"""So is one that gains less than this and nearly as much as the one before: only variances near 0 still move."""
FLOOR = 1e-7
"""Under Kaldi's schedule, the least within-speaker variance in any direction, relative to the coefficients' own."""


class WithinScatter:
    """The scatter about the speakers' means, and what makes it usable when it is singular."""

    def __init__(self, statistics: ClassStatistics) -> None:
        self.dim = statistics.dim
        within = statistics.within_covariance()
        mean = statistics.mean()
        total = np.diag(within) + statistics.counts @ (statistics.means - mean) ** 2 / statistics.weight
        # Rounding leaves a trace of variance in a constant coefficient.
        varies = np.diag(within) > SINGULAR * total + (1e-13 * mean) ** 2
        if not varies.any():
            raise JanusError("no speaker has two different vectors, so nothing shows how a speaker's vectors vary")
        self.rank = int(principal_axes(np.diag(total), within * np.outer(varies, varies))[2].sum())
        self.variances = np.where(varies, np.diag(within), np.diag(within)[varies].mean())
        self.is_singular = self.rank < self.dim

    def report(self, remedy: str) -> None:
        log.warning(
            "the within-speaker scatter is singular (rank %d of %d: too few vectors, or a constant or duplicated"
            " coefficient); %s",
            self.rank,
            self.dim,
            remedy,
        )

    def floored(self, within: Floats) -> Floats:
        units = np.sqrt(np.outer(self.variances, self.variances))
        values, vectors = np.linalg.eigh(within / units)
        lift = vectors * np.sqrt(np.maximum(FLOOR * max(values[-1], 1) - values, 0))
        return within + (lift @ lift.T) * units

    def regularised(self, stats: PldaStats) -> tuple[Floats, float]:
        """The scatter and the weight added to it: where it is singular, a diagonal prior worth `dim` vectors."""
        if not self.is_singular:
            return stats.offset_scatter, 0.0
        freedom = float(stats.weights @ np.maximum(stats.sizes - 1, 0)) or stats.example_weight
        added = self.dim * float(stats.weights.mean())
        self.report(f"the covariance was shrunk {added / (added + freedom):.1%} of the way to its diagonal")
        return stats.offset_scatter + np.diag(self.variances * stats.example_weight / freedom * added), added


class PldaEstimation:
    """Estimates a model from statistics, which need not be sorted."""

    compute_normalizing_transform = staticmethod(PLDA.compute_normalizing_transform)
    _means: Floats
    """Each speaker's mean, less `mean`."""
    _weights: Floats
    _sizes: Floats
    _reported: bool

    def __init__(self, Pldastats: PldaStats) -> None:
        self.stats, self.dim = Pldastats, Pldastats.dim_
        self._start()
        self.reset_per_iter_stats()

    def estimate(self, num_em_iters: int = 10) -> None:
        """Kaldi's schedule: that many iterations from identity covariances."""
        if num_em_iters < 0:
            raise JanusError(f"the number of iterations must be 0 or more, not {num_em_iters}")
        self._start()
        with progress("PLDA training", num_em_iters) as advance:
            for _ in range(num_em_iters):
                self.estimate_one_iter()
                advance(1)

    def converge(self) -> int:
        """Find the most likely model, starting from the data. Returns the number of iterations."""
        self._start()
        scatter, added = self._scatter.regularised(self.stats)
        fit = _ExpandedEM(self._means, self._weights, self._sizes, scatter, self.stats.example_weight + added)
        likelihood, gain = fit.expect(), np.inf
        with progress("PLDA training") as advance:
            for iteration in range(1, MAX_ITERATIONS + 1):
                fit.maximise()
                before, last_gain, likelihood = likelihood, gain, fit.expect()
                gain = likelihood - before
                if gain < CONVERGED or 0.8 * last_gain < gain < CRAWLING:
                    break
                if iteration == MAX_ITERATIONS:
                    log.warning("PLDA training was stopped after %d iterations, just short of convergence", iteration)
                advance(1)
        # A variance below its own sampling error is noise; left near 0, it does worse on new speakers.
        psi = np.maximum(fit.psi, fit.noise * np.sqrt(self.dim / len(self._means)))
        self.within_var, self.between_var = covariances_of(fit.transform @ fit.basis, psi)
        return iteration

    def estimate_one_iter(self) -> None:
        self.reset_per_iter_stats()
        self.get_stats_from_intraclass()
        self.get_stats_from_class_mean()
        self.estimate_from_stats()

    def reset_per_iter_stats(self) -> None:
        self.within_var_stats, self.within_var_count = np.zeros((self.dim, self.dim)), 0.0
        self.between_var_stats, self.between_var_count = np.zeros((self.dim, self.dim)), 0.0

    def get_stats_from_intraclass(self) -> None:
        self.within_var_stats += self.stats.offset_scatter
        self.within_var_count += self.stats.example_weight - self.stats.class_weight

    def get_stats_from_class_mean(self) -> None:
        psi, transform = _diagonalise(self.within_var, self.between_var)
        back = self.within_var @ transform.T
        # All that depends on a speaker's number of vectors is worked out once for each such number.
        sizes, kinds = np.unique(self._sizes[:, 0], return_inverse=True)
        shrink, totals = 1 / (1 + sizes[:, None] * psi), np.bincount(kinds, self._weights[:, 0])
        # Each speaker's mean splits into a residual and a hidden value, which is size * psi times the residual.
        between, within = np.zeros((2, self.dim, self.dim))
        to_residual = shrink * np.sqrt(sizes)[:, None]
        for rows in slices(len(self._means), BLOCK_SPEAKERS):
            residual = self._means[rows] @ transform.T
            residual *= to_residual[kinds[rows]]
            within += _gram(residual, self._weights[rows])
            residual *= np.sqrt(self._sizes[rows])
            between += _gram(residual, self._weights[rows])
        between = between * np.outer(psi, psi) + np.diag(totals @ shrink * psi)
        within += np.diag(totals * sizes @ shrink * psi)
        self.between_var_stats += _symmetric(back @ between @ back.T)
        self.within_var_stats += _symmetric(back @ within @ back.T)
        self.between_var_count += self.stats.class_weight
        self.within_var_count += self.stats.class_weight

    def estimate_from_stats(self) -> None:
        self.within_var = self.within_var_stats / self.within_var_count
        self.between_var = self.between_var_stats / self.between_var_count
        if self._scatter.is_singular:
            self.within_var = self._scatter.floored(self.within_var)
            if not self._reported:
                self._scatter.report("Kaldi's iterations were run with a floor on the variances")
                self._reported = True

    def get_output(self) -> PLDA:
        model = PLDA()
        model.set_covariances(self.mean, self.within_var, self.between_var)
        return model

    def plda_write(self, plda: FilePath) -> None:
        """Save ASV-Subtools' archive of the mean and the two covariances."""
        self.get_output().plda_write(plda)

    def __repr__(self) -> str:
        return f"<PldaEstimation: {self.stats.summary()}>"

    def _start(self) -> None:
        stats = self.stats
        if stats.num_classes < 2:
            raise JanusError(f"training needs at least 2 speakers with data, not {stats.num_classes}")
        self._scatter, self._reported = WithinScatter(stats.statistics), False
        self.mean = stats.sum / stats.class_weight
        self._weights, self._sizes, self._means = stats.weights[:, None], stats.sizes[:, None], stats.means - self.mean
        self.within_var, self.between_var = np.eye(self.dim), np.eye(self.dim)


class _ExpandedEM:
    """EM that also fits the regression of the vectors on the speakers' hidden values (parameter-expanded EM).

    Plain EM all but stops where a between-speaker variance tends to 0; this reaches the same maximum far sooner.
    """

    def __init__(self, means: Floats, weights: Floats, sizes: Floats, scatter: Floats, example_weight: float) -> None:
        self.weights, self.sizes = weights, sizes
        self.example_weight, self.class_weight = example_weight, float(weights.sum())
        within = scatter / max(example_weight - self.class_weight, 0.1 * example_weight)
        spread, self.basis = _diagonalise(within, _gram(means, weights) / self.class_weight)
        self.noise = float(np.vdot(weights, 1 / np.maximum(sizes, 1))) / self.class_weight
        """The variance of a speaker's mean about its hidden value, on average."""
        self.psi, self.transform = np.maximum(spread - self.noise, 0.01 * self.noise), np.eye(len(within))
        # From here on all is in that first basis, which is the same whatever the data's scale.
        self.means, self.scatter = means @ self.basis.T, _symmetric(self.basis @ scatter @ self.basis.T)
        self.total = self.scatter + _gram(self.means, weights * sizes)

    def expect(self) -> float:
        """Infer the hidden values, and return the log likelihood for each speaker and dimension."""
        rotated, self.shrink = self.means @ self.transform.T, 1 / (1 + self.sizes * self.psi)
        self.hidden = rotated * self.shrink * self.sizes
        distance = np.vdot(self.weights, (rotated * self.hidden - np.log(self.shrink)).sum(axis=1))
        distance += np.vdot(self.transform @ self.scatter, self.transform)
        self.hidden *= np.sqrt(self.psi)
        volume = self.example_weight * np.linalg.slogdet(self.transform)[1]
        return float(volume - distance / 2) / (self.class_weight * len(self.psi))

    def maximise(self) -> None:
        counts = self.weights * self.sizes
        cross = self.means.T @ (self.hidden * counts)
        loading = np.linalg.solve(_moment(self.hidden, self.shrink, counts), cross.T).T
        between = loading @ _moment(self.hidden, self.shrink, self.weights) @ loading.T / self.class_weight
        within = (self.total - loading @ cross.T) / self.example_weight
        self.psi, self.transform = _diagonalise(_symmetric(within), _symmetric(between))


def _moment(means: Floats, variances: Floats, weights: Floats) -> Floats:
    """The weighted sum of the second moments of Gaussians with diagonal covariances."""
    moment = _gram(means, weights)
    moment.flat[:: len(moment) + 1] += weights[:, 0] @ variances
    return moment


def _diagonalise(within: Floats, between: Floats) -> tuple[Floats, Floats]:
    psi, transform = joint_diagonalisation(between, within, warn=False)
    return np.maximum(psi, 0), transform


def _gram(rows: Floats, weights: Floats) -> Floats:
    """The weighted sum of the rows' outer products."""
    scaled = rows if (weights == 1).all() else rows * np.sqrt(weights)
    return scaled.T @ scaled


def _symmetric(matrix: Floats) -> Floats:
    return (matrix + matrix.T) / 2
