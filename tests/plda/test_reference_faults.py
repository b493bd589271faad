"""Sixteen faults of ASV-Subtools' `plda_base`, whose class names we share. Each test shows one to be absent."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from pyjanus import JanusError
from pyjanus.kaldi.tables import write_ark
from pyjanus.plda import PLDA, PldaEstimation, PldaStats, PldaUnsupervisedAdaptor


def adapt(model, vectors):
    adaptor = PldaUnsupervisedAdaptor()
    for vector in vectors:
        adaptor.add_stats(1, vector)
    adaptor.update_plda(model)


def test_01_the_package_imports_with_the_known_names_and_argument_order():
    code = "import sys, pyjanus.plda; assert not {'tkinter', 'scipy', 'kaldi_io'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    for function, names in {
        PldaStats.add_samples: "weight group",
        PLDA.__init__: "normalize_length simple_length_norm",
        PLDA.transform_ivector: "ivector num_example",
        PLDA.log_likelihood_ratio: "transform_train_ivector num_utts transform_test_ivector",
        PldaEstimation.estimate: "num_em_iters",
        PldaUnsupervisedAdaptor.__init__: "mean_diff_scale within_covar_scale between_covar_scale method",
        PldaUnsupervisedAdaptor.add_stats: "weight ivector",
    }.items():
        assert list(inspect.signature(function).parameters)[1:] == names.split()


@pytest.mark.parametrize("count", [1, 3])
def test_02_a_fresh_model_scores_flat_vectors_as_the_joint_gaussian_does(model, lab, count):
    model.normalize_length = False
    *enrolled, test = lab.draw(5, 1, (count + 1, count + 1))[0].astype(float)
    enrol = model.transform_ivector(np.mean(enrolled, axis=0), count)
    assert enrol.shape == (8,)

    def one_speaker(vectors):
        n = len(vectors)
        covariance = np.kron(np.eye(n), model.within_var) + np.kron(np.ones((n, n)), model.between_var)
        return multivariate_normal(np.tile(model.mean, n), covariance).logpdf(np.ravel(vectors))

    expected = one_speaker([*enrolled, test]) - one_speaker(enrolled) - one_speaker([test])
    assert model.log_likelihood_ratio(enrol, count, model.transform_ivector(test, 1)) == pytest.approx(expected)


@pytest.mark.parametrize("simple", [False, True])
def test_03_a_column_is_normalised_to_the_full_length(model, simple):
    model.simple_length_norm = simple
    column = model.transform_ivector(np.arange(8.0)[:, None], 2)
    assert column.shape == (8, 1) and model.dim == 8
    assert (column[:, 0] ** 2 / (1 if simple else model.psi + 1 / 2)).sum() == pytest.approx(8)
    assert_allclose(column[:, 0], model.transform_ivector(np.arange(8.0), 2))


def test_04_smoothing_adds_a_share_of_the_between_covariance(model):
    within, between = model.within_var, model.between_var
    model.smooth_within_class_covariance(0.3)
    assert_allclose(model.within_var, within + 0.3 * between, atol=1e-10)
    assert_allclose(model.between_var, between, atol=1e-10)


def test_05_the_dimension_is_known_straight_after_training(model):
    psi = model.psi
    assert model.dim == 8
    model.smooth_within_class_covariance(1.0)
    assert_allclose(model.psi, psi / (1 + psi))


def test_06_the_offset_follows_adaptation(model, lab):
    vectors = np.concatenate(lab.draw(1, shifted=True)).astype(float)
    adapt(model, vectors)
    model.normalize_length = False
    assert_allclose(model.transform_ivector(vectors.mean(axis=0), 1), 0, atol=1e-10)
    assert_allclose(model.offset, -model.transform @ vectors.mean(axis=0))


def test_07_few_vectors_and_tied_eigenvalues_give_a_real_right_model():
    model = PLDA()
    model.set_covariances(np.zeros(20), np.eye(20), 2 * np.eye(20))
    vectors = 10 * np.random.default_rng(0).normal(size=(3, 20))
    adapt(model, vectors)
    values, axes = np.linalg.eigh(vectors.T @ vectors / 3)
    extra = axes * np.maximum(values - 3, 0) @ axes.T
    assert model.transform.dtype == model.psi.dtype == np.float64
    assert_allclose(model.transform @ (np.eye(20) + 0.3 * extra) @ model.transform.T, np.eye(20), atol=1e-9)
    assert_allclose(model.transform @ (2 * np.eye(20) + 0.7 * extra) @ model.transform.T, np.diag(model.psi), atol=1e-9)


def test_08_psi_descends_on_every_route(model, lab):
    def write_ascending_and_read():
        model.transform, model.psi = model.transform[::-1], model.psi[::-1]
        model.plda_trans_write("text")
        model.plda_read("text")

    for step in (
        lambda: None,
        lambda: adapt(model, np.concatenate(lab.draw(1, shifted=True))),
        lambda: model.smooth_within_class_covariance(0.5),
        lambda: (model.plda_write("ori"), model.plda_read("ori")),
        write_ascending_and_read,
    ):
        step()
        assert (np.diff(model.psi) < 0).all()


def test_09_no_array_of_the_caller_changes(model, lab):
    groups = [group.astype(float) for group in lab.draw(1, shifted=True)]
    held = [model.transform, model.psi, model.mean, *groups]
    before = [array.copy() for array in held]
    lab.train(groups)
    adapt(model, groups)
    model.smooth_within_class_covariance(0.5)
    model.transform_ivector(groups[0], 1)
    model.score_matrix(groups[0], 2, groups[1])
    model.get_normalization_factor(groups[0], 1)
    for array, copy in zip(held, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize("shape", [(8,), (8, 1)])
def test_10_a_flat_mean_and_a_column_adapt_alike(model, lab, shape):
    vectors = np.concatenate(lab.draw(1, shifted=True)).astype(float)
    shift, total = vectors.mean(axis=0) - model.mean, model.within_var + model.between_var
    covariance, root = np.cov(vectors.T, bias=True) + np.outer(shift, shift), np.linalg.cholesky(total)
    ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariance).T))
    model.mean = model.mean.reshape(shape)
    adapt(model, [vector.reshape(shape) for vector in vectors])
    assert_allclose(model.within_var + model.between_var, root @ axes * np.maximum(ratios, 1) @ (root @ axes).T)


def test_11_get_output_keeps_adaptation_and_smoothing(model, lab):
    model.plda_write("ori")
    model.plda_read("ori")
    vectors = np.concatenate(lab.draw(1, shifted=True))
    first = lab.scores(model, vectors[:9])
    adapt(model, vectors)
    model.smooth_within_class_covariance(0.2)
    changed = lab.scores(model, vectors[:9])
    model.within_var = model.within_var
    model.get_output()
    assert_allclose(lab.scores(model, vectors[:9]), changed, atol=1e-9)
    assert np.abs(changed - first).max() > 1


def test_12_a_large_offset_in_float32_costs_no_precision(lab):
    groups = [(group * 1024).round() / 1024 for group in lab.draw(0)]
    moved = [group + np.float32(1000) for group in groups]
    assert moved[0].dtype == np.float32
    assert_allclose(lab.train(moved).psi, lab.train(groups).psi, rtol=1e-9)


def test_13_every_format_is_read_and_an_unknown_key_is_refused(model):
    for format in ("binary", "text", "subtools"):
        model.plda_write(format, format)
    model.plda_trans_write("own")
    arrays = {"between_var": model.between_var.ravel(), "within_var": model.within_var.ravel(), "mean": model.mean}
    write_ark("ark,t:reordered", arrays.items())
    for file in ("binary", "text", "subtools", "own", "reordered"):
        loaded = PLDA()
        loaded.plda_read(file)
        assert_allclose(loaded.between_var, model.between_var, atol=1e-5 if file == "text" else 1e-11)
    write_ark("extra", (arrays | {"psi": np.ones(64)}).items())
    with pytest.raises(JanusError, match='extra: .* key "psi"'):
        loaded.plda_read("extra")


def test_14_unsorted_statistics_train_and_em_can_be_stepped(model, lab):
    by_hand = lab.estimation(lab.draw(0))
    assert not by_hand.stats.is_sorted()
    for _ in range(10):
        by_hand.estimate_one_iter()
    assert_allclose(by_hand.get_output().offset, model.offset)
    by_hand.stats.sort()
    assert by_hand.stats.is_sorted()
    by_hand.estimate(10)
    assert_allclose(by_hand.get_output().psi, model.psi)


def test_15_bad_data_is_refused_or_repaired_with_a_message(model, lab, caplog):
    with pytest.raises(JanusError, match="no speaker has two different vectors"):
        lab.estimation(lab.draw(0, sizes=(1, 1)))
    with pytest.raises(JanusError, match="at least one vector"):
        PldaStats(8).add_samples(1, np.zeros((0, 8)))
    with pytest.raises(JanusError, match="between 0 and 1, not -0.1"):
        model.smooth_within_class_covariance(-0.1)
    for iterations in (10, 200, None):
        caplog.clear()
        few = lab.train(lab.draw(0, 3, (2, 2)), iterations)
        assert np.isfinite(lab.scores(few, lab.draw(1)[0])).all()
        assert len(caplog.messages) == 1 and "rank 3 of 8" in caplog.text


def test_16_the_work_done_in_python_does_not_grow_with_speakers_or_dimensions(lab):
    def steps(speakers, dim):
        estimation, events = lab.estimation(lab.draw(0, speakers, dim=dim)), []

        def trace(frame, event, argument):
            events.append(event)
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            estimation.estimate(3)
            estimation.get_output().log_likelihood_ratio(np.ones(dim), 1, np.ones(dim))
        finally:
            sys.settrace(previous)
        return len(events)

    assert steps(500, 64) <= steps(20, 4) + 20
