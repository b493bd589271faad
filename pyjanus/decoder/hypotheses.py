"""What a search has recognised."""

from dataclasses import replace
from typing import Literal, NamedTuple

from pyjanus.alignment.timed import Alignment
from pyjanus.errors import JanusError
from pyjanus.files.lists import join_list
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option


class Hypothesis(NamedTuple):
    alignment: Alignment
    """Its optional words are the silences, fillers and sentence marks."""
    variants: list[str]
    """The dictionary's entry for each of the alignment's words."""
    complete: bool


class HypoList(JanusObject):
    """The best hypothesis for the last utterance."""

    def __init__(self) -> None:
        self.hypothesis: Hypothesis | None = None

    @property
    def best(self) -> Hypothesis:
        if self.hypothesis is None:
            raise JanusError("there is no hypothesis: no utterance has been decoded, or the last one failed")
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
        return [word.name for word in self.best.alignment.words if not word.optional]

    @command
    def times(self, *, all: bool = False) -> list[tuple[str, int, int]]:
        """Return {word firstFrame lastFrame} for each word.

        all: 1 to name the variants, and to include silence, fillers and sentence marks
        """
        words = zip(self.best.alignment.words, self.best.variants, strict=True)
        return [(full if all else word.name, word.first, word.last) for word, full in words if all or not word.optional]

    @command
    def ctm(self, *, id: str = "") -> str:
        """Return the words as lines of CTM, in the recording's own time.

        id: the first field of each line; by default the record's utt
        """
        return "\n".join(replace(self.best.alignment, utterance=id or self.best.alignment.utterance).ctm_lines())

    @command
    def puts(self, *, id: str = "", style: Literal["normal", "simple", "time", "ctm"] = "normal") -> str:
        """Return the hypothesis as text.

        id: a name to put first
        style: normal has the variants, fillers and marks, then the score; simple has only the words;
            time has {word firstFrame lastFrame} for each; ctm has a line for each
        """
        name = [id] if id else []
        if style == "ctm":
            return self.ctm(id=id)
        if style == "simple":
            return " ".join(name + self.words())
        if style == "time":
            return join_list(name + [join_list(map(str, word)) for word in self.times()])
        return join_list([*name, self.best.variants, f"{self.score:.3f}"])

    def summary(self) -> str:
        return " ".join(self.words()) if self.hypothesis else "empty"
