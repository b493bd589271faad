"""A beam search over a network with an n-gram model. It sees only a matrix of senone costs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.decoder import kernels
from pyjanus.decoder.network import FINAL, Network
from pyjanus.language.ngrams import Costs, Ints, NGrams

FIRST_TOKENS = 1 << 11
FIRST_TRACES = 1 << 16
MAX_CACHED = 1 << 21


class Pruning(NamedTuple):
    beams: tuple[float, float, float, float]
    """For states, phones, last phones and word ends."""
    last_phone_alone_beam: float
    top_n: int
    max_active: int


class Result(NamedTuple):
    score: float
    entries: list[int]
    ends: list[int]
    """The frame after each entry's last."""
    complete: bool
    """Whether the path reached the end of the sentence. If none did, this is the best of the others."""
    mean_active: float


class BeamSearch:
    def __init__(self, network: Network, model: NGrams, words: Ints, shared: NDArray[np.bool_], history: int) -> None:
        """`words` has the model's word for each entry, or -1. `shared` marks entries that stand in for <unk>."""
        self.network, self.model, self.words, self.history = network, model, words, history
        self.ahead = _continuations(model, words, shared)
        self.places = np.zeros(len(model.backoff), np.int32)
        pairs = len(model.backoff) * len(network.spans)
        self.cache = np.zeros(min(MAX_CACHED, 2 << pairs.bit_length()), kernels.CACHED)
        self.progress = np.zeros(1, kernels.PROGRESS)
        self.settings = np.zeros(1, kernels.SETTINGS)
        self.traces = np.zeros((FIRST_TRACES, 2), np.int32)
        self._reserve_tokens(FIRST_TOKENS)

    def run(
        self, blocks: Iterable[Costs], entry_costs: NDArray[np.float64], weight: float, penalty: float, pruning: Pruning
    ) -> Result:
        """Search blocks of frames by senones. `penalty` is the part of `entry_costs` that all real words share."""
        state = self.progress[0]
        self.progress[0] = (0, 0, 1, 0, 1, state["serial"], 0)
        self.tokens[0] = (0, 0, self.history, self.network.start, 0)
        self.settings[0] = (pruning.beams, pruning.last_phone_alone_beam, weight, penalty, *pruning[2:])
        frame_n = senone_n = 0
        for block in blocks:
            if state["frame"] == frame_n:
                self._advance(block, entry_costs)
            frame_n, senone_n = frame_n + len(block), block.shape[1]
        if frame_n and state["frame"] == frame_n:
            # A frame that no state can take leaves only the paths that end here, and none of those is pruned.
            self.settings[0] = ((np.inf,) * 4, np.inf, weight, penalty, 2**62, 2**62)
            self._advance(np.full((1, senone_n), np.inf, np.float32), entry_costs)
        return self._result(frame_n)

    def _advance(self, costs: Costs, entry_costs: NDArray[np.float64]) -> None:
        network, model, first_frame = self.network, self.model, int(self.progress["frame"][0])
        lexicon = kernels.Lexicon(
            network.first_arc, network.kinds, network.arcs, network.spans, self.words, entry_costs
        )
        grammar = kernels.Grammar(
            model.first, model.word, model.cost, model.backoff, model.suffix, *self.ahead, self.cache
        )
        costs = np.ascontiguousarray(costs, np.float32)
        while status := kernels.advance(costs, first_frame, lexicon, grammar, self._work()):
            if status == kernels.NEEDS_TRACES:
                self._collect_traces()
            else:
                active = self._active()
                self._reserve_tokens(len(self.tokens))
                self.tokens[: len(active)] = active
                self.progress["side"] = 0

    def _work(self) -> kernels.Work:
        state = self.progress, np.zeros(1, kernels.FRONT), self.settings
        return kernels.Work(*state, self.tokens, self.table, self.scores, self.owners, self.places, self.traces)

    def _active(self, junctions: int = 0) -> NDArray[Any]:
        state = self.progress[0]
        return self.tokens[state["side"] * len(self.tokens) // 2 :][: state["tokens"] + junctions]

    def _reserve_tokens(self, count: int) -> None:
        self.tokens = np.zeros(2 * count, kernels.TOKEN)
        self.table = np.zeros(4 * count, np.int64)
        self.scores = np.zeros(2 * count)
        self.owners = np.zeros(count, np.int32)

    def _collect_traces(self) -> None:
        """Keep only the traces of living tokens, so that memory does not grow with the length of the utterance."""
        active, traces = self._active(), self.traces[: self.progress["traces"][0]]
        live = np.zeros(len(traces), bool)
        live[0] = live[active["trace"]] = True
        kernels.mark_live(traces[:, 0], live)
        numbers = np.cumsum(live) - 1
        kept = traces[live]
        kept[:, 0] = numbers[kept[:, 0]]
        active["trace"] = numbers[active["trace"]]
        if len(traces) - len(kept) < len(self.traces) // 2:
            self.traces = np.zeros((2 * len(self.traces), 2), np.int32)
        self.traces[: len(kept)] = kept
        self.progress["traces"] = len(kept)

    def _result(self, frame_n: int) -> Result:
        state = self.progress[0]
        active = self._active(state["junctions"])
        finished = active[active["node"] == FINAL] if state["frame"] == frame_n else active[:0]
        candidates = finished if len(finished) else active[: state["tokens"]]
        best = candidates[candidates["score"].argmin()]
        marks, trace = [], best["trace"]
        while trace:
            trace, mark = self.traces[trace].tolist()
            marks.append(mark)
        entries = [mark for mark in reversed(marks) if mark >= 0]
        # A word is recognised before it ends, so on an unfinished path the last ones may have no end.
        ends = [~mark for mark in reversed(marks) if mark < 0] + [frame_n] * len(entries)
        score, mean_active = float(best["score"] - best["ahead"]), float(state["work"] / max(frame_n, 1))
        return Result(score, entries, ends[: len(entries)], bool(len(finished)), mean_active)


def _continuations(model: NGrams, words: Ints, shared: NDArray[np.bool_]) -> tuple[Ints, Ints, Costs]:
    """For look-ahead: where each history's n-grams start, and their entries and costs, in the order of the entries.

    The many entries that can stand in for <unk> appear only among the unigrams.
    """
    known = np.flatnonzero(words >= 0)
    entries, costs = [known.astype(np.int32)], [model.cost[1 + words[known]]]
    sizes = [np.array([0, len(known)])]
    known = known[~shared[known]]
    by_word = known[np.argsort(words[known])]
    counts = np.bincount(words[known], minlength=len(model.words))
    starts = np.cumsum(counts) - counts
    # About a million n-grams at a time, to keep the temporary arrays small.
    cuts = np.searchsorted(model.first, np.arange(model.first[1], model.first[-1], 1 << 20))
    cuts = np.unique([1, *cuts.clip(1), len(model.backoff)])
    for low, high in zip(cuts, cuts[1:], strict=False):
        nodes = np.arange(model.first[low], model.first[high])
        copies = counts[model.word[nodes]]
        histories = np.repeat(np.arange(high - low), np.diff(model.first[low : high + 1])).repeat(copies)
        places = (starts[model.word[nodes]] - np.cumsum(copies) + copies).repeat(copies) + np.arange(len(histories))
        order = np.argsort(histories * len(words) + by_word[places])
        entries.append(by_word[places[order]].astype(np.int32))
        costs.append(model.cost[nodes].repeat(copies)[order])
        sizes.append(np.bincount(histories, minlength=high - low))
    return np.cumsum(np.concatenate(sizes)).astype(np.int32), np.concatenate(entries), np.concatenate(costs)
