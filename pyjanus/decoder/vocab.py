"""The words that can be recognised."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.decoder.lexical_tree import Entry, Role
from pyjanus.decoder.word_errors import Words, word_list
from pyjanus.errors import JanusError, log, quoted, some_names
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested, split_blanks, split_list
from pyjanus.files.text import read_lines
from pyjanus.lexicon.dictionary import SILENCES, Dictionary, DictWord, base_spelling
from pyjanus.lexicon.phones import Phones, TaggedPhone, Tags
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import DescribedSet, NamedSet, Revision

MARKS = ("(", ")", "<s>", "</s>")
LEAST_OVERLAP = 0.25

_NOISE = re.compile(r"\+.+\+|\[.+\]|<.+>")
_FIRST = re.compile(r"(\{[^{}\\]*\}|[^{\"]\S*(?<!\\))(?:\s+(.*))?", re.ASCII)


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

    listed: tuple[str, ...] = ()
    """The only variants that are searched; with none, all are."""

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
    """The words that a search can recognise. With no dictionary it is a plain list of words, enough for an Lm."""

    noun = "word"
    parts = ["dictionary", "acoustic_model"]
    lists_marks: ClassVar[bool] = False
    plain = False

    def __init__(
        self,
        file: FilePath | None = None,
        fillers: FilePath | None = None,
        *,
        dictionary: Dictionary | None = None,
        acoustic_model: AModelSet | None = None,
        silence_word: str = "",
    ) -> None:
        """
        file: the words; without it, those of the dictionary
        fillers: a second file, whose words are fillers
        silence_word: the dictionary's word for optional silence; by default $, or else SIL
        """
        if dictionary is None and acoustic_model is not None:
            raise JanusError("-acousticModel needs a -dictionary")
        self._start(dictionary, acoustic_model, silence_word)
        if file:
            self.read(file)
        elif dictionary is not None:
            self._include(dict.fromkeys(map(base_spelling, dictionary)), dictionary.title)
        if fillers:
            self.read(fillers, f_tag=True)

    @classmethod
    def of(cls, rows: Mapping[str, bool | None], dictionary: Dictionary, models: AModelSet, silence_word: str) -> Self:
        """As from a file that has these names, each with its filler flag or None."""
        vocab = cls.__new__(cls)
        vocab._start(dictionary, models, silence_word)
        words = {base_spelling(name): f_tag for name, f_tag in rows.items()}
        vocab._include(words, "the vocabulary", list(rows) if words.keys() != rows.keys() else ())
        return vocab

    def _start(self, dictionary: Dictionary | None, acoustic_model: AModelSet | None, silence_word: str) -> None:
        super().__init__()
        self.plain, self.acoustic_model = dictionary is None, acoustic_model
        self.dictionary = Dictionary(Phones(), Tags()) if dictionary is None else dictionary
        if self.plain:
            self.silence_word = silence_word or "SIL"
        else:
            self.silence_word = self.dictionary[silence_word].name if silence_word else self._usual_silence()

    def read(self, file: FilePath, *, f_tag: bool | None = None) -> None:
        """Add the first word of each line of a file, which can be a dictionary. After an error nothing has changed.

        If the file lists any variant, only the variants that it lists are searched; otherwise all are.
        If nothing but 0 or 1 ever follows a word, 1 marks a filler.

        f_tag: 1 if all of its words are fillers
        """
        rows, comments = [], []
        for number, line in read_lines(file, comments=()):
            try:
                if self._is_comment(line):
                    comments.append(line.removeprefix(self.comment_char))
                else:
                    rows.append(_first_and_rest(line))
            except JanusError as error:
                raise JanusError(f"{file}:{number}: {error}") from None
        if all(self._is_mark(base_spelling(name)) for name, _ in rows) and not f_tag:
            raise JanusError(f"{file}: it lists no words")
        if rows:
            self._check_header(file, comments, len(rows))
        flagged = f_tag is None and all(rest in ("", "0", "1") for _, rest in rows)
        words: dict[str, bool | None] = {}
        for name, rest in rows:
            words[base_spelling(name)] = rest == "1" if flagged and rest else words.get(base_spelling(name), f_tag)
        names = [name for name, _ in rows]
        self._include(words, str(file), names if any(name not in words for name in names) else ())

    @command
    def add(self, word: str, *, f_tag: bool | None = None) -> None:
        """Add a word of the dictionary, with its variants.

        f_tag: 1 for a filler; by default silences and words like +BREATH+, [noise] and <unk> are fillers
        """
        word = base_spelling(word)
        if self._is_mark(word) and not self.lists_marks:
            return
        variants = [entry.phones for entry in self._pronunciations(word)]
        if not (variants or self.plain or self._is_mark(word)):
            raise JanusError(f"word {word} has no phones in {self.dictionary.title}")
        if word not in self:
            silent = self._is_mark(word) or bool(variants) and all(map(self._is_silence, variants))
            self._insert(word, VocabWord(word, silent or bool(_NOISE.fullmatch(word)), self.revision))
        if self[word].listed:
            self[word].listed = ()
            self._changed()
        if f_tag is not None:
            self[word].f_tag = f_tag

    @command
    def clean(self, words: Words) -> list[str]:
        """Return a transcript as a hypothesis would have it: base spellings, with no fillers or sentence marks."""
        return [word for word in map(base_spelling, word_list(words)) if not self._is_unspoken(word)]

    @property
    def spoken(self) -> list[str]:
        """The words that a language model has to predict."""
        return [name for name, word in self._items.items() if not (word.filler or self._is_mark(name))]

    def role(self, word: str) -> Role:
        """Of a word that is not a sentence mark."""
        if not self._is_unspoken(word):
            return Role.WORD
        silent = self._is_mark(word) or word in self.dictionary and self._is_silence(self.dictionary[word].phones)
        return Role.SILENCE if silent else Role.FILLER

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
                silent = self._is_mark(name) or word.filler and self._is_silence(entry.phones)
                if not silent and (not word.listed or entry.variant in word.listed):
                    yield entry

    def rows(self) -> Iterable[Sequence[Nested]]:
        restricted = any(word.listed for word in self.values())
        for name, word in self._items.items():
            variants = word.listed or [entry.name for entry in self._pronunciations(name) if restricted]
            yield from ([variant, str(int(word.filler))] for variant in variants or [name])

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
        return [Entry(role, word, entry.name, entry.phones) for entry in self._pronunciations(word)]

    def _pronunciations(self, word: str) -> list[DictWord]:
        if self.plain or self._is_mark(word) and word not in self.dictionary:
            return []
        return [entry for entry in self.dictionary.variants(word) if entry.phones]

    def _is_comment(self, line: str) -> bool:
        """A word can start with the comment sign, so a comment needs a space after it or must be no known word."""
        first = split_blanks(line)[0]
        is_word = first.strip(self.comment_char) and (self.plain or first in self.dictionary)
        return line.startswith(self.comment_char) and not is_word

    def _is_mark(self, word: str) -> bool:
        return word in MARKS or word in ("$", self.silence_word)

    def _is_unspoken(self, word: str) -> bool:
        if word in self:
            return self[word].filler or self._is_mark(word)
        in_dictionary = word in self.dictionary and self._is_silence(self.dictionary[word].phones)
        return in_dictionary or self._is_mark(word) or bool(_NOISE.fullmatch(word))

    def _include(self, words: Mapping[str, bool | None], source: str, variants: Sequence[str] = ()) -> None:
        """Add words, each with its filler flag if it has one. Those that cannot be spoken are reported together."""
        pronounced = {entry.name: entry.base for entry in self.dictionary.values() if entry.phones}
        known = set(words if self.plain else pronounced.values())
        listed = defaultdict(list)
        for name in variants:
            if name in pronounced:
                listed[pronounced[name]].append(name)
        wanted = [word for word in words if not self._is_mark(word)]
        missing = check_overlap(wanted, known, len(wanted), source, self.dictionary.title)
        missing += [name for name in variants if name not in pronounced and base_spelling(name) in listed]
        if missing:
            log.warning(
                "%s: left out %d words that have no pronunciation: %s", source, len(missing), some_names(missing)
            )
        for word, f_tag in words.items():
            if word in known or self._is_mark(word):
                before = self[word].listed if word in self else ()
                self.add(word, f_tag=f_tag)
                if word in self and word in listed:
                    self[word].listed = tuple(dict.fromkeys([*before, *listed[word]]))
        self._changed()

    def _add_row(self, fields: list[str]) -> None:
        self.add(fields[0])


def _first_and_rest(line: str) -> tuple[str, str]:
    """The first element of a line, and what follows it, which need not be a list."""
    if match := _FIRST.fullmatch(line):
        return split_list(match[1])[0], match[2] or ""
    first, *rest = split_list(line)
    return first, " ".join(rest)
