"""Fitting a text as people write it to a system's dictionary."""

from collections.abc import Sequence

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.lists import join_list
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.lexicon.spelling import Lexicon, Spelling


class _Spelling(Spelling):
    """The importer's rules for case, punctuation and hyphens, over a Dictionary and perhaps a further lexicon."""

    def __init__(self, dictionary: Dictionary, further: Lexicon | None) -> None:
        super().__init__()
        self.dictionary, self.further = dictionary, further
        self.own = {entry.base.upper(): entry.base for entry in reversed(list(dictionary.values()))}

    def __contains__(self, word: str) -> bool:
        return word in self.own or (self.further is not None and word in self.further)

    def pronunciations(self, word: str) -> list[tuple[str, ...]]:
        if word in self.own:
            return [tuple(phone.name for phone in entry.phones) for entry in self.dictionary.variants(self.own[word])]
        return self.further.pronunciations(word) if self.further else []


def fit_words(tokens: Sequence[str], dictionary: Dictionary, lexicon: FilePath | None) -> list[str]:
    """The dictionary's words for a text. Those that only the lexicon has are added to the dictionary."""
    if all(token in dictionary for token in tokens):
        return list(tokens)
    has_stress = any(phone[-1] in "012" for phone in dictionary.phones)
    spelling = _Spelling(dictionary, None if lexicon is None else Lexicon(lexicon, keep_stress=has_stress))
    words = []
    for token in tokens:
        words += [token] if token in dictionary else [spelling.own.get(word, word) for word in spelling.words(token)]
    new = [word for word in dict.fromkeys(words) if word not in dictionary and word.upper() not in spelling.own]
    if unknown := [word for word in new if word not in spelling]:
        where = "the system's dictionary; give a lexicon that has them" if lexicon is None else f"{lexicon}"
        raise JanusError(f"words that are not in {where}: {' '.join(unknown[:50])}")
    tagged = any("WB" in phone.tags for entry in dictionary.values() for phone in entry.phones[:1])
    with dictionary.all_or_nothing():
        for word in new:
            for number, phones in enumerate(spelling.pronunciations(word), 1):
                ends = (0, len(phones) - 1) if tagged else ()
                pronunciation = [join_list([phone, *["WB"] * (i in ends)]) for i, phone in enumerate(phones)]
                dictionary.add(word if number == 1 else f"{word}({number})", pronunciation)
    return words
