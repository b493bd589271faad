"""From a phone in its context to its states: the senones and transitions that the trees choose."""

import threading
from collections.abc import Iterable, Sequence

import numpy as np

from pyjanus.acoustic.topology import TopoSet, Transitions
from pyjanus.acoustic.tree import Tree
from pyjanus.errors import JanusError
from pyjanus.lexicon.phones import Context
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import edit_count

MAX_CACHED_CONTEXTS = 1_000_000

_numbering = threading.Lock()
"""Threads that build graphs must not give one number to two models, or to two senones."""


class AModel(JanusObject):
    """The states of one phone: for each, a senone, its transitions, and the root that the senone came from."""

    def __init__(
        self, index: int, senones: tuple[int, ...], transitions: tuple[Transitions, ...], roots: tuple[str, ...]
    ) -> None:
        self.index, self.senones, self.transitions, self.roots = index, senones, transitions, roots
        self.arcs = np.array([(state, *pair) for state, pairs in enumerate(transitions) for pair in pairs], np.float64)
        """A row of state, jump and cost for each transition."""

    def puts(self) -> list[object]:
        """Return the senone indices and each state's {jump cost} pairs."""
        return [self.senones, self.transitions]

    def summary(self) -> str:
        return f"senones {' '.join(map(str, self.senones))}"


class AModelSet(JanusObject):
    """Numbers each distinct sequence of senones and transitions that a phone in some context has."""

    parts = ["item", "tree", "senone_set"]
    caches = ["item", "_numbered", "_edits", "_context", "_known"]

    def __init__(self, tree: Tree, root: str) -> None:
        """
        tree: the tree that chooses a topology
        root: its node at which every descent starts
        """
        if not isinstance(tree.model_set, TopoSet):
            raise JanusError(f"{tree.title} chooses distributions; an AModelSet needs the tree that chooses topologies")
        if tree:
            tree.position(root)
        self.tree, self.root, self.topo_set = tree, root, tree.model_set
        self.senone_set = self.topo_set.senone_set
        self.item: list[AModel] = []
        self._numbered: dict[tuple[object, ...], AModel] = {}
        self.revisions = [*tree.revisions, self.topo_set.revision, self.topo_set.tm_set.revision]
        """Of all that decides a phone's model."""
        for stream in self.senone_set.stream:
            self.revisions += *stream.tree.revisions, stream.distrib_set.revision
        self._edits = -1
        self._context = (0, 0)
        self._known: dict[Context, AModel] = {}

    @property
    @option
    def item_n(self) -> int:
        """number of models so far"""
        return len(self.item)

    @property
    def context(self) -> tuple[int, int]:
        """How many phones to the left and to the right decide a phone's model."""
        if self._edits != (edits := edit_count(self.revisions)):
            widths = [tree.context for tree in (self.tree, *(stream.tree for stream in self.senone_set.stream))]
            self._context = max(left for left, _ in widths), max(right for _, right in widths)
            self._edits, self._known = edits, {}
        return self._context

    def model(self, context: Context) -> AModel:
        """The model for a context exactly as wide as `self.context`, with `EDGE` past the utterance's ends."""
        return self.models([context])[0]

    def models(self, contexts: Sequence[Context]) -> list[AModel]:
        centre, known = self.context[0], self._known
        if len(known) >= MAX_CACHED_CONTEXTS:
            known.clear()
        return [known.get(each) or known.setdefault(each, self._build(each, centre)) for each in contexts]

    @property
    def collectors(self) -> list[Tree]:
        """The trees that are set to add polyphones."""
        return list({id(each.tree): each.tree for each in self.senone_set.stream if each.tree.ptree_add}.values())

    def collect(self, contexts: Iterable[Context]) -> None:
        """Add contexts, as wide as `self.context`, to the collectors' PTrees."""
        centre = self.context[0]
        states = [
            (root, context)
            for context in contexts
            for root in dict.fromkeys(self.topo_set[self.tree.model_for(self.root, context, centre)].roots)
        ]
        for tree in self.collectors:
            tree.collect(states, centre)

    @command
    def get(self, phones: Sequence[str], left: int = 0, right: int = 0) -> int:
        """Return the index of the model for a context, given as for a tree's trace."""
        return self._build(self.tree.parse_context(phones, left, right), -left).index

    def puts(self) -> list[object]:
        """Return every model so far."""
        return [model.puts() for model in self.item]

    def summary(self) -> str:
        return f"{len(self.item)} models"

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_edits": -1, "_known": {}}

    def _build(self, context: Context, centre: int) -> AModel:
        topology = self.topo_set[self.tree.model_for(self.root, context, centre)]
        transitions = tuple([self.topo_set.tm_set[name].transitions for name in topology.transition_models])
        with _numbering:
            senones = tuple([self.senone_set.senone_for(root, context, centre) for root in topology.roots])
            key = senones, transitions, topology.roots
            if key not in self._numbered:
                self._numbered[key] = AModel(len(self.item), *key)
                self.item.append(self._numbered[key])
        return self._numbered[key]
