"""What a search remembers of its paths, and the lattice links that are read from that.

A trace points to the one before it. Its mark is an entry that was recognised, or ~frame where a word ended before that
frame, or MERGE where a worse path, `other`, met this one in a state and so shares its future. Its cost is, in that
order, the language model's for the entry, the path's so far, or by how much the other path was worse.
"""

import numpy as np
from numpy.typing import NDArray

from pyjanus.compiled import njit
from pyjanus.decoder.lattice import LINK

TRACE = np.dtype([("previous", "i4"), ("mark", "i4"), ("other", "i4"), ("words", "u4"), ("cost", "f8")])
"""`words` is a hash of the path's words, without its fillers."""
MERGE = -(2**31)

kernel = njit(nogil=True, error_model="numpy")


def pruned(traces: NDArray, living: NDArray, beam: float) -> tuple[NDArray, NDArray, NDArray]:
    """Move to the front the traces of the paths within `beam` of a living one.

    Return those, how much worse than a living path each is, and the new places of the old traces.
    """
    excess, numbers = np.full(len(traces), np.inf), np.zeros(len(traces), np.int32)
    excess[living] = 0
    count = _prune(traces, excess, beam, numbers)
    return traces[:count], excess[:count], numbers


@kernel
def _prune(traces: NDArray, excess: NDArray, beam: float, numbers: NDArray) -> int:
    excess[0] = 0
    for k in range(len(traces) - 1, 0, -1):
        if excess[k] < np.inf:
            trace = traces[k]
            excess[trace.previous] = min(excess[trace.previous], excess[k])
            if trace.mark == MERGE and excess[k] + trace.cost <= beam:
                excess[trace.other] = min(excess[trace.other], excess[k] + trace.cost)
    count = 0
    for k in range(len(traces)):
        if excess[k] < np.inf:
            trace = traces[k]
            if trace.mark == MERGE and excess[k] + trace.cost > beam:
                numbers[k] = numbers[trace.previous]
            else:
                numbers[k], excess[count] = count, excess[k]
                trace.previous, trace.other = numbers[trace.previous], numbers[trace.other]
                traces[count] = trace
                count += 1
    return count


@kernel
def word_links(traces: NDArray, excess: NDArray, beam: float, radix: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the frame of each node, the links with entries as labels and no acoustic costs, and their whole costs.

    The last trace ends the utterance. A word is recognised before it ends, with wide contexts even before earlier ones
    end, so a node is a word end together with the entries that are pending there: the digits, less one, of a number.
    """
    frames, links = [0], [(0, 0, 0, 0.0, 0.0)][:0]
    # For each trace, the ways to it from a node: (node, pending, excess, score at the node, language model's cost).
    ways, first = [(0, 0, 0.0, 0.0, 0.0)], np.zeros(len(traces) + 1, np.int64)
    first[1] = 1
    for k in range(1, len(traces)):
        trace, last = traces[k], k == len(traces) - 1
        for w in range(first[trace.previous], first[trace.previous + 1]):
            node, pending, worse, began, lm = ways[w]
            if excess[k] + worse > beam:
                continue
            if trace.mark >= 0:
                digit = 1
                while digit <= pending:
                    digit *= radix
                ways.append((node, pending + digit * (trace.mark + 1), worse, began, lm + trace.cost))
            elif trace.mark == MERGE or not (pending or last):  # the sentence's end is recognised after its sound
                ways.append(ways[w])
            else:
                rest, j = 0 if last else pending // radix, first[k]
                while j < len(ways) and ways[j][1] != rest:
                    j += 1
                if j == len(ways):
                    ways.append((len(frames), rest, 0.0, trace.cost, 0.0))
                    frames.append(-1 - trace.mark)
                links.append((node, ways[j][0], pending % radix - 1, trace.cost + worse - began, lm))
        if trace.mark == MERGE:
            stop = len(ways)
            for w in range(first[trace.other], first[trace.other + 1]):
                node, pending, worse, began, lm = ways[w]
                worse += trace.cost
                if excess[k] + worse <= beam:
                    j = first[k]
                    while j < stop and (ways[j][0] != node or ways[j][1] != pending):
                        j += 1
                    if j == stop:
                        ways.append((node, pending, worse, began, lm))
                    elif worse < ways[j][2]:
                        ways[j] = (node, pending, worse, began, lm)
        first[k + 1] = len(ways)
    table, costs = np.zeros(len(links), LINK), np.empty(len(links))
    for k in range(len(links)):
        link = table[k]
        link.source, link.target, link.label, costs[k], link.lm = links[k]
    return np.array(frames, np.int32), table, costs
