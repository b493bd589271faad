"""Random lattices, against all of their paths taken one by one."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest

from pyjanus import JanusError
from pyjanus.acoustic.scoring import Utterance
from pyjanus.decoder.hypotheses import Label
from pyjanus.decoder.lattice import LINK, Weights, WordLattice
from pyjanus.decoder.lexical_tree import Role
from pyjanus.decoder.slf import read_slf, write_slf
from pyjanus.decoder.tuning import tune
from pyjanus.language.arpa import read_arpa
from tests.decoder.reference import arpa_text, random_table, sentence_cost

LABELS = [Label(Role.WORD, variant[0], variant) for variant in ["A", "A(2)", "B", "C"]]
LABELS += [Label(Role.SILENCE, "$", "$"), Label(Role.FILLER, "'é \\+", "'é \\+"), Label(Role.END, ")", ")")]
WEIGHTS = Weights(5.0, 1.0, 0.5, 2.0)
seeds = pytest.mark.parametrize("seed", range(8))


def role_of(word):
    return next((label.role for label in LABELS if label.word == word), Role.WORD)


def random_lattice(seed, nodes=8):
    rng = np.random.default_rng(seed)
    pairs = [(k, k + 1) for k in range(nodes - 2)] + [sorted(rng.choice(nodes - 1, 2, False)) for _ in range(12)]
    links = [(*pair, rng.integers(6), rng.uniform(0, 3) + 4 * (pair[1] - pair[0]), rng.random()) for pair in pairs]
    links = np.array([*links, (nodes - 2, nodes - 1, 6, 0, 0.5)], LINK)
    return WordLattice.of(LABELS, 3 * np.arange(nodes, dtype=np.int32), links, WEIGHTS, Utterance("u 1", ()), True)


def paths(lattice, node=0):
    """(cost, words, link numbers) for each path."""
    if node == len(lattice.frames) - 1:
        yield 0.0, (), ()
    weight, *penalties = lattice.weights
    for number in np.flatnonzero(lattice.links["source"] == node):
        _, target, label, acoustic, lm = lattice.links[number].tolist()
        role, word, _ = lattice.labels[label]
        own = (
            acoustic
            + weight * lm
            + dict(zip([Role.WORD, Role.SILENCE, Role.FILLER], penalties, strict=True)).get(role, 0)
        )
        for cost, words, links in paths(lattice, target):
            yield own + cost, (word,) * (role == Role.WORD) + words, (number, *links)


def sequences(lattice):
    return {words: cost for cost, words, _ in sorted(paths(lattice), reverse=True)}


@seeds
@pytest.mark.parametrize(("weight", "penalty"), [(None, None), (0, -3), (20, 8)])
def test_the_n_best_are_the_best_different_word_sequences(seed, weight, penalty):
    lattice = pickle.loads(pickle.dumps(random_lattice(seed))).weighted(weight, penalty)
    expected, found = sequences(lattice), lattice.n_best(10**6)
    assert [tuple(each.words) for each in found] == sorted(expected, key=expected.get)
    assert [each.alignment.score for each in found] == pytest.approx(sorted(expected.values()))
    assert lattice.best() == found[0] and lattice.words() == found[0].words and lattice.n_best(3) == found[:3]


@seeds
def test_posteriors_and_confidences_are_sums_over_paths(seed):
    lattice = random_lattice(seed)
    expected = np.zeros(len(lattice.links))
    shares = [(math.exp(-cost * math.log(10) / 5), links) for cost, _, links in paths(lattice)]
    for share, links in shares:
        expected[list(links)] += share / sum(each for each, _ in shares)
    assert lattice.posteriors() == pytest.approx(expected)
    for word, first, last, confidence in lattice.best().rated():
        same = np.array([lattice.labels[label].word == word for label in lattice.links["label"]])
        begins, ends = lattice.frames[lattice.links["source"]], lattice.frames[lattice.links["target"]]
        sums = [expected[same & (begins <= frame) & (frame < ends)].sum() for frame in range(first, last + 1)]
        assert confidence == pytest.approx(max(sums))


@seeds
def test_pruning_keeps_just_the_links_of_paths_within_the_beam(seed):
    lattice = random_lattice(seed)
    least = min(paths(lattice))[0]
    kept = {link for cost, _, links in paths(lattice) if cost <= least + 4 for link in links}
    assert sorted(lattice.pruned(4).links["acoustic"]) == sorted(lattice.links["acoustic"][list(kept)])
    assert len(list(paths(lattice.pruned(0)))) == 1


@seeds
def test_top_n_limits_the_nodes_of_a_frame_and_keeps_the_best_path(seed):
    lattice = random_lattice(seed)
    Path("lm").write_text(arpa_text(random_table(seed, list("ABC"), 3)))
    split = rescored(lattice, read_arpa("lm"))
    pruned = split.pruned(math.inf, 1 + seed % 2)
    assert np.bincount(split.frames).max() > 1 + seed % 2 >= np.bincount(pruned.frames).max()
    assert min(paths(pruned))[:2] == min(paths(split))[:2]
    assert {link for *_, links in paths(pruned) for link in links} == set(range(len(pruned.links)))


def rescored(lattice, model, lacking=""):
    numbers = model.numbers | {")": model.numbers["</s>"]} | dict.fromkeys(lacking, -1)
    known = [(numbers.get(label.word, -1), 0.0) for label in lattice.labels]
    return lattice.rescored(model, model.follow(0, model.numbers["<s>"])[1], known)


@seeds
def test_another_language_model_gives_each_path_its_sentences_probability(seed):
    lattice, table = random_lattice(seed), random_table(seed, list("ABC"), 1 + seed % 4)
    Path("lm").write_text(arpa_text(table))
    expected = [
        (cost + 5 * (sentence_cost(table, words) - lattice.links["lm"][list(links)].sum()), words)
        for cost, words, links in paths(lattice)
    ]
    for lacking in "", "C":
        costs = sorted(cost for cost, words in expected if lacking not in words)
        if costs:
            assert sorted(cost for cost, *_ in paths(rescored(lattice, read_arpa("lm"), lacking))) == pytest.approx(
                costs
            )
    with pytest.raises(JanusError, match="every path of the lattice has a word that the language model lacks"):
        rescored(lattice, read_arpa("lm"), ")")


def test_tuning_counts_the_errors_of_each_pairs_best_paths():
    lattices = [random_lattice(seed) for seed in range(6)]
    said = [list(min(paths(lattice.weighted(20, -9)))[1]) for lattice in lattices]
    found = tune(zip(lattices, said, strict=True), [1, 20], [-9, 30])
    assert found[0] == (20, -9, 0) and len(found) == 4 and found[-1][2] > 50


@seeds
def test_slf_reads_back(seed):
    write_slf("lattice.gz", lattice := random_lattice(seed))
    copy = read_slf("lattice.gz", role_of, WEIGHTS._replace(weight=1, penalty=7))
    assert sequences(copy) == pytest.approx(sequences(lattice), abs=1e-3)
    assert copy.best().times(True) == lattice.best().times(True) and copy.utterance.name == "u 1"
    assert set(copy.labels) == set(lattice.labels)


HTK = """# words on nodes, numbered backwards, with long names
VERSION=1.0
base=10 lmscale=2
NODES=5\tLINKS=5
I=4 t=0.00 W=!NULL
I=3 t=0.20 W="A" v=2
I=2 time=0.25 WORD=\\303\\211
I=1 t=0.40 W='EM
I=0 t=0.40 W=!SENT_END
J=0 S=4 E=3 a=-10 l=-1
J=1 S=4 E=2 acoustic=-9 language=-2
J=2 START=3 END=1 a=-5
J=3 S=2 E=1 a=-5
J=4 S=1 E=0
"""


def test_slf_as_other_programs_write_it():
    Path("slf").write_text(HTK)
    best, second = read_slf("slf", role_of, Weights(1, 0)).n_best(5)
    assert best.times(True) == [("A(2)", 0, 19), ("'EM", 20, 39)] and second.words == ["É", "'EM"]
    assert [each.alignment.score / math.log(10) for each in (best, second)] == pytest.approx([17, 18])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("J=4 S=1 E=0\n", "", "promises 5 nodes and 5 links, but it has 5 and 4"),
        ("S=1 E=0", "S=1 E=7", "slf:14: there is no node 7"),
        ("S=1 E=0", "S=1 E=4", "form a loop"),
        ("S=2 E=1", "S=3 E=1", "one first node and one last"),
        ("S=1 E=0", "S=1", "slf:14: the field E= is missing"),
        ("a=-10", "a=nan", 'slf:10: expected a number after a= but got "nan"'),
        ("t=0.20", "t=0.90", "goes back in time"),
        ("base=10", "base=0", "must be logarithms"),
        ("VERSION=1.0", "ONE TWO", "slf:2: not an SLF lattice"),
    ],
)
def test_a_bad_slf_file_is_refused(old, new, message):
    Path("slf").write_text(HTK.replace(old, new))
    with pytest.raises(JanusError, match=message):
        read_slf("slf", role_of, WEIGHTS)
