import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from pyjanus import DBase, FeatureSet, JanusError
from pyjanus.demo import corpus, make_workspace


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return make_workspace(tmp_path_factory.mktemp("demo") / "a folder")


@pytest.fixture
def few_voices(monkeypatch):
    monkeypatch.setattr(corpus, "VOICES", 2)
    monkeypatch.setattr(corpus, "TEST_VOICES", 1)


def utterances(workspace, listing):
    """Each utterance's speaker, frames and labels."""
    db, fs = DBase(workspace / "prepare/dbase.dat"), FeatureSet()
    for key in (workspace / "prepare" / listing).read_text().split():
        fs.read_adc("ADC", workspace / "data/audio" / db[key]["adc"])
        fs.adc2mel("MSC", "ADC", "16ms")
        yield db[key]["speaker"], fs.frames("MSC"), (workspace / "data/labels" / key).read_text().split()[1::2]


@pytest.fixture(scope="module")
def sides(workspace):
    return [list(zip(*utterances(workspace, listing), strict=True)) for listing in ("trainIDs", "testIDs")]


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_voices_are_held_out_and_every_frame_has_a_label(workspace, sides):
    (train, frames, labels), (test, _, _) = sides
    assert len(set(train)) >= 12 and len(set(test)) >= 4 and not set(train) & set(test)
    assert list(map(len, frames)) == list(map(len, labels))
    models = {line.split()[0] for line in (workspace / "inienv/dss-desc").read_text().splitlines() if line[0] != ";"}
    assert set(np.concatenate(labels)) == models


def test_labels_fit_the_sound_and_lda_helps(sides):
    (x, y), (test_x, test_y) = ((np.vstack(frames), np.concatenate(labels)) for _, frames, labels in sides)
    lda = LinearDiscriminantAnalysis().fit(x, y)
    guesses = GaussianNB().fit(lda.transform(x), y).predict(lda.transform(test_x))
    assert GaussianNB().fit(x, y).score(test_x, test_y) + 0.04 < np.mean(guesses == test_y) < 0.8
    loudness, silent = x.mean(axis=1), np.char.startswith(y, "SIL")
    assert max(range(-3, 4), key=lambda lag: -np.roll(loudness, lag)[silent].mean()) == 0


def test_voices_can_be_told_apart(sides):
    (train, train_frames, _), (test, test_frames, _) = sides
    lda = LinearDiscriminantAnalysis().fit([frames.mean(axis=0) for frames in train_frames], train)
    vectors = lda.transform([frames.mean(axis=0) for frames in test_frames])
    distances = np.square(vectors[:, None] - vectors).sum(axis=2) + np.diag(np.full(len(test), np.inf))
    assert np.mean(np.array(test)[distances.argmin(axis=1)] == test) > 0.7


def test_the_reference_script_runs_unchanged(workspace, shared, run):
    step = workspace / "step"
    step.mkdir()
    result = run(shared / "reference/first-lda.tcl", cwd=step)
    assert result.returncode == 0, result.stderr
    assert (step / "lda.bmat").stat().st_size == 16 + 4 * 16 * 16


def test_the_command_runs_twice_in_one_folder(run):
    first, second = run("--demo", "here"), run("--demo", "here")
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert first.stdout == second.stdout
    assert all(word in first.stdout.lower() for word in ("synthetic", "frames", "classes", "eigenvalues", "separation"))


def test_a_second_run_restores_what_is_missing_and_keeps_edits(few_voices, caplog):
    before = contents(make_workspace("here"))
    shutil.rmtree("here/data/labels")
    Path("here/prepare/featdesc").write_text("mine")
    Path("here/notes").write_text("mine too")
    assert contents(make_workspace("here")) == before | {"prepare/featdesc": b"mine", "notes": b"mine too"}
    assert "prepare/featdesc" in caplog.text


def test_an_older_demos_files_are_replaced(few_voices, monkeypatch):
    before = contents(make_workspace("here"))
    monkeypatch.setattr(corpus, "SEED", 1)
    assert contents(make_workspace("here"))["prepare/dbase.dat"] != before["prepare/dbase.dat"]


def test_a_stored_manifest_still_opens(few_voices):
    Path("here/data").mkdir(parents=True)
    shutil.copyfile(Path(__file__).parent.parent / "fixtures/demo/manifest", "here/.pyjanus-demo")
    Path("here/data/README").write_text("old\n")
    assert "synthetic" in (make_workspace("here") / "data/README").read_text()


def test_another_folder_is_never_touched():
    Path("theirs/prepare").mkdir(parents=True)
    Path("theirs/prepare/dict").write_text("theirs")
    with pytest.raises(JanusError, match="something other than the demo"):
        make_workspace("theirs")
    assert contents("theirs") == {"prepare/dict": b"theirs"}
