import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from pyjanus.estimators import LDATransformer, PLDAClassifier


@pytest.mark.parametrize("estimator", [LDATransformer(), LDATransformer(n_components=1), PLDAClassifier()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_projection_is_scikit_learns_but_for_signs():
    vectors, labels = load_wine(return_X_y=True)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit_transform(vectors, labels)
    ours = LDATransformer().fit_transform(vectors, labels)
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs - theirs.mean(axis=0)), atol=1e-6)
    with pytest.raises(ValueError, match="from 1 to 2 for 3 classes"):
        LDATransformer(3).fit(vectors, labels)


def test_the_ratios_are_those_of_the_gaussian_model():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(12) * 7, np.arange(12) + 2))
    vectors, test = rng.normal(size=(80, 3))[labels] * 2 + rng.normal(size=(len(labels), 3)), rng.normal(size=(5, 3))
    fitted = PLDAClassifier().fit(vectors, labels)
    mean, within, between = fitted.plda_.model.covariances()
    for label, ratios in zip(fitted.classes_, fitted.decision_function(test).T, strict=True):
        own = vectors[labels == label]
        gain = between @ np.linalg.inv(between + within / len(own))
        same = multivariate_normal(mean + gain @ (own.mean(axis=0) - mean), within + between - gain @ between)
        np.testing.assert_allclose(ratios, same.logpdf(test) - multivariate_normal(mean, within + between).logpdf(test))


def test_a_grid_search_over_a_pipeline():
    vectors, labels = load_wine(return_X_y=True)
    pipeline = make_pipeline(LDATransformer(), PLDAClassifier())
    search = GridSearchCV(pipeline, {"ldatransformer__n_components": [1, 2]}, cv=3, error_score="raise")
    search.fit(vectors, np.array(["c", "a", "b"])[labels])
    assert search.best_params_ == {"ldatransformer__n_components": 2}
    assert search.best_score_ > 0.9
