"""Telling whether a front end would still compute what it did before, in this process or another."""

import functools
import hashlib
import inspect
import sys
import weakref
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pyjanus import __version__
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.script_state import ScriptState, is_script
from pyjanus.matrices.arrays import ArrayObject

_LIBRARIES = sys.stdlib_module_names | {"pyjanus"}
_OPAQUE_PACKAGES = _LIBRARIES - {"argparse", "types"}
"""Their objects, such as loggers and open files, are not settings; a Namespace is."""


def digest(value: Any) -> str:
    """Of nested tuples and lists of text, numbers and bytes."""
    return hashlib.blake2b(repr(value).encode(errors="backslashreplace"), digest_size=16).hexdigest()


class FrontEndPrint:
    """Digests of what a set's eval depends on, beside the record. Unchanged state costs a comparison, not a hash."""

    def __init__(self, feature_set: FeatureSet) -> None:
        self.feature_set = feature_set
        self._state: Any = None
        self._digest = ""
        self._scripts = ScriptState(feature_set)
        self._outside: dict[str, list[tuple[weakref.ref[ArrayObject], Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return FrontEndPrint, (self.feature_set,)

    def current(self) -> str:
        """Of the description, the access step, the settings and the stored features."""
        features = self.feature_set
        stored = [
            (name, features[name].sampling_rate, features[name].shift, _contents(array))
            for name, array in sorted(features.stored_matrices().items())
        ]
        steps = [
            self._scripts.of(step) if is_script(step) else _state_of(step, {id(features): features})
            for step in (features.description, features.access_step, features.user_methods or None)
        ]
        state = __version__, float(features.sampling_rate), float(features.frame_shift), steps, stored
        if state != self._state:
            self._state, self._digest = state, digest(state)
        return self._digest

    def forget_commands(self) -> None:
        """After a failed eval, since a proc that was missing may now be defined."""
        self._scripts.not_procs.clear()

    def learn_outside(self) -> str:
        """After an eval: of the matrices and vectors outside the set that it used. Empty if there are none."""
        features = self.feature_set
        own = {id(feature.data) for feature in features.values()}
        references = [weakref.ref(used) for used in features.arrays_used if id(used) not in own]
        features.arrays_used = []  # those that only the description made and held now die
        found = [(reference, _contents(used)) for reference in references if (used := reference()) is not None]
        if not found:
            return ""
        key = digest([contents for _, contents in found])
        self._outside[key] = found
        return key

    def outside_unchanged(self, key: str) -> bool:
        """Only an eval in this process shows which objects a description uses, so until then the answer is no."""
        if key in self._outside and any(_contents(used()) != before for used, before in self._outside[key]):
            del self._outside[key]
        return not key or key in self._outside


def _contents(values: Any) -> Any:
    if values is None:
        return None
    array = values.array if isinstance(values, ArrayObject) else values
    return array.shape, array.dtype.str, array.tobytes(), getattr(values, "count", 0.0)


def _state_of(value: Any, seen: dict[int, Any]) -> Any:
    """For a function: its code, with the data and the user's other functions that it names."""
    if value is None or isinstance(value, (str, bytes, int, float)):
        return value
    if isinstance(value, (np.ndarray, np.generic, ArrayObject)):
        return _contents(value)
    if id(value) in seen:
        return "..."
    seen[id(value)] = value  # held, so that no later temporary has the same id
    if isinstance(value, (set, frozenset)):
        return sorted(repr(_state_of(item, seen)) for item in value)
    return [_state_of(part, seen) for part in _parts(value)]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        yield from value
    elif isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif is_script(value):
        yield value.text
    elif inspect.ismethod(value):
        yield from (value.__func__, value.__self__)
    elif inspect.isfunction(value):
        code, names = _code_facts(value.__code__)
        yield from (code, value.__defaults__, value.__kwdefaults__)
        yield from (cell.cell_contents for cell in value.__closure__ or ())
        yield from _named_in(value.__globals__, names)
    elif hasattr(value, "__fspath__"):
        yield value.__fspath__()
    elif inspect.ismodule(value) or isinstance(value, type) or inspect.isroutine(value):
        yield value.__name__
    else:
        yield type(value).__name__
        if type(value).__module__.partition(".")[0] not in _OPAQUE_PACKAGES:
            yield from (getattr(value, "__dict__", None), type(value).__call__ if callable(value) else None)


def _named_in(namespace: Mapping[str, Any], names: tuple[str, ...], inside: tuple[int, ...] = ()) -> Iterator[Any]:
    """Code lists the names of globals and of attributes alike, so those that it has also lead to `config.GAIN`."""
    for name in names:
        value = namespace.get(name)
        if isinstance(value, (FunctionType, ModuleType, type)) and _is_library(value):
            yield getattr(value, "__module__", ""), value.__name__
        elif isinstance(value, (ModuleType, type)) and id(value) not in inside:
            yield value.__name__
            for owner in value.__mro__ if isinstance(value, type) else (value,):
                if not _is_library(owner):
                    yield from _named_in(vars(owner), (*names, "__init__", "__call__"), (*inside, id(value)))
        else:
            yield value


def _is_library(value: FunctionType | ModuleType | type) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    file = value.__code__.co_filename if isinstance(value, FunctionType) else _file_of(module)
    return module.partition(".")[0] in _LIBRARIES or "site-packages" in file or "dist-packages" in file


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


@functools.lru_cache(maxsize=256)
def _code_facts(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """A digest that leaves out the file and the line, and the names that the code and its inner functions use."""
    inner = [_code_facts(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    constants = [
        sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
        for constant in code.co_consts
        if not isinstance(constant, CodeType)
    ]
    names = (*code.co_names, *(name for _, more in inner for name in more))
    return digest((code.co_code, constants, inner, names)), names
