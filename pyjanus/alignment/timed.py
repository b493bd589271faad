"""An alignment in the recording's own time, and its TextGrid and CTM files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.labels.textgrid import write_interval_tiers
from pyjanus.lexicon.spelling import UNKNOWN_PHONE
from pyjanus.plots.features import Tier, Track, show_tiers

Level = Literal["word", "phone"]

UNTRANSCRIBED = "<untranscribed>"
"""The optional word that marks speech which the transcript lacks."""
SECONDS_A_WORD = 0.3


class Segment(NamedTuple):
    name: str
    first: int
    """Its first frame."""
    last: int
    start: float
    """Seconds from the start of the recording."""
    end: float
    optional: bool = False
    """It is, or is part of, an optional word such as silence, and not of the transcript."""
    confidence: float | None = None
    """From 0 to 1, in what a System returns."""
    spelling: str = ""
    """A word as the transcript has it, with its letter case and punctuation."""


@dataclass
class Alignment:
    """The words and phones of one utterance. Words have their base spelling."""

    utterance: str
    words: list[Segment]
    phones: list[Segment]
    score: float
    unknown: Sequence[str] = ()
    """The words that no lexicon has. They are aligned as any speech."""
    unspoken: Sequence[tuple[int, str]] = ()
    """The words of the text that are not in the recording, each after its index in the text."""
    alternatives: Sequence[str] = ()
    """The likeliest texts of a transcription, the best first."""
    span: tuple[float, float] | None = None
    """Where the audio starts and ends, in seconds."""
    track: Track | None = field(default=None, compare=False)

    @property
    def spoken(self) -> list[Segment]:
        """The words, less silence and other optional ones."""
        return [word for word in self.words if not word.optional]

    @property
    def text(self) -> str:
        return " ".join(word.spelling or word.name for word in self.spoken)

    @property
    def untranscribed(self) -> list[Segment]:
        return [word for word in self.words if word.name == UNTRANSCRIBED]

    @property
    def confidence(self) -> float:
        """The phones' mean confidence over time. Unspoken words count as 0, and so does untranscribed speech."""
        known = [
            (p.end - p.start, p.confidence or 0) for p in self.phones if not p.optional and p.name != UNKNOWN_PHONE
        ]
        missing = SECONDS_A_WORD * len(self.unspoken) + sum(each.end - each.start for each in self.untranscribed)
        total = sum(seconds for seconds, _ in known) + missing
        return sum(seconds * confidence for seconds, confidence in known) / (total or 1)

    def ctm_lines(self, level: Level = "word") -> list[str]:
        """Optional words are left out at the level of words; phones cover every frame."""
        name = "_".join(self.utterance.split()) or "utterance"
        segments = self.phones if level == "phone" else self.spoken
        return [f"{name} 1 {each.start:.3f} {each.end - each.start:.3f} {each.name}" for each in segments]

    def write_ctm(self, file: FilePath, level: Level = "word") -> None:
        write_lines(file, self.ctm_lines(level))

    def write_textgrid(self, file: FilePath) -> None:
        """Tiers "words" and "phones". Optional words are empty intervals of the first."""
        start, end = self.span or (0, self.phones[-1].end)
        words = [word for word in self.words if not word.optional or word.name == UNTRANSCRIBED]
        tiers = {
            tier: [(each.start, each.end, each.spelling or each.name) for each in segments]
            for tier, segments in (("words", words), ("phones", self.phones))
        }
        write_interval_tiers(file, tiers, start, end)

    def show(self, file: FilePath | None = None) -> None:
        """Draw the words and phones over the recording, in a window or a notebook, or into a picture."""
        if (track := self.track) is None:
            raise JanusError("this alignment has no recording with it; draw a Path with its own show")

        def tier(segments: list[Segment]) -> Tier:
            places = [[round((time - track.start) / track.step) for time in each[3:5]] for each in segments]
            return [(each.spelling or each.name, a, b - 1) for each, (a, b) in zip(segments, places, strict=True)]

        show_tiers(track, {"word": tier(self.words), "phone": tier(self.phones)}, file)

    def __repr__(self) -> str:
        counts = {"unknown": self.unknown, "unspoken": self.unspoken, "untranscribed": self.untranscribed}
        faults = "".join(f", {len(found)} {kind}" for kind, found in counts.items() if found)
        return f"<Alignment of {self.utterance}: {len(self.spoken)} words{faults}: {quoted(self.text)}>"
