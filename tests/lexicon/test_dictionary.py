import gc
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import Dictionary, JanusError, Phones, PhonesSet, Tags
from pyjanus.files.lists import join_list, split_list

names = st.text(st.characters(codec="utf-8", exclude_categories=("C", "Z")), min_size=1, max_size=6)


@pytest.fixture
def dictionary():
    return Dictionary(Phones(["AH", "EY", "B", "SIL"]), Tags(["WB"]))


def test_phones_take_separate_words_or_one_list(janus):
    janus.eval("PhonesSet ps; ps add VOWELS a e; ps add STOPS {p t}; ps:STOPS add k")
    assert (
        janus.eval("list [ps:] [ps:STOPS] [ps:STOPS index k] [ps:STOPS index zz] [ps name 1]")
        == "{VOWELS STOPS} {p t k} 2 -1 STOPS"
    )


@given(st.dictionaries(names, st.lists(names, unique=True, max_size=4), max_size=4))
def test_written_phone_sets_read_back_equal(sets):
    written, read = PhonesSet(), PhonesSet()
    for name, members in sets.items():
        written.add(name, *members)
    written.write("sets.gz")
    read.read("sets.gz")
    assert {name: list(members) for name, members in read.items()} == sets


@given(st.lists(names, unique=True, min_size=1, max_size=5), st.lists(names, unique=True, max_size=5), st.randoms())
def test_a_written_dictionary_reads_back_equal(phone_names, words, random):
    phones, tags = Phones(), Tags(["WB"])
    for name in phone_names:
        phones.add(name)
    written, read = Dictionary(phones, tags), Dictionary(phones, tags)
    for word in words:
        written.add(word, random.choices(phone_names, k=random.randint(0, 3)))
    if random.random() < 0.5:
        written.tag_boundaries()
    written.write("dict")
    read.read("dict")
    assert list(read) == words
    assert [entry.phones for entry in read.values()] == [entry.phones for entry in written.values()]


pieces = st.sampled_from(["AH", "B", "{B}", "{AH WB}", " ", " ", " ", "\t", "{", "}", "{}", '"', "\\", "WB"])


@given(st.lists(pieces, max_size=7).map("".join))
def test_a_line_means_what_the_list_syntax_says(pronunciation):
    def outcome(action):
        dictionary = Dictionary(Phones(["AH", "B"]), Tags(["WB"]))
        try:
            action(dictionary)
        except (JanusError, TypeError):
            return None
        return dictionary["W"].phones

    line = f"W {{{pronunciation}}}"
    Path("dict").write_text(line)
    assert outcome(lambda each: each.read("dict")) == outcome(lambda each: each.add(*split_list(line)))
    assert gc.isenabled()


@given(st.lists(st.sampled_from(["AH", "{AH WB}", "{$}", "\\{", "{\\{ WB}", "\\\\"]), max_size=3))
def test_a_pronunciation_is_written_as_the_list_syntax_has_it(phones):
    dictionary = Dictionary(Phones(["AH", "$", "{", "\\"]), Tags(["WB"]))
    dictionary.add("W", " ".join(phones))
    dictionary.write("dict")
    assert Path("dict").read_text().splitlines()[-1] == f"{'W':<19} {join_list(dictionary['W'].puts()[1:])}"


def test_tags_variants_and_odd_words(dictionary):
    lines = [
        "{A} {{AH WB}}",
        "A(2) {{EY WB}}",
        "( {SIL}",
        '" {B}',
        "[noise] {SIL}",
        "O'CLOCK {AH B}",
        "EMPTY {}",
        "#X B",
    ]
    Path("dict").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
    dictionary.read("dict")
    assert list(dictionary) == ["A", "A(2)", "(", '"', "[noise]", "O'CLOCK", "EMPTY", "#X"]
    assert dictionary.variant_names("A") == ["A", "A(2)"]
    assert dictionary["A(2)"].phones[0].tags == ("WB",)
    assert pickle.loads(pickle.dumps(dictionary))["A"].phones[0] is dictionary["A"].phones[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ERASE {EYY}", r'dict:2: word ERASE uses phone "EYY", which is not in .* \(did you mean EY\?\)'),
        ("X {{B WE}}", 'dict:2: word X uses tag "WE"'),
        ("A {B}", 'dict:2: word "A" is already'),
        ("X AH B", "dict:2: expected a word and its phones in braces"),
        ("X {AH", "dict:2: unmatched open brace"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_added(dictionary, line, message):
    dictionary.add("A", ["AH"])
    Path("dict").write_text(f"A(2) {{EY}}\n{line}\n")
    with pytest.raises(JanusError, match=message):
        dictionary.read("dict")
    assert list(dictionary) == dictionary.variant_names("A") == ["A"]


def test_a_phone_in_use_cannot_be_deleted(dictionary):
    dictionary.add("A", ["AH"])
    with pytest.raises(JanusError, match="phone AH is used by"):
        dictionary.phones.delete("AH")
    dictionary.delete("A")
    dictionary.phones.delete("AH")
    with pytest.raises(JanusError, match='phone "AH"'):
        dictionary.add("A", ["AH"])


def test_boundaries_are_tagged_once(dictionary):
    dictionary.add("A", ["AH"])
    dictionary.add("ABA", ["AH", "B", "AH"])
    dictionary.tag_boundaries()
    dictionary.tag_boundaries()
    assert [entry.summary() for entry in dictionary.values()] == ["{AH WB}", "{AH WB} B {AH WB}"]
