"""A script's command line, from a table that has one row for each flag: its name, kind, default and help."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.files.lists import quote

_KINDS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "count": ("a whole number from 1", lambda word: int(word) >= 1),
    "int": ("a whole number from 0", lambda word: int(word) >= 0),
    "float": ("a number", lambda word: math.isfinite(float(word))),
    "bool": ("0 or 1", lambda word: word in ("0", "1")),
    "text": ("text", bool),
}


class Flag(NamedTuple):
    name: str
    kind: str
    default: str
    help: str

    def checked(self, word: str) -> str:
        """In one spelling, since Tcl 8 reads 010 as octal, and equal values must give equal checksums."""
        expected, is_right = _KINDS[self.kind]
        try:
            if is_right(word):
                return {"count": _whole, "int": _whole, "float": _real}.get(self.kind, str)(word)
        except ValueError:
            pass
        raise JanusError(f"{self.name}: expected {expected}, not {quoted(word)}")


def read_flags(words: Sequence[str], table: Sequence[str]) -> list[str]:
    """Return each flag's name, without its dash, and its value, for array set. The other words are under "arguments".

    words: the command line, as in $argv
    table: four elements for each flag: its name, its kind (count, int, float, bool or text), its default and its help
    """
    flags = {flag.name: flag for flag in _rows(table)}
    values, arguments = {name: flag.default and flag.checked(flag.default) for name, flag in flags.items()}, []
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-"):
            arguments.append(word)
        elif word not in flags:
            raise JanusError(f"there is no flag {quoted(word)}{did_you_mean(word, flags)}; -help lists them")
        elif (value := next(remaining, None)) is None:
            raise JanusError(f"{word} needs a value")
        else:
            values[word] = flags[word].checked(value)
    pairs = [each for name, value in values.items() for each in (name.removeprefix("-"), value)]
    return [*pairs, "arguments", " ".join(map(quote, arguments))]


def describe_flags(table: Sequence[str]) -> str:
    """Return a line of help for each flag.

    table: as for readFlags
    """
    return "\n".join(
        f"  {f'{flag.name} {flag.kind}':<22} {flag.help}" + (f" (default: {flag.default})" if flag.default else "")
        for flag in _rows(table)
    )


def _rows(table: Sequence[str]) -> list[Flag]:
    if len(table) % 4 or not _KINDS.keys() >= set(table[1::4]):
        raise JanusError(f"each flag of the table needs a name, a kind ({', '.join(_KINDS)}), a default and help")
    return [Flag(*table[start : start + 4]) for start in range(0, len(table), 4)]


def _whole(word: str) -> str:
    return str(int(word))


def _real(word: str) -> str:
    return repr(float(word))
