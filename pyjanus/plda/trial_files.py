"""Between files and the scorer: finding the vectors that trials name, and writing their scores."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.text import encode
from pyjanus.kaldi.arrays import BINARY, pack_header
from pyjanus.kaldi.given_lists import Listing, counts_from, is_keyed, listing_title, utterances_from
from pyjanus.kaldi.speaker_lists import Trials
from pyjanus.kaldi.tables import parse_specifier
from pyjanus.kaldi.vectors import Vectors, VectorTable, read_vector_blocks, read_vectors, title_of
from pyjanus.lda.statistics import run_sums
from pyjanus.matrices.blocks import slices
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.progress import progress
from pyjanus.plda.scoring import BLOCK_TRIALS, Enrolments, TrialScorer

BLOCK_LINES = 1 << 14

DenseFormat = Literal["matrix", "npy", "lines"]
Blame = Callable[[int], str]
"""From the index of a name to the start of a message about it."""


def blame_trials(trials: Trials, side: NDArray[Any]) -> Blame:
    return lambda name: f"{trials.place(int((side == name).argmax()))}: "


def read_named(source: Vectors, names: list[str] | None, blame: Blame = lambda name: "") -> VectorTable:
    """The vectors with these names, in that order, and no others; with no names, all."""
    if names is None:
        return read_vectors(source)
    row_of = {name: row for row, name in enumerate(names)}
    found, table = np.zeros(len(names), bool), None
    for keys, vectors in read_vector_blocks(source):
        rows = np.fromiter(map(row_of.get, keys, repeat(-1)), np.int64, len(keys))
        table = np.empty((len(names), vectors.shape[1]), vectors.dtype) if table is None else table
        table = table.astype(np.result_type(table, vectors), copy=False)
        table[rows[rows >= 0]] = vectors[rows >= 0]
        found[rows[rows >= 0]] = True
    _check_found(names, found, title_of(source), blame)
    assert table is not None
    return VectorTable(names, table)


def read_enrolments(
    source: Vectors,
    names: list[str] | None,
    spk2utt: Listing | None,
    num_utts: Listing | None,
    blame: Blame = lambda name: "",
) -> Enrolments:
    if spk2utt is not None and num_utts is not None:
        raise JanusError("-spk2utt gives the counts already, so it does not go with -numUtts")
    if spk2utt is not None:
        utterances_of, title = utterances_from(spk2utt), listing_title(spk2utt, "spk2utt")
        names = list(utterances_of) if names is None else names
        _check_found(names, [name in utterances_of for name in names], title, blame)
        return _average(source, {name: utterances_of[name] for name in names}, title)
    if num_utts is None:
        names, vectors = read_named(source, names, blame)
        return Enrolments(names, vectors, np.ones(len(names)))
    counts = counts_from(num_utts)
    if not is_keyed(num_utts) and read_vectors(source).keys != list(counts):
        raise JanusError(f"a list of {len(counts)} counts goes with a matrix of as many rows; or give a mapping")
    names, vectors = read_named(source, names, blame)
    _check_found(names, [name in counts for name in names], listing_title(num_utts, "num_utts"), blame)
    return Enrolments(names, vectors, np.array([counts[name] for name in names]))


def trial_blocks(trials: Trials) -> Generator[slice]:
    with progress("scores", len(trials)) as advance:
        for block in slices(len(trials), BLOCK_TRIALS):
            yield block
            advance(block.stop - block.start)


def write_trials(out: FilePath, trials: Trials, scores_of: Callable[[slice], Floats]) -> None:
    """Write "enrol test score" for each trial."""
    file = parse_specifier(out, "/dev/stdout").file
    lines = _Lines(trials.enrol_names, trials.test_names, file)
    with atomic_write(file) as stream, closing(trial_blocks(trials)) as blocks:
        for block in blocks:
            stream.writelines(lines.format(trials.enrol[block], trials.test[block], scores_of(block)))


def gather_trials(trials: Trials, scores_of: Callable[[slice], Floats]) -> Floats:
    with closing(trial_blocks(trials)) as blocks:
        return np.concatenate(list(map(scores_of, blocks)))


def write_dense(out: FilePath, scorer: TrialScorer, enrol: list[str], test: list[str], format: DenseFormat) -> None:
    file, shape = parse_specifier(out, "/dev/stdout").file, (len(enrol), len(test))
    lines, done = _Lines(enrol, test, file) if format == "lines" else None, 0
    with atomic_write(file) as stream, progress("scores", len(enrol)) as advance:
        if format == "matrix":
            stream.write(BINARY + pack_header(shape, "<f4"))
        elif format == "npy":
            np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for block in scorer.blocks():
            if lines:
                rows, columns = np.divmod(np.arange(block.size), len(test))
                stream.writelines(lines.format(done + rows, columns, block.ravel()))
            else:
                stream.write(block.astype("<f4").data)
            done += len(block)
            advance(len(block))


class _Lines:
    """Lines of "enrol test score", joined from tables of their parts. That is faster than printing each score."""

    def __init__(self, enrol: list[str], test: list[str], file: str) -> None:
        self._enrol, self._test = self._words(enrol, file), self._words(test, file)
        self._highs, self._lows = (
            np.array([b"%03d" % n for n in range(1000)]),
            np.array([b"%04d\n" % n for n in range(10**4)]),
        )

    def format(self, enrol: NDArray[Any], test: NDArray[Any], scores: Floats) -> Iterator[bytes]:
        for rows in slices(len(scores), BLOCK_LINES):
            fractions, wholes = np.modf(np.abs(scores[rows]))
            carries, decimals = np.divmod(np.rint(fractions * 1e7).astype(np.int32), 10**7)
            # As bits, so that -0.5 keeps its sign.
            bits, kinds = np.unique(np.copysign(wholes + carries, scores[rows]).view(np.int64), return_inverse=True)
            heads = np.array([b"%.0f." % whole for whole in bits.view(np.float64).tolist()])
            highs, lows = np.divmod(decimals, 10**4)
            parts = self._enrol[enrol[rows]], self._test[test[rows]], heads[kinds], self._highs[highs], self._lows[lows]
            yield np.rec.fromarrays(parts).tobytes().translate(None, b"\0")

    @staticmethod
    def _words(names: list[str], file: str) -> NDArray[np.bytes_]:
        text = encode(" ".join(names), file)
        words = text.split(b" ")
        if len(words) != len(names) or words != text.replace(b"\0", b" ").split():
            raise JanusError(f"{file}: a key that is empty or has a blank in it cannot be written in a column")
        return np.strings.add(words, b" ")


def _average(source: Vectors, utterances_of: dict[str, list[str]], spk2utt: str) -> Enrolments:
    """Each speaker's mean, summed as the vectors stream by. An utterance may serve several speakers."""
    speakers_of: dict[str, list[int]] = {}
    for speaker, utterances in enumerate(utterances_of.values()):
        for utterance in utterances:
            speakers_of.setdefault(utterance, []).append(speaker)
    sums = np.zeros(0)
    for keys, vectors in read_vector_blocks(source):
        sums = sums if sums.size else np.zeros((len(utterances_of), vectors.shape[1]))
        if uses := sorted((speaker, row) for row, key in enumerate(keys) for speaker in speakers_of.pop(key, ())):
            speakers, rows = np.array(uses).T
            present, starts, sizes = np.unique(speakers, return_index=True, return_counts=True)
            sums[present] += run_sums(vectors[rows].astype(np.float64), starts, sizes)
    _check_found(list(speakers_of), [False] * len(speakers_of), title_of(source), lambda name: f"{spk2utt}: ")
    counts = np.array([len(utterances) for utterances in utterances_of.values()], np.float64)
    return Enrolments(list(utterances_of), sums / counts[:, None], counts)


def _check_found(names: list[str], found: Iterable[bool], where: str, blame: Blame) -> None:
    missing = np.flatnonzero(~np.fromiter(found, bool)).tolist()
    if missing:
        others = f" (nor are {len(missing) - 1:,} others)" if len(missing) > 1 else ""
        raise JanusError(f"{blame(missing[0])}key {names[missing[0]]} is not in {where}{others}")
