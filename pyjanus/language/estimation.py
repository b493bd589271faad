"""Language models made from counts."""

from collections.abc import Sequence

import numpy as np

from pyjanus.language.ngrams import END, NEVER, START, Ints, NGrams, Section


def uniform(words: Sequence[str]) -> NGrams:
    """Every word, and the end of the sentence, equally likely."""
    size = len(words) + 2
    return NGrams([START, END, *words], [_unigrams(np.full(size, 1 / (size - 1)), np.ones(size))])


def kneser_ney_bigram(words: Sequence[str], text: Ints) -> NGrams:
    """An interpolated Kneser-Ney bigram, in back-off form, in which every word can follow every other.

    In `text`, 0 starts a sentence, 1 ends it, 2 + i is words[i], and -1 is any other word.
    """
    size = len(words) + 2
    counted = (text[:-1] >= 0) & (text[1:] > 0)
    pairs, counts = np.unique(text[:-1][counted].astype(np.int64) * size + text[1:][counted], return_counts=True)
    before, after = np.divmod(pairs, size)
    # Adding one keeps the discount strictly between 0 and 1 on a tiny text.
    once, twice = np.count_nonzero(counts == 1) + 1, np.count_nonzero(counts == 2) + 1
    discount = once / (once + 2 * twice)
    unigrams = (np.bincount(after, minlength=size) + 0.5) / (len(pairs) + 0.5 * (size - 1))
    totals = np.bincount(before, counts, size)
    spare = np.divide(discount * np.bincount(before, minlength=size), totals, out=np.ones(size), where=totals > 0)
    costs = -np.log10((counts - discount) / totals[before] + spare[before] * unigrams[after], dtype=np.float32)
    bigrams = Section(np.column_stack([before, after]).astype(np.int32), costs, np.zeros_like(costs))
    return NGrams([START, END, *words], [_unigrams(unigrams, spare), bigrams])


def _unigrams(probabilities: np.ndarray, backoffs: np.ndarray) -> Section:
    costs = -np.log10(probabilities, dtype=np.float32)
    costs[0] = NEVER
    return Section(np.arange(len(costs), dtype=np.int32)[:, None], costs, -np.log10(backoffs, dtype=np.float32))
