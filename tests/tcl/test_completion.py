from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from pyjanus.tcl.abbreviation import abbreviate
from pyjanus.tcl.completion import JanusCompleter


@pytest.fixture
def complete(janus, tcl):
    tcl("Box box1 2; Box box2; Shelf shelf; foreach n {AA-b AA-e {$} U.S.} {shelf add $n}; set chosen box1")
    Path("some dir").mkdir()
    Path("some dir", "words").touch()

    def endings(text):
        return [each.text for each in JanusCompleter(janus).get_completions(Document(text), CompleteEvent())]

    return endings


@pytest.mark.parametrize(
    ("text", "endings"),
    [
        ("FMat", ["rix"]),
        ("makeA", ["rray"]),
        ("box", ["1", "2"]),
        ("shelf:", ["\\$", "AA-b", "AA-e", "U.S."]),
        ("shelf:U.", ["S."]),
        ("shelf:AA-b.", ["slot("]),
        ("shelf:\\$ pus", ["h"]),
        ("shelf.item(0) re", ["size"]),
        ("box1 pu", ["sh", "ts"]),
        ("box1 ec x -", ["from", "items", "kind", "loud"]),
        ("box1 echo x -kind ", ["bold", "plain"]),
        ("box1 configure -fr", ["ameN"]),
        ("box1 configure -mode s", ["low"]),
        ("box1 copy ", ["box1", "box2"]),
        ("box1 copy shelf:AA-", ["b", "e"]),
        ("box1 load so", ["me\\ dir/"]),
        ("box1 load some\\ dir/", ["words"]),
        ("FMatrix m @so", ["me\\ dir/"]),
        ("source some\\ dir/w", ["ords"]),
        ("Box b -in", ["ner"]),
        ("Box configure -r", ["ate"]),
        ("[Box b 3] resi", ["ze"]),
        ("foreach a [shelf:] { puts [box1 resi", ["ze"]),
        ("set a 1; $chosen resi", ["ze"]),
        ("puts $chos", ["en"]),
        ("help Box resi", ["ze"]),
        ("nothing:x y", []),
    ],
)
def test_completions(complete, text, endings):
    assert complete(text) == endings


def test_no_text_is_evaluated_or_makes_it_fail(complete, tcl):
    pieces = ["box1", "shelf", "help", "Box", "configure", "[box1 push 5]", "$env", *' :.[]{}\\"$-@~(;\n']

    @given(st.lists(st.sampled_from(pieces), max_size=7))
    def check(typed):
        complete("".join(typed))
        assert tcl("box1") == "0 1"

    check()


def test_only_large_results_are_abbreviated(janus):
    for result in ("{1 2} {3 4}", " ".join(["word"] * 1000), "a {" * 1000, janus.eval("help FeatureSet")):
        assert abbreviate(result) == result
    lines = abbreviate(janus.eval("FMatrix m 30 40; m set 29 39 7; m")).splitlines()
    assert [line.split() for line in lines[3::3]] == [["..."], ["0", "0", "0", "...", "0", "0", "7"]]
    assert lines[-1].startswith("(30 x 40, shortened")
    assert "8 9 ... 990 991" in abbreviate(" ".join(map(str, range(1000))))
