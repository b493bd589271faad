import random

import pytest

import pyjanus
from pyjanus.tcl import dispatch
from tests.tcl.toys import Box, Shelf, add_to

COMMANDS = ["b", "s:x", "b.inner", "s"]
CALLS = [
    "push 1",
    "push 1 2 -times 2",
    "pus 3 -t 1 -times 0",
    "resize 2",
    "echo a",
    "echo a 1.5",
    "echo a -loud 1 -kind bold",
    "echo a 2 -items 1",
    "copy c",
    "index x",
    "index x y",
    "configure",
    "configure -size",
    "conf -frameN 3",
    "configure -rate 8 -frameN 5",
    "fail",
    "puts",
]
WORDS = ["1", "-2", "100", "0.5", "x", "c", "s", "", "-help", "-times", "-loud", "-rate", "{", "'", "$a", "echo"]


def outcomes(calls):
    with pyjanus.Interpreter() as janus:
        add_to(janus).eval("Shelf s; s add x 1; Box c 2; Box b 1 -inner [Box d]")
        found = [(janus.call("catch", words, "result"), janus.eval("set result")) for words in calls]
        return found, len(janus.registry._dispatchers[Box].branches)


def test_a_branch_gives_what_parsing_gives_for_good_and_bad_calls(monkeypatch):
    chance, calls = random.Random(1), []
    for _ in range(4000):
        words = chance.choice(CALLS).split()
        if chance.random() < 0.5:
            place = chance.randrange(len(words) + 1)
            words[place : place + chance.randrange(2)] = chance.choices(WORDS, k=chance.randrange(3))
        calls.append([chance.choice(COMMANDS), *words])
    monkeypatch.setattr(dispatch, "CALLS_BEFORE_A_BRANCH", 10**9)
    parsed, branch_n = outcomes(calls)
    assert branch_n == 0
    monkeypatch.setattr(dispatch, "CALLS_BEFORE_A_BRANCH", 1)
    branched, branch_n = outcomes(calls)
    assert branch_n > 15
    assert branched == parsed


def test_a_path_may_come_to_lead_to_another_type(janus, tcl):
    tcl("Box b -inner [Box c 2]; for {set i 0} {$i < 100} {incr i} { b.inner puts; b.inner push 1 }")
    janus["b"].inner = Shelf()
    assert tcl("b.inner add x; b.inner puts") == "x"
    with pytest.raises(pyjanus.JanusError, match='no method "push"'):
        tcl("b.inner push 1")


def test_branches_and_remembered_words_are_bounded(janus, tcl, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_BRANCHES", 3)
    monkeypatch.setattr(dispatch, "MAX_REMEMBERED_WORDS", 10)
    tcl("Box b; for {set i 0} {$i < 700} {incr i} { b push {*}[lrepeat [expr {$i % 7 + 1}] $i] }")
    assert janus["b"].values == [i for i in range(700) for _ in range(i % 7 + 1)]
    dispatcher = janus.registry._dispatchers[Box]
    assert len(dispatcher.branches) == 3
    assert (
        max(len(value) for value in dispatcher._values.values() if isinstance(value, dict) and "len" not in value) == 10
    )
