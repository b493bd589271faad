"""Finding what a body changed in a worker's copies. All that an object pickles counts, but its declared `caches`."""

import copyreg
import functools
import pickle
import zlib
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

from pyjanus.errors import JanusError
from pyjanus.objects.base import Accumulator, JanusObject, declared
from pyjanus.parallel.body import lost_change
from pyjanus.parallel.snapshot import Contents, title_of


class Watch:
    """Remembers the copies as they were before the first item."""

    def __init__(self, contents: Contents) -> None:
        self._body, hosts, self._merged, objects = contents
        outer = self._body.outer()
        self._names = {id(each): title_of(each) for each in objects if isinstance(each, Accumulator)}
        self._accumulators = [each for each in objects if id(each) in self._names]
        known = set(map(id, outer.values()))
        self._hosted = [(host, name) for host in hosts for name, each in host.objects.items() if id(each) not in known]
        self._names |= {id(value): name for name, value in outer.items()}
        self._identities = {name: value for name, value in outer.items() if isinstance(value, JanusObject)}
        self._before = self._checksums()

    def check(self) -> None:
        """Call this once the merged accumulators are empty again."""
        body, outer = self._body, self._body.outer()
        for name, value in self._identities.items():
            if outer.get(name) is not value and (
                name not in body.scratch or any(value is each for each in self._merged)
            ):
                raise JanusError(f"the body destroys or replaces {name}; {lost_change(body, name)}")
        now = self._checksums()
        for name in self._before | now:
            if self._before.get(name) != now.get(name):
                raise self._explain(name)

    def _checksums(self) -> dict[str, int]:
        # A scratch object that is gone keeps its place, since the others' checksums refer to places.
        roots = [*(self._identities | dict(self._body.outer())).items()]
        scratch = self._body.scratch
        roots += [(name, host.objects[name] if name in scratch else host.now(name)) for host, name in self._hosted]
        known = {id(value) for _, value in roots}
        roots += [(title_of(each), each) for each in self._accumulators if id(each) not in known]
        return checksums(roots, scratch)

    def _explain(self, name: str) -> JanusError:
        merged = [self._names[id(each)] for each in self._merged]
        others = [each for each in self._accumulators if self._names[id(each)] not in (*merged, *self._body.scratch)]
        missing = [self._names[id(each)] for each in others if each.take_statistics() is not None]
        if name not in missing:
            return lost_change(self._body, name)
        wanted = self._body.spell("merge", merged + missing)
        return JanusError(f"the body accumulates into {' and '.join(missing)}, which would be lost; write {wanted}")


class _Checksum:
    value = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data, self.value)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType:
            return int, (hash(value),)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return int, (zlib.crc32(value.ravel().view("u1").data, zlib.crc32(f"{value.dtype}{value.shape}".encode())),)
        if isinstance(value, type):
            copyreg._slotnames(value)  # type: ignore[attr-defined]  # pickling an instance would add this to the class
        caches = _caches_of(value.__class__)
        return (
            super().reducer_override(value) if caches is None else _reduced(value, caches) if caches else NotImplemented
        )


def checksums(roots: list[tuple[str, Any]], ignored: Sequence[str]) -> dict[str, int]:
    """One for each name. Of those that differ from an earlier call's, the first has changed for certain."""
    checksum = _Checksum()
    pickler = _Pickler(checksum, pickle.HIGHEST_PROTOCOL)
    # Objects that the pickler takes as written already appear within others as mere references.
    apart = {
        id(value): value for name, value in roots if name in ignored or isinstance(value, JanusObject | Accumulator)
    }
    pickler.memo = {key: (index, value) for index, (key, value) in enumerate(apart.items())}
    found: dict[str, int] = {}
    for name, value in roots:
        if name not in ignored:
            checksum.value = found.get(name, 0)
            pickler.dump(
                _reduced(value, _caches_of(value.__class__) or frozenset())[2:] if id(value) in apart else value
            )
            found[name] = checksum.value
    return found


@functools.cache
def _caches_of(cls: type) -> frozenset[str] | None:
    """None for a class that knows nothing of them."""
    if not issubclass(cls, JanusObject) and not isinstance(getattr(cls, "caches", None), list):
        return None
    names = frozenset(declared(cls, "caches"))
    # The many small items of a set have nothing to leave out, and the pickler's own way with them is quicker.
    # Attributes that a loop takes out come back in another order, so theirs must be sorted.
    return names if names != {"name"} or declared(cls, "per_utterance") else frozenset()


def _reduced(value: Any, caches: frozenset[str]) -> tuple[Any, ...]:
    create, arguments, state, *rest = (*value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), None)[:5]
    if isinstance(state, Mapping):
        names = sorted(state.keys() - caches)
        state = " ".join(names), [state[name] for name in names]
    return create, arguments, state, *rest
