"""An interpreter as it travels to a loop's workers: its objects, procs and variables."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from pyjanus.errors import refused
from pyjanus.tcl.engine import tcl_file
from pyjanus.tcl.interpreter import Interpreter


class InterpreterCopy:
    janus: Interpreter
    """In a worker, while the copy is open."""

    def __init__(self, janus: Interpreter, state: str, commands: Mapping[str, Any]) -> None:
        """`state` is what loop::capture says, and `commands` are the Python commands and types that go along."""
        registry = janus.registry
        self._state, self.commands, self.objects = state, commands, dict(registry.objects)
        self._scripts, self._defaults = dict(registry.scripts), registry.defaults
        names = janus.engine.call_list("::pyjanus::own", "info", "commands")
        self._names = {name for name in names if ":" not in name and not registry.is_path(name)}
        self._descriptor_n = max(descriptors_of(janus), default=0)
        # Only what the script has set: another machine has its own paths, and no need of our secrets.
        self._environment = {k: v for k, v in environment_of(janus).items() if os.environ.get(k) != v}

    @classmethod
    def for_descriptions(cls, janus: Interpreter) -> "InterpreterCopy":
        """For a loop whose body is Python, but evaluates a description. Nothing would pass on a channel's output."""
        load_loop_procs(janus)
        return cls(
            janus, janus.call("::tcl::dict::replace", janus.call("::pyjanus::loop::capture", 0), "channels", ""), {}
        )

    def now(self, name: str) -> Any:
        return self.janus.registry.objects.get(name)

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            # Tcl names a channel after its descriptor, and no new one may get the name of one of the caller's.
            descriptor = -1
            while descriptor < self._descriptor_n:
                stack.callback(os.close, descriptor := os.open(os.devnull, os.O_RDONLY))
            self.janus = janus = stack.enter_context(Interpreter())
            before = environment_of(janus)
            for name, value in self._environment.items():  # the process stays for the next loop
                variable = f"::env({name})"
                undo = ("set", variable, before[name]) if name in before else ("unset", "-nocomplain", variable)
                stack.callback(janus.call, *undo)
                janus.call("set", variable, value)
            janus.update({**self.commands, **self.objects})
            janus.registry.defaults = self._defaults
            janus.registry.scripts.update(self._scripts)
            for script in self._scripts.values():
                script.settle(janus.registry)
            for name in self._names.difference(janus.engine.call_list("info", "commands")):  # until a proc takes it
                janus.engine.define_guarded(name, refusal(name, _NOT_COPIED.format(name)))
            load_loop_procs(janus)
            janus.engine.call("::pyjanus::loop::restore", self._state)
            yield


_NOT_COPIED = (
    "{} is not in the workers, which get no TclOO object, child interpreter, coroutine or renamed built-in command, and"
    " Python commands only from parallelForeach; use it outside the loop"
)


def refusal(name: str, message: str) -> Callable[..., None]:
    """What stands in a worker for a command, or a feature method, that it lacks."""

    def refuse(first: str = "", *others: str) -> None:
        raise refused(message)

    refuse.__name__ = name
    return refuse


def load_loop_procs(janus: Interpreter) -> None:
    if not janus.call("::pyjanus::own", "info", "procs", "::pyjanus::loop::capture"):
        for part in ("copy", "watch", "observers", "run"):
            janus.eval(tcl_file(f"loop_{part}.tcl"))


def descriptors_of(janus: Interpreter) -> set[int]:
    return {int(number) for number in re.findall(r"\bfile(\d{1,4})\b", janus.call("chan", "names"))}


def environment_of(janus: Interpreter) -> dict[str, str]:
    pairs = janus.engine.split(janus.call("array", "get", "::env"))
    return dict(zip(pairs[::2], pairs[1::2], strict=True))
