"""SignalAdapt: fMLLR for the speakers of a SpeakerNorm's table."""

from typing import Any, NamedTuple

import numpy as np

from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.acoustic.scoring import Posteriors, Utterance
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.adaptation import fmllr
from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError, UtteranceError, check_index
from pyjanus.features.speaker_norm import SpeakerNorm, affine
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat
from pyjanus.matrices.matrix import Matrix
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import Option, command, option
from pyjanus.training.mllt import likeliest_gaussians, modelled_feature

FMLLR_FORMAT = StoredFormat("fMLLR statistics")


def norm_of(codebook_set: CodebookSet) -> SpeakerNorm:
    """The SpeakerNorm that makes the codebooks' feature."""
    norm, feature = codebook_set.feature_set.norm, modelled_feature(codebook_set)[0]
    if norm is None or norm.target != feature:
        raise JanusError(f"adaptation needs a SpeakerNorm that makes {feature}; set one with setNorm")
    return norm


class Counted:
    """The distributions whose frames an estimate rests on. Until one is added, all count."""

    def __init__(self, senone_set: SenoneSet, stream: int) -> None:
        self.senone_set, self.stream = senone_set, stream
        self.names: list[str] = []

    def add(self, name: str) -> None:
        self.senone_set.stream[self.stream].distrib_set.position(name)
        self.names.append(name)

    def of(self, posteriors: Posteriors) -> Posteriors:
        distrib_set = self.senone_set.stream[self.stream].distrib_set
        counted, positions = np.full(len(distrib_set), not self.names), distrib_set.positions
        counted[[positions[name] for name in self.names if name in positions]] = True
        return posteriors.only(counted[self.senone_set.distributions(self.stream, posteriors.senones)])


class Speakers(NamedTuple):
    open: dict[str, fmllr.Statistics]
    computed: dict[str, fmllr.Estimate]


class SignalAdapt(JanusObject, Accumulator):
    """Estimates each speaker's fMLLR transform, for the table of the FeatureSet's SpeakerNorm."""

    min_count = Option(fmllr.FULL_FRAMES, "a speaker with fewer frames gets a diagonal transform", low=0)
    diagonal_count = Option(fmllr.DIAGONAL_FRAMES, "a speaker with fewer frames stays as before", low=0)
    iter = Option(fmllr.ITERATIONS, "how often each row of a transform is improved", low=1, high=10_000)

    def __init__(self, senone_set: SenoneSet, *, stream: int = 0) -> None:
        self.senone_set, self.stream = senone_set, check_index(stream, len(senone_set.stream), "stream")
        self._distributions = senone_set.stream[stream].distrib_set
        self._counted = Counted(senone_set, stream)
        self._speakers = Speakers({}, {})

    @property
    @option
    def count(self) -> float:
        """total weight of the frames since the last update"""
        self.check_whole()
        return float(sum(each.frame_n for part in self._speakers for each in part.values()))

    @command
    def add(self, distribution: int | str) -> None:
        """Count this distribution's frames; silence is usually left out. Until one is added, all count.

        distribution: its name or its index
        """
        self._counted.add(self._distributions.named(distribution).name)

    @command
    def accu(self, path: Path, *, factor: float = 1.0) -> None:
        """Accumulate the current utterance along a path, for its speaker.

        factor: multiplies every gamma
        """
        utterance, speaker = self.senone_set.utterance_of(path), self._distributions.codebook_set.feature_set.speaker
        self.accumulate(utterance, self.senone_set.posteriors(path, factor), speaker)

    def accumulate(self, utterance: Utterance, posteriors: Posteriors, speaker: str) -> None:
        """The frames are those that the speaker's present transform gives."""
        self._norm()
        if not speaker:
            raise UtteranceError("the record has neither a speaker nor an utt, so a transform would be nobody's")
        posteriors = self._counted.of(posteriors)
        statistics = fmllr.Statistics.of(
            *likeliest_gaussians(self.senone_set, self.stream, utterance, posteriors), posteriors.gammas
        )
        self.add_statistics(Speakers({speaker: statistics}, {}))

    @command
    def compute(self) -> None:
        """Reduce the statistics to transforms, which wait for update. Run it after each speaker, to save memory."""
        for speaker, statistics in list(self._speakers.open.items()):
            found = fmllr.estimate(statistics, self.min_count, self.diagonal_count, self.iter)
            self._speakers.computed[speaker] = found
            del self._speakers.open[speaker]

    @command
    def update(self) -> float:
        """Improve the transform of each speaker who has statistics, and clear those. Return the gain for each frame."""
        norm, count = self._norm(), self.count
        if not count:
            raise JanusError("there is no data: run accu first")
        self.compute()
        computed, self._speakers = sorted(self._speakers.computed.items()), Speakers({}, {})
        for speaker, found in computed:
            if not found.gain:  # too few frames
                continue
            norm.add(speaker)
            norm[speaker].transform.assign(fmllr.composed(found.transform, norm[speaker].transform.array.astype(float)))
        return sum(found.gain for _, found in computed) / count

    @command
    def adapt(self, source: Matrix, target: Matrix, speaker: str) -> None:
        """Apply a speaker's transform to a matrix of frames. The FeatureSet's eval does so by itself."""
        target.assign(affine(source.array, self._norm()[speaker].transform.array))

    @command("clear", "clearAccus")
    def clear(self) -> None:
        """Forget what has been accumulated."""
        self.check_whole()
        self._speakers = Speakers({}, {})

    @command
    def save_accus(self, file: FilePath) -> None:
        """Save the statistics, and the transforms that wait for update."""
        self.check_whole()
        arrays = {
            f"{part} {number} {field}": np.asarray(value)
            for part, speakers in self._speakers._asdict().items()
            for number, each in enumerate(speakers.values())
            for field, value in each._asdict().items()
        }
        FMLLR_FORMAT.save(file, {"speakers": [list(part) for part in self._speakers], "dimN": self._dim()}, arrays)

    @command
    def load_accus(self, file: FilePath) -> None:
        """Add saved statistics."""
        facts, arrays = FMLLR_FORMAT.load(file)
        if facts["dimN"] != self._dim():
            raise JanusError(f"{file}: the statistics have {facts['dimN']} coefficients, not {self._dim()}")

        def read(part: str, kind: Any, names: list[str]) -> dict[str, Any]:
            return {name: kind(*(arrays[f"{part} {n} {f}"][()] for f in kind._fields)) for n, name in enumerate(names)}

        unfinished, computed = facts["speakers"]
        self.add_statistics(
            Speakers(read("open", fmllr.Statistics, unfinished), read("computed", fmllr.Estimate, computed))
        )

    def take_statistics(self) -> Speakers | None:
        taken, self._speakers = self._speakers, Speakers({}, {})
        return taken if any(taken) else None

    def add_statistics(self, statistics: Speakers) -> None:
        own = self._speakers
        for speaker in (*statistics.open, *statistics.computed):
            if speaker in own.computed or (speaker in own.open and speaker in statistics.computed):
                raise JanusError(f"compute was run before all of speaker {speaker}'s utterances were accumulated")
        own.open.update({speaker: each.plus(own.open.get(speaker)) for speaker, each in statistics.open.items()})
        own.computed.update(statistics.computed)

    def summary(self) -> str:
        return f"{self.count:g} frames of {len(self._speakers.open) + len(self._speakers.computed)} speakers"

    def _dim(self) -> int:
        return modelled_feature(self._distributions.codebook_set)[1]

    def _norm(self) -> SpeakerNorm:
        return norm_of(self._distributions.codebook_set)
