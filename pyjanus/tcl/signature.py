"""A Python signature as a Tcl one: positionals, then keyword-only parameters as `-flag value` pairs."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.objects.marks import janus_spelling
from pyjanus.tcl.conversion import Converter, converter_for

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry

REQUIRED = inspect.Parameter.empty
_FLAG = re.compile(r"-[A-Za-z]\w*\Z")


class Parameter(NamedTuple):
    name: str
    """As Tcl spells it, with the dash of a flag."""
    python_name: str
    converter: Converter
    default: Any
    doc: str

    def convert(self, word: str, registry: "Registry") -> Any:
        try:
            return self.converter.convert(word, registry)
        except JanusError as error:
            raise JanusError(f"{self.name}: {error}") from None


def select(word: str, names: Collection[str], noun: str, not_built: Collection[str] = ()) -> str:
    """The name that a word is, or is a unique prefix of."""
    if word in names:
        return word
    if word in not_built:
        raise JanusError(f"Janus's {noun} {word} is not built in pyjanus")
    matches = sorted(name for name in names if name.startswith(word)) if word.strip("-") else []
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise JanusError(f"{noun} {quoted(word)} is ambiguous: {', '.join(matches)}")
    hint = did_you_mean(word, names) or (f"; there are: {', '.join(sorted(names))}" if names else "; there are none")
    raise JanusError(f"no {noun} {quoted(word)}{hint}")


def resolve_annotation(annotation: Any, function: Callable[..., Any]) -> Any:
    """An annotation that was written in quotes is source code of the function's module."""
    if isinstance(annotation, str):
        return eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
    return annotation


class Signature:
    def __init__(self, function: Callable[..., Any], skip: int) -> None:
        """`skip` leading parameters are not Tcl's to give: `self`, or the interpreter."""
        doc = inspect.getdoc(function) or ""
        if doc == object.__init__.__doc__:  # what a constructor without a docstring inherits
            doc = ""
        self.positionals: list[Parameter] = []
        self.rest: Parameter | None = None
        self.flags: dict[str, Parameter] = {}
        for name, source in list(inspect.signature(function).parameters.items())[skip:]:
            if source.kind is source.VAR_KEYWORD or name.startswith("_"):
                continue
            described = re.search(rf"^{name}: (.*(?:\n .*)*)\n?", doc, re.MULTILINE)
            doc = doc.replace(described[0], "") if described else doc
            is_flag = source.kind is source.KEYWORD_ONLY
            parameter = Parameter(
                "-" * is_flag + janus_spelling(name),
                name,
                converter_for(self._type_of(source, function)),
                source.default,
                " ".join(described[1].split()) if described else "",
            )
            if is_flag:
                self.flags[parameter.name] = parameter
            elif source.kind is source.VAR_POSITIONAL:
                self.rest = parameter
            else:
                self.positionals.append(parameter)
        self.doc = doc.strip()
        self.required_n = sum(parameter.default is REQUIRED for parameter in self.positionals)
        self._required_flags = [flag for flag in self.flags.values() if flag.default is REQUIRED]

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.positionals, *([self.rest] if self.rest else []), *self.flags.values()]

    def usage(self) -> str:
        words = [each.name if each.default is REQUIRED else f"?{each.name}?" for each in self.positionals]
        words += [f"?{self.rest.name} ...?"] if self.rest else []
        for flag in self.flags.values():
            pair = f"{flag.name} {flag.converter.label}"
            words.append(pair if flag.default is REQUIRED else f"?{pair}?")
        return " ".join(words)

    def parse(
        self, words: Sequence[str], registry: "Registry", not_built: Collection[str] = ()
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments and the keyword arguments."""
        positionals, flags = self.parameters_for(words, not_built)
        arguments = [parameter.convert(word, registry) for parameter, word in zip(positionals, words, strict=False)]
        values = zip(flags, words[len(positionals) + 1 :: 2], strict=True)
        return arguments, {flag.python_name: flag.convert(word, registry) for flag, word in values}

    def parameters_for(
        self, words: Sequence[str], not_built: Collection[str] = ()
    ) -> tuple[list[Parameter], list[Parameter]]:
        """The parameter of each leading word, and the flag of each pair after those."""
        count = self.required_n
        while count < len(words) and not ((self.flags or not self.rest) and _FLAG.match(words[count])):
            count += 1
        positionals = self.positionals[:count]
        if self.rest:
            positionals += [self.rest] * (count - len(positionals))
        if len(words) < count or len(positionals) < count:
            raise self._wrong_arguments()
        flags = []
        for word in words[count::2]:
            if not word.startswith("-"):
                raise self._wrong_arguments()
            flags.append(self.flags[select(word, self.flags, "flag", not_built)])
        if (len(words) - count) % 2:
            raise JanusError(f"{flags[-1].name} needs a value ({flags[-1].converter.label})")
        for flag in self._required_flags:
            if flag not in flags:
                raise JanusError(f"{flag.name} is required")
        return positionals, flags

    def _wrong_arguments(self) -> JanusError:
        return JanusError(f"wrong arguments: expected {self.usage() or 'none'}")

    @staticmethod
    def _type_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
        if parameter.annotation is not REQUIRED:
            return resolve_annotation(parameter.annotation, function)
        return type(parameter.default) if isinstance(parameter.default, int | float) else str


@functools.lru_cache(maxsize=4096)
def signature_of(function: Callable[..., Any], skip: int = 1) -> Signature:
    return Signature(function, skip)
