"""Access paths that were parsed before, as plain Python functions such as `lambda: start.stream[v1].distrib_set`.

The code is written from a class's own attribute names only: whatever a script supplies is passed in as a value.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

Step = tuple[str, Any]
"""One move along an access path: the code that makes it, and the value that `{value}` stands for in that code."""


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


@functools.lru_cache(maxsize=1024)
def _walker(*codes: str) -> Callable[..., Callable[[], Any]]:
    values = [f"v{position}" for position in range(len(codes))]
    expression = "start"
    for code, value in zip(codes, values, strict=True):
        expression = code.format(target=expression, value=value)
    return _factory(["start", *values], f"def walk(): return {expression}")


@functools.lru_cache(maxsize=1024)
def _indexer(*codes: str) -> Callable[..., Callable[..., Any]]:
    indices: list[str] = []
    expression = "start"
    for code in codes:
        indices += [f"i{len(indices)}"] * ("{value}" in code)
        expression = code.format(target=expression, value=f"int(i{len(indices) - 1})")
    return _factory(["start"], f"def walk({', '.join(indices)}): return {expression}")


def _factory(values: list[str], definition: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {}
    exec(f"def factory({', '.join(values)}):\n {definition}\n return walk", namespace)
    return namespace["factory"]
