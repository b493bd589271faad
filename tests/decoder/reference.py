"""Slow, obvious versions of what the decoder does, and random problems for them."""

import itertools
import random


def random_table(seed, words, order):
    """{n-gram: (cost, back-off cost)}, in no order and with many histories missing."""
    rng = random.Random(seed)
    ngrams = [(word,) for word in ["<s>", "</s>", *words]]
    for length in range(2, order + 1):
        possible = list(itertools.product(["<s>", *words], *[words] * (length - 2), [*words, "</s>"]))
        ngrams += rng.sample(possible, rng.randint(1, len(possible) // 2))
    rng.shuffle(ngrams)
    return {
        ngram: (rng.randint(3, 16) / 8, rng.randint(-1, 6) / 8 * (len(ngram) < order and rng.random() < 0.7))
        for ngram in ngrams
    }


def arpa_text(table):
    orders = range(1, max(map(len, table)) + 1)
    lines = ["\\data\\", *(f"ngram {order}={sum(len(ngram) == order for ngram in table)}" for order in orders)]
    for order in orders:
        lines.append(f"\\{order}-grams:")
        lines += [
            f"{-cost} {' '.join(ngram)} {-backoff or ''}"
            for ngram, (cost, backoff) in table.items()
            if len(ngram) == order
        ]
    return "\n".join([*lines, "\\end\\", ""])


def table_cost(table, ngram):
    if ngram in table:
        return table[ngram][0]
    return table.get(ngram[:-1], (0, 0))[1] + table_cost(table, ngram[1:])


def sentence_cost(table, words):
    sentence = ("<s>", *words, "</s>")
    return sum(table_cost(table, sentence[: end + 1]) for end in range(1, len(sentence)))


def viterbi(models, costs):
    """The least cost of a chain of phones, each a list of (senone, ((jump, cost), ...)), and the frame after each."""
    paths = {(0, 0): (0.0, ())}
    for frame, row in enumerate(costs):
        following = {}
        for (phone, state), (score, ends) in paths.items():
            if phone < len(models):
                senone, transitions = models[phone][state]
                for jump, cost in transitions:
                    leaves = state + jump >= len(models[phone])
                    target = (phone + 1, 0) if leaves else (phone, state + jump)
                    path = score + float(row[senone]) + cost, ends + (frame + 1,) * leaves
                    following[target] = min(path, following.get(target, path))
        paths = following
    return paths.get((len(models), 0), (float("inf"), ()))
