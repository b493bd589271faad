"""A back-off n-gram model of any order, as a trie in flat arrays."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted

Ints = NDArray[np.int32]
Costs = NDArray[np.float32]

START, END = "<s>", "</s>"
NEVER = 99.0
"""The cost that ARPA files give to what cannot happen."""


class Section(NamedTuple):
    """The n-grams of one order. Costs are negative log10 values."""

    words: Ints
    """(n-grams, order)"""
    costs: Costs
    backoffs: Costs

    def select(self, rows: slice | NDArray[Any]) -> "Section":
        return Section(self.words[rows], self.costs[rows], self.backoffs[rows])


class NGrams:
    """Node 0 is the empty history; the unigrams, bigrams and so on follow, each sorted by history and then by word.

    `word`, `cost` and `suffix` cover all nodes; `suffix` is the longest shorter n-gram that ends in the same way.
    `backoff` and `first` cover the nodes that can be histories: node h is continued by nodes first[h] to first[h + 1].
    """

    def __init__(self, words: list[str], sections: list[Section]) -> None:
        """The first section has one unigram for each word. The list of sections is emptied, to save memory."""
        self.words = words
        self.numbers = {word: number for number, word in enumerate(words)}
        keys = self._sort(sections)
        self.starts = np.cumsum([0, 1, *map(len, keys)])
        """The first node of each order, from order 0, and the number of nodes."""
        root = [np.zeros(1, np.float32)]
        self.cost = np.concatenate(root + [section.costs for section in sections])
        self.backoff = np.concatenate(root + [section.backoffs for section in sections[:-1]])
        sections.clear()
        for order, level in enumerate(keys):
            level += self.starts[order] * len(words)
        joined = np.concatenate([np.array([-1]), *keys])
        del keys
        self.word = (joined % len(words)).astype(np.int32)
        self.first = np.searchsorted(joined, np.arange(len(self.backoff) + 1) * len(words)).astype(np.int32)
        self.suffix = np.zeros(len(joined), np.int32)
        for order in range(2, self.order + 1):
            for low in range(self.starts[order], self.starts[order + 1], 1 << 20):
                self._link(joined, np.arange(low, min(low + (1 << 20), self.starts[order + 1])))

    @property
    def order(self) -> int:
        return len(self.starts) - 2

    @property
    def counts(self) -> list[int]:
        return np.diff(self.starts)[1:].tolist()

    def follow(self, history: int, word: int) -> tuple[float, int]:
        """The cost of a word after a history node, and the history that it leads to."""
        cost = 0.0
        while True:
            low, high = self.first[history : history + 2]
            node = int(low + np.searchsorted(self.word[low:high], word))
            if node < high and self.word[node] == word:
                return cost + float(self.cost[node]), node if node < len(self.backoff) else int(self.suffix[node])
            cost += float(self.backoff[history])
            history = self.suffix[history]

    def costs(self, text: Ints) -> NDArray[np.float64]:
        """The cost of each word after those before it, as by `follow`. No history spans a -1."""
        keys = np.append(-1, self.histories() * np.int64(len(self.words)) + self.word[1:])
        costs, histories = np.zeros(len(text)), np.zeros(len(text), np.int64)
        for _ in range(self.order):
            nodes, found = _find(keys, histories * len(self.words) + text)
            found &= (histories >= 0) & (text >= 0)
            costs = np.where(found, self.cost.take(nodes, mode="clip"), costs + self.backoff[histories.clip(0)])
            histories = np.append(-1, np.where(found, nodes, -1)[:-1])
        return costs

    def shortened(self, order: int) -> "NGrams":
        """The model without its n-grams that are longer than `order`."""
        return self if self.order <= order else NGrams(self.words, list(islice(self.sections(), order)))

    def histories(self) -> Ints:
        """The history of every node but the first."""
        return np.repeat(np.arange(len(self.backoff), dtype=np.int32), np.diff(self.first))

    def sections(self) -> Iterator[Section]:
        histories = self.histories()
        words = np.zeros((1, 0), np.int32)
        for before, low, high in zip(self.starts, self.starts[1:], self.starts[2:], strict=False):
            words = np.column_stack([words[histories[low - 1 : high - 1] - before], self.word[low:high]])
            backoffs = self.backoff[low:high] if low < len(self.backoff) else np.zeros(high - low, np.float32)
            yield Section(words, self.cost[low:high], backoffs)

    def _sort(self, sections: list[Section]) -> list[NDArray[np.int64]]:
        """Sort each section by its key: the history's place in the section before, and the word."""
        keys: list[NDArray[np.int64]] = []
        while len(keys) < len(sections):
            section = sections[len(keys)]
            key = section.words[:, 0].astype(np.int64)
            for order, level in enumerate(keys, 1):
                places, found = _find(level, key)
                if not found.all():
                    # Pruning can leave an n-gram without its history. That is added, to be given its cost later.
                    sections[order - 1] = _with_unknown_costs(sections[order - 1], section.words[~found, :order])
                    del keys[order - 1 :]
                    break
                key = places * len(self.words) + section.words[:, order]
            else:
                if (key[1:] <= key[:-1]).any():
                    ranking = np.argsort(key)
                    key = key[ranking]
                    section = sections[len(keys)] = section.select(ranking)
                    if len(repeats := np.flatnonzero(key[1:] == key[:-1])):
                        text = " ".join(self.words[word] for word in section.words[repeats[0]])
                        raise JanusError(f"the n-gram {quoted(text)} is listed twice")
                keys.append(key)
        return keys

    def _link(self, keys: NDArray[np.int64], nodes: NDArray[Any]) -> None:
        """Find the suffixes of nodes of one order, and by them any costs that are unknown."""
        histories = keys[nodes] // len(self.words)
        backed_off = np.zeros(len(nodes), np.float32)
        while len(nodes):
            backed_off += self.backoff[histories]
            histories = self.suffix[histories].astype(np.int64)
            places, found = _find(keys[: nodes[0]], histories * len(self.words) + self.word[nodes])
            self.suffix[nodes[found]] = places[found]
            unknown = found & np.isnan(self.cost[nodes])
            self.cost[nodes[unknown]] = backed_off[unknown] + self.cost[places[unknown]]
            nodes, histories, backed_off = nodes[~found], histories[~found], backed_off[~found]


def _find(keys: NDArray[np.int64], wanted: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    places = np.searchsorted(keys, wanted)
    return places, keys.take(places, mode="clip") == wanted if len(keys) else np.zeros(len(wanted), bool)


def _with_unknown_costs(section: Section, words: Ints) -> Section:
    words = np.unique(words, axis=0)
    added = Section(words, np.full(len(words), np.nan, np.float32), np.zeros(len(words), np.float32))
    return join_sections([section, added])


def join_sections(sections: Sequence[Section]) -> Section:
    return Section(*(np.concatenate(columns) for columns in zip(*sections, strict=True)))
