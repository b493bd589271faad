import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import FeatureSet, FVector, JanusError

ROWS = np.random.default_rng(1).normal(3, 2, (30000, 5)).astype(np.float32)
"""Several blocks long."""


@pytest.fixture
def small(janus):
    janus.eval("""
        FeatureSet fs; fs FMatrix A {{1 2} {3 4} {0 -8}}; fs FMatrix B {{2 0} {1 2}}; fs FMatrix W {1 1 0}
        fs SVector S {1 -2 30000}; FVector mean; FVector smean
    """)
    return janus


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("fs lin X A 2 1", [[3, 5], [7, 9], [1, -15]]),
        ("fs lin X S 2 0.4", [2, -4, 32767]),
        ("fs preemphasis X S -factor 0.25", [1, -2, 30000]),
        ("fs preemphasis X A -factor 0.5", [[0.5, 1], [2.5, 3], [-1.5, -10]]),
        ("fs log X A 2 0", 2 * np.log10([[1, 2], [3, 4], [1, 1]])),
        ("fs alog X B 3 1", 3 * np.log10([[2.2, 0.2], [1.2, 2.2]])),
        ("fs exp X B 2 0.5", 2 * np.exp([[1, 0], [0.5, 1]])),
        ("fs pow X A 3 2", [[3, 12], [27, 48], [0, 192]]),
        ("fs mul X A A -a 2", [[2, 8], [18, 32], [0, 128]]),
        ("fs mul X A B -div 1 -mode -1", [[0.5, 0], [3, 2]]),
        ("fs mul X B A -mode 1", [[2, 0], [3, 8], [0, 0]]),
        ("fs mul X W A", [[1, 2], [3, 4], [0, 0]]),
        ("fs mul X W W", [[1], [1], [0]]),
        ("fs mul X S S", [1, 4, 32767]),
        ("fs matmul X B fs:A.data", [[2, 6, 0], [5, 11, -16]]),
        ("fs matmul X B {{1 2} {3 4}} -cut 1", [[2], [5]]),
        ("fs split X A 1 1", [[2], [4], [-8]]),
        ("fs cut X A 1 last", [[3, 4], [0, -8]]),
        ("fs cut X A 0 10ms", [[1, 2], [3, 4]]),
        ("fs cut X S 1 1", [-2]),
        ("fs merge X W A W", [[1, 1, 2, 1], [1, 3, 4, 1], [0, 0, -8, 0]]),
        ("fs merge X {W A}", [[1, 1, 2], [1, 3, 4], [0, 0, -8]]),
        ("fs shift X A -delta -20ms", [[0, -8]] * 3),
        ("fs delta X S", [-3, 29999, 30002]),
        ("fs normframe X B -L 1 -add 1", [[1, 0, 2], [1 / 3, 2 / 3, 3]]),
        ("fs normframe Y A -n X", [[5**0.5], [5], [8]]),
        ("fs normframe X W", [[1], [1], [0]]),
        ("fs meansub X B -a 2", [[0.5, -0.5], [-0.5, 0.5]]),
        ("fs meansub X B -a 2 -mean {1 1}", [[1, -1], [0, 1]]),
        ("fs meansub X B -a 2 -mean {1 1} -dev {1 0.5}", [[0.5, -1], [0, 1]]),
        ("fs meansub X B -a 1 -mean {1 1} -smean {5 2}", [[0.5, -1], [0, 1]]),
        ("fs meansub X A -a 1 -weight W", [[-1, -1], [1, 1], [-2, -11]]),
        ("fs meansub X S", [-9999, -10002, 20000]),
        ("fs offset X S -alpha 0.5 -mean 1", [0, -2, 15000]),
    ],
)
def test_methods(small, script, expected):
    small.eval(script)
    fs = small["fs"]
    assert np.shape(fs["X"]) == np.shape(expected)
    np.testing.assert_allclose(fs["X"], expected, rtol=1e-6, atol=1e-7)
    assert not any(np.shares_memory(fs["X"], fs[name]) for name in "ABWS")


@given(st.integers(0, 6), st.integers(-8, 8))
def test_context_repeats_the_edges(length, d):
    def at(offset):
        return ROWS[np.clip(np.arange(length) + offset, 0, length - 1)]

    fs = FeatureSet()
    fs["A"] = at(0)
    fs.shift("S", "A", delta=d)
    fs.delta("D", "A", delta=d)
    fs.adjacent("A", "A", delta=abs(d))
    np.testing.assert_array_equal(fs["S"], at(-d))
    np.testing.assert_array_equal(fs["D"], at(d) - at(-d))
    np.testing.assert_array_equal(fs["A"], np.hstack([at(k) for k in range(-abs(d), abs(d) + 1)]))


def test_meansub_with_a_large_offset_and_a_constant_coefficient(fs):
    rows = ROWS + np.float32(1000)
    rows[:, 2] = 0.1
    fs["A"] = rows
    fs.meansub("X", "A", a=1)
    exact = rows.astype(float)
    np.testing.assert_allclose(fs["X"], (exact - exact.mean(0)) / (exact.std(0) + 1e-6), atol=1e-4)
    assert not fs.frames("X")[:, 2].any()


def test_meansub_accumulates_over_utterances(fs):
    mean, smean = FVector([9.0]), FVector()
    fs["A"], fs["B"] = ROWS[:10], ROWS[10:40]
    fs.meansub("X", "A", up_mean=mean, up_s_mean=smean)
    fs.meansub("X", "B", a=1, up_mean=mean, up_s_mean=smean)
    both = ROWS[:40]
    np.testing.assert_allclose(fs["X"], (both[10:] - both.mean(0)) / both.std(0), atol=1e-5)
    fs.meansub("X", "A", up_mean=mean, useup=False)
    np.testing.assert_allclose(fs["X"], ROWS[:10] - ROWS[:10].mean(0), atol=1e-5)
    assert (mean.count, smean.count) == (50, 40)
    fs["A"].data[0, 0] = np.inf
    with pytest.raises(JanusError, match="left as it was"):
        fs.meansub("X", "A", up_mean=mean)
    assert mean.count == 50 and np.isfinite(mean).all()


@pytest.mark.parametrize("alpha", [0.0, 0.001, 0.3, 1.0])
def test_offset_is_the_recurrence(fs, alpha):
    fs["A"] = rows = ROWS[:7000]
    last, last_square = FVector(), FVector()
    fs.offset("X", "A", alpha=alpha, mean=1, smean=[4] * 5, a=2, mindev=1.2, up_mean=last, up_s_mean=last_square)
    mean, square, expected = 1, 4, []
    for x in rows.astype(float):
        mean, square = alpha * x + (1 - alpha) * mean, alpha * x * x + (1 - alpha) * square
        expected.append((x - mean) / 2 / np.sqrt(np.maximum(square - mean**2, 1.2**2)))
    np.testing.assert_allclose(fs["X"], expected, atol=1e-5)
    np.testing.assert_allclose([last.array, last_square.array], [mean, square], rtol=1e-5)


def test_long_features_are_treated_alike_in_every_block(fs):
    fs["A"] = ROWS
    fs.lin("L", "A", 2, 1)
    fs.mul("M", "A", "L")
    fs.normframe("N", "A")
    np.testing.assert_allclose(fs["M"], ROWS * (2 * ROWS + 1), rtol=1e-6)
    np.testing.assert_allclose(fs["N"], ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("fs mul X A B", "lengths differ, 3 and 2"),
        ("fs mul X A S", "do not fit"),
        ("fs merge X A B", "A has 3 frames but B has 2"),
        ("fs:W configure -shift 5; fs merge X A W", "A advances by 10 ms but W by 5 ms"),
        ("fs matmul X A {{1 2 3}}", "1 x 3 but a frame has 2"),
        ("fs matmul X A {{1 2}} -cut 2", "cannot cut 2 rows"),
        ("fs split X A 1 2", "coefficients 0 to 1"),
        ("fs cut X A 1 3", "not a range within its 3 frames"),
        ("fs cut X A 2 1", "not a range"),
        ("fs adjacent X A -delta 1000000000", "the limit is"),
        ("fs meansub X A -mean {1 2 3}", "-mean has 3 values"),
        ("fs meansub X A -weight B", "-weight needs one coefficient"),
        ("fs lin Z W 0 0; fs meansub X A -weight Z", "-weight is 0"),
        ("fs FMatrix E; fs meansub X E", "empty"),
        ("fs offset X A -alpha 2", "from 0 to 1"),
        ("fs pow X S 1 0.5", "not a number"),
    ],
)
def test_mistakes(small, script, message):
    with pytest.raises(JanusError, match=message):
        small.eval(script)
    assert "X" not in small["fs"]
