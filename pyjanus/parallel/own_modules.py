"""A worker imports the user's modules afresh. That is right only if, after its items, their data is the caller's."""

import os
import sys
import zlib
from argparse import Namespace
from collections import deque
from collections.abc import Mapping
from enum import Enum
from functools import cached_property
from numbers import Number
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.objects.base import JanusObject, declared
from pyjanus.parallel.body import LoopBody

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = os.path.dirname(os.__file__) + os.sep, os.path.dirname(np.__path__[0]) + os.sep, "<frozen", PACKAGE

Variables = dict[str, int]
"""A checksum for each."""


def is_own_file(file: str) -> bool:
    return not (file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file)


def is_own_module(name: str) -> bool:
    module = sys.modules.get(name)
    return type(module) is ModuleType and is_own_file(vars(module).get("__file__") or PACKAGE)


def variables_of(module: str) -> Variables:
    variables = _attributes(sys.modules[module]).items()
    return {f"{module}.{name}": zlib.crc32(ascii(_data(value, ())).encode()) for name, value in variables}


def compare_modules(body: LoopBody, known: dict[str, Variables], found: Mapping[str, Variables]) -> None:
    for module, variables in found.items():
        if module not in known:
            known[module] = variables_of(module) if module in sys.modules else variables
        for name in sorted({name for name, _ in variables.items() ^ known[module].items()} - set(body.scratch)):
            raise JanusError(
                f"{name} has another value in a worker, which imports {module} afresh and keeps any change to itself;"
                f" give the value to the body in a variable or an object, or use one job, or write"
                f" {body.spell('scratch', [*body.scratch, name])} if the difference does not matter"
            )


def _data(value: Any, outer: tuple[int, ...]) -> Any:
    """What a value holds, alike in any process. A library's object, such as a lock or a kernel, holds nothing."""
    if isinstance(value, str | bytes | Number | Enum | os.PathLike) or value is None:
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        # The last bits of a float64 result depend on the number of threads.
        return value.shape, zlib.crc32((value.astype("f4") if value.dtype == float else value).tobytes())
    if id(value) in outer:
        return ()
    outer += (id(value),)
    if isinstance(value, list | tuple | deque):
        return [_data(each, outer) for each in value]
    if isinstance(value, set | frozenset | dict):
        return sorted(ascii(_data(each, outer)) for each in (value.items() if isinstance(value, dict) else value))
    if isinstance(value, FunctionType) and is_own_file(value.__code__.co_filename):
        cells = [getattr(cell, "cell_contents", None) for cell in value.__closure__ or ()]
        return value.__qualname__, _data([cells, value.__defaults__, _attributes(value)], outer)
    kind = value if isinstance(value, type) else type(value)
    if isinstance(value, JanusObject | Namespace | SimpleNamespace) or is_own_module(kind.__module__):
        return () if issubclass(kind, Enum) else _data(_attributes(value), outer)
    return ()


def _attributes(owner: Any) -> dict[str, Any]:
    """Without Python's own, modules, and what the class declares to be no lasting data."""
    passing = declared(type(owner), "caches") + declared(type(owner), "per_utterance")
    return {
        name: value
        for name, value in list(getattr(owner, "__dict__", {}).items())
        if not (name.startswith("__") or name in passing or isinstance(value, ModuleType))
        and not isinstance(getattr(type(owner), name, None), cached_property)
    }
