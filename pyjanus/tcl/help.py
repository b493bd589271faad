"""`help`, `types` and `-help`, all written from signatures and docstrings."""

import inspect
from collections.abc import Iterable, Sequence

from pyjanus.objects.base import type_name
from pyjanus.objects.errors import JanusError, did_you_mean, quoted
from pyjanus.objects.lists import quote
from pyjanus.tcl.binder import BINDINGS, UNIVERSAL, Binding
from pyjanus.tcl.conversion import to_tcl
from pyjanus.tcl.interpreter import Interpreter
from pyjanus.tcl.signature import REQUIRED, Parameter, Signature, signature_of


def types(janus: Interpreter) -> list[str]:
    """Return the names of the types."""
    return list(janus.types)


def help_on(janus: Interpreter, topic: str = "", method: str = "") -> str:
    """Describe a type, an object, one of their methods, or a command."""
    if not topic:
        return (
            f"Types: {' '.join(janus.types)}\nCommands: {' '.join(janus.functions)}\n"
            "Try: help TYPE, help OBJECT, help OBJECT METHOD, or -help after any of them."
        )
    if topic in janus.functions:
        function, takes_interpreter = janus.function(topic)
        return describe_call(topic, signature_of(function, int(takes_interpreter)))
    if topic not in janus.types and not janus.registry.is_path(topic):
        known = [*janus.types, *janus.functions, *janus]
        raise JanusError(f"there is no type, object or command {quoted(topic)}{did_you_mean(topic, known)}")
    return describe(BINDINGS[janus.types[topic] if topic in janus.types else type(janus[topic])], method)


def describe(binding: Binding, word: str = "") -> str:
    """The help on a type, or on one of its methods."""
    if word:
        method = binding.method_name(word)
        if method == "configure":
            return "\n".join([UNIVERSAL[method], f"Options of '{method}' are:", *_settings(binding)])
        return UNIVERSAL.get(method) or describe_call(method, binding.signature(method))
    binding.scan()
    name = type_name(binding.cls)
    lines = [f"{name}: {inspect.getdoc(binding.cls) or ''}".rstrip(": "), ""]
    summaries = [(method, UNIVERSAL.get(method) or binding.signature(method).doc) for method in sorted(binding.methods)]
    if creation := _creation(binding):
        lines += [f"Creation: {name} name {creation.usage()}".rstrip(), *_table(map(_row, creation.parameters)), ""]
    lines += ["Methods:", *_table((method, doc.partition("\n")[0]) for method, doc in summaries)]
    if binding.settings:
        lines += ["", "Settings (configure):", *_settings(binding)]
    if binding.parts:
        lines += ["", "Sub-objects: " + " ".join("." + part for part in binding.parts)]
    return "\n".join(lines)


def describe_call(name: str, signature: Signature) -> str:
    rows = _table(map(_row, signature.parameters)) or ["  (none)"]
    return "\n".join([f"{name} {signature.usage()}".rstrip(), signature.doc, f"Options of '{name}' are:", *rows])


def _creation(binding: Binding) -> Signature | None:
    from pyjanus import catalogue

    is_own = binding.cls.__module__.startswith("pyjanus.")
    if getattr(binding.cls, "made_by", "") or (is_own and type_name(binding.cls) not in catalogue.TYPES):
        return None
    return binding.constructor()


def _settings(binding: Binding) -> list[str]:
    rows = [
        (*_row(setting.parameter), "" if setting.writable else "(read only)") for setting in binding.settings.values()
    ]
    return _table((name, kind, f"{doc} {note}".strip()) for name, kind, doc, note in rows)


def _row(parameter: Parameter) -> tuple[str, str, str]:
    has_default = parameter.default is not REQUIRED and parameter.default is not None
    default = (
        f"(default {quote(str(to_tcl(parameter.default)) if parameter.default != () else '')})" if has_default else ""
    )
    return parameter.name, parameter.converter.label, f"{parameter.doc} {default}".strip()


def _table(rows: Iterable[Sequence[str]]) -> list[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
