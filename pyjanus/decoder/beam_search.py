"""A beam search over a network with an n-gram model. It sees only a matrix of senone costs."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.decoder import kernels
from pyjanus.decoder.lexical_tree import Role
from pyjanus.decoder.network import FINAL, Network
from pyjanus.decoder.pruning import Pruning
from pyjanus.decoder.traces import MERGE, TRACE, pruned
from pyjanus.language.ngrams import Costs, Ints, NGrams
from pyjanus.matrices.dtypes import Floats

FIRST_TOKENS = 1 << 11
FIRST_TRACES = 1 << 16
MAX_CACHED = 1 << 21


class Result(NamedTuple):
    score: float
    entries: list[int]
    ends: list[int]
    """The frame after each entry's last."""
    complete: bool
    """Whether the path reached the end of the sentence. If none did, this is the best of the others."""
    mean_active: float
    traces: NDArray[Any]
    """Those of the paths within the lattice's beam, which all end in the last."""
    excess: Floats
    """For each trace, how much more than the best path the best through it costs."""


class BeamSearch:
    """Threads can share one: each run borrows arrays of its own."""

    def __init__(self, network: Network, model: NGrams, words: Ints, shared: NDArray[np.bool_], history: int) -> None:
        """`words` has the model's word for each entry, or -1. `shared` marks entries that stand in for <unk>."""
        self.network, self.model, self.words, self.history = network, model, words, history
        self.ahead = _continuations(model, words, shared)
        spellings = ["", *(entry.word if entry.role == Role.WORD else "" for entry in network.entries)]
        self.spellings = np.unique(np.array(spellings, object), return_inverse=True)[1][1:].astype(np.int32)
        self.idle: list[_Runner] = []

    def run(
        self,
        blocks: Iterable[Costs],
        entry_costs: Floats,
        weight: float,
        penalty: float,
        pruning: Pruning,
        partial: Callable[[Result], None] | None = None,
    ) -> Result:
        """Search blocks of frames by senones. `penalty` is the part of `entry_costs` that all real words share.

        `partial` is given the best path so far after each block.
        """
        try:
            runner = self.idle.pop()
        except IndexError:
            runner = _Runner(self)
        runner.begin(self, entry_costs)
        runner.set(pruning, weight, penalty)
        frame_n = senone_n = 0
        for block in blocks:
            runner.advance(block, frame_n)
            frame_n, senone_n = frame_n + len(block), block.shape[1]
            if partial:
                partial(runner.result(frame_n, ended=False))
        # A frame that no state can take leaves only the paths that end here, and none of those is pruned.
        runner.set(Pruning((np.inf,) * 4, np.inf, 0, 0, pruning.lattice_beam, pruning.timing_beam), weight, penalty)
        runner.advance(np.full((1, senone_n), np.inf, np.float32), frame_n)
        result = runner.result(frame_n, ended=True)
        self.idle.append(runner)
        return result


class _Runner:
    """The arrays that one run at a time works in. They grow as needed."""

    def __init__(self, search: BeamSearch) -> None:
        model = search.model
        pairs = len(model.backoff) * len(search.network.spans)
        cache = np.zeros(min(MAX_CACHED, 2 << pairs.bit_length()), kernels.CACHED)
        self.grammar = kernels.Grammar(
            model.first, model.word, model.cost, model.backoff, model.suffix, *search.ahead, cache
        )
        self.places = np.zeros(len(model.backoff), np.int32)
        self.progress = np.zeros(1, kernels.PROGRESS)
        self.settings = np.zeros(1, kernels.SETTINGS)
        self.traces = np.zeros(FIRST_TRACES, TRACE)
        self._reserve_tokens(FIRST_TOKENS)

    def begin(self, search: BeamSearch, entry_costs: Floats) -> None:
        network = search.network
        self.packed = kernels.PackedNetwork(
            network.first_arc, network.kinds, network.arcs, network.spans, search.words, entry_costs, search.spellings
        )
        self.progress[0] = (0, 0, 1, 0, 1, self.progress["serial"][0], 0)
        self.tokens[0] = (0, 0, search.history, network.start, 0)

    def set(self, pruning: Pruning, weight: float, penalty: float) -> None:
        beams = pruning.beams, pruning.last_phone_alone_beam, pruning.lattice_beam, pruning.timing_beam
        self.settings[0] = (*beams, weight, penalty, pruning.top_n, pruning.max_active)

    def advance(self, costs: Costs, first_frame: int) -> None:
        if self.progress["frame"][0] < first_frame:  # every path has died
            return
        costs = np.ascontiguousarray(costs, np.float32)
        while status := kernels.advance(costs, first_frame, self.packed, self.grammar, self._work()):
            if status == kernels.NEEDS_TRACES:
                self._collect_traces()
            else:
                active = self._active()
                self._reserve_tokens(len(self.tokens))
                self.tokens[: len(active)] = active
                self.progress["side"] = 0

    def result(self, frame_n: int, ended: bool) -> Result:
        state = self.progress[0]
        active = self._active(state["junctions"])
        finished = active[active["node"] == FINAL] if ended and state["frame"] == frame_n else active[:0]
        candidates = finished if len(finished) else active[: state["tokens"]]
        best, *others = candidates[candidates["score"].argsort()[: len(finished) or 1]]
        score, count = float(best["score"] - best["ahead"]), int(state["traces"])
        closing = [(MERGE, other["trace"], other["score"] - best["score"]) for other in others] + [(~frame_n, 0, score)]
        traces = np.empty(count + len(closing), TRACE)
        traces[:count] = self.traces[:count]
        for k, (mark, other, cost) in enumerate(closing):
            traces[count + k] = (count + k - 1 if k else best["trace"], mark, other, 0, cost)
        kept, excess, _ = pruned(traces, np.array([len(traces) - 1]), self.settings["lattice_beam"][0])
        marks, previous, trace = [], kept["previous"], len(kept) - 1
        while trace:
            marks.append(trace)
            trace = previous[trace]
        marks = kept["mark"][marks[::-1]].tolist()
        entries = [mark for mark in marks if mark >= 0]
        # A word is recognised before it ends, so on an unfinished path the last ones may have no end.
        ends = [~mark for mark in marks if MERGE < mark < 0] + [frame_n] * len(entries)
        mean_active = float(state["work"] / max(frame_n, 1))
        return Result(
            score, entries, ends[: len(entries)], bool(len(finished)), mean_active, kept.copy(), excess.copy()
        )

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
        active, count = self._active(), self.progress["traces"][0]
        kept, _, numbers = pruned(self.traces[:count], active["trace"], self.settings["lattice_beam"][0])
        active["trace"] = numbers[active["trace"]]
        if count - len(kept) < len(self.traces) // 2:
            self.traces = np.zeros(2 * len(self.traces), TRACE)
            self.traces[: len(kept)] = kept
        self.progress["traces"] = len(kept)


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
