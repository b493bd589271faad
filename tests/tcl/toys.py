"""Small types that use every feature of the binder."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pyjanus import JanusError, JanusObject, Option, command, option
from pyjanus.errors import check_index
from pyjanus.files import FilePath
from pyjanus.objects.base import Indexed, View
from pyjanus.objects.marks import Body
from pyjanus.objects.sets import NamedSet


class Slot(JanusObject, View):
    __slots__ = ("box", "position")

    def __init__(self, box, position):
        self.box, self.position = box, position

    def puts(self):
        return self.box.values[check_index(self.position, len(self.box.values), "slot")]


class Box(JanusObject):
    """Holds numbers."""

    parts = ["slot", "inner"]
    not_built = ["shake", "-useN", ".lid"]
    frame_n = Option(4, "how many frames", low=1, high=99)
    rate = Option(16.0, "in kHz")
    mode = Option("fast", "how to work", choices=("fast", "slow"))

    def __init__(self, size: int = 0, *, inner: "Box | None" = None) -> None:
        self.values, self.inner = list(range(size)), inner

    @property
    def slot(self):
        return Indexed(lambda: len(self.values), lambda position: Slot(self, position), "slot")

    @property
    @option
    def size(self) -> int:
        """number of values"""
        return len(self.values)

    def puts(self):
        return self.values

    @command
    def push(self, value: int, *more: int, times: int = 1) -> None:
        """Append values.

        times: how often
        """
        self.values += [value, *more] * times

    @command
    def resize(self, size: int) -> None:
        self.values = list(range(100, 100 + size))

    @command
    def echo(
        self,
        text: str,
        number: float = 0.5,
        *,
        from_: int = 0,
        loud: bool = False,
        kind: Literal["plain", "bold"] = "plain",
        items: Sequence[int] = (),
    ) -> Any:
        return [text, number, from_, loud, kind, items]

    @command(":=", "copy")
    def copy(self, other: "Box") -> None:
        self.values = list(other.values)

    @command("+=")
    def extend(self, other: "Box") -> None:
        self.values += other.values

    @command
    def get_inner(self) -> Any:
        return self.inner

    @command
    def load(self, file: FilePath) -> str:
        with open(file) as stream:
            return stream.read()

    @command
    def fail(self, message: str = "it broke") -> None:
        raise JanusError(message)

    @command
    def crash(self) -> None:
        raise ZeroDivisionError("oops")


class Shelf(NamedSet[Box]):
    noun = "box"

    @command
    def add(self, name: str, size: int = 0) -> None:
        self._insert(name, Box(size))


class Place(JanusObject, View):
    def __init__(self, row, position):
        self.row, self.position = row, position

    def puts(self):
        return self.row.names[self.position]


class Row(Shelf):
    """Its items are views by position."""

    def __getitem__(self, key):
        return Place(self, self.position(key) if isinstance(key, str) else key)


class Runner(JanusObject):
    @command
    def set_body(self, body: Annotated[Callable[..., Any], Body("runnerBody", "self", "arg", "entries")]) -> None:
        self.body = body

    @command
    def run(self, value: str = "") -> None:
        self.body(self, {"key": value})


def add_to(janus):
    for cls in (Box, Shelf, Row, Runner):
        janus[cls.__name__] = cls
    return janus
