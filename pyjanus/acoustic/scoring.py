"""The values that searches and trainers work on: an utterance's frames, their costs, and their weights."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError
from pyjanus.features.feature import Frames
from pyjanus.features.feature_set import FeatureSet
from pyjanus.matrices.dtypes import Floats, Indices, Singles

Features = Mapping[str, Frames]


class Utterance(NamedTuple):
    """The frames of one utterance. No later eval changes them."""

    name: str
    streams: tuple[Features, ...]
    """For each stream, the features that its codebooks model."""
    start: float = 0.0
    """Seconds from the start of the recording to the first frame."""
    shift: float = 0.01

    @classmethod
    def of(cls, feature_set: FeatureSet, *streams: Features) -> "Utterance":
        """Frames of the set's current utterance, with its name and the times of the first feature."""
        feature = feature_set[next(iter(streams[0]))]
        return cls(feature_set.utterance, streams, feature.start, feature.shift / 1000)

    @property
    def frames(self) -> Frames:
        """Those of the first feature, which is usually the only one."""
        return next(iter(self.streams[0].values()))

    def seconds(self, frame: int) -> float:
        return round(self.start + frame * self.shift, 7)


class Posteriors(NamedTuple):
    """What a trainer needs of a path: for each item, its frame, its senone and its weight."""

    rows: Indices
    senones: NDArray[np.int32]
    gammas: Floats

    def only(self, kept: NDArray[np.bool_]) -> "Posteriors":
        return Posteriors(self.rows[kept], self.senones[kept], self.gammas[kept])


def joined(batch: Sequence[tuple[Utterance, Posteriors]]) -> tuple[Utterance, Posteriors]:
    """Several utterances as one, to be accumulated at once."""
    utterances, posteriors = zip(*batch, strict=True)
    streams = []
    for stream, features in enumerate(utterances[0].streams):
        columns = {name: [each.streams[stream][name] for each in utterances] for name in features}
        for name, parts in columns.items():
            if len(owners := {part.shape[1]: each.name for part, each in zip(parts, utterances, strict=True)}) > 1:
                raise JanusError(f"the number of coefficients of feature {name} differs between utterances: {owners}")
        streams.append({name: np.concatenate(parts) for name, parts in columns.items()})
    rows, senones, gammas = map(np.concatenate, zip(*posteriors, strict=True))
    rows += np.cumsum([0, *[len(each.frames) for each in utterances[:-1]]]).repeat([len(p.rows) for p in posteriors])
    return Utterance("", tuple(streams)), Posteriors(rows, senones, gammas)


class Scorer(Protocol):
    """All that Viterbi, forward-backward and the decoder know about the acoustic models and the utterance."""

    @property
    def frame_n(self) -> int: ...

    def costs(self, senones: NDArray[Any], first: int, stop: int) -> Singles:
        """Negative log likelihoods, of shape (frames from `first` up to `stop`, senones)."""


class MatrixScorer:
    """Costs that were computed beforehand, with a column for every senone."""

    def __init__(self, costs: ArrayLike, frame_n: int, senone_n: int) -> None:
        self.matrix, self.frame_n = np.asarray(costs, np.float32), frame_n
        if self.matrix.shape != (frame_n, senone_n):
            raise JanusError(f"expected costs for {frame_n} frames by {senone_n} senones, not {self.matrix.shape}")
        if not np.isfinite(self.matrix).all():
            raise JanusError("a cost is NaN or infinite; give an impossible senone a large cost instead")

    def costs(self, senones: NDArray[Any], first: int, stop: int) -> Singles:
        return self.matrix[first:stop].take(senones, axis=1)


class Excerpt(NamedTuple):
    """Some consecutive frames of another scorer's."""

    whole: Scorer
    first: int
    frame_n: int

    def costs(self, senones: NDArray[Any], first: int, stop: int) -> Singles:
        return self.whole.costs(senones, self.first + first, self.first + stop)
