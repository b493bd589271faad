"""Turns any marked class into a Tcl type: its methods, its `configure` flags and its sub-objects."""

import functools
import inspect
from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pyjanus.objects.errors import JanusError
from pyjanus.objects.marks import Option, janus_spelling
from pyjanus.tcl.conversion import converter_for
from pyjanus.tcl.plans import Plan, call_plan, set_plan
from pyjanus.tcl.script import Script
from pyjanus.tcl.signature import REQUIRED, Parameter, Signature, resolve_annotation, select, signature_of

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry

MAX_PLANS = 20_000
MAX_PLAN_CHARACTERS = 200
MAX_PLAN_WORDS = 20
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
        self.plans: dict[tuple[str, ...], Plan] = {}
        """Calls that were parsed before. Scripts repeat a few calls for every frame, and a look-up is all they cost."""
        self._turned_away = 0
        self.known: dict[str, str] = {}
        """The attribute for each word that has named a marked method, prefixes included."""
        self.parts = {janus_spelling(name): name for name in self._inherited("parts")}
        self.not_built = frozenset(self._inherited("not_built"))
        self.methods: dict[str, str] = {}
        self.scan()

    def scan(self) -> None:
        """Find the marked methods, including any added to the class since the last scan."""
        methods = dict.fromkeys(UNIVERSAL, "")
        for attribute, value in self._members():
            if inspect.isfunction(value) and hasattr(value, "janus_names"):
                methods.update(dict.fromkeys(value.janus_names or (janus_spelling(attribute),), attribute))
        if methods != self.methods:
            self.methods = methods
            self.known.clear()
            self.plans.clear()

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
        if word not in self.methods:
            self.scan()
        return select(word, self.methods, "method", self.not_built)

    def signature(self, method: str) -> Signature:
        return signature_of(getattr(self.cls, self.methods[method]))

    def constructor(self) -> Signature:
        return signature_of(inspect.getattr_static(self.cls, "__init__") if self._has_init() else _no_arguments)

    def call(self, target: Any, words: tuple[str, ...], registry: "Registry") -> Any:
        """Parse and run a call of a marked method. `words` starts with the method as it was typed."""
        # A notebook may define a method again, so its signature is looked up at each call.
        attribute = self.known.get(words[0]) or self.known.setdefault(
            words[0], self.methods[self.method_name(words[0])]
        )
        signature = signature_of(getattr(self.cls, attribute))
        arguments, keywords, pure = signature.parse(words[1:], registry, self.not_built)
        if pure and len(words) <= MAX_PLAN_WORDS and self._has_room():
            return self._keep(words, call_plan(attribute, arguments, keywords))(target)
        for argument in arguments:
            if type(argument) is Script:
                argument.define(target, registry)
        return getattr(target, attribute)(*arguments, **keywords)

    def configure(self, target: Any, words: tuple[str, ...], registry: "Registry") -> Any:
        plan, pure = self._configuration(words[1:], registry)
        return (self._keep(words, plan) if pure and self._has_room() else plan)(target)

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

    def _has_room(self) -> bool:
        """A loop whose calls never repeat would pay for a plan each time, so a full table is emptied only rarely."""
        if len(self.plans) >= MAX_PLANS:
            self._turned_away += 1
            if self._turned_away < 20 * MAX_PLANS:
                return False
            self._turned_away = 0
            self.plans.clear()
        return True

    def _keep(self, words: tuple[str, ...], plan: Plan) -> Plan:
        if len("".join(words)) < MAX_PLAN_CHARACTERS:
            self.plans[words] = plan
        return plan

    def _configuration(self, words: Sequence[str], registry: "Registry") -> tuple[Plan, bool]:
        if not words:
            names = {flag: setting.parameter.python_name for flag, setting in self.settings.items()}
            return lambda target: [(flag, getattr(target, name)) for flag, name in names.items()], True
        if len(words) == 1:
            return attrgetter(self.setting(words[0]).parameter.python_name), True
        values = self.new_values(words, registry)
        changes = [(setting.parameter.python_name, value) for setting, value in values]
        pure = all(setting.parameter.converter.pure for setting, _ in values)
        if len(changes) == 1:
            name, value = changes[0]
            setter = getattr(inspect.getattr_static(self.cls, name), "fset", None)
            # Calling a property's setter directly saves a trip through C.
            direct = setter and self.cls.__setattr__ is object.__setattr__
            return (lambda target: setter(target, value)) if setter and direct else set_plan(name, value), pure
        return functools.partial(_set_all, changes), pure

    def _has_init(self) -> bool:
        return inspect.isfunction(inspect.getattr_static(self.cls, "__init__"))

    def _members(self) -> list[tuple[str, Any]]:
        return [member for base in reversed(self.cls.__mro__[:-1]) for member in list(vars(base).items())]

    def _inherited(self, name: str) -> list[str]:
        return [entry for base in reversed(self.cls.__mro__) for entry in vars(base).get(name, ())]


class _Bindings(dict[type, Binding]):
    def __missing__(self, cls: type) -> Binding:
        return self.setdefault(cls, Binding(cls))


BINDINGS = _Bindings()


def _no_arguments(self: object) -> None:
    pass


def _set_all(changes: list[tuple[str, Any]], target: Any) -> None:
    undo = []
    try:
        for name, value in changes:
            before = getattr(target, name)
            setattr(target, name, value)
            undo.append((name, before))
    except BaseException:
        for name, before in reversed(undo):
            setattr(target, name, before)
        raise
