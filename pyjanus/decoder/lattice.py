"""A word lattice as a plain value: its best paths, posteriors, pruning and rescoring."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.scoring import Utterance
from pyjanus.decoder.hypotheses import Hypothesis, Label
from pyjanus.decoder.lexical_tree import Role
from pyjanus.errors import JanusError
from pyjanus.language.ngrams import Ints, NGrams
from pyjanus.matrices.dtypes import Floats

LINK = np.dtype([("source", "i4"), ("target", "i4"), ("label", "i4"), ("acoustic", "f4"), ("lm", "f4")])
"""`acoustic` is in nats and includes the transitions; `lm` is a negative log10 probability."""

NULL = Label(Role.START, "!NULL", "!NULL")
"""The label of a link that has no word."""
ROUNDING = 1e-6


class Weights(NamedTuple):
    """What a path pays besides its acoustic cost."""

    weight: float
    penalty: float
    silence_penalty: float = 0.0
    filler_penalty: float = 0.0

    def by_role(self) -> Floats:
        penalties = np.zeros(len(Role))
        penalties[Role.WORD], penalties[Role.SILENCE], penalties[Role.FILLER] = self[1:]
        return penalties


@dataclass(frozen=True, eq=False)
class WordLattice:
    """Links lead from lower nodes to higher ones, from node 0 to the last, and are sorted by their sources."""

    labels: Sequence[Label]
    roles: NDArray[np.int8]
    """Of the labels."""
    frames: Ints
    """For each node, the first frame of the words that leave it."""
    links: NDArray[Any]
    weights: Weights
    utterance: Utterance
    """Its name and times, without its frames."""
    complete: bool

    @classmethod
    def of(
        cls,
        labels: Sequence[Label],
        frames: Ints,
        links: NDArray[Any],
        weights: Weights,
        utterance: Utterance,
        complete: bool,
    ) -> Self:
        """From links in any order. The labels and nodes that no link has are dropped."""
        links = links[np.argsort(links["source"], kind="stable")]
        used, links["label"] = np.unique(links["label"], return_inverse=True)
        nodes = np.union1d(links["source"], links["target"])
        for end in "source", "target":
            links[end] = np.searchsorted(nodes, links[end])
        labels = [labels[number] for number in used]
        roles = np.array([label.role for label in labels], np.int8)
        return cls(labels, roles, frames[nodes], links, weights, utterance._replace(streams=()), complete)

    def weighted(self, weight: float | None = None, penalty: float | None = None) -> Self:
        """The same lattice under another language-model weight or word penalty."""
        old = self.weights
        new = Weights(old.weight if weight is None else weight, old.penalty if penalty is None else penalty, *old[2:])
        if not (0 <= new.weight <= 1e6 and abs(new.penalty) <= 1e6):
            raise JanusError(f"the weight must be from 0 to 1e6 and the penalty within ±1e6, not {new[:2]}")
        return replace(self, weights=new)

    def costs(self) -> Floats:
        """Of each link."""
        penalties = self.weights.by_role()[self.roles][self.links["label"]]
        return penalties + self.links["acoustic"] + self.weights.weight * self.links["lm"].astype(float)

    def words(self) -> list[str]:
        """Those of the best path, without fillers or marks."""
        labels = map(self.labels.__getitem__, self.links["label"][self._best_path()].tolist())
        return [label.word for label in labels if label.role == Role.WORD]

    def best(self) -> Hypothesis:
        """The best path, with a confidence for each word."""
        return self._hypotheses([self._best_path()])[0]

    def n_best(self, count: int) -> list[Hypothesis]:
        """The best path of each of the best different word sequences. Fillers and variants make no difference."""
        return self._hypotheses(islice(self._paths(), count))

    def posteriors(self) -> Floats:
        """Of each link. Costs are scaled so that the language model's probabilities count as they are."""
        return np.exp(-self._excess(self.costs() / max(self.weights.weight / math.log(10), 1), summed=True))

    def pruned(self, beam: float, top_n: int = 0) -> Self:
        """Only links on a path within `beam` of the best, and only the best `top_n` nodes of each frame, if not 0."""
        costs = self.costs()
        excess, targets = self._excess(costs), self.links["target"]
        if top_n:
            least = np.full(len(self.frames), np.inf)
            np.minimum.at(least, targets, excess)
            order = np.lexsort((least, self.frames))
            crowded = order[np.arange(len(order)) - np.searchsorted(self.frames[order], self.frames[order]) >= top_n]
            costs[np.isin(targets, np.setdiff1d(crowded, targets[self._best_path()]))] = np.inf
            excess = self._excess(costs)
        return self._with(self.frames, self.links[np.isfinite(excess) & (excess <= beam + ROUNDING)])

    def rescored(self, model: NGrams, start: int, numbers: Sequence[tuple[int, float]]) -> Self:
        """Under another language model, whose histories split the nodes. `start` is its first history.

        `numbers` has the model's word for each label and a cost to add. Links of words numbered -1 are dropped.
        """
        follow, last = cache(model.follow), len(self.frames) - 1
        copies: list[dict[int, int]] = [{start: 0}, *({} for _ in range(last))]
        links = []
        for source, target, label, acoustic, _ in self.links.tolist():
            predicted, (number, share) = self.labels[label].role >= Role.END, numbers[label]
            if predicted and number < 0:
                continue
            for history, copy in copies[source].items():
                cost, after = follow(history, number) if predicted else (0.0, history)
                reached = copies[target].setdefault(0 if target == last else after, len(copies[target]))
                links.append(((source, target, label, acoustic, cost + share * predicted), (copy, reached)))
        if not copies[last]:
            raise JanusError("every path of the lattice has a word that the language model lacks")
        sizes = np.array([len(each) for each in copies])
        split, offsets = np.array([link for link, _ in links], LINK), np.array([pair for _, pair in links])
        for side, end in enumerate(("source", "target")):
            split[end] = (np.cumsum(sizes) - sizes)[split[end]] + offsets[:, side]
        return self._with(self.frames.repeat(sizes), split).pruned(math.inf)

    def _with(self, frames: Ints, links: NDArray[Any]) -> Self:
        return self.of(self.labels, frames, links, self.weights, self.utterance, self.complete)

    def _sweep(self, costs: Floats, summed: bool = False) -> tuple[Floats, Floats]:
        from pyjanus.decoder.lattice_kernels import sweep

        return sweep(self.links, costs, len(self.frames), summed)

    def _excess(self, costs: Floats, summed: bool = False) -> Floats:
        """By how much the paths through each link cost more than all paths."""
        before, after = self._sweep(costs, summed)
        return before[self.links["source"]] + costs + after[self.links["target"]] - after[0]

    def _best_path(self) -> Ints:
        from pyjanus.decoder.lattice_kernels import best_path

        return best_path(self.links, self.costs(), len(self.frames))

    def _paths(self) -> Iterator[Ints]:
        """An A* search whose estimate is exact, and which expands each node once for each sequence of words."""
        costs = self.costs()
        after = self._sweep(costs)[1]
        detours = (costs + after[self.links["target"]] - after[self.links["source"]]).clip(0).tolist()
        first = np.searchsorted(self.links["source"], np.arange(len(self.frames) + 1)).tolist()
        targets, labels = self.links["target"].tolist(), self.links["label"].tolist()
        sequences: dict[tuple[int, str], int] = {}
        taken: list[tuple[int, int]] = []
        # Of equals the furthest comes first, or a chain of homophones would be expanded in every spelling.
        queue, done = [(0.0, 0, 0, -1, -1)], set()
        while queue:
            excess, negated, sequence, link, previous = heapq.heappop(queue)
            if (node := -negated, sequence) in done:
                continue
            done.add((node, sequence))
            taken.append((link, previous))
            if node == len(self.frames) - 1:
                path = []
                while link >= 0:
                    path.append(link)
                    link, previous = taken[previous]
                yield np.array(path[::-1], np.int32)
            for link in range(first[node], first[node + 1]):
                role, word, _ = self.labels[labels[link]]
                longer = sequences.setdefault((sequence, word), len(sequences) + 1) if role == Role.WORD else sequence
                heapq.heappush(queue, (excess + detours[link], -targets[link], longer, link, len(taken) - 1))

    def _hypotheses(self, paths: Iterable[Ints]) -> list[Hypothesis]:
        """A word's confidence is the most that its links add up to in any of its frames. All non-words count as one."""
        links, costs, posteriors = self.links, self.costs(), self.posteriors()
        spellings = [label.word if label.role == Role.WORD else "" for label in self.labels]
        # Each spelling gets a stretch of its own on one time line, along which its links come and go.
        offsets = np.unique(spellings, return_inverse=True)[1][links["label"]] * (int(self.frames.max()) + 1)
        firsts, ends = self.frames[links["source"]], self.frames[links["target"]]
        places = np.unique(np.append(offsets + firsts, offsets + ends), return_inverse=True)[1]
        shares = np.bincount(places, np.append(posteriors, -posteriors)).cumsum()
        lows, highs = places.reshape(2, -1)
        hypotheses = []
        for path in paths:
            labels = [self.labels[label] for label in links["label"][path]]
            confidences = [
                min(float(shares[lows[link] : highs[link]].max(initial=posteriors[link])), 1.0) for link in path
            ]
            score = float(costs[path].sum())
            hypotheses.append(
                Hypothesis.of(self.utterance, labels, ends[path].tolist(), score, self.complete, confidences)
            )
        return hypotheses
