import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus.language.estimation import kneser_ney

WORDS = list("ABCD")
SIZE = len(WORDS) + 2


def reference(sentences, order):
    """The textbook's recursion, with dictionaries. The word -1 is outside the vocabulary."""
    contexts = defaultdict(list)
    for sentence in sentences:
        for end in range(2, len(sentence) + 1):
            for start in range(max(0, end - order), end):
                if -1 not in (ngram := tuple(sentence[start:end])):
                    extends = start and len(ngram) < order and sentence[start - 1] >= 0
                    contexts[ngram].append(sentence[start - 1] if extends else object())
    counts = {ngram: len(set(before)) for ngram, before in contexts.items()}

    def probability(history, word):
        after = {ngram[-1]: count for ngram, count in counts.items() if ngram[:-1] == history}
        if not history:
            return (after.get(word, 0) + 0.5) / (sum(after.values()) + 0.5 * (SIZE - 1))
        if not after:
            return probability(history[1:], word)
        seen = Counter(count for ngram, count in counts.items() if len(ngram) == len(history) + 1)
        discount = (seen[1] + 1) / (seen[1] + 1 + 2 * (seen[2] + 1))
        lower = discount * len(after) * probability(history[1:], word)
        return (max(after.get(word, 0) - discount, 0) + lower) / sum(after.values())

    return probability


@given(st.lists(st.lists(st.sampled_from([-1, 2, 2, 3, 3, 4]), max_size=7), min_size=1, max_size=15), st.integers(1, 5))
def test_the_estimate_is_the_textbooks_and_sums_to_one(sentences, order):
    sentences = [[0, *sentence, 1] for sentence in sentences]
    model = kneser_ney(WORDS, np.concatenate(sentences).astype(np.int32), order)
    expected = reference(sentences, order)
    for words in ([0, *random.Random(order).choices(range(2, SIZE), k=4)], [w for w in sentences[0][:-1] if w >= 0]):
        history = 0
        for place, word in enumerate(words, 1):
            history = model.follow(history, word)[1]
            found = [10 ** -model.follow(history, following)[0] for following in range(1, SIZE)]
            assert found == pytest.approx([expected(tuple(words[:place]), each) for each in range(1, SIZE)], rel=1e-4)
            assert sum(found) == pytest.approx(1, abs=1e-5)
