"""Pronunciations as a tree of phones, in which words that begin alike share a branch."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from pyjanus.lexicon.phones import EDGE, TaggedPhone


class Role(IntEnum):
    """What an entry is. The language model predicts those from END on."""

    START = 0
    SILENCE = 1
    FILLER = 2
    END = 3
    WORD = 4


class Entry(NamedTuple):
    """One pronunciation that the search can recognise."""

    role: Role
    word: str
    variant: str
    phones: tuple[TaggedPhone, ...]


PAD = 0
"""The symbol of what lies past the utterance's edge. Phone i is the symbol 2i, or 2i + 1 where it ends a word."""


def ends_word(symbol: int) -> bool:
    return bool(symbol & 1)


class LexicalTree:
    """Entries are numbered in the tree's order, so that those under a node are a range. Fillers come first.

    Reading begins at START, which has the START entries besides all that ROOT has. An entry leads back to ROOT, except
    that an END entry ends the utterance. It may have no phones, and `delay` pads follow it, as the last right contexts.
    """

    ROOT, START = 0, 1

    def __init__(self, entries: Iterable[Entry], delay: int) -> None:
        numbers = {EDGE: 0}

        def spell(entry: Entry) -> list[int]:
            symbols = [2 * numbers.setdefault(phone, len(numbers)) for phone in entry.phones]
            if symbols:
                symbols[-1] += 1
            return symbols + [PAD] * (delay * (entry.role == Role.END))

        spelt = sorted((min(entry.role, Role.END), spell(entry), index, entry) for index, entry in enumerate(entries))
        self.entries = [entry for *_, entry in spelt]
        self.spellings = [symbols for _, symbols, *_ in spelt]
        self.phones = list(numbers)
        self.first_predicted = sum(entry.role < Role.END for entry in self.entries)
        self.children: list[list[tuple[int, int]]] = [[], []]
        """(symbol, node) for each node. A filler has its own branch, so a symbol may repeat at the root."""
        self.ending: dict[int, list[int]] = defaultdict(list)
        self.spans = [(0, len(spelt))] * 2
        for number, entry in enumerate(self.entries):
            self._add(number, self.START if entry.role == Role.START else self.ROOT)
        self.children[self.START] += self.children[self.ROOT]

    def _add(self, number: int, node: int) -> None:
        shares = number > self.first_predicted
        for symbol in self.spellings[number]:
            children = self.children[node]
            shares = shares and bool(children) and children[-1][0] == symbol
            if not shares:
                children.append((symbol, len(self.children)))
                self.children.append([])
                self.spans.append((number, number))
            node = children[-1][1]
            self.spans[node] = self.spans[node][0], number + 1
        self.ending[node].append(number)
