"""`parallelForeach`: a Tcl script as the body of the parallel loop."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from pyjanus import catalogue
from pyjanus.errors import JanusError, JanusExit, is_fault_of_utterance, refused
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files.lists import join_list, quote, split_list
from pyjanus.files.watch import Use, listening, note_use
from pyjanus.parallel.body import UNDECLARED_CODE, Host, LoopBody, item_error
from pyjanus.parallel.loop import run_loop
from pyjanus.parallel.skips import SkipList, Skipped
from pyjanus.tcl.copy import InterpreterCopy, descriptors_of, environment_of, load_loop_procs, refusal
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
    values = janus.engine.split(janus.engine.call("lrange", items, 0, "end"))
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
        load_loop_procs(janus)
        janus.call("::pyjanus::loop::begin")
        self._janus, self.independent = janus, independent
        self._variables, self._script, self.scratch = tuple(variables), script, tuple(scratch)
        written = [
            n for n in descriptors_of(janus) - {1, 2} if janus.call("chan", "pending", "output", f"file{n}") != "-1"
        ]
        self._open_files = {each.st_ino for each in map(os.fstat, written) if stat.S_ISREG(each.st_mode)}
        self.made: set[str] = set()
        own: dict[str, Any] = {name: janus.types[name] for name in janus.types if name not in catalogue.TYPES}
        own |= {name: each for name, each in janus.functions.items() if name not in catalogue.COMMANDS}
        self._methods = FeatureSet.user_methods
        if not independent:  # a body that calls none of them needs no declaration
            own, self._methods = _refusals(own), _refusals(self._methods)
        self._copy = InterpreterCopy(janus, janus.engine.in_calling_frame("::pyjanus::loop::capture"), own)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_janus"}

    def hosts(self) -> dict[object, Host]:
        return {self._janus.registry: self._copy}

    def outer(self) -> dict[str, Any]:
        objects = self._janus.registry.objects
        outer = {name: objects[name] for name in self._copy.objects if name in objects}
        outer |= {"a type's defaults": self._janus.registry.defaults, "env": environment_of(self._janus)}
        return {**outer, **self._methods, **self._copy.commands, "numpy.random": np.random.get_state()}

    def start(self) -> None:
        self._janus = janus = self._copy.janus
        janus.engine.define_guarded("::pyjanus::loop::maySkip", self._may_skip)
        janus.engine.define_guarded("::pyjanus::loop::usesFile", note_use)
        janus.engine.call("::pyjanus::loop::prepare", self._variables, self._script, self.scratch)

    def run(self, items: Sequence[tuple[str, ...]], first: int, item_done: Callable[[], None]) -> tuple[list[Any], Any]:
        janus, registry = self._janus, self._janus.registry
        results: list[Any] = []
        lasting = {*self._copy.objects, *self.scratch}

        def finish_item(failed: str, result: str) -> None:
            item_done()
            results.append(Skipped(" ".join(items[len(results)]), result) if failed == "1" else result)
            for name in registry.objects.keys() - lasting:
                self.made.add(name)
                registry.remove(name)

        janus.made_in_loops = self.made
        janus.engine.define_guarded("::pyjanus::loop::itemDone", finish_item)
        message = trace = report = ""
        try:
            with (
                listening(self._refuse_open_file) if self._open_files else nullcontext(),
                FeatureSet.methods_added(self._methods.values()),
            ):
                report = janus.engine.call("::pyjanus::loop::runChunk", tuple(items))
        except JanusExit:
            pass
        except JanusError as error:
            message, code = str(error), janus.engine.split(janus.call("set", "::errorCode"))
            trace = _body_trace(code[1], message) if code[:1] == ("BODY",) else ""
        if janus.exit_status is not None:
            message = "a body cannot exit; raise an error instead"
        if not report:
            index = min(len(results), len(items) - 1)
            raise item_error(first + index, self._label(items[index]), message, trace)
        return results, (report, self.made)

    def _refuse_open_file(self, file: str, use: Use) -> None:
        if use != "look for" and os.path.isfile(file) and os.stat(file).st_ino in self._open_files:
            raise refused(f"{file} is open in the script for writing; close it before the loop, or use it after")

    def _may_skip(self, message: str) -> int:
        return int(self.may_skip and is_fault_of_utterance(self._janus.engine.cause_of(message)))

    def receive(self, report: tuple[str, set[str]]) -> None:
        variables, made = report
        self.made |= made
        self._janus.engine.call("::pyjanus::loop::receive", variables, tuple(made))

    def spell(self, flag: str, names: Sequence[str]) -> str:
        return f"-{flag} {{{join_list(names)}}}"

    def _label(self, values: Sequence[str]) -> str:
        return ", ".join(f"{name} {quote(value[:200])}" for name, value in zip(self._variables, values, strict=True))


def _refusals(names: Iterable[str]) -> dict[str, Any]:
    return {name: refusal(name, UNDECLARED_CODE.format(name)) for name in names}


def _body_trace(trace: str, message: str) -> str:
    """Tcl's trace from the failing command up to the body, without our own frames."""
    trace = re.sub(
        r'\("uplevel" body line (\d+)\)\n +invoked from within\n"uplevel 1 \$script"\Z', r"(body line \1)", trace
    )
    return trace.removeprefix(message).strip("\n")
