"""Interpreters for scripts that have none of their own. A thread keeps one of each kind, and closes them as it ends."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyjanus.parallel.worker import Copy
from pyjanus.tcl.interpreter import Interpreter, open_interpreters
from pyjanus.tcl.registry import Registry
from pyjanus.tcl.sandbox import OWNER, Sandbox


class _Spares:
    def __init__(self) -> None:
        self.sandbox: Sandbox | None = None
        self.plain: Interpreter | None = None
        self.owner: weakref.ref[Any] | None = None

    def __del__(self) -> None:
        for each in (self.sandbox, self.plain):
            if each is not None and each.engine.on_this_thread:
                each.close()


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.spares = _Spares()


_thread = _OfThread()


def sandbox() -> Sandbox:
    spares = _thread.spares
    spares.sandbox = spares.sandbox or Sandbox()
    return spares.sandbox


@contextmanager
def registry_for(owner: Any) -> Iterator[Registry]:
    """Where an object's script runs when the interpreter that made it is gone, or is another thread's."""
    usable = [each for each in reversed(open_interpreters()) if not isinstance(each, Sandbox)]
    # A loop's copy must find no more with one job than it would in another process.
    running = [each for each in usable if each.engine.depth and not Copy.running]
    if hosts := [each for each in usable if each.registry.has(owner)] or running:
        yield hosts[0].registry
        return
    spares = _thread.spares
    # A new one for each owner, so that none finds what another's script left behind.
    if spares.plain is None or spares.owner is None or spares.owner() is not owner:
        if spares.plain is not None:
            spares.plain.close()
        spares.plain, spares.owner = Interpreter(), weakref.ref(owner)
    registry, own_name = spares.plain.registry, owner.name
    name = own_name or OWNER
    registry.add(name, owner)
    try:
        yield registry
    finally:
        registry.remove(name)
        owner.name = own_name
