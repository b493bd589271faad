import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

import pyjanus
from pyjanus import JanusError
from tests.tasks import bind, speak, split_leaf, toy_task


@pytest.fixture
def task():
    task = toy_task(dim=8)
    frames, _ = speak(task, ["SIL", "TWO", "SIL", "ONE(2)"], np.random.default_rng(0))
    task.hmm.make(["TWO", "ONE"], opt_word=["SIL"])
    task.path.viterbi(task.hmm, eval={"utt": "u1", "X": frames})
    return task


def contents(path):
    return sorted(zip(*(column.tolist() for column in path.entries()), strict=True))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9), st.floats(0, 2)), max_size=20))
def test_items_added_in_any_order_are_all_kept(items):
    task = toy_task(segments="m", ref_n=1)
    task.path.make(task.sns, from_=10, to=14)
    for frame, senone, gamma in items:
        item_list = task.path.item_list[frame]
        item_list.add(1, senone_x=senone)
        item_list.item[item_list.item_n - 1].gamma = gamma
    for path in (task.path, pickle.loads(pickle.dumps(task.path))):
        assert contents(path) == sorted((frame + 10, senone, gamma) for frame, senone, gamma in items)
        assert [item.senone_x for item in path.item_list[2].item] == [
            senone for frame, senone, _ in items if frame == 2
        ]


def test_a_cached_access_path_checks_the_present_frames(janus):
    bind(janus, toy_task())
    janus.eval("p make sns -from 0 -to 9; p.itemList(7) add 1 -senoneX 3; p.itemList(7).item(0) configure -gamma 0.5")
    janus.eval("p make sns -from 0 -to 8")
    with pytest.raises(JanusError, match="frame 7 has no item 0"):
        janus.eval("p.itemList(7).item(0) configure -gamma 0.5")
    with pytest.raises(JanusError, match="misspelt"):
        janus.eval("p.itemList(7) add 1 -senoneX [dss index NOPE]")
    janus.eval("p make sns -from 0 -to 3")
    with pytest.raises(JanusError, match="no frame 7"):
        janus.eval("p.itemList(7) add 1 -senoneX 3")
    with pytest.raises(JanusError, match="the limit"):
        janus.eval("p make sns -to 99999999999")


@pytest.mark.parametrize("method", ["viterbi", "fwd_bwd"])
@pytest.mark.parametrize("question", ["", "+1=SIL", "-2=A"])
def test_labels_load_back_and_survive_a_new_tree(task, method, question):
    task.sns.stream[0].weight = 0.3
    getattr(task.path, method)(task.hmm)
    saved = contents(task.path), task.path.words(), task.path.score
    task.path.bsave("labels")
    if question:
        split_leaf(task, "A-e" if question == "+1=SIL" else "C-b", question)
        task.dict.tag_boundaries()
    task.path.reset()
    assert task.path.bload("labels", hmm=task.hmm) == saved[2]
    assert (task.path.words(), task.path.score) == saved[1:]
    models = [segment.name for segment in task.path.segments("model")]
    if question:
        assert models[7] == ("A-e+" if question == "+1=SIL" else "A-e")
        assert (models[4], models[10]) == ("C-b", "C-b+" if question == "-2=A" else "C-b")
        getattr(task.path, method)(task.hmm)
        saved = (contents(task.path),)
        task.path.bsave("labels")
        task.path.bload("labels", hmm=task.hmm)
    assert contents(task.path) == saved[0]


def test_labels_refuse_another_transcript_dictionary_or_topology(task):
    task.path.bsave("labels")
    before = contents(task.path)
    task.hmm.make(["TWO", "OH"], opt_word=["SIL"])
    with pytest.raises(JanusError, match='labels are of the transcript "TWO ONE"'):
        task.path.bload("labels", hmm=task.hmm)
    task.hmm.make(["TWO", "ONE"])
    with pytest.raises(JanusError, match="-optWord SIL"):
        task.path.bload("labels", hmm=task.hmm)
    task.dict.delete("TWO")
    task.dict.add("TWO", ["B", "B", "A"])
    task.hmm.make(["TWO", "ONE"], opt_word=["SIL"])
    with pytest.raises(JanusError, match="another dictionary"):
        task.path.bload("labels", hmm=task.hmm)
    longer = toy_task(segments="bme")
    longer.hmm.make(["TWO", "ONE"], opt_word=["SIL"])
    with pytest.raises(JanusError, match="another topology"):
        task.path.bload("labels", hmm=longer.hmm)
    assert contents(task.path) == before


def test_after_a_failed_load_the_old_path_is_not_used_for_a_new_utterance(task):
    task.sns.create_accus()
    task.fs.eval({"utt": "u2", "X": task.fs.frames("X")})
    with pytest.raises(FileNotFoundError):
        task.path.bload("missing", hmm=task.hmm)
    with pytest.raises(JanusError, match="earlier utterance"):
        task.sns.accu(task.path)


def test_textgrid_and_ctm_are_in_the_recordings_own_time(task):
    frames = task.fs.frames("X")
    task.fs["ALL"] = np.vstack([np.zeros((150, 8)), frames])
    task.fs.cut("X", "ALL", 150, "end")
    task.path.viterbi(task.hmm)
    task.path.write_ctm("words.ctm", id="rec")
    assert Path("words.ctm").read_text() == "rec 1 1.580 0.240 TWO\nrec 1 1.900 0.080 ONE\n"
    task.path.write_textgrid("a.TextGrid")
    grid = textgrid.openTextgrid("a.TextGrid", includeEmptyIntervals=False)
    assert [tuple(entry) for entry in grid.getTier("words").entries] == [(1.58, 1.82, "TWO"), (1.9, 1.98, "ONE")]
    assert [entry.label for entry in grid.getTier("phones").entries] == ["SIL", "B", "C", "A", "SIL", "C"]


def test_read_labels_equals_the_loop_in_tcl(janus):
    task = toy_task()
    bind(janus, task)
    task.fs["X"] = np.zeros((5, 3))
    Path("labels").write_text("0 A-b\n1 A-e\n1 B-b\n3 SIL-e\n")
    janus.eval(
        "p make sns -from 0 -to 4; foreach {f m} [readText labels] {p.itemList($f) add 1 -senoneX [dss index $m]}"
    )
    by_hand = janus.eval("p puts")
    janus.eval("p reset; p readLabels labels dss")
    assert janus.eval("p puts") == by_hand
    assert task.path.unlabelled_n == 2


def test_part_of_a_recording_takes_its_part_of_the_labels():
    task = toy_task()
    task.fs["ALL"] = np.zeros((100, 3))
    Path("a.phn").write_text("0 8000 A\n8000 16000 B\n")
    task.fs.cut("X", "ALL", 0, 59)
    task.path.read_labels("a.phn", task.dss)
    assert [segment[:3] for segment in task.path.segments("model")] == [
        ("A-b", 0, 24),
        ("A-e", 25, 49),
        ("B-b", 50, 59),
    ]
    task.fs["X"] = np.zeros((60, 3))
    with pytest.raises(JanusError, match="a.phn"):
        task.path.read_labels("a.phn", task.dss)


def test_indices_follow_their_models_or_are_refused(task):
    task.cbs.add("spare", "X", 1, 8)
    reordered = pyjanus.DistribSet(task.cbs)
    for name in ["spare", *reversed(list(task.dss))]:
        reordered.add(name, name)
    other = pyjanus.SenoneSet(
        [pyjanus.DistribStream(reordered, pyjanus.Tree(task.phones, task.sets, task.tags, reordered))]
    )
    reordered.create_accus()
    other.accu(task.path)
    assert [round(reordered[name].accu.count) for name in ("SIL-b", "A-b", "spare")] == [8, 4, 0]
    reordered.delete("A-b")
    with pytest.raises(JanusError, match="the path has A-b, which is not a senone"):
        other.accu(task.path)


def test_another_utterances_features_are_refused_unless_they_are_meant(task):
    task.sns.create_accus()
    task.fs.eval({"utt": "u2", "X": task.fs.frames("X")})
    with pytest.raises(JanusError, match="made for u1, but the features are those of u2.*-anyUtterance 1"):
        task.sns.accu(task.path)
    assert not task.dss.accumulated.any()
    task.path.any_utterance = True
    task.sns.accu(task.path)
    assert task.dss.accumulated.sum() == pytest.approx(len(task.path))
