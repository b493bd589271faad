"""Everything in a source is imported or listed, and nothing depends on what is held out."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyjanus import DBase, JanusError, import_corpus, write_ark
from pyjanus.language.arpa import read_arpa
from pyjanus.lexicon.lexicon_files import read_lexicon
from pyjanus.workspace.staging import new_workspace
from tests.corpora import evaluate_all, put, records, sound, table, words_of

ARPA = "\\data\\\nngram 1=5\n\n\\1-grams:\n-99 <s>\n-1 </s>\n-0.5 YES\n-0.7 maybe\n-0.9 Zebra\n\\end\\\n"


@pytest.fixture(autouse=True)
def _lexicon(_work_in_a_scratch_folder):
    put("lexicon", "yes Y EH1 S\nno N OW1\nmaybe M EY B IY\nnever N EH V ER\n!SIL sil\n#sign S AY N\n")


def corpus(folder, **texts):
    for key, text in texts.items():
        sound(f"{folder}/{key}.wav")
        put(f"{folder}/{key}.txt", text)


def test_unknown_words_are_trained_as_unknown_speech_and_stay_in_references(janus):
    corpus("in", a="Yes, Bob!", b="Bob no !SIL [laugh] Bob")
    corpus("eval", c="maybe Bob")
    summary = import_corpus("in", "lexicon", "ws", test="eval")
    assert records("text") == {"a": "yes <unk>", "b": "<unk> no !SIL <unk> <unk>", "c": "maybe Bob"}
    assert table("unknown-words.txt") == [["Bob", "4", "a b c"], ["[laugh]", "1", "b"]]
    assert summary.unknown_words == ["Bob", "[laugh]"] and not summary.skipped
    assert words_of("prepare/vocab") == ["no", "yes"] and not os.path.exists("ws/prepare/langmod")
    assert evaluate_all(janus) == [49] * 3 and janus.eval("words:<unk>") == "<unk> SPN"


def test_the_whole_lexicon_is_kept_apart_from_the_dictionary():
    corpus("in", a="yes")
    import_corpus("in", "lexicon", "ws", test_share=0)
    whole, original = read_lexicon("ws/prepare/lexicon"), read_lexicon("lexicon")
    assert list(whole.entries(whole)) == list(original.entries(original)) and "#sign" in whole
    assert list(read_lexicon("ws/prepare/dict")) == ["<unk>", "yes"]
    assert original.phones <= set(words_of("prepare/phones"))


def test_words_that_the_lexicon_tells_apart_stay_apart(janus):
    put("lexicon", "Ktb K t b\nktb k t b\nSIL s i l\n- m\n; s\n")
    corpus("in", a="Ktb ktb SIL - ;")
    import_corpus("in", "lexicon", "ws", test_share=0)
    evaluate_all(janus)
    assert janus.eval("join [[Vocab voc ws/prepare/vocab -dictionary words -acousticModel amo]]") == "- ; Ktb SIL_ ktb"
    assert janus.eval("words:SIL_") == "SIL_ {s i l}" and janus.eval("words:SIL") == "SIL SIL"


def test_a_lexicon_for_another_corpus_is_refused():
    corpus("in", a="ja nein")
    with pytest.raises(JanusError, match="none of the transcripts' words: ja nein"):
        import_corpus("in", "lexicon", "ws")


def test_the_vocabulary_does_not_depend_on_held_out_speakers():
    for name, text in (("one", "maybe"), ("two", "never Bob")):
        corpus(f"{name}/ann", a="yes no")
        corpus(f"{name}/bo", b=text)
        import_corpus(name, "lexicon", f"ws-{name}", test_speakers=["bo"])
    for file in ("vocab", "langmod.flat", "phones"):
        assert Path("ws-one/prepare", file).read_text() == Path("ws-two/prepare", file).read_text()


def test_splits_whose_keys_clash():
    for folder, text in (("in", "yes"), ("tune", "no"), ("eval", "maybe")):
        corpus(folder, a=text, b=text)
    os.remove("tune/b.wav")
    summary = import_corpus("in", "lexicon", "ws", dev="tune", test="eval", skip=True)
    assert [words_of(f"prepare/{part}IDs") for part in ("train", "dev", "test")] == [
        ["a", "b"],
        ["dev-a"],
        ["test-a", "test-b"],
    ]
    assert records("text")["dev-a"] == "no" and summary.skipped == ["dev-b"]


def test_what_is_held_out_is_not_trained_on():
    corpus("in/ann", a="yes")
    corpus("in/bo", b="no")
    summary = import_corpus("in", "lexicon", "ws", dev="in/bo")
    assert (summary.train_keys, summary.dev_keys, summary.test_keys) == (["a"], ["b"], [])
    assert table("skipped.txt") == [["-", "utterances that are not trained on, as -dev has them too", "b"]]


def test_a_test_source_may_have_no_transcripts():
    corpus("in", a="yes")
    sound("eval/b.wav")
    assert import_corpus("in", "lexicon", "ws", test="eval").test_keys == ["b"]
    assert "text" not in DBase("ws/prepare/dbase.dat")["b"]


def test_a_language_model_gives_the_vocabulary():
    corpus("in", a="yes no")
    put("model", ARPA)
    import_corpus("in", "lexicon", "ws", langmod="model", test_share=0)
    assert words_of("prepare/vocab") == ["maybe", "yes"] and table("unknown-words.txt") == [["Zebra", "0", "model"]]
    copy, original = read_arpa("ws/prepare/langmod"), read_arpa("model")
    assert copy.words == ["<s>", "</s>", "yes", "maybe", "Zebra"] and np.array_equal(copy.cost, original.cost)
    assert list(read_lexicon("ws/prepare/dict")) == ["<unk>", "maybe", "no", "yes"]


def test_a_text_gives_the_vocabulary():
    corpus("in", a="yes no")
    put("said", "Maybe, yes.\r\n\r\n<s> never !SIL Bob </s>\n#sign\n")
    import_corpus("in", "lexicon", "ws", lm_text="said", test_share=0)
    assert Path("ws/prepare/lmtext").read_text() == "maybe yes\nnever <unk>\n#sign\n"
    assert words_of("prepare/vocab") == ["{#sign}", "maybe", "never", "yes"] and not os.path.exists(
        "ws/prepare/langmod"
    )


def test_a_key_that_looks_like_a_comment_keeps_its_name_in_the_record():
    sound("u.wav")
    put("in/wav.scp", "#1 u.wav\n")
    put("in/text", "#1 yes\n")
    assert import_corpus("in", "lexicon", "ws").train_keys == ["_1"] and records("original") == {"_1": "#1"}


def test_audio_inside_an_archive_and_behind_a_command():
    sound("two.wav", channels=2)
    sound("one.wav")
    Path("wav.ark").write_bytes(b"a " + Path("one.wav").read_bytes() + b"x " + Path("two.wav").read_bytes())
    soundfile.write("two.sph", soundfile.read("two.wav", dtype="int16")[0], 16000, format="NIST")
    put("in/wav.scp", "a wav.ark:2\nb bin/sph2pipe -f wav -p -c 2 two.sph |\n")
    put("in/text", "a yes\nb no\n")
    import_corpus("in", "lexicon", "ws", test_share=0)
    assert np.array_equal(soundfile.read("ws/data/audio/a.wav")[0], soundfile.read("one.wav")[0])
    assert np.array_equal(soundfile.read("ws/data/audio/b.wav")[0], soundfile.read("two.wav")[0][:, 1])


@pytest.mark.parametrize("lexicon", ["lexicon", "-"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.phn", "0 4000 h#\n4000 8000 S\n"), ("a", "0 SIL-b\n48 S-e\n")], ids=["timed", "frames"]
)
def test_phone_labels_with_no_words(lexicon, name, text):
    sound("in/a.wav")
    put(f"labels/{name}", text)
    summary = import_corpus("in", lexicon, "ws", labels="labels", test_share=0)
    assert summary.train_keys == ["a"] and "text" not in DBase("ws/prepare/dbase.dat")["a"]
    assert words_of("data/labels/a")[:2] == ["0", "SIL-b"] and "S-e" in words_of("inienv/dss-desc")


@pytest.mark.parametrize("form", ["npy", "scp"])
def test_features_import_with_no_audio(form, janus):
    random = np.random.default_rng(0)
    frames = {
        key: random.normal(size=shape).astype("f4") for key, shape in {"a": (30, 5), "b": (40, 5), "c": (9, 4)}.items()
    }
    frames["d"] = np.full((9, 5), np.nan)
    put("in/text", "a yes\nb no\nc no\nd no\n")
    put("in/frame_shift", "0.02\n")
    if form == "scp":
        write_ark("ark,scp:feats.ark,in/feats.scp", frames.items())
    for key in frames if form == "npy" else ():
        np.save(f"in/{key}.npy", frames[key])
    summary = import_corpus("in", "lexicon", "ws", test_share=0, skip=True)
    assert summary.skipped == ["c", "d"] and summary.seconds == pytest.approx(1.4)
    assert evaluate_all(janus) == [30, 40] and janus.eval("fs:FEAT configure -shift") == "20"
    assert np.array_equal(janus["fs"].frames("FEAT"), frames["b"]) and janus.eval("cbs:S-b configure -dimN") == "5"


@pytest.mark.parametrize("function", ["pyjanus.workspace.layout.describe_task", "os.rename"])
def test_a_killed_import_can_be_repeated(function):
    corpus("in", a="yes")
    program = f"""
import os, pyjanus.workspace.importer
original = {function}
def die(*arguments):
    original(*arguments)
    os.kill(os.getpid(), 9)
{function} = die
pyjanus.import_corpus("in", "lexicon", "ws")
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == -signal.SIGKILL
    assert os.listdir("ws") and not os.path.exists("ws/prepare")
    put("ws/mine", "keep this")
    with pytest.raises(JanusError, match="not empty"):
        import_corpus("in", "lexicon", "ws")
    os.remove("ws/mine")
    assert import_corpus("in", "lexicon", "ws").train_keys == ["a"]
    assert sorted(os.listdir("ws")) == ["data", "inienv", "prepare", "scripts"]


def test_a_running_import_is_left_alone():
    corpus("in", a="yes")
    with new_workspace("ws") as folder:
        (folder / "prepare").mkdir()
        with pytest.raises(JanusError, match="another import is writing ws"):
            import_corpus("in", "lexicon", "ws")
    assert os.listdir("ws") == ["prepare"]


@pytest.mark.parametrize(("place", "stray"), [("in", "in/typo.phn"), ("in/all.ctm", "in/all.ctm: typo")])
def test_labels_are_listed_only_if_no_utterance_has_them(place, stray):
    corpus("in", a="no")
    for key in ("a", "typo") if place == "in" else ():
        put(f"in/{key}.phn", "0 8000 N\n")
    if place != "in":
        put(place, "a 1 0 0.5 N\ntypo 1 0 0.5 N\n")
    import_corpus("in", "lexicon", "ws", labels=place, test_share=0)
    assert table("skipped.txt") == [["-", "labels without an utterance", stray]]
