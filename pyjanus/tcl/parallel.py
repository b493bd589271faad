"""`parallelForeach`: a Tcl script as the body of the parallel loop."""

import os
import re
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from pyjanus import catalogue
from pyjanus.errors import JanusError, JanusExit, is_fault_of_utterance
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files.lists import join_list, quote, split_list
from pyjanus.files.watch import Use, listening, note_use
from pyjanus.parallel.body import LoopBody, item_error, undeclared_code
from pyjanus.parallel.loop import run_loop
from pyjanus.parallel.skips import SkipList, Skipped
from pyjanus.tcl.engine import tcl_file
from pyjanus.tcl.interpreter import Interpreter
from pyjanus.tcl.signature import signature_of

USAGE = "parallelForeach variable list ?-flag value ...? body"


def parallel_foreach(janus: Interpreter, variable: str, items: str, *words: str) -> list[str]:
    """Run a body for each item of a list, on every core, and return the bodies' results in order.

    The flags go between the list and the body:
      -merge objects      the accumulators that the body adds to
      -jobs N             the number of processes (default: PYJANUS_JOBS, or one for each core)
      -scheduler address  run on the Dask cluster at this address
      -scratch names      outer objects and variables whose changes may be lost, and files that items may share
      -independent 1      the items share nothing through exec, glob or your Python code, which cannot be checked
      -chunks N           the number of pieces that the list is cut into (default: 8, more for a long list)
      -skip skipList      an item that fails for a fault of its utterance is noted there, and has no result

    variable: is set to each item in turn; several variables take several items, as in foreach
    items: a list
    words: the flags, then the body
    """
    if len(words) % 2 == 0:
        raise JanusError(f"wrong arguments: expected {USAGE}")
    _, flags = signature_of(_flags, 0).parse(words[:-1], janus.registry)
    merge, scratch, independent, options = _flags(**flags)
    variables = split_list(variable)
    if not variables:
        raise JanusError("the list of loop variables is empty")
    values = _split(janus, janus.engine.call("lrange", items, 0, "end"))
    values += ("",) * (-len(values) % len(variables))
    groups = list(zip(*[iter(values)] * len(variables), strict=True))
    merged = [janus.registry.resolve(name) for name in merge]
    body = _ScriptBody(janus, variables, words[-1], scratch, independent)
    results = run_loop(body, groups, merged, **options)
    janus.engine.in_calling_frame("::pyjanus::loop::finish")
    janus.made_in_loops |= body.made
    return results


def _flags(
    *,
    merge: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str = "",
    scratch: Sequence[str] = (),
    independent: bool = False,
    chunks: int | None = None,
    skip: SkipList | None = None,
) -> tuple[Sequence[str], Sequence[str], bool, dict[str, Any]]:
    return merge, scratch, independent, {"jobs": jobs, "scheduler": scheduler, "chunks": chunks, "skip": skip}


class _ScriptBody(LoopBody):
    """A script with the objects, procs and variables of its interpreter. Each copy has its own interpreter."""

    def __init__(
        self, janus: Interpreter, variables: Sequence[str], script: str, scratch: Sequence[str], independent: bool
    ) -> None:
        _load(janus)
        janus.call("::pyjanus::loop::begin")
        self._janus, self.independent = janus, independent
        self._variables, self._script, self.scratch = tuple(variables), script, tuple(scratch)
        self._state = janus.engine.in_calling_frame("::pyjanus::loop::capture")
        self._objects, self._scripts = dict(janus.registry.objects), dict(janus.registry.scripts)
        self._commands = [
            name for name in janus.engine.call_list("::pyjanus::own", "info", "commands") if ":" not in name
        ]
        channels = {int(number) for number in re.findall(r"\bfile(\d{1,4})\b", janus.call("chan", "names"))}
        self._descriptor_n = max(channels, default=0)
        written = [n for n in channels - {1, 2} if janus.call("chan", "pending", "output", f"file{n}") != "-1"]
        self._open_files = {each.st_ino for each in map(os.fstat, written) if stat.S_ISREG(each.st_mode)}
        self.made: set[str] = set()
        self._defaults = janus.registry.defaults
        own: dict[str, Any] = {name: janus.types[name] for name in janus.types if name not in catalogue.TYPES}
        own |= {name: each for name, each in janus.functions.items() if name not in catalogue.COMMANDS}
        # Without the declaration only their names travel, so a body that calls none of them needs none.
        self._own_commands = own if independent else dict.fromkeys(own)
        self._own_methods = FeatureSet.user_methods if independent else dict.fromkeys(FeatureSet.user_methods)
        # Only what the script has set: another machine has its own paths, and no need of our secrets.
        self._environment = {k: v for k, v in _environment_of(janus).items() if os.environ.get(k) != v}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_janus"}

    def outer(self) -> dict[str, Any]:
        objects = self._janus.registry.objects
        outer = {name: objects[name] for name in self._objects if name in objects}
        outer |= {"a type's defaults": self._janus.registry.defaults, "env": _environment_of(self._janus)}
        return outer | self._own_methods | self._own_commands | {"numpy.random": np.random.get_state()}

    def start(self) -> None:
        self._janus = janus = Interpreter()
        janus.not_copied = set(self._commands)
        # Tcl names a channel after its descriptor, and none of the body's own may get the name of one of the caller's.
        self._reserved = [os.open(os.devnull, os.O_RDONLY)]
        while self._reserved[-1] < self._descriptor_n:
            self._reserved.append(os.open(os.devnull, os.O_RDONLY))
        self._own_environment = _environment_of(janus)
        for name, value in self._environment.items():
            janus.call("set", f"::env({name})", value)
        janus.update(self._with_refusals(self._own_commands) | self._objects)
        janus.registry.defaults = self._defaults
        janus.registry.scripts.update(self._scripts)
        for script in self._scripts.values():
            script.settle(janus.registry)
        janus.engine.define_guarded("::pyjanus::loop::maySkip", self._may_skip)
        janus.engine.define_guarded("::pyjanus::loop::usesFile", note_use)
        _load(janus)
        janus.engine.call("::pyjanus::loop::prepare", self._state, self._variables, self._script, self.scratch)

    def run(self, items: Sequence[tuple[str, ...]], first: int, item_done: Callable[[], None]) -> tuple[list[Any], Any]:
        janus, registry = self._janus, self._janus.registry
        results: list[Any] = []
        lasting = {*self._objects, *self.scratch}

        def finish_item(failed: str, result: str) -> None:
            results.append(Skipped(" ".join(items[len(results)]), result) if failed == "1" else result)
            item_done()
            for name in registry.objects.keys() - lasting:
                self.made.add(name)
                registry.remove(name)

        janus.made_in_loops = self.made
        janus.engine.define_guarded("::pyjanus::loop::itemDone", finish_item)
        message = trace = report = ""
        try:
            with (
                listening(self._refuse_open_file) if self._open_files else nullcontext(),
                FeatureSet.methods_added(self._with_refusals(self._own_methods).values()),
            ):
                report = janus.engine.call("::pyjanus::loop::runChunk", tuple(items))
        except JanusExit:
            pass
        except JanusError as error:
            message, code = str(error), _split(janus, janus.call("set", "::errorCode"))
            trace = _body_trace(code[1], message) if code[:1] == ("BODY",) else ""
        if janus.exit_status is not None:
            message = "a body cannot exit; raise an error instead"
        if not report:
            index = min(len(results), len(items) - 1)
            raise item_error(first + index, self._label(items[index]), message, trace)
        return results, (report, self.made)

    def _with_refusals(self, functions: Mapping[str, Any]) -> dict[str, Any]:
        def refusal(name: str) -> Callable[..., Any]:
            def refuse(first: str = "", *others: str) -> None:
                self._janus.engine.call("::pyjanus::loop::refuse", str(undeclared_code(name)))

            refuse.__name__ = name
            return refuse

        return {name: refusal(name) if each is None else each for name, each in functions.items()}

    def _refuse_open_file(self, file: str, use: Use) -> None:
        if use != "look for" and os.path.isfile(file) and os.stat(file).st_ino in self._open_files:
            raise JanusError(f"{file} is open in the script for writing; close it before the loop, or use it after")

    def _may_skip(self, message: str) -> int:
        return int(self.may_skip and is_fault_of_utterance(self._janus.engine.cause_of(message)))

    def close(self) -> None:
        for name in self._environment:  # the process stays for the next loop
            if name in self._own_environment:
                self._janus.call("set", f"::env({name})", self._own_environment[name])
            else:
                self._janus.call("unset", "-nocomplain", f"::env({name})")
        self._janus.close()
        for descriptor in self._reserved:
            os.close(descriptor)

    def receive(self, report: tuple[str, set[str]]) -> None:
        variables, made = report
        self.made |= made
        self._janus.engine.call("::pyjanus::loop::receive", variables, tuple(made))

    def spell(self, flag: str, names: Sequence[str]) -> str:
        return f"-{flag} {{{join_list(names)}}}"

    def _label(self, values: Sequence[str]) -> str:
        return ", ".join(f"{name} {quote(value[:200])}" for name, value in zip(self._variables, values, strict=True))


def _load(janus: Interpreter) -> None:
    if not janus.call("::pyjanus::own", "info", "procs", "::pyjanus::loop::capture"):
        for part in ("copy", "watch", "observers", "run"):
            janus.eval(tcl_file(f"loop_{part}.tcl"))


def _split(janus: Interpreter, text: str) -> tuple[str, ...]:
    """Tcl's own parser is the fastest. No local may hold it: a traceback would free Tcl on some other thread."""
    return janus.engine.tk.splitlist(text)


def _environment_of(janus: Interpreter) -> dict[str, str]:
    pairs = _split(janus, janus.call("array", "get", "::env"))
    return dict(zip(pairs[::2], pairs[1::2], strict=True))


def _body_trace(trace: str, message: str) -> str:
    """Tcl's trace from the failing command up to the body, without our own frames."""
    trace = re.sub(
        r'\("uplevel" body line (\d+)\)\n +invoked from within\n"uplevel 1 \$script"\Z', r"(body line \1)", trace
    )
    return trace.removeprefix(message).strip("\n")
