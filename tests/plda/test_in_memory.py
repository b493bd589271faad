"""Mappings and arrays in place of files, plda.npz, and a mean that is given twice."""

from pathlib import Path

import numpy as np
import pytest

from pyjanus import JanusError, read_vectors
from pyjanus.plda import PLDA
from pyjanus.plda.backend import PldaBackend
from pyjanus.plda.scores import Scores


def columns(file):
    return [line.split() for line in Path(file).read_text().splitlines()]


def test_every_form_of_training_data_gives_the_files_model(task, backend):
    utt2spk, table = dict(columns("train.utt2spk")), read_vectors("train.ark")
    labels = list(utt2spk.values())
    for given in [
        ("train.ark", utt2spk),
        (task.train, dict(reversed(utt2spk.items()))),
        (table, "train.utt2spk"),
        (table.vectors, labels),
        (table.vectors.tolist(), np.unique(labels, return_inverse=True)[1]),
    ]:
        plda = PldaBackend()
        plda.accu_vectors(*given)
        plda.update(iter=10)
        np.testing.assert_allclose(plda.model.within_var, backend.model.within_var, atol=1e-9)
        np.testing.assert_allclose(plda.model.psi, backend.model.psi)


def test_scores_in_memory_are_those_of_the_files(task, backend, lab):
    spk2utt = {speaker: keys for speaker, *keys in columns("test.spk2utt")}
    backend.score_trials("test.ark", "test.ark", "speaker.trials", "out", spk2utt="test.spk2utt")
    trials = [(speaker, key, key.startswith(speaker)) for speaker, key in columns("speaker.trials")]
    scores = backend.score_trials(task.test, task.test, trials, spk2utt=spk2utt)
    np.testing.assert_allclose(scores.scores, lab.read("out"), atol=1e-7)
    scores.write("again")
    assert columns("again") == columns("out")
    assert scores.eer() == Scores("out", {trial[:2]: trial[2] for trial in reversed(trials)}).eer()
    assert scores.eer() == Scores(columns("out"), trials).eer()

    means = np.array([np.mean([task.test[key] for key in keys], axis=0, dtype=float) for keys in spk2utt.values()])
    counts, tests = [len(keys) for keys in spk2utt.values()], read_vectors("test.ark").vectors
    matrix = backend.score_dense(means, tests, num_utts=counts)
    np.testing.assert_allclose(matrix.ravel(), scores.scores, atol=1e-9)
    by_row = backend.score_trials(means, tests, np.array([[7, 2], [0, 5]]), num_utts=counts)
    np.testing.assert_allclose(by_row.scores, matrix[[7, 0], [2, 5]])


def test_tcl_gets_a_scores_object(backend, janus):
    backend.save("model")
    trial_n = janus.eval("PLDA p; p load model; [p scoreTrials test.ark test.ark trials] configure -trialN")
    assert int(trial_n) == len(columns("trials"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plda, x: plda.accu_vectors(x, [0, 1]), "2 for 3 vectors"),
        (lambda plda, x: plda.accu_vectors(x, [0, 1, 1, 0]), "4 for 3 vectors"),
        (lambda plda, x: plda.accu_vectors(x, {"a": ["0", "1"]}), "one speaker for each"),
        (lambda plda, x: plda.accu_vectors(x, {}), "empty"),
        (lambda plda, x: plda.accu_vectors(x[0], [0]), "a vector in each row"),
        (lambda plda, x: plda.accu_vectors([[1, 2], [3]], [0, 1]), "one size"),
        (lambda plda, x: plda.score_trials(x, x, [(0, 1), (0, 3)]), "trials:1: key 3 is not in"),
        (lambda plda, x: plda.score_trials(x, x, ["01"]), r"trials:0: expected \(enrol, test\)"),
        (lambda plda, x: plda.score_trials(x, x, [(0, 1, 2)]), "not a label"),
        (lambda plda, x: plda.score_dense(x, x, spk2utt={"a": "01"}), "needs a list"),
        (lambda plda, x: plda.score_dense(x, x, num_utts=[1, 0, 1]), "positive"),
        (lambda plda, x: plda.score_dense(x, x, num_utts=[1, 1, 1, 1]), "4 counts"),
        (lambda plda, x: plda.score_dense(x, x, format="npy"), "needs a file"),
        (lambda plda, x: Scores({(0, 1): np.nan}), "not a finite number"),
    ],
)
def test_bad_data_in_memory(backend, call, message):
    with pytest.raises(JanusError, match=message):
        call(backend, np.ones((3, 8)))


def test_plda_npz(backend):
    backend.save("plda.npz")
    backend.model.plda_write("other.npz")
    for file in ("plda.npz", "other.npz"):
        with np.load(file) as stored:
            assert list(stored) == ["mu", "tr", "psi"]
            mu, tr, psi = stored.values()
        np.testing.assert_allclose(tr @ backend.model.between_var @ tr.T, np.diag(psi), atol=1e-9)
    np.savez_compressed("theirs.npz", psi=psi[::-1], tr=tr[::-1], mu=mu)
    backend.save("kaldi.npz", format="binary")
    for file in ("theirs.npz", "kaldi.npz"):
        loaded = PldaBackend()
        loaded.load(file)
        assert loaded.model.pack("binary") == backend.model.pack("binary")

    np.savez("vectors.npz", mu=mu)
    np.savez("pickled.npz", mu=np.array([None]), tr=tr, psi=psi)
    Path("cut.npz").write_bytes(Path("plda.npz").read_bytes()[:300])
    for file, message in (("vectors.npz", "has no tr"), ("pickled.npz", "of numbers"), ("cut.npz", "truncated")):
        with pytest.raises(JanusError, match=f"{file}: .*{message}"):
            PLDA().plda_read(file)
    loaded.load("plda.npz", mean=mu)
    with pytest.raises(JanusError, match="npz format cannot hold the front"):
        loaded.save("plda.npz")


def test_a_mean_beside_a_transform_that_removes_it(backend):
    backend.save("model")
    rng = np.random.default_rng(0)
    mean, linear = rng.normal(size=10), rng.normal(size=(8, 10))
    centring = np.column_stack([linear, -linear @ mean])
    for nearly in (mean, mean + rng.normal(size=10) / 20):
        with pytest.raises(JanusError, match="already removes the given mean.*leave out -mean"):
            backend.load("model", mean=nearly, transform=centring)
    with pytest.raises(JanusError, match="already removes"):
        PldaBackend().load_front(mean=mean, transform=centring)
    for flags in ({"transform": centring}, {"mean": mean, "transform": np.column_stack([linear, np.full(8, 1e-12)])}):
        backend.load("model", normalize=False, **flags)
        np.testing.assert_allclose(backend.front.apply(mean), 0, atol=1e-9)
    backend.load("model", mean=mean, transform=centring, normalize=False, check_mean=False)
    np.testing.assert_allclose(backend.front.apply(mean), -linear @ mean)


def test_det_curves_have_names():
    Path("plda.scores").write_text("a a 2 target\na b 1 nontarget\n")
    read, made = Scores("plda.scores"), Scores.from_arrays([1, 2], [1, 0])
    read.det("default.svg", with_=(made,))
    read.det("named.svg", with_=(made,), names=("_x-vectors", "cosine"))
    assert all(f"{name}: EER" in Path("default.svg").read_text() for name in ("plda.scores", "system 2"))
    assert all(f"{name}: EER" in Path("named.svg").read_text() for name in ("_x-vectors", "cosine"))
    with pytest.raises(JanusError, match="2 names"):
        read.det("wrong.svg", with_=(made,), names=("one",))


def test_names_are_written_as_they_are():
    Scores({("100%s", "é"): 1, ("b", "a%"): -0.25}).write("out")
    assert Path("out").read_text(encoding="utf-8") == "100%s é 1.0000000\nb a% -0.2500000\n"
    for name in ("a b", "", "a\n", "a\0"):
        with pytest.raises(JanusError, match="cannot be written in a column"):
            Scores({(name, "b"): 1}).write("out")
