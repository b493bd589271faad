"""The commands that create objects: `Type name args`, `Type configure` and `Type -help`."""

from collections.abc import Iterator, Mapping
from typing import Any

from pyjanus import catalogue
from pyjanus.errors import JanusError
from pyjanus.tcl.binder import BINDINGS, Binding
from pyjanus.tcl.conversion import to_tcl
from pyjanus.tcl.registry import Registry


class TypeCommands(Mapping[str, type]):
    """One interpreter's types by name. A class is imported when it is first asked for."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._classes: dict[str, type | str] = {}
        for name, module in catalogue.TYPES.items():
            self.add(name, module)

    def __getitem__(self, name: str) -> type:
        cls = self._classes[name]
        return catalogue.load(name, cls) if isinstance(cls, str) else cls

    def __contains__(self, name: object) -> bool:
        return name in self._classes

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    def add(self, name: str, cls: type | str) -> None:
        def command(*words: str) -> Any:
            try:
                return to_tcl(self._run(name, words), self._registry)
            except BaseException as error:
                return self._registry.engine.fail(error, " ".join((name, *words[:1])))

        self._classes[name] = cls
        self._registry.engine.define(name, command)

    def discard(self, name: str) -> None:
        self._classes.pop(name, None)

    def _run(self, name: str, words: tuple[str, ...]) -> Any:
        binding = BINDINGS[self[name]]
        if not words:
            return binding.method_names()
        if words[-1:] == ("-help",) and len(words) <= 2:
            from pyjanus.tcl.help import describe

            return describe(binding, *[word for word in words[:-1] if word in binding.methods])
        if words[:1] == ("configure",):
            return self._configure(binding, words[1:])
        if made_by := getattr(binding.cls, "made_by", ""):
            raise JanusError(f"a {name} is made as a sub-object of a {made_by}")
        self._registry.check_name(words[0])
        arguments, keywords = binding.constructor().parse(words[1:], self._registry, binding.not_built)
        created = binding.cls(*arguments, **keywords)
        if self._registry.defaults:
            parts = [getattr(created, "__dict__", {}).get(part) for part in binding.parts.values()]
            for target in [created, *(part for part in parts if getattr(part, "made_by", ""))]:
                for attribute, value in self._registry.defaults.get(type(target), {}).items():
                    if attribute not in keywords:
                        setattr(target, attribute, value)
        self._registry.add(words[0], created)
        return words[0]

    def _configure(self, binding: Binding, words: tuple[str, ...]) -> Any:
        changed = self._registry.defaults.get(binding.cls, {})
        current = {
            flag: changed.get(setting.parameter.python_name, setting.stored.default)
            for flag, setting in binding.settings.items()
            if setting.stored
        }
        for word in words[::2]:
            if not binding.setting(word).stored:
                raise JanusError(f"{word} belongs to each object, not to the type")
        if len(words) < 2:
            return current[binding.setting(words[0]).parameter.name] if words else current
        values = [(setting.stored, value) for setting, value in binding.new_values(words, self._registry)]
        for stored, value in values:
            assert stored is not None
            stored.check(value)
        self._registry.defaults[binding.cls] = changed | {stored.name: value for stored, value in values if stored}
        return None
