"""Writes the files that follow from catalogue.py and the signatures: `python docs/generate.py [--check]`."""

import argparse
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pyjanus import Interpreter, JanusObject, catalogue
from pyjanus.objects.base import type_name
from pyjanus.tcl.binder import BINDINGS, UNIVERSAL
from pyjanus.tcl.help import creation, library_procs, parameter_row, setting_rows
from pyjanus.tcl.signature import Signature

ROOT = Path(__file__).resolve().parent.parent
NOTE = "Written by `python docs/generate.py`; do not edit."


def stub() -> str:
    """What type checkers see of `import pyjanus`, whose names are imported only on first use."""
    exports = catalogue.TYPES | catalogue.PYTHON_ONLY
    lines = [f"# {NOTE}", "# ruff: noqa: I001", ""]
    for name, where in sorted(exports.items()):
        module, _, attribute = where.partition(":")
        lines.append(f"from pyjanus.{module} import {f'{attribute} as {name}' if attribute else name}")
    names = [f'    "{name}",' for name in sorted(exports)]
    return "\n".join([*lines, "", "__version__: str", "__all__ = [", *names, "]", ""])


def reference() -> str:
    with Interpreter() as janus:
        types = dict(sorted(janus.types.items()))
        commands = {name: _call(name, janus.signature(name)) for name in janus.functions}
    commands |= {name: [f"**`{usage}`** {_text(doc)}", ""] for name, (usage, doc) in library_procs().items()}
    inner = {type_name(cls): cls for cls in _final_classes(JanusObject) if cls not in types.values()}
    parts = {name + "-part" * (name in types): cls for name, cls in inner.items()}
    lines = [
        f"<!-- {NOTE} -->",
        "# Command reference",
        "",
        "`?word?` is optional. Methods, flags and sub-objects may be shortened to a unique prefix. Python has the same",
        "names in snake_case, and flags as keyword arguments. The shell's `help` shows the same text.",
        "",
        f"- **Types:** {_links(types)}",
        f"- **Items and sub-objects:** {_links(parts)}",
        f"- **Commands:** {_links(commands)}",
        "",
        "Every object has these methods:",
        "",
        *_table(("Method", "What it does"), UNIVERSAL.items()),
    ]
    for title, classes in (("Types", types), ("Items and sub-objects", parts)):
        lines += [f"## {title}", ""]
        for name, cls in sorted(classes.items()):
            lines += _type(name, cls)
    lines += ["## Commands", ""]
    for name, text in sorted(commands.items()):
        lines += [f"### {name}", "", *text]
    return "\n".join([*lines, "## Not built", "", _not_built(catalogue.NOT_BUILT.split()), ""])


def _final_classes(base: type) -> Iterator[type]:
    """Leaves out the bases that types share, and the binding's own classes."""
    for cls in base.__subclasses__():
        if not cls.__subclasses__() and not cls.__module__.startswith("pyjanus.tcl") and cls.__name__[0] != "_":
            yield cls
        yield from _final_classes(cls)


def _type(name: str, cls: type) -> list[str]:
    binding = BINDINGS[cls]
    lines = [f"### {name}", "", *([_text(inspect.cleandoc(cls.__doc__)), ""] if cls.__doc__ else [])]
    if signature := creation(binding):
        lines += _call(f"{name} name", signature)
    if binding.parts:
        lines += ["Sub-objects: " + ", ".join(f"`.{part}`" for part in binding.parts), ""]
    if binding.settings:
        lines += _table(("Setting", "Type", "Meaning"), setting_rows(binding))
    for method in binding.method_names():
        if method not in UNIVERSAL:
            lines += _call(method, binding.signature(method))
    if binding.not_built:
        lines += [f"Not built: {_not_built(binding.not_built)}", ""]
    return lines


def _call(name: str, signature: Signature) -> list[str]:
    rows = map(parameter_row, signature.parameters)
    arguments = [f"- `{word}` ({_text(kind)}){': ' * bool(doc)}{_text(doc)}" for word, kind, doc in rows]
    title = f"**`{f'{name} {signature.usage()}'.rstrip()}`** {_text(signature.doc)}".rstrip()
    return [title, *arguments, ""]


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [head, ["---"] * len(head), *([f"`{name}`", *map(_text, rest)] for name, *rest in rows)]
    return ["| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in row) + " |" for row in cells] + [
        ""
    ]


def _text(doc: str) -> str:
    """Plain text as Markdown. Indented lines are laid out by hand, so they become a block."""
    pieces = re.split(r"((?:^ .*\n?)+)", doc, flags=re.MULTILINE)
    pieces[::2] = [re.sub(r"(`.*?`)|[*<$_]", lambda match: match[1] or "\\" + match[0], text) for text in pieces[::2]]
    pieces[1::2] = [f"```text\n{block.rstrip()}\n```\n" for block in pieces[1::2]]
    return "".join(pieces).strip()


def _links(names: Iterable[str]) -> str:
    return ", ".join(f"[{name}](#{name.lower()})" for name in sorted(names))


def _not_built(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    check = parser.parse_args().check
    for name, text in {"pyjanus/__init__.pyi": stub(), "docs/reference.md": reference()}.items():
        if not check:
            (ROOT / name).write_text(text, encoding="utf-8")
        elif (ROOT / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is stale: run python docs/generate.py")


if __name__ == "__main__":
    main()
