import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_curve

from pyjanus import JanusError
from pyjanus.plda.scores import Scores

tied = st.lists(st.integers(-3, 3), min_size=1, max_size=15)


def joined(targets, nontargets):
    labels = np.arange(len(targets) + len(nontargets)) < len(targets)
    return (
        np.concatenate([targets, nontargets]).astype(float),
        labels,
        np.where(labels, 1 / len(targets), 1 / len(nontargets)),
    )


@given(tied, tied, st.sampled_from([0.05, 0.5, 0.9]))
def test_every_measure_under_ties(targets, nontargets, prior):
    values, labels, weights = joined(targets, nontargets)
    scores = Scores.from_arrays(values, labels)
    false_alarms, hits, _ = roc_curve(labels, values, drop_intermediate=False)
    steps = np.arange(len(hits))
    crossing = brentq(lambda step: np.interp(step, steps, false_alarms + hits - 1), 0, steps[-1])
    assert scores.eer() == pytest.approx(np.interp(crossing, steps, false_alarms), abs=1e-9)

    def cost(threshold):
        errors = 2 * prior * np.mean(values[labels] < threshold) + (1 - prior) * np.mean(values[~labels] >= threshold)
        return errors / min(2 * prior, 1 - prior)

    assert scores.min_dcf(p_target=prior, c_miss=2) == pytest.approx(min(map(cost, range(-3, 5))))
    assert scores.act_dcf(p_target=prior, c_miss=2) == pytest.approx(cost(np.log((1 - prior) / (2 * prior))))
    best = IsotonicRegression().fit_transform(values, labels, sample_weight=weights).clip(0, 1)
    for ours, posterior in ((scores.cllr(), 1 / (1 + np.exp(-values))), (scores.min_cllr(), best)):
        assert ours == pytest.approx(log_loss(labels, posterior, sample_weight=weights) / np.log(2), abs=1e-9)


def test_scores_that_all_tie_are_chance():
    scores = Scores.from_arrays(np.zeros(100), np.arange(100) < 7)
    assert (scores.eer(), scores.min_dcf(), scores.cllr()) == pytest.approx((0.5, 1, 1))
    assert scores.calibration() == (0, 0)


@pytest.mark.parametrize(("prior", "scale"), [(0.5, 1), (0.01, 1), (0.01, 1e4), (0.5, -1e-3)])
def test_calibration_is_prior_weighted_logistic_regression(prior, scale):
    rng = np.random.default_rng(0)
    values, labels, weights = joined(rng.normal(9, 2, 300), rng.normal(2, 3, 5000))
    fit = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky")
    fit.fit(values[:, None], labels, 1000 * weights * np.where(labels, prior, 1 - prior))
    scores = Scores.from_arrays(values * scale, labels)
    scores.calibrate(scores.calibration(p_target=prior))
    assert scores.scores == pytest.approx(
        fit.decision_function(values[:, None]) - np.log(prior / (1 - prior)), abs=1e-5
    )


def test_separable_scores_get_a_finite_calibration(caplog):
    scale, offset = Scores.from_arrays([1, 2, -1, -2], [1, 1, 0, 0]).calibration()
    assert 0 < scale < 2 and offset == pytest.approx(0) and "softened" in caplog.text


def test_a_calibration_that_overflows_leaves_the_scores():
    scores = Scores.from_arrays([-20, 1, 30], [0, 1, 1])
    with pytest.raises(JanusError, match="would make a score infinite"):
        scores.calibrate((1e308, 0))
    assert (scores.scores.tolist(), scores.eer()) == ([-20, 1, 30], 0)


def test_files_are_matched_by_name_calibrated_and_plotted(janus):
    Path("scores").write_text("a x 2\na y -1\nb x 0.5\nb y 0\nc x 9\n")
    Path("trials").write_text("1 b y\n0 a y\n1 a x\n0 b x\n")
    janus.eval("Scores s scores trials; Scores bare scores; bare calibrate {2 1}; bare write out")
    assert janus.eval("list [s eer] [s minDCF -pTarget 0.5] [s configure -trialN]") == "0.5 0.5 4"
    assert pickle.loads(pickle.dumps(janus["s"])).scores.tolist() == [0, -1, 2, 0.5]
    assert Scores("out").scores.tolist() == [5, -1, 2, 1, 19]
    janus.eval("Scores t scores trials; t calibrate [s calibration]; s det det.svg -with t")
    assert janus["t"].cllr() < janus["s"].cllr()
    assert re.findall(r"(\w): EER 50.00%", Path("det.svg").read_text()) == ["s", "t"]


@pytest.mark.parametrize(
    ("scores", "trials", "message"),
    [
        ("a x 1\n", "a x target\nb x nontarget\n", "trials:2: trial b x has no score in scores"),
        ("a x 1\nb x 1\na x 2\n", "a x target\n", "scores:3: trial a x is repeated"),
        ("a x 1\nb x nan\n", "a x target\n", 'scores:2: "nan" is not a finite number'),
        ("a x 1\n", "a x\n", "no labels"),
    ],
)
def test_bad_files_are_refused_and_the_scores_stay(scores, trials, message):
    Path("scores").write_text(scores)
    Path("trials").write_text(trials)
    held = Scores.from_arrays([1, 0], [1, 0])
    with pytest.raises(JanusError, match=message):
        held.read("scores", "trials")
    assert held.eer() == 0


def test_one_kind_of_trial_is_not_enough():
    Path("scores").write_text("a x 1 target\n")
    with pytest.raises(JanusError, match="1 of 1 are targets"):
        Scores("scores").eer()


def test_scores_are_written_as_printf_writes_them():
    random = np.random.default_rng(0)
    values = [0.0, -0.0, -0.5, -1e-9, 0.99999996, -9.99999996, 1e8 - 2e-8, 1e30, -1e300]
    values += (random.normal(size=2000) * 10 ** random.uniform(-8, 12, 2000)).tolist()
    Scores([(f"100%{number}", "t", value) for number, value in enumerate(values)]).write("out")
    with open("out") as stream:
        assert stream.read() == "".join(f"100%{number} t {value:.7f}\n" for number, value in enumerate(values))
