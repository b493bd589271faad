"""The function that Tcl calls for every object of one class. It gains a branch for each kind of call that repeats.

    elif w0 == 'add' and w2 == '-senoneX' and w4 is None and w3 is not None and w1 >= '.':
        result = target.add(v0[w1] if w1 in v0 else v1(w1), senone_x=v2[w3] if w3 in v2 else v3(w3))

Scripts make such calls for every frame, and a branch is several times faster than parsing. It is written from the
class's own names only: the values that a script supplies never become code.
"""

import functools
import inspect
import weakref
from collections import Counter
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from pyjanus.objects import marks
from pyjanus.tcl.binder import BINDINGS, set_all
from pyjanus.tcl.conversion import TEXT, to_tcl
from pyjanus.tcl.signature import Parameter

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry

CALLS_BEFORE_A_BRANCH = 30
MAX_BRANCHES = 50
MAX_WORDS = 20
MAX_REMEMBERED_WORDS = 20_000
MAX_REMEMBERED_CHARACTERS = 40

_SOURCE = """
def command(callee, {parameters}, *more):
    try:
        target = callee.target
        if target is None and type(target := callee.walk()) is not cls:
            result = parse_and_call(callee.path, target, given({words}, *more)){branches}
        else:
            result = parse_and_call(callee.path, target, given({words}, *more))
        return "" if result is None else result if type(result) is int else to_tcl(result, registry)
    except BaseException as error:
        return registry.engine.fail(error, callee.path if w0 is None else f"{{callee.path}} {{w0[:60]}}")
"""


class Callee:
    """What a command stands for: an object, or else the way to find it afresh."""

    __slots__ = ("is_command", "path", "target", "walk")

    def __init__(self, path: str, target: Any = None, walk: Callable[[], Any] | None = None) -> None:
        self.path, self.target, self.walk, self.is_command = path, target, walk, False

    def find(self) -> Any:
        return self.walk() if self.walk else self.target


class Dispatcher:
    def __init__(self, cls: type, registry: "Registry") -> None:
        self._binding, self._registry = BINDINGS[cls], registry
        self._calls: Counter[tuple[str, int]] = Counter()
        self.branches: dict[str, str] = {}
        """For each condition on the words, the expression that makes the call."""
        self._width = 1
        self._values = {"cls": cls, "registry": registry, "parse_and_call": registry.parse_and_call}
        self._values |= {"given": _given, "to_tcl": to_tcl}
        self._function = FunctionType(_compiled(1, ""), self._values, argdefs=(None,))
        _dispatchers.add(self)

    def command(self, callee: Callee) -> Callable[..., Any]:
        """A bound method is smaller than a closure, and a path has two commands for every frame."""
        return MethodType(self._function, callee)

    def count(self, method: str, words: tuple[str, ...]) -> None:
        """Note a call that had to be parsed, and that worked."""
        if len(words) > MAX_WORDS or len(self.branches) >= MAX_BRANCHES:
            return
        kind = words[0], len(words)
        self._calls[kind] += 1
        if self._calls[kind] % CALLS_BEFORE_A_BRANCH == 0:
            (self._add_configuration if method == "configure" else self._add_call)(method, words)

    def forget(self) -> None:
        if self.branches:
            self.branches = {}
            self._function.__code__ = _compiled(self._width, "")

    def _add_call(self, method: str, words: tuple[str, ...]) -> None:
        signature = self._binding.signature(method)
        positionals, flags = signature.parameters_for(words[1:])
        if len(set(flags)) < len(flags) or any(each.converter.is_script for each in positionals):
            return
        first_flag = 1 + len(positionals)
        # No word from "." on starts with a dash, so none is a flag or -help. The few others are parsed.
        doubtful = range(1 if len(words) == 2 else 1 + signature.required_n, first_flag)
        if condition := self._new_condition(words, first_flag, [f"w{position} >= '.'" for position in doubtful]):
            arguments = [self._conversion(each, 1 + index) for index, each in enumerate(positionals)]
            for index, flag in enumerate(flags):
                arguments.append(f"{flag.python_name}={self._conversion(flag, first_flag + 2 * index + 1)}")
            self._add(condition, f"target.{self._binding.methods[method]}({', '.join(arguments)})", len(words))

    def _add_configuration(self, method: str, words: tuple[str, ...]) -> None:
        settings = [self._binding.setting(word).parameter for word in words[1::2]]
        if not settings or not (condition := self._new_condition(words, 1, [])):
            return
        name, cls = settings[0].python_name, self._binding.cls
        if len(words) == 2:
            self._add(condition, f"target.{name}", len(words))
            return
        values = [self._conversion(each, 2 + 2 * index) for index, each in enumerate(settings)]
        setter = getattr(inspect.getattr_static(cls, name), "fset", None)
        if setter and len(values) == 1 and cls.__setattr__ is object.__setattr__:
            call = f"{self._name_for(setter)}(target, {values[0]})"  # setattr would go through C
        else:
            changes = [f"({each.python_name!r}, {value})" for each, value in zip(settings, values, strict=True)]
            call = f"{self._name_for(set_all)}(target, [{', '.join(changes)}])"
        self._add(condition, call, len(words))

    def _new_condition(self, words: tuple[str, ...], first_flag: int, further: list[str]) -> str:
        """What tells calls with this method, these flags and as many words; empty if they have their branch."""
        tests = [f"w{position} == {words[position]!r}" for position in (0, *range(first_flag, len(words), 2))]
        condition = " and ".join([*tests, f"w{len(words)} is None", f"w{len(words) - 1} is not None", *further])
        return "" if condition in self.branches else condition

    def _conversion(self, parameter: Parameter, position: int) -> str:
        word = f"w{position}"
        if parameter.converter is TEXT:
            return word
        if not parameter.converter.pure:
            return f"{self._name_for(parameter)}.convert({word}, registry)"
        known: dict[str, Any] = {}

        def convert(text: str) -> Any:
            value = parameter.convert(text, self._registry)
            if len(known) < MAX_REMEMBERED_WORDS and len(text) <= MAX_REMEMBERED_CHARACTERS:
                known[text] = value
            return value

        table = self._name_for(known)
        return f"{table}[{word}] if {word} in {table} else {self._name_for(convert)}({word})"

    def _name_for(self, value: Any) -> str:
        name = f"v{len(self._values)}"
        self._values[name] = value
        return name

    def _add(self, condition: str, call: str, word_n: int) -> None:
        self.branches = {condition: call} | self.branches  # the newest is likely the loop that is running
        self._width = max(self._width, word_n + 1)
        code = "".join(f"\n        elif {test}:\n            result = {then}" for test, then in self.branches.items())
        self._function.__defaults__ = (None,) * self._width
        self._function.__code__ = _compiled(self._width, code)


_dispatchers: "weakref.WeakSet[Dispatcher]" = weakref.WeakSet()


def _forget_branches() -> None:
    """A notebook may define a method again, with other parameters."""
    for dispatcher in list(_dispatchers):
        dispatcher.forget()


marks.on_new_command.append(_forget_branches)


def _given(*words: str | None) -> tuple[str | None, ...]:
    return words if words[-1] is not None else words[: words.index(None)]


@functools.lru_cache(maxsize=256)
def _compiled(width: int, branches: str) -> CodeType:
    words = [f"w{position}" for position in range(width)]
    parameters = ", ".join(f"{word}=None" for word in words)
    namespace: dict[str, Any] = {}
    exec(_SOURCE.format(parameters=parameters, words=", ".join(words), branches=branches), namespace)
    return namespace["command"].__code__
