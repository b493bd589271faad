from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.files import text as text_files
from pyjanus.kaldi.speaker_lists import read_num_utts, read_scores, read_spk2utt, read_trials, read_utt2spk

names = st.text("aü$[{\"'#\xa0", min_size=1, max_size=4).filter(lambda name: name[0] != "#")
layouts = st.sampled_from(["{0} {1}", "{0}\t{1}  {3} ", " {2} {0} {1}", "{0} {1} {2}"])
endings = st.sampled_from(["\n", "\r\n", "\n\n", "\n# a b\n"])


@given(st.lists(st.tuples(names, names, st.booleans()), min_size=1, max_size=9), layouts, endings)
def test_trials_in_any_layout(rows, layout, ending):
    lines = [layout.format(enrol, test, int(same), "Target" if same else "nontarget") for enrol, test, same in rows]
    Path("trials").write_bytes(("\ufeff" + ending.join(lines)).encode())
    trials = read_trials("trials")
    assert [trials.pair(row) for row in range(len(trials))] == [f"{enrol} {test}" for enrol, test, _ in rows]
    assert trials.labels is None if layout == "{0} {1}" else trials.labels.tolist() == [row[2] for row in rows]
    assert trials.place(len(rows) - 1) == f"trials:{(len(rows) - 1) * ending.count(chr(10)) + 1}"


def test_line_numbers_and_numeric_keys_in_a_long_file():
    text = "".join(f"{row % 2} {row} target\n" for row in range(90_000))
    Path("trials").write_text("\n" + text)
    trials = read_trials("trials")
    assert (trials.pair(89_999), trials.place(89_999)) == ("1 89999", "trials:90001")
    Path("trials").write_text(text + "a b\n")
    with pytest.raises(JanusError, match="trials:90001: expected 3 fields"):
        read_trials("trials")


@pytest.mark.parametrize("length", [1, 6, 30, 62, 90])
def test_names_keep_their_numbers_however_they_come_and_go(length, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 20 * length + 200)
    random = np.random.default_rng(length)
    # Few names that repeat, then a sorted stretch, then all of them, with longer ones among them.
    numbers = np.concatenate([random.integers(5, size=300), np.arange(120), random.integers(130, size=2000)])
    rows = [("e" * length + str(n), f"{n % 7}" + "ü" * (n // 10), n / 8, n % 3 == 0) for n in numbers.tolist()]
    lines = [f"{enrol} {test} {score} {'TGT' if same else 'imp'}\n" for enrol, test, score, same in rows]
    Path("scores").write_text("".join(lines), "utf-8")
    trials = read_scores("scores")
    assert trials.enrol_names == list(dict.fromkeys(row[0] for row in rows))
    assert [(*trials.pair(n).split(), trials.scores[n], trials.labels[n]) for n in range(len(trials))] == rows
    Path("scores").write_text("".join([*lines, lines[0], "a b 1 maybe\n"]), "utf-8")
    with pytest.raises(JanusError, match='^scores:2422: "maybe" is not a label'):
        read_scores("scores")


def test_speakers_and_counts():
    Path("list").write_text("a 2\nb 3 \nc 2")
    utterances, indices, speakers = read_utt2spk("ark:list")
    assert (utterances, indices.tolist(), speakers) == (["a", "b", "c"], [0, 1, 0], ["2", "3"])
    assert read_num_utts("list") == {"a": 2, "b": 3, "c": 2}
    assert read_spk2utt("list") == {"a": ["2"], "b": ["3"], "c": ["2"]}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_trials, "# nothing\n", " the file is empty"),
        (read_trials, "a\nb c d\n", "1: expected 2 or 3 fields"),
        (read_trials, "a b\nc\nd e f\n", "2: expected 2 fields"),
        (read_trials, "a b target\na c maybe\n", '2: "maybe" is not a label'),
        (read_trials, "1 a 0\n", "1: both the first and the last column"),
        (read_utt2spk, "a x\n\na y\n", "3: key a is repeated"),
        (read_utt2spk, "x a b\n", "1: expected 2 fields"),
        (read_spk2utt, "x a b a\n", "1: key a is repeated"),
        (read_spk2utt, "x a\nx b\n", "2: key x is repeated"),
        (read_spk2utt, "x\n", "1: speaker x has no utterances"),
        (read_num_utts, "x 1\ny 0\n", "2: the number of utterances must be positive"),
    ],
)
def test_bad_lines_are_named(read, text, message):
    Path("list").write_text(text)
    with pytest.raises(JanusError, match=f"^list:{message}"):
        read("list")


def test_binary_num_utts_as_kaldi_writes_it(kaldi):
    Path("vectors").write_text("a [ 1 2 ]\nb [ 3 4 ]\nc [ 5 6 ]\n")
    Path("spk2utt").write_text("anna a b\nbob c\n")
    kaldi("ivector-mean", "ark:spk2utt", "ark:vectors", "ark:means", "ark:counts")
    assert b"\0B" in Path("counts").read_bytes()
    assert read_num_utts("ark:counts") == {"anna": 2, "bob": 1}


def test_binary_num_utts():
    entry = b"anna \0B\4\7\1\0\0"
    Path("counts").write_bytes(entry)
    assert read_num_utts("counts") == {"anna": 263}
    for data, message in {entry[:-1]: "truncated", entry * 2: "repeated", entry[:-4] + bytes(4): "positive"}.items():
        Path("counts").write_bytes(data)
        with pytest.raises(JanusError, match=f"counts: .*{message}"):
            read_num_utts("counts")
