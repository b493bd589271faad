"""The pronunciation dictionary."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from pyjanus.errors import JanusError, log
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested, quote, split_list
from pyjanus.lexicon.phones import Phones, TaggedPhone, Tags, parse_tagged_phone
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import DescribedSet, NamedSet

SILENCES = ("$", "SIL", "sil", "<sil>", "<SIL>", "!SIL", "SILENCE")
"""The usual names of optional silence."""
_VARIANT = re.compile(r"(.+)\([^()]+\)")
# Nearly every line has no quoting but the braces around its pronunciation and its tagged phones.
_PLAIN = r'[^\s{}"\\]++'
_USUAL_LINE = re.compile(rf"({_PLAIN})[ \t]++\{{((?: *+(?:{_PLAIN}|\{{[^{{}}\\]++\}})(?=[ }}]))*+) *+\}}", re.ASCII)
_PHONE = re.compile(r"(?<=\{)[^}]+|[^ {}]+")


def base_spelling(name: str) -> str:
    """`A(2)` is a variant of `A`."""
    match = _VARIANT.fullmatch(name) if name.endswith(")") else None
    return match[1] if match else name


class DictWord(JanusObject):
    """A word and its pronunciation."""

    cost = 0.0
    """How much rarer it is than the word's commonest variant, as a log10. A search adds it to the language model's."""

    def __init__(self, name: str, phones: tuple[TaggedPhone, ...]) -> None:
        self.name, self.phones = name, phones

    @property
    @option
    def base(self) -> str:
        """the spelling without a variant's suffix"""
        return base_spelling(self.name)

    @property
    @option
    def item_n(self) -> int:
        """number of phones"""
        return len(self.phones)

    def puts(self) -> list[Nested]:
        """Return the spelling and the pronunciation."""
        return [self.name, [phone.fields for phone in self.phones]]

    def summary(self) -> str:
        return " ".join(map(repr, self.phones))


class Dictionary(DescribedSet[DictWord]):
    """Words and their pronunciations. A line of its file is `WORD {P {P TAG} ...}`; `WORD(2)` is a variant."""

    noun = "word"
    parts = ["phones", "tags"]
    caches = ["_parsed"]

    def __init__(self, phones: Phones, tags: Tags) -> None:
        super().__init__()
        self.phones, self.tags = phones, tags
        self._variants: dict[str, list[DictWord]] = {}
        """Under each base spelling, the entries that have a suffix."""
        self._parsed: dict[str | TaggedPhone, TaggedPhone] = {}

    @command
    def add(self, word: str, pronunciation: Sequence[str]) -> None:
        """Add a word.

        pronunciation: a list of phones, each a name or {name TAG ...}
        """
        self._parsed.clear()  # phones or tags may have been deleted since
        self._add_word(word, split_list(pronunciation) if isinstance(pronunciation, str) else pronunciation)

    def read(self, file: FilePath) -> None:
        self._parsed.clear()
        super().read(file)

    def variants(self, word: str) -> list[DictWord]:
        """The word's own entry and those of its variants."""
        entry = self._items.get(word)
        found = [entry, *self._variants.get(word, ())] if entry else list(self._variants.get(word, ()))
        if not found:
            raise self.unknown(word)
        return found

    @command("variants")
    def variant_names(self, word: str) -> list[str]:
        """Return the word and its variants."""
        return [entry.name for entry in self.variants(word)]

    @command
    def weigh_variants(self, spoken: Sequence[str]) -> None:
        """Make a search favour each word's variants as often as they are spoken. A System saves the result.

        spoken: the variants that alignments of the training data chose, each as often as it was chosen
        """
        counts = Counter(self[name].name for name in spoken)
        for base in filter(self._variants.get, self._variants):
            entries = self.variants(base)
            most = max(counts[entry.name] for entry in entries)
            for entry in entries:
                entry.cost = math.log10((most + 1) / (counts[entry.name] + 1))
        self._changed()

    @command
    def tag_boundaries(self, tag: str = "WB") -> None:
        """Put a tag on the first and last phone of every word that lacks it. A new tag is added to the tags."""
        if tag not in self.tags:
            self.tags.add(tag)
        tagged = cache(lambda phone: TaggedPhone(phone.name, (*phone.tags, tag)))
        for entry in self._items.values():
            if entry.phones and not any(tag in phone.tags for phone in entry.phones):
                phones = list(entry.phones)
                phones[0], phones[-1] = tagged(phones[0]), tagged(phones[-1])
                entry.phones = tuple(phones)
        self._changed()

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (entry.puts() for entry in self._items.values())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        if other is not self.phones and other is not self.tags:
            return False
        used = {phone for entry in self._items.values() for phone in entry.phones}
        return any(name in (phone.tags if other is self.tags else (phone.name,)) for phone in used)

    def _lines(self) -> Iterator[str]:
        written = cache(lambda phone: quote(phone.fields))
        for word, entry in self._items.items():
            text = " ".join(map(written, entry.phones))
            yield self._format_line(word, "{" + text + "}" if " " in text and "\\" not in text else quote(text))

    def _add_line(self, line: str) -> str:
        if not (match := _USUAL_LINE.fullmatch(line)):
            return super()._add_line(line)
        word, phones = match.groups()
        self._add_word(word, _PHONE.findall(phones))
        return word

    def _add_row(self, fields: list[str]) -> None:
        if len(fields) != 2:
            raise JanusError(
                f"expected a word and its phones in braces, WORD {{P P ...}}, but found {len(fields)} fields"
            )
        self._add_word(fields[0], split_list(fields[1]))

    def _add_word(self, word: str, pronunciation: Sequence[str | TaggedPhone]) -> None:
        try:
            phones = tuple(map(self._parsed.__getitem__, pronunciation))
        except KeyError:
            phones = tuple([self._parse(text, word) for text in pronunciation])
        entry = DictWord(word, phones)
        self._insert(word, entry)
        if (base := base_spelling(word)) != word:
            self._variants.setdefault(base, []).append(entry)

    def _parse(self, text: str | TaggedPhone, word: str) -> TaggedPhone:
        try:
            phone = self._parsed[text] = parse_tagged_phone(text, self.phones, self.tags)
        except JanusError as error:
            raise JanusError(f"word {word} {error}") from None
        return phone

    def _remove(self, name: str) -> None:
        entry = self[name]
        if entry.base != name:
            self._variants[entry.base].remove(entry)
        super()._remove(name)

    def _finish_reading(self, file: FilePath, lines: Mapping[str, int]) -> None:
        early = [
            entries[0].name
            for base, entries in self._variants.items()
            if entries
            and entries[0].name in lines
            and (base not in self or lines.get(base, 0) > lines[entries[0].name])
        ]
        if early:
            log.warning(
                "%s:%d: variant %s has no base word before it (%d such)", file, lines[early[0]], early[0], len(early)
            )
