"""Calls and access paths that were parsed before, as plain Python functions.

`lambda target: target.add(v0, senone_x=v1)` runs in half the time of `operator.methodcaller`. The code is written
from a class's own attribute names only: whatever a script supplies is passed in as a value.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Plan = Callable[[Any], Any]
"""A parsed call, waiting for its object."""

Step = tuple[str, Any]
"""One move along an access path: the code that makes it, and the value that `{value}` stands for in that code."""


def call_plan(attribute: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Plan:
    return _caller(attribute, len(arguments), *keywords)(*arguments, *keywords.values())


def set_plan(attribute: str, value: Any) -> Plan:
    return _setter(attribute)(value)


def attribute_step(attribute: str) -> Step:
    return "{target}." + attribute, None


def item_step(key: str | int) -> Step:
    return "{target}[{value}]", key


def function_step(function: Callable[[Any], Any]) -> Step:
    return "{value}({target})", function


def walker(start: Any, steps: Sequence[Step]) -> Callable[[], Any]:
    """A function that takes the steps afresh, and returns the object at their end."""
    return _walker(*[code for code, _ in steps])(start, *[value for _, value in steps])


def indexer(start: Any, steps: Sequence[Step]) -> Callable[..., Any]:
    """As `walker`, for attribute and item steps only, but the function takes the indices, as text."""
    return _indexer(*[code for code, _ in steps])(start)


@functools.cache
def _caller(attribute: str, count: int, *keywords: str) -> Callable[..., Plan]:
    values = [f"v{position}" for position in range(count + len(keywords))]
    passed = values[:count] + [f"{keyword}={value}" for keyword, value in zip(keywords, values[count:], strict=True)]
    return _factory(values, f"def plan(target): return target.{attribute}({', '.join(passed)})")


@functools.cache
def _setter(attribute: str) -> Callable[..., Plan]:
    return _factory(["value"], f"def plan(target): target.{attribute} = value")


@functools.lru_cache(maxsize=1024)
def _walker(*codes: str) -> Callable[..., Callable[[], Any]]:
    values = [f"v{position}" for position in range(len(codes))]
    expression = "start"
    for code, value in zip(codes, values, strict=True):
        expression = code.format(target=expression, value=value)
    return _factory(["start", *values], f"def plan(): return {expression}")


@functools.lru_cache(maxsize=1024)
def _indexer(*codes: str) -> Callable[..., Callable[..., Any]]:
    indices: list[str] = []
    expression = "start"
    for code in codes:
        indices += [f"i{len(indices)}"] * ("{value}" in code)
        expression = code.format(target=expression, value=f"int(i{len(indices) - 1})")
    return _factory(["start"], f"def plan({', '.join(indices)}): return {expression}")


def _factory(values: list[str], definition: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {}
    exec(f"def factory({', '.join(values)}):\n {definition}\n return plan", namespace)
    return namespace["factory"]
