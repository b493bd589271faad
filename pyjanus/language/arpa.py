"""Language models as ARPA text. The n-grams are parsed a block of lines at a time."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.fields import Fields, Positions, WordTable
from pyjanus.files.text import read_blocks
from pyjanus.language.ngrams import NEVER, Costs, NGrams, Section, join_sections

MAX_NGRAMS = 2**31 - 2
ROUNDING = 1e-3
"""How far above 0 a log probability may be."""

_HEADING = re.compile(r"\n[ \t]*\\(data\\|end\\|\d{1,9}-grams:)[ \t]*(?=\n)")
_IRSTLM = re.compile(r"\n[ \t]*([iq]ARPA)(?:[ \t]+\d+)*[ \t]*\n")
_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})")


def read_arpa(file: FilePath) -> NGrams:
    reader = _Reader(file)
    for number, heading, text in _pieces(file):
        if not reader.started and (irstlm := _IRSTLM.search(text)):
            raise JanusError(
                f"{file}: this is IRSTLM's {irstlm[1]} format, whose numbers are not ARPA's probabilities;"
                " convert it with compile-lm --text=yes"
            )
        if heading == "data\\":
            # A preamble may quote the layout, so the last of these is the real one.
            reader = _Reader(file, started=True)
        if reader.started and not reader.problem and not reader.ended:
            try:
                reader.take(number, heading, text)
            except JanusError as error:
                reader.problem = error
        if reader.numbers and reader.problem:
            break
    return reader.model()


def write_arpa(file: FilePath, model: NGrams) -> None:
    def lines() -> Iterator[str]:
        yield "\\data\\"
        yield from (f"ngram {order}={count}" for order, count in enumerate(model.counts, 1))
        spellings = np.array(model.words, object)
        for order, section in enumerate(model.sections(), 1):
            yield f"\n\\{order}-grams:"
            for low in range(0, len(section.costs), 10_000):
                words, costs, backoffs = section.select(slice(low, low + 10_000))
                ends = np.where(backoffs != 0, "\t" + _printed(-backoffs), "")
                ngrams = map(" ".join, zip(*spellings[words.T].tolist(), strict=True))
                yield "\n".join(map("{}\t{}{}".format, _printed(0 - costs), ngrams, ends))
        yield "\n\\end\\"

    write_lines(file, lines())


def _printed(values: Costs) -> NDArray[np.object_]:
    """With the fewest digits that read back the same. That is slow, but most values come many times."""
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct.astype(str).astype(object)[inverse]


def _pieces(file: FilePath) -> Iterator[tuple[int, str, str]]:
    """Yield the number of a line, the heading on it or nothing, and text that starts with the end of that line."""
    for first, block in read_blocks(file):
        number = first - 1
        pieces = ["", *_HEADING.split("\n" + block)] if "\\" in block else ["", "\n" + block]
        for heading, text in zip(pieces[::2], pieces[1::2], strict=True):
            number += bool(heading)
            yield number, heading, text
            number += text.count("\n") if len(pieces) > 2 else 0


class _Reader:
    def __init__(self, file: FilePath, started: bool = False) -> None:
        self.file, self.started, self.ended = file, started, False
        self.problem: JanusError | None = None
        self.counts: list[int] = []
        self.numbers: dict[bytes, int] = {}
        self.sections: list[Section] = []
        self.blocks: list[Section] = []
        self.order = 0

    @cached_property
    def table(self) -> WordTable:
        return WordTable(self.numbers)

    def error(self, number: int, problem: str) -> JanusError:
        return JanusError(f"{self.file}:{number}: {problem}")

    def take(self, number: int, heading: str, text: str) -> None:
        if heading and heading != "data\\":
            self._next_section(number, heading)
        if not self.order:
            self._read_counts(number, text)
        elif not self.ended:
            self.blocks.append(self._read_ngrams(number, Fields(text.encode() + b"\n")))

    def model(self) -> NGrams:
        if self.problem:
            raise self.problem
        if not self.started:
            raise JanusError(f"{self.file}: not an ARPA language model: it has no line \\data\\")
        if not self.ended:
            raise JanusError(f"{self.file}: truncated: it has no line \\end\\")
        if not self.numbers:
            raise JanusError(f"{self.file}: the language model has no words")
        try:
            return NGrams([word.decode() for word in self.numbers], self.sections)
        except JanusError as error:
            raise JanusError(f"{self.file}: {error}") from None

    def _read_counts(self, first: int, text: str) -> None:
        for number, line in enumerate(map(str.strip, text.split("\n")), first):
            if line and line[0] not in "#;":
                match = _COUNT.fullmatch(line)
                if not match or int(match[1]) != len(self.counts) + 1:
                    raise self.error(number, f'expected "ngram {len(self.counts) + 1}=COUNT" but got {quoted(line)}')
                self.counts.append(int(match[2]))
                if sum(self.counts) > MAX_NGRAMS:
                    raise self.error(number, f"a language model can have at most {MAX_NGRAMS:,} n-grams")

    def _next_section(self, number: int, heading: str) -> None:
        if self.order:
            self.sections.append(join_sections(self.blocks))
            self.blocks = []
            found, promised = len(self.sections[-1].costs), self.counts[self.order - 1]
            if found != promised:
                raise self.error(number, f"the header promises {promised:,} {self.order}-grams but there are {found:,}")
        self.ended = heading == "end\\" and not any(self.counts[self.order :])
        expected = f"{self.order + 1}-grams:" if self.order < len(self.counts) else "end\\"
        if heading != expected and not self.ended:
            raise self.error(number, f"by the header's counts, \\{expected} should come here, not \\{heading}")
        self.order += 1

    def _read_ngrams(self, first: int, text: Fields) -> Section:
        rows = np.flatnonzero(np.diff(text.bounds))
        rows = rows[~np.isin(text.codes[text.starts[text.bounds[rows]]], list(b"#;"))]
        starts, sizes, lines = text.bounds[rows], np.diff(text.bounds)[rows], rows + first + 1
        weighted = sizes == self.order + 2
        if len(bad := np.flatnonzero(~weighted & (sizes != self.order + 1))):
            line = quoted(text.data.split(b"\n")[rows[bad[0]] + 1].decode())
            problem = f"expected a log probability, a {self.order}-gram and perhaps a back-off weight but got {line}"
            raise self.error(lines[bad[0]], problem)
        costs = self._costs(text, starts, lines, "a log probability (0 or less)", ROUNDING)
        backoffs = np.zeros(len(rows), np.float32)
        weights = starts[weighted] + self.order + 1
        backoffs[weighted] = self._costs(text, weights, lines[weighted], "a back-off weight", 1e30)
        fields = (starts[:, None] + np.arange(1, self.order + 1)).ravel()
        if self.order == 1:
            words = np.array([self.numbers.setdefault(text[field], len(self.numbers)) for field in fields], np.int32)
        else:
            words = self.table.find(text, fields)
        if len(bad := np.flatnonzero(words < 0)):
            word = quoted(text[fields[bad[0]]].decode())
            raise self.error(lines[bad[0] // self.order], f"the word {word} is not among the 1-grams")
        return Section(words.reshape(-1, self.order), costs, backoffs)

    def _costs(self, text: Fields, fields: Positions, lines: Positions, expected: str, most: float) -> Costs:
        values = text.numbers(fields)
        if len(bad := np.flatnonzero(~(values <= most))):
            raise self.error(lines[bad[0]], f"expected {expected} but got {quoted(text[fields[bad[0]]].decode())}")
        return np.where(values < -1e30, NEVER, -values).astype(np.float32)
