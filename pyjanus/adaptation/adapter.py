"""Adapting to a new speaker without supervision: a first pass over some of the speech, then transforms from it."""

import zlib
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from pyjanus.acoustic.mixtures import Gaussians
from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance
from pyjanus.acoustic.senones import MixtureScorer, SenoneSet
from pyjanus.acoustic.trainable import TrainableSet
from pyjanus.adaptation import fmllr
from pyjanus.adaptation.signal_adapt import Counted, norm_of
from pyjanus.adaptation.warp_picker import WarpPicker
from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError, some_names
from pyjanus.features.evaluation import AnyRecord, as_record
from pyjanus.features.speaker_norm import SpeakerNorm, affine
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.parallel.skips import where_possible
from pyjanus.training.mllt import likeliest_gaussians

ADAPTER_FORMAT = StoredFormat("adapter")
DECODING_PASSES = 2
ROUNDS = 2
"""Estimates from one first pass. The second gives each frame to its Gaussian after the first's transform."""

Recording = Callable[[float], Utterance]
"""From a VTLN warp to an utterance whose frames are the SpeakerNorm's source. `Adapter.recording` makes one."""
FirstPass = Callable[[int, Utterance, Scorer], Posteriors]
"""Aligns or decodes the recording of this index. Gammas are confidences. An UtteranceError leaves the recording out."""
Passed = list[tuple[Utterance, Posteriors]]
Speakers = dict[str, tuple[float, Floats, Floats]]
"""Each one's warp, mean and transform."""


class Adapted(NamedTuple):
    """What has been found out about one speaker. It changes nothing in the models, so threads can share them."""

    senone_set: SenoneSet
    norm: SpeakerNorm
    warp: float
    mean: Floats
    transform: Floats
    """[A b], or empty."""
    gaussians: Gaussians | None
    """To score with, in place of the codebooks' own."""

    def prepare(self, recording: Recording) -> tuple[Utterance, Scorer]:
        """A recording of this speaker, ready to be aligned or decoded."""
        return self.scored(recording(self.warp))

    def scored(self, source: Utterance) -> tuple[Utterance, Scorer]:
        """The same for a recording that has been read at this speaker's warp."""
        frames = affine(self.norm.untransformed(source.frames, self.mean), self.transform)
        utterance = source._replace(streams=({self.norm.target: frames},))
        if self.gaussians is None:
            return utterance, self.senone_set.scorer(utterance)
        return utterance, MixtureScorer(self.senone_set, utterance, self.gaussians)


class Adapter(JanusObject, Accumulator):
    """Holds the Gaussians of speaker-adaptive training, and adapts one speaker at a time to them.

    The codebooks keep the speaker-independent Gaussians, which serve the first pass and whatever does not adapt.
    Before its update, an Adapter only picks the warp and removes the speaker's mean.
    """

    parts = ["senone_set", "picker"]
    min_count = Option(fmllr.FULL_FRAMES, "with fewer frames of speech the transform is diagonal", low=0)
    diagonal_count = Option(fmllr.FULL_FRAMES, "with fewer there is none, and the codebooks' Gaussians are used", low=1)
    max_count = Option(30_000, "no further recording is used once there are so many frames", low=1)

    def __init__(self, senone_set: SenoneSet, *, picker: WarpPicker | None = None) -> None:
        """picker: chooses each speaker's VTLN warp, if the models were trained with warps"""
        if len(senone_set.stream) != 1:
            raise JanusError(f"an Adapter needs a SenoneSet with one stream, not {len(senone_set.stream)}")
        self.senone_set, self._distributions = senone_set, senone_set.stream[0].distrib_set
        self._codebooks, self._counted = self._distributions.codebook_set, Counted(senone_set, 0)
        self._gaussians: Gaussians | None = None
        self._belongs_to, self.picker = 0, picker
        self._speakers: Speakers = {}
        norm_of(self._codebooks)

    @command
    def add(self, distribution: str) -> None:
        """Adapt on this distribution's frames; silence is usually left out. Until one is added, all count."""
        self._counted.add(distribution)

    @command
    def accu(self, path: Path) -> None:
        """Add the current utterance, as it was before its speaker's transform, to the codebooks' accumulators."""
        features, norm = self.senone_set.feature_set, self._norm
        utterance, posteriors = self.senone_set.utterance_of(path), self.senone_set.posteriors(path)
        speaker = norm.get(features.speaker)
        plain = norm.untransformed(features.frames(norm.source), speaker.mean.array if speaker else None)
        self._codebooks.create_accus()
        distributions = self.senone_set.distributions(0, posteriors.senones)
        self._distributions.mixtures.accumulate(
            utterance.streams[0], posteriors.rows, distributions, posteriors.gammas, False, np.ascontiguousarray(plain)
        )

    @command
    def update(self) -> None:
        """Take over the codebooks' Gaussians, make those speaker-independent, and drop the speakers' transforms."""
        adapted = Gaussians(*(part.copy() for part in self._distributions.mixtures.gaussians))
        self._codebooks.update()
        self._gaussians, self._belongs_to, self._speakers = adapted, self._checksum(), {}
        for speaker in self._norm.values():
            speaker.transform.assign(np.zeros((0, 0)))

    def accumulators(self) -> list[TrainableSet[Any]]:
        return self.senone_set.accumulators()

    def recording(self, record: AnyRecord, *, access: bool = True) -> Recording:
        """Evaluates the FeatureSet whenever it is called."""

        def read(warp: float) -> Utterance:
            features, source = self.senone_set.feature_set, self._norm.source
            features.eval(as_record(record) | {"WARP": warp}, access=access)
            return Utterance.of(features, {source: features.frames(source)})

        return read

    def adapt(self, recordings: Sequence[Recording], first_pass: FirstPass, pass_n: int = 1) -> Adapted:
        """Adapt to the speaker of these recordings. Those that cannot be read are passed over.

        Each further pass starts from the last one's transform. That is of use where the words are unknown.
        """
        warp, none, gaussians = 1.0, np.zeros(0), self._checked_gaussians()
        sources = self._read(recordings, warp)
        if sources and self.picker and (warp := self.picker.pick([each.frames for each in sources.values()])) != 1:
            sources = self._read(recordings, warp)
        mean = self._norm.mean_of(each.frames for each in sources.values()) if sources else none
        adapted = Adapted(self.senone_set, self._norm, warp, mean, none, None)
        least = min(self.min_count, self.diagonal_count)
        if gaussians is None or sum(len(each.frames) for each in sources.values()) < least:
            return adapted
        for _ in range(pass_n):
            passed = self._passed(adapted, sources, first_pass)
            if sum(posteriors.gammas.sum() for _, posteriors in passed) < max(least, 1):
                break
            for _ in range(ROUNDS):
                adapted = self._improved(adapted, passed, gaussians)
        return adapted

    def learn(self, records: Sequence[AnyRecord], first_pass: FirstPass) -> None:
        """Adapt to the speaker of these records, and remember the result under the speaker's name."""
        speakers = set(map(self.senone_set.feature_set.speaker_in, records))
        if len(speakers) != 1 or not all(speakers):
            raise JanusError(f"expected the records of one speaker, not of {some_names(sorted(speakers)) or 'none'}")
        found = self.adapt([*map(self.recording, records)], first_pass, DECODING_PASSES)
        self._speakers[speakers.pop()] = found.warp, found.mean, found.transform

    def prepare(self, record: AnyRecord, first_pass: FirstPass) -> tuple[Utterance, Scorer]:
        """An utterance, adapted as was learnt for its speaker, or else on its own."""
        recording, known = self.recording(record), self._speakers.get(self.senone_set.feature_set.speaker_in(record))
        if known is None:
            return self.adapt([recording], first_pass, DECODING_PASSES).prepare(recording)
        gaussians = self._checked_gaussians() if known[2].size else None
        return Adapted(self.senone_set, self._norm, *known, gaussians).prepare(recording)

    def take_statistics(self) -> Speakers | None:
        taken, self._speakers = self._speakers, {}
        return taken or None

    def add_statistics(self, statistics: Speakers) -> None:
        self._speakers |= statistics

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        """As facts and arrays, for a system's folder."""
        options = {name: getattr(self, name) for name in ("min_count", "diagonal_count", "max_count")}
        gaussians = self._checked_gaussians()
        arrays = (gaussians._asdict() if gaussians else {}) | (self.picker.packed() if self.picker else {})
        return {"options": options, "counted": self._counted.names}, arrays

    @classmethod
    def unpacked(cls, senone_set: SenoneSet, facts: dict[str, Any], arrays: Arrays) -> Self:
        picker = WarpPicker.unpacked(senone_set.feature_set, arrays) if "warpMixture" in arrays else None
        adapter = cls(senone_set, picker=picker)
        for name, value in facts["options"].items():
            setattr(adapter, name, value)
        adapter._counted.names = facts["counted"]
        if "means" in arrays:
            adapter._gaussians = Gaussians(arrays["means"].copy(), arrays["precisions"].copy())
            adapter._belongs_to = adapter._checksum()
        return adapter

    def summary(self) -> str:
        return "mean removal" + ", VTLN" * (self.picker is not None) + ", fMLLR" * (self._gaussians is not None)

    @property
    def _norm(self) -> SpeakerNorm:
        return norm_of(self._codebooks)

    def _checksum(self) -> int:
        return zlib.crc32(self._codebooks.table["means"].ravel().data)

    def _checked_gaussians(self) -> Gaussians | None:
        if self._gaussians and self._belongs_to != self._checksum():
            raise JanusError(
                "the codebooks have changed since the Adapter's update, so its Gaussians are out of date;"
                ' train a new Adapter, or go without by "setAdapter {}"'
            )
        return self._gaussians

    def _passed(self, adapted: Adapted, sources: dict[int, Utterance], first_pass: FirstPass) -> Passed:
        found = where_possible(sources, lambda index: first_pass(index, *adapted.scored(sources[index])))
        return [(sources[index], self._counted.of(posteriors)) for index, posteriors in found.items()]

    def _improved(self, adapted: Adapted, passed: Passed, gaussians: Gaussians) -> Adapted:
        parts = (
            fmllr.Statistics.of(
                *likeliest_gaussians(self.senone_set, 0, adapted.scored(source)[0], posteriors, gaussians),
                posteriors.gammas,
            )
            for source, posteriors in passed
        )
        found = fmllr.estimate(reduce(fmllr.Statistics.plus, parts), self.min_count, self.diagonal_count)
        return adapted._replace(transform=fmllr.composed(found.transform, adapted.transform), gaussians=gaussians)

    def _read(self, recordings: Sequence[Recording], warp: float) -> dict[int, Utterance]:
        sources: dict[int, Utterance] = {}
        room = self.max_count
        for index in range(len(recordings)):
            sources |= where_possible([index], lambda index: recordings[index](warp))
            if index in sources and (room := room - len(sources[index].frames)) <= 0:
                break
        return sources
