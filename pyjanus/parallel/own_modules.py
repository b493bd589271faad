"""A worker imports the user's modules afresh. That is right only if, after its items, their data is the caller's."""

import json
import os
import sys
import zlib
from argparse import Namespace
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cache, cached_property
from numbers import Number
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.objects.base import JanusObject, declared
from pyjanus.parallel.body import LoopBody

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = os.path.dirname(os.__file__) + os.sep, os.path.dirname(np.__path__[0]) + os.sep, "<frozen", _PACKAGE

MAX_DEPTH = 100

_is_importing = ContextVar("is_importing", default=False)

Variables = dict[str, int]
"""A checksum for each."""


def _is_own_file(file: str) -> bool:
    return not (file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file)


def is_own_module(name: str) -> bool:
    module = sys.modules.get(name)
    return type(module) is ModuleType and _is_own_file(vars(module).get("__file__") or _PACKAGE)


@contextmanager
def truncation_refused() -> Iterator[None]:
    """For a worker's imports: a module that starts a log would empty the caller's."""
    _add_hook()
    token = _is_importing.set(True)
    try:
        yield
    finally:
        _is_importing.reset(token)


@cache
def _add_hook() -> None:
    """It cannot be removed, so this is never done in a caller's process."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _is_importing.get() or isinstance(file := arguments[0], int):
            return
        if arguments[2] & os.O_TRUNC and os.path.isfile(file):
            raise JanusError(
                f"a module overwrites {file} when it is imported, and each worker would do so again; open the"
                " file in a function that the caller runs, or use one job"
            )

    sys.addaudithook(audit)


def variables_of(module: str) -> Variables:
    return {f"{module}.{name}": _checksum(value, {}) for name, value in _attributes(sys.modules[module]).items()}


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


def _checksum(value: Any, seen: dict[int, tuple[Any, int]], depth: int = 0) -> int:
    """Of what a value holds, alike in any process. A library's object, such as a lock or a kernel, holds nothing."""
    if isinstance(value, str | bytes | Number | Enum | os.PathLike) or value is None:
        return zlib.crc32(ascii(value).encode())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        # The last bits of a float64 result depend on the number of threads.
        data = (value.astype("f4") if value.dtype == float else value).tobytes()
        return zlib.crc32(data, zlib.crc32(str(value.shape).encode()))
    if id(value) not in seen and depth < MAX_DEPTH:
        seen[id(value)] = value, 0
        try:  # for a lexicon in a dict, this is many times as fast
            text = json.dumps(value, sort_keys=True)
        except (TypeError, ValueError, RecursionError):
            sums = [_checksum(part, seen, depth + 1) for part in _parts(value)]
            text = str(sorted(sums) if isinstance(value, Set | dict) else sums)
        seen[id(value)] = value, zlib.crc32(text.encode())
    return seen.get(id(value), (value, 0))[1]


def _parts(value: Any) -> Collection[Any]:
    if isinstance(value, list | tuple | deque | set | frozenset | dict):
        return value.items() if isinstance(value, dict) else value
    if isinstance(value, FunctionType) and _is_own_file(value.__code__.co_filename):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        return value.__qualname__, cells, value.__defaults__, _attributes(value)
    kind = value if isinstance(value, type) else type(value)
    is_known = isinstance(value, JanusObject | Namespace | SimpleNamespace) or is_own_module(kind.__module__)
    return [_attributes(value)] if is_known and not issubclass(kind, Enum) else []


def _attributes(owner: Any) -> dict[str, Any]:
    """Without Python's own, modules, and what the class declares to be no lasting data."""
    passing = declared(type(owner), "caches") + declared(type(owner), "per_utterance")
    return {
        name: value
        for name, value in list(getattr(owner, "__dict__", {}).items())
        if not (name.startswith("__") or name in passing or isinstance(value, ModuleType))
        and not isinstance(getattr(type(owner), name, None), cached_property)
    }
