"""Speaker normalisation: what turns stored features, which are the same for every speaker, into the models' own."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, UtteranceError
from pyjanus.features import transforms
from pyjanus.features.feature import Frames
from pyjanus.files import FilePath
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.matrices.arrays import shape_text
from pyjanus.matrices.dtypes import Floats
from pyjanus.matrices.matrix import FMatrix
from pyjanus.matrices.vector import FVector
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import Option, command, option
from pyjanus.objects.sets import NamedSet

SPEAKERS_FORMAT = StoredFormat("speakers")
SPEAKER_KEYS = ("speaker", "SPEAKER", "spk", "SPK", "utt", "UTT")
DELTA_FRAMES = 2

Sums = dict[str, Floats]
"""For each speaker, the number of frames and then their sum."""


def speaker_of(record: Mapping[str, Any]) -> str:
    """An utterance with no speaker is its own."""
    for key in SPEAKER_KEYS:
        if key in record:
            return str(record[key])
    return ""


class Speaker(JanusObject):
    """One speaker's mean, with its number of frames as -count, VTLN warp and fMLLR transform. Each may be empty."""

    parts = ["mean", "transform"]
    warp = Option(1.0, "the description gets it as arg(WARP), unless it is 1", low=0.5, high=2)

    def __init__(self, name: str) -> None:
        self.name, self.mean = name, FVector()
        self.transform = FMatrix()
        """[A b], for A x + b."""

    def summary(self) -> str:
        return f"{self.mean.count:g} frames, warp {self.warp:g}" + ", a transform" * bool(self.transform.array.size)


class SpeakerNorm(NamedSet[Speaker], Accumulator):
    """Removes each speaker's mean, adds context, projects, and applies the speaker's transform, in that order.

    A speaker who has no mean in the table gets that of the recording.
    """

    noun = "speaker"
    parts = ["projection", "prior"]
    delta_n = Option(0, "orders of differences, over two frames on each side, to append", low=0, high=4)
    stack = Option(0, "neighbours on each side to join to every frame", low=0, high=50)
    prior_n = Option(0.0, "a mean is drawn toward .prior as if by so many frames of it", low=0, high=1e9)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, source: str, target: str) -> None:
        """
        source: the feature that the description makes
        target: the feature to make of it
        """
        super().__init__()
        if source == target:
            raise JanusError(f"the target needs another name than the source, {source}")
        self._source, self._target = source, target
        self.projection, self.prior = FMatrix(), FVector()
        self._sums: Sums = {}

    @property
    @option
    def source(self) -> str:
        """the feature that is normalised"""
        return self._source

    @property
    @option
    def target(self) -> str:
        """the result"""
        return self._target

    @command
    def add(self, speaker: str) -> None:
        """Add a speaker to the table, unless it is there."""
        if speaker not in self:
            self._insert(speaker, Speaker(speaker))

    @command
    def accu(self, feature_set: JanusObject) -> None:
        """Add the current utterance of a FeatureSet to its speaker's statistics."""
        current: Any = feature_set
        if not getattr(current, "speaker", ""):
            raise UtteranceError("expected a FeatureSet whose current record has a speaker or an utt")
        self.accumulate(current.speaker, current.frames(self.source))

    def accumulate(self, speaker: str, frames: Frames) -> None:
        self.add_statistics({speaker: _sums_of(frames)})

    @command
    def update(self, *, prior: bool = False) -> None:
        """Give a new mean to each speaker who has statistics, and clear those.

        prior: 1 first makes the mean of all these frames the .prior, as is right for the training data
        """
        self.check_whole()
        if not self._sums:
            raise JanusError("there is no data: run accu first")
        if prior:
            total = np.sum([self._sums[name] for name in sorted(self._sums)], axis=0)
            self.prior.assign(total[1:] / total[0])
        for name, sums in sorted(self._sums.items()):
            self.add(name)
            self[name].mean.assign(self._mean(sums))
            self[name].mean.count = float(sums[0])
        self._sums = {}

    @command
    def clear(self) -> None:
        """Forget every speaker. The settings, the projection and the prior stay."""
        self.check_whole()
        self._sums = {}
        for name in list(self):
            self._remove(name)

    @command
    def save(self, file: FilePath) -> None:
        """Save the table of speakers."""
        arrays = {
            f"{part}{n}": getattr(each, part).array for n, each in enumerate(self.values()) for part in each.parts
        }
        SPEAKERS_FORMAT.save(file, {"speakers": [(s.name, s.mean.count, s.warp) for s in self.values()]}, arrays)

    @command
    def load(self, file: FilePath) -> None:
        """Add a saved table's speakers. They replace any of the same names."""
        facts, arrays = SPEAKERS_FORMAT.load(file)
        for number, (name, count, warp) in enumerate(facts["speakers"]):
            self.add(name)
            speaker = self[name]
            speaker.mean.assign(arrays[f"mean{number}"])
            speaker.transform.assign(arrays[f"transform{number}"])
            speaker.mean.count, speaker.warp = count, warp

    def record_keys(self, speaker: str) -> dict[str, float]:
        known = self.get(speaker)
        return {"WARP": known.warp} if known is not None and known.warp != 1 else {}

    def apply(self, frames: Frames, speaker: str = "") -> Frames:
        known = self.get(speaker) or Speaker(speaker)
        return affine(self.untransformed(frames, known.mean.array), known.transform.array)

    def untransformed(self, frames: Frames, mean: NDArray[Any] | None = None) -> Frames:
        """Every step but the speaker's transform. Without a mean, that of these frames is removed."""
        if mean is None or not mean.size:
            mean = self._mean(_sums_of(frames))
        if len(mean) != frames.shape[1]:
            raise JanusError(f"a speaker's mean has {len(mean)} values, but {self.source} has {frames.shape[1]}")
        parts = [frames - mean.astype(np.float32)]
        for _ in range(self.delta_n):
            parts.append(transforms.differences(parts[-1], DELTA_FRAMES))
        frames = np.concatenate(parts, axis=1) if self.delta_n else parts[0]
        frames = transforms.stacked(frames, self.stack) if self.stack else frames
        return transforms.matmul(frames, self.projection.array) if self.projection.array.size else frames

    def mean_of(self, recordings: Iterable[Frames]) -> Floats:
        """The mean that a speaker with these recordings would get."""
        return self._mean(np.sum([_sums_of(frames) for frames in recordings], axis=0))

    def take_statistics(self) -> Sums | None:
        sums, self._sums = self._sums, {}
        return sums or None

    def add_statistics(self, statistics: Sums) -> None:
        for name, sums in statistics.items():
            if len(sums) != len(other := next(iter(self._sums.values()), sums)):
                raise UtteranceError(f"{self.source} has {len(sums) - 1} coefficients, but had {len(other) - 1} before")
            self._sums[name] = self._sums.get(name, 0) + sums

    def shared_parts(self) -> tuple[dict[str, Any], Arrays]:
        """All but the table, as facts and arrays."""
        facts = {name: getattr(self, name) for name in ("source", "target", "delta_n", "stack", "prior_n")}
        return facts, {name: getattr(self, name).array for name in SpeakerNorm.parts}

    @classmethod
    def from_shared_parts(cls, facts: Mapping[str, Any], arrays: Arrays) -> "SpeakerNorm":
        norm = cls(facts["source"], facts["target"])
        norm.delta_n, norm.stack, norm.prior_n = facts["delta_n"], facts["stack"], facts["prior_n"]
        for name in SpeakerNorm.parts:
            getattr(norm, name).assign(arrays[name])
        return norm

    def _mean(self, sums: Floats) -> Floats:
        prior = self.prior.array
        if not prior.size:
            return sums[1:] / sums[0]
        if len(prior) != len(sums) - 1:
            raise JanusError(f"the prior has {len(prior)} values, but {self.source} has {len(sums) - 1}")
        return (sums[1:] + self.prior_n * prior) / (sums[0] + self.prior_n)


def affine(frames: Frames, transform: NDArray[Any]) -> Frames:
    """A x + b for each frame, where the transform is [A b]. An empty one changes nothing."""
    if not transform.size:
        return frames
    if transform.shape[1] != frames.shape[1] + 1:
        raise JanusError(f"a speaker's transform is {shape_text(transform.shape)}, but frames have {frames.shape[1]}")
    transform = transform.astype(np.float32, copy=False)
    return frames @ transform[:, :-1].T + transform[:, -1]


def _sums_of(frames: Frames) -> Floats:
    if not len(frames):
        raise UtteranceError("the utterance has no frames")
    return np.append(len(frames), frames.sum(axis=0, dtype=np.float64))
