"""Accumulating speakers' statistics behind a front: the half of the PLDA type that LDA's classes provide."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, log
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat
from pyjanus.kaldi.speaker_lists import read_utt2spk
from pyjanus.kaldi.vectors import Vectors, VectorTable, read_vector_blocks, title_of
from pyjanus.lda.scatter import NamedStatistics, ScatterClasses
from pyjanus.lda.statistics import ClassStatistics
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.marks import command
from pyjanus.objects.progress import progress
from pyjanus.plda.front import Front
from pyjanus.plda.stats import PldaStats

FRONTED_FORMAT = StoredFormat("fronted class statistics")


class FrontedStatistics(NamedTuple):
    """Statistics can be added only to others that came through the same front."""

    fingerprint: str
    named: NamedStatistics


def fronted_blocks(source: Vectors, front: Front) -> Iterator[VectorTable]:
    for keys, vectors in read_vector_blocks(source):
        front.check_input(vectors.shape[1], f"{title_of(source)}: {keys[0]}")
        yield VectorTable(keys, front.apply(vectors))


def speaker_statistics(source: Vectors, utt2spk: FilePath, front: Front) -> NamedStatistics:
    """Stream a table into the statistics of the speakers that have vectors in it."""
    utterances, indices, names = read_utt2spk(utt2spk)
    speaker_of: dict[str, int] = {}
    position = 0
    statistics, skipped, first_skipped = ClassStatistics.empty(0), 0, ""
    with progress("vectors", len(utterances)) as advance:
        for keys, vectors in fronted_blocks(source, front):
            statistics = statistics if statistics.dim else ClassStatistics.empty(vectors.shape[1], len(names))
            # The two files are nearly always in the same order, and then no key need be looked up.
            position += len(keys)
            if keys == utterances[position - len(keys) : position]:
                classes = indices[position - len(keys) : position]
            else:
                speaker_of = speaker_of or dict(zip(utterances, indices.tolist(), strict=True))
                classes = np.fromiter(map(speaker_of.get, keys, repeat(-1)), np.int32, len(keys))
            if not (listed := classes >= 0).all():
                first_skipped = first_skipped or keys[listed.argmin()]
                skipped += len(keys) - int(listed.sum())
                vectors, classes = vectors[listed], classes[listed]
            statistics.add(vectors, classes)
            advance(len(classes))
    title, used = title_of(source), round(statistics.weight)
    if not used:
        raise JanusError(f"{utt2spk} names no key of {title}, whose first is {first_skipped}")
    if skipped:
        log.warning("%s: left out %d vectors that %s does not name, such as %s", title, skipped, utt2spk, first_skipped)
    if used < len(utterances):
        log.info("%s has vectors for %d of the %d utterances in %s", title, used, len(utterances), utt2spk)
    seen = np.flatnonzero(statistics.counts)
    return NamedStatistics([names[speaker] for speaker in seen.tolist()], statistics.select(seen))


class SpeakerClasses(ScatterClasses):
    parts = ["stats", "front"]

    def __init__(self, feature_set: FeatureSet | None = None, feature: str = "", dim: int = 0) -> None:
        super().__init__(feature_set, feature, dim)
        self._front, self._raw_dim = Front(), dim
        self._fed_through = ""
        """The fingerprint of the front that the statistics came through. Loading a model may replace that front."""

    @property
    def front(self) -> Front:
        return self._front

    @property
    def stats(self) -> PldaStats:
        """A copy of what has been accumulated."""
        self._follow_front()
        return PldaStats.of(self.complete_statistics())

    @command
    def accu_vectors(self, vectors: Vectors, utt2spk: FilePath) -> None:
        """Accumulate a table of vectors. A speaker's name is one class, however many calls its vectors take.

        vectors: an ark, scp or npz file; Kaldi's prefixes are accepted
        utt2spk: lines of "utterance speaker"
        """
        self._follow_front()
        named = speaker_statistics(vectors, utt2spk, self.front)
        super().check_dim(named.statistics.dim, f"each vector of {title_of(vectors)}")
        super().add_statistics(named)

    def check_dim(self, dim: int, what: str) -> None:
        """Raw vectors have the size of the front's input; the statistics have that of its output."""
        self._follow_front()
        if dim != self.front.output_dim:
            self.front.check_input(dim, what)
        super().check_dim(self.front.output_dim or dim, what)

    def take_statistics(self) -> Any:
        named = super().take_statistics()
        return FrontedStatistics(self._fed_through, named) if named and self._fed_through else named

    def add_statistics(self, statistics: Any) -> None:
        fingerprint, named = statistics if isinstance(statistics, FrontedStatistics) else ("", statistics)
        if named.statistics.weight and fingerprint != self.front.fingerprint:
            raise JanusError(f"the added statistics did not come through the front that {self.title} has")
        super().add_statistics(named)

    def _follow_front(self) -> None:
        if self._fed_through != self.front.fingerprint:
            if self._gathered().weight:
                raise JanusError("the front has changed since the statistics were accumulated; run clear first")
            self._fed_through, self.dim = self.front.fingerprint, self.front.output_dim or self._raw_dim

    def _wait(self, vectors: NDArray[Any], classes: NDArray[np.int32], gammas: Floats) -> None:
        super()._wait(self.front.apply(vectors), classes, gammas)

    def _save(self, file: FilePath, half: str) -> None:
        if not (self._fed_through if self.statistics.weight else self.front.fingerprint):
            super()._save(file, half)
            return
        _refuse_half(half)
        names, statistics, *skipped = self._snapshot()
        FRONTED_FORMAT.save(file, {"front": self._fed_through, "classes": names, "skipped": skipped}, vars(statistics))

    def _load(self, file: FilePath, half: str) -> None:
        if not self.front.fingerprint:
            super()._load(file, half)
            return
        _refuse_half(half)
        facts, arrays = FRONTED_FORMAT.load(file)
        named = NamedStatistics(facts["classes"], ClassStatistics(**arrays), *facts["skipped"])
        try:
            if named.names:
                self.add_statistics(FrontedStatistics(facts["front"], named))
        except JanusError as error:
            raise JanusError(f"{file}: {error}") from None


def _refuse_half(half: str) -> None:
    if half != "all":
        raise JanusError("behind a front, statistics are kept whole: use saveAccus and loadAccus")
