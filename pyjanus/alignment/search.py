"""Aligning frames with a state graph. It sees the models only through a Scorer."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.scoring import Scorer
from pyjanus.alignment.graph import Arcs, StateGraph
from pyjanus.errors import JanusError, UtteranceError

BEAM = 400.0
WIDTH = 100
BLOCK_FRAMES = 1024
MAX_CELLS = 36_000_000
"""Frames times states in the trellis, at 12 bytes each. A longer utterance keeps a narrower window of states."""
MAX_ITEMS = 2_000_000
MIN_WINDOW = 200
MAX_FRAMES = 2_000_000
RETRY_FACTOR = 5
USUAL_EXCESS = 5.0
"""In a frame that its transcript fits, a path pays less than this above the cheapest of the transcript's senones."""
SAFE_SHARE = 0.6
"""To drop out of the beam, the best path must fit some stretch badly, and a worse path then does too. So the beam is
trusted only if no stretch of the path that was found costs this share of it more than is usual."""


class Aligned(NamedTuple):
    score: float
    beam: float
    frames: NDArray[Any] | None
    """The frame of each item; None when each frame has one."""
    states: NDArray[Any]
    columns: dict[str, NDArray[Any]]

    @property
    def frame_costs(self) -> NDArray[np.float32]:
        costs = self.columns["cost"]
        return costs if self.frames is None else np.bincount(self.frames, costs * self.columns["gamma"]).astype("f4")


class Searchable(Protocol):
    """What the search needs of a graph."""

    @property
    def arcs(self) -> Arcs: ...
    @property
    def senones(self) -> NDArray[np.int32]: ...


def align(
    graph: Searchable, scorer: Scorer, *, beam: float = BEAM, top_n: int = 0, width: int = 0, max_cells: int = 0
) -> Aligned:
    """Viterbi or, with a `width` (the most items that a frame keeps), forward-backward.

    When pruning may have lost the best path it tries again with a wider beam, and last with none.
    """
    from pyjanus.alignment import kernels

    if not beam > 0 or top_n < 0:
        raise JanusError("-beam must be positive, and -topN not negative")
    arcs, costs, frame_n = graph.arcs, scorer.costs, scorer.frame_n
    needed = int(arcs.frames_to_end[arcs.initial].min())
    if frame_n < needed:
        raise UtteranceError(f"its transcript needs at least {needed} frames, but there are only {frame_n}")
    if frame_n > MAX_FRAMES:
        raise UtteranceError(f"it has {frame_n:,} frames; the limit is {MAX_FRAMES:,}")
    senones = np.bincount(graph.senones).nonzero()[0].astype(np.int32)
    column_of = senones.searchsorted(graph.senones)
    window = min(len(graph.senones), max(MIN_WINDOW, (max_cells or MAX_CELLS) // frame_n))
    lows, cells = np.empty(frame_n, np.int32), np.zeros(frame_n + 1, np.int64)
    # Pages of these two that the beam never reaches take no memory.
    alphas, emitted = np.empty(frame_n * window), np.empty(frame_n * window, np.float32)
    trellis, plain_arcs = (lows, cells, alphas, emitted), (*arcs,)
    whole = costs(senones, 0, frame_n) if frame_n <= BLOCK_FRAMES else None
    floors, found = np.empty(frame_n, np.float32), None
    attempts = [(beam, top_n), (beam * RETRY_FACTOR, top_n * RETRY_FACTOR)] if beam < math.inf or top_n else []
    for attempt, (beam, top_n) in enumerate([*attempts, (math.inf, 0)]):
        pruning = float(beam), top_n, window, attempt == len(attempts)
        for first in range(0, frame_n, BLOCK_FRAMES):
            block = costs(senones, first, min(first + BLOCK_FRAMES, frame_n)) if whole is None else whole
            block.min(axis=1, out=floors[first : first + len(block)])
            if not kernels.forward(plain_arcs, block, column_of, first, width > 0, *pruning, trellis):
                break
        else:
            latest = _read_out(plain_arcs, trellis, beam, width)
            if latest.score < (found.score if found else math.inf):
                found = latest
            if found and kernels.worst_stretch(found.frame_costs, floors, USUAL_EXCESS) < SAFE_SHARE * beam:
                break
    if found is None:
        raise UtteranceError(
            f"no path through its transcript has exactly {frame_n} frames; do the states have self-loops?"
        )
    return found


def _read_out(arcs: tuple[Any, ...], trellis: tuple[Any, ...], beam: float, width: int) -> Aligned:
    from pyjanus.alignment import kernels

    lows, _, alphas, emitted = trellis
    frames, columns = None, {}
    if width:
        score, *items = kernels.backward(arcs, trellis, max(1, min(width, MAX_ITEMS // len(lows))))
        frames, states, chosen, columns["beta"], columns["gamma"] = (column[::-1] for column in items)
    else:
        score, states, chosen = kernels.trace_back(arcs, trellis)
    return Aligned(score, beam, frames, states, columns | {"alpha": alphas[chosen], "cost": emitted[chosen]})


def spread_evenly(graph: StateGraph, frame_n: int) -> Aligned:
    """A state for each frame: each word's first variant, and the optional word at both ends if it fits."""
    phones = graph.phone_graph
    ends = (0, 2 * len(phones.transcript))
    first_variants: dict[int, int] = {}
    for index, word in enumerate(phones.words):
        first_variants.setdefault(word.slot, index)
    for optional in (ends, ()) if phones.transcript else (ends,):
        words = {index for slot, index in first_variants.items() if slot % 2 or slot in optional}
        route = [phone for phone, word in enumerate(phones.word_of.tolist()) if word in words]
        bounds = graph.first_state.tolist()
        states = [state for node in graph.nodes_along(route) for state in range(bounds[node], bounds[node + 1])]
        if len(states) <= frame_n:
            return Aligned(0.0, 0.0, None, np.array(states)[np.arange(frame_n) * len(states) // frame_n], {})
    raise UtteranceError(f"its transcript has {len(states)} states, but there are only {frame_n} frames")
