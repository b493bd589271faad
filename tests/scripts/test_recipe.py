"""The recipe's front ends and its accounts of a test, on a small corpus."""

import os
import re
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import pyjanus
from pyjanus.language.arpa import read_arpa

SMALL = ["-monoGaussianN", 200, "-leafN", 70, "-gaussianN", 250, "-ldaDimN", 20]
FBANK = """
$fes readADC ADC $arg(ADCFILE) -offset mean
$fes spectrum POWER ADC 25ms
[FBMatrix bank] mel -N 40 -p [$fes:POWER configure -coeffN] -rate 16000
$fes filterbank BANDS POWER bank
$fes log FEAT BANDS 1 1
"""


@pytest.fixture(scope="module")
def script(run):
    def run_script(name, workspace, *flags, **options):
        result = run(name, workspace, "-jobs", 1, *flags, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_script


def error_rate(output):
    return float(re.search(r"^WER ([\d.]+)%.* OOV [\d.]+%", output, re.M)[1])


def projection(workspace):
    system = pyjanus.System.load(workspace / "exp/final")
    return system.hmm.amodel_set.senone_set.feature_set.norm.projection.array


def change_records(workspace, change):
    with pyjanus.DBase(workspace / "prepare/dbase.dat", mode="rw") as dbase:
        for key, new in change.items():
            dbase[key] = {name: value for name, value in (dbase[key] | new).items() if value is not None}


def write_lexicon(workspace, file):
    """The demo's words, and one that nobody says."""
    dictionary = pyjanus.System.load(workspace / "exp/final").hmm.dict
    words = (workspace / "prepare/vocab").read_text().split()
    lines = [f"{word} {' '.join(phone.name for phone in dictionary[word].phones)}" for word in words]
    Path(file).write_text("\n".join([*lines, "NOVEL " + lines[0].split(" ", 1)[1]]))


@pytest.fixture(scope="module")
def fbank(small_demo, tmp_path_factory, script):
    """Trained on a FEAT of 40 bands with no test list and no language model, from outside the workspace."""
    outside = tmp_path_factory.mktemp("outside")
    workspace = shutil.copytree(small_demo, tmp_path_factory.mktemp("fbank") / "ws")
    (workspace / "prepare/featdesc").write_text(FBANK)
    (workspace / "prepare/langmod").unlink()
    (workspace / "prepare/testIDs").unlink()
    (workspace / "prepare/lexicon").write_text((workspace / "prepare/dict").read_text() + "NOVEL {W AH N}\n")
    output = script("recipe", workspace, *SMALL, cwd=outside, env={"HOME": str(outside), "TMPDIR": str(outside)})
    assert not os.listdir(outside)
    return workspace, output


@pytest.fixture
def trained(fbank, small_demo, tmp_path):
    workspace = shutil.copytree(fbank[0], tmp_path / "trained")
    shutil.copy(small_demo / "prepare/testIDs", workspace / "prepare")
    return workspace


def test_the_models_are_over_the_workspaces_feature_and_have_the_flags_sizes(fbank):
    workspace, output = fbank
    assert "front end: FEAT of prepare/featdesc, 40 coefficients" in output
    assert projection(workspace).shape == (20, 9 * 40)
    models = pyjanus.System.load(workspace / "exp/final").hmm.amodel_set.senone_set.stream[0].distrib_set
    assert len(models) == 70 and 200 < models.codebook_set.gaussian_n <= 250


def test_with_no_test_list_the_system_is_whole_and_its_path_comes_last(fbank):
    workspace, output = fbank
    assert output.endswith(f"{workspace / 'exp/final'}\n")
    system = pyjanus.System.load(workspace / "exp/final")
    assert system.lm.order == 2 and "NOVEL" not in system.hmm.dict
    (lexicon,) = workspace.glob("exp/final/*/lexicon")
    assert b"NOVEL" in pyjanus.system.words.LEXICON_FORMAT.load(lexicon)[1]["names"].tobytes()


def test_the_weight_and_the_penalty_come_from_held_out_or_dev_speakers_and_are_saved(fbank, trained, script):
    def tuning(output):
        (found,) = re.findall(r"weight (\S+), penalty (\S+): WER \S+ on (\d+) utterances", output)
        lm = pyjanus.System.load(trained / "exp/final").lm
        assert (lm.weight, lm.penalty) == tuple(map(float, found[:2]))
        return lm.weight, int(found[2])

    assert tuning(fbank[1])[1] == 8
    tested = (trained / "prepare/testIDs").read_text().split()
    (trained / "prepare/testIDs").write_text("\n".join(tested[10:]))
    (trained / "prepare/devIDs").write_text("\n".join([*tested, "synth01-1"]))
    assert tuning(script("9-decode", trained, "-lmWeight", 21)) == (21, 10)


@pytest.mark.parametrize(("errors_a_step", "penalty"), [(0.5, 40), (2, -20), (10, -40)])
def test_tuning_moves_as_far_as_the_errors_give_reason_to(janus, small_demo, errors_a_step, penalty):
    """The fewest errors in 100 words are at a penalty of -40, which is four steps from the start."""
    janus.source(small_demo / "scripts/tuning.tcl")
    tried = [(35, lp, errors_a_step * abs(lp + 40) / 20) for lp in range(-60, 141, 20)]
    janus.call("set", "tried", sorted(tried, key=lambda each: each[2]))
    janus.eval("array set opt {lmWeight {} lmPenalty {}}; proc lattices args { return $::tried }")
    janus.eval("Lm lm [Vocab voc] -weight 35 -penalty 40")
    assert janus.eval("lrange [bestMove 100] 1 2") == f"35 {penalty}"


def test_a_net_is_trained_on_request_and_does_not_depend_on_the_jobs(fbank, trained, script):
    assert pyjanus.System.load(fbank[0] / "exp/final").adapter.net is None
    nets = []
    for jobs in 1, 2:
        flags = "-netPassN", 2, "-lmWeight", 30, "-lmPenalty", 20, "-jobs", jobs
        script("8-speaker-adaptation", trained, *SMALL, *flags)
        system = pyjanus.System.load(trained / "exp/final")
        nets.append(system.adapter.net.packed()["netLayer0"])
    assert (nets[0] == nets[1]).all() and any(entry.cost for entry in system.hmm.dict.values())


def test_a_cluster_that_loses_a_worker_trains_the_same_system(workspace, script):
    distributed = pytest.importorskip("distributed")
    flags = *SMALL, "-netPassN", 1, "-lmWeight", 30, "-lmPenalty", 20
    other = shutil.copytree(workspace, workspace.with_name("other"))
    script("recipe", workspace, *flags)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:

        def kill_a_busy_worker():
            while not (busy := [each.name for each in cluster.scheduler.workers.values() if each.processing]) or (
                not (other / "exp/triphone-labels").exists()
            ):
                time.sleep(0.002)
            os.kill(cluster.workers[busy[0]].pid, 9)

        killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
        killer.start()
        script("recipe", other, *flags, "-jobs", 4, "-scheduler", cluster.scheduler_address)
        assert not killer.is_alive()
    for name in "final/files-*/cbs0-weights", "final/files-*/dss0-weights", "final/files-*/adapter", "hypotheses":
        here, there = (next((each / "exp").glob(name)).read_bytes() for each in (workspace, other))
        assert here == there, name


def test_records_with_no_speaker_are_trained_on_and_decoded(workspace, script):
    change_records(workspace, {key: {"speaker": None} for key in pyjanus.DBase(workspace / "prepare/dbase.dat")})
    assert error_rate(script("recipe", workspace, *SMALL)) < 15


def test_decoding_names_its_system_and_ignores_file_times(trained, script):
    os.utime(trained / "exp/final/system", (0, 0))
    output = script("9-decode", trained)
    assert f"using {trained / 'exp/final'}\n" in output and error_rate(output) < 15
    assert "16 test utterances: 0 skipped, 0 with no transcript\nWER" in output
    assert f"using {trained / 'exp/viterbi'}\n" in script("9-decode", trained, "-system", "viterbi")


def test_every_run_accounts_for_every_test_utterance(trained, script):
    audio = trained / "data/audio"
    (audio / "synth09-1.wav").rename("away.wav")
    shutil.copyfile(audio / "synth01-1.wav", audio / "synth09-2.wav")
    change_records(trained, {"synth09-3": {"text": None}, "synth09-4": {"text": None}})
    with open(trained / "prepare/testIDs", "a") as ids:
        ids.write("synth02-1\n")
    for _ in range(2):
        output = script("recipe", trained, *SMALL)
        assert "flat start" not in output
        assert re.search(r"17 test utterances: 1 skipped .*, 2 with no transcript\n  2 of them were trained on", output)
        assert "15 utterances)" in output
    assert "synth09-1\n" in (trained / "exp/hypotheses").read_text()
    assert (trained / "exp/test-skipped").read_text().startswith("synth09-1 ")
    os.rename("away.wav", audio / "synth09-1.wav")
    assert "0 skipped" in script("9-decode", trained) and not (trained / "exp/test-skipped").exists()


def test_the_vocabulary_and_the_model_come_from_the_text_and_never_from_the_test(trained, script):
    (trained / "prepare/vocab").unlink()
    spoken = {
        word for record in pyjanus.DBase(trained / "prepare/dbase.dat").values() for word in record["text"].split()
    }
    with open(trained / "prepare/dict", "a") as dictionary:
        dictionary.write("ONLYINTEST {W AH N}\n")
    change_records(trained, {"synth09-1": {"text": "ONLYINTEST"}})
    # The trained system has its own dictionary, so the new word is put there too.
    with pyjanus.Interpreter() as janus:
        janus.call("System", "system", trained / "exp/final")
        janus.eval("system.hmm.dict add ONLYINTEST {W AH N}")
        janus.call("system", "save", trained / "exp/final")
    assert "(1 words)" in script("9-decode", trained)
    assert set(read_arpa(trained / "exp/langmod").words) == spoken | {"<s>", "</s>"}

    some = sorted(spoken)[:5]
    (trained / "prepare/lmtext").write_text(f"{' '.join(some)}\nNOVEL {some[0]} UNHEARDOF\n")
    assert "from prepare/lmtext" in script("9-decode", trained, "-lmOrder", 3)
    lm = pyjanus.System.load(trained / "exp/final").lm
    assert lm.order == 3 and set(lm.vocab.spoken) == {*some, "NOVEL"}


def test_a_description_that_needs_more_is_told_its_flag(workspace, run, script):
    with open(workspace / "prepare/featdesc", "a") as description:
        description.write("$fes lin FEAT MSC $::env(SCALE) 0\n")
    refused = run("recipe", workspace, "-jobs", 1, env={"SCALE": "2"})
    assert refused.returncode == 1 and "Run again with -featureVersion 1" in refused.stderr
    assert "16 coefficients" in script("3-flat-start", workspace, "-featureVersion", 1, env={"SCALE": "2"})


@pytest.mark.parametrize("making", ["%s", "if {![llength [info commands bank]]} { %s }"])
def test_a_description_may_make_its_objects_each_time_or_once(workspace, script, making):
    line = FBANK.splitlines()[3]
    (workspace / "prepare/featdesc").write_text(FBANK.replace(line, making % line))
    script("2-first-lda", workspace)
    assert len((workspace / "exp/ldaEigenvalues").read_text().split()) == 40


def test_wide_embeddings_with_no_audio_are_not_stacked(fbank, small_demo, script):
    """Each embedding is a random mixture of three frames of mel bands, with some noise."""
    random, features = np.random.default_rng(0), pyjanus.FeatureSet()
    mixture = random.normal(size=(48, 768)) / 7
    Path("source").mkdir()
    for key, record in pyjanus.DBase(small_demo / "prepare/dbase.dat").items():
        features.read_adc("ADC", small_demo / "data/audio" / record["adc"])
        features.adc2mel("MSC", "ADC", "16ms")
        frames = np.hstack([np.roll(features.frames("MSC"), shift, axis=0) for shift in (-1, 0, 1)]) @ mixture
        np.save(f"source/{key}.npy", (frames + random.normal(size=frames.shape) * frames.std() / 10).astype("f4"))
        Path(f"source/{key}.txt").write_text(record["text"])
    write_lexicon(fbank[0], "lexicon")
    pyjanus.import_corpus("source", "lexicon", "embedded", speaker_pattern="(.*)-", test_share=0.2)
    output = script("recipe", "embedded", *SMALL)
    assert projection(Path("embedded")).shape == (20, 768) and error_rate(output) < 30


def test_a_corpus_with_labels_and_no_words_is_trained_along_them(small_demo, script):
    data = small_demo / "data"
    pyjanus.import_corpus(data / "audio", "-", "phones", labels=data / "labels", speaker_pattern="(.*)-")
    output = script("recipe", "phones")
    costs = [float(cost) for cost in re.findall(r"cost ([\d.]+) a frame", output)]
    assert costs == sorted(costs, reverse=True) and len(costs) == 4
    assert output.endswith("phones/exp/along-labels\n") and Path("phones/exp/along-labels/system").exists()
    assert script("recipe", "phones").count("done before") == 3
