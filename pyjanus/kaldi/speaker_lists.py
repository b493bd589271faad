"""Text files of columns that name utterances and speakers: utt2spk, spk2utt, num_utts, trials and scores."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.binary import BinaryReader
from pyjanus.files.compression import open_binary
from pyjanus.files.fields import Fields, Positions, WordTable
from pyjanus.files.lists import split_blanks
from pyjanus.files.text import read_blocks, read_lines
from pyjanus.kaldi.arrays import BINARY, leading_bytes
from pyjanus.kaldi.tables import COMMENTS, parse_specifier, read_key
from pyjanus.kaldi.vectors import first_repeat

LABELS = {"target": True, "tgt": True, "1": True, "nontarget": False, "imp": False, "0": False}
_DIGITS = {"0", "1"}


class Columns(NamedTuple):
    """Some lines of a file."""

    file: str
    numbers: Sequence[int]
    text: Fields
    firsts: Positions
    """The first field of each line."""
    width: int

    def error(self, row: int, problem: str) -> JanusError:
        return JanusError(f"{self.file}:{self.numbers[row]}: {problem}")

    def words(self, column: int) -> list[str]:
        return split_blanks(_joined(self.text, self.firsts + column).decode())

    def reals(self, column: int) -> NDArray[np.float64]:
        values = self.text.numbers(self.firsts + column)
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            raise self.error(row, f"{quoted(self.words(column)[row])} is not a finite number")
        return values

    def labels(self, column: int, spellings: "Numbering") -> NDArray[np.bool_]:
        indices, words = spellings.indices(self, column), spellings.names
        meanings = [LABELS.get(word.lower()) for word in words]
        if None in meanings:
            wrong = meanings.index(None)
            problem = f"{quoted(words[wrong])} is not a label: expected one of {', '.join(LABELS)}"
            raise self.error(int((indices == wrong).argmax()), problem)
        return np.array(meanings)[indices]


class Numbering:
    """Gives each new name of a column the next index."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = defaultdict(count().__next__)
        self._table: WordTable | None = None
        self._tabled = self._looked_up = 0

    @property
    def names(self) -> list[str]:
        return [name.decode() for name in self._numbers]

    def indices(self, block: Columns, column: int) -> NDArray[np.int32]:
        fields, known = block.firsts + column, len(self._numbers)
        if known > self._tabled and self._looked_up > known:
            self._table, self._tabled, self._looked_up = WordTable(self._numbers), known, 0
        found = self._table.find(block.text, fields) if self._table else np.full(len(fields), -1, np.int32)
        new = _joined(block.text, fields[found < 0]).split()
        found[found < 0] = np.fromiter(map(self._numbers.__getitem__, new), np.int32, len(new))
        # A table pays only where the names of earlier blocks come again, as they do not in a sorted column.
        if not known or np.count_nonzero(found < known) > len(found) / 2:
            self._looked_up += len(found)
        else:
            self._table, self._tabled, self._looked_up = None, 0, 0
        return found


@dataclass
class Trials:
    """Pairs of names, held as indices: 8 bytes a trial."""

    file: str
    enrol_names: list[str]
    test_names: list[str]
    enrol: NDArray[np.int32]
    test: NDArray[np.int32]
    labels: NDArray[np.bool_] | None
    scores: NDArray[np.float64] | None
    lines: list[tuple[int, Sequence[int]]]
    """For each block of the file: its first trial, and the line of each of its trials."""

    def __len__(self) -> int:
        return len(self.enrol)

    def place(self, trial: int) -> str:
        first, numbers = self.lines[bisect_right(self.lines, trial, key=lambda block: block[0]) - 1]
        return f"{self.file}:{numbers[trial - first]}"

    def pair(self, trial: int) -> str:
        return f"{self.enrol_names[self.enrol[trial]]} {self.test_names[self.test[trial]]}"


def read_columns(specifier: FilePath, widths: tuple[int, ...], layout: str) -> Iterator[Columns]:
    """Yield a file's fields in blocks. Every line has as many as the first, which must be one of `widths`."""
    file, width = parse_specifier(specifier).file, 0
    for first, block in read_blocks(file):
        text = Fields(f"\n{block}".encode())
        rows = np.flatnonzero(np.diff(text.bounds))
        if any(mark in block for mark in COMMENTS):
            rows = rows[~np.isin(text.codes[text.starts[text.bounds[rows]]], list(map(ord, COMMENTS)))]
        if not len(rows):
            continue
        numbers: Any = range(first, first + len(rows)) if rows[-1] < len(rows) else (first + rows).astype(np.uint32)
        sizes = np.diff(text.bounds)[rows]
        width = width or (int(sizes[0]) if sizes[0] in widths else 0)
        if (sizes != width).any():
            row, expected = (sizes != width).argmax(), width or " or ".join(map(str, widths))
            raise JanusError(f"{file}:{numbers[row]}: expected {expected} fields ({layout}) but found {sizes[row]}")
        yield Columns(file, numbers, text, text.bounds[rows], width)
    if not width:
        raise JanusError(f"{file}: the file is empty")


class SpeakerLabels(NamedTuple):
    utterances: list[str]
    indices: NDArray[np.int32]
    """Each utterance's speaker, as a position in `names`."""
    names: list[str]


def read_utt2spk(file: FilePath) -> SpeakerLabels:
    speakers = Numbering()
    utterances, indices = _read_keyed(file, "utterance, speaker", lambda block: speakers.indices(block, 1))
    return SpeakerLabels(utterances, indices, speakers.names)


def read_num_utts(file: FilePath) -> dict[str, float]:
    """Text, or the binary archive that ivector-mean writes by default."""
    source = parse_specifier(file)
    if os.path.isfile(source.file) and b" " + BINARY in leading_bytes(source.file):
        return _read_binary_counts(source.file)

    def counts_in(block: Columns) -> NDArray[np.float64]:
        values = block.reals(1)
        if values.min() <= 0:
            raise block.error(int(values.argmin()), f"the number of utterances must be positive, not {values.min():g}")
        return values

    speakers, counts = _read_keyed(file, "speaker, number of utterances", counts_in)
    return dict(zip(speakers, counts.tolist(), strict=True))


def _read_binary_counts(file: str) -> dict[str, float]:
    counts: dict[str, float] = {}
    with open_binary(file) as stream:
        while key := read_key(stream, file):
            size, number = BinaryReader(stream, f"{file}: {key}", "an archive of counts").unpack("<bi")
            if size != 4 or number <= 0:
                raise JanusError(f"{file}: {key}: expected a number of utterances, whole and positive")
            if key in counts:
                raise JanusError(f"{file}: key {key} is repeated")
            counts[key] = float(number)
    return counts


def read_spk2utt(specifier: FilePath) -> dict[str, list[str]]:
    file = parse_specifier(specifier).file
    utterances_of = {}
    for number, line in read_lines(file, comments=COMMENTS):
        speaker, *utterances = split_blanks(line)
        if not utterances:
            raise JanusError(f"{file}:{number}: speaker {speaker} has no utterances")
        repeat = first_repeat(utterances)
        if speaker in utterances_of or repeat is not None:
            key = speaker if repeat is None else utterances[repeat]
            raise JanusError(f"{file}:{number}: key {key} is repeated")
        utterances_of[speaker] = utterances
    return utterances_of


def read_trials(file: FilePath) -> Trials:
    """Lines of "enrol test", with no label, with one at the end as Kaldi has it, or with VoxCeleb's in front."""
    return _read_pairs(read_columns(file, (2, 3), "enrolment, test, and a label on all lines or none"), False)


def read_scores(file: FilePath) -> Trials:
    """Lines of "enrol test score", which may end in a label."""
    return _read_pairs(read_columns(file, (3, 4), "enrolment, test, score, and a label on all lines or none"), True)


def _read_keyed(
    file: FilePath, layout: str, values_in: Callable[[Columns], NDArray[Any]]
) -> tuple[list[str], NDArray[Any]]:
    keys: list[str] = []
    values, numbers = [], []
    for block in read_columns(file, (2,), layout):
        keys += block.words(0)
        values.append(values_in(block))
        numbers.append(block.numbers)
    if (row := first_repeat(keys)) is not None:
        raise JanusError(f"{block.file}:{np.concatenate(numbers)[row]}: key {keys[row]} is repeated")
    return keys, np.concatenate(values)


def _read_pairs(blocks: Iterator[Columns], scored: bool) -> Trials:
    enrol_names, test_names, spellings = Numbering(), Numbering(), Numbering()
    enrol, test, labels, scores = (np.zeros(0, dtype) for dtype in (np.int32, np.int32, bool, np.float64))
    lines: list[tuple[int, Sequence[int]]] = []
    size = 0
    for block in blocks:
        labelled = block.width == 3 + scored
        if not lines:
            label_first = labelled and not scored and _has_label_first(block)
        enrol = _extended(enrol, size, enrol_names.indices(block, label_first))
        test = _extended(test, size, test_names.indices(block, label_first + 1))
        if labelled:
            labels = _extended(labels, size, block.labels(0 if label_first else block.width - 1, spellings))
        if scored:
            scores = _extended(scores, size, block.reals(2))
        lines.append((size, block.numbers))
        size += len(block.numbers)
    optional = labels[:size] if labelled else None, scores[:size] if scored else None
    return Trials(block.file, enrol_names.names, test_names.names, enrol[:size], test[:size], *optional, lines)


def _extended(array: NDArray[Any], size: int, values: NDArray[Any]) -> NDArray[Any]:
    """Put values after the first `size`. Spare room is never touched, so it takes no memory."""
    if size + len(values) > len(array):
        array, full = np.empty(3 * size + len(values), array.dtype), array
        array[:size] = full[:size]
    array[size : size + len(values)] = values
    return array


def _has_label_first(block: Columns) -> bool:
    first, last = block.words(0), set(block.words(2))
    if _DIGITS.issuperset(first) and _DIGITS.issuperset(last):
        raise block.error(0, "both the first and the last column could be the label; write target and nontarget")
    return first[0].lower() in LABELS and not all(word.lower() in LABELS for word in last)


def _joined(text: Fields, fields: Positions) -> bytes:
    """Some fields in ascending order, each with the blank that follows it."""
    starts = text.starts[fields]
    edges = np.column_stack([starts, starts + text.lengths[fields] + 1]).ravel()
    inside = np.repeat(np.tile([False, True], len(fields)), np.diff(edges, prepend=0))
    return text.codes[: len(inside)][inside].tobytes()
