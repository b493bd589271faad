"""Praat's TextGrid, in its long and its short text form.

Both are one sequence of numbers and quoted strings. As in Praat, the words between them (`xmin =`, `item [1]:`) mean
nothing, so a writer may spell and lay them out as it likes.
"""

import codecs
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.compression import open_binary
from pyjanus.files.text import read_text

# A quote inside a string is doubled. Some writers forget that, so only a quote before a blank ends a string.
_TOKEN = re.compile(
    r'(?P<string>"(?:[^"]++|""|"(?=[^\s!]))*+")'
    r"|(?P<number>[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)(?![^\s!])"
    r'|!.*|\[[^][\n]*\]|[^\s="!]+'
)


class IntervalTier(NamedTuple):
    name: str
    intervals: list[tuple[float, float, str]]
    """Start, end and label. They reach the tier's end: a stretch with no label has an empty one."""


class _Values:
    def __init__(self, file: FilePath, text: str) -> None:
        self.file, self.text = file, text
        self.tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup)

    def string(self) -> str:
        return self._next("string")[1:-1].replace('""', '"').strip()

    def number(self) -> float:
        return float(self._next("number"))

    def count(self) -> range:
        number = self.number()
        if not number.is_integer() or number < 0:
            raise JanusError(f"{self.file}: the TextGrid is damaged: {number:g} is not a number of tiers or labels")
        return range(int(number))

    def end(self) -> None:
        if token := next(self.tokens, None):
            raise self._damaged(token, "its sizes say that it ends")

    def _next(self, kind: str) -> str:
        token = next(self.tokens, None)
        if token is None:
            raise JanusError(f"{self.file}: the TextGrid is truncated: it has fewer tiers or labels than its sizes say")
        if token.lastgroup != kind:
            raise self._damaged(token, f"expected a {kind}")
        return token[0]

    def _damaged(self, token: re.Match[str], expected: str) -> JanusError:
        line = self.text.count("\n", 0, token.start()) + 1
        return JanusError(f"{self.file}:{line}: the TextGrid is damaged: {expected} but found {quoted(token[0], 30)}")


def read_interval_tiers(file: FilePath) -> list[IntervalTier]:
    with open_binary(file) as stream:
        mark = stream.read(2)
        is_utf16 = mark in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)
        text = (mark + stream.read()).decode("utf-16", "replace") if is_utf16 else read_text(file)
    if "TextGrid" not in text[:200] or "ooTextFile" not in text[:200]:
        raise JanusError(
            f"{file}: " + ("not a TextGrid in Praat's text format" if text.strip() else "the file is empty")
        )
    values, tiers = _Values(file, text), []
    values.string(), values.string(), values.number(), values.number()
    for _ in values.count():
        kind, name, start, end = values.string(), values.string(), values.number(), values.number()
        if kind != "IntervalTier":
            for _ in values.count():
                values.number(), values.string()
            continue
        intervals = [(values.number(), values.number(), values.string()) for _ in values.count()]
        filled = intervals[-1][1] if intervals else start
        tiers.append(IntervalTier(name, intervals + [(filled, end, "")] * (filled < end)))
    values.end()
    return tiers


def write_interval_tiers(
    file: FilePath, tiers: Mapping[str, Iterable[tuple[float, float, str]]], start: float, end: float
) -> None:
    """In the long form, as UTF-8. What the intervals leave between `start` and `end` gets empty ones."""
    span = f"xmin = {start}\nxmax = {end}"
    lines = [f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{span}\ntiers? <exists>\nsize = {len(tiers)}']
    lines.append("item []:")
    for number, (name, labelled) in enumerate(tiers.items(), 1):
        intervals, reached = [], start
        for first, last, label in labelled:
            intervals += [(reached, first, "")] * (reached < first) + [(first, last, label.replace('"', '""'))]
            reached = last
        intervals += [(reached, end, "")] * (reached < end)
        head = f'class = "IntervalTier"\nname = "{name}"\n{span}\nintervals: size = {len(intervals)}'
        lines.append(f"    item [{number}]:\n{head}".replace("\n", "\n        "))
        lines += [
            f"        intervals [{index}]:\n            xmin = {first}\n            xmax = {last}\n"
            f'            text = "{label}"'
            for index, (first, last, label) in enumerate(intervals, 1)
        ]
    with atomic_write(file) as stream:
        stream.write("\n".join([*lines, ""]).encode())
