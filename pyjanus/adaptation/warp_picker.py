"""WarpPicker: VTLN warps for the speakers of a SpeakerNorm's table, and for new ones."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from pyjanus.adaptation import vtln
from pyjanus.errors import JanusError, UtteranceError
from pyjanus.features.evaluation import AnyRecord, as_record
from pyjanus.features.feature import Frames
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.speaker_norm import SpeakerNorm
from pyjanus.files.stored import Arrays
from pyjanus.matrices.dtypes import Singles
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import command
from pyjanus.parallel.skips import where_possible

WARPS = (1.0, 0.97, 1.03, 0.94, 1.06, 0.91, 1.09, 0.88, 1.12, 0.85, 1.15, 0.82, 1.18, 0.78, 1.22)
STEP = 3
"""Every so manieth frame is kept, since neighbours are alike."""
MOST_FRAMES = 1500
MOST_TRAINING_SPEAKERS = 200


class WarpPicker(JanusObject, Accumulator):
    """Picks each speaker's VTLN warp, which the description gets as arg(WARP), from the speech alone.

    The SpeakerNorm's source must be cepstra, or the like, whose first coefficient rises with the energy.
    """

    def __init__(self, feature_set: FeatureSet) -> None:
        self.feature_set = feature_set
        self._matrices: Singles | None = None
        self._mixture: vtln.Mixture | None = None
        self._frames: dict[str, Frames] = {}

    @command
    def calibrate(self, records: Sequence[AnyRecord]) -> bool:
        """Learn from a few utterances what each warp does to the feature. Return 0 if the description ignores warps."""

        def read(index: int, warp: float = 1.0) -> Frames:
            self.feature_set.eval(as_record(records[index]) | ({"WARP": warp} if warp != 1 else {}))
            return self._unwarped_source()

        if not (readable := where_possible(range(len(records)), read)):
            raise JanusError("none of the records could be read")
        plain = np.concatenate(list(readable.values()))
        warped = (np.concatenate([read(index, warp) for index in readable]) for warp in WARPS[1:])
        if np.array_equal(first := next(warped), plain):
            return False
        matrices = [np.eye(plain.shape[1]), *(vtln.warp_matrix(plain, each) for each in (first, *warped))]
        self._matrices, self._mixture = np.array(matrices, np.float32), None
        return True

    @command
    def accu(self) -> None:
        """Keep some frames of the current utterance for its speaker, who must have no warp yet."""
        if not self.feature_set.speaker:
            raise UtteranceError("the current record has neither a speaker nor an utt")
        self.add_statistics({self.feature_set.speaker: self._unwarped_source()[::STEP]})

    @command
    def update(self, *, train: bool = True) -> list[float]:
        """Train the picker, give the speakers their warps, and return those. Their means must be found again.

        train: 0 leaves the picker as it is, for a further batch of speakers
        """
        speakers = {name: vtln.loud(frames) for name, frames in sorted(self._frames.items())}
        usable = [frames for frames in speakers.values() if len(frames) >= vtln.LEAST_FRAMES]
        if self._matrices is None or not speakers:
            raise JanusError("run calibrate and accu first")
        if usable and train:
            self._mixture = vtln.train(usable[:: 1 + len(usable) // MOST_TRAINING_SPEAKERS], self._matrices)
        norm, self._frames = self._norm(), {}
        for name, frames in speakers.items():
            norm.add(name)
            norm[name].warp = self._best(frames)
        return [norm[name].warp for name in speakers]

    def pick(self, recordings: Sequence[Frames]) -> float:
        """The warp for the speaker of these unwarped recordings. With too little speech, or no training, it is 1."""
        frames = np.concatenate(recordings)
        return self._best(vtln.loud(frames[:: 1 + len(frames) // MOST_FRAMES]))

    def packed(self) -> Arrays:
        if self._mixture is None or self._matrices is None:
            return {}
        return {"warpMatrices": self._matrices, "warpMixture": self._mixture.rows}

    @classmethod
    def unpacked(cls, feature_set: FeatureSet, arrays: Arrays) -> Self:
        picker = cls(feature_set)
        picker._matrices, picker._mixture = arrays["warpMatrices"], vtln.Mixture(arrays["warpMixture"])
        return picker

    def take_statistics(self) -> dict[str, Frames] | None:
        taken, self._frames = self._frames, {}
        return taken or None

    def add_statistics(self, statistics: dict[str, Frames]) -> None:
        for name, frames in statistics.items():
            known = self._frames.get(name, frames[:0])
            self._frames[name] = np.concatenate([known, frames[: MOST_FRAMES - len(known)]])

    def summary(self) -> str:
        return "untrained" if self._mixture is None else f"{len(WARPS)} warps"

    def _best(self, frames: Frames) -> float:
        if self._mixture is None or self._matrices is None:
            return 1.0
        return WARPS[vtln.best_warp(frames, self._matrices, self._mixture)]

    def _norm(self) -> SpeakerNorm:
        if self.feature_set.norm is None:
            raise JanusError("warps are kept by a SpeakerNorm; set one with setNorm")
        return self.feature_set.norm

    def _unwarped_source(self) -> Frames:
        norm, speaker = self._norm(), self.feature_set.speaker
        if norm.record_keys(speaker):
            raise JanusError(f"speaker {speaker} has a warp already; clear the SpeakerNorm first")
        return self.feature_set.frames(norm.source)
