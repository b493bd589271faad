"""The words that can be recognised."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.decoder.lexical_tree import Entry, Role
from pyjanus.decoder.word_errors import Words, word_list
from pyjanus.errors import JanusError, log, quoted, some_names
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested
from pyjanus.lexicon.dictionary import SILENCES, Dictionary, base_spelling
from pyjanus.lexicon.phones import TaggedPhone
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import DescribedSet, NamedSet, Revision

MARKS = ("(", ")", "<s>", "</s>")
LEAST_OVERLAP = 0.25

_NOISE = re.compile(r"\+.+\+|\[.+\]|<.+>")


def check_overlap(words: Collection[str], known: Collection[str], most: int, whose: str, where: str) -> list[str]:
    """Return the words that are not known, but refuse them if few match, out of the `most` that could."""
    missing = [word for word in words if word not in known]
    if missing:
        folded = {word.casefold() for word in known}
        recased = [word for word in missing if word.casefold() in folded]
        matched = len(words) - len(missing)
        if matched < max(1, LEAST_OVERLAP * most, len(recased)):
            hint = f"; {len(recased):,} differ only in letter case" if recased else ""
            raise JanusError(
                f"only {matched:,} of the {len(words):,} words of {whose} are in {where}"
                f" (not {quoted((recased or missing)[0])}, for one){hint}"
            )
    return missing


class VocabWord(JanusObject):
    """A word of the vocabulary, in its base spelling."""

    def __init__(self, name: str, filler: bool, revision: Revision) -> None:
        self.name, self.filler, self._revision = name, filler, revision

    @property
    @option
    def f_tag(self) -> bool:
        """1 for a filler: it bypasses the language model and is left out of the words of a hypothesis"""
        return self.filler

    @f_tag.setter
    def f_tag(self, value: bool) -> None:
        self.filler = value
        self._revision.count += 1

    def summary(self) -> str:
        return "filler" if self.filler else ""


class Vocab(DescribedSet[VocabWord]):
    """The words that a search can recognise, each with all of its variants. A line of its file is `WORD ?filler?`."""

    noun = "word"
    parts = ["dictionary", "acoustic_model"]

    def __init__(
        self, file: FilePath | None = None, *, dictionary: Dictionary, acoustic_model: AModelSet, silence_word: str = ""
    ) -> None:
        """
        file: the words; without it, those of the dictionary
        silence_word: the dictionary's word for optional silence; by default $, or else SIL
        """
        super().__init__()
        self.dictionary, self.acoustic_model = dictionary, acoustic_model
        self.silence_word = dictionary[silence_word].name if silence_word else self._usual_silence()
        if file:
            self.read(file)
        else:
            self._include(dict.fromkeys(map(base_spelling, dictionary)), dictionary.title)

    def read(self, file: FilePath) -> None:
        self._listed: dict[str, bool | None] = {}
        super().read(file)

    @command
    def add(self, word: str, *, f_tag: bool | None = None) -> None:
        """Add a word of the dictionary, with its variants.

        f_tag: 1 for a filler; by default silences and words like +BREATH+, [noise] and <unk> are fillers
        """
        word = base_spelling(word)
        if self._is_mark(word):
            return
        variants = [entry.phones for entry in self.dictionary.variants(word) if entry.phones]
        if not variants:
            raise JanusError(f"word {word} has no phones in {self.dictionary.title}")
        if word not in self:
            silent = all(self._is_silence(phones) for phones in variants)
            self._insert(word, VocabWord(word, silent or bool(_NOISE.fullmatch(word)), self.revision))
        if f_tag is not None:
            self[word].f_tag = f_tag

    @command
    def clean(self, words: Words) -> list[str]:
        """Return a transcript as a hypothesis would have it: base spellings, with no fillers or sentence marks."""
        return [word for word in map(base_spelling, word_list(words)) if not self._is_unspoken(word)]

    @property
    def spoken(self) -> list[str]:
        """The words that a language model has to predict."""
        return [name for name, word in self._items.items() if not word.filler]

    def entries(self) -> Iterator[Entry]:
        """Every pronunciation for the search. The sentence marks can also be passed over in no time."""
        silences = self._silences()
        yield from silences
        yield Entry(Role.END, ")", ")", ())
        for role, mark in ((Role.START, "("), (Role.END, ")")):
            stand_ins = [Entry(role, mark, mark, entry.phones) for entry in silences]
            yield from self._variants(role, mark) if mark in self.dictionary else stand_ins
        for name, word in self._items.items():
            for entry in self._variants(Role.FILLER if word.filler else Role.WORD, name):
                if not (word.filler and self._is_silence(entry.phones)):
                    yield entry

    def rows(self) -> Iterable[Sequence[Nested]]:
        return ([name, str(int(word.filler))] for name, word in self._items.items())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        return other is self.dictionary and (name in self or name == self.silence_word)

    def _usual_silence(self) -> str:
        for name in SILENCES:
            # SIL or SILENCE can be an ordinary word too.
            spelt = self.dictionary[name].phones if name in self.dictionary else ()
            if spelt and (not name.isalpha() or len(spelt) == 1):
                return name
        if not any(name in self.dictionary.phones for name in SILENCES[1:]):
            log.warning("%s has no $ or SIL, so no silence can be recognised; see -silenceWord", self.dictionary.title)
        return ""

    def _silences(self) -> list[Entry]:
        if self.silence_word:
            return self._variants(Role.SILENCE, self.silence_word)
        phones = [name for name in SILENCES[1:] if name in self.dictionary.phones]
        return [Entry(Role.SILENCE, "$", "$", (TaggedPhone(name),)) for name in phones[:1]]

    def _is_silence(self, phones: tuple[TaggedPhone, ...]) -> bool:
        names = [phone.name for phone in phones]
        return any(names == [phone.name for phone in entry.phones] for entry in self._silences())

    def _variants(self, role: Role, word: str) -> list[Entry]:
        return [Entry(role, word, entry.name, entry.phones) for entry in self.dictionary.variants(word) if entry.phones]

    def _is_mark(self, word: str) -> bool:
        return word in MARKS or word in ("$", self.silence_word)

    def _is_unspoken(self, word: str) -> bool:
        if word in self:
            return self[word].filler
        in_dictionary = word in self.dictionary and self._is_silence(self.dictionary[word].phones)
        return in_dictionary or self._is_mark(word) or bool(_NOISE.fullmatch(word))

    def _include(self, words: Mapping[str, bool | None], source: str) -> None:
        """Add words, each with its filler flag if it has one. Those that cannot be spoken are reported together."""
        pronounced = {entry.base for entry in self.dictionary.values() if entry.phones}
        wanted = [word for word in words if not self._is_mark(word)]
        if missing := check_overlap(wanted, pronounced, len(wanted), source, self.dictionary.title):
            log.warning(
                "%s: left out %d words that have no pronunciation: %s", source, len(missing), some_names(missing)
            )
        for word in wanted:
            if word in pronounced:
                self.add(word, f_tag=words[word])

    def _add_row(self, fields: list[str]) -> None:
        """Only noted here, so that a file that is refused in the end has changed no word's flag."""
        if fields[1:] not in ([], ["0"], ["1"]):
            raise JanusError(f"expected a word and perhaps a filler flag, 0 or 1, but got {quoted(' '.join(fields))}")
        word = base_spelling(fields[0])
        self._listed[word] = fields[1] == "1" if fields[1:] else self._listed.get(word)

    def _finish_reading(self, file: FilePath, lines: Mapping[str, int]) -> None:
        if all(map(self._is_mark, self._listed)):
            raise JanusError(f"{file}: it lists no words")
        self._include(self._listed, str(file))
