"""Fitting a text as people write it to a system's dictionary."""

from collections.abc import Iterable, Sequence

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.lists import join_list
from pyjanus.lexicon.dictionary import Dictionary, base_spelling
from pyjanus.lexicon.lexicon_files import read_lexicon
from pyjanus.lexicon.spelling import SILENT_WORDS, Lexicon


def lexicon_for(dictionary: Dictionary, further: FilePath | None = None) -> Lexicon:
    """A dictionary's words, and those that only a further lexicon has. Its `fit` gives a transcript's words."""
    lexicon = Lexicon.of(dictionary)
    if further is None:
        return lexicon
    has_stress = any(phone[-1] in "012" for phone in dictionary.phones)
    return lexicon.extended(read_lexicon(further, keep_stress=has_stress))


def add_words(dictionary: Dictionary, lexicon: Lexicon, words: Iterable[str]) -> None:
    """Add those of the lexicon's words that the dictionary lacks, with word boundaries tagged if its own are."""
    new = dict.fromkeys(base_spelling(word) for word in words if word not in dictionary)
    tagged = any("WB" in phone.tags for entry in dictionary.values() for phone in entry.phones[:1])
    with dictionary.all_or_nothing():
        for name, phones in lexicon.entries(new):
            ends = (0, len(phones) - 1) if tagged else ()
            if name not in dictionary:
                dictionary.add(name, [join_list([phone, *["WB"] * (i in ends)]) for i, phone in enumerate(phones)])


def fit_words(tokens: Sequence[str], dictionary: Dictionary, lexicon: FilePath | None) -> list[str]:
    """The dictionary's words for a text. Those that only the lexicon has are added to the dictionary."""
    if all(token in dictionary and token not in SILENT_WORDS for token in tokens):
        return list(tokens)
    known = lexicon_for(dictionary, lexicon)
    fitted = known.fit(tokens)
    if unknown := list(dict.fromkeys(word.word for word in fitted if not word.is_known)):
        where = "the system's dictionary; give a lexicon that has them" if lexicon is None else f"{lexicon}"
        raise JanusError(f"words that are not in {where}: {' '.join(unknown[:50])}")
    add_words(dictionary, known, (word.word for word in fitted))
    # The dictionary's own name for a variant, such as ZERO(2), asks for that variant.
    return [
        word.spelling if word.spelling in dictionary and base_spelling(word.spelling) == word.word else word.word
        for word in fitted
    ]
