"""The body and all that it uses as one pickle, which also lists the objects that are in it."""

import io
import marshal
import pickle
import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

import cloudpickle

from pyjanus.errors import JanusError, explain
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.sets import collector_paused
from pyjanus.parallel.body import UNDECLARED_CODE, Host, Hosted, LoopBody

_classes: dict[int, type] = {}
_OUR_PACKAGES = sys.stdlib_module_names | {"pyjanus", "numpy", "scipy", "cloudpickle"}
"""Those whose classes and functions are in the pickles of pyjanus's own objects."""


class Contents(NamedTuple):
    body: LoopBody
    hosts: list[Host]
    merged: list[Accumulator]
    objects: list[Any]
    """Every JanusObject and accumulator, in the same order for the original and its copies."""


class _Pickler(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO, stays_here: bool, body: LoopBody) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.objects: list[Any] = []
        self.hosts, self._stays_here, self._independent = body.hosts(), stays_here, body.independent

    def reducer_override(self, value: Any) -> Any:
        kinds = type(value).__mro__  # isinstance is slow for an abstract class, and this runs for every object
        if JanusObject in kinds or Accumulator in kinds:
            self.objects.append(value)
            return NotImplemented
        if Hosted in kinds:
            value.add_host(self.hosts)
        if type(value) is CodeType:
            return marshal.loads, (marshal.dumps(value),)  # cloudpickle drops the file's name, which a trace needs
        if callable(value) and not self._independent:
            module = str(getattr(value, "__module__", "builtins"))
            if module.partition(".")[0] not in _OUR_PACKAGES:
                raise JanusError(UNDECLARED_CODE.format(getattr(value, "__name__", type(value).__name__)))
        if self._stays_here and isinstance(value, type):
            # Loading a copy of a script's class here would replace the methods of the original.
            _classes[id(value)] = value
            return _class_at, (id(value),)
        return super().reducer_override(value)


def _class_at(address: int) -> type:
    return _classes[address]


def pack(body: LoopBody, merged: Sequence[Accumulator], *, stays_here: bool) -> tuple[bytes, list[Any]]:
    """The pickle, and the originals of its objects."""
    stream = io.BytesIO()
    pickler = _Pickler(stream, stays_here, body)
    try:
        pickler.dump(body)
        known = set(map(id, pickler.objects))
        pickler.dump(list(pickler.hosts.values()))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        values = ChainMap(dict(body.outer()), *[host.objects for host in pickler.hosts.values()])
        raise JanusError(f"{_culprit(values, error)} cannot be copied to the workers: {explain(error)}") from error
    for accumulator in merged:
        if id(accumulator) not in known:
            raise JanusError(
                f"{title_of(accumulator)} is to be merged, but the body does not refer to it; it must be a variable"
                " that the function uses, or an argument given with functools.partial"
            )
    pickler.dump((list(merged), pickler.objects[:]))
    return stream.getvalue(), pickler.objects


def unpack(snapshot: bytes) -> Contents:
    unpickler = pickle.Unpickler(io.BytesIO(snapshot))
    with collector_paused():
        return Contents(unpickler.load(), unpickler.load(), *unpickler.load())


def title_of(value: Any) -> str:
    return getattr(value, "name", "") or f"the {type(value).__name__}"


def _culprit(values: Mapping[str, Any], error: Exception) -> str:
    for name, value in values.items():
        try:
            cloudpickle.dumps(value)
        except Exception as same:
            if str(same) == str(error):
                return name
    return "something that the body uses"
