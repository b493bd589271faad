"""The user's own Python code in a loop: the modules that a worker imports for it, and the files that it opens."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.files.watch import Use, note_use
from pyjanus.parallel.body import LoopBody
from pyjanus.parallel.changes import portable_checksum

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = os.path.dirname(os.__file__) + os.sep, os.path.dirname(np.__path__[0]) + os.sep, "<frozen", _PACKAGE

Variables = dict[str, int]
"""A checksum for each."""


def _is_own(file: str) -> bool:
    return not (file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file)


def is_own_module(name: str) -> bool:
    module = sys.modules.get(name)
    return type(module) is ModuleType and _is_own(vars(module).get("__file__") or _PACKAGE)


def variables_of(module: str) -> Variables:
    """With those of its classes."""
    return {name: portable_checksum(value) for name, value in _members(sys.modules[module], module)}


def compare_modules(body: LoopBody, known: dict[str, Variables], found: Mapping[str, Variables]) -> None:
    """A worker imports a module afresh. That is right only if, after its items, the module is as the caller's is."""
    for module, variables in found.items():
        if module not in known:
            known[module] = variables_of(module) if module in sys.modules else variables
        for name in sorted({name for name, _ in variables.items() ^ known[module].items()} - set(body.scratch)):
            raise JanusError(
                f"{name} has another value in a worker, which imports {module} afresh and keeps any change to itself;"
                f" give the value to the body in a variable or an object, or use one job, or write"
                f" {body.spell('scratch', [*body.scratch, name])} if no result depends on it"
            )


def _members(owner: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in list(vars(owner).items()):
        if not name.startswith("__") and not isinstance(value, ModuleType):
            yield f"{prefix}.{name}", value
            if isinstance(value, type) and f"{value.__module__}.{value.__qualname__}" == f"{prefix}.{name}":
                yield from _members(value, f"{prefix}.{name}")


_watching = ContextVar("watching", default=False)


@contextmanager
def own_files_noted() -> Iterator[None]:
    """In this block the user's Python code reports its files, as the objects do. It is for a worker's process."""
    _add_hook()
    token = _watching.set(True)
    try:
        yield
    finally:
        _watching.reset(token)


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_audit)


_USES: dict[str, tuple[Use, ...]] = {"os.remove": ("change",), "os.rename": ("change", "change")}
_USES |= {"open": ("read",), "os.truncate": ("change",), "os.mkdir": ("make folder",)}
_USES |= dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.listdir", "os.scandir"), ())


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _USES or not _watching.get() or not _is_for_user(sys._getframe().f_back):
        return
    uses = _USES[event]
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        uses = ("overwrite" if arguments[2] & os.O_TRUNC else "change",)
    if not uses:
        note_use(event, "unseen")
    for file, use in zip(arguments, uses, strict=False):
        if not isinstance(file, int) and "__pycache__" not in (name := os.fsdecode(file)):  # numba may share that
            note_use(name, use)


def _is_for_user(frame: FrameType | None) -> bool:
    """A library works for whoever called it."""
    while frame and not frame.f_code.co_filename.startswith((_PACKAGE, "<frozen importlib")):
        if _is_own(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False
