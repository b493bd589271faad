"""Adapting to a new speaker without supervision: a first pass over some of the speech, then transforms from it."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.mixtures import Gaussians
from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance, joined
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
from pyjanus.matrices.dtypes import Floats, Singles
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.parallel.skips import where_possible
from pyjanus.training.neural_net import NeuralNet

ADAPTER_FORMAT = StoredFormat("adapter", 2)
"""Version 2 added the net and "stateLength"."""
DECODING_PASSES = 2
ROUNDS = 2
"""Estimates from one first pass. The second gives each frame to its Gaussian after the first's transform."""
SURE = 0.9
"""After a first pass with this mean confidence, another would find much the same words."""
TEMPO_POWER = 1.5
"""Above 1, because a first pass finds too many words in slow speech and too few in fast speech."""
SCALES = 0.4, 2.0
GAUSSIANS_WEIGHT, NET_WEIGHT = 0.45, 1.2
"""Their sum suits the same weight of the language model as the Gaussians do alone."""

Warpable = Callable[[float], Utterance]
"""From a VTLN warp to an utterance whose frames are the SpeakerNorm's source. `Adapter.recording` makes one."""
FirstPass = Callable[[int, Utterance, Scorer], Posteriors]
"""Aligns or decodes the recording of this index. Gammas are confidences. An UtteranceError leaves the recording out."""
_NONE = np.zeros(0)


class Adapted(NamedTuple):
    """What has been found out about one speaker. It changes nothing in the models, so threads can share them."""

    adapter: "Adapter"
    warp: float
    mean: Floats
    transform: Floats = _NONE
    """[A b]. Without one, the codebooks' own Gaussians are used, and no net."""
    scale: float = 1.0
    """Multiplies the costs, to make up for the speaker's tempo."""

    def prepare(self, recording: Warpable) -> tuple[Utterance, Scorer]:
        """A recording of this speaker, ready to be aligned or decoded."""
        return self.adapter._scored(self, self.adapter._plain(recording(self.warp), self.mean))


class _AdaptedScorer(NamedTuple):
    gaussians: Scorer
    net: NeuralNet | None
    frames: Singles
    scale: float

    @property
    def frame_n(self) -> int:
        return len(self.frames)

    def costs(self, senones: NDArray[Any], first: int, stop: int) -> Singles:
        costs = self.gaussians.costs(senones, first, stop)
        if self.net is not None:
            costs *= GAUSSIANS_WEIGHT
            costs += NET_WEIGHT * self.net.costs(self.frames, first, stop).take(senones, axis=1)
        return np.multiply(costs, self.scale, out=costs)


class _Statistics(NamedTuple):
    speakers: dict[str, tuple[Any, ...]]
    """The fields of each one's Adapted, without the Adapter."""
    lengths: Floats
    """The frames and the states that training has counted."""


class Adapter(JanusObject, Accumulator):
    """Holds the Gaussians of speaker-adaptive training, and adapts one speaker at a time to them.

    The codebooks keep the speaker-independent Gaussians, which serve the first pass and whatever does not adapt.
    Before its update, an Adapter only picks the warp and removes the speaker's mean.
    """

    parts = ["senone_set", "picker", "net"]
    min_count = Option(fmllr.FULL_FRAMES, "with fewer frames of speech the transform is diagonal", low=0)
    diagonal_count = Option(fmllr.FULL_FRAMES, "with fewer there is none, and the codebooks' Gaussians are used", low=1)
    max_count = Option(30_000, "no further recording is used once there are so many frames", low=1)

    def __init__(
        self, senone_set: SenoneSet, *, picker: WarpPicker | None = None, net: NeuralNet | None = None
    ) -> None:
        """
        picker: chooses each speaker's VTLN warp, if the models were trained with warps
        net: one that was trained on transformed frames; its costs are added to the Gaussians'
        """
        if len(senone_set.stream) != 1:
            raise JanusError(f"an Adapter needs a SenoneSet with one stream, not {len(senone_set.stream)}")
        self.senone_set, self._distributions = senone_set, senone_set.stream[0].distrib_set
        self._codebooks, self._counted = self._distributions.codebook_set, Counted(senone_set, 0)
        self._gaussians: Gaussians | None = None
        self._belongs_to, self.picker, self.net = 0, picker, net
        self._state_length = 0.0
        """The mean number of frames in a counted state of the training data, if it is known."""
        self._statistics = _Statistics({}, np.zeros(2))
        norm_of(self._codebooks)
        if net is not None:
            net.check_serves(senone_set)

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
        self._statistics.lengths[:] += _lengths(self._counted.of(posteriors))

    @command
    def update(self) -> None:
        """Take over the codebooks' Gaussians, make those speaker-independent, and drop the speakers' transforms."""
        adapted = Gaussians(*(part.copy() for part in self._distributions.mixtures.gaussians))
        self._codebooks.update()
        self._gaussians, self._belongs_to = adapted, self._checksum()
        frame_n, state_n = self._statistics.lengths
        self._state_length, self._statistics = float(frame_n / max(state_n, 1)), _Statistics({}, np.zeros(2))
        for speaker in self._norm.values():
            speaker.transform.assign(np.zeros((0, 0)))

    def accumulators(self) -> list[TrainableSet[Any]]:
        return self.senone_set.accumulators()

    def recording(self, record: AnyRecord, *, access: bool = True) -> Warpable:
        """Evaluates the FeatureSet whenever it is called."""

        def read(warp: float) -> Utterance:
            features, source = self.senone_set.feature_set, self._norm.source
            features.eval(as_record(record) | {"WARP": warp}, access=access)
            return Utterance.of(features, {source: features.frames(source)})

        return read

    def adapt(
        self, recordings: Sequence[Warpable], first_pass: FirstPass, pass_n: int = 1, *, scaled: bool = False
    ) -> Adapted:
        """Adapt to the speaker of these recordings. Those that cannot be read are passed over.

        Each further pass starts from the last one's transform. That is of use where the words are unknown.
        `scaled` also finds a scale for the speaker's tempo, for costs that will be weighed against a language model.
        """
        warp, gaussians = 1.0, self._checked_gaussians()
        sources = self._read(recordings, warp)
        if sources and self.picker and (warp := self.picker.pick([each.frames for each in sources.values()])) != 1:
            sources = self._read(recordings, warp)
        adapted = Adapted(
            self, warp, self._norm.mean_of(each.frames for each in sources.values()) if sources else _NONE
        )
        least = max(min(self.min_count, self.diagonal_count), 1)
        if gaussians is None or not pass_n or sum(len(each.frames) for each in sources.values()) < least:
            return adapted
        plain = {index: self._plain(source, adapted.mean) for index, source in sources.items()}
        for _ in range(pass_n):
            passed = self._passed(adapted, plain, first_pass)
            if sum(posteriors.gammas.sum() for _, posteriors in passed) < least:
                break
            utterance, posteriors = joined(passed)
            for _ in range(ROUNDS):
                adapted = self._improved(adapted, utterance, posteriors, gaussians)
            if scaled:
                adapted = adapted._replace(scale=self._scale(*_lengths(posteriors)))
            if posteriors.gammas.mean() > SURE:
                break
        return adapted

    def learn(self, records: Sequence[AnyRecord], first_pass: FirstPass) -> None:
        """Adapt to the speaker of these records, and remember the result under the speaker's name."""
        speakers = set(map(self.senone_set.feature_set.speaker_in, records))
        if len(speakers) != 1 or not all(speakers):
            raise JanusError(f"expected the records of one speaker, not of {some_names(sorted(speakers)) or 'none'}")
        found = self.adapt([*map(self.recording, records)], first_pass, DECODING_PASSES, scaled=True)
        self._statistics.speakers[speakers.pop()] = found[1:]

    def prepare(self, record: AnyRecord, first_pass: FirstPass) -> tuple[Utterance, Scorer]:
        """An utterance, adapted as was learnt for its speaker, or else on its own."""
        recording = self.recording(record)
        known = self._statistics.speakers.get(self.senone_set.feature_set.speaker_in(record))
        if known is None:
            return self.adapt([recording], first_pass, DECODING_PASSES, scaled=True).prepare(recording)
        self._checked_gaussians()
        return Adapted(self, *known).prepare(recording)

    def take_statistics(self) -> _Statistics | None:
        taken, self._statistics = self._statistics, _Statistics({}, np.zeros(2))
        return taken if taken.speakers or taken.lengths.any() else None

    def add_statistics(self, statistics: _Statistics) -> None:
        self._statistics.speakers.update(statistics.speakers)
        self._statistics.lengths[:] += statistics.lengths

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        """As facts and arrays, for a system's folder."""
        options = {name: getattr(self, name) for name in ("min_count", "diagonal_count", "max_count")}
        gaussians = self._checked_gaussians()
        arrays: Arrays = gaussians._asdict() if gaussians else {}
        for part in self.picker, self.net:
            arrays |= part.packed() if part else {}
        return {"options": options, "counted": self._counted.names, "stateLength": self._state_length}, arrays

    @classmethod
    def unpacked(cls, senone_set: SenoneSet, facts: dict[str, Any], arrays: Arrays) -> Self:
        picker = WarpPicker.unpacked(senone_set.feature_set, arrays) if "warpMixture" in arrays else None
        net = NeuralNet.unpacked(senone_set, arrays) if "netCounts" in arrays else None
        adapter = cls(senone_set, picker=picker, net=net)
        adapter._state_length = facts.get("stateLength", 0.0)
        for name, value in facts["options"].items():
            setattr(adapter, name, value)
        adapter._counted.names = facts["counted"]
        if "means" in arrays:
            adapter._gaussians = Gaussians(arrays["means"].copy(), arrays["precisions"].copy())
            adapter._belongs_to = adapter._checksum()
        return adapter

    def summary(self) -> str:
        further = ("VTLN", self.picker), ("fMLLR", self._gaussians), ("a net", self.net)
        return ", ".join(["mean removal", *(name for name, part in further if part is not None)])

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

    def _plain(self, source: Utterance, mean: Floats) -> Utterance:
        return source._replace(streams=({self._norm.target: self._norm.untransformed(source.frames, mean)},))

    def _scored(self, adapted: Adapted, plain: Utterance) -> tuple[Utterance, Scorer]:
        if not adapted.transform.size or (gaussians := self._gaussians) is None:
            return plain, self.senone_set.scorer(plain)
        utterance = plain._replace(streams=({self._norm.target: affine(plain.frames, adapted.transform)},))
        scorer = MixtureScorer(self.senone_set, utterance, [self._distributions.mixtures.with_gaussians(gaussians)])
        return utterance, _AdaptedScorer(scorer, self.net, utterance.frames, adapted.scale)

    def _passed(
        self, adapted: Adapted, plain: dict[int, Utterance], first_pass: FirstPass
    ) -> list[tuple[Utterance, Posteriors]]:
        found = where_possible(plain, lambda index: first_pass(index, *self._scored(adapted, plain[index])))
        return [(plain[index], self._counted.of(posteriors)) for index, posteriors in found.items()]

    def _improved(self, adapted: Adapted, plain: Utterance, posteriors: Posteriors, gaussians: Gaussians) -> Adapted:
        frames = affine(plain.frames[posteriors.rows], adapted.transform)
        chosen = self._distributions.mixtures.with_gaussians(gaussians).likeliest_gaussians(
            {self._norm.target: frames}, np.arange(len(frames)), self.senone_set.distributions(0, posteriors.senones)
        )
        means, precisions = (part[chosen].astype(float) for part in gaussians)
        statistics = fmllr.Statistics.of(frames.astype(float), means, precisions, posteriors.gammas)
        found = fmllr.estimate(statistics, self.min_count, self.diagonal_count)
        return adapted._replace(transform=fmllr.composed(found.transform, adapted.transform))

    def _scale(self, frame_n: float, state_n: float) -> float:
        """A slow speaker's words have more frames but no more evidence, so they would outweigh the language model."""
        if not self._state_length:
            return 1.0
        return float(np.clip((self._state_length * state_n / frame_n) ** TEMPO_POWER, *SCALES))

    def _read(self, recordings: Sequence[Warpable], warp: float) -> dict[int, Utterance]:
        sources: dict[int, Utterance] = {}
        room = self.max_count
        for index in range(len(recordings)):
            sources |= where_possible([index], lambda index: recordings[index](warp))
            if index in sources and (room := room - len(sources[index].frames)) <= 0:
                break
        return sources


def _lengths(posteriors: Posteriors) -> Floats:
    """How many frames a path has, and how many states it passes through."""
    return np.array([len(posteriors.senones), np.count_nonzero(np.diff(posteriors.senones, prepend=-1))], float)
