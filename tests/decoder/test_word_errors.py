import functools
import math
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError, WordErrors

sentences = st.lists(st.sampled_from(["A", "B", "a", "$", "é", "[noise]"]), max_size=8)


@functools.cache
def fewest_errors(reference, hypothesis):
    if not reference or not hypothesis:
        return len(reference) + len(hypothesis)
    return min(
        fewest_errors(reference[1:], hypothesis[1:]) + (reference[0] != hypothesis[0]),
        fewest_errors(reference[1:], hypothesis) + 1,
        fewest_errors(reference, hypothesis[1:]) + 1,
    )


@given(sentences, sentences)
def test_the_alignment_has_both_sentences_and_the_fewest_errors(reference, hypothesis):
    wer = WordErrors()
    assert wer.add("u", reference, hypothesis) == fewest_errors(tuple(reference), tuple(hypothesis)) == wer.error_n
    pairs = wer.alignment("u")
    assert [pair.reference for pair in pairs if pair.kind != "I"] == reference
    assert [pair.hypothesis for pair in pairs if pair.kind != "D"] == hypothesis
    assert all((pair.kind == "C") == (pair.reference == pair.hypothesis) for pair in pairs)


def test_totals_and_report_through_tcl(janus):
    janus.eval("WordErrors wer; wer add u1 {ONE TWO THREE FOUR} {ONE TOO THREE}; wer add u2 {GO} {GO ON}")
    assert float(janus.eval("wer configure -rate")) == 60
    assert (
        janus.eval("wer puts") == "WER 60.00% (3 errors in 5 words: 1 substituted, 1 deleted, 1 inserted; 2 utterances)"
    )
    assert janus.eval("wer alignment u2") == "{C GO GO} {I {} ON}"
    assert janus.eval("wer confusions -topN 1") == "{1 TWO TOO}"
    assert janus.eval("wer report u1").splitlines() == [
        "u1",
        "  ref: ONE TWO THREE FOUR",
        "  hyp: ONE TOO THREE ***",
        "           S         D",
    ]
    janus.eval("wer write report")
    assert Path("report").read_text() == janus.eval("wer report") + "\n"
    with pytest.raises(JanusError, match='"u3" has not been scored'):
        janus.eval("wer alignment u3")


def test_scoring_again_replaces_and_statistics_merge():
    first, second = WordErrors(), WordErrors()
    assert math.isnan(first.rate) and first.take_statistics() is None
    first.add("u1", "A B", "C")
    first.add("u1", "A B", "A C")
    second.add("u2", "A B", "A B")
    first.add_statistics(pickle.loads(pickle.dumps(second.take_statistics())))
    assert (first.rate, first.utterance_n, second.utterance_n, second.word_n) == (25, 2, 0, 0)


def test_the_rate_is_kaldis(kaldi):
    pairs = {"u1": ("A B C D", "B C E D F"), "u2": ("A A B", ""), "u3": ("C", "C C")}
    wer = WordErrors()
    for side, file in enumerate(["ref", "hyp"]):
        Path(file).write_text("".join(f"{key} {pair[side]}\n" for key, pair in pairs.items()))
    for key, pair in pairs.items():
        wer.add(key, *pair)
    assert wer.rate == pytest.approx(float(kaldi("compute-wer", "--text", "ark:ref", "ark:hyp").split()[1]), abs=0.01)


def test_the_out_of_vocabulary_rate_counts_reference_words(lexicon):
    lexicon.eval("vocab; [WordErrors errors] add u {ONE BOB TWO BOB ANN} {ONE ONE TWO}; errors add v {} {NEW}")
    assert lexicon.eval("errors oovRate voc") == "60"
    assert lexicon.eval("errors puts -vocab voc") == lexicon.eval("errors puts") + ", OOV 60.00% (3 words)"
