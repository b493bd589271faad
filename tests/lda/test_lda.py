from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pyjanus import LDA, FMatrix, JanusError
from tests.tasks import bind, toy_task


def classes(count=9000, dim=5, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(7, size=count)
    return random.normal(size=(count, dim)) @ random.normal(size=(dim, dim)) + random.normal(size=(7, dim))[
        labels
    ], labels


@pytest.mark.parametrize("offset", [0, 1e7])
def test_matches_scikit_learn_and_its_defining_properties(offset):
    vectors, labels = classes()
    lda = LDA().fit(vectors + offset, labels)
    oracle = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels)
    np.testing.assert_allclose(lda.matrix_w, oracle.covariance_, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(lda.matrix_t, np.cov(vectors.T, bias=True), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(np.abs(lda.transform), np.abs(oracle.scalings_.T), rtol=1e-4, atol=1e-6)
    transform = np.asarray(lda.transform)
    np.testing.assert_allclose(transform @ lda.matrix_w @ transform.T, np.eye(5), atol=1e-8)
    np.testing.assert_allclose(np.cov(lda.project(vectors).T, bias=True), np.diag(lda.eigenvalues()), atol=1e-5)
    assert (transform.max(axis=1) == np.abs(transform).max(axis=1)).all()


def test_gammas_several_items_and_skipped_frames(janus):
    task = toy_task()
    bind(janus, task)
    task.fs["X"] = frames = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    janus.eval(
        "LDA lda fs X 3; foreach c {a b empty} {lda add $c}; lda map 0 -class a; lda map 1 -class b; lda map 2 -class b"
    )
    janus.eval("p make sns -from 0 -to 4")
    for frame, senone, gamma in [(0, 0, 2), (1, 0, 1), (1, 1, 3), (2, 2, 1), (3, 7, 1)]:
        janus.eval(f"p.itemList({frame}) add 1 -senoneX {senone} -gamma {gamma}")
    janus.eval("lda accu p; lda update; lda saveCounts counts; makeArray n [readText counts]")
    expected = LDA().fit(frames[[0, 0, 1, 1, 1, 1, 2]], "aaabbbb")
    np.testing.assert_allclose(janus["lda.matrixW"], expected.matrix_w, atol=1e-12)
    np.testing.assert_allclose(janus["lda:b.mean"], frames[[1, 1, 1, 2]].mean(axis=0), atol=1e-6)
    assert (
        janus.eval("list $n(a) $n(b) $n(empty) [lda configure -unlabelledN] [lda configure -unmappedN] [lda map 2]")
        == "3 4 0 1 1 b"
    )
    task.fs["X"] = frames[:2]
    with pytest.raises(JanusError, match='lda accu: the path has 5 frames but feature X has 2; was "fs eval" run'):
        janus.eval("lda accu p")
    task.fs["X"] = frames * np.nan
    with pytest.raises(JanusError, match="NaN"):
        janus.eval("lda accu p")
    with pytest.raises(JanusError, match="no data"):
        janus.eval("lda clear; lda update")


@pytest.mark.parametrize("halves", [("accus",), ("means", "scatter")])
def test_saved_statistics_add_up(halves):
    vectors, labels = classes()
    total = LDA()
    for part in np.array_split(np.argsort(vectors[:, 0]), 3):
        lda = LDA()
        lda.accu_arrays(vectors[part], labels[part])
        for half in halves:
            getattr(lda, f"save_{half}")(half)
            getattr(total, f"load_{half}")(half)
    total.update()
    np.testing.assert_allclose(total.matrix_w, LDA().fit(vectors, labels).matrix_w, rtol=1e-10)
    if len(halves) == 2:
        total.load_means("means")
        with pytest.raises(JanusError, match="loadScatter is missing"):
            total.update()


@pytest.mark.parametrize("column", [lambda x: np.full(len(x), 3.0), lambda x: x[:, 1], lambda x: x[:, 0] - x[:, 2]])
def test_singular_scatter_gives_the_transform_of_the_other_coefficients(column, caplog):
    vectors, labels = classes()
    padded = np.column_stack([vectors, column(vectors)]).astype(np.float32)
    lda, plain = LDA().fit(padded, labels), LDA().fit(vectors, labels)
    np.testing.assert_allclose(lda.eigenvalues(), [*plain.eigenvalues(), 0], atol=1e-4)
    np.testing.assert_allclose(np.abs(lda.project(padded, 3)), np.abs(plain.project(vectors, 3)), atol=1e-2)
    assert len(caplog.records) == 1 and "singular" in caplog.text


def test_the_transform_follows_an_edit_of_the_covariances():
    lda = LDA().fit(*classes())
    before = lda.eigenvalues()
    lda.matrix_w.array[:] *= 2
    np.testing.assert_allclose(lda.eigenvalues(), before / 2)


def test_too_few_frames_give_a_finite_transform():
    lda = LDA().fit(*classes(count=12, dim=20))
    assert np.isfinite(lda.transform).all() and lda.eigenvalues()[0] > 1


def test_the_tutorials_script_runs_unchanged_on_real_speech(an4, shared, run):
    script = shared / "reference" / "first-lda.tcl"
    Path("both.tcl").write_text(f"source {{{script}}}\nputs [lda eigenvalues]\nputs [lda configure -count]")
    result = run("both.tcl")
    assert result.returncode == 0, result.stderr
    eigenvalues, count = result.stdout.splitlines()
    np.testing.assert_allclose(np.array(eigenvalues.split(), float)[:5], [3.84, 3.41, 2.44, 1.59, 1.39], atol=0.01)
    assert count == "217230"
    assert run(Path(__file__).parents[2] / "scripts" / "2-first-lda.tcl", an4).returncode == 0
    looped, bulk = FMatrix(), FMatrix()
    looped.bload("lda.bmat")
    bulk.bload(an4 / "exp" / "lda.bmat")
    np.testing.assert_allclose(looped, bulk, atol=1e-5)
