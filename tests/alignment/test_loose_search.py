import numpy as np
import pytest

from pyjanus.alignment import anchors
from pyjanus.alignment.graph import build_graph
from pyjanus.alignment.loose_graph import Background, LooseGraph
from pyjanus.alignment.loose_search import find_route, runs_of
from pyjanus.alignment.search import align
from pyjanus.lexicon.phones import TaggedPhone
from tests.tasks import speak, split_leaf, toy_task


class Speech:
    """Random words of the toy task's phones, spoken with a pause after each."""

    def __init__(self, count, seed=0):
        self.task = task = toy_task(dim=30, ref_n=1)
        random = np.random.default_rng(seed)
        for number in range(count):
            task.dict.add(f"W{number}", list(random.choice(["A", "B", "C"], 7)))
        task.tree.pad_phone = 0
        split_leaf(task, "A-b", "-1=SIL")
        phones = [phone for entry in task.dict.values() for phone in entry.phones]
        self.background = Background(task.amo, phones, [task.dict["SIL"].phones])
        self.words, self.random = [f"W{number}" for number in range(count)], random

    def say(self, words):
        frames, _ = speak(self.task, [each for word in words for each in (word, "SIL")], self.random)
        self.scorer = self.task.sns.scorer(self.task.sns.current({"X": frames}))
        return {word: (64 * place, 64 * place + 56) for place, word in enumerate(words)}

    def variants(self, words):
        return [[self.task.dict[word].phones if word else (TaggedPhone("SPN"),)] for word in words]

    def find(self, words):
        self.route = find_route(LooseGraph(self.background, self.variants(words)), self.scorer)
        return {words[key // 2]: (first, stop) for key, first, stop in runs_of(self.route.slots) if key % 2}


def test_an_exact_transcript_gets_the_path_that_viterbi_finds():
    speech = Speech(8)
    assert speech.say(speech.words) == speech.find(speech.words)
    graph = build_graph(speech.task.dict, speech.task.amo, speech.words, ["SIL"])
    exact = align(graph, speech.scorer, beam=np.inf)
    assert speech.route.score == pytest.approx(exact.score)
    assert speech.route.posteriors.senones.tolist() == graph.senones[exact.states].tolist()


@pytest.mark.parametrize("missing", [slice(0, 2), slice(3, 6), slice(7, 8), slice(0, 8)])
def test_speech_that_the_transcript_lacks_is_marked_and_moves_no_word(missing):
    speech = Speech(8)
    times = speech.say(speech.words)
    left_out = [times.pop(word) for word in speech.words[missing]]
    assert speech.find(list(times)) == times
    assert list(speech.route.untranscribed()) == [(left_out[0][0], left_out[-1][1])]


@pytest.mark.parametrize("extra", [slice(1, 2), slice(3, 6), slice(2, 95), slice(4, 100)])
def test_words_that_are_not_spoken_are_passed_over(extra):
    speech = Speech(100)
    text = speech.words[: extra.stop + 4]
    assert speech.say([word for word in text if word not in text[extra]]) == speech.find(text)
    assert not list(speech.route.untranscribed())


def test_an_unknown_word_takes_the_speech_between_its_neighbours():
    speech = Speech(3)
    times = speech.say(speech.words)
    times[""] = times.pop("W1")
    assert speech.find(["W0", "", "W2"]) == times


def test_anchors_are_found_past_more_text_or_speech_than_a_window_holds(monkeypatch):
    for name, value in {
        "WINDOW_FRAMES": 1200,
        "TRUSTED_FRAMES": 900,
        "WINDOW_WORDS": 40,
        "FAR_MATCH_WORDS": 10,
    }.items():
        monkeypatch.setattr(anchors, name, value)
    speech = Speech(260)
    text = speech.words[:60] + speech.words[100:]
    times = speech.say(speech.words[:130] + speech.words[220:])
    found = anchors.find_anchors(speech.background, speech.variants(text), speech.scorer)
    for frame, word in found:
        assert all(times[each][1] <= frame for each in text[:word] if each in times)
        assert all(times[each][0] >= frame for each in text[word:] if each in times)
    assert sum(word > 135 for _, word in found) >= 3
