"""The search's inner loops. They allocate nothing: when an array is too small they say so, and can be called again.

A token is the best path to one node of the network with one language-model history. Its score includes `ahead`, the
least that the language model can charge for a word that lies ahead of the node.
"""

import numpy as np
from numpy.typing import NDArray

from pyjanus.compiled import njit
from pyjanus.decoder.network import FINAL, LAST_PHONE, SAME, WORD_END

TOKEN = np.dtype([("score", "f8"), ("ahead", "f4"), ("history", "i4"), ("node", "i4"), ("trace", "i4")])
CACHED = np.dtype([("history", "i4"), ("span", "i4"), ("cost", "f4")])
PROGRESS = np.dtype([(name, "i8") for name in ("frame", "side", "tokens", "junctions", "traces", "serial", "work")])
SETTINGS = np.dtype(
    [("beams", "f8", 4)]
    + [(name, "f8") for name in ("last_phone_alone_beam", "weight", "penalty")]
    + [("top_n", "i8"), ("max_active", "i8")]
)

CROWDED_SLACK = 1.05

DONE, NEEDS_TOKENS, NEEDS_TRACES = range(3)


@njit(error_model="numpy")
def advance(
    costs: NDArray,
    first_frame: int,
    progress: NDArray,
    settings: NDArray,
    first_arc: NDArray,
    kinds: NDArray,
    arcs: NDArray,
    spans: NDArray,
    entry_words: NDArray,
    entry_costs: NDArray,
    first: NDArray,
    word: NDArray,
    cost: NDArray,
    backoff: NDArray,
    suffix: NDArray,
    first_ahead: NDArray,
    ahead_entry: NDArray,
    ahead_cost: NDArray,
    cache: NDArray,
    places: NDArray,
    tokens: NDArray,
    table: NDArray,
    scores: NDArray,
    owners: NDArray,
    traces: NDArray,
) -> int:
    """Move the tokens through the rows of `costs`, which are frames by senones.

    `tokens` has two halves, for this frame and the next. Junctions, which take no time, are queued behind this
    frame's tokens. `table` finds a token by history and node; entries older than `serial` count as empty.
    A trace is (the trace before, a mark): the mark is an entry, or ~frame where a word has ended before that frame.
    """
    state, setting = progress[0], settings[0]
    beams, weight = setting.beams, setting.weight
    half, mask, cache_mask = len(tokens) // 2, len(table) - 1, len(cache) - 1
    while state.frame < first_frame + len(costs):
        row = state.frame - first_frame
        base = state.side * half
        next_base = half - base
        junction_base = queued = base + state.tokens
        added, trace_n = next_base, state.traces
        state.serial += len(tokens)
        serial = state.serial

        best = best_last = np.inf
        leader = base
        for i in range(base, junction_base):
            score = scores[i - base] = tokens[i].score
            if score < best:
                best, leader = score, i
            best_last = min(best_last, score if kinds[tokens[i].node] == LAST_PHONE else np.inf)
        beam = beams[0]
        limit = best + beam
        if state.tokens > setting.max_active:
            limit = min(limit, _ranked(scores, state.tokens, setting.max_active))
            # The next frame will be about as crowded, so little that lies past this limit is worth making.
            beam = min(beam, CROWDED_SLACK * (limit - best) + 1)
        last_limit = min(limit, best_last + setting.last_phone_alone_beam)
        # A tight limit for the next frame from the outset saves making tokens that would only be pruned.
        next_limit = np.inf
        for a in range(first_arc[tokens[leader].node], first_arc[tokens[leader].node + 1]):
            if arcs[a].senone >= 0 and arcs[a].span == SAME:
                next_limit = min(next_limit, best + arcs[a].cost + costs[row, arcs[a].senone] + beam)
        word_limit, ends = np.inf, 0

        i = base - 1
        while i + 1 < queued:
            i += 1
            if i == junction_base and queued - i > setting.top_n:
                for j in range(i, queued):
                    if kinds[tokens[j].node] == WORD_END:
                        place = places[tokens[j].history]
                        if place >= ends or owners[place] != tokens[j].history:
                            place = places[tokens[j].history] = ends
                            owners[place], scores[place] = tokens[j].history, np.inf
                            ends += 1
                        scores[place] = min(scores[place], tokens[j].score - tokens[j].ahead)
                if ends > setting.top_n:
                    for j in range(ends):
                        scores[half + j] = scores[j]
                    word_limit = _ranked(scores, ends, setting.top_n)
            token = tokens[i]
            kind = kinds[token.node]
            if token.score > (last_limit if kind == LAST_PHONE else limit):
                continue
            trace = token.trace
            if kind == WORD_END:
                if word_limit < np.inf and scores[half + places[token.history]] > word_limit:
                    continue
                if trace_n == len(traces):
                    return NEEDS_TRACES
                traces[trace_n, 0], traces[trace_n, 1] = trace, ~state.frame
                trace = trace_n
                trace_n += 1

            for a in range(first_arc[token.node], first_arc[token.node + 1]):
                arc = arcs[a]
                score, ahead, history = token.score + arc.cost, token.ahead, token.history
                emits = arc.senone >= 0
                acoustic = costs[row, arc.senone] if emits else np.float32(0)
                if emits and not score + acoustic < next_limit:
                    continue
                if arc.entry >= 0:
                    score += entry_costs[arc.entry]
                    wanted = entry_words[arc.entry]
                    if wanted >= 0:
                        while True:
                            found = _search(word, first[history], first[history + 1], wanted)
                            if found < first[history + 1] and word[found] == wanted:
                                break
                            score += weight * backoff[history]
                            history = suffix[history]
                        score += weight * cost[found]
                        history = 0 if arc.target == FINAL else found if found < len(backoff) else suffix[found]
                        # A history that nothing continues must back off. Doing so now lets more paths merge.
                        while history and first[history] == first[history + 1]:
                            score += weight * backoff[history]
                            history = suffix[history]
                if arc.span != SAME:
                    ahead = np.float32(0)
                    if arc.span:
                        cached = cache[_slot(history, arc.span) & cache_mask]
                        if cached.history != history or cached.span != arc.span:
                            _look_ahead(
                                history, arc.span, spans, backoff, suffix, first_ahead, ahead_entry, ahead_cost, cache
                            )
                        ahead = np.float32(weight * cached.cost + setting.penalty)
                    score += np.float64(ahead) - np.float64(token.ahead)
                if arc.beam and score > min(limit, best + beams[arc.beam]):
                    continue
                if emits:
                    score += acoustic
                    if not score < next_limit:
                        continue
                    next_limit = min(next_limit, score + beam)

                slot = _slot(history, arc.target) & mask
                j = table[slot] - serial
                while j >= 0 and (tokens[j].node != arc.target or tokens[j].history != history):
                    slot = (slot + 1) & mask
                    j = table[slot] - serial
                if j >= 0 and tokens[j].score <= score:
                    continue
                if j < 0 or (not emits and j <= i):
                    j = added if emits else queued
                    if j == (next_base if emits else base) + half:
                        return NEEDS_TOKENS
                    added, queued = added + emits, queued + (not emits)
                    table[slot] = serial + j
                new = tokens[j]
                new.score, new.ahead, new.history, new.node, new.trace = score, ahead, history, arc.target, trace
                if arc.entry >= 0:
                    if trace_n == len(traces):
                        return NEEDS_TRACES
                    traces[trace_n, 0], traces[trace_n, 1] = trace, arc.entry
                    new.trace = trace_n
                    trace_n += 1

        state.junctions, state.traces = queued - junction_base, trace_n
        if added == next_base:
            break
        state.frame, state.side, state.tokens = state.frame + 1, 1 - state.side, added - next_base
        state.work += state.tokens
    return DONE


@njit(error_model="numpy")
def _look_ahead(
    history: int,
    span: int,
    spans: NDArray,
    backoff: NDArray,
    suffix: NDArray,
    first_ahead: NDArray,
    ahead_entry: NDArray,
    ahead_cost: NDArray,
    cache: NDArray,
) -> None:
    """Put in the cache the least cost of an entry of the span after the history, found by way of its suffixes.

    Shorter histories are shared by many, so they are done first and cached too.
    """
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


@njit()
def mark_live(previous: NDArray, live: NDArray) -> None:
    """Extend `live` to every trace that a live one comes from."""
    for trace in range(len(live) - 1, 0, -1):
        if live[trace]:
            live[previous[trace]] = True
