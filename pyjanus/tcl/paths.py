"""Access paths: `set:`, `set:item`, `object.`, `object.sub` and `object.list(i)`, in any chain."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from pyjanus.errors import JanusError, UnknownName, check_index, quoted
from pyjanus.objects.base import JanusObject, View, type_name
from pyjanus.objects.marks import janus_spelling
from pyjanus.tcl.binder import BINDINGS
from pyjanus.tcl.signature import select

Step = Callable[[Any], Any]
"""One move along an access path."""

_NAME_END = re.compile(r"[.:]|\Z")
_PART = re.compile(r"\.([A-Za-z_]\w*)(?:\((-?\d{1,18})\))?(?=[.:]|\Z)")


class Names(JanusObject, list[str]):
    """The names that a path ending in ":" or "." stands for."""

    def puts(self) -> list[str]:
        return list(self)


class Shadowed(JanusError):
    """A path led through an item, and another has been added whose name is a longer piece of that path."""


class AccessRoute(NamedTuple):
    """How to reach what a path names. The steps after the last view or fixed part are taken afresh each time."""

    target: Any
    start: Any
    steps: list[Step]


def leading_name(path: str, names: Container[str]) -> str | None:
    """The longest of the names with which the path starts. Names may themselves have dots and colons."""
    while path not in names:
        end = max(path.rfind("."), path.rfind(":"))
        if end < 0:
            return None
        path = path[:end]
    return path


def find_route(root: Any, rest: str) -> AccessRoute:
    """Follow `rest`, the path after the root's name, and report the first step that fails."""
    start = target = root
    kept: list[Step] = []
    while rest:
        # A set's items move up after a deletion, so even a view of one is looked up again.
        holds_views = not isinstance(target, Mapping)
        is_fixed = rest.startswith(tuple("." + janus_spelling(name) for name in getattr(target, "fixed_parts", ())))
        moves, rest = _item_moves(target, rest) if rest[0] == ":" else _part_moves(target, rest)
        for step, target in moves:
            if not kept and (is_fixed or (holds_views and isinstance(target, View))):
                start = target
            else:
                kept.append(step)
    return AccessRoute(target, start, kept)


def part_names(target: Any) -> Names:
    names = Names()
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


def _item_moves(target: Any, rest: str) -> tuple[list[tuple[Step, Any]], str]:
    """The next steps, each with the object that it leads to, and the path that remains."""
    if not isinstance(target, Mapping):
        raise JanusError(f"an object of type {type_name(type(target))} has no named items")
    if rest == ":":
        return [(Names, Names(target))], ""
    name = leading_name(rest[1:], target)
    if name is None:
        missing = re.split(r"(?<=.)[.:]", rest[1:])[0]
        raise target.unknown(missing) if hasattr(target, "unknown") else UnknownName(f"no item {quoted(missing)}")
    moves: list[tuple[Step, Any]] = [(itemgetter(name), target[name])]
    remaining = rest[1 + len(name) :]
    longer = [rest[1 : end.start()] for end in _NAME_END.finditer(rest, 2 + len(name))] if remaining else []

    def unshadowed(items: Mapping[str, Any]) -> Mapping[str, Any]:
        if any(map(items.__contains__, longer)):
            raise Shadowed(name)
        return items

    return [(unshadowed, target), *moves] if longer else moves, remaining


def _part_moves(target: Any, rest: str) -> tuple[list[tuple[Step, Any]], str]:
    if rest == ".":
        return [(part_names, part_names(target))], ""
    match = _PART.match(rest)
    if not match:
        raise JanusError(f"expected .name or .name(index) but got {quoted(rest)}")
    name, index = match.groups()
    binding = BINDINGS[type(target)]
    if name not in binding.parts:
        name = select("." + name, ["." + each for each in binding.parts], "sub-object", binding.not_built)[1:]
    attribute = binding.parts[name]
    part = getattr(target, attribute)
    if part is None:
        raise JanusError(f"there is no .{name} yet")
    moves: list[tuple[Step, Any]] = [(attrgetter(attribute), part)]
    if index is not None:
        if not _is_list(part):
            raise JanusError(f".{name} is not a list")
        position = check_index(int(index), len(part), name)
        moves.append((itemgetter(position), part[position]))
    return moves, rest[match.end() :]
