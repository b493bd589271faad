"""Marks that expose a class to Tcl. They only label: the binder in `pyjanus.tcl` reads them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar, overload

from pyjanus.errors import JanusError

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

on_new_command: list[Callable[[], object]] = []
"""Called whenever a method is marked."""


def janus_spelling(name: str) -> str:
    """`set_desc` is `setDesc`, `frame_n` is `frameN`, `from_` is `from`."""
    first, *others = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in others)


@overload
def command(function: Function, /) -> Function: ...
@overload
def command(name: str, /, *aliases: str) -> Callable[[Function], Function]: ...
def command(first: Any, /, *aliases: str) -> Any:
    """Expose a method to Tcl, under its own name in Janus's spelling or under the names given.

    Keyword-only parameters become flags. An override of a marked method is exposed too.
    A docstring line "parameter: text" describes that parameter in `-help`.
    """

    def mark(function: Any) -> Any:
        function.janus_names = (first, *aliases) if isinstance(first, str) else ()
        for listener in on_new_command:
            listener()
        return function

    return mark if isinstance(first, str) else mark(first)


def option(getter: Function) -> Function:
    """Under `@property`: expose a computed value to `configure`. With a setter it can be set there too."""
    getter.janus_option = True  # type: ignore[attr-defined]
    return getter


class Option(Generic[Value]):
    """A stored setting that `configure` reads and sets. Its type is that of its default."""

    def __init__(
        self, default: Value, doc: str, *, low: float = -math.inf, high: float = math.inf, choices: Sequence[Value] = ()
    ) -> None:
        self.default, self.doc, self.low, self.high, self.choices = default, doc, low, high, choices

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else instance.__dict__.get(self.name, self.default)

    def __set__(self, instance: object, value: Value) -> None:
        self.check(value)
        instance.__dict__[self.name] = value

    def check(self, value: Any) -> None:
        if self.choices and value not in self.choices:
            limit = f"one of {', '.join(map(str, self.choices))}"
        elif isinstance(self.default, (int, float)) and not self.low <= value <= self.high:
            limit = f"at most {self.high:g}" if value > self.high else f"at least {self.low:g}"
        else:
            return
        raise JanusError(f"-{janus_spelling(self.name)} must be {limit}, not {value}")


class FromText(NamedTuple):
    """In `Annotated`: how a Tcl word becomes this parameter."""

    parse: Callable[[str], Any]
    label: str
    """The type's name in `-help`."""
    objects: bool = False
    """A word that is an object's access path gives that object instead."""


class Body(NamedTuple):
    """In `Annotated`: a callable `(owner, record)` that Tcl supplies as script text or `@file`.

    The text becomes the proc `prefix` + the owner's name. It sees that name in the variable `owner`, and the record
    both as the array `array` and as the list `entries`. With `collects`, the call returns that variable as a record.
    """

    prefix: str
    owner: str
    array: str
    entries: str
    collects: str = ""
