"""Detection error rates and calibration. A trial is accepted when its score is at or above the threshold."""

import math
from typing import NamedTuple

import numpy as np

from pyjanus.errors import JanusError, log
from pyjanus.matrices.blocks import slices
from pyjanus.matrices.dtypes import Floats

BLOCK = 1 << 14


class DetectionCosts(NamedTuple):
    """What one unit of each error rate costs, scaled so that the better of always and never accepting costs 1."""

    miss: float
    false_alarm: float

    @classmethod
    def of(cls, p_target: float, c_miss: float, c_fa: float) -> "DetectionCosts":
        check_prior(p_target)
        if not (0 < c_miss < math.inf and 0 < c_fa < math.inf):
            raise JanusError(f"the costs must be positive, not {c_miss:g} and {c_fa:g}")
        miss, false_alarm = c_miss * p_target, c_fa * (1 - p_target)
        return cls(miss / min(miss, false_alarm), false_alarm / min(miss, false_alarm))


def check_prior(p_target: float) -> None:
    if not 0 < p_target < 1:
        raise JanusError(f"the prior of a target must be above 0 and below 1, not {p_target:g}")


def error_curve(targets: Floats, nontargets: Floats) -> tuple[Floats, Floats]:
    """Miss and false-alarm rates at the curve's corners, as the threshold rises. Both inputs are sorted.

    Equal scores are accepted or rejected together, so a tie is one straight, slanting piece.
    """
    values = targets[np.diff(targets, prepend=-np.inf) > 0]

    def rejected(scores: Floats) -> Floats:
        counts = np.column_stack([np.searchsorted(scores, values, "left"), np.searchsorted(scores, values, "right")])
        return np.concatenate([[0], counts.ravel(), [len(scores)]]) / len(scores)

    return rejected(targets), 1 - rejected(nontargets)


def equal_error_rate(misses: Floats, false_alarms: Floats) -> float:
    gap = misses - false_alarms
    after = int((gap >= 0).argmax())
    share = gap[after] / (gap[after] - gap[after - 1])
    return float(misses[after] - share * (misses[after] - misses[after - 1]))


def actual_cost(targets: Floats, nontargets: Floats, costs: DetectionCosts) -> float:
    """The cost of Bayes decisions that take the scores for log-likelihood ratios."""
    threshold = math.log(costs.false_alarm / costs.miss)
    return float(costs.miss * np.mean(targets < threshold) + costs.false_alarm * np.mean(nontargets >= threshold))


def cllr(targets: Floats, nontargets: Floats) -> float:
    misses = sum(_softplus(-targets[block]).sum() for block in slices(len(targets), BLOCK)) / len(targets)
    false_alarms = sum(_softplus(nontargets[block]).sum() for block in slices(len(nontargets), BLOCK)) / len(nontargets)
    return float(misses + false_alarms) / (2 * math.log(2))


def minimum_cllr(misses: Floats, false_alarms: Floats) -> float:
    """Cllr after the best order-preserving calibration, which pools adjacent pieces of the curve."""
    from scipy.optimize import isotonic_regression
    from scipy.special import entr

    targets, weights = np.diff(misses), np.diff(misses) - np.diff(false_alarms)
    targets, weights = targets[weights > 0], weights[weights > 0]
    posterior = np.clip(isotonic_regression(targets / weights, weights=weights).x, 0, 1)
    return float(weights @ (entr(posterior) + entr(1 - posterior))) / (2 * math.log(2))


def logistic_calibration(targets: Floats, nontargets: Floats, p_target: float) -> tuple[float, float]:
    """The (scale, offset) that make the scores the best log-likelihood ratios at that prior, by Newton's method."""
    check_prior(p_target)
    low, high = min(targets.min(), nontargets.min()), max(targets.max(), nontargets.max())
    if low == high:
        return 0.0, 0.0
    doubts = 0.0, 0.0
    if targets.min() >= nontargets.max() or targets.max() <= nontargets.min():
        log.warning("the scores separate the trials perfectly; the labels were softened to keep the scale finite")
        doubts = 1 / (len(targets) + 2), 1 / (len(nontargets) + 2)
    centre, spread = (targets.mean() + nontargets.mean()) / 2, high - low
    classes = [(targets, p_target, 1 - doubts[0]), (nontargets, 1 - p_target, doubts[1])]

    def derivatives(line: Floats) -> tuple[float, Floats, Floats]:
        loss, gradient, hessian = 0.0, np.zeros(2), np.zeros((2, 2))
        for scores, prior, label in classes:
            for block in slices(len(scores), BLOCK):
                x, weight = (scores[block] - centre) / spread, prior / len(scores)
                odds = line[0] * x + line[1]
                softplus = _softplus(odds)
                posterior = np.exp(odds - softplus)
                slope, bend = posterior - label, posterior * (1 - posterior)
                loss += weight * float((softplus - label * odds).sum())
                gradient += weight * np.array([slope @ x, slope.sum()])
                hessian += weight * np.array([[(bend * x) @ x, bend @ x], [bend @ x, bend.sum()]])
        return loss, gradient, hessian

    prior_odds = math.log(p_target / (1 - p_target))
    line = np.array([0.0, prior_odds])
    loss, gradient, hessian = derivatives(line)
    for _ in range(200):
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-30)[0]
        if gradient @ step < 1e-13 * loss:
            line -= step
            break
        while (tried := derivatives(line - step))[0] > loss:
            step /= 2
        line, (loss, gradient, hessian) = line - step, tried
    scale = line[0] / spread
    return float(scale), float(line[1] - prior_odds - scale * centre)


def _softplus(values: Floats) -> Floats:
    """log(1 + exp(x)), faster than `np.logaddexp` has it."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
