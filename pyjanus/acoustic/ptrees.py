"""Polyphone trees: what hangs on a tree's leaf to give each phone in context a model of its own."""

import itertools
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.questions import MAX_OFFSET, parse_context
from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested, split_list
from pyjanus.lexicon.phones import EDGE, Context, Phones, TaggedPhone, Tags
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import DescribedSet, NamedSet, Revision

NONE = "-"


class Polyphone(NamedTuple):
    """A phone with its neighbours. `phones[centre]` is the phone itself."""

    phones: Context
    centre: int

    @property
    def extents(self) -> tuple[int, int]:
        """How many neighbours it has to the left and to the right."""
        return self.centre, len(self.phones) - self.centre - 1

    def cut(self, left: int, right: int) -> "Polyphone":
        first = max(self.centre - left, 0)
        return Polyphone(self.phones[first : self.centre + right + 1], self.centre - first)

    def padded(self, pad: str | None) -> "Polyphone":
        """With the pad phone for what lies past the utterance's edges or, with none, stopping short there."""
        if EDGE not in self.phones:
            return self
        filling = () if pad is None else (TaggedPhone(pad),)
        phones = tuple(itertools.chain(*(filling if phone is EDGE else (phone,) for phone in self.phones)))
        return Polyphone(phones, self.centre - (0 if filling else self.phones[: self.centre].count(EDGE)))

    def spelling(self) -> str:
        """As in `S,T|AA/WB|R`."""
        names = ["/".join((phone.name, *phone.tags)) for phone in self.phones]
        return "|".join((",".join(names[: self.centre]), names[self.centre], ",".join(names[self.centre + 1 :])))


@dataclass
class Collected:
    count: float
    """How often the polyphone was met."""
    model: str


def check_holds_models(model_set: object) -> None:
    if not getattr(model_set, "holds_models", False):
        raise JanusError(f"a tree's models come from a DistribSet or a TopoSet, not a {type(model_set).__name__}")


def name_of_item(items: NamedSet[Any], key: int | str) -> str:
    """Scripts give a model or a PTree by its name or by its index, and none as "-" or -1."""
    return NONE if key in (NONE, -1) and str(key) not in items else items.named(key).name


class PTree(JanusObject):
    """Maps polyphones to models. It hangs on a leaf of a Tree, and is usually made by that tree's ptreeSet."""

    parts = ["model_set"]

    def __init__(self, phones: Phones, tags: Tags, model_set: DescribedSet[Any]) -> None:
        """model_set: a DistribSet"""
        self.phones, self.tags, self.model_set = phones, tags, model_set
        self.entries: dict[Polyphone, Collected] = {}
        self.revision = Revision()
        self._extents: list[tuple[int, int]] = []
        """Those that the entries have, widest first."""
        self._max_context: int | None = None
        self._add_proc: Callable[[str], int | str] | None = None

    @property
    @option
    def name_(self) -> str:
        """the PTree's name"""
        return self.name

    @property
    @option
    def item_n(self) -> int:
        """number of polyphones"""
        return len(self.entries)

    @property
    @option
    def count(self) -> float:
        """how often its polyphones were met"""
        return sum(entry.count for entry in self.entries.values())

    @property
    @option
    def max_context(self) -> int:
        """contexts are cut to so many phones on each side; at first 1, or as many as its widest polyphone has"""
        return max(1, self._widest) if self._max_context is None else self._max_context

    @max_context.setter
    def max_context(self, value: int) -> None:
        if not self._widest <= value <= MAX_OFFSET:
            raise JanusError(f"-maxContext of {self.name} must be {self._widest} to {MAX_OFFSET}, not {value}")
        self._max_context = value
        self.revision.count += 1

    @property
    @option
    def add_proc(self) -> Callable[[str], int | str] | None:
        """is called with the PTree's name to make a new polyphone's model, and returns the model's index"""
        return self._add_proc

    @add_proc.setter
    def add_proc(self, value: Callable[[str], int | str] | None) -> None:
        self._add_proc = value

    @command
    def add(
        self, phones: Sequence[str], left: int = 0, right: int = 0, *, count: float = 1.0, model: int | str = NONE
    ) -> None:
        """Add a polyphone, given as for a tree's trace. One that is there gains the count, and any model given.

        model: its name or its index
        """
        if not 0 <= count < 1e30:
            raise JanusError(f"a count must be finite and not negative, not {count}")
        if max(-left, right) > MAX_OFFSET:
            raise JanusError(f"a context from {left} to {right} is wider than the limit of {MAX_OFFSET} phones a side")
        polyphone = Polyphone(parse_context(phones, left, right, self.phones, self.tags), -left)
        if self._max_context is not None:
            polyphone = polyphone.cut(self._max_context, self._max_context)
        self.include(polyphone, count, name_of_item(self.model_set, model))

    @command
    def get(self, phones: Sequence[str], left: int = 0, right: int = 0) -> str:
        """Return the model of the widest polyphone that matches a context, or "-"."""
        return self.find(Polyphone(parse_context(phones, left, right, self.phones, self.tags), -left))

    def puts(self) -> list[list[Nested]]:
        """Return {phones left right count model} for each polyphone."""
        return [
            [
                [phone.fields for phone in polyphone.phones],
                str(-polyphone.centre),
                str(polyphone.extents[1]),
                repr(entry.count).removesuffix(".0"),
                entry.model,
            ]
            for polyphone, entry in self.entries.items()
        ]

    def summary(self) -> str:
        return f"{len(self.entries)} polyphones"

    def include(self, polyphone: Polyphone, count: float, model: str = NONE) -> None:
        entry = self.entries.setdefault(polyphone, Collected(0.0, NONE))
        entry.count += count
        if model != NONE:
            entry.model = model
        if polyphone.extents not in self._extents:
            self._extents = sorted([*self._extents, polyphone.extents], key=lambda pair: (sum(pair), pair))[::-1]
        self.revision.count += 1

    def take(self, other: "PTree", polyphones: Iterable[Polyphone]) -> None:
        """Take over some of another's polyphones, and its settings."""
        self._max_context, self._add_proc = other.max_context, other.add_proc
        for polyphone in polyphones:
            self.include(polyphone, other.entries[polyphone].count, other.entries[polyphone].model)

    def find(self, context: Polyphone) -> str:
        for left, right in self._extents:
            entry = self.entries.get(context.cut(left, right))
            if entry and entry.model != NONE:
                return entry.model
        return NONE

    def stand_in(self) -> str:
        """For a leaf with no model: the model that has this PTree's name, or else that of the commonest polyphone."""
        if self.name in self.model_set:
            return self.name
        modelled = (entry for entry in self.entries.values() if entry.model != NONE)
        return max(modelled, key=lambda entry: entry.count, default=Collected(0.0, NONE)).model

    def collect(self, context: Polyphone, leaf_model: str) -> None:
        """Count a context. One that is new gets a model."""
        polyphone = context.cut(self.max_context, self.max_context)
        entry = self.entries.get(polyphone)
        is_new = entry is None or entry.model == NONE
        self.include(polyphone, 1.0, self._new_model(polyphone, leaf_model) if is_new else NONE)

    @property
    def _widest(self) -> int:
        return max(map(max, self._extents), default=0)

    def _new_model(self, polyphone: Polyphone, leaf_model: str) -> str:
        if self._add_proc is not None:
            made = self._add_proc(self.name)
            try:
                index = int(made)
            except ValueError:
                index = -1
            if not 0 <= index < len(self.model_set):
                raise JanusError(
                    f"the -addProc of {self.name} must return an index of {self.model_set.title},"
                    f" not {quoted(str(made))}"
                )
            return self.model_set.names[index]
        like = self.stand_in() if leaf_model == NONE else leaf_model
        if like == NONE or not isinstance(self.model_set, DistribSet):
            raise JanusError(
                f"PTree {self.name} has no codebook for new polyphones: give its leaf a distribution, or set -addProc"
            )
        name = f"{self.name}({polyphone.spelling()})"
        while name in self.model_set:
            name += "'"
        self.model_set.add(name, self.model_set[like].codebook.name)
        return name


class PTreeSet(DescribedSet[PTree]):
    """Polyphone trees. A line of its file is `name {phones} left right count model`, one for each polyphone."""

    noun = "PTree"
    fields = ("PTree", "{phones}", "left", "right", "count", "model")
    parts = ["model_set"]
    may_be_empty = True
    _before_reading = 0
    """How many PTrees there were when `read` began. It adds to none of them, so that an error can undo it."""
    nodes: Container[str] = ()
    """Those of the tree that owns this set."""

    def __init__(self, phones: Phones, tags: Tags, model_set: DescribedSet[Any]) -> None:
        """model_set: a DistribSet"""
        super().__init__()
        check_holds_models(model_set)
        self.phones, self.tags, self.model_set = phones, tags, model_set

    @command
    def add(
        self,
        name: str,
        phones: Sequence[str],
        left: int = 0,
        right: int = 0,
        *,
        count: float = 1.0,
        model: int | str = NONE,
    ) -> None:
        """Add a polyphone to the PTree of this name, which is made if it is new.

        phones: a list of phones with or without tags
        left: the offset of its first phone: 0 or negative
        right: the offset of its last phone
        model: its name or its index
        """
        with self.all_or_nothing():
            (self[name] if name in self else self.create(name)).add(phones, left, right, count=count, model=model)

    def create(self, name: str) -> PTree:
        if name == NONE:
            raise JanusError(f'"{NONE}" cannot name a PTree')
        ptree = PTree(self.phones, self.tags, self.model_set)
        ptree.name, ptree.revision = name, self.revision
        self._insert(name, ptree)
        return ptree

    def read(self, file: FilePath) -> None:
        self._before_reading = len(self)
        super().read(file)

    def rows(self) -> Iterable[Sequence[Nested]]:
        return ([name, *row] for name, ptree in self._items.items() for row in ptree.puts())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        entries = (pair for ptree in self._items.values() for pair in ptree.entries.items())
        if other is self.model_set:
            return any(entry.model == name for _, entry in entries)
        phones = (phone for polyphone, _ in entries for phone in polyphone.phones)
        if other is self.phones:
            return any(phone.name == name for phone in phones)
        return other is self.tags and any(name in phone.tags for phone in phones)

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        name, phones, left, right, count, model = fields
        if 0 <= self.index(name) < self._before_reading:
            raise JanusError(f"PTree {quoted(name)} is already in {self.title}")
        try:
            extents, times = (int(left), int(right)), float(count)
        except ValueError:
            numbers = quoted(f"{left} {right} {count}")
            raise JanusError(f"expected two offsets and a count but found {numbers}") from None
        self.add(name, split_list(phones), *extents, count=times, model=model)

    def _finish_reading(self, file: FilePath, lines: Mapping[str, int]) -> None:
        if any(name in self.nodes for name in lines):
            raise JanusError(f"{file}: the tree has its leaves already; read the ptreeSet first, and then the tree")

    def _check_header(self, file: FilePath, comments: list[str], found: int) -> None:
        """The header counts PTrees, not lines."""
        super()._check_header(file, comments, len(self) - self._before_reading)
