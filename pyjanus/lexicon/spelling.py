"""A CMUdict-style lexicon, and the fitting of transcripts and phone labels to it."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator

from pyjanus.errors import JanusError, log
from pyjanus.files import FilePath
from pyjanus.files.lists import split_blanks, split_list
from pyjanus.files.text import read_lines
from pyjanus.lexicon.dictionary import base_spelling

PAD, SILENCE = "@", "SIL"
SILENT_WORDS = ("(", ")", "$", SILENCE)

SILENT_LABELS = frozenset(["sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>", "silence"])
SCHWA = "schwa"
"""The name that SAMPA's @ gets, since @ is the pad phone."""

_SILENT_TOKENS = frozenset(["<S>", "</S>", "<SIL>", "<EPS>", "!SIL", SILENCE])
_VARIANT = re.compile(r"(?<=.)\(\d+\)\Z")
_STRESS = re.compile(r"(?<=[^\W\d])[012]\Z")
_TONE = re.compile(r"[^\W\d][3-9]\Z")
_WORD_POSITION = re.compile(r"_[BIES]\Z")
_PROBABILITY = re.compile(r"\d+\.\d+(?:e-?\d+)?")
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")
_EVENT = re.compile(r"\[.*\]|<.*>|\+.*\+|\{.*\}")
_SPOKEN_SIGNS = "#%&@"
_APOSTROPHES = str.maketrans("\u2019\u2018\u02bc", "'''")


class Spelling(ABC):
    """Fits a transcript's letter case, punctuation and hyphens to a list of words in capitals."""

    def __init__(self) -> None:
        self._silent_tokens = set(_SILENT_TOKENS)
        self._fitted: dict[str, list[str]] = {}

    @abstractmethod
    def __contains__(self, word: str) -> bool: ...

    @abstractmethod
    def pronunciations(self, word: str) -> list[tuple[str, ...]]: ...

    def words(self, transcript: str) -> list[str]:
        """A transcript's words as the lexicon spells them. One that it lacks is kept; silences are left out."""
        words = []
        for token in transcript.split():
            if token not in self._fitted:
                fitted = self._fit(_capitals(token))
                self._fitted[token] = [word for word in fitted if self.pronunciations(word) != [(SILENCE,)]]
            words += self._fitted[token]
        return words

    def _fit(self, token: str) -> list[str]:
        token = _VARIANT.sub("", token)
        if token in self._silent_tokens or all(map(_is_punctuation, token)):
            return []
        marks = "".join(filter(_is_punctuation, token))
        # Outer punctuation goes by degrees, so that 'EM, MR. and [NOISE] are found in a lexicon that has them.
        for spared in (marks, "'.[]{}", "'[]{}", "[]{}", ""):
            word = token.strip("".join(mark for mark in marks if mark not in spared))
            # CMUdict has A. and IN., but at the end of a sentence these are still the words A and IN.
            if word.endswith(".") and set(self.pronunciations(word)) & set(self.pronunciations(word[:-1])):
                return [word[:-1]]
            if word in self or _EVENT.fullmatch(word):
                return [word]
        if not any(map(str.isdigit, word)):
            for separators in (marks.replace("'", ""), marks.replace("'", "").replace("-", "")):
                parts = word.translate(dict.fromkeys(map(ord, separators), " ")).split()
                if all(part in self for part in parts):
                    return parts
        return [word]


class Lexicon(Spelling):
    """Words in capitals, each with its distinct pronunciations in the order of the file."""

    def __init__(self, file: FilePath, *, keep_stress: bool = False) -> None:
        super().__init__()
        self._spelled: defaultdict[str, list[str]] = defaultdict(list)
        symbols: set[str] = set()
        for word, phones in _entries(file):
            # A transcript may ask for READ(PAST) by name; a number means nothing outside the file.
            for name in {_VARIANT.sub("", word), base_spelling(word)} if word[-1] == ")" else (word,):
                self._spelled[name].append(" ".join(phones))
            symbols.update(phones)
        if not symbols:
            raise JanusError(f"{file}: not a lexicon: no line has a word and then its phones")
        for word in SILENT_WORDS:
            # In a transcript, $ is silence only if the lexicon says so: it may be spoken.
            if {text.upper() for text in self._spelled.pop(word, ())} == {SILENCE}:
                self._silent_tokens.add(word)
        self._keep_stress = keep_stress or any(map(_TONE.search, symbols))
        self._phones = {symbol: self._plain(symbol) for symbol in symbols}
        if PAD in symbols:
            log.info(f"{file}: the phone {PAD} is called {SCHWA} in the workspace, where {PAD} is the pad phone")
        self.phones = {*self._phones.values(), SILENCE}
        self._by_lower_case = defaultdict(list)
        for phone in self.phones:
            self._by_lower_case[phone.lower()].append(phone)

    def __contains__(self, word: str) -> bool:
        return word in self._spelled

    def pronunciations(self, word: str) -> list[tuple[str, ...]]:
        found = (tuple(self._phones[symbol] for symbol in text.split(" ")) for text in self._spelled.get(word, ()))
        return list(dict.fromkeys(found))

    def phone(self, label: str) -> str | None:
        """The phone that a label stands for, whatever its letter case, stress digit or Kaldi word position."""
        for spelling in (label, _WORD_POSITION.sub("", label)):
            plain = self._plain(spelling)
            matches = [plain] if plain in self.phones else self._by_lower_case.get(plain.lower(), [])
            if len(matches) == 1:
                return matches[0]
        return SILENCE if spelling.lower() in SILENT_LABELS else None

    def _plain(self, symbol: str) -> str:
        if symbol.upper() == SILENCE:
            return SILENCE
        return SCHWA if symbol == PAD else symbol if self._keep_stress else _STRESS.sub("", symbol)


def _entries(file: FilePath) -> Iterator[tuple[str, list[str]]]:
    """Each word that has phones, in capitals, with those phones."""
    # Not a bare ; or #, with which CMUdict starts some words.
    lines = list(read_lines(file, comments=(";;", "; ", "##", "# ")))
    # Kaldi writes a probability of 1 without a point, but 1 is a phone in SAMPA: only a whole column tells.
    rests = (split_blanks(line)[1:3] for _, line in lines)
    weighted = all(len(rest) == 2 and _NUMBER.fullmatch(rest[0]) and float(rest[0]) <= 1 for rest in rests if rest)
    for number, line in lines:
        try:
            word, *phones = _fields(line)
        except JanusError as error:
            raise JanusError(f"{file}:{number}: {error}") from None
        del phones[:weighted]
        while phones and phones[0][0].isdigit() and _PROBABILITY.fullmatch(phones[0]):
            del phones[0]
        if phones:
            yield word, phones


def _fields(line: str) -> list[str]:
    """A line's word in capitals, then its other fields."""
    word, *phones = split_blanks(line)
    if (line[-1] == "}" and "{" in line) or (word[0] == "{" and word[-1] == "}" and not word[1:2].isalpha()):
        # A Janus dictionary, whose phones may have tags.
        word, *rest = split_list(line)
        phones = [phone for text in rest for tagged in split_list(text) for phone in split_list(tagged)[:1]]
    if "#" in phones:
        phones = phones[: phones.index("#")]
    if not word:
        raise JanusError("the word is empty")
    return [_capitals(word), *phones]


def _capitals(word: str) -> str:
    return word.upper() if word.isascii() else unicodedata.normalize("NFC", word.translate(_APOSTROPHES).upper())


def _is_punctuation(character: str) -> bool:
    return character == "`" or (unicodedata.category(character)[0] == "P" and character not in _SPOKEN_SIGNS)
