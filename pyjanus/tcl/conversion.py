"""Between Tcl's words and Python's values: arguments by their annotation, results by their type."""

import math
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.files.lists import split_list
from pyjanus.objects.base import JanusObject, type_name
from pyjanus.objects.marks import Body, FromText
from pyjanus.tcl.callback import Callback
from pyjanus.tcl.script import Script

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry

_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


class Converter(NamedTuple):
    convert: Callable[[str, "Registry"], Any]
    label: str
    pure: bool = True
    """The same word always gives the same immutable value, so it can be remembered."""
    choices: tuple[str, ...] = ()
    object_type: type | None = None
    is_script: bool = False


def converter_for(annotation: Any) -> Converter:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _marked(annotation.__metadata__[-1]) or converter_for(arguments[0])
    if origin is Literal:
        return _choice(arguments)
    if origin in (typing.Union, types.UnionType):
        return _union(arguments)
    if (origin or annotation) in (list, tuple, Sequence, Iterable):
        element = converter_for(arguments[0]) if arguments else TEXT
        return _list(element, list if (origin or annotation) is list else tuple)
    if (origin or annotation) is os.PathLike:
        return FILE
    if origin is Callable:
        return Converter(lambda word, registry: Callback(word, registry) if word else None, "command", pure=False)
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if isinstance(origin or annotation, type):
        return _object(origin or annotation)
    raise JanusError(f"Tcl cannot pass an argument of type {annotation}")


def to_tcl(value: Any, registry: "Registry | None" = None) -> Any:
    """A string, an int or nested tuples of them, which tkinter turns into Tcl values without loss."""
    if type(value) is str or type(value) is int:
        return value
    if type(value) is list or type(value) is tuple:
        return tuple([item if type(item) is str else to_tcl(item, registry) for item in value])
    if value is None:
        return ""
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return _number(repr(float(value)))
    if isinstance(value, JanusObject) and registry is not None:
        return registry.name_of(value)
    if hasattr(value, "dtype"):
        return _array(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return to_tcl(list(value.items() if isinstance(value, Mapping) else value), registry)
    return str(value)


def _number(text: str) -> str:
    return text.removesuffix(".0")


def _array(array: Any) -> Any:
    if array.ndim > 1:
        return tuple(map(_array, array))
    if array.dtype.kind != "f":
        return to_tcl(array.tolist())
    # numpy prints a float32 with the fewest digits that read back as the same value.
    if array.ndim == 0:
        return _number(str(array))
    values = array if array.dtype.itemsize <= 4 else array.tolist()
    return (" ".join(map(str, values)) + " ").replace(".0 ", " ")[:-1]


def _integer(word: str, registry: "Registry") -> int:
    try:
        number = int(word)
    except ValueError:
        raise JanusError(f"expected an integer but got {quoted(word)}") from None
    if not -(2**63) <= number < 2**63:
        raise JanusError(f"{quoted(word)} is too large")
    return number


def _real(word: str, registry: "Registry") -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise JanusError(f"expected a number but got {quoted(word)}")
    return number


def _boolean(word: str, registry: "Registry") -> bool:
    if word.lower() not in _BOOLEANS:
        raise JanusError(f"expected 0 or 1 but got {quoted(word)}")
    return _BOOLEANS[word.lower()]


TEXT = Converter(lambda word, registry: word, "string")
FILE = Converter(lambda word, registry: os.path.expanduser(word), "file", pure=False)
_SCALARS: dict[Any, Converter] = {
    str: TEXT,
    Any: TEXT,
    int: Converter(_integer, "int"),
    float: Converter(_real, "float"),
    bool: Converter(_boolean, "bool", choices=("0", "1")),
}


def _marked(mark: Any) -> Converter | None:
    if isinstance(mark, Body):
        return Converter(lambda word, registry: Script.from_word(word, mark), "script|@file", False, is_script=True)
    if not isinstance(mark, FromText):
        return None

    def convert(word: str, registry: "Registry") -> Any:
        return registry.resolve(word) if mark.objects and registry.is_path(word) else mark.parse(word)

    return Converter(convert, mark.label, pure=False, object_type=JanusObject if mark.objects else None)


def _choice(values: tuple[Any, ...]) -> Converter:
    choices = {str(value): value for value in values}

    def convert(word: str, registry: "Registry") -> Any:
        if word not in choices:
            raise JanusError(
                f"expected one of {', '.join(choices)} but got {quoted(word)}{did_you_mean(word, choices)}"
            )
        return choices[word]

    return Converter(convert, "|".join(choices), choices=tuple(choices))


def _union(members: tuple[Any, ...]) -> Converter:
    """The first member that takes the word wins, but a string takes any word, so it comes last."""
    options = [converter_for(member) for member in members if member is not type(None)]
    options = [option for option in options if option is not TEXT or FILE not in options]
    options.sort(key=lambda option: option in (TEXT, FILE))
    empty_is_none = type(None) in members and options[0].object_type is not None

    def convert(word: str, registry: "Registry") -> Any:
        if empty_is_none and not word:
            return None
        problems = []
        for option in options:
            try:
                return option.convert(word, registry)
            except JanusError as error:
                problems.append(str(error))
        raise JanusError(problems[0])

    if len(options) == 1 and not empty_is_none:
        return options[0]
    label = "|".join(dict.fromkeys(option.label for option in options))
    return options[0]._replace(convert=convert, label=label, pure=all(option.pure for option in options))


def _list(element: Converter, container: Callable[[Any], Any]) -> Converter:
    def convert(word: str, registry: "Registry") -> Any:
        items = split_list(word)
        return container(items if element is TEXT else [element.convert(item, registry) for item in items])

    return Converter(convert, f"list of {element.label}", pure=False, object_type=element.object_type)


def _object(wanted: type) -> Converter:
    label = type_name(wanted)

    def convert(word: str, registry: "Registry") -> Any:
        found = registry.resolve(word)
        if not isinstance(found, wanted):
            raise JanusError(f"expected an object of type {label} but {word} has type {type_name(type(found))}")
        return found

    return Converter(convert, label, pure=False, object_type=wanted)
