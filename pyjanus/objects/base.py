"""The root of every Janus type."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar, overload

from pyjanus.errors import JanusError, check_index, refused
from pyjanus.objects.marks import command

Item = TypeVar("Item")


def type_name(cls: type) -> str:
    """What Tcl calls a class: the `janus_type` that the class itself sets, or else its name."""
    return vars(cls).get("janus_type") or cls.__name__


def declared(cls: type, name: str) -> list[str]:
    """A list such as `parts`, with the entries of every base class."""
    return [entry for base in reversed(cls.__mro__) for entry in vars(base).get(name, ())]


class JanusObject:
    """An object that can be a Tcl command."""

    __slots__ = ()

    name: str = ""
    """An item's key in its set; otherwise the first name that the object had in Tcl, if any."""
    parts: ClassVar[list[str]] = []
    """Attributes that Tcl reaches as `.sub`, or as `.sub(i)` when they are sequences. Subclasses add to them."""
    fixed_parts: ClassVar[list[str]] = []
    """Parts that are never replaced, nor are their elements, so that Tcl need not look them up again."""
    not_built: ClassVar[list[str]] = ["-useN"]
    """Methods, `-flags` and `.parts` that Janus has and pyjanus lacks. Using one says so."""
    caches: ClassVar[list[str]] = ["name"]
    """Attributes that fill as the object is used, and decide no result. A parallel loop's body may change them."""
    per_utterance: ClassVar[list[str]] = []
    """Attributes that the work on each utterance sets afresh. A parallel loop's body may set them and then use them."""
    janus_type: ClassVar[str] = ""
    """The type's name in Tcl, where that is not the class's name. Subclasses do not inherit it."""
    made_by: ClassVar[str] = ""
    """For a type that Tcl can configure but not create: the type whose sub-object it is."""

    @property
    def unlisted(self) -> tuple[str, ...]:
        """Flags that `configure` gives only by name: scripts take Janus's from its list by position."""
        return ()

    @command
    def puts(self) -> Any:
        """Return the contents as text."""
        return self.name

    def summary(self) -> str:
        """A few words on the contents, for `repr`."""
        return ""

    def __repr__(self) -> str:
        title = f"{type_name(type(self))} {self.name}".rstrip()
        try:
            summary = self.summary()
        except JanusError as error:  # a view of something that is not there, or not yet
            summary = str(error)
        return f"<{title}: {summary}>" if summary else f"<{title}>"


class View:
    """Marks an object that holds only its owner and a position, and checks that position whenever it is used.

    Tcl may therefore keep one for as long as the owner lives. Any other access path is walked again at each call.
    """

    __slots__ = ()


class Indexed(Sequence[Item], View):
    """A sequence whose items are made on demand."""

    def __init__(self, count: Callable[[], int], make: Callable[[int], Item], noun: str) -> None:
        self._count, self._make, self._noun = count, make, noun

    def __len__(self) -> int:
        return self._count()

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        count = self._count()
        if isinstance(index, slice):
            return [self._make(position) for position in range(count)[index]]
        return self._make(check_index(index + count if -count <= index < 0 else index, count, self._noun))

    def __repr__(self) -> str:
        return f"<{len(self)} {self._noun}s>"


class Accumulator(ABC):
    """A trainer whose statistics can be taken out and added to another's: all that parallel training needs."""

    needs_states = False
    """Its `accu` uses a path's phones and states, and not only its senones."""
    is_partial = False
    """It is a worker's copy in a parallel loop, and has only some items' statistics."""

    def check_whole(self) -> None:
        """Call this before anything is done with the statistics but adding to them."""
        if self.is_partial:
            raise refused(
                f"{getattr(self, 'name', '') or type(self).__name__} is being merged, so the loop's body can only add"
                " to its statistics; read, save, clear or change it before or after the loop"
            )

    @abstractmethod
    def take_statistics(self) -> Any:
        """Remove and return what has been accumulated, as a picklable value; None when there is nothing."""

    @abstractmethod
    def add_statistics(self, statistics: Any) -> None:
        """Add a value from `take_statistics` of this object or of a copy. The value is neither changed nor kept."""
