"""A transcript's graphs: of words, of phones, and of states. All three number their nodes in the order of time."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.phone_models import AModel, AModelSet
from pyjanus.errors import JanusError, blaming_utterance
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.lexicon.phones import EDGE, Context, TaggedPhone
from pyjanus.objects.sets import collector_paused

OUTSIDE = -1
"""As a predecessor, the utterance's start; as a successor, its end."""
MAX_NODES = 2_000_000


class WordNode(NamedTuple):
    slot: int
    """2i + 1 for word i of the transcript; 2i for an optional word before it."""
    name: str
    phones: tuple[TaggedPhone, ...]


class PhoneGraph:
    """Every way to pronounce a transcript. It depends on the dictionary alone, not on any tree."""

    caches = ["links", "before", "after"]

    def __init__(self, transcript: Sequence[str], words: list[WordNode]) -> None:
        """`words` has the alternatives for each slot in turn; those in even slots may be left out."""
        self.transcript, self.words = tuple(transcript), words
        spellings = [word.phones for word in words]
        if not all(spellings):
            raise JanusError(f"word {words[spellings.index(())].name} has an empty pronunciation")
        self.phones: list[TaggedPhone] = [*chain.from_iterable(spellings)]
        sizes = [*map(len, spellings)]
        self.word_of = np.arange(len(words)).repeat(sizes)
        self.first_phone = [0, *accumulate(sizes)]
        """For each word, and for one more."""

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """(from, to) for each phone that may follow another, in the order of the later one."""
        links: list[tuple[int, int]] = []
        slot, tails, ends = -1, [OUTSIDE], [OUTSIDE]
        for word, (first, stop) in zip(self.words, pairwise(self.first_phone), strict=True):
            if word.slot != slot:
                slot, tails = word.slot, ends
                ends = [] if slot % 2 else tails[:]
            links += zip(tails, repeat(first))
            links += pairwise(range(first, stop))
            ends.append(stop - 1)
        return links + [(phone, OUTSIDE) for phone in ends if phone != OUTSIDE]

    @cached_property
    def before(self) -> list[list[int]]:
        before: list[list[int]] = [[] for _ in range(len(self.phones) + 1)]  # the spare last one is OUTSIDE's
        for source, target in self.links:
            before[target].append(source)
        return before

    @cached_property
    def after(self) -> list[list[int]]:
        after: list[list[int]] = [[] for _ in self.before]
        for source, target in self.links:
            after[source].append(target)
        return after

    def contexts(self, left: int, right: int) -> Sequence[Sequence[Context]]:
        """Every context of these widths that each phone has on some way through the graph."""
        if not left + right:
            return [*zip(zip(self.phones, strict=True), strict=True)]
        phones = [*self.phones, EDGE]
        lefts = _reach(phones, self.before, range(len(self.phones)), left)
        rights = _reach(phones, self.after, reversed(range(len(self.phones))), right)
        return [
            [(*behind[::-1], phone, *ahead) for behind in lefts[index] for ahead in rights[index]]
            for index, phone in enumerate(self.phones)
        ]


def _reach(phones: list[TaggedPhone], neighbours: list[list[int]], order: Any, width: int) -> list[list[Context]]:
    """For each phone, the distinct sequences of `width` phones on one side of it, nearest first."""
    found: list[list[Context]] = [[(EDGE,) * width]] * len(phones)
    if width:
        for index in order:
            sequences = [(phones[next_], *beyond[:-1]) for next_ in neighbours[index] for beyond in found[next_]]
            found[index] = sequences if len(sequences) == 1 else list(dict.fromkeys(sequences))
    return found


class Arcs(NamedTuple):
    """The arcs into state s are starts[s] to starts[s + 1]. One state more than the graph has stands for the end."""

    starts: NDArray[np.int32]
    sources: NDArray[np.int32]
    costs: NDArray[np.float64]
    reach: NDArray[np.int32]
    """The last state that any state up to this one leads to."""
    frames_to_end: NDArray[np.int32]
    initial: NDArray[np.int32]


class StateGraph:
    """The phone graph with models. A phone becomes one node for each of its contexts, so that every path is exact."""

    caches = ["nodes", "arcs"]

    def __init__(self, phone_graph: PhoneGraph, amodel_set: AModelSet) -> None:
        self.phone_graph, self.senone_set = phone_graph, amodel_set.senone_set
        self.left, self.right = amodel_set.context
        self.model_names = self.senone_set.model_names
        self._contexts = phone_graph.contexts(self.left, self.right)
        self.models: list[AModel] = amodel_set.models([*chain.from_iterable(self._contexts)])
        self.phone_of: Sequence[int] = range(len(self._contexts))
        if len(self.models) > len(self._contexts):
            self._share_nodes()
        if len(self.models) > MAX_NODES:
            raise JanusError(f"the transcript needs more than the limit of {MAX_NODES:,} phones in context")
        senones = [model.senones for model in self.models]
        self.sizes = [*map(len, senones)]
        """Each node's number of states."""
        self.first_state = np.array([0, *accumulate(self.sizes)], np.int32)
        self.node_of_state = np.arange(len(senones), dtype=np.int32).repeat(self.sizes)
        self.senones = np.fromiter(chain.from_iterable(senones), np.int32, len(self.node_of_state))
        self.phone_of_state = self.node_of_state
        if not self.has_a_node_for_each_phone:
            self.phone_of_state = np.array(self.phone_of, np.int32)[self.node_of_state]
        self.word_of_state = phone_graph.word_of.take(self.phone_of_state)

    @property
    def has_a_node_for_each_phone(self) -> bool:
        return len(self.models) == len(self._contexts)

    @cached_property
    def nodes(self) -> list[dict[Context, int]]:
        """For each phone, its node in each context."""
        firsts = np.searchsorted(self.phone_of, range(len(self._contexts) + 1)).tolist()
        return [
            dict(zip(contexts, range(first, stop) if stop > first + 1 else repeat(first), strict=False))
            for contexts, (first, stop) in zip(self._contexts, pairwise(firsts), strict=True)
        ]

    def columns(self, states: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """What a path records for each of these states."""
        return {
            "state": states,
            "senone": self.senones.take(states),
            "phone": self.phone_of_state.take(states),
            "word": self.word_of_state.take(states),
        }

    def nodes_along(self, route: Sequence[int]) -> list[int]:
        """The nodes of one way through the phone graph."""
        if self.has_a_node_for_each_phone:
            return list(route)
        phones = [*[EDGE] * self.left, *[self.phone_graph.phones[phone] for phone in route], *[EDGE] * self.right]
        width = self.left + self.right + 1
        return [self.nodes[phone][tuple(phones[place : place + width])] for place, phone in enumerate(route)]

    @cached_property
    def arcs(self) -> Arcs:
        from pyjanus.alignment.kernels import expand_arcs

        links = self.phone_graph.links if self.has_a_node_for_each_phone else self._links()
        triples = [model.arcs for model in self.models]
        return Arcs(
            *expand_arcs(
                self.first_state,
                np.concatenate(triples).ravel(),
                np.fromiter(map(len, triples), np.int32, len(triples)),
                np.fromiter(chain.from_iterable(links), np.int32, 2 * len(links)),
            )
        )

    def _share_nodes(self) -> None:
        """From a model for each context to one for each node."""
        in_context, self.models = self.models, []
        phone_of: list[int] = []
        # With wider contexts a node also carries news of one neighbour to the other, so it cannot be shared.
        may_share = max(self.left, self.right) == 1
        for phone, (first, stop) in enumerate(pairwise([0, *accumulate(map(len, self._contexts))])):
            chosen = in_context[first:stop]
            if may_share and chosen.count(chosen[0]) == len(chosen):
                del chosen[1:]
            self.models += chosen
            phone_of += [phone] * len(chosen)
        self.phone_of = phone_of

    def _links(self) -> list[tuple[int, int]]:
        """The phone graph's links, between the nodes whose contexts agree."""
        nodes, left = self.nodes, self.left
        start, end = (EDGE,) * left, (EDGE,) * self.right
        links: list[tuple[int, int]] = []
        for source, target in self.phone_graph.links:
            if source == OUTSIDE:
                links += {(OUTSIDE, node): None for context, node in nodes[target].items() if context[:left] == start}
            elif target == OUTSIDE:
                links += {
                    (node, OUTSIDE): None for context, node in nodes[source].items() if context[left + 1 :] == end
                }
            elif len(nodes[source]) == 1 == len(nodes[target]):
                links += zip(nodes[source].values(), nodes[target].values(), strict=True)
            else:
                links += {
                    (earlier, later): None
                    for before, earlier in nodes[source].items()
                    for context, later in nodes[target].items()
                    if before[1:] == context[:-1]
                }
        return links


def build_graph(
    dictionary: Dictionary, amodel_set: AModelSet, words: Sequence[str], optional: Sequence[str], variants: bool = True
) -> StateGraph:
    """The states of a transcript. Any one of the `optional` words may come before, between and after the others."""
    with collector_paused():
        return StateGraph(build_phone_graph(dictionary, words, optional, variants), amodel_set)


def build_phone_graph(
    dictionary: Dictionary, words: Sequence[str], optional: Sequence[str], variants: bool
) -> PhoneGraph:
    entries = dictionary.variants if variants else lambda word: [dictionary[word]]
    between = [entry for word in dict.fromkeys(optional) for entry in entries(word)]
    places = [between]
    with blaming_utterance():
        if not words and not optional:
            raise JanusError("the transcript is empty")
        for word in words:
            places += entries(word), between
    nodes = [WordNode(slot, entry.name, entry.phones) for slot, place in enumerate(places) for entry in place]
    return PhoneGraph(words, nodes)
