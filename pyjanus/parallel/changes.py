"""Finding what a body changed in a worker's copies, since such a change would be lost with them.

Only what an object shows is compared: its private attributes hold caches, which fill as it is used.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import Any

from pyjanus.errors import JanusError
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.sets import NamedSet
from pyjanus.parallel.body import LoopBody
from pyjanus.parallel.snapshot import Contents, title_of

MAX_COPIED_BYTES = 1 << 24
"""Of a larger array only a checksum is kept."""

_PLAIN = {str, bytes, int, bool, type(None)}
_REFILLING_METHODS = ("eval", "make")


class _Anything:
    def __eq__(self, other: object) -> bool:
        return True


_ANYTHING = _Anything()


class _TakeBack(Exception):
    pass


class Watch:
    """Remembers how the copies looked before the first item."""

    def __init__(self, contents: Contents) -> None:
        self._body, self._merged, others = contents
        outer, scratch = self._body.outer(), self._body.scratch
        self._names = {id(each): title_of(each) for each in (*self._merged, *others)}
        self._names |= {id(value): name for name, value in outer.items()}
        self._unmerged = [(each, _held_by(each)) for each in others if self._names[id(each)] not in scratch]
        self._unnamed = {self._names[id(each)]: each for each in (*self._merged, *others)}
        watched = self._unnamed | dict(outer)
        self._looks = {name: _look(value) for name, value in watched.items() if name not in scratch}
        for accumulator in self._merged:
            look = self._looks.get(self._names[id(accumulator)], {})
            # What is still 0, as a dimension is, comes from the first data, here and in the original alike.
            look.update({name: _ANYTHING for name, value in look.items() if type(value) is int and not value})

    @contextmanager
    def new_items(self) -> Iterator[list[list[str]]]:
        """Yield a list that is given the items that each merged set gains in the block, and remove those items.

        Statistics bring their classes with them. Left here, these would make a chunk depend on those before it.
        """
        gained: list[list[str]] = []
        sizes = [len(_items(each)) for each in self._merged]
        with suppress(_TakeBack), items_taken_back_on_failure(self._merged):
            yield gained
            gained += [list(_items(each)[size:]) for each, size in zip(self._merged, sizes, strict=True)]
            raise _TakeBack

    def check(self) -> None:
        """Call this once the merged accumulators are empty again."""
        if missing := [self._names[id(each)] for each, before in self._unmerged if _held_by(each) != before]:
            wanted = self._body.spell("merge", [self._names[id(each)] for each in self._merged] + missing)
            raise JanusError(f"the body accumulates into {' and '.join(missing)}, which would be lost; write {wanted}")
        watched = self._unnamed | dict(self._body.outer())
        for name, before in self._looks.items():
            if before != _look(watched.get(name)):
                raise lost_change(self._body, name)


def lost_change(body: LoopBody, name: str) -> JanusError:
    return JanusError(
        f"the body changes {name}, but each worker has its own copy, so the change would be lost; do that before the"
        f" loop, or after it from the bodies' results, or write {body.spell('scratch', [*body.scratch, name])} if"
        " nothing needs the change"
    )


@contextmanager
def items_taken_back_on_failure(objects: Iterable[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for each in objects:
            if isinstance(each, NamedSet):
                stack.enter_context(each.all_or_nothing())
        yield


def is_scratch(value: JanusObject) -> bool:
    """Whether an object is filled anew for each utterance. A class can say so itself, in `is_scratch`."""
    return getattr(value, "is_scratch", any(hasattr(value, method) for method in _REFILLING_METHODS))


def _items(value: Any) -> Sequence[str]:
    return value.names if isinstance(value, NamedSet) else ()


def _look(value: Any) -> dict[str, Any]:
    """A table that compares equal for as long as the value stays as it is."""
    if isinstance(value, ModuleType | type) or (isinstance(value, JanusObject) and is_scratch(value)):
        return {}
    shown = {name: part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    if not isinstance(value, JanusObject | Accumulator):
        return _frozen(shown) | {"": _frozen(value)}
    # A list of sub-objects grows on demand.
    look = {
        name: _frozen(part)
        for name, part in shown.items()
        if name not in getattr(value, "parts", ()) or not isinstance(part, list)
    }
    if isinstance(value, Accumulator):
        look |= {name: _storage(part) for name, part in shown.items() if look.get(name) is None and _is_helper(part)}
    return look | {"": (list(_items(value)), len(value) if isinstance(value, Mapping) else 0)}


def _is_helper(value: Any) -> bool:
    return hasattr(value, "__dict__") and not isinstance(value, JanusObject | Accumulator) and not callable(value)


def _storage(helper: Any) -> dict[str, Any]:
    """Of a plain object that holds a trainer's model, everything but the caches that are still empty."""
    return {name: _ANYTHING if part is None else _frozen(part) for name, part in vars(helper).items()}


def _held_by(accumulator: Accumulator) -> Any:
    statistics = accumulator.take_statistics()
    if statistics is not None:
        accumulator.add_statistics(statistics)
    return _frozen(statistics)


def _frozen(value: Any, inside: tuple[int, ...] = ()) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        return value.hex()  # a NaN differs from itself
    if id(value) in inside or callable(value):
        return None
    if hasattr(value, "__array__"):
        array = value.__array__()
        return array.shape, array.tobytes() if array.nbytes < MAX_COPIED_BYTES else zlib.crc32(array.ravel().data)
    if isinstance(value, JanusObject | Accumulator):
        return None
    inside += (id(value),)
    if isinstance(value, Mapping):
        return {key: _frozen(item, inside) for key, item in value.items()}
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, Sequence):
        return list(value) if _PLAIN.issuperset(map(type, value)) else [_frozen(item, inside) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return [_frozen(getattr(value, name), inside) for name in value.__dataclass_fields__]
    return None
