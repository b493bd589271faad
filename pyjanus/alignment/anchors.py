"""Cutting a long recording and its transcript into short stretches, at pauses where the two surely agree."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from pyjanus.acoustic.scoring import Excerpt, Scorer
from pyjanus.alignment.loose_graph import Background, LooseGraph, Variants
from pyjanus.alignment.loose_search import EVEN_EXCESS, Route, Run, find_route, runs_of
from pyjanus.objects.progress import progress

WINDOW_FRAMES, WINDOW_WORDS = 3000, 120
"""One search's share. There are more words than most people say in that time, so that it can pass over some."""
TRUSTED_FRAMES = 2400
"""The rest of a window is there to contradict a wrong match."""
LEAST_STRETCH_FRAMES = 500
LEAST_PAUSE_FRAMES = 10
NEAR_MATCH_WORDS, EXPECTED_MATCH_WORDS, FAR_MATCH_WORDS = 6, 9, 20
"""So many words in a row must fit. A jump beyond the window takes more, since a wrong one loses all text between."""
REACH = {0: 1000, 1: 1000, 3: 10_000, 15: 100_000, 63: 100_000}
"""How many words ahead a match is sought, after so many windows in a row have had none. Looking far is dear."""


class Anchor(NamedTuple):
    """This word and all later ones are spoken from this frame on, and no others are."""

    frame: int
    word: int


def find_anchors(background: Background, words: Sequence[Variants], scorer: Scorer) -> list[Anchor]:
    """In order, from the start of both to the end of both."""
    anchors, frame, failures = [Anchor(0, 0)], 0, 0
    with progress("Finding the text", scorer.frame_n) as advance:
        while frame + WINDOW_FRAMES < scorer.frame_n:
            window, known = Excerpt(scorer, frame, WINDOW_FRAMES), len(anchors)
            pace = (len(words) - anchors[-1].word) / (scorer.frame_n - anchors[-1].frame)
            expected = round(pace * (frame - anchors[-1].frame))
            places = _places(anchors[-1].word, expected, REACH.get(failures, 0), len(words))
            for anchor in _candidates(background, words, places, window):
                if frame + anchor.frame >= anchors[-1].frame + LEAST_STRETCH_FRAMES:
                    anchors.append(anchor._replace(frame=frame + anchor.frame))
            failures = 0 if len(anchors) > known else failures + 1
            step = TRUSTED_FRAMES if failures else max(anchors[-1].frame - frame, 1)
            frame += step
            advance(step)
    return [*anchors, Anchor(scorer.frame_n, len(words))]


def _places(next_word: int, expected: int, reach: int, word_n: int) -> Iterator[tuple[int, int]]:
    """Where to try the text from, the likeliest first, each with the number of words that must then fit."""
    step = WINDOW_WORDS - FAR_MATCH_WORDS
    places = [(0, NEAR_MATCH_WORDS)]
    if expected > step // 2:  # speech that no words fitted may well have had some
        places += [(ahead, EXPECTED_MATCH_WORDS) for ahead in (expected - step // 2, expected + step // 2)]
    places += [(ahead, FAR_MATCH_WORDS) for ahead in range(step, reach, step)]
    return ((next_word + ahead, least) for ahead, least in places if next_word + ahead < word_n)


def _candidates(
    background: Background, words: Sequence[Variants], places: Iterable[tuple[int, int]], window: Excerpt
) -> list[Anchor]:
    """From the first place that matches."""
    for first, least in places:
        graph = LooseGraph(background, words[first : first + WINDOW_WORDS], open_end=True)
        route = find_route(graph, window, EVEN_EXCESS)
        if matches := list(_matches(route, least)):
            # A match's outer words may have been stretched over what lies beyond it.
            pairs = [pair for match in matches for pair in pairwise(match[1:-1]) if pair[1].first <= TRUSTED_FRAMES]
            longest = max((after.first - before.stop for before, after in pairs), default=0)
            return [
                Anchor((before.stop + after.first) // 2, first + after.key // 2)
                for before, after in pairs
                if after.first - before.stop >= min(longest, LEAST_PAUSE_FRAMES)
            ]
    return []


def _matches(route: Route, least: int) -> Iterator[list[Run]]:
    """Rows of words with no gap between them, that fit their frames well. Keys are slots."""
    runs, gaps_before = runs_of(route.slots), (route.columns == route.graph.gap).cumsum()
    confidences = dict(zip(runs, route.confidences(runs), strict=True))
    for _, group in groupby((run for run in runs if run.key % 2), lambda run: gaps_before[run.first]):
        match = list(group)
        if sum(confidences[run] > 0.5 for run in match) >= least:
            yield match
