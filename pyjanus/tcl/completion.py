"""Tab completion, from the same signatures that parse a call. Nothing that was typed is ever evaluated."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from pyjanus.errors import JanusError
from pyjanus.tcl.binder import BINDINGS, UNIVERSAL, Binding
from pyjanus.tcl.interpreter import Interpreter
from pyjanus.tcl.paths import part_names
from pyjanus.tcl.signature import Parameter, Signature

MAX_CHOICES = 2000

_TOKEN = re.compile(r"\\.?|[][{};\n]|[ \t]+|[^][{};\n \t\\]+", re.DOTALL)
_NEEDS_BACKSLASH = re.compile(r'[][{}$;"\\ \t]')
_VARIABLE = re.compile(r"\$(\w+)")


class JanusCompleter(Completer):
    def __init__(self, janus: Interpreter) -> None:
        self._janus = janus

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        words = _current_command(document.text_before_cursor)
        typed = words[-1].removeprefix('"')
        for ending in self.endings([*words[:-1], typed]):
            shown = re.split(r"[/:](?=.)", _plain(typed) + ending)[-1]
            yield Completion(_NEEDS_BACKSLASH.sub(r"\\\g<0>", ending), display=shown)

    def endings(self, words: list[str]) -> list[str]:
        """What can follow the last word of a command."""
        if match := re.search(r"(?<!\\)\$(\w*)\Z", words[-1]):
            word, choices = match[1], self._janus.engine.call_list("info", "globals")
        else:
            *before, word = [self._meaning(word) for word in words]
            choices = []
            with suppress(JanusError, OSError):
                choices = list(self._choices(before, word))
        return sorted({choice[len(word) :] for choice in choices if choice.startswith(word)})[:MAX_CHOICES]

    def _meaning(self, word: str) -> str:
        """A word without its backslashes, and with the value of a variable that it starts with."""
        match = _VARIABLE.match(word)
        if match and self._janus.call("info", "exists", match[1]) == "1":
            with suppress(JanusError):  # an array
                return self._janus.call("set", match[1]) + _plain(word[match.end() :])
        return _plain(word)

    def _choices(self, before: list[str], word: str) -> Iterable[str]:
        janus = self._janus
        if not before:
            names = janus.engine.call_list("info", "commands")
            return [*(name for name in names if name.isidentifier()), *self._paths(word)]
        first, *arguments = before
        if first == "help":
            return self._binding(arguments[0]).method_names() if arguments else self._choices([], word)
        if first in janus.functions:
            return self._arguments(janus.signature(first), arguments, word)
        if first.startswith("[") or (first not in janus.types and janus.registry.is_path(first)):
            return self._call(self._binding(first), arguments, word)
        if first not in janus.types:
            return [*_files(word), *(self._paths(word) if word else ())]
        binding = self._binding(first)
        if arguments and arguments[0] != "configure":
            return self._arguments(binding.constructor(), arguments[1:], word)
        return self._call(binding, arguments, word) if arguments else ["-help", "configure"] * bool(word)

    def _binding(self, word: str) -> Binding:
        """Of a type, an access path, or a creation in brackets."""
        name = word.removeprefix("[")
        return BINDINGS[self._janus.types[name] if name in self._janus.types else type(self._janus[word])]

    def _call(self, binding: Binding, words: list[str], word: str) -> Iterable[str]:
        if not words:
            return ["-help"] if word.startswith("-") else binding.method_names()
        method = binding.method_name(words[0])
        if method == "configure":
            return binding.settings if len(words) % 2 else self._values(binding.setting(words[-1]).parameter, word)
        return () if method in UNIVERSAL else self._arguments(binding.signature(method), words[1:], word)

    def _arguments(self, signature: Signature, words: list[str], word: str) -> Iterable[str]:
        if words and words[-1] in signature.flags:
            return self._values(signature.flags[words[-1]], word)
        parameter = signature.positionals[len(words)] if len(words) < len(signature.positionals) else signature.rest
        if parameter is None or word.startswith("-") or any(each in signature.flags for each in words):
            return [flag for flag in signature.flags if flag not in words] + ["-help"] * (not words)
        return self._values(parameter, word)

    def _values(self, parameter: Parameter, word: str) -> Iterable[str]:
        converter = parameter.converter
        if converter.choices:
            return converter.choices
        if word.startswith("@"):
            return ["@" + name for name in _files(word[1:])]
        if converter.object_type:
            fitting = [name for name, each in self._janus.items() if isinstance(each, converter.object_type)]
            return [name for name in fitting if name.startswith(word)] or self._paths(word)
        return _files(word) if "file" in converter.label or "/" in word else ()

    def _paths(self, word: str) -> list[str]:
        """Objects, and what follows any colon or dot of the word. Names may have colons and dots of their own."""
        choices = list(self._janus)
        for separator in re.finditer("[.:]", word):
            with suppress(JanusError):
                owner = self._janus[word[: separator.start()]]
                choices += [word[: separator.end()] + name for name in _inside(owner, separator[0])]
        return choices


def _inside(owner: Any, separator: str) -> Iterable[str]:
    if separator == ".":
        return [re.sub(r"\(.*", "(", name) for name in part_names(owner)]
    return owner if isinstance(owner, Mapping) else ()


def _files(word: str) -> list[str]:
    start = os.path.expanduser(word) if "/" in word else word
    return [word + name[len(start) :] + "/" * os.path.isdir(name) for name in glob.glob(glob.escape(start) + "*")]


def _plain(word: str) -> str:
    return re.sub(r"\\(.?)", r"\1", word)


def _current_command(text: str) -> list[str]:
    """The words of the innermost command that is still open. One in brackets stands as "[" and its first word."""
    levels = [[""]]
    for token in _TOKEN.findall(text):
        words = levels[-1]
        if token in "[{":
            levels.append([""])
        elif token in "]}" and len(levels) > 1:
            inner = levels.pop()[0]
            levels[-1][-1] += "[" + inner if token == "]" else "{}"
        elif token in ";\n":
            levels[-1] = [""]
        elif token.isspace() or token == "\\\n":
            words += [""] * bool(words[-1])
        else:
            words[-1] += token
    return levels[-1]
