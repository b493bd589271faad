import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from pyjanus import JanusError
from pyjanus.alignment import search
from pyjanus.lexicon.phones import EDGE
from tests.tasks import bind, mixture_costs, speak, split_leaf, toy_task


def every_path(task, words, frames):
    """(cost, senone of each frame) for every way to say the words, built without the graphs."""
    emissions = {name: mixture_costs(task.dss[name], frames) for name in task.dss}
    choices = [[(), task.dict["SIL"].phones]]
    for word in words:
        choices += [[entry.phones for entry in task.dict.variants(word)], choices[0]]
    transitions = task.tms["any"].transitions
    for chosen in itertools.product(*choices):
        phones = (EDGE, EDGE, *itertools.chain(*chosen), EDGE, EDGE)
        models = [
            [task.tree.model_for(root, phones, i) for root in task.tps["all"].roots] for i in range(2, len(phones) - 2)
        ]

        def continuations(phone, state, t, models=models):
            if phone == len(models) or t == len(frames):
                yield from [(0.0, ())] if phone == len(models) and t == len(frames) else []
                return
            name = models[phone][state]
            for jump, cost in transitions:
                onward = (phone, state + jump) if state + jump < len(models[phone]) else (phone + 1, 0)
                for rest, names in continuations(*onward, t + 1):
                    yield emissions[name][t] + cost + rest, (task.sns.index(name), *names)

        yield from continuations(0, 0, 0)


@pytest.mark.parametrize("transitions", [((0, 0.6), (1, 0.8)), ((0, 0.3), (1, 1.0), (2, 2.0))])
@pytest.mark.parametrize(
    "splits",
    [
        {},
        {"A-b": "-1=SIL", "B-e": "+1=A", "C-e": "+1=@"},
        {"A-b": "-2=A", "C-b": "+2=A", "SIL-e": "+1=A -1=C"},
        {"C-e": "+1=SIL"},
    ],
)
def test_viterbi_and_forward_backward_equal_brute_force(transitions, splits):
    task = toy_task(transitions=transitions)
    task.tree.pad_phone = 0
    for seed, (leaf, question) in enumerate(splits.items()):
        split_leaf(task, leaf, question, seed)
    frames = np.random.default_rng(len(splits)).normal(size=(10 if len(transitions) == 2 else 7, 3))
    costs, senones = map(np.array, zip(*every_path(task, ["ONE", "OH"], frames), strict=True))
    task.hmm.make(["ONE", "OH"], opt_word=["SIL"])
    assert task.path.viterbi(task.hmm, eval={"X": frames}) == pytest.approx(costs.min(), rel=1e-6)
    assert task.path.entries()[1].tolist() in senones[costs < costs.min() + 1e-9].tolist()

    total = -logsumexp(-costs)
    assert task.path.fwd_bwd(task.hmm) == pytest.approx(total, rel=1e-6)
    expected, found = np.zeros((2, len(frames), len(task.sns)))
    np.add.at(expected, (np.arange(len(frames)), senones), np.exp(total - costs)[:, None])
    rows, items, gammas = task.path.entries()
    np.add.at(found, (rows, items), gammas)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    item = task.path.item_list[3].item[0]
    assert item.gamma == pytest.approx(np.exp(task.path.score - item.alpha - item.beta), rel=1e-5)


@pytest.fixture
def spoken():
    task = toy_task(dim=8)
    task.frames, task.names = speak(task, ["SIL", "TWO", "ONE", "SIL"], np.random.default_rng(0))
    task.hmm.make(["TWO", "ONE"], opt_word=["SIL"])
    task.fs.eval({"utt": "u7", "X": task.frames})
    return task


def test_words_and_phones_are_found_where_they_were_spoken(spoken):
    spoken.path.viterbi(spoken.hmm)
    assert spoken.path.words() == [("SIL", 0, 7), ("TWO", 8, 31), ("ONE", 32, 47), ("SIL", 48, 55)]
    assert [name for name, *_ in spoken.path.phones(spoken.hmm)] == ["SIL", "B", "C", "A", "A", "B", "SIL"]
    spoken.path.viterbi(spoken.hmm, from_=8, to=47)
    assert spoken.path.words() == [("TWO", 8, 31), ("ONE", 32, 47)]


@pytest.mark.parametrize("method", ["viterbi", "fwd_bwd"])
@pytest.mark.parametrize("pruning", [{"beam": 1e-3}, {"top_n": 1}])
def test_a_pruned_out_utterance_is_retried_wider(spoken, method, pruning):
    spoken.hmm.make(["TWO", "ONE", "TWO", "TWO", "OH", "TWO"], variants=False)
    best = getattr(spoken.path, method)(spoken.hmm, beam=np.inf)
    assert best - 1e-6 <= getattr(spoken.path, method)(spoken.hmm, **pruning) < np.inf
    assert len(spoken.path.words()) == 6


@pytest.mark.parametrize("method", ["viterbi", "fwd_bwd"])
@pytest.mark.parametrize("seed", range(6))
def test_the_beam_does_not_lose_the_path_of_an_inexact_transcript(method, seed):
    task, random = toy_task(dim=20), np.random.default_rng(seed)
    words = list(random.choice(["ONE", "TWO", "OH"], 40))
    task.fs.eval({"X": speak(task, words, random)[0]})
    task.hmm.make(words[:10] + words[13:], opt_word=["SIL"])
    search = getattr(task.path, method)
    assert search(task.hmm) == pytest.approx(search(task.hmm, beam=np.inf), rel=1e-6)


def test_top_n_and_width_bound_the_items_of_a_frame(spoken):
    for stream in spoken.sns.stream:
        stream.weight = 0.01
    for flags in ({}, {"top_n": 12}, {"width": 3}):
        spoken.path.fwd_bwd(spoken.hmm, **flags)
        most = max(item_list.item_n for item_list in spoken.path.item_list)
        assert most == min(flags.values()) if flags else most > 12
        np.testing.assert_allclose(np.bincount(spoken.path.entries()[0], spoken.path.entries()[2]), 1)


def test_blocks_and_a_narrow_window_give_the_same_path(monkeypatch):
    task = toy_task(dim=8)
    random = np.random.default_rng(1)
    words = list(random.choice(["ONE", "TWO"], 60))
    frames, _ = speak(task, words, random)
    task.hmm.make(words, opt_word=["SIL"])
    monkeypatch.setattr(search, "BLOCK_FRAMES", 10**6)
    whole = task.path.viterbi(task.hmm, eval={"X": frames}, beam=np.inf), task.path.words()
    for name, value in {"BLOCK_FRAMES": 100, "MAX_CELLS": 1, "MIN_WINDOW": 40}.items():
        monkeypatch.setattr(search, name, value)
    assert (pytest.approx(task.path.viterbi(task.hmm, beam=np.inf), rel=1e-6), task.path.words()) == whole


def test_failures_name_the_utterance_and_leave_an_empty_path(spoken):
    spoken.path.viterbi(spoken.hmm)
    spoken.hmm.make(["TWO"] * 10)
    with pytest.raises(JanusError, match="cannot align u7: .* at least 60 frames, but there are only 56"):
        spoken.path.viterbi(spoken.hmm)
    assert len(spoken.path) == 0
    with pytest.raises(JanusError, match=r'"TWOO".*did you mean TWO'):
        spoken.hmm.make(["TWOO"])
    with pytest.raises(JanusError, match="cannot align u7: .*TWOO"):
        spoken.path.viterbi(spoken.hmm)
    spoken.sns.create_accus()
    with pytest.raises(JanusError, match="path is empty"):
        spoken.sns.accu(spoken.path)


def test_untrained_models_cannot_align_but_can_start_flat(spoken):
    spoken.cbs.table["means"][:], spoken.cbs.table["precisions"][:] = 0, 1
    with pytest.raises(JanusError, match="untrained"):
        spoken.path.viterbi(spoken.hmm)
    spoken.path.flat_start(spoken.hmm)
    assert [spoken.sns.names[senone] for senone in spoken.path.entries()[1]] == spoken.names


def test_graphs_and_puts_from_tcl(janus):
    task = toy_task(segments="m")
    bind(janus, task)
    janus.eval("hmm make ONE -optWord SIL")
    assert janus.eval("hmm.wordGraph") == "{SIL {1 2}} {ONE {3 -1}} {ONE(2) {3 -1}} {SIL -1}"
    janus.eval("hmm make ONE -variants 0")
    assert janus.eval("hmm.phoneGraph") == "{A 1} {B -1}"
    assert janus.eval("hmm.stateGraph") == "{A-m {{0 0.6} {1 0.8}}} {B-m {{1 0.6} {-1 0.8}}}"
    task.fs["X"] = np.zeros((2, 3))
    score = float(janus.eval("p viterbi hmm"))
    assert janus.eval("lrange [p puts] 0 4") == f"p 1 0 1 {score:+e}"
    assert janus.eval("lrange [lindex [p puts] 6 4] 0 3") == "1 2 1 0"


def test_map_turns_senones_into_a_streams_models():
    task = toy_task(streams=2)
    task.hmm.make(["TWO"])
    task.path.viterbi(task.hmm, eval={"X": np.zeros((6, 3))})
    assert task.path.entries()[1].tolist() == [0, 1, 2, 3, 4, 5] and task.path.needs_map
    task.sns.create_accus()
    task.sns.accu(task.path)
    assert [round(stream.distrib_set["C-e"].accu.count) for stream in task.sns.stream] == [1, 1]
    task.path.map(task.hmm, stream=1)
    assert task.dss.name_of(*task.path.entries()[1]) == ["B-b", "B-e", "C-b", "C-e", "A-b", "A-e"]
    with pytest.raises(JanusError, match="path map"):
        task.sns.accu(task.path)
