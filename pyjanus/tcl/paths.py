"""Access paths: `set:`, `set:item`, `object.`, `object.sub` and `object.list(i)`, in any chain."""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from pyjanus.objects.base import JanusObject, View, type_name
from pyjanus.objects.errors import JanusError, UnknownName, check_index, quoted
from pyjanus.tcl.binder import BINDINGS
from pyjanus.tcl.signature import select

Step = Callable[[Any], Any]

_SEPARATOR = re.compile(r"[.:]|\Z")
_PART = re.compile(r"\.([A-Za-z_]\w*)(?:\((-?\d+)\))?(?=[.:]|\Z)")


class Listing(JanusObject, list[str]):
    """The names that a path ending in ":" or "." stands for."""

    def puts(self) -> list[str]:
        return list(self)


class Route(NamedTuple):
    """How to reach what a path names. Only views are held on to; the steps after them are taken afresh each time."""

    start: Any
    steps: tuple[Step, ...]

    def walk(self) -> Any:
        target = self.start
        for step in self.steps:
            target = step(target)
        return target


def leading_name(path: str, names: Container[str]) -> str | None:
    """The longest of the names with which the path starts. Names may themselves have dots and colons."""
    for end in reversed([match.start() for match in _SEPARATOR.finditer(path)]):
        if path[:end] in names:
            return path[:end]
    return None


def find_route(root: Any, rest: str) -> Route:
    """Follow `rest`, the path after the root's name, and report the first step that fails."""
    start = target = root
    kept: list[Step] = []
    while rest:
        steps, rest = _item_steps(target, rest) if rest[0] == ":" else _part_steps(target, rest)
        for step in steps:
            target = step(target)
            if isinstance(target, View) and not kept:
                start = target
            else:
                kept.append(step)
    return Route(start, tuple(kept))


def part_names(target: Any) -> Listing:
    names = Listing()
    for name, attribute in BINDINGS[type(target)].parts.items():
        try:
            part = getattr(target, attribute)
        except JanusError:  # not there yet, as a result is before its update
            names.append(name)
            continue
        if _is_list(part):
            names.append(f"{name}(0..{len(part) - 1})")
        elif part is not None:
            names.append(name)
    return names


def _is_list(part: Any) -> bool:
    return isinstance(part, Sequence) and not isinstance(part, JanusObject)


def _item_steps(target: Any, rest: str) -> tuple[Iterable[Step], str]:
    if not isinstance(target, Mapping):
        raise JanusError(f"an object of type {type_name(type(target))} has no named items")
    if rest == ":":
        return [Listing], ""
    name = leading_name(rest[1:], target)
    if name is None:
        missing = re.split(r"(?<=.)[.:]", rest[1:])[0]
        raise target.unknown(missing) if hasattr(target, "unknown") else UnknownName(f"no item {quoted(missing)}")
    return [itemgetter(name)], rest[1 + len(name) :]


def _part_steps(target: Any, rest: str) -> tuple[Iterable[Step], str]:
    if rest == ".":
        return [part_names], ""
    match = _PART.match(rest)
    if not match:
        raise JanusError(f"expected .name or .name(index) but got {quoted(rest)}")
    binding = BINDINGS[type(target)]
    name = select("." + match[1], ["." + name for name in binding.parts], "sub-object", binding.not_built)[1:]
    steps: list[Step] = [attrgetter(binding.parts[name])]
    part = steps[0](target)
    if part is None:
        raise JanusError(f"there is no .{name} yet")
    if match[2] is not None:
        if not _is_list(part):
            raise JanusError(f".{name} is not a list")
        steps.append(itemgetter(check_index(int(match[2]), len(part), name)))
    return steps, rest[match.end() :]
