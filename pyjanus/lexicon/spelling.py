"""A lexicon's words and phones, and the fitting of transcripts and phone labels to them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

from pyjanus.lexicon.dictionary import Dictionary, base_spelling
from pyjanus.objects.sets import collector_paused

PAD, SILENCE = "@", "SIL"
SILENT_WORDS = ("(", ")", "$", SILENCE)
"""Every dictionary has these as silence. A spoken word of such a spelling is called `SIL_` and so on."""
UNKNOWN_WORD, UNKNOWN_PHONE = "<unk>", "SPN"
"""What stands for a word that the lexicon lacks, and its one phone: spoken noise."""
SCHWA = "schwa"
"""The name that SAMPA's @ gets, since @ is the pad phone."""

SILENT_LABELS = frozenset(["sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>", "silence"])
EVENT = re.compile(r"\[.*\]|<.*>|\+.*\+|\{.*\}")

Pronunciation: TypeAlias = tuple[str, ...]

_SILENT_MARKS = frozenset(["<s>", "</s>", "<sil>", "<eps>", "!sil", "sil"])
_NUMBERED = re.compile(r"(?<=.)\(\d+\)\Z")
_STRESS = re.compile(r"(?<=[^\W\d])[012]\Z")
_WORD_POSITION = re.compile(r"_[BIES]\Z")
_NUMBER_START = re.compile(r"[-\u2010-\u2013]?[.,]?\d")
_SPOKEN_SIGNS = "#%&@§‰\u2032\u2033"
_APOSTROPHES = str.maketrans("\u2019\u2018\u02bc", "'''")


class FittedWord(NamedTuple):
    """A word of a transcript."""

    position: int
    """The index of its token. A token may give no word, as a dash does, or several, as `yes/no` does."""
    spelling: str
    """The token as the transcript has it; its part of the token, if that gave several words."""
    word: str
    """As the lexicon spells it. An unknown word only loses the punctuation around it."""
    is_known: bool

    @property
    def entry(self) -> str:
        """The word of the dictionary that models it."""
        return self.word if self.is_known else UNKNOWN_WORD


class Lexicon:
    """Words as they are spelt, each with its distinct pronunciations. It always has the unknown word."""

    def __init__(self, entries: Iterable[tuple[str, Pronunciation]] = (), *, keep_stress: bool = True) -> None:
        """`READ(2)` and `READ(PAST)` are variants of `READ`. `keep_stress` tells how phone labels are read."""
        self.keep_stress = keep_stress
        self._words: dict[str, list[Pronunciation]] = {}
        self._named: dict[str, Pronunciation] = {}
        """The variants that a transcript may ask for by name. A number means nothing outside its file."""
        self._silent: set[str] = set()
        self._fitted: dict[str, list[tuple[str, str, bool]]] = {}
        self.phones = {SILENCE, UNKNOWN_PHONE}
        for name, phones in entries:
            word = base_spelling(name)
            self.phones.update(phones)
            if word in SILENT_WORDS:
                self._silent.add(word)
            elif phones not in (variants := self._words.setdefault(word, [])):
                variants.append(phones)
            if word != name and word not in SILENT_WORDS and not _NUMBERED.search(name):
                self._named.setdefault(name, phones)
        self._words[UNKNOWN_WORD] = [(UNKNOWN_PHONE,)]

    @classmethod
    @collector_paused()
    def of(cls, dictionary: Dictionary) -> Self:
        """A dictionary's words, without the tags of their phones."""
        return cls((name, tuple([phone.name for phone in entry.phones])) for name, entry in dictionary.items())

    def __contains__(self, word: str) -> bool:
        return word in self._words or word in self._named

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __len__(self) -> int:
        return len(self._words)

    def pronunciations(self, word: str) -> list[Pronunciation]:
        return [self._named[word]] if word in self._named else list(self._words.get(word, ()))

    def entries(self, words: Iterable[str]) -> Iterator[tuple[str, Pronunciation]]:
        """These words' pronunciations under the names that a Dictionary gives them: `READ`, `READ(2)`."""
        named: dict[str, dict[str, Pronunciation]] = {}
        for name, phones in self._named.items():
            named.setdefault(base_spelling(name), {})[name] = phones
        for word in words:
            variants, own = self._words[word], named.get(word, {})
            yield word, variants[0]
            if len(variants) > 1 or own:
                unnamed = [phones for phones in variants[1:] if phones not in own.values()]
                yield from ((f"{word}({number})", phones) for number, phones in enumerate(unnamed, 2))
                yield from own.items()

    def extended(self, other: "Lexicon") -> "Lexicon":
        """With the words that only the other has. Letter case makes a new word only where the other says so."""
        new = [
            word
            for word in other
            if word not in self and (not self.find(word) or len(other._alike[_loosely(word)]) > 1)
        ]
        silent = [(word, (SILENCE,)) for word in self._silent]
        return Lexicon([*silent, *self.entries(self), *other.entries(new)], keep_stress=self.keep_stress)

    def is_speech(self, word: str) -> bool:
        """Whether a decoder should recognise the word: it is known, and is neither silence nor unknown speech."""
        return any(not {SILENCE, UNKNOWN_PHONE}.issuperset(phones) for phones in self.pronunciations(word))

    def find(self, text: str) -> str | None:
        """The word with this spelling, or else the one word that differs only in letter case or Unicode form."""
        if (name := spoken_name(text)) in self:
            return name
        alike = self._alike.get(_loosely(text), [])
        for form in (_composed, _lower_case, _loosely):
            if words := [word for word in alike if form(_written(word)) == form(text)]:
                return words[0] if len({frozenset(self.pronunciations(word)) for word in words}) == 1 else None
        return None

    def fit(self, tokens: Sequence[str]) -> list[FittedWord]:
        """The words of a transcript. Only a token that the lexicon lacks is recased, stripped, split or dropped."""
        words = []
        for position, token in enumerate(tokens):
            if token not in self._fitted:
                self._fitted[token] = self._fit(token)
            words += [FittedWord(position, *found) for found in self._fitted[token]]
        return words if all(word.is_known for word in words) else self._with_phrases(words)

    def phone(self, label: str) -> str | None:
        """The phone that a label stands for, whatever its letter case, stress digit or Kaldi word position."""
        for spelling in (label, _WORD_POSITION.sub("", label)):
            name = phone_name(spelling, self.keep_stress)
            matches = [name] if name in self.phones else [each for each in self.phones if each.lower() == name.lower()]
            if len(matches) == 1:
                return matches[0]
        return SILENCE if spelling.lower() in SILENT_LABELS else None

    def add_phone(self, label: str) -> str:
        """The phone that a label names, letter case and all, where labels alone say what the phones are."""
        spelling = _WORD_POSITION.sub("", label)
        name = SILENCE if spelling.lower() in SILENT_LABELS else phone_name(spelling, self.keep_stress)
        self.phones.add(name)
        return name

    @cached_property
    @collector_paused()
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for word in (*self._words, *self._named):
            alike.setdefault(_loosely(_written(word)), []).append(word)
        return alike

    @cached_property
    def _longest_phrase(self) -> int:
        return 1 + max(word.count("_") for word in self._words)

    def _fit(self, token: str) -> list[tuple[str, str, bool]]:
        if word := self.find(token) or (token if token in self._silent else None):
            return [(token, word, True)]
        text = _NUMBERED.sub("", token).translate(_APOSTROPHES)
        marks = "".join(filter(_is_punctuation, text))
        if not self.find(text) and (text.lower() in _SILENT_MARKS or marks == text):
            return []
        # Outer punctuation goes by degrees, so that 'EM, MR. and [NOISE] are found in a lexicon that has them.
        for spared in (marks, "'.[]{}", "'[]{}", "[]{}", ""):
            bare = _strip(text, "".join(mark for mark in marks if mark not in spared))
            if word := self.find(bare):
                return [(token, word, True)]
            if EVENT.fullmatch(bare):
                return [(token, bare, False)]
        # A sign that is a word of the lexicon may well be spoken between the parts.
        if not any(character.isdigit() or (character in marks and self.is_speech(character)) for character in bare):
            for separators in (marks.replace("'", ""), marks.replace("'", "").replace("-", "")):
                parts = bare.translate(dict.fromkeys(map(ord, separators), " ")).split()
                if all(map(self.find, parts)):
                    return [(part, self.find(part) or "", True) for part in parts]
        return [(token, spoken_name(bare), False)]

    def _with_phrases(self, words: list[FittedWord]) -> list[FittedWord]:
        """Join words of which one is unknown, where the lexicon has them together, as in `new_york`."""
        joined, first = [], 0
        while first < len(words):
            found, size = words[first], 1
            for count in range(2, min(self._longest_phrase, len(words) - first) + 1):
                run = words[first : first + count]
                if not all(each.is_known for each in run) and (word := self.find("_".join(each.word for each in run))):
                    found, size = FittedWord(found.position, " ".join(each.spelling for each in run), word, True), count
            joined.append(found)
            first += size
        return joined


def spoken_name(spelling: str) -> str:
    return f"{spelling}_" if spelling in SILENT_WORDS else spelling


def phone_name(symbol: str, keep_stress: bool) -> str:
    if symbol.upper() in (SILENCE, UNKNOWN_PHONE):
        return symbol.upper()
    return SCHWA if symbol == PAD else symbol if keep_stress else _STRESS.sub("", symbol)


def _written(word: str) -> str:
    """The inverse of `spoken_name`."""
    return word[:-1] if word[-1:] == "_" and word[:-1] in SILENT_WORDS else word


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_APOSTROPHES))


def _lower_case(text: str) -> str:
    return _composed(text).lower()


def _loosely(text: str) -> str:
    """Unlike lower case, this makes ß and SS alike."""
    return _composed(text).casefold()


def _strip(text: str, marks: str) -> str:
    """A sign or a point before a digit is part of the number."""
    text = text.rstrip(marks)
    number = _NUMBER_START.search(text)
    return text[min(len(text) - len(text.lstrip(marks)), number.start() if number else len(text)) :]


def _is_punctuation(character: str) -> bool:
    return character == "`" or (unicodedata.category(character)[0] == "P" and character not in _SPOKEN_SIGNS)
