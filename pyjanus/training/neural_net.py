"""NeuralNet: a small hybrid acoustic model, whose costs are added to those of the Gaussians."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic import perceptron
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError
from pyjanus.files.stored import Arrays
from pyjanus.matrices.dtypes import Indices, Singles
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import command

OFFSETS = np.array([-6, -3, 0, 3, 6])
"""The frames that the net sees, counted from the one that it scores."""
BATCH_FRAMES = 512
MOST_UNITS = 10_000
COMMONEST = 10
"""A senone with more than so many times the average's frames, such as silence, is trained on a sample of them."""
# With so little data the net would learn its speakers by heart, so each example is disturbed as by another speaker.
TEMPO = 0.2
"""The offsets are stretched by a factor whose log is at most this."""
SHIFT = 0.5
"""The deviation of a vector that is added to all of an example's frames, as a share of the feature's own."""

Examples = list[tuple[Singles, Indices, NDArray[np.int32]]]
"""For each utterance its frames, the rows that have a label, and their senones."""


class NeuralNet(JanusObject, Accumulator):
    """A feed-forward net that tells the senones apart by five frames of the codebooks' feature, for an Adapter."""

    def __init__(self, senone_set: SenoneSet, *, hidden: Sequence[int] = (256, 256, 128)) -> None:
        """hidden: the number of units in each hidden layer"""
        if not all(1 <= size <= MOST_UNITS for size in hidden):
            raise JanusError(f"a hidden layer needs 1 to {MOST_UNITS:,} units")
        self.senone_set, self._hidden = senone_set, hidden
        self._examples: Examples = []
        self._layers: perceptron.Layers = []
        self._adam: perceptron.Adam | None = None
        self._random = np.random.default_rng(0)
        self._counts = np.ones(len(senone_set))
        """Of the examples so far, for the priors."""
        self._moments = np.zeros((2, 0), np.float32)
        """The feature's mean and its deviation."""

    @command
    def accu(self, path: Path) -> None:
        """Keep the current utterance's frames, with the senones of a Viterbi path, until the next update."""
        frames, (rows, senones, _) = self.senone_set.utterance_of(path).frames, self.senone_set.posteriors(path)
        if len(rows) > len(frames):
            raise JanusError("the path has several senones in a frame; align with viterbi")
        self.add_statistics([(frames, rows, senones)])

    @command
    def update(self, rate: float) -> float:
        """Learn from the kept frames, once each and in a random order, and drop them. Return their mean cross-entropy.

        rate: Adam's step size. Let it fall evenly from 0.005 to 0 over all updates
        """
        self.check_whole()
        if not 0 < rate <= 1:
            raise JanusError(f"the rate must be above 0 and at most 1, not {rate:g}")
        if not self._examples:
            raise JanusError("there is no data: run accu first")
        self._check_size()
        random, (utterances, rows, senones) = self._random, zip(*self._examples, strict=True)
        bounds = np.cumsum([0, *map(len, utterances)])
        places = np.concatenate([each + first for each, first in zip(rows, bounds, strict=False)])
        frames, labels, self._examples = np.concatenate(utterances), np.concatenate(senones), []
        if not self._layers:
            self._moments = np.array([frames.mean(axis=0, dtype=float), frames.std(axis=0, dtype=float) + 1e-9], "f4")
            sizes = len(OFFSETS) * frames.shape[1], *self._hidden, len(self._counts)
            self._layers = perceptron.random_layers(sizes, random)
        adam = self._adam = self._adam or perceptron.Adam(self._layers)
        frames -= self._moments[0]
        frames /= self._moments[1]

        counts = np.bincount(labels)
        is_kept = random.random(len(labels)) * counts[labels] < COMMONEST * counts[counts > 0].mean()
        order, cost = random.permutation(np.flatnonzero(is_kept)), 0.0
        self._counts += np.bincount(labels[order], minlength=len(self._counts))
        for batch in np.array_split(order, -(-len(order) // BATCH_FRAMES)):
            centres = places[batch, None]
            after = bounds.searchsorted(centres, "right")
            offsets = np.rint(OFFSETS * np.exp(random.uniform(-TEMPO, TEMPO, centres.shape))).astype(int)
            inputs = frames[(centres + offsets).clip(bounds[after - 1], bounds[after] - 1)]
            inputs += SHIFT * random.standard_normal((len(batch), 1, frames.shape[1]), np.float32)
            cost += adam.step(inputs.reshape(len(batch), -1), labels[batch], rate)
        return cost / len(order)

    def costs(self, frames: Singles, first: int, stop: int) -> Singles:
        """(frames from `first` up to `stop`, senones): log priors less log posteriors, up to a constant a frame."""
        around = (np.arange(first, stop)[:, None] + OFFSETS).clip(0, len(frames) - 1)
        inputs = (frames[around] - self._moments[0]) / self._moments[1]
        logits = perceptron.activations(self._layers, inputs.reshape(len(around), -1))[-1]
        logits -= logits.max(axis=1, keepdims=True)
        return np.subtract(np.log(self._counts / self._counts.max(), dtype=np.float32), logits, out=logits)

    def check_serves(self, senone_set: SenoneSet) -> None:
        if senone_set is not self.senone_set:
            raise JanusError("the net was made for another SenoneSet")
        self._check_size()
        if not self._layers:
            raise JanusError("the net is untrained; run its accu and update first")

    def packed(self) -> Arrays:
        layers = {f"netLayer{number}": layer for number, layer in enumerate(self._layers)}
        return {"netCounts": self._counts, "netMoments": self._moments, **layers}

    @classmethod
    def unpacked(cls, senone_set: SenoneSet, arrays: Arrays) -> Self:
        net = cls(senone_set)
        net._counts, net._moments = arrays["netCounts"].copy(), arrays["netMoments"]
        net._layers = [layer.copy() for name, layer in arrays.items() if name.startswith("netLayer")]
        return net

    def take_statistics(self) -> Examples | None:
        taken, self._examples = self._examples, []
        return taken or None

    def add_statistics(self, statistics: Examples) -> None:
        self._examples += statistics

    def summary(self) -> str:
        return f"{sum(layer.size for layer in self._layers):,} weights" if self._layers else "untrained"

    def _check_size(self) -> None:
        if len(self._counts) != len(self.senone_set):
            raise JanusError(f"the net was made for {len(self._counts)} senones, but there are {len(self.senone_set)}")
