"""The interpreter as Python users hold it."""

import atexit
import inspect
import os
import sys
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from itertools import chain
from typing import Any, Self

from pyjanus import catalogue
from pyjanus.errors import JanusError, did_you_mean
from pyjanus.files import FilePath
from pyjanus.files.lists import parse_record, quote
from pyjanus.tcl.conversion import to_tcl
from pyjanus.tcl.engine import Engine
from pyjanus.tcl.paths import leading_name
from pyjanus.tcl.registry import Registry
from pyjanus.tcl.signature import Signature, resolve_annotation, signature_of
from pyjanus.tcl.type_commands import TypeCommands

_open: "dict[int, Interpreter]" = {}


class Interpreter(MutableMapping[str, Any]):
    """A Tcl interpreter with Janus's types. As a mapping it holds the objects, by name or access path.

    Assigning an object makes it a command, assigning a class makes it a type, and assigning a function makes a
    command of its signature.
    """

    def __init__(self, argv: Sequence[str] = (), argv0: str = "pyjanus") -> None:
        self.engine = Engine()
        if not _open:  # the process has one such setting, and a running script may have changed it
            self.engine.tk.call("encoding", "system", "utf-8")  # for file names, whatever the locale, as in Python
        self.registry = Registry(self.engine)
        self.types = TypeCommands(self.registry)
        self.made_in_loops: set[str] = set()
        """Objects that the body of a parallel loop made, and that are gone."""
        self.functions: dict[str, Callable[..., Any] | str] = {}
        for name, function in catalogue.COMMANDS.items():
            self._define_function(name, function)
        self.engine.define_guarded("exit", _exit)
        self.engine.define_guarded("::pyjanus::record", lambda text: tuple(chain(*parse_record(text).items())))
        self.engine.define_guarded("::pyjanus::suggest", self._suggest)
        for name, value in {"argv": tuple(argv), "argc": len(argv), "argv0": argv0}.items():
            self.engine.tk.globalsetvar(name, value)
        _open[id(self)] = self

    def eval(self, script: str) -> str:
        """Run Tcl code at global level and return its result."""
        return self.engine.call("eval", script)

    def source(self, file: FilePath) -> str:
        """Run a script file."""
        try:
            return self.engine.call("source", os.fspath(file))
        except JanusError as error:
            if error.location:
                error.add_note(f"at {error.location}; Tcl's trace:\n{error.trace}")
            raise

    def call(self, *words: Any) -> str:
        """Run one command. Each argument is one word, whatever is in it; lists become Tcl lists."""
        return self.engine.call(*[to_tcl(word, self.registry) for word in words])

    @property
    def exit_status(self) -> int | None:
        """The status that the last script gave to `exit`; None when it ran to its end."""
        return self.engine.exit_status

    def close(self) -> None:
        """Flush the script's open files, undo its `cd`, and free the interpreter. Objects that Python holds live on."""
        try:
            self.engine.close()
        finally:
            if self.engine.closed:
                self.registry.clear()
                self.functions.clear()
                _open.pop(id(self), None)
                self.engine.restore_folder()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, path: str) -> Any:
        self.engine.check_usable()
        return self.registry.resolve(path)

    def __setitem__(self, name: str, value: Any) -> None:
        self.engine.check_usable()
        if not (isinstance(value, type) or inspect.isroutine(value)):
            self.registry.add(name, value)
            return
        if name not in self.types and name not in self.functions:
            self.registry.check_name(name)
        if name in self.registry.objects:
            self.registry.remove(name)
        self.functions.pop(name, None)
        self.types.discard(name)
        if isinstance(value, type):
            self.types.add(name, value)
        else:
            self._define_function(name, value)

    def __delitem__(self, name: str) -> None:
        self.engine.check_usable()
        if name not in self.registry.objects:
            raise KeyError(name)
        self.registry.remove(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.registry.objects)

    def __len__(self) -> int:
        return len(self.registry.objects)

    def __bool__(self) -> bool:
        return True

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "<Interpreter: closed>" if self.engine.closed else f"<Interpreter: {' '.join(self) or 'no objects'}>"

    def function(self, name: str) -> tuple[Callable[..., Any], bool]:
        """The function behind a command, and whether its first parameter is the interpreter."""
        function = self.functions[name]
        if isinstance(function, str):
            function = self.functions[name] = catalogue.load(name, function)
        assert callable(function)
        return function, _takes_interpreter(function)

    def signature(self, name: str) -> Signature:
        """That of a command that is a function."""
        function, takes_interpreter = self.function(name)
        return signature_of(function, int(takes_interpreter))

    def _define_function(self, name: str, function: Callable[..., Any] | str) -> None:
        loaded: list[tuple[Callable[..., Any], bool]] = []

        def command(*words: str) -> Any:
            try:
                if not loaded:
                    loaded.append(self.function(name))
                run, takes_interpreter = loaded[0]
                signature = signature_of(run, int(takes_interpreter))
                if words == ("-help",):
                    from pyjanus.tcl.help import describe_call

                    return describe_call(name, signature)
                arguments, keywords = signature.parse(words, self.registry)
                result = run(*[self] * takes_interpreter, *arguments, **keywords)
                if sys.stdout:
                    sys.stdout.flush()  # what the function printed comes before the script's next `puts`
                return to_tcl(result, self.registry)
            except BaseException as error:
                return self.engine.fail(error, name)

        self.functions[name] = function
        self.engine.define(name, command)

    def _suggest(self, word: str) -> str:
        """The end of the message for an unknown command."""
        if leading_name(word, self.made_in_loops):
            return ": an object that parallelForeach's body makes lasts for one item; return what is needed of it"
        if word in catalogue.NOT_BUILT.split():
            return f": Janus's {word} is not built in pyjanus"
        if word in catalogue.PARTS_ONLY.split():
            return f": a {word} is an item or a sub-object of another object; making one alone is not built in pyjanus"
        commands = [name for name in self.engine.call_list("info", "commands") if name.isidentifier()]
        return did_you_mean(word.partition(".")[0].partition(":")[0], [*self, *commands])


def open_interpreters() -> list[Interpreter]:
    """This thread's, oldest first."""
    return [each for each in list(_open.values()) if each.engine.on_this_thread]


def _takes_interpreter(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()), None)
    return first is not None and resolve_annotation(first.annotation, function) is Interpreter


def _exit(status: str = "0") -> None:
    if not status.strip().lstrip("+-").isdecimal():
        raise JanusError(f"exit: expected an integer but got {quote(status)}")
    raise SystemExit(int(status))


@atexit.register
def _close_all() -> None:
    for interpreter in [each for each in open_interpreters() if not each.engine.depth]:
        interpreter.close()
