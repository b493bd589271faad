"""The utterances that passes have left out, each for a fault of its own."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pyjanus.errors import JanusError, UtteranceError, is_fault_of_utterance, log
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import read_lines
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option

Item = TypeVar("Item")
Result = TypeVar("Result")


class Skipped(NamedTuple):
    """Stands in for the result of an item that had a fault of its own."""

    item: str
    reason: str


def skip_utterance(reason: str) -> None:
    """Fail with a fault of the current utterance, which a loop with -skip reports and passes over."""
    raise UtteranceError(reason)


def where_possible(items: Iterable[Item], work: Callable[[Item], Result]) -> dict[Item, Result]:
    """The result for each item that has no fault of its own. For work ahead of a pass that will report the others."""
    results = {}
    for item in items:
        try:
            results[item] = work(item)
        except (JanusError, OSError) as error:
            if not is_fault_of_utterance(error):
                raise
    return results


class SkipList(JanusObject, Mapping[str, str]):
    """Lets a parallel loop skip an utterance whose own data is at fault. Each is reported once, with its reason."""

    most = Option(0.5, "a loop fails if it skips more than this share of its items", low=0, high=1)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, file: FilePath | None = None) -> None:
        """file: lists them, one a line; those that it has already are not reported again"""
        self._file = file and os.path.abspath(file)
        lines = read_lines(file, comments=(), may_be_empty=True) if file and os.path.exists(file) else ()
        self._reasons = {item: reason for _, line in lines for item, _, reason in [line.partition(" ")]}

    @property
    @option
    def item_n(self) -> int:
        """number of utterances"""
        return len(self)

    def puts(self) -> list[tuple[str, str]]:
        """Return {utterance reason} for each."""
        return list(self.items())

    @command
    def clear(self) -> None:
        """Forget them all, and delete the file."""
        self._reasons = {}
        if self._file and os.path.exists(self._file):
            os.unlink(self._file)

    def sift(self, results: Sequence[Any]) -> list[Any]:
        """Note a loop's skipped items, and return the results of the others."""
        skipped = [each for each in results if isinstance(each, Skipped)]
        new = {item: " ".join(reason.split()) for item, reason in skipped if item not in self}
        for item, reason in new.items():
            log.warning("skipped %s: %s", item, reason)
        # So many point to a fault of the setup. Listed, they would be left out after it is mended.
        if len(skipped) > self.most * len(results):
            raise JanusError(
                f"only {len(results) - len(skipped)} of {len(results)} utterances could be used; the first of the"
                f" others is {skipped[0].item}: {skipped[0].reason}"
            )
        self._reasons |= new
        if new and self._file:
            write_lines(self._file, [f"{item} {reason}" for item, reason in sorted(self.items())])
        return [each for each in results if not isinstance(each, Skipped)]

    def summary(self) -> str:
        return f"{len(self)} utterances"

    def __getitem__(self, item: str) -> str:
        return self._reasons[item]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reasons)

    def __len__(self) -> int:
        return len(self._reasons)
