"""A worker's side of a loop: its own copy of everything, and what it sends back for each chunk."""

import copy
import gc
import io
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from typing import Any, NamedTuple

import cloudpickle

from pyjanus.errors import JanusError, explain, log, refusals
from pyjanus.files.text import get_encoding, set_encoding
from pyjanus.files.watch import listening
from pyjanus.objects.sets import NamedSet
from pyjanus.parallel.changes import Watch
from pyjanus.parallel.own_modules import Variables, is_own_module, truncation_refused, variables_of
from pyjanus.parallel.shared_files import Files, FilesOfChunk
from pyjanus.parallel.snapshot import unpack
from pyjanus.parallel.utterance_state import InWorker, Usage

LARGE_BYTES = 1 << 24
"""Copying so much takes longer than a collection of garbage does."""
LONG_SECONDS = 10
"""In a loop this long, a copy may have built far more than it was given, such as a search's network."""

Printed = tuple[str, str] | logging.LogRecord
"""A stream's name with a piece of text, or a log line."""


class Chunk(NamedTuple):
    first: int
    items: Sequence[Any]


class Outcome(NamedTuple):
    results: Sequence[Any] = ()
    statistics: Sequence[Any] = ()
    """One value for each merged accumulator."""
    new_items: Sequence[Sequence[str]] = ()
    """For each of them, the items that the body added."""
    report: Any = None
    usage: Usage | None = None
    files: Files = Files()
    modules: Mapping[str, Variables] = {}
    output: Sequence[Printed] = ()
    error: JanusError | None = None
    is_redone: bool = False
    """A worker has died, perhaps in the middle of this chunk."""


class Surroundings(NamedTuple):
    """One run of a loop, and the state of the calling process that it depends on."""

    token: str
    directory: str
    encoding: str
    log_level: int
    root_log_level: int

    @classmethod
    def here(cls) -> "Surroundings":
        return cls(os.urandom(16).hex(), os.getcwd(), get_encoding(), log.getEffectiveLevel(), logging.root.level)


class Copy:
    """The body with its own objects, ready to run chunks."""

    running = 0
    """How many chunks this process is inside."""
    _lingering = 0
    """Bytes of the copies since the last collection. Reference cycles keep them alive after their loops."""

    def __init__(self, snapshot: bytes) -> None:
        Copy._lingering += len(snapshot)
        contents, self._born = unpack(snapshot), time.process_time()
        self._body, self._merged = contents.body, contents.merged
        for each in contents.objects:
            if hasattr(each, "hold_in_memory"):
                each.hold_in_memory()
        self._token, self._first = os.urandom(8).hex(), 0
        self._take_statistics()
        with ExitStack() as hosts:
            for host in contents.hosts:
                hosts.enter_context(host.opened())
            self._body.start()
            self._utterance, self._watch = InWorker(contents.objects), Watch(contents)
            self._hosts = hosts.pop_all()

    def run(self, chunk: Chunk, *, alone: bool = False, check: bool = True) -> Outcome:
        """A copy that runs `alone` takes all items in order, so they may do with files whatever they like."""
        folder, sizes = os.getcwd(), [len(_items(each)) for each in self._merged]
        if chunk.first < self._first:
            self._token = os.urandom(8).hex()
        files, self._first = FilesOfChunk(self._body, chunk.items, self._token), chunk.first

        def item_done() -> None:
            for caught in refusals.get():
                raise caught
            self._utterance.item_done()
            files.items_done += 1

        Copy.running += 1
        token = refusals.set([])
        try:
            for each in self._merged:
                each.is_partial = True
            self._utterance.begin()
            with nullcontext() if alone else listening(files.note):
                results, report = self._body.run(chunk.items, chunk.first, item_done)
            if os.getcwd() != folder:
                raise JanusError("the body changes the working folder; go back before it ends, or cd before the loop")
        except JanusError as error:
            return Outcome(files=files.files, error=error)
        finally:
            Copy.running -= 1
            refusals.reset(token)
            os.chdir(folder)
        usage, statistics = self._utterance.end(), self._take_statistics()
        # Statistics bring their classes with them. Left here, these would make a chunk depend on those before it.
        new_items = [list(_items(each)[size:]) for each, size in zip(self._merged, sizes, strict=True)]
        for each, size in zip(self._merged, sizes, strict=True):
            if isinstance(each, NamedSet):
                each.truncate(size)
        if check:
            self._watch.check()
        return Outcome(results, statistics, new_items, report, usage, files.files)

    def close(self) -> None:
        self._hosts.close()
        is_due = Copy._lingering > LARGE_BYTES or time.process_time() - self._born > LONG_SECONDS
        vars(self).clear()
        if is_due:
            gc.collect()
            Copy._lingering = 0

    def _take_statistics(self) -> list[Any]:
        for each in self._merged:
            each.is_partial = False
        return [each.take_statistics() for each in self._merged]


def _items(value: Any) -> Sequence[str]:
    return value.names if isinstance(value, NamedSet) else ()


_copies: dict[str, Copy] = {}
"""The copy for the latest loop, by its token."""
_imported: set[str] = set()
"""The user's modules that it has brought in. The user may edit and reload them before the next loop."""


def serve(setting: Surroundings, fetch_snapshot: Callable[[], bytes], chunk: Chunk) -> bytes:
    """Run a chunk in a worker process, and return its pickled outcome."""
    release(*_copies.keys() - {setting.token})
    before = set(sys.modules)
    with _recording() as output:
        try:
            if setting.token not in _copies:
                os.chdir(setting.directory)
                set_encoding(setting.encoding)
                log.setLevel(setting.log_level)
                logging.root.setLevel(setting.root_log_level)
                with truncation_refused():
                    _copies[setting.token] = Copy(fetch_snapshot())
            outcome = _copies[setting.token].run(chunk)
            _imported.update(filter(is_own_module, sys.modules.keys() - before))
            modules = {name: variables_of(name) for name in _imported}
            return cloudpickle.dumps(outcome._replace(modules=modules, output=output))
        except JanusError as error:
            return cloudpickle.dumps(Outcome(output=output, error=error))
        except Exception as error:
            return cloudpickle.dumps(Outcome(output=output, error=JanusError(f"in a worker: {explain(error)}")))


def release(*tokens: str) -> None:
    for token in tokens:
        if token in _copies:
            _copies.pop(token).close()
            while _imported:
                sys.modules.pop(_imported.pop(), None)


def replay(output: Sequence[Printed]) -> None:
    """Print and log here what a chunk printed and logged."""
    for entry in output:
        if isinstance(entry, logging.LogRecord):
            (log if entry.name == log.name else logging.root).handle(entry)
        elif stream := getattr(sys, entry[0]):
            stream.write(entry[1])
            stream.flush()


class _Stream(io.StringIO):
    def __init__(self, name: str, output: list[Printed]) -> None:
        super().__init__()
        self._name, self._output = name, output

    def write(self, text: str) -> int:
        self._output.append((self._name, text))
        return len(text)


@contextmanager
def _recording() -> Iterator[list[Printed]]:
    output: list[Printed] = []

    def keep(record: logging.LogRecord) -> bool:
        kept = copy.copy(record)
        kept.msg, kept.args, kept.exc_info, kept.exc_text = logging.Formatter().format(record), None, None, None
        output.append(kept)
        return False

    # The user's own lines go to the caller's handlers too.
    others = logging.Handler()
    others.addFilter(keep)
    logging.root.addHandler(others)
    log.addFilter(keep)
    try:
        with redirect_stdout(_Stream("stdout", output)), redirect_stderr(_Stream("stderr", output)):
            yield output
    finally:
        log.removeFilter(keep)
        logging.root.removeHandler(others)
