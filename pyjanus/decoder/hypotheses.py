"""What a search has recognised."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Self

from pyjanus.acoustic.scoring import Utterance
from pyjanus.alignment.timed import Alignment, Segment
from pyjanus.decoder.lexical_tree import Role
from pyjanus.errors import JanusError
from pyjanus.files.lists import join_list
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option

Style = Literal["normal", "simple", "time", "ctm"]


class Label(NamedTuple):
    role: Role
    word: str
    variant: str


class Hypothesis(NamedTuple):
    alignment: Alignment
    """Its optional words are the silences, fillers and sentence marks."""
    variants: list[str]
    """The dictionary's entry for each of the alignment's words."""
    complete: bool
    confidences: Sequence[float] = ()
    """For each of the alignment's words, if it is a path of a lattice."""

    @classmethod
    def of(
        cls,
        utterance: Utterance,
        labels: Sequence[Label],
        ends: Sequence[int],
        score: float,
        complete: bool,
        confidences: Sequence[float] = (),
    ) -> Self:
        """`ends` has the frame after each label's last. Those that take no time are left out, unless they are words."""
        firsts = [0, *ends]
        kept = [k for k, label in enumerate(labels) if ends[k] > firsts[k] or label.role == Role.WORD]
        words = []
        for k in kept:
            times = utterance.seconds(firsts[k]), utterance.seconds(ends[k])
            words.append(Segment(labels[k].word, firsts[k], ends[k] - 1, *times, labels[k].role != Role.WORD))
        alignment, variants = Alignment(utterance.name, words, [], score), [labels[k].variant for k in kept]
        return cls(alignment, variants, complete, [confidences[k] for k in kept if confidences])

    @property
    def words(self) -> list[str]:
        """In their base spellings, without fillers or sentence marks."""
        return [word.name for word in self.alignment.words if not word.optional]

    def times(self, all: bool = False) -> list[tuple[str, int, int]]:
        words = zip(self.alignment.words, self.variants, strict=True)
        return [(full if all else word.name, word.first, word.last) for word, full in words if all or not word.optional]

    def rated(self) -> list[tuple[str, int, int, float]]:
        """Each word with its first and last frame and its confidence."""
        words = zip(self.alignment.words, self.confidences, strict=False)
        return [(word.name, word.first, word.last, confidence) for word, confidence in words if not word.optional]

    def text(self, id: str, style: Style) -> str:
        name = [id] if id else []
        if style == "ctm":
            lines = replace(self.alignment, utterance=id or self.alignment.utterance).ctm_lines()
            return "\n".join(
                [f"{line} {word[3]:.3f}" for line, word in zip(lines, self.rated(), strict=False)] or lines
            )
        if style == "simple":
            return " ".join(name + self.words)
        if style == "time":
            return join_list(name + [join_list(map(str, word)) for word in self.times()])
        return join_list([*name, self.variants, f"{self.alignment.score:.3f}"])


class HypoList(JanusObject):
    """The best hypothesis for the last utterance, and after `rescore -topN` the next best."""

    alternatives: Sequence[Hypothesis] = ()

    per_utterance = ["hypothesis", "alternatives"]

    def __init__(self) -> None:
        self.hypothesis: Hypothesis | None = None

    def hold(self, hypotheses: Sequence[Hypothesis]) -> None:
        self.hypothesis, self.alternatives = next(iter(hypotheses), None), hypotheses[1:]

    @property
    def best(self) -> Hypothesis:
        if self.hypothesis is None:
            raise JanusError("there is no hypothesis: its pass has not been run for this utterance, or it failed")
        return self.hypothesis

    @property
    @option
    def score(self) -> float:
        """the cost of the path: acoustics, transitions, the weighted language model and the penalties"""
        return self.best.alignment.score

    @property
    @option
    def complete(self) -> bool:
        """0 if no path reached the end of a word in the last frame, so that this is the best unfinished one"""
        return self.best.complete

    @command
    def words(self) -> list[str]:
        """Return the words in their base spellings, without fillers or sentence marks."""
        return self.best.words

    @command
    def times(self, *, all: bool = False) -> list[tuple[str, int, int]]:
        """Return {word firstFrame lastFrame} for each word.

        all: 1 to name the variants, and to include silence, fillers and sentence marks
        """
        return self.best.times(all)

    @command
    def confidences(self) -> list[tuple[str, int, int, float]]:
        """Return {word firstFrame lastFrame confidence} for each word. Only a lattice's hypothesis has them."""
        if len(self.best.confidences) != len(self.best.variants):
            raise JanusError("confidences come from a lattice: run the search's lattice, and ask .lattice.hypoList")
        return self.best.rated()

    @command
    def n_best(self) -> list[tuple[list[str], float]]:
        """Return {words score} for each hypothesis, the best first."""
        return [(each.words, each.alignment.score) for each in (self.best, *self.alternatives)]

    @command
    def ctm(self, *, id: str = "") -> str:
        """Return the words as lines of CTM, in the recording's own time, with their confidences if they have any.

        id: the first field of each line; by default the record's utt
        """
        return self.best.text(id, "ctm")

    @command
    def puts(self, *, id: str = "", style: Style = "normal") -> str:
        """Return the hypotheses as text, one after the other.

        id: a name to put first
        style: normal has the variants, fillers and marks, then the score; simple has only the words;
            time has {word firstFrame lastFrame} for each; ctm has a line for each
        """
        return "\n".join(each.text(id, style) for each in (self.best, *self.alternatives))

    def summary(self) -> str:
        return " ".join(self.words()) if self.hypothesis else "empty"
