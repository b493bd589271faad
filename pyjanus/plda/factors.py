"""The log-likelihood ratio as a dot product, so that many scores are one matrix product."""

import numpy as np

from pyjanus.matrices.dtypes import Floats


def prediction(psi: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """(gain, variance): a test vector of a speaker enrolled on `counts` utterances has the mean gain * enrolment."""
    return counts * psi / (counts * psi + 1), 1 + psi / (counts * psi + 1)


class ScoreFactors:
    """Extends transformed vectors by a few columns, so that an enrolment's row times a test's row is their score."""

    def __init__(self, psi: Floats, counts: Floats) -> None:
        """`counts` has every number of utterances that an enrolment will have."""
        self.counts, self.dim = np.unique(counts), len(psi)
        gain, variance = prediction(psi, self.counts[:, None])
        self._linear, self._square = gain / variance, -0.5 * gain**2 / variance
        self._constant = 0.5 * np.log((1 + psi) / variance).sum(axis=1)
        # The weights of the test vector's squares depend on the count, but so smoothly that their rank is low.
        by_count, values, by_dim = np.linalg.svd(0.5 / (1 + psi) - 0.5 / variance, full_matrices=False)
        kept = values > 1e-14 * values.max(initial=0)
        self._by_count, self._by_dim = (by_count * values)[:, kept], by_dim[kept]
        self.width = self.dim + 1 + len(self._by_dim)

    def of_enrolments(self, rows: Floats, counts: Floats) -> Floats:
        kind = np.searchsorted(self.counts, counts) if len(self.counts) > 1 else np.zeros(1, int)
        factors = np.empty((len(rows), self.width))
        np.multiply(rows, self._linear[kind], out=factors[:, : self.dim])
        factors[:, self.dim] = self._constant[kind] + np.vecdot(np.square(rows), self._square[kind])
        factors[:, self.dim + 1 :] = self._by_count[kind]
        return factors

    def of_tests(self, rows: Floats) -> Floats:
        return np.hstack([rows, np.ones((len(rows), 1)), np.square(rows) @ self._by_dim.T])
