"""Aligning frames with a loose graph, and reading the words, phones and confidences from the result."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.scoring import Posteriors, Scorer
from pyjanus.alignment.loose_graph import LooseGraph
from pyjanus.alignment.search import align
from pyjanus.matrices.dtypes import Singles

HANDICAP = 6.5
"""What any speech costs in a frame, above the frame's best senone."""
EVEN_EXCESS = 4.5
"""The right words seldom cost this much a frame above the best senones, and wrong ones seldom cost less."""
MAX_CELLS = 16_000_000
"""Fewer than for a search with a beam, since all of them are used."""
PAUSE_FRAMES = 50
"""So much silence ends a stretch of untranscribed speech."""
LEAST_SPEECH_FRAMES = 10


class Run(NamedTuple):
    """Consecutive frames that have the same key."""

    key: int
    first: int
    stop: int


class Route(NamedTuple):
    """The best path through a loose graph. The arrays have a value for each frame."""

    graph: LooseGraph
    score: float
    states: NDArray[np.int32]
    excess: Singles
    """What the frame's state costs above its best senone."""
    is_speech: NDArray[np.bool_]
    """Silence fits the frame worse than any speech does."""

    @property
    def slots(self) -> NDArray[np.int32]:
        return self.graph.slot_of_state[self.states]

    @property
    def columns(self) -> NDArray[np.int32]:
        return self.graph.senones[self.states]

    @property
    def posteriors(self) -> Posteriors:
        """Of the frames that have a senone of their own."""
        columns = self.columns
        rows = np.flatnonzero(columns < self.graph.any_speech)
        return Posteriors(rows, self.graph.scored[columns[rows]], np.ones(len(rows)))

    def confidences(self, runs: list[Run]) -> list[float]:
        """From 0 to 1, for runs that cover the frames."""
        firsts = [run.first for run in runs]
        means = np.add.reduceat(self.excess, firsts, dtype=float) / np.diff([*firsts, len(self.excess)])
        return (0.5 + 0.5 * np.tanh((EVEN_EXCESS - means) / 2)).round(3).tolist()

    def untranscribed(self) -> Iterator[tuple[int, int]]:
        """The first frame and the stop of each stretch of speech in a gap."""
        for is_gap, first, stop in runs_of(self.columns == self.graph.gap):
            if is_gap:
                speech = first + np.flatnonzero(self.is_speech[first:stop])
                for frames in np.split(speech, np.flatnonzero(np.diff(speech) > PAUSE_FRAMES) + 1):
                    if len(frames) >= LEAST_SPEECH_FRAMES:
                        yield int(frames[0]), int(frames[-1]) + 1


def runs_of(keys: NDArray[Any]) -> list[Run]:
    firsts = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist()]
    return list(map(Run, keys[firsts].tolist(), firsts, [*firsts[1:], len(keys)]))


def find_route(graph: LooseGraph, scorer: Scorer, handicap: float = HANDICAP) -> Route:
    # Gaps keep every part of the graph within reach, so a beam would prune next to nothing.
    scores = _LooseScorer(graph, scorer, handicap)
    found = align(graph, scores, beam=math.inf, max_cells=MAX_CELLS)
    return Route(graph, found.score, found.states, found.frame_costs - scores.best, scores.is_speech)


class _LooseScorer:
    """Adds the costs of any speech and of a gap, and keeps what a route says about each frame."""

    def __init__(self, graph: LooseGraph, scorer: Scorer, handicap: float) -> None:
        self.graph, self.scorer, self.handicap, self.frame_n = graph, scorer, handicap, scorer.frame_n
        self.best, self.is_speech = np.empty(self.frame_n, np.float32), np.empty(self.frame_n, bool)

    def costs(self, senones: NDArray[Any], first: int, stop: int) -> Singles:
        costs, best = self.scorer.costs(self.graph.scored, first, stop), self.best[first:stop]
        costs.min(axis=1, out=best)
        speech, silence = best + self.handicap, costs.T[self.graph.silent_columns].min(axis=0, initial=np.inf)
        self.is_speech[first:stop] = speech < silence
        return np.column_stack([costs, speech, np.minimum(speech, silence)]).take(senones, axis=1)
