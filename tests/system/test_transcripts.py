from pathlib import Path

import pytest

from pyjanus import Dictionary, JanusError, Phones, Tags
from pyjanus.system.transcripts import fit_words


@pytest.fixture
def dictionary():
    words = Dictionary(Phones(["SIL", "A", "B"]), Tags())
    for word, phones in {"SIL": "SIL", "SIL_": "B A", "Ab": "A B", "ab": "A A", "ab(2)": "A", "GO": "B"}.items():
        words.add(word, phones)
    return words


def test_a_text_is_fitted_as_the_importer_fits_it(dictionary):
    assert fit_words(["Ab,", "ab", "ab(2)", "go!", "SIL"], dictionary, None) == ["Ab", "ab", "ab(2)", "GO", "SIL_"]
    with pytest.raises(JanusError, match="give a lexicon that has them: AB -5"):
        fit_words(["AB", "-5"], dictionary, None)


def test_only_the_words_that_are_needed_come_from_a_further_lexicon(dictionary):
    dictionary.tag_boundaries()
    Path("lexicon").write_text("go A\nnew [NEW] A1 B A0\nnew B\nspare A\n")
    assert fit_words(["go", "New."], dictionary, "lexicon") == ["GO", "new"]
    assert list(dictionary)[6:] == ["new", "new(2)"]
    assert [(phone.name, phone.tags) for phone in dictionary["new"].phones] == [
        ("A", ("WB",)),
        ("B", ()),
        ("A", ("WB",)),
    ]
