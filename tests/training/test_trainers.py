import gc
import itertools
from pathlib import Path

import numpy as np
import pytest

import pyjanus
from pyjanus import FMatrix, JanusError
from pyjanus.matrices.files import read_fmat
from tests.tasks import bind, speak, split_leaf, toy_task


def test_samples_are_thinned_capped_and_dumped(janus):
    task = toy_task(dim=1)
    bind(janus, task)
    task.fs["X"] = np.arange(10)[:, None]
    Path("a").write_text("an older dump")
    janus.eval("""
        SampleSet sms fs X 1
        sms add a -mod 2 -size 4; sms add b -fileName b.dump; sms add none
        sms map 0 -class a; sms map 1 -class b; sms:b configure -maxCount 4
        p make sns -from 0 -to 9
        for {set f 0} {$f < 10} {incr f} { p.itemList($f) add 1 -senoneX [expr {$f >= 7}] -gamma 0.5 }
        sms accu p""")
    assert read_fmat("a")[0][:, 0].tolist() == [0, 2, 4, 6] and not Path("b.dump").exists()
    janus.eval("sms accu p; sms flush")
    assert read_fmat("a")[0][:, 0].tolist() == [0, 2, 4, 6, 1, 3, 5]
    assert read_fmat("b.dump")[0].tolist() == [[7, 0.5], [8, 0.5], [9, 0.5], [7, 0.5]]
    assert read_fmat("none")[0].shape == (0, 2)
    assert janus.eval("sms:a clear; list [sms:a configure -count] [sms:b configure -count] [sms]") == "0 4 {a b none}"


def corpus(speaker, count=60):
    random = np.random.default_rng(0)
    transcripts = [list(random.choice(["ONE", "TWO", "OH", "SIL"], 4)) for _ in range(count)]
    return [(words, speak(speaker, words, random)[0]) for words in transcripts]


def accumulate(task, utterances, *accumulators):
    for words, frames in utterances:
        task.hmm.make(words, variants=False)
        task.path.flat_start(task.hmm, eval={"X": frames})  # exact, since every state was given as many frames
        for accumulator in accumulators:
            accumulator.accu(task.path)


def test_growing_finds_the_contexts_that_matter(janus):
    speaker, task = toy_task(ref_n=1), toy_task(ref_n=1)
    for each in (speaker, task):
        each.sets.add("AC", "A", "C")
    split_leaf(speaker, "A-e", "+1=B", seed=5)
    split_leaf(speaker, "B-b", "-1=SIL", seed=6)
    split_leaf(speaker, "SIL-b", "-1=A", seed=7)
    utterances = corpus(speaker)
    polyphones, part = (pyjanus.PolyphoneSet(task.fs, "X") for _ in range(2))
    accumulate(task, utterances[:30], polyphones)
    accumulate(task, utterances[30:], part)
    part.save_accus("part")
    polyphones.load_accus("part")
    questions = pyjanus.QuestionSet(task.phones, task.sets, task.tags)
    questions.add_all()
    polyphones.grow(task.tree, questions, leaf_n=100, min_count=20, min_gain=30, exclude=["SIL"])
    assert (task.tree["A-e"].question, task.tree["B-b"].question) == ("+1=B", "-1=SIL")
    assert sorted(set(task.dss) - set(speaker.dss)) == ["A-e(1)", "A-e(2)", "B-b(1)", "B-b(2)"]
    assert "A-e" not in task.dss and "A-e" not in task.cbs
    np.testing.assert_allclose(task.cbs["A-e(2)"].means, speaker.cbs["A-e+"].means, atol=0.3)
    for context in itertools.product(task.phones, list(task.phones)[1:], task.phones):
        assert task.tree.trace("ROOT-e", context, -1, 1) in task.dss
    task.tree.write("tree")
    again = pyjanus.Tree(task.phones, task.sets, task.tags, task.dss)
    again.read("tree")
    assert again == task.tree


def test_leaves_respect_their_limits_and_the_gain_is_that_of_the_data():
    task = toy_task(ref_n=1)
    utterances = corpus(toy_task())
    polyphones = pyjanus.PolyphoneSet(task.fs, "X", width=2)
    task.sns.create_accus()
    questions = pyjanus.QuestionSet(task.phones, task.sets, task.tags)
    questions.add_all(width=2)

    def cost():
        task.sns.clear_accus()
        accumulate(task, utterances, task.sns)
        task.sns.update()
        return sum(0.5 * d.count * np.log(d.codebook.variances.astype(float)).sum() for d in task.dss.values())

    before = cost()
    accumulate(task, utterances, polyphones)
    gain = polyphones.grow(task.tree, questions, leaf_n=20, min_count=60)
    assert gain * polyphones.count == pytest.approx(before - cost(), rel=1e-3)
    assert len(task.dss) == 20 and min(each.count for each in task.dss.values()) >= 60


def test_a_discarded_tree_does_not_keep_the_models_that_were_split():
    task = toy_task(ref_n=1)
    polyphones = pyjanus.PolyphoneSet(task.fs, "X")
    accumulate(task, corpus(toy_task(), 10), polyphones)
    questions = pyjanus.QuestionSet(task.phones, task.sets, task.tags)
    questions.add_all()
    task.tree.write("tree")
    gc.disable()
    try:
        pyjanus.Tree(task.phones, task.sets, task.tags, task.dss).read("tree")
        polyphones.grow(task.tree, questions, leaf_n=10, min_count=4)
    finally:
        gc.enable()
    assert len(task.dss) == len(task.cbs) == 10


def test_phones_that_sound_alike_become_a_set():
    task = toy_task(ref_n=1)
    for segment in "be":
        task.cbs[f"C-{segment}"].copy(task.cbs[f"A-{segment}"])
    polyphones = pyjanus.PolyphoneSet(task.fs, "X")
    with pytest.raises(JanusError, match="no data"):
        polyphones.find_sets(task.sets)
    accumulate(task, corpus(task), polyphones)
    assert polyphones.find_sets(task.sets) >= 2
    assert list(task.sets[0]) == ["A", "C"]


def test_mllt_undoes_a_mixing_of_independent_coefficients():
    task = toy_task(ref_n=1)
    mixing = np.array([[1, 0.8, 0], [0.3, 1, 0.6], [-0.5, 0.2, 1]])
    utterances = [(words, frames @ mixing.T) for words, frames in corpus(task, 300)]
    task.sns.create_accus()
    accumulate(task, utterances, task.sns)
    task.sns.update()
    mllt, part = pyjanus.MLLT(task.sns), pyjanus.MLLT(task.sns)
    accumulate(task, utterances[:100], mllt)
    accumulate(task, utterances[100:], part)
    part.save_accus("part")
    mllt.load_accus("part")
    assert mllt.update() > 0.2
    projection, means = FMatrix(np.eye(3)), task.cbs[0].means.copy()
    mllt.apply(projection)
    np.testing.assert_allclose(task.cbs[0].means, means @ projection.T, atol=1e-5)
    with pytest.raises(JanusError, match="run update first"):
        mllt.apply(projection)
    for _ in range(8):
        for step, trainer in ((task.sns.update, task.sns), (mllt.update, mllt)):
            accumulate(task, [(words, frames @ projection.T) for words, frames in utterances[:100]], trainer)
            step()
        mllt.apply(projection)
    unmixed = np.abs(projection @ mixing)
    assert (np.sort(unmixed, axis=1)[:, -2] < 0.25 * unmixed.max(axis=1)).all()
