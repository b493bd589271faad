"""The search's inner loops. They allocate nothing: when an array is too small they say so, and can be called again.

A token is the best path to one node of the network with one language-model history. Its score includes `ahead`, the
least that the language model can charge for a word that lies ahead of the node.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.compiled import njit
from pyjanus.decoder.network import FINAL, LAST_PHONE, SAME, WORD_END
from pyjanus.decoder.traces import MERGE

TOKEN = np.dtype([("score", "f8"), ("ahead", "f4"), ("history", "i4"), ("node", "i4"), ("trace", "i4")])
CACHED = np.dtype([("history", "i4"), ("span", "i4"), ("cost", "f4")])
PROGRESS = np.dtype([(name, "i8") for name in ("frame", "side", "tokens", "junctions", "traces", "serial", "work")])
FRONT = np.dtype(
    [(name, "i8") for name in ("first", "junctions", "queued", "next_first", "added", "traces")]
    + [(name, "f8") for name in ("best", "beam", "limit", "last_limit", "next_limit", "word_limit")]
)
"""The frame that is being searched: places in the tokens, and scores. It counts only once the frame is complete."""
SETTINGS = np.dtype(
    [("beams", "f8", 4)]
    + [(name, "f8") for name in ("last_phone_alone_beam", "lattice_beam", "timing_beam", "weight", "penalty")]
    + [("top_n", "i8"), ("max_active", "i8")]
)

CROWDED_SLACK = 1.05

DONE, NEEDS_TOKENS, NEEDS_TRACES = range(3)

# The steps own no array. Counting references to those that they are lent would take as long as the search.
step = njit(error_model="numpy", forceinline=True, _nrt=False)


# numba's cache on disk names these classes. A renamed one breaks it, unless `advance` moves to another line too.
class PackedNetwork(NamedTuple):
    """The network, with each entry's word in the language model, or -1, its further cost, and a number for
    its base spelling, which is 0 for what is not a word.
    """

    first_arc: NDArray
    kinds: NDArray
    arcs: NDArray
    spans: NDArray
    entry_words: NDArray
    entry_costs: NDArray
    entry_spellings: NDArray


class Grammar(NamedTuple):
    """The n-grams, then their entries and costs for look-ahead, and a cache of that."""

    first: NDArray
    word: NDArray
    cost: NDArray
    backoff: NDArray
    suffix: NDArray
    first_ahead: NDArray
    ahead_entry: NDArray
    ahead_cost: NDArray
    cache: NDArray


class Work(NamedTuple):
    progress: NDArray
    front: NDArray
    settings: NDArray
    tokens: NDArray
    """Two halves, for this frame and the next. Junctions, which take no time, queue behind this frame's tokens."""
    table: NDArray
    """Finds a token by history and node. Entries older than the progress's `serial` count as empty."""
    scores: NDArray
    owners: NDArray
    places: NDArray
    traces: NDArray


@njit(error_model="numpy", nogil=True, _nrt=False)
def advance(costs: NDArray, first_frame: int, network: PackedNetwork, grammar: Grammar, work: Work) -> int:
    """Move the tokens through the rows of `costs`, which are frames by senones."""
    state, front = work.progress[0], work.front[0]
    while state.frame < first_frame + len(costs):
        acoustic = costs[state.frame - first_frame]
        _begin_frame(work)
        _set_limits(acoustic, network, work)
        i = front.first
        while i < front.queued:
            if i == front.junctions:
                _limit_word_ends(network, work)
            if _survives(work.tokens[i], network, work):
                status = _expand(i, acoustic, network, grammar, work)
                if status != DONE:
                    return status
            i += 1
        state.junctions, state.traces = front.queued - front.junctions, front.traces
        if front.added == front.next_first:
            break
        state.frame, state.side, state.tokens = state.frame + 1, 1 - state.side, front.added - front.next_first
        state.work += state.tokens
    return DONE


@step
def _begin_frame(work: Work) -> None:
    state, front, half = work.progress[0], work.front[0], len(work.tokens) // 2
    front.first = state.side * half
    front.junctions = front.queued = front.first + state.tokens
    front.next_first = front.added = half - front.first
    front.traces = state.traces
    state.serial += len(work.tokens)


@step
def _set_limits(acoustic: NDArray, network: PackedNetwork, work: Work) -> None:
    """Find the scores above which this frame's tokens are dropped, and the next frame's are not made."""
    front, setting, tokens = work.front[0], work.settings[0], work.tokens
    best = best_last = np.inf
    leader, count = front.first, front.junctions - front.first
    for i in range(front.first, front.junctions):
        score = work.scores[i - front.first] = tokens[i].score
        if score < best:
            best, leader = score, i
        best_last = min(best_last, score if network.kinds[tokens[i].node] == LAST_PHONE else np.inf)
    front.best, front.beam, front.limit = best, setting.beams[0], best + setting.beams[0]
    if count > setting.max_active > 0:
        front.limit = min(front.limit, _ranked(work.scores, count, setting.max_active))
        # The next frame will be about as crowded, so little that lies past this limit is worth making.
        front.beam = min(front.beam, CROWDED_SLACK * (front.limit - best) + 1)
    front.last_limit = min(front.limit, best_last + setting.last_phone_alone_beam)
    # A tight limit for the next frame from the outset saves making tokens that would only be pruned.
    front.next_limit = front.word_limit = np.inf
    for a in range(network.first_arc[tokens[leader].node], network.first_arc[tokens[leader].node + 1]):
        arc = network.arcs[a]
        if arc.senone >= 0 and arc.span == SAME:
            front.next_limit = min(front.next_limit, best + arc.cost + acoustic[arc.senone] + front.beam)


@step
def _limit_word_ends(network: PackedNetwork, work: Work) -> None:
    """Let only the best `top_n` histories go on from a word's end. Each one's score is left in `scores`' upper half."""
    front, top_n, tokens = work.front[0], work.settings[0].top_n, work.tokens
    scores, owners, places, ends = work.scores, work.owners, work.places, 0
    if front.queued - front.junctions <= top_n or not top_n:
        return
    for j in range(front.junctions, front.queued):
        if network.kinds[tokens[j].node] == WORD_END:
            place = places[tokens[j].history]
            if place >= ends or owners[place] != tokens[j].history:
                place = places[tokens[j].history] = ends
                owners[place], scores[place] = tokens[j].history, np.inf
                ends += 1
            scores[place] = min(scores[place], tokens[j].score - tokens[j].ahead)
    if ends > top_n:
        for j in range(ends):
            scores[len(owners) + j] = scores[j]
        front.word_limit = _ranked(scores, ends, top_n)


@step
def _survives(token: Any, network: PackedNetwork, work: Work) -> bool:
    front, kind = work.front[0], network.kinds[token.node]
    if token.score > (front.last_limit if kind == LAST_PHONE else front.limit):
        return False
    if kind == WORD_END and front.word_limit < np.inf:
        return work.scores[len(work.owners) + work.places[token.history]] <= front.word_limit
    return True


@step
def _expand(i: int, acoustic: NDArray, network: PackedNetwork, grammar: Grammar, work: Work) -> int:
    """Pass token i along each of its node's arcs."""
    front, setting, token = work.front[0], work.settings[0], work.tokens[i]
    trace = token.trace
    if front.traces + 1 + 2 * (network.first_arc[token.node + 1] - network.first_arc[token.node]) > len(work.traces):
        return NEEDS_TRACES
    if network.kinds[token.node] == WORD_END:
        trace = _add_trace(trace, ~work.progress[0].frame, token.score - token.ahead, work)
    for a in range(network.first_arc[token.node], network.first_arc[token.node + 1]):
        arc = network.arcs[a]
        score, ahead, history, cost = token.score + arc.cost, token.ahead, token.history, 0.0
        emits = arc.senone >= 0
        emission = acoustic[arc.senone] if emits else np.float32(0)
        if emits and not score + emission < front.next_limit:
            continue
        if arc.entry >= 0:
            score += network.entry_costs[arc.entry]
            if score == np.inf:
                continue
            word = network.entry_words[arc.entry]
            if word >= 0:
                cost, history = _predict(history, word, arc.target == FINAL, grammar)
                score += setting.weight * cost
        if arc.span != SAME:
            ahead = np.float32(0)
            if arc.span:
                ahead = np.float32(setting.weight * _least_ahead(history, arc.span, network, grammar) + setting.penalty)
            score += np.float64(ahead) - np.float64(token.ahead)
        if arc.beam and score > min(front.limit, front.best + setting.beams[arc.beam]):
            continue
        if emits:
            score += emission
            if not score < front.next_limit:
                continue
            front.next_limit = min(front.next_limit, score + front.beam)
        j = _place_for(history, arc.target, score, emits, i, work)
        if j < 0:
            return NEEDS_TOKENS
        rival = work.tokens[j]
        worse = score - rival.score
        if worse >= setting.lattice_beam:
            continue
        arrival = trace if arc.entry < 0 else _add_entry(trace, arc.entry, cost, network, work)
        if worse < 0:
            rival.trace = _merged(arrival, rival.trace, -worse, work)
            rival.score, rival.ahead, rival.history, rival.node = score, ahead, history, arc.target
        else:
            rival.trace = _merged(rival.trace, arrival, worse, work)
    return DONE


@step
def _predict(history: int, word: int, is_last: bool, grammar: Grammar) -> tuple[float, int]:
    """The cost of a word after a history, and the history that it leaves."""
    first, backoff, suffix, cost = grammar.first, grammar.backoff, grammar.suffix, 0.0
    while True:
        found = _search(grammar.word, first[history], first[history + 1], word)
        if found < first[history + 1] and grammar.word[found] == word:
            break
        cost += backoff[history]
        history = suffix[history]
    cost += grammar.cost[found]
    history = 0 if is_last else found if found < len(backoff) else suffix[found]
    # A history that nothing continues must back off. Doing so now lets more paths merge.
    while history and first[history] == first[history + 1]:
        cost += backoff[history]
        history = suffix[history]
    return cost, history


@step
def _place_for(history: int, node: int, score: float, emits: bool, current: int, work: Work) -> int:
    """The token for the same node and history, or else a new one with an infinite score; -1 when there is no room.

    It is too late to change a junction that has been expanded, so a path that still matters there gets a new one.
    """
    front, tokens, table, serial = work.front[0], work.tokens, work.table, work.progress[0].serial
    slot = _slot(history, node) & (len(table) - 1)
    j = table[slot] - serial
    while j >= 0 and (tokens[j].node != node or tokens[j].history != history):
        slot = (slot + 1) & (len(table) - 1)
        j = table[slot] - serial
    if j < 0 or (not emits and j <= current and score < tokens[j].score + work.settings[0].lattice_beam):
        j = front.added if emits else front.queued
        if j == (front.next_first if emits else front.first) + len(work.owners):
            return -1
        front.added, front.queued = front.added + emits, front.queued + (not emits)
        table[slot], tokens[j].score = serial + j, np.inf
    return j


@step
def _add_trace(previous: int, mark: int, cost: float, work: Work) -> int:
    front = work.front[0]
    trace = work.traces[front.traces]
    trace.previous, trace.mark, trace.other, trace.cost = previous, mark, 0, cost
    trace.words = work.traces[previous].words
    front.traces += 1
    return front.traces - 1


@step
def _add_entry(previous: int, entry: int, cost: float, network: PackedNetwork, work: Work) -> int:
    added = _add_trace(previous, entry, cost, work)
    if network.entry_spellings[entry]:
        work.traces[added].words = (work.traces[added].words + network.entry_spellings[entry]) * 0x2545F491 >> 13
    return added


@step
def _merged(winner: int, loser: int, worse: float, work: Work) -> int:
    """The trace of two paths that have met. Most losers only time the winner's words otherwise, and are forgotten."""
    setting = work.settings[0]
    if worse >= setting.lattice_beam or winner == loser:
        return winner
    if worse >= setting.timing_beam and work.traces[winner].words == work.traces[loser].words:
        return winner
    added = _add_trace(winner, MERGE, worse, work)
    work.traces[added].other = loser
    return added


@step
def _least_ahead(history: int, span: int, network: PackedNetwork, grammar: Grammar) -> float:
    cached = grammar.cache[_slot(history, span) & (len(grammar.cache) - 1)]
    if cached.history != history or cached.span != span:
        _look_ahead(history, span, network.spans, grammar)
    return cached.cost


@njit(error_model="numpy", _nrt=False)
def _look_ahead(history: int, span: int, spans: NDArray, grammar: Grammar) -> None:
    """Put in the cache the least cost of an entry of the span after the history, found by way of its suffixes.

    Shorter histories are shared by many, so they are done first and cached too.
    """
    backoff, suffix, first_ahead, ahead_entry, ahead_cost, cache = grammar[3:]
    done, least = -1, np.float32(np.inf)
    while done != history:
        current = history
        while True:
            cached = cache[_slot(current, span) & (len(cache) - 1)]
            known = cached.history == current and cached.span == span
            if known or not current or suffix[current] == done:
                break
            current = suffix[current]
        if known:
            least = cached.cost
        else:
            least += backoff[current]
            end = first_ahead[current + 1]
            k = _search(ahead_entry, first_ahead[current], end, spans[span, 0])
            while k < end and ahead_entry[k] < spans[span, 1]:
                least = min(least, ahead_cost[k])
                k += 1
            cached.history, cached.span, cached.cost = current, span, least
        done = current


@njit()
def _slot(history: int, node: int) -> int:
    """Neighbouring nodes are used together, so they get neighbouring slots."""
    return ((history * 0x9E3779B1 + (node >> 3) * 0x85EBCA77) >> 12) + (node & 7)


@njit()
def _search(values: NDArray, low: int, high: int, wanted: int) -> int:
    """The first place from `low` up to `high` whose value is not less than the wanted one."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@njit()
def _ranked(values: NDArray, count: int, rank: int) -> float:
    """The rank-th least of the first `count` values, which are reordered. np.partition is slow to compile."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[rank - 1], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank - 1:
            low = i
        if i > rank - 1:
            high = j
    return values[rank - 1]
