"""Scoring many trials: listed pairs or all with all, by PLDA or by cosine, plain or normalised against a cohort."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError
from pyjanus.kaldi.vectors import VectorTable
from pyjanus.matrices.blocks import slices
from pyjanus.matrices.dtypes import Floats
from pyjanus.plda.factors import ScoreFactors
from pyjanus.plda.front import Front
from pyjanus.plda.model import PLDA, scale_rows

Similarity = Literal["plda", "cosine"]

BLOCK_SCORES = 1 << 22
BLOCK_TRIALS = 1 << 18
DENSE_ADVANTAGE = 16
"""A score in a matrix product costs this many times less than one whose two rows must be fetched."""


class Enrolments(NamedTuple):
    keys: list[str]
    vectors: NDArray[Any]
    counts: Floats
    """How many utterances each vector is the mean of."""


class TrialScorer:
    """Holds a row for each enrolment and for each test vector, such that their dot product is the raw score."""

    def __init__(self, front: Front, model: PLDA | None, enrol: Enrolments, test: VectorTable) -> None:
        """The vectors are raw. Without a model the score is the cosine."""
        self._front, self._model = front, model
        self._keys = enrol.keys, test.keys
        if model is not None:
            self._factors = ScoreFactors(model.parameters().psi, np.append(enrol.counts, 1))
        self._enrol, self._test = self._rows(enrol.vectors, enrol.counts), self._rows(test.vectors, None)
        self._norms: list[tuple[Floats, Floats]] = []

    def normalise_against(self, cohort: NDArray[Any], top_n: int | None) -> None:
        """S-norm; with `top_n` the adaptive kind, in which each side keeps only its best cohort scores."""
        if len(cohort) < 2 or not (top_n is None or 2 <= top_n <= len(cohort)):
            raise JanusError(f"S-norm needs 2 or more cohort scores, and cannot keep {top_n or 2} of {len(cohort)}")
        self._norms = [
            _cohort_moments(self._enrol, self._rows(cohort, None), top_n, self._keys[0]),
            _cohort_moments(self._test, self._rows(cohort, np.ones(len(cohort))), top_n, self._keys[1]),
        ]

    def pairs(self, enrol: NDArray[Any], test: NDArray[Any]) -> Floats:
        """The scores of enrolment `enrol[i]` against test vector `test[i]`; give up to BLOCK_TRIALS at a time."""
        (enrolled, enrol_row), (tested, test_row) = _distinct(enrol), _distinct(test)
        if len(enrolled) * len(tested) <= DENSE_ADVANTAGE * len(enrol):
            scores = _fill(len(tested), lambda rows: self._test[tested[rows]] @ self._enrol[enrolled].T)
            return self._normalised(scores[test_row, enrol_row], enrol, test)
        # The larger table is read in order, and so few rows are fetched at a time that they stay in the cache.
        order, scores = np.argsort(test if len(tested) > len(enrolled) else enrol), np.empty(len(enrol))
        left, right = enrol[order], test[order]
        scores[order] = _fill(
            len(order), lambda rows: np.vecdot(self._enrol.take(left[rows], 0), self._test.take(right[rows], 0)), 96
        )
        return self._normalised(scores, enrol, test)

    def blocks(self) -> Iterator[Floats]:
        """Yield the enrolments-by-tests matrix, some rows at a time."""
        for rows in slices(len(self._enrol), max(BLOCK_SCORES // len(self._test), 16)):
            yield self._normalised(self._enrol[rows] @ self._test.T, (rows, None), slice(None))

    def _normalised(self, scores: Floats, enrol: Any, test: Any) -> Floats:
        if not self._norms:
            return scores
        (enrol_mean, enrol_deviation), (test_mean, test_deviation) = self._norms
        by_enrol = (scores - enrol_mean[enrol]) / enrol_deviation[enrol]
        return (by_enrol + (scores - test_mean[test]) / test_deviation[test]) / 2

    def _rows(self, vectors: NDArray[Any], counts: Floats | None) -> Floats:
        """Enrolments come with their counts; test vectors have none."""

        def convert(rows: slice) -> Floats:
            fronted = self._front.apply(vectors[rows])
            if self._model is None:
                return scale_rows(fronted.astype(np.float64), 1)
            if counts is None:
                return self._factors.of_tests(self._model.transform_ivector(fronted))
            return self._factors.of_enrolments(self._model.transform_ivector(fronted, counts[rows]), counts[rows])

        return _fill(len(vectors), convert)


def _cohort_moments(side: Floats, cohort: Floats, top_n: int | None, keys: list[str]) -> tuple[Floats, Floats]:
    """The mean and the population deviation of each row's scores against the cohort."""
    if top_n is None:
        # Scores are linear in the cohort's rows, so the cohort's own mean and covariance give their moments.
        root = np.linalg.qr(cohort - cohort.mean(axis=0), mode="r") / np.sqrt(len(cohort))
        mean = side @ cohort.mean(axis=0)
        deviation = _fill(len(side), lambda rows: np.linalg.norm(side[rows] @ root.T, axis=1))
    else:

        def best_moments(rows: slice) -> Floats:
            scores = side[rows] @ cohort.T
            scores.partition(-top_n, axis=1)
            return np.column_stack([scores[:, -top_n:].mean(axis=1), scores[:, -top_n:].std(axis=1)])

        mean, deviation = _fill(len(side), best_moments, max(BLOCK_SCORES // len(cohort), 16)).T
    if (flat := deviation <= 1e-12 * (1 + np.abs(mean))).any():
        raise JanusError(f"all cohort scores of {keys[flat.argmax()]} are the same, so they cannot normalise it")
    return mean, deviation


def _distinct(indices: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """`np.unique` with the inverse, without its sort."""
    used = np.zeros(int(indices.max()) + 1, bool)
    used[indices] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1)[indices]


def _fill(size: int, compute: Callable[[slice], Floats], step: int = 256) -> Floats:
    """Compute an array's rows in blocks, so that the temporaries stay small."""
    result = np.zeros(0)
    for rows in slices(size, step):
        block = compute(rows)
        if not rows.start:
            result = np.empty((size, *block.shape[1:]))
        result[rows] = block
    return result
