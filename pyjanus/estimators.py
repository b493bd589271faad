"""LDA and PLDA as scikit-learn estimators, for pipelines, cross-validation and grid searches."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError
from pyjanus.lda.lda import LDA
from pyjanus.matrices.dtypes import Floats
from pyjanus.plda.backend import PldaBackend

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "pyjanus.estimators needs scikit-learn 1.6 or later: pip install '.[sklearn]' in the checkout"
    ) from error


class LDATransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Centres vectors and projects them on the directions that separate their classes best.

    Each output has a within-class variance of 1. `n_components` is by default the number of classes less one, or the
    number of features if that is smaller. After `fit`, `components_` has the directions as rows, `mean_` the mean, and
    `eigenvalues_` the ratio of total to within-class variance along each direction.
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, indices, self.classes_ = _labelled(self, X, y)
        most = min(len(self.classes_) - 1, vectors.shape[1])
        kept = most if self.n_components is None else self.n_components
        if not isinstance(kept, Integral) or not 1 <= int(kept) <= most:
            raise ValueError(
                f"n_components must be from 1 to {most} for {len(self.classes_)} classes and {vectors.shape[1]}"
                f" feature(s), not {kept!r}"
            )
        try:
            lda = LDA().fit(vectors, indices)
            self.components_, self.eigenvalues_ = lda.transform.array[:kept], lda.eigenvalues()[:kept]
        except JanusError as error:
            raise ValueError(str(error)) from None
        self.mean_, self._n_features_out = lda.mean.array, kept
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "components_")
        return (validate_data(self, X, reset=False) - self.mean_) @ self.components_.T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class PLDAClassifier(ClassifierMixin, BaseEstimator):
    """Trains a PLDA model, enrols each class on its own vectors, and picks the most likely, with equal priors.

    `n_iter` runs that many of Kaldi's iterations in place of training to convergence. `normalize_length` is the length
    normalisation of Kaldi's scoring, which suits embeddings of many dimensions and harms data of few. After `fit`,
    `plda_` is the `pyjanus.PLDA`, which also scores speakers that it was not trained on.
    """

    def __init__(self, n_iter: int | None = None, normalize_length: bool = False) -> None:
        self.n_iter, self.normalize_length = n_iter, normalize_length

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, indices, self.classes_ = _labelled(self, X, y)
        plda = PldaBackend()
        plda.normalize_length = self.normalize_length
        try:
            plda.accu_arrays(vectors, indices)
            plda.update(iter=self.n_iter)
        except JanusError as error:
            raise ValueError(str(error)) from None
        stats = plda.stats
        self.plda_, self.means_, self.counts_ = plda, stats.means, stats.sizes
        return self

    def log_likelihood_ratios(self, X: ArrayLike) -> Floats:
        """(vectors, classes): each vector's score against each class, as in speaker verification."""
        check_is_fitted(self, "plda_")
        model, vectors = self.plda_.model, validate_data(self, X, reset=False)
        enrolled = model.transform_ivector(self.means_, self.counts_)
        return model.score_matrix(enrolled, self.counts_, model.transform_ivector(vectors)).T

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-likelihood ratios; for two classes, as scikit-learn has it, the second's less the first's."""
        ratios = self.log_likelihood_ratios(X)
        return ratios[:, 1] - ratios[:, 0] if len(self.classes_) == 2 else ratios

    def predict_proba(self, X: ArrayLike) -> Floats:
        from scipy.special import softmax

        return softmax(self.log_likelihood_ratios(X), axis=1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.log_likelihood_ratios(X).argmax(axis=1)
        return self.classes_[best]


def _labelled(estimator: BaseEstimator, X: ArrayLike, y: ArrayLike) -> tuple[Floats, NDArray[Any], NDArray[Any]]:
    """The checked vectors, the index of each one's class, and the classes."""
    vectors, labels = validate_data(estimator, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2)
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{type(estimator).__name__} needs 2 or more classes, but y has 1 class")
    return vectors, indices, classes
