import csv
import os
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import pyjanus
from pyjanus.labels.textgrid import read_interval_tiers
from tests.tasks import bind, speak, toy_task


def lay_out(utterances):
    for each in utterances:
        os.makedirs(f"corpus/{each.speaker}", exist_ok=True)
        shutil.copy(each.file, f"corpus/{each.speaker}")
        Path(f"corpus/{each.speaker}/{each.key}.txt").write_text(" ".join(each.words))
    return [Path("corpus", each.speaker, each.key) for each in utterances]


def report(folder="out"):
    with open(f"{folder}/report.tsv") as lines:
        return {row["utterance"]: row for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)}


def labels(file):
    return [label for *_, label in textgrid.openTextgrid(str(file), False).getTier("words").entries]


def test_every_recording_that_can_be_read_gets_a_textgrid(demo, run):
    stems, words = lay_out(demo.utterances[:16]), demo.utterances[0].words
    spelt = [f'"{words[0].lower()},"', "Zoë", *words[2:]]
    stems[0].with_suffix(".txt").write_text(" ".join(spelt))
    stems[1].with_suffix(".wav").write_bytes(b"RIFF")
    soundfile.write(stems[2].with_suffix(".wav"), np.zeros(8000), 16000)
    stems[3].with_suffix(".txt").unlink()
    stems[4].with_suffix(".wav").unlink()
    stems[5].with_suffix(".txt").write_text("ONE " * 500)
    result = run("align", demo.folder, "corpus", "out", "-jobs", 1)
    assert result.returncode == 0 and "aligned 12 of 16" in result.stdout and stems[1].name in result.stderr
    rows, keys = report(), [stem.name for stem in stems]
    assert list(rows)[:5] == keys[1:6] and rows[keys[0]]["unknown_words"] == "Zoë"
    assert "silent" in rows[keys[2]]["problem"] and len(rows[keys[5]]["unspoken_words"].split()) > 490
    assert {file.stem for file in Path("out").glob("*.TextGrid")} == set(keys) - {keys[1], keys[4]}
    assert labels(f"out/{keys[0]}.TextGrid") == spelt
    assert labels(f"out/{keys[3]}.TextGrid") == ["<untranscribed>"]


def test_a_textgrid_that_was_corrected_by_hand_is_kept(demo, system):
    stems = lay_out(demo.utterances[:2])
    edited, stale = (Path("out", stem.name + ".TextGrid") for stem in stems)
    for _ in range(2):
        pyjanus.align_corpus(system, "corpus", "out", jobs=1)
    edited.write_text("corrected")
    with pytest.raises(pyjanus.JanusError, match="-channel"):
        pyjanus.align_corpus(system, "corpus", "out", channel=0)
    assert edited.read_text() == "corrected" and len(os.listdir("out")) == 3
    stems[1].with_suffix(".wav").write_bytes(b"RIFF")
    pyjanus.align_corpus(system, "corpus", "out", jobs=1)
    assert labels(edited) == demo.utterances[0].words and Path(f"{edited}.1").read_text() == "corrected"
    assert set(os.listdir("out")) == {edited.name, f"{edited.name}.1", f"{stale.name}.1", "report.tsv"}


def test_swapped_transcripts_come_out_on_top(demo):
    stems = lay_out(demo.utterances)
    for number in range(0, 50, 10):
        stems[number].with_suffix(".txt").write_text(" ".join(demo.utterances[(number + 10) % 50].words))
    pyjanus.align_corpus(demo.folder, "corpus", "out", jobs=1)
    assert set(list(report())[:5]) == {stem.name for stem in stems[:50:10]}


def test_segments_keep_the_recordings_time(demo, system):
    pair = demo.utterances[:2]
    first, second = (soundfile.read(each.file)[0] for each in pair)
    soundfile.write("talk.wav", np.concatenate([first, second]), 16000)
    os.mkdir("data")
    Path("data/wav.scp").write_text("talk talk.wav\n")
    Path("data/segments").write_text(f"late talk {len(first) / 16000} -1\n")
    Path("data/text").write_text(f"late {' '.join(pair[1].words)}\n")
    pyjanus.align_corpus(system, "data", "out", jobs=1)
    expected = [word.start + len(first) / 16000 for word in system.align(second, pair[1].words).spoken]
    starts = [start for start, _, label in read_interval_tiers("out/late.TextGrid")[0].intervals if label]
    np.testing.assert_allclose(starts, expected, atol=1e-6)
    pyjanus.transcribe_corpus(system, "data", ctm="ctm", jobs=1)
    rows = [line.split() for line in Path("ctm").read_text().splitlines()]
    assert [(row[0], row[4]) for row in rows] == [("talk", word) for word in pair[1].words]
    np.testing.assert_allclose([float(row[2]) for row in rows], expected, atol=0.02)


def test_transcribe_prints_keys_and_words(demo, run):
    said = demo.utterances[:8]
    lay_out(said)
    lines = run("transcribe", demo.folder, "corpus", "-jobs", 1).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [each.key for each in said]
    assert sum(line.split()[1:] == each.words for line, each in zip(lines, said, strict=True)) >= 7
    several = str(pyjanus.transcribe_corpus(demo.folder, said[0].file, nbest=2, penalty=-100, jobs=1)).splitlines()
    assert [line.split()[0] for line in several] == [f"{said[0].key}-1", f"{said[0].key}-2"]
    assert not pyjanus.transcribe_corpus(demo.folder, said[0].file, penalty=1e5, jobs=1).texts[said[0].key][0]


def test_a_cluster_that_loses_a_worker_gives_the_same_results(demo, system):
    distributed = pytest.importorskip("distributed")
    lay_out(demo.utterances)
    pyjanus.align_corpus(system, "corpus", "here", jobs=1)
    expected = pyjanus.transcribe_corpus(system, "corpus", jobs=1)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:

        def kill_a_busy_worker():
            while not (busy := [each.name for each in cluster.scheduler.workers.values() if each.processing]):
                time.sleep(0.01)
            os.kill(cluster.workers[busy[0]].pid, 9)

        def disturbed(work, *arguments):
            killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
            killer.start()
            result = work(system, "corpus", *arguments, scheduler=cluster.scheduler_address)
            assert not killer.is_alive()
            return result

        disturbed(pyjanus.align_corpus, "there")
        assert disturbed(pyjanus.transcribe_corpus) == expected
    assert all(file.read_bytes() == Path("there", file.name).read_bytes() for file in Path("here").iterdir())


def test_a_corpus_of_features(janus):
    task = toy_task(dim=20)
    os.mkdir("corpus")
    np.save("corpus/u.npy", speak(task, ["SIL", "TWO", "ONE"], np.random.default_rng(0))[0])
    Path("corpus/u.txt").write_text("two one")
    bind(janus, task)
    janus.eval("fs setDesc {$fes read X $arg(FEATFILE)}; System sys hmm; alignCorpus sys corpus out")
    assert read_interval_tiers("out/u.TextGrid")[0].intervals == [
        (0, 0.08, ""),
        (0.08, 0.32, "two"),
        (0.32, 0.48, "one"),
    ]


def test_a_fault_of_the_system_stops_the_work_with_one_line(demo, system):
    lay_out(demo.utterances[7:9])
    system.audio_key = "OTHER"
    with pytest.raises(pyjanus.JanusError, match=r"\A[^\n]*arg\(ADCFILE\)[^\n]*\Z"):
        pyjanus.align_corpus(system, "corpus", "out", jobs=1)
