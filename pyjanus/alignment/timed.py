"""An alignment in the recording's own time, and its TextGrid and CTM files."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write, write_lines

Level = Literal["word", "phone"]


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


@dataclass
class Alignment:
    """The words and phones of one utterance. Words have their base spelling."""

    utterance: str
    words: list[Segment]
    phones: list[Segment]
    score: float

    def ctm_lines(self, level: Level = "word") -> list[str]:
        """Optional words are left out at the level of words; phones cover every frame."""
        name = "_".join(self.utterance.split()) or "utterance"
        segments = self.phones if level == "phone" else [word for word in self.words if not word.optional]
        return [f"{name} 1 {each.start:.3f} {each.end - each.start:.3f} {each.name}" for each in segments]

    def write_ctm(self, file: FilePath, level: Level = "word") -> None:
        write_lines(file, self.ctm_lines(level))

    def write_textgrid(self, file: FilePath) -> None:
        """Tiers "words" and "phones". Optional words are empty intervals of the first."""
        from praatio import textgrid

        end = self.phones[-1].end
        grid = textgrid.Textgrid(0, end)
        for tier, segments in (("words", [word for word in self.words if not word.optional]), ("phones", self.phones)):
            grid.addTier(textgrid.IntervalTier(tier, [(each.start, each.end, each.name) for each in segments], 0, end))
        with tempfile.TemporaryDirectory() as folder:  # praatio writes only to a name
            draft = os.path.join(folder, "draft.TextGrid")
            grid.save(draft, format="long_textgrid", includeBlankSpaces=True)
            with open(draft, "rb") as source, atomic_write(file) as stream:
                shutil.copyfileobj(source, stream)
