"""Language models made from counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.language.ngrams import END, NEVER, START, Ints, NGrams, Section

MAX_ORDER = 20


class _Level(NamedTuple):
    """The n-grams of one order. `history` and `suffix` are places in the order below."""

    words: Ints
    history: Ints
    suffix: Ints
    counts: np.ndarray


def uniform(words: Sequence[str]) -> NGrams:
    """Every word, and the end of the sentence, equally likely."""
    size = len(words) + 2
    unigrams = np.arange(size, dtype=np.int32)[:, None]
    return _model(words, [_section(unigrams, np.full(size, 1 / (size - 1)), np.ones(size))])


def kneser_ney(words: Sequence[str], text: Ints, order: int) -> NGrams:
    """An interpolated Kneser-Ney model in back-off form, in which every word can follow every history.

    In `text`, 0 starts a sentence, 1 ends it, 2 + i is words[i], and -1 is any other word, which no n-gram spans.
    """
    if not 1 <= order <= MAX_ORDER:
        raise JanusError(f"-order must be from 1 to {MAX_ORDER}, not {order}")
    levels = _count(text, len(words) + 2, order)
    # Half a count each gives the words that the text lacks a probability.
    probabilities = np.append(0, levels[0].counts[1:] + 0.5)
    probabilities /= probabilities.sum()
    sections = []
    for shorter, level in zip(levels, levels[1:], strict=False):
        # Adding one keeps the discount strictly between 0 and 1 on a tiny text.
        once, twice = np.count_nonzero(level.counts == 1) + 1, np.count_nonzero(level.counts == 2) + 1
        discount = once / (once + 2 * twice)
        totals = np.bincount(level.history, level.counts, len(probabilities))
        spare = discount * np.bincount(level.history, minlength=len(probabilities))
        backoffs = np.divide(spare, totals, out=np.ones(len(totals)), where=totals > 0)
        sections.append(_section(shorter.words, probabilities, backoffs))
        own = (level.counts - discount) / totals[level.history]
        probabilities = own + backoffs[level.history] * probabilities[level.suffix]
    return _model(words, [*sections, _section(levels[-1].words, probabilities, np.ones(len(probabilities)))])


def _count(text: Ints, size: int, order: int) -> list[_Level]:
    """An n-gram counts once for each different word before it, and once for each time that it has none."""
    unigrams = np.arange(size, dtype=np.int32)
    levels = [_Level(unigrams[:, None], unigrams, unigrams, np.bincount(text[text >= 0], minlength=size))]
    ending = text  # the longest n-gram so far that ends at each word
    while len(levels) < order and len(places := 1 + np.flatnonzero((ending[:-1] >= 0) & (text[1:] > 0))):
        keys = ending[places - 1].astype(np.int64) * size + text[places]
        keys, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
        history, word = (column.astype(np.int32) for column in np.divmod(keys, size))
        suffix = np.empty(len(keys), np.int32)
        suffix[numbers] = ending[places]
        shorter = levels[-1]
        shorter.counts[:] -= np.bincount(suffix, counts - 1, len(shorter.counts)).astype(np.int64)
        levels.append(_Level(np.column_stack([shorter.words[history], word]), history, suffix, counts))
        ending = np.full(len(text), -1, np.int32)
        ending[places] = numbers
    return levels


def _section(ngrams: Ints, probabilities: np.ndarray, backoffs: np.ndarray) -> Section:
    costs = -np.log10(probabilities.clip(10**-NEVER))
    return Section(ngrams, costs.astype(np.float32), -np.log10(backoffs).astype(np.float32))


def _model(words: Sequence[str], sections: list[Section]) -> NGrams:
    sections[0].costs[0] = NEVER
    return NGrams([START, END, *words], sections)
