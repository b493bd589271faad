"""`help`, `types` and `-help`, all written from signatures and docstrings."""

import inspect
import re
from collections.abc import Iterable, Sequence

from pyjanus import catalogue
from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.files.lists import quote
from pyjanus.objects.base import type_name
from pyjanus.tcl.binder import BINDINGS, UNIVERSAL, Binding
from pyjanus.tcl.conversion import to_tcl
from pyjanus.tcl.engine import tcl_file
from pyjanus.tcl.interpreter import Interpreter
from pyjanus.tcl.signature import REQUIRED, Parameter, Signature

_LIBRARY_PROC = re.compile(r"((?:^# .*\n)+)proc (\w+) \{(.*)\} \{$", re.MULTILINE)


def types(janus: Interpreter) -> list[str]:
    """Return the names of the types."""
    return list(janus.types)


def help_on(janus: Interpreter, topic: str = "", method: str = "") -> str:
    """Describe a type, an object, one of their methods, or a command."""
    procs = library_procs()
    if not topic:
        return (
            f"Types: {' '.join(janus.types)}\nCommands: {' '.join(sorted([*janus.functions, *procs]))}\n"
            f"Objects: {' '.join(janus) or '(none)'}\n"
            "Try: help TYPE, help OBJECT, help OBJECT METHOD, help COMMAND"
        )
    if topic in janus.functions:
        return describe_call(topic, janus.signature(topic))
    if topic in janus.types or janus.registry.is_path(topic):
        return describe(BINDINGS[janus.types[topic] if topic in janus.types else type(janus[topic])], method)
    if topic in procs:
        return "\n".join(procs[topic])
    if topic in catalogue.NOT_BUILT.split():
        raise JanusError(f"Janus's {topic} is not built in pyjanus")
    known = [*janus.types, *janus.functions, *procs, *janus]
    raise JanusError(f"there is no type, object or command {quoted(topic)}{did_you_mean(topic, known)}")


def library_procs() -> dict[str, tuple[str, str]]:
    """The usage of each proc of the Tcl library, and the comment above it."""
    procs = {}
    for comment, name, arguments in _LIBRARY_PROC.findall(tcl_file("library.tcl")):
        usage = re.sub(r"\{(\w+) .*?\}+", r"?\1?", re.sub(r"\bargs$", "?arg ...?", arguments))
        procs[name] = f"{name} {usage}".rstrip(), re.sub("(?m)^# ", "", comment).strip()
    return procs


def describe(binding: Binding, word: str = "") -> str:
    """The help on a type, or on one of its methods."""
    if word:
        method = binding.method_name(word)
        if method == "configure":
            return "\n".join([UNIVERSAL[method], f"Options of '{method}' are:", *_table(setting_rows(binding))])
        return UNIVERSAL.get(method) or describe_call(method, binding.signature(method))
    name = type_name(binding.cls)
    lines = [f"{name}: {inspect.getdoc(binding.cls) or ''}".rstrip(": "), ""]
    summaries = [(method, UNIVERSAL.get(method) or binding.signature(method).doc) for method in binding.method_names()]
    if signature := creation(binding):
        rows = _table(map(parameter_row, signature.parameters))
        lines += [f"Creation: {name} name {signature.usage()}".rstrip(), *rows, ""]
    lines += ["Methods:", *_table((method, doc.partition("\n")[0]) for method, doc in summaries)]
    if binding.settings:
        lines += ["", "Settings (configure):", *_table(setting_rows(binding))]
    if binding.parts:
        lines += ["", "Sub-objects: " + " ".join("." + part for part in binding.parts)]
    return "\n".join(lines)


def describe_call(name: str, signature: Signature) -> str:
    rows = _table(map(parameter_row, signature.parameters)) or ["  (none)"]
    lines = [f"{name} {signature.usage()}".rstrip(), signature.doc, f"Options of '{name}' are:", *rows]
    return "\n".join(filter(None, lines))


def creation(binding: Binding) -> Signature | None:
    """The arguments that make an object, unless the type is only that of items or sub-objects."""
    cls, name = binding.cls, type_name(binding.cls)
    is_listed = name in catalogue.TYPES and catalogue.load(name, catalogue.TYPES[name]) is cls
    if getattr(cls, "made_by", "") or (cls.__module__.startswith("pyjanus.") and not is_listed):
        return None
    return binding.constructor()


def setting_rows(binding: Binding) -> list[tuple[str, str, str]]:
    rows = []
    for setting in binding.settings.values():
        name, kind, doc = parameter_row(setting.parameter)
        rows.append((name, kind, doc if setting.writable else f"{doc} (read only)".strip()))
    return rows


def parameter_row(parameter: Parameter) -> tuple[str, str, str]:
    """The name, the type, and the description with the default."""
    has_default = parameter.default is not REQUIRED and parameter.default is not None
    default = f"(default {quote(_text(to_tcl(parameter.default)))})" if has_default else ""
    return parameter.name, parameter.converter.label, f"{parameter.doc} {default}".strip()


def _text(value: object) -> str:
    return " ".join(quote(_text(each)) for each in value) if isinstance(value, tuple) else str(value)


def _table(rows: Iterable[Sequence[str]]) -> list[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
