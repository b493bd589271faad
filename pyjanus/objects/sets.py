"""Ordered sets of named items, and their description files."""

import datetime
import gc
import re
import weakref
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar

from pyjanus.errors import JanusError, UnknownName, check_index, counted, did_you_mean, log, quoted, some_names
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.lists import Nested, join_list, quote, split_list
from pyjanus.files.text import read_lines
from pyjanus.objects.base import Indexed, JanusObject, type_name
from pyjanus.objects.marks import Option, command, option

Item = TypeVar("Item")

_HEADER_LINES = 6
_HEADER_FACT = re.compile(r"^\s*(Type|Number of Items)\s*: *(\w{1,18})$", re.MULTILINE)

_live_sets: "weakref.WeakValueDictionary[int, NamedSet[Any]]" = weakref.WeakValueDictionary()


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a block that makes many objects that last: looking among them for garbage would take longer than it does."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Revision:
    """Counts the edits of one description, so that a cache of what is derived from it can tell that it is old."""

    count = 0


def edit_count(revisions: Iterable[Revision]) -> int:
    """It grows whenever any of these descriptions is edited."""
    return sum([each.count for each in revisions])


class NamedSet(JanusObject, Mapping[str, Item]):
    """Items in the order that they were added: a mapping from names, which also takes indices."""

    noun: ClassVar[str] = "item"
    parts = ["item"]
    caches = ["_names", "_positions"]
    not_built = ["-blkSize"]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Here rather than in __init__, so that unpickled sets are known too.
        created = super().__new__(cls)
        _live_sets[id(created)] = created
        return created

    def __init__(self) -> None:
        self._items: dict[str, Any] = {}
        """An item that needs its set is kept as plain data, and `__getitem__` makes a view: a reference cycle would let
        a destroyed set linger, and count as the user of another's items."""
        # These two are filled on demand, and a deletion empties them, so that many deletions cost one pass.
        self._names: list[str] = []
        self._positions: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __getitem__(self, key: str | int) -> Item:
        name = key if isinstance(key, str) else self.names[check_index(key, len(self), self.noun)]
        try:
            return self._items[name]
        except KeyError:
            raise self.unknown(name) from None

    def named(self, key: str | int) -> Item:
        """The item that a script gives by its name or its index. A name that is a number comes first."""
        return self[str(key) if str(key) in self else key]

    def get(self, key: str, default: Any = None) -> Any:
        # Mapping's own would search the whole set for a "did you mean" at every miss.
        return self[key] if key in self._items else default

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    @property
    def title(self) -> str:
        """What messages call this set."""
        return self.name or f"the {type_name(type(self))}"

    @property
    def names(self) -> Sequence[str]:
        if len(self._names) != len(self._items):
            # In this order, so that another thread never finds the names without their positions.
            self._positions = {name: position for position, name in enumerate(self._items)}
            self._names = list(self._items)
        return self._names

    @property
    def positions(self) -> Mapping[str, int]:
        return self._positions if self.names else {}

    @property
    def item(self) -> Sequence[Item]:
        return Indexed(self.__len__, self.__getitem__, self.noun)

    @property
    @option
    def item_n(self) -> int:
        """number of items"""
        return len(self)

    @command
    def puts(self) -> Any:
        """Return the names of the items."""
        return list(self)

    @command
    def index(self, name: str, *more: str) -> Any:
        """Return the index of a name, or -1 when there is no such item. Several names give a list."""
        if more:
            return [self.index(each) for each in (name, *more)]
        return (self._positions or self.positions).get(name, -1)

    @command("name")
    def name_of(self, index: int, *more: int) -> Any:
        """Return the name at an index. Several indices give a list."""
        names = [self.names[check_index(each, len(self), self.noun)] for each in (index, *more)]
        return names if more else names[0]

    @command
    def delete(self, name: str) -> None:
        """Remove an item that nothing uses. Later items move up by one index."""
        if name not in self:
            raise self.unknown(name)
        if users := self.users_of(name):
            raise JanusError(f"{self.noun} {name} is used by {', '.join(user.title for user in users)}")
        self._remove(name)

    def position(self, name: str) -> int:
        """The index of a name that must exist."""
        position = self.index(name)
        if position < 0:
            raise self.unknown(name)
        return position

    def unknown(self, name: str) -> UnknownName:
        return UnknownName(f"there is no {self.noun} {quoted(name)} in {self.title}{did_you_mean(name, self)}")

    def uses(self, other: "NamedSet[Any]", name: str) -> bool:
        """Whether this set refers to an item of another, which then cannot be deleted."""
        return False

    def users_of(self, name: str) -> "list[NamedSet[Any]]":
        """The sets that refer to an item of this one."""
        sets: list[NamedSet[Any]] = NamedSet.instances()
        return [user for user in sets if user.uses(self, name)]

    @classmethod
    def instances(cls) -> list[Self]:
        """Every set of this type in the process, but for any whose construction failed or is under way."""
        return [each for each in list(_live_sets.values()) if isinstance(each, cls) and "_items" in vars(each)]

    def summary(self) -> str:
        shown = some_names(self.names, 5)
        return counted(len(self), self.noun) + (f" ({shown})" if shown else "")

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the items that the block added, if it fails."""
        count = len(self)
        try:
            yield
        except BaseException:
            self.truncate(count)
            raise

    def truncate(self, count: int) -> None:
        """Take back the items after the first `count`, which nothing can use yet."""
        for name in reversed(self.names[count:]):
            self._remove(name)

    def _insert(self, name: str, item: object) -> None:
        if not name:
            raise JanusError(f"a {self.noun} needs a name")
        if name in self._items:
            raise JanusError(f"{self.noun} {quoted(name)} is already in {self.title}")
        if self._names:
            self._positions[name] = len(self._names)
            self._names.append(name)
        self._items[name] = item
        self._changed()

    def _remove(self, name: str) -> None:
        del self._items[name]
        self._names, self._positions = [], {}
        self._changed()

    def _changed(self) -> None:
        """Called after an item is added or removed."""


def _ends_in_comment(line: str, fields: list[str]) -> bool:
    """Its words would otherwise become phones or tags."""
    return any(field.startswith(";") and field in line.split() for field in fields[1:])


class _CommentMark(Option[str]):
    def check(self, value: Any) -> None:
        if not value or not value.isprintable() or " " in value or "{" in value or "\\" in value:
            raise JanusError(f"-commentChar must be a mark such as ; or #, not {quoted(value)}")


class DescribedSet(NamedSet[Item]):
    """A set with a description file: one Tcl list a line."""

    fields: ClassVar[tuple[str, ...]] = ()
    """What each field of a line holds; none where their number varies."""
    may_be_empty: ClassVar[bool] = False
    comment_char = _CommentMark(";", "a line of the description that starts with this is a comment")

    def __init__(self) -> None:
        super().__init__()
        self.revision = Revision()

    @abstractmethod
    def rows(self) -> Iterable[Sequence[Nested]]:
        """The fields of each line of the description."""

    @abstractmethod
    def _add_row(self, fields: list[str]) -> None: ...

    @command
    def read(self, file: FilePath) -> None:
        """Add the items of a description file. After an error the set is as it was."""
        with self.all_or_nothing(), collector_paused():
            lines: dict[str, int] = {}
            comments, mark, size, row_n = [], self.comment_char, len(self), 0
            for number, line in read_lines(file, comments=(), may_be_empty=self.may_be_empty):
                if line.startswith(mark):
                    comments.append(line.removeprefix(mark))
                    continue
                row_n += 1
                try:
                    lines[self._add_line(line)] = number
                except JanusError as error:
                    raise JanusError(f"{file}:{number}: {error}") from None
            self._finish_reading(file, lines)
            self._check_header(file, comments, max(row_n, len(self) - size))

    @command
    def write(self, file: FilePath) -> None:
        """Write the description file."""
        rule = "-" * 55
        facts = {"Name": self.name, "Type": type_name(type(self)), "Number of Items": len(self)}
        header = [
            rule,
            *(f" {key:<16}: {value}" for key, value in {**facts, "Date": datetime.date.today()}.items()),
            rule,
        ]
        write_lines(file, chain((f"{self.comment_char} {line}" for line in header), self._lines()))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and list(self.rows()) == list(other.rows())

    def _add_line(self, line: str) -> str:
        """Add what a line of the description says, and return its first field."""
        fields = split_list(line)
        if self.comment_char == ";" and ";" in line and _ends_in_comment(line, fields):
            raise JanusError("a comment needs a line of its own; put a name that starts with ; in braces")
        self._add_row(fields)
        return fields[0]

    def _lines(self) -> Iterator[str]:
        return (self._format_line(row[0], join_list(row[1:])) for row in self.rows())

    def _format_line(self, name: Nested, rest: str) -> str:
        first = quote(name)
        if first.startswith(self.comment_char):
            first = "{" + first + "}"
        return f"{first:<19} {rest}" if rest else first

    def _expect_fields(self, fields: list[str]) -> None:
        if len(fields) != len(self.fields):
            raise JanusError(f"expected {len(self.fields)} fields ({', '.join(self.fields)}) but found {len(fields)}")

    def _check_header(self, file: FilePath, comments: list[str], found: int) -> None:
        """People delete lines and copy headers, so a header that disagrees is refused only when nothing follows it."""
        facts = dict(_HEADER_FACT.findall("\n".join(comments[:_HEADER_LINES])))
        count, kind = facts.get("Number of Items", ""), facts.get("Type")
        promised = int(count) if count.isdecimal() else None
        commented_out = len(comments[_HEADER_LINES:])
        if not found and promised and not commented_out:
            raise JanusError(f"{file}: truncated: its header gives {promised:,} items, and none follows")
        if not found and promised is None and not self.may_be_empty:
            raise JanusError(f"{file}: the file has only comments")
        if promised and found + commented_out < promised:
            log.warning("%s: its header gives %d items but it has %d; was it cut short?", file, promised, found)
        if kind and kind != type_name(type(self)):
            log.warning("%s: its header gives the type %s, but it is read as %s", file, kind, type_name(type(self)))

    def _finish_reading(self, file: FilePath, lines: Mapping[str, int]) -> None:
        """Check what only the whole file shows. `lines` has the line number of each first field."""

    def _changed(self) -> None:
        self.revision.count += 1
