"""Choosing the language model's weight and the word penalty by rescoring lattices."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyjanus.decoder.lattice import WordLattice
from pyjanus.errors import JanusError


def tune(
    lattices: Iterable[tuple[WordLattice, Sequence[str]]], weights: Sequence[float], penalties: Sequence[float]
) -> list[tuple[float, float, float]]:
    """(weight, penalty, word error rate) for every pair, the best first. Each lattice comes with the words said.

    A small test set has many ties. Among them the pair nearest to their middle comes first, as the safest.
    """
    from rapidfuzz.distance import Levenshtein

    pairs = [(float(weight), float(penalty)) for weight in weights for penalty in penalties]
    errors, word_n = np.zeros(len(pairs)), 0
    for lattice, said in lattices:
        errors += [Levenshtein.distance(list(said), lattice.weighted(*pair).words()) for pair in pairs]
        word_n += len(said)
    if not pairs or not word_n:
        raise JanusError("there are no " + ("reference words to tune on" if pairs else "weights and penalties to try"))
    places = np.indices((len(weights), len(penalties))).reshape(2, -1).T
    distances = np.square(places - places[errors == errors.min()].mean(0)).sum(1)
    return [(pairs[k][0], pairs[k][1], float(100 * errors[k] / word_n)) for k in np.lexsort((distances, errors))]
