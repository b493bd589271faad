"""The lexical tree expanded into HMM states, with exact contexts across words.

A phone's model depends on the phones after it, so the tree is read ahead of the models. A *junction* is a tree node
with the window of phones last read; reading one more phone completes the context of the window's centre, whose model
then leads to the next junction. With triphones a word is thus known before its last phone starts. That phone's
models, one for each group of right contexts, are shared by all words that end in the same two phones.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyjanus.decoder.lexical_tree import PAD, Entry, LexicalTree, Role, ends_word
from pyjanus.errors import JanusError
from pyjanus.lexicon.phones import Context

State: TypeAlias = tuple[int, tuple[tuple[int, float], ...]]
"""A senone, and its transitions as (jump, cost)."""
ModelOf: TypeAlias = Callable[[Context], Sequence[State]]
"""From a phone with its left and right contexts to its states."""

MAX_WIDE_CONTEXTS = 3_000_000

# Kinds of node.
PLAIN, LAST_PHONE, WORD_END = range(3)
# Which beam an arc must pass.
STATE_BEAM, PHONE_BEAM, LAST_PHONE_BEAM, WORD_BEAM = range(4)
FINAL = 0
"""The node that ends the utterance."""
SAME = -1

ARC = np.dtype([(name, "i4") for name in ("target", "entry", "senone", "span", "beam")] + [("cost", "f4")])


class Network(NamedTuple):
    entries: list[Entry]
    start: int
    first_arc: NDArray[np.int32]
    kinds: NDArray[np.int8]
    arcs: NDArray[Any]
    """`entry` is what the arc recognises, or -1. `senone` and `span` are the target's, or -1 and SAME."""
    spans: NDArray[np.int32]
    """(spans, 2): ranges of entries that can lie ahead. Span 0 is not looked into: it has fillers, or is too wide."""


def build_network(entries: Iterable[Entry], left: int, right: int, model_of: ModelOf) -> Network:
    """`left` and `right` are the numbers of phones on each side that a model can depend on."""
    return _Builder(entries, left, right, model_of).build()


class _Builder:
    def __init__(self, entries: Iterable[Entry], left: int, right: int, model_of: ModelOf) -> None:
        self.left, self.right, self.delay, self.model_of = left, right, max(right, 1), model_of
        self.tree = LexicalTree(entries, self.delay)
        self.models: dict[tuple[int, ...], tuple[int, ...]] = {}
        self.state_numbers: dict[State, int] = {}
        self.states: list[State] = []
        self.junctions: dict[tuple[int, tuple[int, ...]], int] = {}
        self.waiting: list[tuple[int, int, tuple[int, ...]]] = []
        self.shared: dict[Hashable, int] = {}
        # For each node:
        self.kinds, self.senones = array("b"), array("i")
        self.spans: list[tuple[int, int]] = []
        self.successors: list[tuple[int, ...]] = []
        # For each arc:
        self.links, self.costs = array("i"), array("f")

    def build(self) -> Network:
        self._refuse_too_many_contexts()
        self._node(PLAIN, -1, (0, 0))
        start = self._junction(self.tree.START, (PAD,) * (self.left + self.delay))
        while self.waiting:
            self._expand(*self.waiting.pop())
        return self._pack(start)

    def _refuse_too_many_contexts(self) -> None:
        width = self.left + 1 + self.delay
        if max(self.left, self.right) > 1:
            after = _count_openings(self.tree.spellings, width - 1)
            before = _count_openings([symbols[::-1] for symbols in self.tree.spellings], width - 1)
            count = sum(before[length] * after[width - length] for length in range(1, width))
            if count > MAX_WIDE_CONTEXTS:
                raise JanusError(
                    f"the models ask about {self.left} phones to the left and {self.right} to the right, which gives"
                    f" up to {count:,} contexts across these words, and the limit is {MAX_WIDE_CONTEXTS:,};"
                    " use triphones or a smaller vocabulary"
                )

    def _node(self, kind: int, senone: int, span: tuple[int, int], successors: tuple[int, ...] = ()) -> int:
        self.kinds.append(kind)
        self.senones.append(senone)
        self.spans.append(span)
        self.successors.append(successors)
        return len(self.spans) - 1

    def _arc(self, source: int, target: int, cost: float = 0.0, entry: int = -1) -> None:
        self.links.extend((source, target, entry))
        self.costs.append(cost)

    def _junction(self, branch: int, window: tuple[int, ...]) -> int:
        node = self.junctions.get((branch, window))
        if node is None:
            node = self.junctions[branch, window] = self._node(PLAIN, -1, self.tree.spans[branch])
            self.waiting.append((node, branch, window))
        return node

    def _expand(self, node: int, branch: int, window: tuple[int, ...]) -> None:
        for entry in self.tree.ending.get(branch, ()):
            ends = self.tree.entries[entry].role == Role.END
            self._arc(node, FINAL if ends else self._junction(self.tree.ROOT, window), entry=entry)
        last = ends_word(window[self.left])
        # Where words end no longer matters for the phones to the left.
        passed = (*window[: self.left], window[self.left] & ~1, *window[self.left + 1 :])
        ahead = defaultdict(list)
        for symbol, child in self.tree.children[branch]:
            context = (*passed, symbol)
            ahead[self._model(context[: self.left + 1 + self.right])].append(self._junction(child, context[1:]))
        for target in self._branches(list(ahead.items()), 0, last):
            self._arc(node, target)

    def _model(self, context: tuple[int, ...]) -> tuple[int, ...]:
        model = self.models.get(context)
        if model is None:
            phones = tuple([self.tree.phones[symbol // 2] for symbol in context])
            states = () if context[self.left] == PAD else self.model_of(phones)
            for state in states:
                if self.state_numbers.setdefault(state, len(self.states)) == len(self.states):
                    self.states.append(state)
            model = self.models[context] = tuple([self.state_numbers[state] for state in states])
        return model

    def _branches(self, models: list[tuple[tuple[int, ...], list[int]]], depth: int, last: bool) -> tuple[int, ...]:
        """What follows the first `depth` states of these models, which they share. Each comes with its junctions."""
        nodes: list[int] = []
        groups = defaultdict(list)
        for model, junctions in models:
            if len(model) > depth:
                groups[model[depth]].append((model, junctions))
            elif last:
                nodes.append(self._word_end(tuple(junctions)))
            else:
                nodes += junctions
        for state, group in groups.items():
            nodes.append(self._state(state, self._branches(group, depth + 1, last), last))
        return tuple(nodes)

    def _word_end(self, junctions: tuple[int, ...]) -> int:
        node = self.shared.get(junctions)
        if node is None:
            node = self.shared[junctions] = self._node(WORD_END, -1, self._span_of(junctions))
            for junction in junctions:
                self._arc(node, junction)
        return node

    def _state(self, state: int, successors: tuple[int, ...], last: bool) -> int:
        """States with the same future are one node, whatever came before them."""
        node = self.shared.get((state, successors))
        if node is None:
            senone, transitions = self.states[state]
            node = self._node(LAST_PHONE if last else PLAIN, senone, self._span_of(successors), successors)
            self.shared[state, successors] = node
            for jump, cost in transitions:
                for target in successors if jump == 1 else self._after(node, jump):
                    self._arc(node, target, cost)
        return node

    def _after(self, node: int, jump: int) -> list[int]:
        if not jump or self.senones[node] < 0:
            return [node]
        return [target for successor in self.successors[node] for target in self._after(successor, jump - 1)]

    def _span_of(self, nodes: tuple[int, ...]) -> tuple[int, int]:
        if len(nodes) == 1:
            return self.spans[nodes[0]]
        lows, highs = zip(*[self.spans[node] for node in nodes], strict=True)
        low, high = min(lows), max(highs)
        # Looking ahead over words with different first phones takes long and tells little.
        return (low, high) if self.tree.spellings[low][0] == self.tree.spellings[high - 1][0] else (0, 0)

    def _pack(self, start: int) -> Network:
        kinds, senones = np.array(self.kinds), np.array(self.senones)
        sources, targets, entries = np.array(self.links).reshape(-1, 3).T
        arcs = np.empty(len(sources), ARC)
        arcs["target"], arcs["entry"], arcs["senone"], arcs["cost"] = targets, entries, senones[targets], self.costs
        arcs["beam"] = np.select(
            [kinds[targets] == WORD_END, (senones[sources] >= 0) & (arcs["senone"] >= 0), kinds[targets] == LAST_PHONE],
            [WORD_BEAM, STATE_BEAM, LAST_PHONE_BEAM],
            PHONE_BEAM,
        )
        order = np.argsort(sources, kind="stable")
        sources, arcs = sources[order], arcs[order]
        low, high = np.array(self.spans).T
        keys = np.where((low < self.tree.first_predicted) | (high - low == len(self.tree.entries)), 0, low << 32 | high)
        # Numbered as they first appear, which puts a node's branches side by side in the look-ahead's cache.
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        keys, spans = keys[np.sort(firsts)], np.argsort(np.argsort(firsts))[places]
        arcs["span"] = spans[arcs["target"]]
        arcs["span"][(arcs["span"] == spans[sources]) & (arcs["entry"] < 0)] = SAME
        first_arc = np.searchsorted(sources, np.arange(len(kinds) + 1)).astype(np.int32)
        ranges = np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32)
        return Network(self.tree.entries, start, first_arc, kinds, arcs, ranges)


def _count_openings(spellings: list[list[int]], longest: int) -> list[int]:
    """For each length from 0, in how many ways a run of words can begin."""
    counts = [1]
    for length in range(1, longest + 1):
        openings = {tuple(symbols[:length]) for symbols in spellings}
        counts.append(sum(counts[length - len(opening)] for opening in openings))
    return counts
