"""What the loop needs from a body, be it a Tcl script or a Python function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from pyjanus.errors import JanusError

UNDECLARED_CODE = (
    "pyjanus cannot see what the Python code {} uses; if it gets the script's objects as arguments or attributes, and"
    " its items share no changing file, module or cache, write -independent 1, or else use foreach"
)


class Host(Protocol):
    """The copy of an interpreter, which a worker opens before it starts the body."""

    objects: dict[str, Any]

    def opened(self) -> AbstractContextManager[None]: ...

    def now(self, name: str) -> Any:
        """What has the name of one of `objects`, in the open copy."""


class Hosted:
    """Code that may use whatever its interpreter holds."""

    def add_host(self, hosts: dict[object, Host]) -> None:
        """Add a copy of that interpreter, unless it is there."""
        raise NotImplementedError


class LoopBody(ABC):
    """Pickled with everything that it uses. A worker calls `start` and `run` on its own copy."""

    scratch: Sequence[str]
    """The names of what the body may change all the same."""

    independent = True
    """The user vouches for what cannot be watched: other programs, and their own Python code."""

    may_skip = False
    """An item that fails for a fault of its utterance gives a `Skipped`."""

    @abstractmethod
    def outer(self) -> Mapping[str, Any]:
        """The outer objects and values by name. A change to one would be lost with the worker's copy."""

    def hosts(self) -> dict[object, Host]:
        """The interpreters that it has copied itself."""
        return {}

    def start(self) -> None:  # noqa: B027
        """Prepare for the first chunk."""

    @abstractmethod
    def run(self, items: Sequence[Any], first: int, item_done: Callable[[], None]) -> tuple[list[Any], Any]:
        """The items' results, and a report for `receive`. `first` is the first item's index in the whole list."""

    def receive(self, report: Any) -> None:  # noqa: B027
        """Called on the original with each chunk's report, in order."""

    @abstractmethod
    def spell(self, flag: str, names: Sequence[str]) -> str:
        """How the user writes `merge` or `scratch` with these names, for a message."""


def item_error(index: int, label: str, message: str, trace: str = "") -> JanusError:
    """An error in the body. The trace is part of the message, since the stack that it shows is another process's."""
    lines = [f"item {index} ({label}): {message}", *(f"  {line}" for line in trace.splitlines())]
    error = JanusError("\n".join(lines))
    error.trace = trace
    return error


def lost_change(body: LoopBody, name: str) -> JanusError:
    return JanusError(
        f"the body changes {name}, but each worker has its own copy, so the change would be lost; do that before the"
        f" loop, or after it from the bodies' results, or write {body.spell('scratch', [*body.scratch, name])} if"
        " nothing needs the change"
    )
