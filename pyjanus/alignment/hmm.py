"""The HMM object: one transcript, ready to be aligned."""

import hashlib
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.alignment.graph import OUTSIDE, StateGraph, build_graph, build_phone_graph
from pyjanus.errors import JanusError, explain
from pyjanus.files.lists import split_list
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.objects.sets import DescribedSet, edit_count

Listed = list[tuple[str, list[Any]]]


class Graph(JanusObject):
    """One of an HMM's graphs: a list of nodes, each with a name and its successors. Successor -1 is the end."""

    def __init__(self, nodes: Callable[[], Listed]) -> None:
        self._nodes = nodes

    @property
    @option
    def item_n(self) -> int:
        """number of nodes"""
        return len(self._nodes())

    def puts(self) -> Listed:
        """Return {name successors} for each node. A state's successors are {state cost} pairs."""
        return self._nodes()

    def summary(self) -> str:
        return f"{self.item_n} nodes"


class HMM(JanusObject):
    """The states that one transcript can be spoken with: all variants, optional words, and contexts across words."""

    parts = ["word_graph", "phone_graph", "state_graph", "dict", "amodel_set"]
    caches = ["_graph", "_edits", "_signature"]
    per_utterance = ["_request", "_failure"]
    not_built = ["-trans", "-init", "-full", "-xwmodels", "-rcmSdp", "-logPen"]

    _signature = -1, ""

    def __init__(self, dictionary: Dictionary, amodel_set: AModelSet) -> None:
        self.dict, self.amodel_set = dictionary, amodel_set
        self._request: tuple[Sequence[str], Sequence[str], bool] | None = None
        self._failure = 'run "make" first'
        self._graph: StateGraph | None = None
        self._edits = -1

    @command
    def make(self, words: Sequence[str], *, opt_word: Sequence[str] = (), variants: bool = True) -> None:
        """Build the graphs for a transcript. After an error the HMM is empty, so that nothing is aligned to an old one.

        A tree with -ptreeAdd 1 collects every polyphone that the transcript can be spoken with.

        opt_word: a word, such as SIL, that may come before, between and after the others; or several to choose from
        variants: whether a word may be spoken as any of its variants
        """
        self._request = self._graph = None
        try:
            request = _as_words(words), _as_words(opt_word), variants
            if self.amodel_set.collectors:  # the states can wait: a pass that collects polyphones never uses them
                contexts = build_phone_graph(self.dict, *request).contexts(*self.amodel_set.context)
                self.amodel_set.collect(chain.from_iterable(contexts))
            else:
                self._build(*request)
        except BaseException as error:
            self._failure = f"its last make failed: {explain(error)}"
            raise
        self._request = request

    @property
    def graph(self) -> StateGraph:
        """The states. They are chosen again if a tree or the dictionary has changed since `make`."""
        if self._request is None:
            raise JanusError(f"{self.name or 'the HMM'} is empty; {self._failure}")
        if self._graph is None or self._edits != self._edit_count():
            return self._build(*self._request)
        return self._graph

    @property
    @option
    def state_n(self) -> int:
        """number of states"""
        return len(self.graph.senones) if self._request else 0

    @property
    def signature(self) -> str:
        """A digest of all that decides which senones a transcript has, and their indices; empty for several streams."""
        models, (stream, *others) = self.amodel_set, self.amodel_set.senone_set.stream
        if self._signature[0] != self._edit_count() and not others:
            sets: list[DescribedSet[Any]] = [self.dict, models.topo_set, stream.distrib_set]
            sets += [each for tree in (models.tree, stream.tree) for each in (tree, tree.phones_set, tree.ptree_set)]
            text = repr([models.root, models.tree.pad, stream.tree.pad, *[list(each.rows()) for each in sets]])
            self._signature = self._edit_count(), hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
        return self._signature[1]

    @property
    def optional_words(self) -> Sequence[str]:
        return self._request[1] if self._request else ()

    @property
    def word_graph(self) -> Graph:
        return Graph(self._words if self._request else list)

    @property
    def phone_graph(self) -> Graph:
        return Graph(self._phones if self._request else list)

    @property
    def state_graph(self) -> Graph:
        return Graph(self._states if self._request else list)

    def puts(self) -> list[str]:
        """Return the transcript."""
        return list(self._request[0]) if self._request else []

    def summary(self) -> str:
        return f"{self.state_n} states for {' '.join(self.puts())[:60]}" if self._request else "empty"

    def __getstate__(self) -> Any:
        return vars(self) | {"_graph": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _graph=None)

    def _build(self, words: Sequence[str], optional: Sequence[str], variants: bool) -> StateGraph:
        self._graph = build_graph(self.dict, self.amodel_set, words, optional, variants)
        self._edits = self._edit_count()
        return self._graph

    def _edit_count(self) -> int:
        return self.dict.revision.count + edit_count(self.amodel_set.revisions)

    def _words(self) -> Listed:
        graph = self.graph.phone_graph
        word_of = [*graph.word_of.tolist(), OUTSIDE]
        return [
            (word.name, [word_of[phone] for phone in graph.after[stop - 1]])
            for word, stop in zip(graph.words, graph.first_phone[1:], strict=True)
        ]

    def _phones(self) -> Listed:
        graph = self.graph.phone_graph
        return [(phone.name, graph.after[index]) for index, phone in enumerate(graph.phones)]

    def _states(self) -> Listed:
        graph = self.graph
        names, arcs = graph.senone_set.names, graph.arcs
        nodes: Listed = [(names[senone], []) for senone in graph.senones.tolist()]
        for state in range(len(nodes) + 1):
            for arc in range(arcs.starts[state], arcs.starts[state + 1]):
                nodes[arcs.sources[arc]][1].append((state if state < len(nodes) else OUTSIDE, float(arcs.costs[arc])))
        return nodes


def _as_words(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(split_list(words) if isinstance(words, str) else words)
