"""The parallel loop with a Python function as its body."""

import functools
import inspect
import reprlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import cloudpickle

from pyjanus.errors import explain, is_fault_of_utterance
from pyjanus.objects.base import JanusObject
from pyjanus.parallel.body import LoopBody, item_error, lost_change
from pyjanus.parallel.changes import checksums
from pyjanus.parallel.loop import run_loop
from pyjanus.parallel.own_modules import is_own_module
from pyjanus.parallel.skips import SkipList, Skipped

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    merge: Iterable[Any] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    scratch: Sequence[str] = (),
    chunks: int | None = None,
    skip: SkipList | None = None,
) -> list[Result]:
    """Call a function for each item, on every core, and return its results in order.

    Each worker has its own copy of the function and of the objects that it uses.

    merge: the accumulators that the function adds to; they come back added to what they held
    jobs: the number of processes (default: PYJANUS_JOBS, or one for each core)
    scheduler: the address of a Dask cluster to run on
    scratch: the names of outer variables that the function may change, in a worker's copy only
    chunks: the number of pieces that the items are cut into (default: 8, more for many items)
    skip: an item that fails for a fault of its utterance is noted there, and has no result
    """
    objects = [merge] if isinstance(merge, JanusObject) else merge
    with _sent_by_value(function):
        body = _FunctionBody(function, [scratch] if isinstance(scratch, str) else scratch)
        return run_loop(body, list(items), objects, jobs=jobs, scheduler=scheduler, chunks=chunks, skip=skip)


class _FunctionBody(LoopBody):
    def __init__(self, function: Callable[[Any], Any], scratch: Sequence[str]) -> None:
        self._function = function
        self.scratch = scratch

    def outer(self) -> dict[str, Any]:
        return _outer_values(self._function, set())

    def run(self, items: Sequence[Any], first: int, item_done: Callable[[], None]) -> tuple[list[Any], None]:
        results, before = [], checksums([("items", items)], self.scratch)
        for index, item in enumerate(items, first):
            try:
                results.append(self._function(item))
            except (Exception, SystemExit) as error:
                if not (self.may_skip and is_fault_of_utterance(error)):
                    frames = traceback.format_tb(error.__traceback__)[1:]
                    raise item_error(index, reprlib.repr(item), explain(error), "".join(frames)) from error
                results.append(Skipped(str(item), explain(error)))
            item_done()
        if checksums([("items", items)], self.scratch) != before:
            raise lost_change(self, "items")
        return results, None

    def spell(self, flag: str, names: Sequence[str]) -> str:
        return f"{flag}=[{', '.join(names if flag == 'merge' else map(repr, names))}]"


def _outer_values(function: Any, seen: set[int]) -> dict[str, Any]:
    """All that a copy of a function came with, by name. Its globals are only those that it uses."""
    seen.add(id(function))
    if isinstance(function, functools.partial):
        given = {f"argument {position}": value for position, value in enumerate(function.args)}
        with suppress(TypeError, ValueError):
            given = dict(inspect.signature(function.func).bind_partial(*function.args).arguments)
        return _joined(given | function.keywords, _outer_values(function.func, seen))
    if inspect.ismethod(function):
        return _joined({"self": function.__self__}, _outer_values(function.__func__, seen))
    if not inspect.isfunction(function):
        return {"self": function}
    is_imported = function.__globals__ is getattr(sys.modules.get(function.__module__), "__dict__", None)
    values = {} if is_imported else {name: each for name, each in function.__globals__.items() if name[:2] != "__"}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    values[f"a default of {function.__name__}"] = function.__defaults__, function.__kwdefaults__, vars(function)
    for name, value in list(values.items()):
        if inspect.isfunction(value):
            values[name] = value.__code__
            values = values if id(value) in seen else _joined(values, _outer_values(value, seen))
    return values


def _joined(values: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """Another function may have another variable of the same name."""
    for name, value in more.items():
        while values.setdefault(name, value) is not value:
            name += "'"
    return values


@contextmanager
def _sent_by_value(function: Any) -> Iterator[None]:
    """A worker that imported the function's module would get other objects than ours, or none."""
    while isinstance(function, functools.partial):
        function = function.func
    name = function.__module__ if inspect.isfunction(function) else ""
    if not is_own_module(name) or name in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(sys.modules[name])
