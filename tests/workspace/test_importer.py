import bz2
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyjanus import DBase, JanusError, import_corpus
from pyjanus.files.bundled import bundled
from tests.corpora import evaluate_all, pitch, put, records, sound, table, words_of

LEXICON = "yes Y EH1 S\nno N OW1\nno(2) N AH0\n[noise] NSN\nunused Z\n"


@pytest.fixture(autouse=True)
def _lexicon(_work_in_a_scratch_folder):
    put("lexicon", LEXICON)


@pytest.fixture
def folder():
    for speaker in ("ann", "bo", "cy"):
        for take, text in enumerate(["Yes, no.", "[noise] No!"]):
            sound(f"in/{speaker}/take{take}.wav")
            put(f"in/{speaker}/take{take}.txt", text)


@pytest.fixture
def segmented():
    sound("audio/r1.wav", 2)
    sound("audio/r2.flac", 2, 44100)
    put("data/train/wav.scp", "r1 audio/r1.wav\nr2 audio/r2.flac\n")
    put("data/train/segments", "a1 r1 0 0.5\na2 r1 1.0 2.1\nb1 r2 1.5 -1\n")
    put("data/train/text", "\ufeffa1\tyes\r\n\r\na2 no  \r\nb1 yes no")
    put("data/train/utt2spk", "a1 a\na2 a\nb1 b\n")


def test_a_folder_through_the_script(folder, run, janus):
    result = run(bundled("scripts") / "import-corpus.tcl", "in", "lexicon", "ws", "-testSpeakers", "bo")
    assert result.returncode == 0, result.stderr
    assert "4 utterances, 2 speakers\n" in result.stdout and "2 utterances, 1 speaker\n" in result.stdout
    assert words_of("prepare/testIDs") == ["bo-take0", "bo-take1"]
    assert records("text")["ann-take0"] == "yes no"
    assert words_of("prepare/vocab") == ["{[noise]}", "no", "yes"]
    assert sorted(os.listdir("ws")) == ["data", "inienv", "prepare", "scripts"]
    assert Path("ws/scripts/import-corpus.tcl").is_file()
    assert evaluate_all(janus) == [49] * 6
    assert janus.eval("words:no(2)") == "no(2) {N AH}"
    assert set(janus["phones"]) == {"@", "SIL", "Y", "EH", "S", "N", "OW", "AH", "NSN", "SPN", "Z"}


def test_speakers_are_held_out_whole(folder):
    summary = import_corpus("in", "lexicon", "ws", test_share=0.6)
    assert len(summary.test_speakers) == 2 and not set(summary.test_speakers) & set(summary.train_speakers)
    assert sorted(words_of("prepare/testIDs") + words_of("prepare/trainIDs")) == sorted(records("utt"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("text", "x_1 yes\ny_1.wav no\n"), ("etc/all.transcription", "<s> yes </s> (x_1)\n<s> no </s> (y_1)\n")],
)
def test_transcripts_in_a_list(name, text, caplog):
    sound("in/x_1.wav")
    sound("in/y_1.wav")
    put(f"in/{name}", text)
    assert import_corpus("in", "lexicon", "ws", speaker_pattern="^(.*)_").test_speakers in (["x"], ["y"])
    assert records("text") == {"x_1": "yes", "y_1": "no"} and not caplog.text
    assert len(import_corpus("in", "lexicon", "other", transcripts=f"in/{name}").test_keys) == 1
    assert "holds out utterances, not speakers" in caplog.text


def test_librispeech_and_timit_layouts():
    sound("in/19/198/19-198-0.flac")
    put("in/19/198/19-198.trans.txt", "19-198-0 YES\n")
    sound("in/DR1/FAB0/SA 1.WAV")
    put("in/DR1/FAB0/SA 1.TXT", "0 8000 No.\n")
    import_corpus("in", "lexicon", "ws")
    assert records("speaker") == {"19-198-0": "19", "SA_1": "FAB0"}
    assert records("text") == {"19-198-0": "yes", "SA_1": "no"}


def test_segments_are_cut_and_resampled(segmented, janus):
    summary = import_corpus("data/train", "lexicon", "ws")
    assert (summary.seconds, summary.khz) == (2, 16)
    source, cut = soundfile.read("audio/r1.wav")[0], soundfile.read("ws/data/audio/a2.wav")[0]
    assert np.array_equal(cut, source[16000:])
    assert pitch("b1") == 440
    assert evaluate_all(janus) == [49, 99, 49]


def test_tables_and_labels_may_be_compressed(segmented):
    for key in ("a1", "a2", "b1"):
        put(f"labels/{key}", f"0 SIL-b\n{98 if key == 'a2' else 48} SIL-e\n")
        put(f"labels/{key}.wrd", "0 8000 yes\n")
    for file in [*Path("data/train").iterdir(), Path("labels/a1")]:
        Path(f"{file}.bz2").write_bytes(bz2.compress(file.read_bytes()))
        file.unlink()
    assert import_corpus("data/train", "lexicon", "ws", labels="labels").labelled_frames == 6
    assert records("speaker") == {"a1": "a", "a2": "a", "b1": "b"}


def test_paths_in_wav_scp_start_from_the_recipes_folder(segmented, monkeypatch):
    monkeypatch.chdir("audio")
    assert import_corpus("../data/train", "../lexicon", "ws").seconds == 2


def test_telephone_speech_keeps_its_rate(janus):
    sound("in/u.wav", rate=8000)
    put("in/u.txt", "yes")
    assert import_corpus("in", "lexicon", "ws").khz == 8
    assert evaluate_all(janus) == [49] and janus.eval("fs configure -samplingRate") == "8"


@pytest.fixture
def faulty():
    sound("good.wav")
    sound("stereo.wav", channels=2)
    sound("short.wav", 0.01)
    Path("cut.wav").write_bytes(Path("good.wav").read_bytes()[:999])
    files = {"ok": "good.wav", "odd": "good.wav", "mute": "good.wav", "pipe": "touch ran |", "gone": "gone.wav"}
    files |= {name: f"{name}.wav" for name in ("stereo", "short", "cut")}
    put("in/wav.scp", "".join(f"{key} {file}\n" for key, file in files.items()))
    put(
        "in/text",
        "odd maybe perhaps maybe\nmute ...\nextra no\n"
        + "".join(f"{key} yes\n" for key in files.keys() - {"odd", "mute"}),
    )


def test_all_problems_are_listed_together_and_nothing_is_written(faulty):
    with pytest.raises(JanusError) as raised:
        import_corpus("in", "lexicon", "ws")
    for part in [
        "in/wav.scp:4: pipe touch ran |",
        "gone.wav: No such file",
        "cut.wav: truncated",
        "-channel): 1\n    stereo.wav",
        "shorter than one frame: 1\n    short",
        "without a transcript: 1\n    mute",
        "in/text:3: extra",
    ]:
        assert part in str(raised.value)
    assert not os.path.exists("ws") and not os.path.exists("ran")


def test_skip_and_channel(faulty):
    summary = import_corpus("in", "lexicon", "ws", skip=True, channel=2)
    assert sorted(records("adc").values()) == sorted(os.listdir("ws/data/audio")) == ["odd.wav", "ok.wav", "stereo.wav"]
    assert (pitch("ok"), pitch("stereo")) == (440, 880)
    assert (
        [key for key, *_ in table("skipped.txt")]
        == summary.skipped
        == ["cut", "extra", "gone", "mute", "pipe", "short"]
    )


def test_damage_that_only_decoding_shows(folder):
    soundfile.write("in/ann/late.flac", np.random.default_rng(0).normal(0, 0.1, 80000), 16000)
    os.truncate("in/ann/late.flac", os.path.getsize("in/ann/late.flac") // 2)
    put("in/ann/late.txt", "yes")
    with pytest.raises(JanusError, match="late.flac: truncated"):
        import_corpus("in", "lexicon", "ws")
    assert not os.path.exists("ws")


def test_a_recordings_labels_are_shared_among_its_segments(segmented):
    spans = {"r1": [(0, 1.2, "sil"), (1.2, 0.03, "OW1_E"), (1.23, 0.77, "q")], "b1": [(0.1, 0.01, "y")]}
    put("all.ctm", "".join(f"{key} 1 {a} {b} {label}\n" for key in spans for a, b, label in spans[key]))
    with pytest.raises(JanusError, match="see -phoneMap.: 1\n    q"):
        import_corpus("data/train", "lexicon", "ws", labels="all.ctm")
    import_corpus("data/train", "lexicon", "ws", labels="all.ctm", phone_map=["q", ""])
    assert words_of("data/labels/a1")[1::2] == ["SIL-b"] * 40 + ["SIL-m"] * 9
    assert words_of("data/labels/a2")[-8:] == ["19", "SIL-e", "20", "OW-b", "21", "OW-m", "22", "OW-e"]
    assert words_of("data/labels/b1") == ["10", "Y-m"]


def test_imported_labels_with_an_unlabelled_end_can_be_read(segmented, janus, monkeypatch):
    put("all.ctm", "r1 1 0 2 sil\nb1 1 0.1 0.01 y\n")
    import_corpus("data/train", "lexicon", "ws", labels="all.ctm")
    assert [key for key, record in DBase("ws/prepare/dbase.dat").items() if "partialLabels" in record] == ["b1"]
    monkeypatch.chdir("ws/prepare")
    janus.eval("""
        DBase db dbase.dat; FeatureSet fs; fs setDesc @featdesc; fs setAccess @feataccess
        [CodebookSet cbs fs] read ../inienv/cbs-desc; [DistribSet dss cbs] read ../inienv/dss-desc
        fs eval [db get b1]; [Path p] readLabels ../data/labels/b1 dss; fs eval [db get a2]
    """)
    with pytest.raises(JanusError, match="the labels stop at frame 10"):
        janus.eval("p readLabels ../data/labels/b1 dss")
    janus.eval("p readLabels ../data/labels/b1 dss -partial 1")
    assert janus["p"].entries()[0].tolist() == [10]


def test_labels_beside_the_audio_count_the_sources_samples():
    for name in ("a/u", "b/u"):
        sound(f"in/{name}.wav", rate=32000)
        put(f"in/{name}.txt", "yes")
        put(f"in/{name}.wrd", "0 16000 yes\n")
    put("in/a/u.phn", "0 15040 h#\n15040 16000 z\n")
    with pytest.raises(JanusError, match="in/b/u.wrd:1: .*-labelFormat"):
        import_corpus("in", "lexicon", "ws", labels="in")
    put("in/b/u.phn", "0 16000 s\n")
    assert import_corpus("in", "lexicon", "ws", labels="in").labelled_frames == 98
    assert words_of("data/labels/a-u")[-4:] == ["47", "Z-b", "48", "Z-m"] and "Z-e" in words_of("inienv/dss-desc")


def test_only_named_test_speakers_may_lack_labels(segmented):
    for key in ("a1", "a2"):
        put(f"labels/{key}", f"0 SIL-b\n{98 if key == 'a2' else 48} SIL-e\n")
    with pytest.raises(JanusError, match="without labels: 1\n    b1"):
        import_corpus("data/train", "lexicon", "ws", labels="labels")
    assert import_corpus("data/train", "lexicon", "ws", labels="labels", test_speakers=["b"]).labelled_frames == 4


def test_keys_cannot_leave_the_workspace():
    sound("u.wav")
    put("in/wav.scp", "../../../x u.wav\n")
    put("in/text", "../../../x yes\n")
    (key,) = import_corpus("in", "lexicon", "ws").train_keys
    assert os.listdir("ws/data/audio") == [f"{key}.wav"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workspace": "in"}, "in is not empty"),
        ({"source": "lexicon"}, "expected a Kaldi data directory"),
        ({"sampling_rate": 16000}, "in kHz"),
        ({"tier": "phones"}, "need -labels"),
        ({"test_speakers": ["anne"]}, "did you mean ann"),
        ({"test_speakers": ["ann", "bo", "cy"]}, "no speaker for training"),
        ({"speaker_pattern": "("}, "no regular expression"),
    ],
)
def test_refusals(folder, options, message):
    with pytest.raises(JanusError, match=message):
        import_corpus(**{"source": "in", "lexicon": "lexicon", "workspace": "ws"} | options)
    assert not os.path.exists("ws")


def test_an4_imported_gives_the_same_lda(an4, shared, run):
    db, keys = DBase("../prepare/dbase.dat"), Path("../prepare/trainIDs").read_text().split()[:120]
    put("in/wav.scp", "".join(f"{key} ../data/audio/{db[key]['adc']}\n" for key in keys))
    put("in/text", "".join(f"{key} {db[key]['text'].lower()}.\n" for key in keys))
    put("../prepare/trainIDs", "\n".join(keys) + "\n")
    import_corpus("in", "../prepare/dict", "ws", labels="../data/labels", test_share=0)
    os.mkdir("ws/step")
    matrices = []
    for step in (".", "ws/step"):
        result = run(shared / "reference/first-lda.tcl", cwd=step)
        assert result.returncode == 0, result.stderr
        matrices.append(np.fromfile(f"{step}/lda.bmat", ">f4", offset=16))
    np.testing.assert_allclose(*matrices, atol=1e-4)
