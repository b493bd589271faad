import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.cluster import KMeans

from pyjanus import DMatrix, FMatrix, FVector, JanusError


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("A get 1 0", "3"),
        ("A set 0 1 0.1; A", "{1 0.1} {3 4}"),
        ("A resize 1 3; A", "{1 2 0}"),
        ("A trans; A", "{1 3} {2 4}"),
        ("A mul A A; A", "{7 10} {15 22}"),
        ("A mulot A {{1 1}}; A", "3 7"),
        ("A mulcoef A A; A", "{1 4} {9 16}"),
        ("A add 2 A -1 {{1 1} {1 1}}; A += A; A", "{2 6} {10 14}"),
        ("list [format %g [A det]] [A minmax]", "-2 {1 4}"),
        ("[DMatrix D] FMatrix A; D inv; A DMatrix D; A", "{-2 1} {1.5 -0.5}"),
        ("FMatrix Z 1 2; Z configure", "{-count 0} {-m 1} {-n 2}"),
        ("FVector v {1 2}; v resize 3; v set 2 5; v += v; v", "2 4 10"),
        ("FVector v 2; v configure -count 3; FVector w v; list [w] [w configure -count]", "{0 0} 3"),
    ],
)
def test_methods(janus, script, result):
    assert janus.eval("FMatrix A {{1 2} {3 4}};" + script) == result


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("A get -1 0", "negative"),
        ("A := {{1 2} {3}}", "row 1: 1 values"),
        ("A mul A {{1 2 3}}", "cannot multiply 2 x 2 by 1 x 3"),
        ("A resize 1000000 1000000", "limit"),
        ("A set 0 0 1e99", "too large"),
        ("A := nosuch", '"nosuch" is neither a number nor an object'),
        ("[DMatrix D {{1 2} {2 4}}] inv", "singular"),
        ("[DMatrix D] simdiag [DMatrix K] A A", "not symmetric"),
        ("A cluster", "not built"),
    ],
)
def test_errors_leave_the_matrix_alone(janus, script, message):
    janus.eval("FMatrix A {{1 2} {3 4}}")
    with pytest.raises(JanusError, match=message):
        janus.eval(script)
    assert janus.eval("A") == "{1 2} {3 4}"


@pytest.mark.parametrize("text", ["{1 2}\n{3 4}", "{{1 2} {3 4}}", "; rows\n1 2\r\n3\t4\r\n"])
def test_a_literal_from_a_file(janus, text):
    Path("m").write_text(text)
    assert janus.eval("[FMatrix A @m] puts") == "{1 2} {3 4}"


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(allow_nan=False, width=32)))
def test_text_and_files_lose_nothing(janus, values):
    janus["A"] = FMatrix(values)
    janus.eval("FMatrix B [A puts]; B bsave b.gz; [FMatrix C] bload b.gz; DMatrix D C; D bsave d; [DMatrix E] bload d")
    assert np.array_equal(janus["E"], values)


def test_janus_layouts_byte_for_byte():
    FMatrix([[1, 2, 3]]).bsave("m")
    FVector([1, 2]).bsave("v")
    assert Path("m").read_bytes() == struct.pack(">4sii4f", b"FMAT", 1, 3, 0, 1, 2, 3)
    assert Path("v").read_bytes() == struct.pack(">4si3f", b"FVEC", 2, 0, 1, 2)
    matrix = FMatrix()
    Path("m").write_bytes(struct.pack(">4sii5f", b"FMAT", -1, 2, 7, 1, 2, 3, 4))
    matrix.bload("m")
    for bad in (
        b"",
        b"FMAT",
        Path("v").read_bytes(),
        Path("m").read_bytes()[:-4],
        struct.pack(">4siif", b"FMAT", 2**30, 2**30, 0),
    ):
        Path("bad").write_bytes(bad)
        with pytest.raises(JanusError, match="^bad: "):
            matrix.bload("bad")
    assert (matrix.array.tolist(), matrix.count) == ([[1, 2], [3, 4]], 7)


def test_matrices_are_arrays():
    matrix = same = FMatrix(np.eye(2))
    view = np.asarray(matrix)
    matrix += 1
    matrix.trans()
    view[0, 1] = 5
    assert matrix is same and (matrix @ [1, 1]).tolist() == [7, 3]


def test_decompositions_multiply_back():
    values = np.random.default_rng(0).normal(size=(5, 3))
    left, singular, right = DMatrix(values), DMatrix(), DMatrix()
    left.svd(singular, right)
    np.testing.assert_allclose(left @ singular @ right.T, values)
    diagonal, vectors = DMatrix(values.T @ values), DMatrix()
    diagonal.eigen(vectors)
    np.testing.assert_allclose(vectors.T @ diagonal @ vectors, values.T @ values)
    np.testing.assert_allclose(diagonal, singular**2)


def test_a_vectors_elements_are_rounded_or_refused(janus):
    assert janus.eval("[SVector s 3] set 0 1.6; s set 1 -32768; s set 2 -2.5; s") == "2 -32768 -2"
    for script, message in (("s set 0 32767.6", "-32768 to 32767"), ("[FVector f 1] set 0 1e39", "too large")):
        with pytest.raises(JanusError, match=message):
            janus.eval(script)


@pytest.mark.parametrize("block_values", [1, 1 << 15])
def test_k_means_matches_scikit_learn(block_values, monkeypatch):
    monkeypatch.setattr("pyjanus.matrices.clustering.BLOCK_VALUES", block_values)
    samples = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    centres, shares = FMatrix(samples[:5]), FVector()
    distortion = centres.neural_gas(samples, max_iter=6, counts=shares)
    oracle = KMeans(5, init=samples[:5], n_init=1, max_iter=6, tol=0).fit(samples)
    np.testing.assert_allclose(centres, oracle.cluster_centers_, atol=1e-5)
    np.testing.assert_allclose(shares, np.bincount(oracle.labels_) / 500, rtol=1e-6)
    assert distortion == pytest.approx(oracle.inertia_ / 500, rel=1e-5)


def test_neural_gas_pulls_by_rank_and_copes_with_few_samples(caplog):
    centres = FMatrix([[0], [10]])
    centres.neural_gas([[1], [9]], max_iter=1, temp_s=1)
    far = np.exp(-1)
    np.testing.assert_allclose(centres.array[:, 0], [(1 + 9 * far) / (1 + far), (9 + far) / (1 + far)], rtol=1e-6)
    centres = FMatrix(4, 1)
    centres.neural_gas([[5], [7]])
    assert set(centres.array[:, 0]) == {5, 7} and "only 2 samples" in caplog.text


def test_a_binary_file_stands_for_a_literal(janus):
    janus.eval("[FMatrix m {{1 2} {3 4}}] bsave m.gz; [FVector v {5 6}] bsave v")
    assert janus.eval("[DMatrix d @m.gz] puts") == "{1 2} {3 4}" and janus.eval("[FVector w @v] puts") == "5 6"
