"""The per-utterance attributes of objects such as a FeatureSet, an HMM and a Path, in a parallel loop.

They follow the rule for variables: an item may use the value from before the loop, or set one and then use it, and
what some item uses without setting it, none may set. After the loop they have their last values, as with foreach.
"""

import io
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import cloudpickle

from pyjanus.errors import JanusError, refused
from pyjanus.objects.base import declared
from pyjanus.parallel.snapshot import title_of

Attribute = tuple[int, str]
"""An object's place among those of the snapshot, and the name."""


OUTER_VALUES = "_outer_values"
"""An instance's function that gives its per-utterance attributes from before the loop."""
_NO_DEFAULT = object()


class _PerUtterance:
    """On a class, it is reached only when the instance lacks the attribute, as it does at the start of an item.

    It slows every use of the attribute a little, so a class gets it only when a loop has one of its objects.
    """

    def __init__(self, name: str, default: Any) -> None:
        self._name, self._default = name, default

    def __get__(self, instance: Any, owner: type) -> Any:
        read = getattr(instance, "__dict__", {}).get(OUTER_VALUES)
        value = read(self._name, self._default) if read else self._default
        if value is _NO_DEFAULT:
            raise AttributeError(self._name)
        return value


class Usage(NamedTuple):
    read: set[Attribute]
    written: set[Attribute]
    last_values: bytes


class InWorker:
    """Takes the attributes out of their objects before each item, so that reading and setting them can be seen."""

    def __init__(self, objects: Sequence[Any]) -> None:
        self._objects, self._places = objects, {id(each): place for place, each in enumerate(objects)}
        names = {cls: declared(cls, "per_utterance") for cls in set(map(type, objects))}
        for cls, own in names.items():
            for name in own:
                setattr(cls, name, _PerUtterance(name, getattr(cls, name, _NO_DEFAULT)))
        self._names = {place: names[type(each)] for place, each in enumerate(objects) if names[type(each)]}
        for place, own in self._names.items():  # in a loop within a loop, the outer one has taken them out
            if read := vars(objects[place]).pop(OUTER_VALUES, None):
                found = {name: value for name in own if (value := read(name, _NO_DEFAULT)) is not _NO_DEFAULT}
                vars(objects[place]).update(found | vars(objects[place]))

    def begin(self) -> None:
        self._read: set[Attribute] = set()
        self._last: dict[int, dict[str, Any]] = {place: {} for place in self._names}
        self._outer = {place: self._take(place) for place in self._names}
        for place in self._names:
            vars(self._objects[place])[OUTER_VALUES] = _Reader(self, place)

    def item_done(self) -> None:
        for place, last in self._last.items():
            last |= self._take(place)

    def end(self) -> Usage:
        """Put the objects back as they were."""
        states = {}
        for place, last in self._last.items():
            each, outer = self._objects[place], self._outer[place]
            del vars(each)[OUTER_VALUES]
            vars(each).update(outer | last)
            if last:
                states[place] = {name: value for name, value in each.__getstate__().items() if name in last}
            self._take(place)
            _set_state(each, outer)
        stream = io.BytesIO()
        _Pickler(stream, self._places).dump(states)
        return Usage(
            self._read, {(place, name) for place, last in self._last.items() for name in last}, stream.getvalue()
        )

    def outer_value(self, place: int, name: str, default: Any) -> Any:
        if name in self._last[place]:
            raise _carried(self._objects[place])
        self._read.add((place, name))
        return self._outer[place].get(name, default)

    def unwritten_values(self, place: int) -> dict[str, Any]:
        outer = self._outer[place].items()
        return {name: value for name, value in outer if name not in self._last[place] and type(value) is not memoryview}

    def _take(self, place: int) -> dict[str, Any]:
        state = vars(self._objects[place])
        return {name: state.pop(name) for name in self._names[place] if name in state}


class InCaller:
    def __init__(self, objects: Sequence[Any]) -> None:
        self._objects = objects
        self._read: set[Attribute] = set()
        self._written: set[Attribute] = set()
        self._states: dict[int, dict[str, Any]] = {}

    def receive(self, usage: Usage) -> None:
        self._read |= usage.read
        self._written |= usage.written
        for place, _ in self._read & self._written:
            raise _carried(self._objects[place])
        for place, state in _Unpickler(io.BytesIO(usage.last_values), self._objects).load().items():
            self._states.setdefault(place, {}).update(state)

    def finish(self) -> None:
        for place, state in self._states.items():
            _set_state(self._objects[place], state)


class _Reader(NamedTuple):
    watcher: InWorker
    place: int

    def __call__(self, name: str, default: Any) -> Any:
        return self.watcher.outer_value(self.place, name, default)

    def __reduce__(self) -> Any:
        """A copy that the body makes, as for a loop of its own, can still read the values from before this loop."""
        values = self.watcher.unwritten_values(self.place)
        return getattr, (values, "get")


class _Pickler(cloudpickle.Pickler):
    """Objects of the snapshot stand for their originals."""

    def __init__(self, stream: io.BytesIO, places: dict[int, int]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._places = places

    def persistent_id(self, value: Any) -> int | None:
        return self._places.get(id(value))


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, objects: Sequence[Any]) -> None:
        super().__init__(stream)
        self._objects = objects

    def persistent_load(self, place: int) -> Any:
        return self._objects[place]


def _set_state(target: Any, state: dict[str, Any]) -> None:
    getattr(target, "__setstate__", vars(target).update)(state)


def _carried(target: Any) -> JanusError:
    return refused(
        f"the body uses what another item left in {title_of(target)}, but each worker has its own copy; fill it in"
        " every item before using it, or give the body an object of its own"
    )
