"""A Tcl command that an object calls back, such as a PTree's -addProc."""

import weakref
from typing import TYPE_CHECKING, Any

from pyjanus.errors import JanusError
from pyjanus.files.lists import split_list

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry


class Callback:
    """A command's name, with any leading arguments. What it is called with is appended as words, never evaluated."""

    def __init__(self, prefix: str, registry: "Registry | None" = None) -> None:
        self.prefix, self._words = prefix, split_list(prefix)
        self._home = None if registry is None else weakref.ref(registry)

    def __call__(self, *arguments: str) -> str:
        registry = self._home() if self._home else None
        if registry is None or registry.engine.closed:
            raise JanusError(f"{self.prefix} is a command of another interpreter; configure it again in this one")
        return registry.engine.call(*self._words, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Callback, (self.prefix,)

    def __str__(self) -> str:
        return self.prefix
