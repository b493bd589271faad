import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.objects.base import Indexed
from pyjanus.objects.sets import DescribedSet


class Pairs(DescribedSet[str]):
    noun = "pair"
    fields = ("name", "value")

    def __init__(self, source=None, **items):
        super().__init__()
        self.source = source
        for row in items.items():
            self._add_row(list(row))

    def rows(self):
        return self.items()

    def uses(self, other, name):
        return other is self.source and name in self.values()

    def _add_row(self, fields):
        self._expect_fields(fields)
        self._insert(*fields)


def test_a_set_is_an_ordered_mapping():
    pairs = Pairs(b="1", a="2")
    assert (list(pairs.items()), pairs[1], pairs.item[-1]) == ([("b", "1"), ("a", "2")], "2", "2")
    assert (pairs.get("a"), pairs.get("z", 5), "z" in pairs) == ("2", 5, False)
    assert (pairs.index("a", "z"), pairs.name_of(1, 0)) == ([1, -1], ["a", "b"])
    assert repr(pairs) == "<Pairs: 2 pairs (b a)>"
    assert pickle.loads(pickle.dumps(pairs)) == pairs
    with pytest.raises(KeyError):
        pairs["z"]
    with pytest.raises(IndexError, match="misspelt"):
        pairs[pairs.index("z")]


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans()), max_size=20))
def test_indices_follow_any_edits(edits):
    pairs, expected = Pairs(), []
    for name, look in edits:
        if name in expected:
            del pairs[name]
            expected.remove(name)
        else:
            pairs._add_row([name, ""])
            expected.append(name)
        if look:
            assert [pairs.index(each) for each in "abcd"] == ["".join(expected).find(each) for each in "abcd"]
    assert list(pairs.names) == expected


def test_an_item_in_use_cannot_be_deleted():
    pairs = Pairs(a="1")
    user = Pairs(pairs, x="a")
    user.name = "user"
    with pytest.raises(JanusError, match="pair a is used by user"):
        pairs.delete("a")
    del user
    pairs.delete("a")
    assert not pairs


WORDS = st.text(st.sampled_from('a;# {}\\"$\né'), max_size=5)


@given(st.dictionaries(WORDS.filter(bool), WORDS, max_size=4), st.sampled_from(["d", "d.gz"]))
def test_a_written_description_reads_back_equal(items, file):
    Pairs(**items).write(file)
    again = Pairs()
    again.read(file)
    assert dict(again) == items


@pytest.mark.parametrize(
    ("line", "problem"),
    [("c", r"expected 2 fields \(name, value\) but found 1"), ("a 2", 'pair "a" is already in'), ("c {1", "unmatched")],
)
def test_a_bad_line_is_named_and_the_set_keeps_what_it_had(line, problem):
    Path("d").write_text(f"; comment\nb 2\n\n{line}\n")
    pairs = Pairs(a="1")
    with pytest.raises(JanusError, match=f"d:4: {problem}"):
        pairs.read("d")
    assert (dict(pairs), pairs.index("b")) == ({"a": "1"}, -1)


def test_the_comment_mark():
    Path("d").write_text("# comment\n; 1\n")
    pairs = Pairs()
    with pytest.raises(JanusError, match="must be a mark"):
        pairs.comment_char = ""
    pairs.comment_char = "#"
    pairs.read("d")
    assert dict(pairs) == {";": "1"}


def test_an_edit_advances_only_its_own_revision():
    edited, other = Pairs(a="1"), Pairs(a="1")
    before = other.revision.count
    edited.delete("a")
    assert edited.revision.count > before == other.revision.count


def test_an_indexed_sequence_follows_its_owner():
    values = [1, 2]
    doubled = Indexed(values.__len__, lambda index: 2 * values[index], "value")
    values.append(3)
    assert (list(doubled), doubled[-1], doubled[1:]) == ([2, 4, 6], 6, [4, 6])


def test_a_header_that_disagrees_is_reported(caplog):
    Pairs(a="1", b="2", c="3").write("d")
    lines = Path("d").read_text().splitlines()

    def warnings(*edited):
        caplog.clear()
        Path("d").write_text("\n".join(edited))
        Pairs().read("d")
        return caplog.messages

    assert warnings(*lines) == warnings(*lines, "d 4") == warnings(*lines[:-1], "; c 3") == warnings(*lines[6:8]) == []
    assert warnings(*lines[:-1]) == ["d: its header gives 3 items but it has 2; was it cut short?"]
    assert "gives the type Tags" in warnings(*[line.replace("Pairs", "Tags") for line in lines])[0]
    with pytest.raises(JanusError, match="d: truncated: its header gives 3 items, and none follows"):
        warnings(*lines[:6])
    with pytest.raises(JanusError, match="d: the file has only comments"):
        warnings(*lines[:3])


def test_a_set_knows_its_users_and_its_kind():
    pairs = Pairs(a="1", b="2")
    user = Pairs(pairs, x="a")
    assert [id(each) for each in pairs.users_of("a")] == [id(user)]
    assert pairs.users_of("b") == []
    assert {id(pairs), id(user)} <= set(map(id, Pairs.instances()))
    assert all(isinstance(each, Pairs) for each in Pairs.instances())


def test_a_comment_after_an_item_is_refused_and_a_braced_semicolon_is_a_name():
    pairs = Pairs()
    Path("d").write_text("a {;}\nb ;note\n")
    with pytest.raises(JanusError, match="d:2: a comment needs a line of its own"):
        pairs.read("d")
    Path("d").write_text("a {;}\nb {x ; y}\n")
    pairs.read("d")
    assert dict(pairs) == {"a": ";", "b": "x ; y"}
