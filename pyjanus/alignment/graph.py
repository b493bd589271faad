"""A transcript's graphs: of words, of phones, and of states. All three number their nodes in the order of time."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.phone_models import AModel, AModelSet
from pyjanus.lexicon.phones import EDGE, Context, TaggedPhone
from pyjanus.objects.errors import JanusError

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

    def __init__(self, transcript: Sequence[str], slots: Sequence[Sequence[WordNode]]) -> None:
        """`slots` has the alternatives for each place; those at even places may be left out."""
        self.transcript = tuple(transcript)
        self.words: list[WordNode] = []
        self.first_phone: list[int] = []
        self.phones: list[TaggedPhone] = []
        self.word_of: list[int] = []
        self.before: list[list[int]] = []
        tails = [OUTSIDE]
        for slot, alternatives in enumerate(slots):
            ends = [] if slot % 2 else tails[:]
            for word in alternatives:
                first, count = len(self.phones), len(word.phones)
                if not count:
                    raise JanusError(f"word {word.name} has an empty pronunciation")
                self.word_of += [len(self.words)] * count
                self.words.append(word)
                self.first_phone.append(first)
                self.phones += word.phones
                self.before.append(tails)
                self.before += [[phone] for phone in range(first, first + count - 1)]
                ends.append(first + count - 1)
            tails = ends
        self.last = [phone for phone in tails if phone != OUTSIDE]

    @cached_property
    def after(self) -> list[list[int]]:
        after: list[list[int]] = [[] for _ in range(len(self.phones) + 1)]  # the spare last one is OUTSIDE's
        for phone, predecessors in enumerate(self.before):
            for predecessor in predecessors:
                after[predecessor].append(phone)
        for phone in self.last:
            after[phone].append(OUTSIDE)
        return after

    def contexts(self, left: int, right: int) -> list[list[Context]]:
        """Every context of these widths that each phone has on some way through the graph."""
        phones = [*self.phones, EDGE]
        if not left + right:
            return [[(phone,)] for phone in self.phones]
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

    def __init__(self, phone_graph: PhoneGraph, amodel_set: AModelSet) -> None:
        self.phone_graph, self.senone_set = phone_graph, amodel_set.senone_set
        self.left, self.right = amodel_set.context
        self.model_names = self.senone_set.model_names
        self.models: list[AModel] = []
        self.phone_of: list[int] = []
        self.nodes: list[dict[Context, int]] = []
        """For each phone, its node in each context."""
        model_for = amodel_set.model
        models = self.models
        for phone, contexts in enumerate(phone_graph.contexts(self.left, self.right)):
            first = len(models)
            if len(contexts) == 1:
                models.append(model_for(contexts[0]))
                self.nodes.append({contexts[0]: first})
                self.phone_of.append(phone)
                continue
            chosen = list(map(model_for, contexts))
            # With wider contexts a node also carries news of one neighbour to the other, so it cannot be shared.
            if max(self.left, self.right) == 1 and chosen.count(chosen[0]) == len(chosen):
                del chosen[1:]
                self.nodes.append(dict.fromkeys(contexts, first))
            else:
                self.nodes.append({context: node for node, context in enumerate(contexts, first)})
            models += chosen
            self.phone_of += [phone] * len(chosen)
            if len(models) > MAX_NODES:
                raise JanusError(f"the transcript needs more than the limit of {MAX_NODES:,} phones in context")
        sizes = [len(model.senones) for model in models]
        self.first_state = np.array([0, *accumulate(sizes)], np.int32)
        self.node_of_state = np.arange(len(models), dtype=np.int32).repeat(sizes)
        self.senones = np.array([*chain.from_iterable([model.senones for model in models])], np.int32)
        self.phone_of_state = np.array(self.phone_of, np.int32)[self.node_of_state]
        self.word_of_state = np.array(phone_graph.word_of, np.int32)[self.phone_of_state]

    def columns(self, states: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """What a path records for each of these states."""
        return {
            "state": states,
            "senone": self.senones[states],
            "phone": self.phone_of_state[states],
            "word": self.word_of_state[states],
        }

    def nodes_along(self, route: Sequence[int]) -> list[int]:
        """The nodes of one way through the phone graph."""
        phones = [*[EDGE] * self.left, *[self.phone_graph.phones[phone] for phone in route], *[EDGE] * self.right]
        width = self.left + self.right + 1
        return [self.nodes[phone][tuple(phones[place : place + width])] for place, phone in enumerate(route)]

    def links(self) -> tuple[list[int], list[int]]:
        """(from, to) pairs of nodes, flat, in which the number of nodes stands for the end; and the first nodes."""
        graph = self.phone_graph
        pairs: list[int] = []
        initial: list[int] = []
        start = (EDGE,) * self.left
        for phone, nodes in enumerate(self.nodes):
            for predecessor in graph.before[phone]:
                if predecessor == OUTSIDE:
                    initial += {node: None for context, node in nodes.items() if context[: self.left] == start}
                    continue
                earlier = self.nodes[predecessor]
                if len(earlier) == 1 == len(nodes):
                    pairs += (*earlier.values(), *nodes.values())
                    continue
                joined = {
                    (source, node): None
                    for before, source in earlier.items()
                    for context, node in nodes.items()
                    if before[1:] == context[:-1]
                }
                pairs += chain.from_iterable(joined)
        end = (EDGE,) * self.right
        for phone in graph.last:
            for node in {node: None for context, node in self.nodes[phone].items() if context[self.left + 1 :] == end}:
                pairs += (node, len(self.models))
        return pairs, initial

    @cached_property
    def arcs(self) -> Arcs:
        from pyjanus.alignment.kernels import expand_arcs

        pairs, initial = self.links()
        inside = np.frombuffer(b"".join([model.arcs for model in self.models]))
        counts = np.array([len(model.arcs) // 24 for model in self.models], np.int32)
        return Arcs(
            *expand_arcs(self.first_state, inside, counts, np.array(pairs, np.int32)), self.first_state[initial]
        )
