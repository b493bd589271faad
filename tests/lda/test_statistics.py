import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyjanus.lda.statistics import ClassStatistics


@pytest.mark.parametrize("dim", [3, 70])
@pytest.mark.parametrize("class_n", [2, 300, 70_000])
@pytest.mark.parametrize(("weighted", "in_order"), [(False, True), (False, False), (True, False)])
def test_blocks_add_up_to_the_scatter_about_the_class_means(dim, class_n, weighted, in_order):
    rng = np.random.default_rng(0)
    classes = rng.integers(max(class_n - 9000, 0), class_n, 1500)
    classes = np.sort(classes) if in_order else classes
    vectors, weights = 1e6 + rng.normal(size=(1500, dim)), rng.uniform(0.1, 2, 1500) if weighted else np.ones(1500)
    statistics, before = ClassStatistics.empty(dim), vectors.copy()
    for block in np.split(np.arange(1500), [0, 500, 1000]):
        rows = slice(block.min(initial=1500), block.max(initial=-1) + 1)
        statistics.add(vectors[rows], classes[rows], weights[rows] if weighted else None)
    same = (classes[:, None] == classes) * weights
    means = same @ vectors / same.sum(axis=1, keepdims=True)
    assert_allclose(statistics.counts[classes], same.sum(axis=1))
    assert_allclose(statistics.means[classes], means, rtol=1e-13)
    assert_allclose(statistics.scatter, (vectors - means).T * weights @ (vectors - means), atol=1e-5)
    assert_array_equal(vectors, before)
