"""Turns any marked class into a Tcl type: its methods, its `configure` flags and its sub-objects."""

import functools
import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pyjanus.errors import JanusError
from pyjanus.objects.base import declared
from pyjanus.objects.marks import Option, janus_spelling
from pyjanus.tcl.conversion import converter_for
from pyjanus.tcl.script import Script
from pyjanus.tcl.signature import REQUIRED, Parameter, Signature, resolve_annotation, select, signature_of

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry

UNIVERSAL = {
    "configure": "Return every setting, return one (-flag), or set some (-flag value ...).",
    "destroy": "Remove the name. Objects that use this one keep it.",
    "type": "Return the name of the type.",
}


class Setting(NamedTuple):
    parameter: Parameter
    writable: bool
    stored: Option[Any] | None


class Binding:
    """What Tcl sees of one class."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.parts = {janus_spelling(name): name for name in declared(cls, "parts")}
        self.not_built = frozenset(declared(cls, "not_built"))
        self.methods: dict[str, str] = {}
        self.scan()

    def scan(self) -> None:
        """Find the marked methods, including any added to the class since the last scan."""
        methods = dict.fromkeys(UNIVERSAL, "")
        for attribute, value in self._members():
            if inspect.isfunction(value) and hasattr(value, "janus_names"):
                methods.update(dict.fromkeys(value.janus_names or (janus_spelling(attribute),), attribute))
        self.methods = methods

    @functools.cached_property
    def settings(self) -> dict[str, Setting]:
        settings = {}
        for attribute, value in self._members():
            flag = "-" + janus_spelling(attribute)
            if isinstance(value, Option):
                kind: Any = Literal[tuple(value.choices)] if value.choices else type(value.default)
                parameter = Parameter(flag, attribute, converter_for(kind), value.default, value.doc)
                settings[flag] = Setting(parameter, True, value)
            elif isinstance(value, property) and value.fget and hasattr(value.fget, "janus_option"):
                annotations = value.fget.__annotations__ | (value.fset.__annotations__ if value.fset else {})
                kind = annotations.get("value", value.fget.__annotations__.get("return", str))
                converter = converter_for(resolve_annotation(kind, value.fget))
                parameter = Parameter(flag, attribute, converter, REQUIRED, inspect.getdoc(value.fget) or "")
                settings[flag] = Setting(parameter, value.fset is not None, None)
        return settings

    def method_names(self) -> list[str]:
        self.scan()
        return sorted(self.methods)

    def method_name(self, word: str) -> str:
        if word in self.methods:
            return word
        self.scan()
        return select(word, self.methods, "method", self.not_built)

    def signature(self, method: str) -> Signature:
        return signature_of(getattr(self.cls, self.methods[method]))

    def constructor(self) -> Signature:
        return signature_of(inspect.getattr_static(self.cls, "__init__") if self._has_init() else _no_arguments)

    def call(self, target: Any, method: str, words: Sequence[str], registry: "Registry") -> Any:
        arguments, keywords = self.signature(method).parse(words, registry, self.not_built)
        for argument in arguments:
            if type(argument) is Script:
                argument.define(target, registry)
        return getattr(target, self.methods[method])(*arguments, **keywords)

    def configure(self, target: Any, words: Sequence[str], registry: "Registry") -> Any:
        if not words:
            unlisted = getattr(target, "unlisted", ())
            listed = [each.parameter for flag, each in self.settings.items() if flag not in unlisted]
            return [(each.name, getattr(target, each.python_name)) for each in listed]
        if len(words) == 1:
            return getattr(target, self.setting(words[0]).parameter.python_name)
        values = self.new_values(words, registry)
        set_all(target, [(setting.parameter.python_name, value) for setting, value in values])
        return None

    def setting(self, word: str) -> Setting:
        return self.settings[select(word, self.settings, "flag", self.not_built)]

    def new_values(self, words: Sequence[str], registry: "Registry") -> list[tuple[Setting, Any]]:
        if len(words) % 2:
            raise JanusError(f"{self.setting(words[-1]).parameter.name} needs a value")
        values = []
        for word, value in zip(words[::2], words[1::2], strict=True):
            setting = self.setting(word)
            if not setting.writable:
                raise JanusError(f"{setting.parameter.name} can be read but not set")
            values.append((setting, setting.parameter.convert(value, registry)))
        return values

    def _has_init(self) -> bool:
        return inspect.isfunction(inspect.getattr_static(self.cls, "__init__"))

    def _members(self) -> list[tuple[str, Any]]:
        return [member for base in reversed(self.cls.__mro__[:-1]) for member in list(vars(base).items())]


class _Bindings(dict[type, Binding]):
    def __missing__(self, cls: type) -> Binding:
        return self.setdefault(cls, Binding(cls))


BINDINGS = _Bindings()


def _no_arguments(self: object) -> None:
    pass


def set_all(target: Any, changes: list[tuple[str, Any]]) -> None:
    """Set every attribute, or none."""
    *others, (last_name, last_value) = changes
    undo = []
    try:
        for name, value in others:
            before = getattr(target, name)
            setattr(target, name, value)
            undo.append((name, before))
        setattr(target, last_name, last_value)
    except BaseException:
        for name, before in reversed(undo):
            setattr(target, name, before)
        raise
