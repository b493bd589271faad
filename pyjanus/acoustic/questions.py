"""Questions about a phone's context."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.files.lists import Nested, join_list, split_list
from pyjanus.lexicon.phones import EDGE, Context, Phones, PhonesSet, TaggedPhone, Tags, parse_tagged_phone
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command
from pyjanus.objects.sets import DescribedSet, NamedSet

MAX_OFFSET = 5
NO, YES, DONT_KNOW = range(3)


def parse_context(context: Sequence[str], left: int, right: int, phones: Phones, tags: Tags) -> Context:
    if left > 0 or right < 0 or len(context) != right - left + 1:
        raise JanusError(f"a context from {left} to {right} must include offset 0 and have a phone for each offset")
    try:
        return tuple(parse_tagged_phone(phone, phones, tags) for phone in context)
    except JanusError as error:
        raise JanusError(f"the context {error}") from None


class Question(JanusObject):
    """Terms `offset=name`, all of which must hold. The name is tried as a set of phones, a phone, then a tag."""

    def __init__(self, terms: tuple[tuple[int, str], ...]) -> None:
        self.terms = terms
        self.name = join_list(self.fields)

    @property
    def fields(self) -> list[str]:
        return [f"{offset:+d}={name}" if offset else f"0={name}" for offset, name in self.terms]


class QuestionSet(DescribedSet[Question]):
    """Questions that a tree asks, or may ask when it is grown. A line of its file is one question."""

    noun = "question"
    parts = ["phones", "phones_set", "tags"]

    def __init__(self, phones: Phones, phones_set: PhonesSet, tags: Tags) -> None:
        super().__init__()
        self.phones, self.phones_set, self.tags = phones, phones_set, tags

    @command
    def add(self, terms: str) -> None:
        """Add a question, such as "0=SIL" or "-1=VOWEL +1=WB". One that is there already is left alone."""
        if self.include(terms) is None:
            raise JanusError("a question needs at least one term, such as -1=VOWEL")

    @command
    def add_all(self, *, width: int = 1) -> None:
        """Add a question for every set, phone and tag at each offset within the width, and for every tag at 0."""
        if not 1 <= width <= MAX_OFFSET:
            raise JanusError(f"-width must be 1 to {MAX_OFFSET}, not {width}")
        for offset in [side * distance for distance in range(1, width + 1) for side in (-1, 1)]:
            for name in [*self.phones_set, *self.phones, *self.tags]:
                self.add(join_list([f"{offset}={name}"]))
        for tag in self.tags:
            self.add(join_list([f"0={tag}"]))

    def include(self, terms: str) -> Question | None:
        """The question with these terms, added if it is new; None when there are no terms."""
        if terms in self:
            return self[terms]
        if not (words := split_list(terms)):
            return None
        question = Question(tuple(map(self._parse_term, words)))
        if question.name not in self:
            self._insert(question.name, question)
        return self[question.name]

    def holds(self, name: str, phone: TaggedPhone, pad: str | None) -> bool:
        """Whether one term's name is true of a phone."""
        spelling = pad if phone is EDGE else phone.name
        if name in self.phones_set:
            return spelling in self.phones_set[name]
        return spelling == name if name in self.phones else name in phone.tags

    def answers(
        self, questions: Sequence[Question], contexts: Iterable[tuple[Context, int]], pad: str | None
    ) -> NDArray[np.int8]:
        """NO, YES or DONT_KNOW, (contexts, questions), as a tree with this set answers. Contexts have their centres."""
        numbers: dict[TaggedPhone | None, int] = {None: 0}
        offsets = sorted({offset for question in questions for offset, _ in question.terms})
        neighbours = [
            [phones[centre + offset] if 0 <= centre + offset < len(phones) else None for offset in offsets]
            for phones, centre in contexts
        ]
        table = np.array([[numbers.setdefault(phone, len(numbers)) for phone in row] for row in neighbours], np.intp)
        terms = [term for question in questions for term in question.terms]
        names = {name: row for row, name in enumerate(dict.fromkeys(name for _, name in terms))}
        for name, offset in {name: offset for offset, name in terms}.items():
            self._parse_term(f"{offset:+d}={name}")  # the question may be another set's, with other names
        # With 0 for no, 1 for unknown and 2 for yes, a question's answer is the least of its terms'.
        ranks = np.array(
            [[1 if phone is None else 2 * self.holds(name, phone, pad) for phone in numbers] for name in names], np.int8
        )
        rows, columns = np.array([(names[name], offsets.index(offset)) for offset, name in terms]).T
        firsts = np.cumsum([0, *[len(question.terms) for question in questions[:-1]]])
        least = np.minimum.reduceat(ranks[rows, table[:, columns]], firsts, axis=1)
        return np.array([NO, DONT_KNOW, YES], np.int8)[least]

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (question.fields for question in self.values())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        sets: list[NamedSet[Any]] = [self.phones_set, self.phones, self.tags]
        meant = next((each for each in sets if name in each), None)
        return other is meant and any(name == asked for question in self.values() for _, asked in question.terms)

    def _add_row(self, fields: list[str]) -> None:
        self.add(fields[0] if len(fields) == 1 and " " in fields[0] else join_list(fields))

    def _parse_term(self, term: str) -> tuple[int, str]:
        offset, _, name = term.partition("=")
        if not name or not offset.removeprefix("+").removeprefix("-").isdecimal() or offset.startswith("+-"):
            raise JanusError(f"{quoted(term)} is not a term of a question, such as 0=SIL or -1=VOWEL")
        if abs(int(offset)) > MAX_OFFSET:
            raise JanusError(f"{quoted(term)} looks further than the limit of {MAX_OFFSET} phones")
        if name not in self.phones_set and name not in self.phones and name not in self.tags:
            hint = did_you_mean(name, [*self.phones_set, *self.phones, *self.tags])
            raise JanusError(f"question {term} asks for {quoted(name)}, which is not a set, a phone or a tag{hint}")
        members = self.phones_set.get(name)
        if members and not any(member in self.phones for member in members):
            raise JanusError(f"no member of set {name} ({quoted(' '.join(members))}) is in {self.phones.title}")
        return int(offset), name
