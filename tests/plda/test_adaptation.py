import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, sqrtm

from pyjanus import JanusError
from pyjanus.plda import PldaUnsupervisedAdaptor
from pyjanus.plda.adaptation import excess
from pyjanus.plda.backend import PldaBackend


def plain_excess(covariance, base):
    values, axes = eigh(covariance, base)
    return base @ axes * np.maximum(values - 1, 0) @ (base @ axes).T


def recoloured(model, task, mean_scale=1.0):
    vectors = np.array(list(task.new.values()), float)
    shift = vectors.mean(axis=0) - model.mean
    covariance = np.cov(vectors.T, bias=True) + mean_scale * np.outer(shift, shift)
    recolour = sqrtm(covariance) @ np.linalg.inv(sqrtm(model.within_var + model.between_var))
    return [recolour @ old @ recolour.T for old in (model.within_var, model.between_var)]


@pytest.mark.parametrize(
    ("flags", "scales"),
    [
        ({"method": "coral"}, None),
        ({"method": "coral+"}, (0.8, 0.8)),
        ({"method": "coral+", "within_scale": 0.1, "between_scale": 0.6, "mean_scale": 0.5}, (0.1, 0.6)),
    ],
)
def test_coral_and_coral_plus(backend, task, flags, scales):
    old, expected = backend.model.covariances()[1:], recoloured(backend.model, task, flags.get("mean_scale", 1))
    if scales:
        expected = [o + scale * plain_excess(new, o) for o, new, scale in zip(old, expected, scales, strict=True)]
    backend.adapt("new.ark", **flags)
    assert_allclose(backend.model.covariances()[1:], expected, atol=1e-9)
    assert_allclose(backend.model.mean, np.mean(list(task.new.values()), axis=0, dtype=float))


@pytest.mark.parametrize(("method", "default"), [("lip", 0.4), ("cip", 0.5), ("lip-reg", 0.4), ("cip-reg", 0.5)])
@pytest.mark.parametrize("weight", [None, 0.9])
def test_interpolation(backend, task, method, default, weight):
    inside, share, aligned = PldaBackend(), weight or default, "cip" in method
    inside.accu_vectors("new.ark", "new.utt2spk")
    inside.update(iter=10)
    outside = recoloured(backend.model, task) if aligned else backend.model.covariances()[1:]
    expected = [
        d + share * plain_excess(o, d) if "reg" in method else share * o + (1 - share) * d
        for o, d in zip(outside, inside.model.covariances()[1:], strict=True)
    ]
    with pytest.raises(JanusError, match="-vectors"):
        backend.interpolate(inside, method=method, vectors=None if aligned else "new.ark")
    backend.interpolate(inside, method=method, weight=weight, vectors="new.ark" if aligned else None)
    assert_allclose(backend.model.covariances()[1:], expected, atol=1e-9)
    assert_allclose(backend.model.mean, inside.model.mean)


def test_the_excess_over_a_singular_covariance_is_the_limit_of_regular_ones():
    rng = np.random.default_rng(0)
    covariance, base = (rows.T @ rows for rows in (rng.normal(size=(3, 6)), rng.normal(size=(2, 6))))
    assert_allclose(excess(covariance, base), plain_excess(covariance, base + 1e-8 * np.eye(6)), atol=1e-5)


@pytest.mark.parametrize("method", ["kaldi", "coral", "coral+"])
def test_few_vectors_adapt_a_model_of_few_speakers(lab, method, caplog):
    model, adaptor = lab.train(lab.draw(0, 4, (9, 9)), None), PldaUnsupervisedAdaptor(method=method)
    adaptor.add_stats(1, lab.draw(1, 1, (3, 3), shifted=True)[0])
    adaptor.update_plda(model)
    assert np.abs(lab.scores(model, lab.draw(2)[0])).max() < 1000
    assert ("only 3 of 8 directions" in caplog.text) == (method == "coral")


def test_weights_count_as_repeats(lab):
    vectors, weights = lab.draw(1, 1, (4, 4))[0], [2, 0, 1, 3]
    weighted, repeated = PldaUnsupervisedAdaptor(), PldaUnsupervisedAdaptor()
    weighted.add_stats(weights, vectors)
    repeated.add_stats(1, np.repeat(vectors, weights, axis=0))
    assert_allclose(weighted.statistics.scatter, repeated.statistics.scatter)


def test_mistakes_are_refused(model):
    with pytest.raises(JanusError, match="takes no within or between scale"):
        PldaUnsupervisedAdaptor(1, 0.3, method="coral")
    with pytest.raises(JanusError, match="0 or more"):
        PldaUnsupervisedAdaptor(1, -0.3)
    adaptor = PldaUnsupervisedAdaptor()
    with pytest.raises(JanusError, match="no adaptation vectors"):
        adaptor.update_plda(model)
    adaptor.add_stats(1, np.ones(3))
    with pytest.raises(JanusError, match="3 coefficients but the model has 8"):
        adaptor.update_plda(model)
