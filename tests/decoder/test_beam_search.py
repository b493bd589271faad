"""The network and the search, on random models, against every sentence tried in turn."""

import random
from pathlib import Path

import numpy as np
import pytest

from pyjanus import JanusError
from pyjanus.acoustic.scoring import Utterance
from pyjanus.decoder import beam_search, kernels, network
from pyjanus.decoder.beam_search import BeamSearch
from pyjanus.decoder.hypotheses import Label
from pyjanus.decoder.lattice import Weights
from pyjanus.decoder.lexical_tree import Entry, Role
from pyjanus.decoder.pruning import Pruning
from pyjanus.decoder.recogniser import Recognition, Settings
from pyjanus.language.arpa import read_arpa
from pyjanus.lexicon.phones import EDGE
from tests.decoder.reference import arpa_text, random_table, sentence_cost, table_cost, viterbi

OPEN = Pruning((np.inf,) * 4)
SENONES = 12
WEIGHT, PENALTY = 1.5, 0.25
PENALTIES = {Role.START: 0, Role.SILENCE: 0.5, Role.FILLER: 1.25, Role.END: 0, Role.WORD: PENALTY}


class Task:
    def __init__(self, seed, left=1, right=1, order=3):
        rng = random.Random(seed)
        self.seed, self.left, self.right = seed, left, right
        self.start = [Entry(Role.START, "(", "(", "s")] * rng.randint(0, 1)
        self.ends = [Entry(Role.END, "</s>", ")", phones) for phones in ["", "s"]]
        self.middle = [Entry(Role.SILENCE, "$", "$", "s"), Entry(Role.FILLER, "+um+", "+um+", "ab")]
        for variant, length in zip(["A", "A(2)", "B", "C"], [1, 2, rng.randint(1, 3), 3], strict=True):
            self.middle.append(Entry(Role.WORD, variant[0], variant, "".join(rng.choices("ab", k=length))))
        self.table = random_table(seed, list("ABC"), order)
        Path("lm").write_text(arpa_text(self.table))
        lm = read_arpa("lm")
        self.models = {}
        self.network = network.build_network([*self.middle, *self.ends, *self.start], left, right, self.model)
        words = np.array([lm.numbers.get(entry.word, -1) for entry in self.network.entries], np.int32)
        self.search = BeamSearch(self.network, lm, words, words < -1, lm.follow(0, lm.numbers["<s>"])[1])

    def model(self, context):
        """Few kinds of state, so that different contexts often share their first or last ones."""
        if tuple(context) not in self.models:
            rng = random.Random(f"{self.seed}{context}")
            topologies = [((0, 0.25), (1, 0.5)), ((0, 0.5), (1, 0.25), (2, 1.0)), ((1, 0.0), (3, 0.75))]
            self.models[tuple(context)] = [
                (4 * "abs".index(context[self.left]) + rng.randrange(4), rng.choices(topologies, [6, 2, 1])[0])
                for _ in range(rng.randint(1, 3))
            ]
        return self.models[tuple(context)]

    def costs(self, frames):
        return np.random.default_rng(self.seed).uniform(0, 9, (frames, SENONES)).astype(np.float32)

    def decode(self, costs, pruning=OPEN, block=4):
        penalties = np.array([PENALTIES[entry.role] for entry in self.network.entries], float)
        blocks = (costs[low : low + block] for low in range(0, len(costs), block))
        return self.search.run(blocks, penalties, WEIGHT, PENALTY, pruning)

    def lattice(self, costs, beam, timing_beam=0):
        result = self.decode(costs, pruning := OPEN._replace(lattice_beam=beam, timing_beam=timing_beam))
        labels = [Label(*entry[:3]) for entry in self.network.entries]
        settings = Settings(Weights(WEIGHT, PENALTY, PENALTIES[Role.SILENCE], PENALTIES[Role.FILLER]), pruning)
        return Recognition(
            result, labels, np.zeros(len(labels)), self.search.model, settings, Utterance("", ())
        ).lattice

    def align(self, sentence, costs):
        phones = [EDGE] * self.left + [phone for entry in sentence for phone in entry.phones] + [EDGE] * self.right
        width = self.left + 1 + self.right
        score, ends = viterbi([self.model(phones[i : i + width]) for i in range(len(phones) - width + 1)], costs)
        score += WEIGHT * sentence_cost(self.table, [entry.word for entry in sentence if entry.role == Role.WORD])
        places = np.cumsum([len(entry.phones) for entry in sentence]) - 1
        return score + sum(PENALTIES[entry.role] for entry in sentence), [ends[place] for place in places if ends]

    def sentences(self, room, begun=()):
        yield from ([*begun, end] for end in self.ends if len(end.phones) <= room and (begun or end.phones))
        for entry in self.middle + self.start * (not begun):
            if len(entry.phones) <= room:
                yield from self.sentences(room - len(entry.phones), (*begun, entry))


@pytest.mark.parametrize(("left", "right"), [(0, 0), (1, 0), (0, 1), (1, 1), (2, 2), (0, 2), (3, 1)])
@pytest.mark.parametrize("seed", range(6))
def test_open_beams_equal_exhaustive_search(seed, left, right):
    task = Task(seed * 100 + left * 10 + right, left, right, order=1 + seed % 4)
    costs = task.costs(6)
    result = task.decode(costs)
    assert result.complete
    assert result.score == pytest.approx(min(task.align(each, costs)[0] for each in task.sentences(6)), abs=1e-4)
    score, ends = task.align([task.network.entries[entry] for entry in result.entries], costs)
    assert (pytest.approx(score, abs=1e-4), ends) == (result.score, result.ends)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (1, 1), (2, 2), (0, 3)])
@pytest.mark.parametrize("seed", range(4))
def test_a_lattices_n_best_equal_exhaustive_search(seed, left, right):
    task = Task(seed * 100 + left * 10 + right, left, right, order=1 + seed)
    costs = task.costs(6)
    scored = [(task.align(each, costs)[0], [e.word for e in each if e.role == Role.WORD]) for each in task.sentences(6)]
    expected = {tuple(words): score for score, words in sorted(scored, reverse=True) if score < np.inf}
    least = min(expected.values())

    def n_best(lattice):
        return {tuple(each.words): each.alignment.score for each in lattice.n_best(10**6)}

    assert len(expected) > 3 and n_best(lattice := task.lattice(costs, np.inf, np.inf)) == pytest.approx(
        expected, abs=1e-3
    )
    rescored = {words: score + 2 * sentence_cost(task.table, words) - len(words) for words, score in expected.items()}
    assert n_best(lattice.weighted(WEIGHT + 2, PENALTY - 1)) == pytest.approx(rescored, abs=1e-3)
    within = {words: score for words, score in n_best(task.lattice(costs, 9, 9)).items() if score < least + 8.99}
    assert within == pytest.approx(
        {words: score for words, score in expected.items() if score < least + 8.99}, abs=1e-3
    )
    usual = n_best(task.lattice(costs, np.inf))
    assert len(usual) > 3 and min(usual.values()) == pytest.approx(least, abs=1e-3)
    assert all(score > expected[words] - 1e-3 for words, score in usual.items())


def test_a_lattice_is_the_same_when_traces_are_collected_on_the_way(monkeypatch):
    costs = Task(1).costs(300)
    monkeypatch.setattr(beam_search, "FIRST_TRACES", 1 << 20)
    expected = Task(1).lattice(costs, 6)
    monkeypatch.setattr(beam_search, "FIRST_TRACES", 2)
    assert np.array_equal(Task(1).lattice(costs, 6).links, expected.links)
    assert expected.best().alignment.score == pytest.approx(Task(1).decode(costs).score, abs=1e-2)


@pytest.mark.parametrize("seed", range(4))
def test_a_long_utterance_is_traced_in_little_room(seed, monkeypatch):
    expected = Task(seed).decode(costs := Task(seed).costs(3000), block=3000)
    monkeypatch.setattr(beam_search, "FIRST_TOKENS", 2)
    monkeypatch.setattr(beam_search, "FIRST_TRACES", 2)
    monkeypatch.setattr(beam_search, "MAX_CACHED", 2)
    task = Task(seed)
    assert task.decode(costs, block=77)[:5] == expected[:5]
    assert len(task.search.idle[0].traces) < 40 * len(expected.entries)
    short = task.decode(costs[:60])
    sentence = [task.network.entries[entry] for entry in short.entries]
    assert task.align(sentence, costs[:60])[0] == pytest.approx(short.score, abs=1e-4)


@pytest.mark.parametrize(
    "narrow",
    [
        *({"beams": tuple(4.0 if k == beam else np.inf for k in range(4))} for beam in range(4)),
        {"last_phone_alone_beam": 2.0},
        {"top_n": 1},
        {"max_active": 20},
    ],
)
def test_each_limit_saves_work_and_never_finds_a_better_path(narrow):
    task = Task(5)
    full, pruned = task.decode(task.costs(50)), task.decode(task.costs(50), OPEN._replace(**narrow))
    assert pruned.mean_active < 0.9 * full.mean_active
    assert pruned.score >= full.score - 1e-6 or not pruned.complete


def test_look_ahead_never_exceeds_the_cost_of_a_word_ahead():
    task = Task(3, order=3)
    task.decode(task.costs(30))
    histories = [()] + [
        tuple(task.search.model.words[word] for word in ngram)
        for section in task.search.model.sections()
        for ngram in section.words
    ]
    gaps = []
    cache = task.search.idle[0].grammar.cache
    for history, span, cost in cache[cache["span"] > 0].tolist():
        ahead = task.network.entries[slice(*task.network.spans[span])]
        gaps.append(min(table_cost(task.table, (*histories[history], entry.word)) for entry in ahead) - cost)
    assert min(gaps) > -1e-6 and np.median(gaps) < 1e-6


def test_the_ranked_value_is_that_of_sorting():
    rng = np.random.default_rng(0)
    for count in range(1, 40):
        values, rank = rng.integers(0, 9, count).astype(float), int(rng.integers(count)) + 1
        assert kernels._ranked(values.copy(), count, rank) == np.sort(values)[rank - 1]


def test_too_many_wide_contexts_are_refused(monkeypatch):
    monkeypatch.setattr(network, "MAX_WIDE_CONTEXTS", 10)
    Task(0, 1, 1)
    with pytest.raises(JanusError, match="2 phones to the left and 2 to the right.*use triphones"):
        Task(0, 2, 2)
