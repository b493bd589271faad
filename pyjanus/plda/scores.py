"""Scored trials with their labels: error rates, calibration and the DET plot."""

import math
import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.kaldi.given_lists import Listing, scores_from, trials_from
from pyjanus.kaldi.speaker_lists import Trials
from pyjanus.matrices.arrays import as_array
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.plda import metrics
from pyjanus.plda.metrics import DetectionCosts
from pyjanus.plda.trial_files import write_trials

DET_TICKS = (0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80)
"""In per cent."""


class Scores(JanusObject):
    """Scored trials with their labels. Error rates are fractions; tied scores are decided together.

    A trial is accepted at or above the threshold, and scores that all tie have an EER of 0.5.
    """

    _sorted: tuple[Floats, Floats] | None
    _file = ""

    def __init__(self, scores: Listing | None = None, trials: Listing | None = None) -> None:
        """
        scores: a file for read
        trials: the labels, as for read
        """
        self._take(np.zeros(0), None, None)
        if scores is not None:
            self.read(scores, trials)

    @classmethod
    def from_arrays(cls, scores: ArrayLike, labels: ArrayLike) -> Self:
        """`labels` is true, or 1, for each target trial."""
        values, truth = as_array(scores, 1).copy(), as_array(labels, 1)
        if len(values) != len(truth) or not np.isin(truth, (0, 1)).all():
            raise JanusError(f"expected a label of 0 or 1 for each of the {len(values)} scores")
        if not np.isfinite(values).all():
            raise JanusError(f"score {np.isfinite(values).argmin()} is a NaN or infinite")
        made = cls()
        made._take(values, truth == 1, None)
        return made

    @classmethod
    def of_trials(cls, trials: Trials, scores: Floats) -> Self:
        made = cls()
        made._take(scores, trials.labels, trials)
        return made

    @property
    def scores(self) -> Floats:
        return self._scores

    @property
    def labels(self) -> NDArray[np.bool_] | None:
        return self._labels

    @property
    @option
    def trial_n(self) -> int:
        """number of trials"""
        return len(self.scores)

    @property
    @option
    def target_n(self) -> int:
        """number of trials labelled as targets"""
        return 0 if self.labels is None else int(np.count_nonzero(self.labels))

    @command
    def read(self, scores: Listing, trials: Listing | None = None) -> None:
        """Replace the contents with a file of scores.

        scores: lines of "enrol test score", which may end in a label
        trials: labelled trials in any order; each must have a score, and other scores are left out
        """
        scored = scores_from(scores)
        assert scored.scores is not None
        if trials is None:
            self._take(scored.scores, scored.labels, scored)
        else:
            labelled = trials_from(trials)
            if labelled.labels is None:
                raise JanusError(f"{labelled.file}: the trials have no labels")
            self._take(_scores_for(labelled, scored, scored.scores), labelled.labels, labelled)
        self._file = scored.file if isinstance(scores, str | os.PathLike) else ""

    @command
    def write(self, file: FilePath) -> None:
        """Write "enrol test score" for each trial."""
        if self._trials is None:
            raise JanusError("scores that were made from bare arrays have no names to write")
        write_trials(file, self._trials, self.scores.__getitem__)

    @command
    def eer(self) -> float:
        """Return the equal error rate: where the curve of misses against false alarms crosses the diagonal."""
        return metrics.equal_error_rate(*self.error_curve())

    @command("minDCF", "minDcf")
    def min_dcf(self, *, p_target: float = 0.01, c_miss: float = 1.0, c_fa: float = 1.0) -> float:
        """Return the normalised detection cost at the best threshold.

        p_target: the prior probability of a target
        c_miss: the cost of a miss
        c_fa: the cost of a false alarm
        """
        costs, (misses, false_alarms) = DetectionCosts.of(p_target, c_miss, c_fa), self.error_curve()
        return float((costs.miss * misses + costs.false_alarm * false_alarms).min())

    @command("actDCF", "actDcf")
    def act_dcf(self, *, p_target: float = 0.01, c_miss: float = 1.0, c_fa: float = 1.0) -> float:
        """Return the normalised detection cost at the Bayes threshold. The flags are minDCF's."""
        return metrics.actual_cost(*self._by_label(), DetectionCosts.of(p_target, c_miss, c_fa))

    @command
    def cllr(self) -> float:
        """Return the log-likelihood-ratio cost in bits: 0 is perfect, and scores of 0 cost 1."""
        return metrics.cllr(*self._by_label())

    @command
    def min_cllr(self) -> float:
        """Return the Cllr that the best order-preserving calibration would reach."""
        return metrics.minimum_cllr(*self.error_curve())

    @command
    def calibration(self, *, p_target: float = 0.5) -> tuple[float, float]:
        """Return the scale and offset that logistic regression finds for these trials, to calibrate others with.

        p_target: the prior at which the scores should be best
        """
        return metrics.logistic_calibration(*self._by_label(), p_target)

    @command
    def calibrate(self, line: tuple[float, ...]) -> None:
        """Replace each score by scale * score + offset.

        line: {scale offset}, as calibration returns them
        """
        if len(line) != 2 or not all(map(math.isfinite, line)):
            raise JanusError("expected a finite scale and offset, as calibration returns them")
        self._sorted = None  # makes room for the new scores
        with np.errstate(over="ignore"):
            scores = self.scores * line[0] + line[1]
        if not np.isfinite(scores).all():
            raise JanusError(f"a scale of {line[0]:g} and an offset of {line[1]:g} would make a score infinite")
        self._take(scores, self.labels, self._trials)

    @command
    def det(
        self, file: FilePath | None = None, *, with_: "tuple[Scores, ...]" = (), names: tuple[str, ...] = ()
    ) -> None:
        """Plot misses against false alarms on normal-deviate axes, in a window or to an image file.

        with_: other Scores, for the same plot
        names: one for each curve, this one first; by default the objects' names, or else their files'
        """
        if isinstance(names, str) or len(names) not in (0, 1 + len(with_)):
            raise JanusError(f"expected a list of {1 + len(with_)} names, one for each curve")
        from scipy.special import ndtri

        from pyjanus.plots.canvas import figure

        curves = [(each, *each.error_curve()) for each in (self, *with_)]
        least = min(1 / each.trial_n for each, _, _ in curves)
        ticks = [tick for tick in DET_TICKS if tick >= min(100 * least, 1)]
        limits = ndtri(np.array([ticks[0], ticks[-1]]) / 100)
        # A tie is a straight piece in rates but a bent one on these axes, so it needs points along it.
        along = 1 / (1 + np.exp(-np.linspace(-14, 14, 1000)))
        with figure(file, (6, 6)) as picture:
            axes, lines = picture.subplots(), []
            for number, (each, misses, false_alarms) in enumerate(curves, 1):
                way = misses - false_alarms
                stops = np.unique(np.concatenate([way, 2 * along - 1]))
                x, y = (ndtri(np.interp(stops, way, rates).clip(1e-12, 1 - 1e-12)) for rates in (false_alarms, misses))
                name = names[number - 1] if names else each.name or each._file or f"system {number}"
                lines += axes.plot(x, y, label=f"{name}: EER {each.eer():.2%}".replace("$", r"\$"))
            axes.plot(limits, limits, ":", color="grey")
            axes.set_xticks(ndtri(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
            axes.set_yticks(ndtri(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
            axes.set(xlim=limits, ylim=limits, xlabel="false alarms (%)", ylabel="misses (%)", aspect="equal")
            axes.grid(alpha=0.3)
            axes.legend(lines, [str(line.get_label()) for line in lines], loc="upper right")

    def error_curve(self) -> tuple[Floats, Floats]:
        """The miss and false-alarm rates at each corner of the DET curve."""
        return metrics.error_curve(*self._by_label())

    def puts(self) -> dict[str, Any]:
        """Return the numbers of trials and, where there are both kinds, the main measures."""
        counts = {"trials": self.trial_n, "targets": self.target_n}
        if not 0 < self.target_n < self.trial_n:
            return counts
        return counts | {"eer": self.eer(), "minDCF": self.min_dcf(), "actDCF": self.act_dcf(), "cllr": self.cllr()}

    def summary(self) -> str:
        return f"{self.trial_n} trials, " + ("no labels" if self.labels is None else f"{self.target_n} targets")

    def _take(self, scores: Floats, labels: NDArray[np.bool_] | None, trials: Trials | None) -> None:
        scores.flags.writeable = False
        self._scores, self._labels = scores, labels
        self._trials = None if trials is None else replace(trials, scores=None)
        self._sorted = None

    def _by_label(self) -> tuple[Floats, Floats]:
        """The targets' scores and the others', each sorted."""
        if self.labels is None:
            raise JanusError("there are no labels: read the scores together with labelled trials")
        if self._sorted is None:
            if not 0 < self.target_n < self.trial_n:
                raise JanusError(f"both kinds of trial are needed, but {self.target_n} of {self.trial_n} are targets")
            self._sorted = self.scores[self.labels], self.scores[~self.labels]
            for scores in self._sorted:
                scores.sort()
        return self._sorted


def _scores_for(wanted: Trials, scored: Trials, scores: Floats) -> Floats:
    """The score of each wanted trial."""
    sides = [
        (wanted.enrol_names, scored.enrol_names, wanted.enrol, scored.enrol),
        (wanted.test_names, scored.test_names, wanted.test, scored.test),
    ]
    if all(names == known and np.array_equal(ours, theirs) for names, known, ours, theirs in sides):
        return scores
    # A pair of names becomes one number. The index past the last stands for a name that has no score.
    asked, offered = np.zeros(len(wanted), np.int64), np.zeros(len(scored), np.int64)
    for names, known, ours, theirs in sides:
        index_of = {name: index for index, name in enumerate(known)}
        asked = asked * (len(known) + 1) + np.array([index_of.get(name, len(known)) for name in names])[ours]
        offered = offered * (len(known) + 1) + theirs
    order = np.argsort(offered)
    offered, scores = offered[order], scores[order]
    if (clash := (offered[1:] == offered[:-1]) & (scores[1:] != scores[:-1])).any():
        trial = int(order[clash.argmax() :][:2].max())
        raise JanusError(f"{scored.place(trial)}: trial {scored.pair(trial)} is repeated with another score")
    # Searching in ascending order stays in the cache.
    order, found = np.argsort(asked), np.empty(len(asked), np.int64)
    found[order] = np.searchsorted(offered, asked[order]).clip(max=len(offered) - 1)
    if (missing := offered[found] != asked).any():
        trial = int(missing.argmax())
        raise JanusError(f"{wanted.place(trial)}: trial {wanted.pair(trial)} has no score in {scored.file}")
    return scores[found]
