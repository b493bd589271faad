import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity

from pyjanus import JanusError
from pyjanus.kaldi.arrays import load_array
from pyjanus.kaldi.tables import write_ark
from pyjanus.plda import scoring
from pyjanus.plda.backend import PldaBackend

FIXTURES = Path(__file__).parent.parent / "fixtures" / "plda"


def matrix(table):
    return np.array(list(table.values()), float)


@pytest.fixture
def scored(lab):
    def score(plda, trials="trials", **flags):
        plda.score_trials("test.ark", "test.ark", trials, "out", **flags)
        return lab.read("out")

    return score


@pytest.fixture
def fronted(task):
    plda = PldaBackend()
    plda.train_front("train.ark", "train.utt2spk", lda_dim=5)
    plda.accu_vectors("train.ark", "train.utt2spk")
    plda.update()
    return plda


def test_tcl_trains_and_scores_as_the_python_classes_do(janus, task, model, lab):
    janus.eval("PLDA plda; plda accuVectors ark:train.ark ark:train.utt2spk; plda update -iter 10")
    janus.eval("plda scoreTrials test.ark test.ark trials out")
    assert_allclose(lab.read("out"), lab.scores(model, matrix(task.test)).ravel(), atol=1e-6)
    assert [line.rsplit(" ", 1)[0] for line in Path("out").read_text().splitlines()] == Path(
        "trials"
    ).read_text().splitlines()
    assert janus.eval("list [plda type] [plda.stats configure -numClasses] [plda.front]") == "PLDA 60 {}"
    assert_allclose(np.array(janus.eval("plda.model get psi").split(), float), model.psi)
    first, second = matrix(task.test)[:2].tolist()
    assert float(janus.call("plda", "score", [first], second)) == pytest.approx(lab.read("out")[1], abs=1e-6)


def test_a_speaker_is_one_class_across_calls_files_and_workers(backend, task, caplog):
    items = list(task.train.items())
    first, second, third = PldaBackend(), PldaBackend(), PldaBackend()
    first.accu_vectors(dict(items[0::4]), "train.utt2spk")
    first.accu_vectors(dict(items[1::4][::-1]), "train.utt2spk")
    second.accu_vectors(dict(items[2::4]), "train.utt2spk")
    third.accu_vectors(dict(items[3::4]) | {"stray": np.ones(8)}, "train.utt2spk")
    assert "left out 1 vectors" in caplog.text and "stray" in caplog.text
    second.save_accus("accus")
    first.load_accus("accus")
    first.accumulators()[0].add_statistics(pickle.loads(pickle.dumps(third)).accumulators()[0].take_statistics())
    first.update(iter=10)
    assert_allclose(first.model.between_var, backend.model.between_var)


@pytest.mark.parametrize("front", ["", "plda trainFront train.ark train.utt2spk -ldaDim 5"])
def test_frames_along_a_path_give_the_same_model(janus, task, front):
    janus.eval("FeatureSet fs; CodebookSet cbs fs; DistribSet dss cbs; Path p")
    janus.eval(f"PLDA plda; {front}; plda accuVectors train.ark train.utt2spk; plda update")
    expected = janus["plda"].model.psi
    janus.call("fs", "FMatrix", "FEAT", matrix(task.train))
    janus.eval(f"PLDA plda fs FEAT 8; {front}; plda add unused")
    for name in sorted({key[:8] for key in task.train}):
        janus.eval(f"cbs add {name} FEAT 1 8 DIAGONAL; dss add {name} {name}")
        janus.eval(f"plda add {name}; plda map [dss index {name}] -class {name}")
    Path("labels").write_text("".join(f"{frame} {key[:8]}\n" for frame, key in enumerate(task.train)))
    janus.eval("p readLabels labels dss; plda accu p; plda update")
    assert_allclose(janus["plda"].model.psi, expected, atol=1e-8)


@pytest.mark.parametrize("advantage", [0, 1000])
def test_scattered_and_dense_trials_score_alike(backend, task, lab, scored, monkeypatch, advantage):
    monkeypatch.setattr(scoring, "DENSE_ADVANTAGE", advantage)
    monkeypatch.setattr("pyjanus.plda.trial_files.BLOCK_TRIALS", 130)
    keys, pairs = list(task.test), np.random.default_rng(0).integers(len(task.test), size=(300, 2))
    Path("some").write_text("".join(f"{int(a == b)} {keys[a]} {keys[b]}\n" for a, b in pairs))
    assert_allclose(scored(backend, "some"), lab.scores(backend.model, matrix(task.test))[*pairs.T], atol=1e-6)


def test_enrolment_on_several_vectors(backend, task, lab, scored):
    groups = [group.astype(float) for group in lab.draw(1, 8, (1, 6))]
    means, counts, model = [group.mean(axis=0) for group in groups], list(map(len, groups)), backend.model
    expected = model.score_matrix(
        model.transform_ivector(means, counts), counts, model.transform_ivector(matrix(task.test))
    )
    assert_allclose(scored(backend, "speaker.trials", spk2utt="test.spk2utt"), expected.ravel(), atol=1e-6)
    Path("counts").write_text("".join(f"test{number:03} {count}\n" for number, count in enumerate(counts)))
    table = {f"test{number:03}": mean for number, mean in enumerate(means)}
    backend.score_trials(table, task.test, "speaker.trials", "out", num_utts="counts")
    assert_allclose(lab.read("out"), expected.ravel(), atol=1e-6)
    assert backend.score(groups[0], matrix(task.test)[3]) == pytest.approx(expected[0, 3])


@pytest.mark.parametrize("top_n", [None, 10])
@pytest.mark.parametrize("method", ["plda", "cosine"])
def test_s_norm_and_dense_scores_in_blocks(backend, task, lab, scored, monkeypatch, method, top_n):
    monkeypatch.setattr(scoring, "BLOCK_SCORES", 1)
    vectors, size = matrix(task.test | task.new), len(task.test)
    raw = cosine_similarity(vectors) if method == "cosine" else lab.scores(backend.model, vectors)
    best = np.sort(raw[:size, size:])[:, -(top_n or 0) :]
    by_test = (raw[:size, :size] - best.mean(axis=1)) / best.std(axis=1)
    expected, flags = (by_test + by_test.T) / 2, {"method": method, "cohort": "new.ark", "top_n": top_n}
    assert_allclose(scored(backend, method=method), raw[:size, :size].ravel(), atol=1e-6)
    assert_allclose(scored(backend, **flags), expected.ravel(), atol=1e-6)
    for file, format in (("dense.npy", None), ("dense.npy.gz", None), ("dense.mat", None), ("lines", "lines")):
        backend.score_dense("test.ark", "test.ark", file, format=format, **flags)
    assert_allclose(np.load("dense.npy"), expected, atol=1e-4)
    assert gzip.decompress(Path("dense.npy.gz").read_bytes()) == Path("dense.npy").read_bytes()
    assert_allclose(load_array("dense.mat"), expected, atol=1e-4)
    assert_allclose(lab.read("lines"), expected.ravel(), atol=1e-6)
    assert np.array_equal(np.loadtxt("lines", str)[:, :2], np.loadtxt("trials", str))


def test_the_front_centres_reduces_and_normalises(fronted, task, scored):
    lda = LinearDiscriminantAnalysis(n_components=5).fit(matrix(task.train), [key[:8] for key in task.train])
    expected = cosine_similarity(lda.transform(matrix(task.test)))
    assert_allclose(scored(fronted, method="cosine"), expected.ravel(), atol=1e-6)
    assert_allclose(np.linalg.norm(fronted.front.apply(matrix(task.test)), axis=1), np.sqrt(5))
    fronted.recenter("new.ark")
    assert_allclose(fronted.front.mean, matrix(task.new).mean(axis=0))


def test_the_front_can_be_neither_lost_nor_applied_twice(fronted, task, scored):
    fronted.simple_length_norm = True
    expected, other = scored(fronted), PldaBackend()
    fronted.save("whole")
    other.load("whole")
    assert_allclose(scored(pickle.loads(pickle.dumps(other))), expected)
    for flags in ({"format": "binary"}, {"format": "subtools"}, {"mean": "mean.vec"}):
        with pytest.raises(JanusError, match="cannot hold the front"):
            fronted.save("bare", **flags)
    assert not Path("bare").exists()
    fronted.save("bare", mean="mean.vec", transform="transform.mat")
    other.load("bare", mean="mean.vec", transform="transform.mat")
    assert_allclose(scored(other), expected)
    with pytest.raises(JanusError, match="holds its own front"):
        other.load("whole", mean="mean.vec")
    reduced = {key: fronted.front.apply(vector) for key, vector in task.test.items()}
    with pytest.raises(JanusError, match="5 coefficients but the front takes raw vectors of 8"):
        other.score_trials(reduced, reduced, "trials", "out")
    other.load("bare")
    with pytest.raises(JanusError, match="8 coefficients but the model has 5"):
        scored(other)


def test_statistics_stay_with_their_front(fronted, backend):
    fronted.save_accus("accus")
    same, other = PldaBackend(), PldaBackend()
    same.use_front(fronted.front)
    same.load_accus("accus")
    same.update()
    assert_allclose(same.model.psi, fronted.model.psi)
    other.train_front("new.ark", "new.utt2spk", lda_dim=5)
    fronted.save("whole")
    backend.load("whole")
    for action, message in [
        (lambda: other.load_accus("accus"), "did not come through the front"),
        (lambda: PldaBackend().load_accus("accus"), "fronted class statistics"),
        (lambda: fronted.train_front("new.ark"), "would not fit a new front"),
        (lambda: fronted.interpolate(other), "another front"),
        (backend.update, "run clear first"),
    ]:
        with pytest.raises(JanusError, match=message):
            action()
    backend.clear()
    backend.accu_vectors("train.ark", "train.utt2spk")
    assert backend.dim_n == 5


def test_files_of_format_1_still_open():
    plda = PldaBackend()
    plda.load(FIXTURES / "fronted.plda")
    stored = plda.model.psi
    assert plda.front.puts() == ["center", "transform", "normalize"]
    plda.load_accus(FIXTURES / "fronted.accus")
    plda.update(iter=10)
    assert_allclose(plda.model.psi, stored)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("test.ark test.ark missing out", "missing:3: key nobody is not in test.ark"),
        ("test.ark test.ark trials out -spk2utt test.spk2utt", "trials:1: key test000-0 is not in test.spk2utt"),
        ("new.ark test.ark speaker.trials out -spk2utt test.spk2utt", "key test000-0 is not in new.ark"),
        ("test.ark test.ark trials out -numUtts counts", "key test000-0 is not in counts"),
        ("test.ark short.ark trials out", "short.ark has 7 coefficients but the model has 8"),
        ("test.ark short.ark trials out -method cosine", "short.ark has vectors of 7 but test.ark of 8"),
        ("test.ark nan.ark trials out", "nan.ark: bad has a NaN"),
        ("test.ark twice.ark trials out", "twice.ark: key test000-0 is repeated"),
        ("cut.ark test.ark trials out", "cut.ark: truncated"),
        ("test.ark test.ark trials out -topN 5", "-topN needs -cohort"),
        ("test.ark test.ark trials out -cohort test.ark -topN 500", "cannot keep 500"),
        ("test.ark test.ark trials out -cohort same.ark", "cohort scores of test000-0 are the same"),
        ("test.ark test.ark trials out -spk2utt test.spk2utt -numUtts counts", "does not go with"),
    ],
)
def test_bad_input_is_named_and_leaves_no_output(janus, backend, task, arguments, message):
    Path("missing").write_text("test000-0 test000-0\n\ntest000-0 nobody\n")
    Path("counts").write_text("other 2\n")
    write_ark("short.ark", [(key, vector[:7]) for key, vector in task.test.items()])
    write_ark("nan.ark", (task.test | {"bad": np.full(8, np.nan, np.float32)}).items())
    write_ark("same.ark", [("a", np.ones(8)), ("b", np.ones(8))])
    Path("twice.ark").write_bytes(Path("test.ark").read_bytes() * 2)
    Path("cut.ark").write_bytes(Path("test.ark").read_bytes()[:-3])
    janus["plda"], before = backend, set(Path().iterdir())
    with pytest.raises(JanusError, match=message):
        janus.eval(f"plda scoreTrials {arguments}")
    assert set(Path().iterdir()) == before


def test_a_failed_accumulation_adds_nothing(backend, task):
    Path("cut.ark").write_bytes(Path("new.ark").read_bytes()[:-3])
    for vectors, utt2spk in (
        ("cut.ark", "new.utt2spk"),
        ("new.ark", "test.utt2spk"),
        ({"new000-0": [1]}, "new.utt2spk"),
    ):
        with pytest.raises(JanusError):
            backend.accu_vectors(vectors, utt2spk)
    assert (backend.item_n, backend.count) == (60, len(task.train))
