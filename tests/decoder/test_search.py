import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError
from pyjanus.decoder import recogniser
from tests.tasks import speak, toy_task

MAKE = """
TreeFwd configure -beamWidth 80
Vocab voc -dictionary dict -acousticModel amo
Search s voc [Lm lm voc langmod -weight 12 -penalty 3]
"""
BEAMS = ["-beamWidth", "-phoneBeamWidth", "-lastPhoneBeamWidth", "-lastPhoneAloneBeamWidth", "-wordBeamWidth"]
OPEN = "TreeFwd configure -topN 0 -maxActive 0 " + " ".join(f"{flag} 1e9" for flag in BEAMS) + ";"


def transcripts():
    return {key: words for key, *words in map(str.split, Path("text").read_text().splitlines())}


def decode(janus, key="u0"):
    janus.eval(f"s treeFwd -eval {{{{utt {key}}}}}")
    return janus["s"].tree_fwd.hypo_list


def test_it_recognises_what_was_said_at_the_score_and_times_of_forced_alignment(task):
    task.eval(MAKE + "s configure -silenceWordPenalty 7; HMM hmm dict amo; Path p")
    for key, words in transcripts().items():
        hypothesis = decode(task, key)
        assert hypothesis.words() == words and hypothesis.complete
        spoken, *_ = zip(*hypothesis.times(all=True), strict=True)
        task["hmm"].make(spoken, variants=False)
        expected = task["p"].viterbi(task["hmm"]) + 12 * task["lm"].score(words) + 3 * len(words)
        assert hypothesis.score == pytest.approx(expected + 7 * spoken.count("$"), abs=0.05)
        assert [times[1:] for times in hypothesis.times(all=True)] == [times[1:] for times in task["p"].words()]


@pytest.mark.parametrize("tagged", [False, True])
def test_open_beams_equal_viterbi_over_every_sentence(task, tagged):
    task.eval("dict add X P0; dict add X(2) {P1 P2}; dict add Y {P1 P3}; dict add +UM+ P2; HMM hmm dict amo; Path p")
    if tagged:
        task.eval("dict tagBoundaries; dst:P1-b configure -question -1=WB; dst:P3-e-1 configure -question 0=WB")
    Path("vocab").write_text("X\nY\n+UM+\n")
    task.eval(OPEN + "Vocab voc vocab -dictionary dict -acousticModel amo; Lm lm voc -weight 2 -penalty -9")
    task.eval("lm estimate {{X Y} {Y Y X}}; Search s voc lm; s configure -fillerWordPenalty 1")
    found = set()
    for start in range(0, 120, 20):
        task["fs"]["FEAT"] = 0.3 * np.load("u0.npy")[start : start + 12]
        scores = {}
        for sentence in (each for n in range(1, 5) for each in itertools.product(["X", "Y", "+UM+", "$"], repeat=n)):
            if len(sentence) + sentence.count("Y") <= 4:
                task["hmm"].make(sentence)
                words = tuple(task["voc"].clean(sentence))
                score = task["p"].viterbi(task["hmm"], beam=1e9) + 2 * task["lm"].score(words) - 9 * len(words)
                scores[words] = min(score + sentence.count("+UM+"), scores.get(words, np.inf))
        assert float(task.eval("s treeFwd")) == pytest.approx(min(scores.values()), abs=1e-2)
        assert tuple(task["s"].tree_fwd.hypo_list.words()) == min(scores, key=scores.get)
        found.add(min(scores, key=scores.get))
    assert len(found) > 1


def test_the_styles_of_a_hypothesis(task):
    task.eval(MAKE)
    words = transcripts()["u0"]
    word, first, last = decode(task).times()[0]
    puts = "s.treeFwd.hypoList puts -id U -style "
    assert task.eval(puts + "simple") == " ".join(["U", *words])
    assert task.eval(puts + "time").startswith(f"U {{{word} {first} {last}}} {{")
    assert task.eval(puts + "normal").startswith(f"U {{( {word}")
    assert task.eval(puts + "ctm").splitlines()[0] == f"U 1 {first / 100:.3f} {(last + 1 - first) / 100:.3f} {word}"
    task.eval("fs setDesc {$fes read FEAT $arg(utt).npy -sh 20 -from 2}")
    assert decode(task).ctm().startswith(f"u0 1 {first / 50:.3f} ")


@pytest.mark.parametrize("flag", [*(f"{beam} 25" for beam in BEAMS), "-topN 1", "-maxActive 30"])
def test_each_flag_prunes(task, flag):
    task.eval(MAKE)
    decode(task)
    before = task["s"].tree_fwd.active_n
    task.eval(f"s.treeFwd configure {flag}")
    decode(task)
    assert task["s"].tree_fwd.active_n < before


def test_changes_to_the_vocabulary_and_the_models_take_effect(task):
    task.eval(MAKE)
    first, *others = decode(task).words()
    task.eval(f"voc:{first} configure -fTag 1")
    assert decode(task).words() == [word for word in others if word != first]
    score = decode(task).score
    task.eval("lm estimate {{W1 W2}}")
    assert decode(task).score > score + 10
    task.eval("lm configure -penalty 1000")
    assert decode(task).words() == []


def test_a_word_outside_the_language_model_is_recognised_as_unk(task):
    word = max(transcripts()["u0"], key=lambda name: len(task["dict"][name].phones))
    lines = [line.split() for line in Path("langmod").read_text().splitlines()]
    Path("langmod").write_text("".join(" ".join("<unk>" if w == word else w for w in line) + "\n" for line in lines))
    task.eval(MAKE)
    assert decode(task).words() == transcripts()["u0"]


def test_blocks_of_frames_and_pickling_change_nothing(task, monkeypatch):
    task.eval(MAKE)
    expected = decode(task).times(all=True)
    monkeypatch.setattr(recogniser, "BLOCK_FRAMES", 37)
    copy = pickle.loads(pickle.dumps(task["s"]))
    copy.decode()
    assert copy.tree_fwd.hypo_list.times(all=True) == expected


def test_an_utterance_that_is_too_short_or_fails_leaves_no_old_words(task, caplog):
    task.eval(MAKE)
    np.save("short", np.load("u0.npy")[:2])
    assert not decode(task, "short").complete and "short: no word ends in the last frame" in caplog.text
    assert float(task.eval("s lattice")) == pytest.approx(task["s"].tree_fwd.hypo_list.score, abs=0.01)
    with pytest.raises(JanusError, match="absent.npy"):
        decode(task, "absent")
    with pytest.raises(JanusError, match="there is no hypothesis"):
        task.eval("s.treeFwd.hypoList words")


def test_a_rare_variant_costs_more_in_the_search_and_in_a_rescored_lattice():
    toy = toy_task(ref_n=1)
    search = pyjanus.Search(vocab := pyjanus.Vocab(dictionary=toy.dict, acoustic_model=toy.amo), pyjanus.Lm(vocab))
    search.lm.weight, record = 3, {"X": speak(toy, ["ONE(2)"], np.random.default_rng(0), 20)[0]}
    before = search.decode(eval=record)
    toy.dict.weigh_variants(["ONE"] * 199 + ["ONE(2)", "TWO"])
    assert [toy.dict[name].cost for name in ("ONE", "ONE(2)", "TWO")] == [0, 2, 0]
    assert search.decode(eval=record) == pytest.approx(before + 3 * 2, abs=1e-3)
    lattice = search.recognise_lattice(utterance := toy.sns.current(), toy.sns.scorer(utterance))
    assert search.lm.rescore(lattice).best().alignment.score == pytest.approx(before + 3 * 2, abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "beams"),
    [("-weight 20", (230, 160, 120)), ("-weight 70", (460, 320, 240)), ("-penalty 140", (330, 260, 220))],
)
def test_beams_can_follow_a_large_weight_or_penalty(task, flags, beams):
    task.eval(f"Search s [Vocab voc -dictionary dict -acousticModel amo] [Lm lm voc {flags}]")
    task.eval("s suitBeams; s suitBeams")
    found = task["s"].tree_fwd.beam_width, task["s"].tree_fwd.word_beam_width, task["s"].lattice.beam_width
    assert found == beams
