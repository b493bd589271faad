"""The word error rate, and the alignments behind it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from pyjanus.errors import UnknownName, did_you_mean, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.lists import split_list
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import NamedSet

Words: TypeAlias = Sequence[str]
"""Words, or from Python also their text as one Tcl list."""

_KINDS = {"equal": "C", "replace": "S", "insert": "I", "delete": "D"}


class Pair(NamedTuple):
    """One column of an alignment."""

    kind: str
    """C for correct, S for a substitution, I for an insertion, D for a deletion."""
    reference: str
    hypothesis: str


def word_list(words: Words) -> list[str]:
    return split_list(words) if isinstance(words, str) else list(words)


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Pair]:
    """An alignment with the fewest errors."""
    from rapidfuzz.distance import Levenshtein

    return [
        Pair(
            _KINDS[tag], "" if tag == "insert" else reference[said + k], "" if tag == "delete" else hypothesis[got + k]
        )
        for tag, said, said_end, got, got_end in Levenshtein.opcodes(reference, hypothesis).as_list()
        for k in range(max(said_end - said, got_end - got))
    ]


class WordErrors(JanusObject, Accumulator):
    """Scores hypotheses against references. Words match only when they are spelt exactly alike."""

    def __init__(self) -> None:
        self.alignments: dict[str, list[Pair]] = {}
        self._counts = Counter[str]()

    @command
    def add(self, utterance: str, reference: Words, hypothesis: Words) -> int:
        """Score an utterance and return its number of errors. Scoring it again replaces the earlier result."""
        pairs = align(word_list(reference), word_list(hypothesis))
        self.add_statistics({utterance: pairs})
        return sum(pair.kind != "C" for pair in pairs)

    @command
    def clear(self) -> None:
        """Forget all utterances."""
        self.check_whole()
        self.alignments, self._counts = {}, Counter()

    @command
    def alignment(self, utterance: str) -> list[Pair]:
        """Return {kind reference hypothesis} for each column of an utterance's alignment; kind is C, S, I or D."""
        self.check_whole()
        if utterance not in self.alignments:
            raise UnknownName(f"{quoted(utterance)} has not been scored{did_you_mean(utterance, self.alignments)}")
        return list(self.alignments[utterance])

    @command
    def report(self, *utterances: str) -> str:
        """Return the alignments of these utterances as text in columns; by default, all of them and the totals."""
        return "\n".join(self._report(utterances))

    @command
    def write(self, file: FilePath) -> None:
        """Write the whole report."""
        write_lines(file, self._report(()))

    @command
    def confusions(self, *, top_n: int = 10) -> list[tuple[int, str, str]]:
        """Return {count reference hypothesis} for the most frequent errors.

        top_n: how many
        """
        self.check_whole()
        errors = Counter(pair for pairs in self.alignments.values() for pair in pairs if pair.kind != "C")
        return [(count, pair.reference, pair.hypothesis) for pair, count in errors.most_common(top_n)]

    @command
    def oov_rate(self, vocab: NamedSet[Any]) -> float:
        """Return the out-of-vocabulary rate: how many of 100 reference words a Vocab lacks."""
        return 100 * self._count_missing(vocab) / self.word_n if self.word_n else math.nan

    @command
    def puts(self, *, vocab: NamedSet[Any] | None = None) -> str:
        """Return the totals as one line.

        vocab: a Vocab, to add the out-of-vocabulary rate
        """
        if not self.utterance_n:
            return "no utterances have been scored"
        oov = "" if vocab is None else f", OOV {self.oov_rate(vocab):.2f}% ({self._count_missing(vocab)} words)"
        return (
            f"WER {self.rate:.2f}% ({self.error_n} errors in {self.word_n} words: {self.sub_n} substituted,"
            f" {self.del_n} deleted, {self.ins_n} inserted; {self.utterance_n} utterances){oov}"
        )

    @property
    @option
    def rate(self) -> float:
        """errors per 100 reference words; not a number while there are no such words"""
        return 100 * self.error_n / self.word_n if self.word_n else math.nan

    @property
    @option
    def error_n(self) -> int:
        """number of errors"""
        return self.sub_n + self.del_n + self.ins_n

    @property
    @option
    def word_n(self) -> int:
        """number of reference words"""
        return self._count("C") + self.sub_n + self.del_n

    @property
    @option
    def sub_n(self) -> int:
        """number of substitutions"""
        return self._count("S")

    @property
    @option
    def del_n(self) -> int:
        """number of deletions"""
        return self._count("D")

    @property
    @option
    def ins_n(self) -> int:
        """number of insertions"""
        return self._count("I")

    @property
    @option
    def utterance_n(self) -> int:
        """number of utterances"""
        self.check_whole()
        return len(self.alignments)

    def summary(self) -> str:
        return self.puts()

    def take_statistics(self) -> dict[str, list[Pair]] | None:
        taken = self.alignments
        self.clear()
        return taken or None

    def add_statistics(self, statistics: dict[str, list[Pair]]) -> None:
        for utterance, pairs in statistics.items():
            self._counts.subtract(pair.kind for pair in self.alignments.get(utterance, ()))
            self._counts.update(pair.kind for pair in pairs)
            self.alignments[utterance] = list(pairs)

    def _count(self, kind: str) -> int:
        self.check_whole()
        return self._counts[kind]

    def _count_missing(self, vocab: NamedSet[Any]) -> int:
        pairs = chain.from_iterable(self.alignments.values())
        return sum(pair.kind != "I" and pair.reference not in vocab for pair in pairs)

    def _report(self, utterances: Sequence[str]) -> Iterator[str]:
        self.check_whole()
        for utterance in utterances or self.alignments:
            columns = [("ref:", "hyp:", "")] + [
                (pair.reference or "***", pair.hypothesis or "***", pair.kind.strip("C"))
                for pair in self.alignment(utterance)
            ]
            yield utterance
            for row in range(3):
                yield "  " + " ".join(column[row].ljust(max(map(len, column))) for column in columns).rstrip(" ")
        if not utterances:
            yield self.puts()
