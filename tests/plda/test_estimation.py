import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyjanus import JanusError
from pyjanus.kaldi.speaker_lists import read_utt2spk
from pyjanus.kaldi.vectors import read_vectors
from pyjanus.plda import PldaEstimation, PldaStats
from pyjanus.plda.scores import Scores


def textbook_em(groups, weights, iterations):
    means = np.array([group.mean(axis=0, dtype=float) for group in groups])
    centre = weights @ means / weights.sum()
    within = between = np.eye(len(centre))
    for _ in range(iterations):
        within_sum, between_sum = np.zeros((2, *within.shape))
        for group, mean, weight in zip(groups, means, weights, strict=True):
            variance = np.linalg.inv(np.linalg.inv(between) + len(group) * np.linalg.inv(within))
            hidden = len(group) * variance @ np.linalg.solve(within, mean - centre)
            residuals = group - centre - hidden
            between_sum += weight * (variance + np.outer(hidden, hidden))
            within_sum += weight * (len(group) * variance + residuals.T @ residuals)
        within, between = within_sum / (weights @ list(map(len, groups))), between_sum / weights.sum()
    return centre, within, between


def held_out(lab, model, groups):
    speakers = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    pairs = np.triu_indices(len(speakers), 1)
    return Scores.from_arrays(lab.scores(model, np.concatenate(groups))[pairs], (speakers[:, None] == speakers)[pairs])


def test_weighted_iterations_are_the_textbooks(lab):
    groups, weights = lab.draw(0, 700, (1, 7)), np.random.default_rng(0).uniform(0.2, 3, 700)
    estimation = lab.estimation(groups, weights)
    estimation.estimate(7)
    estimation.estimate(3)
    for ours, expected in zip(estimation.get_output().covariances(), textbook_em(groups, weights, 3), strict=True):
        assert_allclose(ours, expected, atol=1e-10)


def test_convergence_reaches_the_limit_of_kaldis_schedule(lab):
    groups, weights = lab.draw(0, 600, (2, 12)), np.random.default_rng(0).uniform(0.2, 3, 600)
    quick, slow = lab.estimation(groups, weights), lab.estimation(groups, weights)
    assert quick.converge() < 40
    slow.estimate(500)
    assert_allclose(lab.scores(quick.get_output(), groups[0]), lab.scores(slow.get_output(), groups[0]), atol=1e-4)


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 1e5])
@pytest.mark.parametrize("speakers", [3, 6, 60])
def test_scaling_the_input_changes_no_converged_score(lab, scale, speakers):
    groups, test = [group.astype(float) for group in lab.draw(0, speakers, (2, 3))], lab.draw(1)[0].astype(float)
    scaled = lab.train([group * scale for group in groups], None)
    assert_allclose(lab.scores(scaled, test * scale), lab.scores(lab.train(groups, None), test), atol=1e-6)


@pytest.mark.parametrize(("speakers", "sizes"), [(400, (2, 9)), (100, (1, 4)), (15, (1, 3))])
def test_held_out_error_is_no_worse_than_after_ten_iterations(lab, speakers, sizes):
    def error(iterations):
        models = [lab.train(lab.draw(seed, speakers, sizes, 24), iterations) for seed in range(3)]
        return np.mean([held_out(lab, model, lab.draw(9, 120, dim=24)).eer() for model in models])

    assert error(None) <= error(10) + 0.001


@pytest.mark.parametrize("iterations", [10, 100, None])
@pytest.mark.parametrize("extra", [lambda x: np.full(len(x), 0.1), lambda x: x[:, 0], lambda x: np.zeros(len(x))])
def test_a_constant_or_duplicated_coefficient_does_no_harm(lab, caplog, iterations, extra):
    groups, test = lab.draw(0, 200, (5, 30)), lab.draw(1, 60)
    widen = lambda sets: [np.column_stack([group, extra(group)]) for group in sets]  # noqa: E731
    error = held_out(lab, lab.train(widen(groups), iterations), widen(test)).eer()
    assert error == pytest.approx(held_out(lab, lab.train(groups, iterations), test).eer(), abs=0.01)
    assert len(caplog.messages) == 1 and "rank 8 of 9" in caplog.text


def test_real_rank_deficient_vectors_train_better_than_by_kaldis_schedule(lab, shared, caplog):
    vectors = read_vectors(shared / "plda/voxceleb/vectors.ark").vectors[:, :256]
    _, speakers, names = read_utt2spk(shared / "plda/voxceleb/utt2spk")
    groups = [vectors[speakers == speaker] for speaker in range(len(names))]
    converged = held_out(lab, lab.train(groups[::2], None), groups[1::2])
    assert len(caplog.messages) == 1 and "shrunk" in caplog.text
    assert converged.eer() < held_out(lab, lab.train(groups[::2], 10), groups[1::2]).eer()


def test_statistics_hold_the_known_sums_and_no_reference_to_the_input():
    stats, group = PldaStats(2), np.array([[1.0, 2], [3, 6]])
    stats.add_samples(2, group)
    group[:] = 0
    stats.add_samples(1, np.array([[5.0], [5]]))
    stats = pickle.loads(pickle.dumps(stats))
    assert (stats.num_classes, stats.num_example, stats.class_weight, stats.example_weight) == (2, 3, 3, 5)
    assert_allclose(stats.sum, [9, 13])
    assert_allclose(stats.offset_scatter, [[4, 8], [8, 16]])
    assert [info.num_example for info in stats.classinfo] == [2, 1]


@pytest.mark.parametrize(
    ("weight", "group", "message"),
    [(1, [[1, 2, 3]], "2 coefficients"), (1, [[1, 2], [np.nan, 0]], "vector 1 has a NaN"), (-1, [[1, 2]], "positive")],
)
def test_bad_samples_are_refused_and_leave_no_trace(weight, group, message):
    stats = PldaStats(2)
    with pytest.raises(JanusError, match=message):
        stats.add_samples(weight, group)
    with pytest.raises(JanusError, match="at least 2 speakers with data, not 0"):
        PldaEstimation(stats)
