import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import pyjanus
from pyjanus.demo import make_workspace

ONE_JOB = {"PYJANUS_JOBS": "1"}


def step(run, workspace, name, env=ONE_JOB):
    result = run(workspace / "scripts" / f"{name}.tcl", workspace, env=env)
    assert result.returncode == 0, result.stderr
    return result


def records(workspace, id_file):
    dbase = pyjanus.DBase(workspace / "prepare" / "dbase.dat")
    return [dbase[key] for key in (workspace / "prepare" / id_file).read_text().split()]


def word_error_rate(workspace):
    from rapidfuzz.distance import Levenshtein

    heard = {key: words for key, *words in map(str.split, (workspace / "exp" / "hypotheses").read_text().splitlines())}
    said = {record["utt"]: record["text"].split() for record in records(workspace, "testIDs")}
    assert list(heard) == list(said)
    return 100 * sum(Levenshtein.distance(said[key], heard[key]) for key in said) / sum(map(len, said.values()))


def phone_agreement(workspace, system):
    """The share of the test speakers' frames whose phone is that of the corpus's labels, in percent."""
    system, same = pyjanus.System.load(workspace / "exp" / system), []
    for record in records(workspace, "testIDs"):
        phones = system.align(workspace / "data" / "audio" / record["adc"], record["text"]).phones
        ours = [phone.name for phone in phones for _ in range(phone.first, phone.last + 1)]
        theirs = [
            name.rpartition("-")[0]
            for name in (workspace / "data" / "labels" / record["utt"]).read_text().split()[1::2]
        ]
        same += map(str.__eq__, ours, theirs)
    return 100 * np.mean(same)


def weights(workspace):
    return [file.read_bytes() for file in sorted((workspace / "exp" / "final").glob("*/*-weights"))]


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    """The demo's corpus without labels, a language model or an initial environment, and with two bad utterances."""
    workspace = tmp_path_factory.mktemp("a corpus") / "démo"
    make_workspace(workspace)
    shutil.rmtree(workspace / "data" / "labels")
    shutil.rmtree(workspace / "inienv")
    (workspace / "prepare" / "langmod").unlink(missing_ok=True)
    audio = records(workspace, "trainIDs")[0]["adc"]
    with (workspace / "prepare" / "dbase.dat").open("a") as dbase:
        dbase.write(f"unknown {{{{utt unknown}} {{speaker x}} {{adc {audio}}} {{text [exit]}}}}\n")
        dbase.write("silent {{utt silent} {speaker y} {adc missing.wav} {text SIL}}\n")
    with (workspace / "prepare" / "trainIDs").open("a") as ids:
        ids.write("unknown\r\n\nsilent")
    return workspace


@pytest.fixture(scope="module")
def trained(unlabelled, tmp_path_factory, run):
    workspace = shutil.copytree(unlabelled, tmp_path_factory.mktemp("trained") / "demo")
    return workspace, step(run, workspace, "recipe")


def test_the_recipe_goes_from_audio_to_words(trained):
    workspace, result = trained
    assert word_error_rate(workspace) < 5
    assert f"{word_error_rate(workspace):.2f}" in result.stdout.splitlines()[-1]
    skipped = dict(line.split(" ", 1) for line in (workspace / "exp" / "skipped").read_text().splitlines())
    assert list(skipped) == ["silent", "unknown"] and "[exit]" in skipped["unknown"]


def test_a_killed_recipe_resumes_to_the_same_model_on_any_number_of_cores(unlabelled, trained, tmp_path, run):
    workspace = shutil.copytree(unlabelled, tmp_path / "again")
    command = [sys.executable, "-m", "pyjanus", workspace / "scripts" / "recipe.tcl", workspace]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as first:
        while first.poll() is None and not (workspace / "exp" / "triphone-labels").exists():
            time.sleep(0.01)
        os.killpg(first.pid, signal.SIGKILL)
    assert "6-viterbi-training: done before" in step(run, workspace, "recipe", {"PYJANUS_JOBS": "2"}).stdout
    assert len(weights(workspace)) == 2 and weights(workspace) == weights(trained[0])


def test_test_transcripts_are_used_only_to_score(trained, tmp_path, run):
    workspace = shutil.copytree(trained[0], tmp_path / "blind")
    with pyjanus.Interpreter() as janus:
        janus.call("DBase", "db")
        janus.call("db", "open", workspace / "prepare" / "dbase.dat", "db.idx", "-mode", "rw")
        for record in records(workspace, "testIDs"):
            janus["db"][record["utt"]] = record | {"text": "SOMETHING ELSE"}
    assert step(run, workspace, "recipe").stdout.count("done before") == 5
    assert (workspace / "exp" / "hypotheses").read_text() == (trained[0] / "exp" / "hypotheses").read_text()


def test_a_saved_system_aligns_a_recording_anywhere(trained, tmp_path):
    workspace, _ = trained
    record = records(workspace, "testIDs")[0]
    shutil.copytree(workspace / "exp" / "final", "moved")
    system = pyjanus.System.load("moved")
    audio = workspace / "data" / "audio" / record["adc"]
    alignment = system.align(audio, record["text"].capitalize() + ".")
    assert [word.name for word in alignment.words if not word.optional] == record["text"].split()
    before = set(os.listdir("moved"))
    system.save("moved")
    assert len(os.listdir("moved")) == 2 and before & set(os.listdir("moved")) == {"system"}
    assert pyjanus.System.load("moved").align(audio, alignment.text) == alignment
    soundfile.write("fast.wav", resample_poly(soundfile.read(audio)[0], 3, 1), 48000)
    starts = [
        [word.start for word in each.words if not word.optional]
        for each in (alignment, system.align("fast.wav", record["text"]))
    ]
    np.testing.assert_allclose(*starts, atol=0.03)
    soundfile.write("slow.wav", soundfile.read(audio)[0], 8000)
    with pytest.raises(pyjanus.JanusError, match="8 kHz"):
        system.align("slow.wav", record["text"])


def test_recordings_and_texts_from_the_wild(trained):
    workspace, _ = trained
    system, record = pyjanus.System.load(workspace / "exp" / "final"), records(workspace, "testIDs")[1]
    audio = workspace / "data" / "audio" / record["adc"]

    def spoken(alignment):
        return np.array([(word.start, word.end) for word in alignment.words if not word.optional])

    expected = spoken(system.align(audio, record["text"]))
    padded = np.pad(soundfile.read(audio)[0], 16000)
    soundfile.write("edited.wav", np.column_stack([0 * padded, 2 * padded]), 16000, "FLOAT")
    np.testing.assert_allclose(
        spoken(system.align("edited.wav", record["text"].replace(" ", "-") + " —")), expected + 1, atol=0.021
    )

    first, *others = record["text"].split()
    assert system.align(audio, ["novel", *others]).unknown == ["novel"]
    Path("lexicon").write_text("novel " + " ".join(phone.name for phone in system.hmm.dict[first].phones))
    np.testing.assert_allclose(spoken(system.align(audio, ["novel", *others], lexicon="lexicon")), expected, atol=0.05)
    assert not system.align(audio, ["novel", *others], lexicon="lexicon").unknown


def test_a_front_end_that_cannot_be_saved_is_refused_and_the_old_system_stays(trained, janus):
    workspace, _ = trained
    shutil.copytree(workspace / "exp" / "final", "system")
    janus.eval("System sys system; nameObject fs sys.hmm.amodelSet.senoneSet.featureSet; FMatrix outside 13 16")
    janus.eval("fs setDesc {$fes readADC ADC $arg(ADCFILE); $fes adc2mel MSC ADC 16ms; $fes matmul STATIC MSC outside}")
    before = sorted(os.listdir("system"))
    janus["fs"].eval({"ADCFILE": workspace / "data" / "audio" / records(workspace, "testIDs")[0]["adc"]}, access=False)
    with pytest.raises(pyjanus.JanusError, match="does not work on its own"):
        janus.eval("sys save system")
    assert sorted(os.listdir("system")) == before
    Path("mine").mkdir()
    Path("mine/notes").touch()
    with pytest.raises(pyjanus.JanusError, match="other files"):
        janus.eval("sys save mine")


def test_the_steps_along_the_corpus_labels(tmp_path, run):
    workspace = tmp_path / "demo"
    make_workspace(workspace)
    assert "run 2-first-lda.tcl first" in run(workspace / "scripts" / "3-k-means.tcl", workspace).stderr
    for name in ("1-initial-environment", "2-first-lda", "3-k-means", "4-train-along-labels"):
        step(run, workspace, name)
    for name in ("5-write-labels", "6-viterbi-training", "9-decode"):
        step(run, workspace, name)
    assert phone_agreement(workspace, "viterbi") > 85
    assert word_error_rate(workspace) < 5


def test_polyphone_trees_stand_in_for_the_context_tree(trained, tmp_path, run):
    workspace = shutil.copytree(trained[0], tmp_path / "demo")
    shutil.rmtree(workspace / "exp" / "final")
    shutil.rmtree(workspace / "exp" / "triphones")
    for name in ("7-polyphone-trees", "9-decode"):
        step(run, workspace, name)
    tree = pyjanus.System.load(workspace / "exp" / "triphones").hmm.amodel_set.senone_set.stream[0].tree
    assert tree.context == (1, 1) and not tree.ptree_set and not (workspace / "exp" / "7-context-tree.done").exists()
    assert word_error_rate(workspace) < 5


def test_training_along_labels_after_a_flat_start(tmp_path, run):
    workspace = make_workspace(tmp_path / "demo")
    for name in ("3-flat-start", "4-train-along-labels"):
        assert "skipped" not in step(run, workspace, name).stderr
    assert phone_agreement(workspace, "along-labels") > 85


def test_the_recipe_notices_a_changed_script_whatever_its_folder_is_called(trained, tmp_path, run):
    workspace = shutil.copytree(trained[0], tmp_path / "take [2] {of 3")
    assert step(run, workspace, "recipe").stdout.count("done before") == 5
    (workspace / "scripts" / "3-flat-start.tcl").write_text("error {trained again}")
    assert "trained again" in run(workspace / "scripts" / "recipe.tcl", workspace).stderr


def test_the_recipe_on_real_speech(an4, run):
    (an4 / "scripts").symlink_to(Path(__file__).parents[2] / "scripts")
    step(run, an4, "recipe", env={})
    assert phone_agreement(an4, "viterbi") >= 85
    assert word_error_rate(an4) <= 6.7
