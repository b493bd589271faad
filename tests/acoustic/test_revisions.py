import gc

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError
from tests.tasks import speak, toy_task


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_destroyed_user_is_gone_at_once(no_collector):
    task = toy_task()
    task.cbs.add("spare", "X", 1, 3)
    other = pyjanus.DistribSet(task.cbs)
    other.add("d", "spare")
    tree = pyjanus.Tree(task.phones, task.sets, task.tags, other)
    tree.add("ROOT", "", "-", "-", "-", "d")
    assert (tree["ROOT"].model, other["d"].val_n, tree.trace("ROOT", ["A"])) == ("d", 1, "d")
    with pytest.raises(JanusError, match="is used by"):
        other.delete("d")
    del tree, other
    task.cbs.delete("spare")


def test_a_graph_follows_its_own_descriptions_and_no_others():
    task = toy_task()
    task.sets.add("SOME", "A")
    task.tree["A-b"].question = "0=SOME"
    task.tree["A-b"].no = "B-b"
    task.hmm.make(["OH"])
    graph = task.hmm.graph
    pyjanus.Phones(["unrelated"])
    toy_task()
    assert task.hmm.graph is graph
    task.sets["SOME"].add("C")
    task.sets["SOME"].delete("A")
    assert task.sns.names[task.hmm.graph.senones[0]] == "B-b"


def test_a_function_stands_in_for_the_gaussians():
    task = toy_task()
    frames, names = speak(task, ["TWO", "OH"], np.random.default_rng(0))
    wanted = np.eye(len(task.sns))[[task.sns.index(name) for name in names]]
    task.sns.cost_function = lambda given: 9 * (1 - wanted) + 0 * given[:, :1]
    task.path.viterbi(task.hmm, eval={"X": np.zeros_like(frames)})
    assert [task.sns.names[senone] for senone in task.path.entries()[1]] == names
    search = pyjanus.Search(vocab := pyjanus.Vocab(dictionary=task.dict, acoustic_model=task.amo), pyjanus.Lm(vocab))
    search.decode()
    assert search.tree_fwd.hypo_list.words() == ["TWO", "OH"]
    task.sns.cost_function = lambda given: wanted[:, 1:]
    with pytest.raises(JanusError, match="expected costs for 32 frames by 8 senones"):
        task.path.fwd_bwd(task.hmm)


def test_a_caught_error_does_not_keep_a_destroyed_set_in_use(janus):
    janus.eval("[Phones phones] add {A B}; [Dictionary words phones [Tags tags]] add W A")
    assert janus.eval("catch {words add X Q}; words destroy; phones delete A; phones") == "B"
