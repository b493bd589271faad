"""The flat pass, lattices and the search's settings, as scripts use them."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pyjanus import JanusError
from pyjanus.files.text import read_text
from tests.decoder.test_search import MAKE, decode, transcripts

WEAK = MAKE + "lm configure -weight 3 -penalty -12;"
"""So that there are many alternatives."""


def test_the_manuals_order_of_passes(task):
    task.eval("""
        Search configure -phoneInsertionPenalty 0 -wordPenalty 0 -silenceWordPenalty 0.15 -fillerWordPenalty 0 \\
            -use3gFwd 1 -verbose 1 -printWidth 70
        FlatFwd configure -beamWidth 250 -topN 50 -phoneBeamWidth 250 -lastPhoneBeamWidth 180 -wordBeamWidth 190
        Lattice configure -beamWidth 110 -topN 40
        dict write words
        Vocab voc words -dictionary dict -acousticModel amo
        Search s voc [Lm lm voc langmod -weight 16 -penalty -16]
    """)
    assert task.eval("list [s.flatFwd configure -beamWidth] [s.lattice configure -beamWidth]") == "250 110"
    for key, words in transcripts().items():
        scores = [float(task.eval(step)) for step in (f"s treeFwd -eval {{{{utt {key}}}}}", "s flatFwd", "s lattice")]
        assert scores == pytest.approx([scores[0]] * 3, abs=0.01)
        lists = [task.eval(f"s.{part}.hypoList times -all 1") for part in ("treeFwd", "flatFwd", "lattice")]
        assert len(set(lists)) == 1 and task["s"].lattice.hypo_list.words() == words


def test_the_flat_pass_has_its_own_beams_and_only_the_tree_passes_words(task):
    task.eval(MAKE + "s.lattice configure -beamWidth 0; s.treeFwd configure -maxActive 2")
    narrow = set(decode(task).words())
    task.eval("s flatFwd")
    flat = task["s"].flat_fwd
    assert set(flat.hypo_list.words()) <= narrow and not narrow >= set(transcripts()["u0"])
    assert flat.active_n > task["s"].tree_fwd.active_n


@pytest.mark.parametrize(("weight", "penalty"), [(2, -16), (20, 10), (3, 40)])
def test_rescoring_finds_what_a_search_with_those_weights_finds(task, weight, penalty):
    task.eval(WEAK + "s configure -wordPenalty 2 -phoneInsertionPenalty 1; s.lattice configure -beamWidth 200 -topN 0")
    decode(task)
    score = float(task.eval(f"s lattice; s.lattice rescore -lz {weight} -lp {penalty}"))
    words = task["s"].lattice.hypo_list.words()
    task.eval(f"lm configure -weight {weight} -penalty {penalty - 2}")
    assert float(task.eval("s lattice")) == pytest.approx(score)
    assert (decode(task).score, decode(task).words()) == (pytest.approx(score, abs=0.01), words)


def test_a_bigram_pass_is_rescored_with_the_trigrams(task):
    task.eval(MAKE)
    expected = decode(task).score
    task.eval("s configure -use3gFwd 0")
    assert abs(decode(task).score - expected) > 1
    assert float(task.eval("s lattice")) == pytest.approx(expected, abs=0.01)
    words = task["s"].lattice.hypo_list.words()
    difference = float(task.eval("s.lattice rescore -lm [Lm flat voc]")) - expected
    assert difference == pytest.approx(12 * (task["flat"].score(words) - task["lm"].score(words)), abs=0.01)


def test_the_penalties_are_added_for_each_phone_and_word(task):
    task.eval(MAKE)
    before = decode(task).score
    task.eval("s configure -phoneInsertionPenalty 0.25 -wordPenalty 0.5")
    found = decode(task)
    phones = sum(len(task["dict"][word].phones) for word in found.best.variants)
    assert found.score == pytest.approx(before + 0.25 * phones + 0.5 * len(found.words()))


def test_n_best_confidences_and_files(task):
    task.eval(WEAK + "s configure -silenceWordPenalty -1")
    decode(task)
    lattice = task["s"].lattice
    task.eval("s.lattice rescore -topN 5; s.lattice write slf")
    expected, links = lattice.hypo_list.n_best(), lattice.link_n
    assert len({tuple(words) for words, _ in expected}) == 5 == len(lattice.hypo_list.puts().splitlines())
    word, first, last, confidence = lattice.confidence()[0]
    assert (word, first, last) == lattice.hypo_list.times()[0]
    assert lattice.hypo_list.ctm().splitlines()[0].endswith(f" {word} {confidence:.3f}")
    task.eval("s.lattice prune -beamWidth 5")
    assert lattice.link_n < links
    task.eval("s.lattice read slf; s.lattice rescore -topN 5")
    assert lattice.hypo_list.n_best() == [(words, pytest.approx(score, abs=0.01)) for words, score in expected]
    with pytest.raises(JanusError, match="confidences come from a lattice"):
        task.eval("s.treeFwd.hypoList confidences")


def test_a_lattice_set_is_merged_by_a_parallel_loop_and_tuned(task):
    task.eval(MAKE + "LatticeSet lattices; lm configure -penalty -20")
    task.eval(
        "foreach line [split [string trim [readText text]] \\n] { set text([lindex $line 0]) [lrange $line 1 end] }"
    )
    task.eval("""parallelForeach utt [array names text] -jobs 2 -merge lattices {
        s treeFwd -eval [list [list utt $utt]]
        lattices add $utt $text($utt) s.lattice
    }""")
    best, worst = task["lattices"].tune(lz=[6, 12], lp=[-30, 0])[::3]
    assert best[2] < worst[2] and best[1] == 0
    assert dict(task["lattices"].words(lz=12, lp=0)) == transcripts()


def test_threads_share_a_search_and_its_lattices_pickle(task):
    task.eval(WEAK)
    search, senones = task["s"], task["sns"]
    utterances = [senones.current({"utt": key}) for key in transcripts()] * 4
    jobs = [(utterance, senones.scorer(utterance)) for utterance in utterances]
    with ThreadPoolExecutor(4) as pool:
        lattices = pickle.loads(pickle.dumps(list(pool.map(lambda job: search.recognise_lattice(*job), jobs))))
    assert [each.best().times(True) for each in lattices] == [search.recognise(*job).times(True) for job in jobs]


def test_hypotheses_are_not_appended_in_an_uncertain_order(task):
    task.eval(MAKE + "s.treeFwd configure -hypoFormat {{file heard append filtered}}")
    meet = "close [open [pid].pid w]; while {[llength [glob *.pid]] < 2} { after 5 }"
    body = meet + "; s treeFwd -eval [list [list utt $utt]]"
    with pytest.raises(JanusError, match="several items use .*heard"):
        task.call("parallelForeach", "utt", list(transcripts())[:2], "-jobs", 2, "-independent", 1, body)


def test_hypotheses_are_published(task, capfd):
    task.eval(MAKE + "s.treeFwd configure -hypoFormat {{other stderr unfiltered} {file heard.gz append filtered}}")
    task.eval("s configure -printWidth 12")
    variants = decode(task).best.variants
    shown = capfd.readouterr().err
    assert shown.split() == variants and max(map(len, shown.splitlines())) <= 12
    task.eval("s configure -verbose 0; s treeFwd")
    assert not capfd.readouterr().err and read_text("heard.gz") == 2 * (" ".join(transcripts()["u0"]) + "\n")
    task.eval("s configure -verbose 2 -printWidth 1000; s treeFwd")
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 1 + -(-len(task["sns"].current().frames) // 20) and lines[-1].split() == variants
    with pytest.raises(JanusError, match='cannot have "file heard"'):
        task.eval("s.treeFwd configure -hypoFormat {{file heard}}")


@pytest.mark.parametrize("step", ["s flatFwd", "s lattice", "s.lattice rescore", "s.lattice write slf"])
def test_a_failed_pass_leaves_nothing_of_the_utterance_before(task, step):
    task.eval(MAKE)
    decode(task)
    with pytest.raises(JanusError, match="absent"):
        decode(task, "absent")
    with pytest.raises(JanusError, match="needs a treeFwd first|there is no lattice"):
        task.eval(step)


IBIS = """
dict write words
PHMMSet phmms ttree ROOT; LCMSet lcms phmms; RCMSet rcms phmms
SVocab svocab dict
LingKS ngrams NGramLM; ngrams load langmod
SVMap svmap svocab ngrams
svocab read words; svocab:$ configure -fTag 1
svmap map base; svmap configure -unkString <UNK> -lz 12 -wordPen 3 -filPen 2
STree stree svmap lcms rcms; LTree ltree stree; SPass spass stree ltree
"""


def test_ibis_is_the_same_search(task):
    task.eval(MAKE + IBIS + "s configure -silenceWordPenalty 2; spass configure -stateBeam 80")
    for key in transcripts():
        expected = decode(task, key)
        assert float(task.eval("spass run")) == expected.score
        assert task.eval("spass.stab trace -v 1").startswith(f"{{{task.eval('spass.stab trace')}}} ")
        assert task["spass"].stab.trace() == ["(", *(word for word in expected.best.variants if word not in "()"), ")"]
        assert task.eval("spass.glat confidence") == task.eval("s.lattice confidence")
    task.eval("spass reinit")
    for step, message in [
        ("spass.stab trace", "no hypothesis"),
        ("LingKS other CFG", "not built"),
        ("GLat g", "not built"),
        ("spass.glat connect", "not built"),
        ("[SVMap m svocab [LingKS empty NGramLM]] map base", "empty has no language model"),
    ]:
        with pytest.raises(JanusError, match=message):
            task.eval(step)


@pytest.mark.parametrize("flag", ["-stateBeam 25", "-morphBeam 25", "-wordBeam 10", "-transN 1"])
def test_each_of_ibiss_flags_prunes(task, flag):
    task.eval(IBIS + "fs eval {{utt u0}}; svmap configure -lz 3 -wordPen -12; spass configure -stateBeam 80; spass run")
    before = task["spass"].glat.link_n
    task.eval(f"spass configure {flag}; spass run")
    assert task["spass"].glat.link_n < before


def test_unk_string_names_the_word_that_others_share(task):
    word = max(transcripts()["u0"], key=lambda name: len(task["dict"][name].phones))
    lines = [line.split() for line in Path("langmod").read_text().splitlines()]
    Path("langmod").write_text("".join(" ".join("OOV" if w == word else w for w in line) + "\n" for line in lines))
    task.eval(IBIS + "fs eval {{utt u0}}; spass run")
    assert word not in task["spass"].stab.words()
    task.eval("svmap configure -unkString OOV; spass run")
    assert task["spass"].stab.words() == transcripts()["u0"]


def test_a_trace_has_both_marks_even_where_silence_takes_their_frames(task):
    task.eval(MAKE + IBIS + "svmap configure -filPen -20")
    last = decode(task).best.times(all=True)[-1][2]
    task.eval("spass run")
    assert task["spass"].stab.best.variants[-1] != ")"
    times, _ = task["spass"].stab.trace(v=2)
    assert (times[0], times[-1]) == (("(", 0, -1), (")", last + 1, last))


def test_a_lattice_that_was_read_has_a_hypothesis_and_prunes_by_its_own_beam(task):
    task.eval(WEAK)
    words = decode(task).words()
    lattice = task["s"].lattice
    task.eval("s.lattice write a.slf; s.lattice read a.slf")
    assert lattice.hypo_list.words() == words and lattice.link_n >= lattice.node_n
    task.eval("s.lattice configure -beamWidth 0; s.lattice prune")
    assert lattice.link_n == lattice.node_n - 1
