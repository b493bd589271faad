"""From a text as people write it to pronunciations: the dictionary's, a lexicon's, or none."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.loose_graph import Background, Variants
from pyjanus.errors import JanusError, log, some_names
from pyjanus.files import FilePath
from pyjanus.files.lists import join_list
from pyjanus.lexicon.dictionary import Dictionary, base_spelling
from pyjanus.lexicon.lexicon_files import read_lexicon
from pyjanus.lexicon.phones import TaggedPhone
from pyjanus.lexicon.spelling import SILENT_WORDS, UNKNOWN_PHONE, FittedWord, Lexicon, Pronunciation
from pyjanus.objects.sets import collector_paused
from pyjanus.system.words import PackedLexicon

MOST_UNKNOWN_PHONES = 4


class Word(NamedTuple):
    position: int
    """The index of its token in the text."""
    name: str
    spelling: str
    variants: Variants
    is_known: bool = True


def lexicon_for(dictionary: Dictionary, further: FilePath | None = None) -> Lexicon:
    """A dictionary's words, and those that only a further lexicon has. Its `fit` gives a transcript's words."""
    lexicon = Lexicon.of(dictionary)
    return lexicon if further is None else lexicon.extended(_read_for(dictionary, further))


def read_further_words(file: FilePath, dictionary: Dictionary, known: Lexicon) -> PackedLexicon:
    """The words of a lexicon file that are not known yet."""
    further = _read_for(dictionary, file)
    phones = further.phones - Lexicon().phones
    if 2 * len(foreign := sorted(phones - set(dictionary.phones))) > len(phones):
        raise JanusError(
            f"{file}: most of its phones are not the system's: {some_names(foreign)};"
            f" the system has {some_names(list(dictionary.phones))}"
        )
    whole = known.extended(further)
    entries = list(whole.entries(word for word in whole if word not in known))
    if users := {phone: word for word, phones in entries for phone in phones if phone in foreign}:
        places = [f"{phone} (in {word})" for phone, word in sorted(users.items())]
        log.warning("%s: the system lacks these phones, and aligns them as any speech: %s", file, some_names(places))
    return PackedLexicon.of(entries)


def add_words(dictionary: Dictionary, lexicon: Lexicon, words: Iterable[str]) -> None:
    """Add those of the lexicon's words that the dictionary lacks, with word boundaries tagged if its own are."""
    new = dict.fromkeys(base_spelling(word) for word in words if word not in dictionary)
    tags = _boundary_tags(dictionary)
    with dictionary.all_or_nothing():
        for name, phones in lexicon.entries(new):
            if name not in dictionary:
                dictionary.add(name, _written(_tagged(phones, tags)))


def _read_for(dictionary: Dictionary, file: FilePath) -> Lexicon:
    return read_lexicon(file, keep_stress=any(phone[-1] in "012" for phone in dictionary.phones))


def _boundary_tags(dictionary: Dictionary) -> list[str]:
    return ["WB"] * any("WB" in phone.tags for entry in dictionary.values() for phone in entry.phones[:1])


def _tagged(phones: Pronunciation, boundary_tags: list[str]) -> tuple[TaggedPhone, ...]:
    ends = 0, len(phones) - 1
    return tuple(TaggedPhone(phone, boundary_tags if place in ends else ()) for place, phone in enumerate(phones))


def _written(phones: Iterable[TaggedPhone]) -> list[str]:
    return [join_list([phone.name, *phone.tags]) for phone in phones]


class Pronouncer:
    """It changes nothing in the dictionary, and does not follow later changes to it."""

    caches = ["lexicon"]

    def __init__(self, hmm: HMM, silence: str, lexicons: Sequence[PackedLexicon]) -> None:
        self.dictionary, self.lexicons, self.silence = hmm.dict, lexicons, silence
        phones = dict.fromkeys(chain.from_iterable(entry.phones for entry in hmm.dict.values()))
        silences = [entry.phones for entry in hmm.dict.variants(silence)] if silence else []
        # Few corpora have enough unknown words to train their phone, so any speech stands for it.
        self.background = Background(hmm.amodel_set, (each for each in phones if each.name != UNKNOWN_PHONE), silences)
        self._tags = _boundary_tags(hmm.dict)

    @cached_property
    @collector_paused()
    def lexicon(self) -> Lexicon:
        own = ((name, tuple([phone.name for phone in entry.phones])) for name, entry in self.dictionary.items())
        return Lexicon(chain(own, *(each.entries() for each in self.lexicons)))

    def words(self, tokens: Sequence[str]) -> list[Word]:
        if all(token in self.dictionary and token not in SILENT_WORDS for token in tokens):
            return [Word(n, base_spelling(token), token, self._own(token)) for n, token in enumerate(tokens)]
        return [self._pronounced(word) for word in self.lexicon.fit(tokens)]

    def dictionary_with(self, words: Sequence[str]) -> Dictionary:
        """A new dictionary with all of this one's words, and with those of the others whose phones have models."""
        dictionary = Dictionary(self.dictionary.phones, self.dictionary.tags)
        for name, entry in self.dictionary.items():
            dictionary.add(name, _written(entry.phones))
            dictionary[name].cost = entry.cost
        modelled, lexicon = self.background.modelled, self.lexicon
        add_words(dictionary, lexicon, (w for w in words if modelled.issuperset(chain(*lexicon.pronunciations(w)))))
        return dictionary

    def _own(self, word: str) -> Variants:
        return [entry.phones for entry in self.dictionary.variants(word)]

    def _pronounced(self, fitted: FittedWord) -> Word:
        position, spelling, word, is_known = fitted
        # The dictionary's own name for a variant, such as ZERO(2), asks for that variant.
        name = spelling if spelling in self.dictionary and base_spelling(spelling) == word else word
        if not is_known:
            variants: Variants = [(TaggedPhone(UNKNOWN_PHONE),) * min(1 + len(word) // 3, MOST_UNKNOWN_PHONES)]
        elif name in self.dictionary:
            variants = self._own(name)
        else:
            variants = [_tagged(phones, self._tags) for phones in self.lexicon.pronunciations(name)]
        return Word(position, base_spelling(word) if is_known else word, spelling, variants, is_known)
