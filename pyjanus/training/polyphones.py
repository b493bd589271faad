"""Statistics for each state of each phone in context, and the trees and phone sets that are found in them."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyjanus.acoustic.clustering import Split, log_likelihood, mean_and_variance, merge_bottom_up, split_top_down
from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.ptrees import NONE
from pyjanus.acoustic.questions import MAX_OFFSET, YES, Question, QuestionSet
from pyjanus.acoustic.tree import Tree
from pyjanus.acoustic.tree_nodes import Node
from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat
from pyjanus.lexicon.phones import EDGE, Context, PhonesSet, TaggedPhone
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import Option, command, option

POLYPHONES_FORMAT = StoredFormat("polyphone statistics")
THIRDS = "bme"

Key = tuple[str, int, Context]
"""A state's root, which third of its phone it lies in, and the phone with its neighbours."""


class Polyphones(NamedTuple):
    keys: list[Key]
    origin: Floats
    """The moments are taken about this frame, so that a large offset costs no precision."""
    moments: Floats


class PolyphoneSet(JanusObject, Accumulator):
    """Accumulates one Gaussian for every state of every phone in context, across words and with tags."""

    variance_floor = Option(0.01, "no variance falls below this share of the whole data's", low=1e-10, high=1)

    needs_states = True

    def __init__(self, feature_set: FeatureSet, feature: str, *, width: int = 1) -> None:
        """width: the phones of context on each side: 1 is triphones"""
        if not 1 <= width <= MAX_OFFSET:
            raise JanusError(f"-width must be 1 to {MAX_OFFSET}, not {width}")
        self.feature_set, self.feature, self.width = feature_set, feature, width
        self.clear()

    @property
    @option
    def item_n(self) -> int:
        """number of distinct states in context"""
        self.check_whole()
        return len(self._rows)

    @property
    @option
    def count(self) -> float:
        """total weight of the accumulated frames"""
        self.check_whole()
        return float(self._moments[:, 0].sum())

    @command("clear", "clearAccus")
    def clear(self) -> None:
        """Forget what has been accumulated."""
        self.check_whole()
        self._rows: dict[Key, int] = {}
        self._origin, self._moments = np.zeros(0), np.zeros((0, 1))

    @command
    def accu(self, path: Path, *, factor: float = 1.0) -> None:
        """Accumulate the current utterance along a Viterbi path or its labels.

        factor: multiplies every gamma
        """
        frames = path.frames_of(self.feature_set, self.feature)
        graph, states = path.states()
        rows, _, gammas = path.entries(factor)
        if len(states) != path.frame_n or path.unlabelled_n:
            raise JanusError("polyphones need one state for each frame: use viterbi, not fwdBwd")
        starts = np.flatnonzero(np.diff(states, prepend=-1))
        nodes, visits = np.unique(graph.node_of_state[states[starts]], return_inverse=True)
        edge = [EDGE] * self.width
        route = [*edge, *(graph.phone_graph.phones[graph.phone_of[node]] for node in nodes.tolist()), *edge]
        keys = []
        for visit, state in zip(
            visits.tolist(), (states[starts] - graph.first_state[nodes][visits]).tolist(), strict=True
        ):
            roots = graph.models[nodes[visit]].roots
            keys.append(
                (roots[state], (6 * state + 3) // (2 * len(roots)), tuple(route[visit : visit + 2 * self.width + 1]))
            )
        origin = self._origin if len(self._origin) == frames.shape[1] else frames[rows[0]].astype(np.float64)
        centred = frames[rows] - origin
        terms = np.hstack([np.ones((len(rows), 1)), centred, centred**2]) * gammas[:, None]
        self.add_statistics(Polyphones(keys, origin, np.add.reduceat(terms, starts)))

    @command
    def save_accus(self, file: FilePath) -> None:
        """Save the statistics."""
        self.check_whole()
        keys = [(root, third, [(phone.name, phone.tags) for phone in context]) for root, third, context in self._rows]
        arrays = {"origin": self._origin, "moments": self._moments[: len(keys)]}
        POLYPHONES_FORMAT.save(file, {"feature": self.feature, "width": self.width, "keys": keys}, arrays)

    @command
    def load_accus(self, file: FilePath) -> None:
        """Add saved statistics."""
        facts, arrays = POLYPHONES_FORMAT.load(file)
        if (facts["feature"], facts["width"]) != (self.feature, self.width):
            raise JanusError(f"{file}: the statistics are of feature {facts['feature']} with -width {facts['width']}")
        keys = [(root, third, tuple(itertools.starmap(TaggedPhone, context))) for root, third, context in facts["keys"]]
        if keys:
            self.add_statistics(Polyphones(keys, arrays["origin"], arrays["moments"]))

    def take_statistics(self) -> Polyphones | None:
        taken = Polyphones(list(self._rows), self._origin, self._moments[: len(self._rows)])
        self.clear()
        return taken if taken.keys else None

    def add_statistics(self, statistics: Polyphones) -> None:
        keys, origin, moments = statistics
        if not self._rows:
            self._origin, self._moments = origin.copy(), np.zeros((0, moments.shape[1]))
        if len(origin) != len(self._origin):
            raise JanusError(f"feature {self.feature} had {len(self._origin)} coefficients, and now has {len(origin)}")
        if (shift := origin - self._origin).any():
            counts, sums, squares = np.split(moments, [1, len(origin) + 1], axis=1)
            moments = np.hstack([counts, sums + counts * shift, squares + 2 * shift * sums + counts * shift**2])
        rows = [self._rows.setdefault(key, len(self._rows)) for key in keys]
        if len(self._rows) > len(self._moments):
            self._moments = np.pad(self._moments, ((0, len(self._rows) * 3 // 2 - len(self._moments)), (0, 0)))
        np.add.at(self._moments, rows, moments)

    @command
    def find_sets(self, phones_set: PhonesSet) -> int:
        """Add sets of phones that sound alike at their beginning, middle or end, for questions. Return how many."""
        moments, floor = self._complete()
        known = {frozenset(members) for members in phones_set.values()}
        before = len(phones_set)
        for third, letter in enumerate(THIRDS):
            rows: dict[str, list[int]] = {}
            for (_, own_third, context), row in self._rows.items():
                if own_third == third:
                    rows.setdefault(context[self.width].name, []).append(row)
            phones = sorted(rows)
            names = (name for number in itertools.count(1) if (name := f"SET-{letter}{number}") not in phones_set)
            pooled = np.array([moments[rows[phone]].sum(axis=0) for phone in phones])
            for cluster in merge_bottom_up(pooled, floor) if phones else ():
                members = [phones[index] for index in cluster]
                if frozenset(members) not in known:
                    known.add(frozenset(members))
                    phones_set.add(next(names), *members)
        return len(phones_set) - before

    @command
    def grow(
        self,
        tree: Tree,
        questions: QuestionSet,
        *,
        leaf_n: int = 2000,
        min_count: float = 100.0,
        min_gain: float = 0.0,
        exclude: Sequence[str] = (),
    ) -> float:
        """Split the tree's leaves by likelihood gain. Return the gain for each frame.

        Each new leaf, such as AA-b(3), gets a distribution and a codebook of one Gaussian. The models of the leaves
        that were split are deleted. Any context, seen or not, still ends in a leaf.

        leaf_n: stop when the tree has so many leaves
        min_count: the fewest frames that a leaf may have
        min_gain: the least gain in log likelihood for a split
        exclude: phones, such as silence, whose leaves stay whole
        """
        if not isinstance(tree.model_set, DistribSet):
            raise JanusError(f"{tree.title} does not choose distributions")
        if tree.hung_ptrees:
            raise JanusError(f'{tree.title} has PTrees; cluster those with its methods "question" and "split"')
        if not questions or max(tree.context) > self.width:
            raise JanusError("there are no questions, or the tree already looks further than these statistics")
        for question in questions.values():
            if any(abs(offset) > self.width for offset, _ in question.terms):
                raise JanusError(f"question {question.name} looks further than -width {self.width}")
        for phone in exclude:
            tree.phones.position(phone)
        moments, floor = self._complete()
        rows: dict[str, list[int]] = {}
        whole = set()
        for (root, _, context), row in self._rows.items():
            leaf = tree.leaf_for(root, context, self.width)
            rows.setdefault(leaf.name, []).append(row)
            if context[self.width].name in exclude or set(leaf.successors) != {NONE}:
                whole.add(leaf.name)
        leaves = [tree.node(name) for name in sorted(rows.keys() - whole, key=tree.index)]
        asked = list(questions.values())
        splits, clusters = split_top_down(
            moments,
            tree.question_set.answers(asked, ((key[2], self.width) for key in self._rows), tree.pad) == YES,
            [np.array(rows[leaf.name]) for leaf in leaves],
            lambda rows: log_likelihood(rows, floor),
            split_n=leaf_n - sum(node.model != NONE for node in tree.values()),
            min_count=min_count,
            min_gain=min_gain,
        )
        pooled = [mean_and_variance(moments[cluster].sum(axis=0), floor) for cluster in clusters]
        gaussians = [
            (mean + self._origin, variance, moments[c, 0].sum())
            for (mean, variance), c in zip(pooled, clusters, strict=True)
        ]
        _graft(tree, tree.model_set, leaves, splits, asked, gaussians, self.feature)
        return sum(split.gain for split in splits) / self.count

    def puts(self) -> list[Any]:
        """Return {root context count} for each state in context."""
        self.check_whole()
        return [
            [root, [phone.fields for phone in context], self._moments[row, 0]]
            for (root, _, context), row in self._rows.items()
        ]

    def summary(self) -> str:
        return f"{self.item_n} states in context, {self.count:g} frames"

    def _complete(self) -> tuple[Floats, Floats]:
        """The moments, and the variance floor."""
        self.check_whole()
        if not self.count:
            raise JanusError("there is no data: run accu first")
        moments = self._moments[: len(self._rows)]
        overall = mean_and_variance(moments.sum(axis=0), 0.0)[1]
        return moments, np.where(overall > 0, self.variance_floor * overall, 1.0)


def _graft(
    tree: Tree,
    distrib_set: DistribSet,
    leaves: list[Node],
    splits: list[Split],
    questions: list[Question],
    gaussians: list[tuple[Floats, Floats, float]],
    feature: str,
) -> None:
    """Cluster i is leaf i or, after those, the no and then the yes half of each split."""
    codebook_set = distrib_set.codebook_set
    names = [leaf.name for leaf in leaves]
    stems = [leaf.model for leaf in leaves]
    numbers = {stem: itertools.count(1) for stem in stems}
    divided = {split.cluster for split in splits}
    with codebook_set.all_or_nothing(), distrib_set.all_or_nothing(), tree.all_or_nothing():
        for stem in (stems[split.cluster] for split in splits for _ in range(2)):
            candidates = (f"{stem}({number})" for number in numbers[stem])
            name = next(
                name for name in candidates if name not in tree and name not in distrib_set and name not in codebook_set
            )
            if len(names) not in divided:
                mean, variance, count = gaussians[len(names)]
                codebook_set.add(name, feature, 1, len(mean))
                codebook_set[name].means, codebook_set[name].variances = mean[None], variance[None]
                distrib_set.add(name, name)
                distrib_set[name].count = count
            tree.add(name, "", NONE, NONE, NONE, NONE if len(names) in divided else name)
            names.append(name)
            stems.append(stem)
    for number, split in enumerate(splits):
        node, (no, yes) = tree[names[split.cluster]], names[len(leaves) + 2 * number :][:2]
        node.question, node.model, node.node.successors = questions[split.question].name, NONE, [no, yes, no]
    for model in dict.fromkeys(stems[cluster] for cluster in sorted(divided)):
        codebook = distrib_set[model].codebook.name
        if not distrib_set.users_of(model):
            distrib_set.delete(model)
            if not codebook_set.users_of(codebook):
                codebook_set.delete(codebook)
