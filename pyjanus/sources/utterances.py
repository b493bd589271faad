"""What a corpus is made of, whatever its layout."""

import math
from dataclasses import dataclass, field

from pyjanus.sources.problems import Problems


@dataclass(slots=True)
class SourceUtterance:
    key: str
    file: str
    """Its audio, as `read_audio` takes it, or its features. The file has not been decoded: it may yet be damaged."""
    speaker: str | None = None
    tokens: tuple[str, ...] | None = None
    """Its transcript as it is spelt, if it has one."""
    channel: int | None = None
    """Counted from 1, if the corpus names one."""
    start: float = 0.0
    end: float = math.inf
    """In seconds."""
    recording: str = ""
    """The key in wav.scp, for an utterance that `segments` cuts from it."""
    relative_stem: str = ""
    """In a folder of audio: the file's path within it, less its suffix."""


@dataclass
class Source:
    """Every audio file, transcript and table line is in one of the utterances, or among the problems."""

    utterances: list[SourceUtterance] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    has_features: bool = False
    """Whether the utterances' files hold frames of features, rather than audio."""
