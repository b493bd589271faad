"""Lets the user's Python code in a worker report its files, as the objects do."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from pyjanus.errors import JanusError
from pyjanus.files.watch import Use, note_use
from pyjanus.parallel.own_modules import PACKAGE, is_own_file

_USES: dict[str, tuple[Use, ...]] = {
    "open": ("read",),
    "os.remove": ("change",),
    "os.rename": ("change", "change"),
    "os.truncate": ("change",),
    "os.mkdir": ("make folder",),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.listdir", "glob.glob"), ()),
}
"""Python's audit events, with a use for each leading argument. Those with none may use any file."""

_watching = ContextVar("watching", default=False)


@contextmanager
def own_files_noted() -> Iterator[None]:
    _add_hook()
    token = _watching.set(True)
    try:
        yield
    finally:
        _watching.reset(token)


def refuse_truncation(file: str, use: Use) -> None:
    """For the time in which a worker imports the user's modules."""
    if use == "overwrite" and os.path.isfile(file):
        raise JanusError(
            f"a module of yours overwrites {file} when it is imported, and each worker would do so again; open the file"
            " in a function that the caller runs, or use one job"
        )


@functools.cache
def _add_hook() -> None:
    """It cannot be removed, so this is never done in a caller's process."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _USES or not _watching.get() or not _is_for_user(sys._getframe().f_back):
        return
    uses = _USES[event]
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        uses = ("overwrite" if arguments[2] & os.O_TRUNC else "change",)
    if event == "os.remove" and arguments[1] != -1:  # the name is within a folder that is known only by its descriptor
        return
    if not uses:
        note_use(event, "unseen")
    for file, use in zip(arguments, uses, strict=False):
        if not isinstance(file, int) and "__pycache__" not in (name := os.fsdecode(file)):  # numba may share that
            note_use(name, use)


def _is_for_user(frame: FrameType | None) -> bool:
    """A library works for whoever called it."""
    while frame and not frame.f_code.co_filename.startswith((PACKAGE, "<frozen importlib")):
        if is_own_file(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False
