"""Phones, sets of phones, and tags."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.files.lists import Nested, split_blanks, split_list
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command
from pyjanus.objects.sets import DescribedSet


class Symbol(JanusObject):
    """A phone or a tag."""

    def __init__(self, name: str) -> None:
        self.name = name


class Symbols(DescribedSet[Symbol]):
    may_be_empty = True

    def __init__(self, names: Sequence[str] = ()) -> None:
        super().__init__()
        self.add(*names)

    @command
    def add(self, *names: str) -> None:
        """Add names, given as separate words or as one list."""
        if len(names) == 1 and split_blanks(names[0]) != [names[0]]:
            names = tuple(split_list(names[0]))
        with self.all_or_nothing():
            self._add_row(list(names))

    def rows(self) -> Iterable[Sequence[Nested]]:
        return ([name] for name in self)

    def _add_row(self, fields: list[str]) -> None:
        for name in fields:
            if name and split_blanks(name) != [name]:
                raise JanusError(f"the name of a {self.noun} cannot have blanks: {quoted(name)}")
            self._insert(name, Symbol(name))


class Phones(Symbols):
    """A list of phones. Its file has their names, separated by white space."""

    noun = "phone"


class Tags(Symbols):
    """Marks that a phone can carry in a pronunciation, such as WB at a word's boundary."""

    noun = "tag"


class PhonesSet(DescribedSet[Phones]):
    """Named sets of phones, for a tree's questions. A line of its file is a set's name and its members."""

    noun = "set"
    may_be_empty = True

    @command
    def add(self, name: str, *phones: str) -> None:
        """Add a set; its members are separate words or one list."""
        members = Phones(phones)
        members.name, members.revision = name, self.revision
        self._insert(name, members)

    def rows(self) -> Iterable[Sequence[Nested]]:
        return ([name, *members] for name, members in self.items())

    def _add_row(self, fields: list[str]) -> None:
        self.add(*fields)


class TaggedPhone:
    """A phone with its tags. Equal ones are the same object, so that tuples of them hash quickly."""

    __slots__ = ("name", "tags")
    _made: ClassVar[dict[tuple[str, tuple[str, ...]], "TaggedPhone"]] = {}
    name: str
    tags: tuple[str, ...]

    def __new__(cls, name: str, tags: Iterable[str] = ()) -> "TaggedPhone":
        made = super().__new__(cls)
        made.name, made.tags = name, tuple(sorted(set(tags)))
        return cls._made.setdefault((made.name, made.tags), made)

    def __reduce__(self) -> tuple[type, tuple[str, tuple[str, ...]]]:
        return TaggedPhone, (self.name, self.tags)

    def __repr__(self) -> str:
        return "{" + " ".join((self.name, *self.tags)) + "}" if self.tags else self.name

    @property
    def fields(self) -> Nested:
        return (self.name, *self.tags) if self.tags else self.name


EDGE = TaggedPhone("")
"""In a context: what lies past the edge of the utterance. Each tree reads it as its own pad phone."""

Context = tuple[TaggedPhone, ...]


def parse_tagged_phone(text: str | TaggedPhone, phones: Phones, tags: Tags) -> TaggedPhone:
    """`AH` or `AH WB`. An error's message lacks its subject: "uses phone ..."."""
    if isinstance(text, TaggedPhone):
        name, marks = text.name, list(text.tags)
    else:
        name, *marks = [text] if text in phones else split_list(text) or [""]
    for symbol, known in [(name, phones), *((mark, tags) for mark in marks)]:
        if symbol not in known:
            raise JanusError(
                f"uses {known.noun} {quoted(symbol)}, which is not in {known.title}{did_you_mean(symbol, known)}"
            )
    return TaggedPhone(name, marks)
