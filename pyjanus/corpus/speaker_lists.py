"""Text files of columns that name utterances and speakers: utt2spk, spk2utt, num_utts, trials and scores."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.corpus.kaldi_tables import COMMENTS, parse_specifier
from pyjanus.corpus.vector_tables import first_repeat, hashes_of
from pyjanus.files.text import read_blocks, read_lines
from pyjanus.objects.errors import JanusError, quoted
from pyjanus.objects.lists import BLANKS, split_blanks
from pyjanus.objects.marks import FilePath

LABELS = {"target": True, "tgt": True, "1": True, "nontarget": False, "imp": False, "0": False}
_DIGITS = {"0", "1"}
_PIECE_CHARACTERS = 1 << 16


class Columns(NamedTuple):
    """Some lines of a file."""

    file: str
    numbers: Sequence[int]
    fields: list[list[str]]
    """A list for each column."""

    def error(self, row: int, problem: str) -> JanusError:
        return JanusError(f"{self.file}:{self.numbers[row]}: {problem}")

    def reals(self, column: int) -> NDArray[np.float64]:
        words = self.fields[column]
        try:
            values = np.fromiter(map(float, words), np.float64, len(words))
        except ValueError:
            values = np.array([_real_or_nan(word) for word in words])
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            raise self.error(row, f"{quoted(words[row])} is not a finite number")
        return values

    def labels(self, column: int) -> NDArray[np.bool_]:
        words = self.fields[column]
        meanings = {word: LABELS.get(word.lower()) for word in set(words)}
        if None in meanings.values():
            row = [meanings[word] for word in words].index(None)
            raise self.error(row, f"{quoted(words[row])} is not a label: expected one of {', '.join(LABELS)}")
        return np.fromiter(map(meanings.__getitem__, words), bool, len(words))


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
    for first, block in _small_blocks(file):
        numbers: Sequence[int] = range(first, first + block.count("\n"))
        fields = None if any(mark in block for mark in COMMENTS) else _split_evenly(block, len(numbers), width)
        if fields is None:
            lines = [line.strip(BLANKS) for line in block.split("\n")]
            kept = [row for row, line in enumerate(lines) if line and not line.startswith(COMMENTS)]
            if not kept:
                continue
            numbers, lines = array("I", [first + row for row in kept]), [lines[row] for row in kept]
            fields = _split_evenly("\n".join(lines) + "\n", len(lines), width)
        if fields is None or len(fields) not in widths:
            sizes = [len(split_blanks(line)) for line in lines] if fields is None else [len(fields)]
            allowed = (width,) if width else (sizes[0],) if sizes[0] in widths else widths
            row = next(row for row, size in enumerate(sizes) if size not in allowed)
            expected = " or ".join(map(str, allowed))
            raise JanusError(f"{file}:{numbers[row]}: expected {expected} fields ({layout}) but found {sizes[row]}")
        width = len(fields)
        yield Columns(file, numbers, fields)
    if not width:
        raise JanusError(f"{file}: the file is empty")


class Speakers(NamedTuple):
    utterances: list[str]
    indices: NDArray[np.int32]
    """Each utterance's speaker, as a position in `names`."""
    names: list[str]


def read_utt2spk(file: FilePath) -> Speakers:
    names = _numbering()
    utterances, indices = _read_keyed(file, "utterance, speaker", lambda block: _indices(names, block.fields[1]))
    return Speakers(utterances, indices, list(names))


def read_num_utts(file: FilePath) -> dict[str, float]:
    def counts_in(block: Columns) -> NDArray[np.float64]:
        values = block.reals(1)
        if values.min() <= 0:
            raise block.error(int(values.argmin()), f"the number of utterances must be positive, not {values.min():g}")
        return values

    speakers, counts = _read_keyed(file, "speaker, number of utterances", counts_in)
    return dict(zip(speakers, counts.tolist(), strict=True))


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
    hashes, values, numbers = [], [], []
    for block in read_columns(file, (2,), layout):
        keys += block.fields[0]
        hashes.append(hashes_of(block.fields[0]))
        values.append(values_in(block))
        numbers.append(block.numbers)
    if (row := first_repeat(keys, np.concatenate(hashes))) is not None:
        raise JanusError(f"{block.file}:{np.concatenate(numbers)[row]}: key {keys[row]} is repeated")
    return keys, np.concatenate(values)


def _read_pairs(blocks: Iterator[Columns], scored: bool) -> Trials:
    names, indices = (_numbering(), _numbering()), (bytearray(), bytearray())
    labels, scores, size = bytearray(), bytearray(), 0
    lines: list[tuple[int, Sequence[int]]] = []
    for block in blocks:
        labelled = len(block.fields) == 3 + scored
        if not lines:
            label_first = labelled and not scored and _has_label_first(block)
        for numbering, column, words in zip(names, indices, block.fields[label_first:], strict=False):
            column += _indices(numbering, words).data
        if labelled:
            labels += block.labels(0 if label_first else -1).data
        if scored:
            scores += block.reals(2).data
        lines.append((size, block.numbers))
        size += len(block.numbers)
    return Trials(
        block.file,
        list(names[0]),
        list(names[1]),
        np.frombuffer(indices[0], np.int32),
        np.frombuffer(indices[1], np.int32),
        np.frombuffer(labels, bool) if labels else None,
        np.frombuffer(scores) if scores else None,
        lines,
    )


def _has_label_first(block: Columns) -> bool:
    first, last = set(block.fields[0]), set(block.fields[2])
    if first <= _DIGITS and last <= _DIGITS:
        raise block.error(0, "both the first and the last column could be the label; write target and nontarget")
    return block.fields[0][0].lower() in LABELS and not all(word.lower() in LABELS for word in last)


def _small_blocks(file: str) -> Iterator[tuple[int, str]]:
    """`read_blocks` in pieces whose words stay in the cache."""
    for first, block in read_blocks(file):
        start = 0
        while start < len(block):
            end = block.find("\n", start + _PIECE_CHARACTERS) + 1 or len(block)
            yield first, block[start:end]
            first, start = first + block.count("\n", start, end), end


def _split_evenly(text: str, lines: int, width: int) -> list[list[str]] | None:
    """The columns, if every line has `width` fields (0: as many as the first). Text never has the NUL that we add."""
    words = split_blanks(text.replace("\n", " \0 "))
    width = width or words.index("\0")
    if not width or len(words) != (width + 1) * lines or words[width :: width + 1].count("\0") != lines:
        return None
    return [words[column :: width + 1] for column in range(width)]


def _numbering() -> dict[str, int]:
    """Gives each new name the next index."""
    return defaultdict(count().__next__)


def _indices(numbering: dict[str, int], names: list[str]) -> NDArray[np.int32]:
    return np.fromiter(map(numbering.__getitem__, names), np.int32, len(names))


def _real_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
