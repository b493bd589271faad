from pathlib import Path

import pytest

from pyjanus import JanusError, System
from tests.tasks import toy_task


@pytest.fixture
def task():
    task = toy_task()
    for word, phones in {"SIL_": "B A", "Ab": "A B", "ab": "A A", "ab(2)": "A", "GO": "B"}.items():
        task.dict.add(word, phones)
    return task


def spelt(word):
    return [" ".join(map(repr, phones)) for phones in word.variants]


def test_a_text_is_fitted_as_the_importer_fits_it(task):
    words = System(task.hmm).aligner().pronouncer.words(["Ab,", "ab", "ab(2)", "—", "go!", "SIL", "AB", "-5"])
    assert [word.name for word in words] == ["Ab", "ab", "ab", "GO", "SIL_", "AB", "-5"]
    assert [spelt(word) for word in words[:5]] == [["A B"], ["A A", "A"], ["A"], ["B"], ["B A"]]
    assert [word.position for word in words if not word.is_known] == [6, 7]


def test_a_further_lexicon_gives_only_the_words_that_the_dictionary_lacks(task):
    task.dict.tag_boundaries()
    Path("lexicon").write_text("go A\nnew [NEW] A1 B A0\nnew B\nspare A\n")
    system, before = System(task.hmm), list(task.dict)
    go, new = system.aligner("lexicon").pronouncer.words(["go", "New."])
    assert (spelt(go), spelt(new)) == (["{B WB}"], ["{A WB} B {A WB}", "{B WB}"])
    assert list(task.dict) == before and not system.aligner().pronouncer.words(["new"])[0].is_known


def test_a_lexicon_is_read_again_only_when_it_has_changed(task):
    Path("lexicon").write_text("new A\n")
    system = System(task.hmm)
    assert system.aligner("lexicon").pronouncer is system.aligner("lexicon").pronouncer
    Path("lexicon").write_text("new A B\n")
    assert spelt(system.aligner("lexicon").pronouncer.words(["new"])[0]) == ["A B"]


def test_a_saved_system_has_its_lexicon(task):
    Path("lexicon").write_text("new A B\nnew(2) C\nölig B\n")
    system = System(task.hmm)
    system.set_lexicon("lexicon")
    system.save("system")
    Path("lexicon").unlink()
    words = System.load("system").aligner().pronouncer.words(["NEW", "Ölig"])
    assert [*map(spelt, words)] == [["A B", "C"], ["B"]]


def test_a_lexicon_in_other_phones_is_refused(task):
    Path("lexicon").write_text("new n j u\n")
    with pytest.raises(JanusError, match="most of its phones are not the system's: j n u"):
        System(task.hmm).aligner("lexicon")
