import re
import tkinter

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.files.lists import join_list, parse_record, quote, split_list

TEXT = st.text(st.sampled_from('ab07xun {}{}\\\\"$[];#\n\r\té\xa0'), max_size=12)


@pytest.fixture(scope="module")
def tcl():
    return tkinter.Tcl().tk


@settings(max_examples=1500)
@given(TEXT)
def test_splitting_agrees_with_tcl(tcl, text):
    assume(not re.search(r'(^|\s)"\s', text))
    try:
        expected = list(tcl.splitlist(text))
    except tkinter.TclError as error:
        assume("quote" not in str(error))
        with pytest.raises(JanusError, match="brace"):
            split_list(text)
    else:
        assert split_list(text) == expected


@pytest.mark.parametrize("text", [r"\x41\x7 \u00e9\uZ \U000000e9 \101\477", "a\\\n   b", r"{a\}b} \a\q"])
def test_escapes_agree_with_tcl(tcl, text):
    assert split_list(text) == list(tcl.splitlist(text))


def test_a_stray_quotation_mark_is_text():
    assert split_list('say " and " or "OPEN') == ["say", '"', "and", '"', "or", '"OPEN']


@settings(max_examples=400)
@given(st.lists(TEXT, max_size=3))
def test_a_written_list_is_one_line_that_reads_back_and_evaluates_to_itself(tcl, elements):
    line = join_list(elements)
    assert not re.search("[\r\n]", line)
    assert split_list(line.strip(" \t")) == elements
    assert list(tcl.splitlist(tcl.eval("list " + line))) == elements


def test_inner_sequences_become_inner_lists():
    assert quote(["A", [["AH", "WB"], "B"], []]) == "{A {{AH WB} B} {}}"


def test_records():
    assert parse_record("{text {A B}} {words A {B C}} {none} {}") == {"text": "A B", "words": "A {B C}", "none": ""}


@given(st.lists(st.lists(st.sampled_from(["a", "é", "b c", "", "$", "[x]", '"', "{", "a\u00a0b", " "]), max_size=3)))
def test_a_record_gives_back_the_entries_that_it_was_joined_from(entries):
    expected = {key: values[0] if len(values) == 1 else join_list(values) for key, *values in filter(None, entries)}
    assert parse_record(join_list(entries)) == expected
