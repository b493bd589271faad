"""Binary labels. They name words, phones and states rather than senones, so that they outlive a tree."""

import zlib
from itertools import count
from operator import add, attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.alignment.graph import OUTSIDE, PhoneGraph, StateGraph
from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.lexicon.phones import EDGE

LABELS_FORMAT = StoredFormat("labels")
_NAME = attrgetter("name")


class Labels(NamedTuple):
    facts: dict[str, Any]
    """What the path says of itself: its frames, score and timing."""
    frames: NDArray[Any] | None
    """None when each frame has one item, of weight 1."""
    states: NDArray[Any]
    gammas: NDArray[Any] | None


def pack_labels(labels: Labels, graph: StateGraph) -> tuple[dict[str, Any], Arrays]:
    phones = graph.phone_graph
    item_nodes = graph.node_of_state[labels.states]
    nodes = np.bincount(item_nodes).nonzero()[0]
    words: dict[int, int] = {}
    visited: list[int] = []
    for node in nodes.tolist():
        phone = graph.phone_of[node]
        word = phones.word_of.item(phone)
        visited += words.setdefault(word, len(words)), phone - phones.first_phone[word], graph.sizes[node], node
    facts = labels.facts | {
        "transcript": phones.transcript,
        "words": [(word.slot, word.name, _spelling(word.phones)) for word in map(phones.words.__getitem__, words)],
    }
    places = np.array([nodes.searchsorted(item_nodes), labels.states - graph.first_state[item_nodes]]).T
    arrays = {"phones": compact(np.array(visited).reshape(-1, 4)), "items": compact(places)}
    if labels.frames is not None and labels.gammas is not None:
        facts["contexts"] = _fingerprint(graph)
        arrays |= {"frames": compact(labels.frames), "gammas": labels.gammas}
    return facts, arrays


def unpack_labels(file: FilePath, facts: dict[str, Any], arrays: Arrays, graph: StateGraph) -> Labels:
    """`file` is for messages."""
    firsts = _match_words(file, facts, graph.phone_graph)
    words, places, sizes, saved_nodes = arrays["phones"].T.tolist()
    phones = [*map(add, map(firsts.__getitem__, words), places)]
    frames, gammas, visit = arrays.get("frames"), arrays.get("gammas"), arrays["items"][:, 0]
    if frames is None:
        nodes = _nodes_of_route(graph, phones)
    elif facts["contexts"] == _fingerprint(graph):
        nodes = saved_nodes
    else:
        nodes = None
    if nodes is None:
        nodes = _likeliest_nodes(graph, phones, _presence(np.array(phones)[visit], frames, gammas))
    sizes_now = [*map(graph.sizes.__getitem__, nodes)]
    if sizes_now != sizes:
        changed = int(np.not_equal(sizes, sizes_now).argmax())
        raise JanusError(
            f"{file}: phone {graph.phone_graph.phones[phones[changed]].name} has {sizes[changed]} states in the labels"
            f" but {sizes_now[changed]} now; they were written with another topology"
        )
    return Labels(facts, frames, graph.first_state.take(nodes).take(visit) + arrays["items"][:, 1], gammas)


def _spelling(phones: Any) -> str:
    """Without tags: adding WB to a dictionary does not change what its words are."""
    return " ".join(map(_NAME, phones))


def compact(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.min_scalar_type(int(values.max(initial=0))), order="C")


def _fingerprint(graph: StateGraph) -> int:
    return zlib.crc32(repr(graph.nodes).encode())


def _match_words(file: FilePath, facts: dict[str, Any], graph: PhoneGraph) -> list[int]:
    """The first phone, in the graph, of each of the file's words."""
    if tuple(facts["transcript"]) != graph.transcript:
        theirs, ours = quoted(" ".join(facts["transcript"])), quoted(" ".join(graph.transcript))
        raise JanusError(f"{file}: the labels are of the transcript {theirs}, but the HMM was made for {ours}")
    indices = dict(zip(map(itemgetter(0, 1), graph.words), count(), strict=False))
    firsts = []
    for slot, name, spelling in facts["words"]:
        index = indices.get((slot, name))
        if index is None:
            remedy = "another dictionary, or -variants 0" if slot % 2 else f"make it with -optWord {name}"
            raise JanusError(f"{file}: the labels have the word {name}, which the HMM lacks there ({remedy})")
        if spelling != _spelling(graph.words[index].phones):
            raise JanusError(
                f"{file}: word {name} is {{{spelling}}} in the labels but {{{_spelling(graph.words[index].phones)}}}"
                " now; they were written with another dictionary"
            )
        firsts.append(graph.first_phone[index])
    return firsts


def _nodes_of_route(graph: StateGraph, phones: list[int]) -> list[int] | None:
    """None when the phones are not one whole way through the graph, as after editing by hand."""
    try:
        return graph.nodes_along(phones)
    except KeyError:
        return None


def _presence(phones: NDArray[Any], frames: NDArray[Any] | None, gammas: NDArray[Any] | None) -> dict[int, float]:
    """The most weight that each phone has in any one frame."""
    if frames is None or gammas is None:
        return dict.fromkeys(phones.tolist(), 1.0)
    pairs, inverse = np.unique(np.column_stack([phones, frames]), axis=0, return_inverse=True)
    peaks = np.zeros(phones.max() + 1)
    np.maximum.at(peaks, pairs[:, 0], np.bincount(inverse.ravel(), gammas))
    return dict(enumerate(peaks.tolist()))


def _likeliest_nodes(graph: StateGraph, phones: list[int], presence: dict[int, float]) -> list[int]:
    """Forward-backward labels under a tree of another width: each phone gets the context that most of it had."""
    layout = graph.phone_graph

    def neighbours(phone: int, table: list[list[int]], count: int) -> list[Any]:
        found = []
        for _ in range(count):
            if phone != OUTSIDE:
                # An optional word that was spoken comes between this phone and the likely one beyond it.
                nearest_first = sorted(table[phone], key=lambda other: (other == OUTSIDE, abs(other - phone)))
                phone = max(nearest_first, key=lambda other: min(presence.get(other, 0.5 * (other == OUTSIDE)), 0.5))
            found.append(EDGE if phone == OUTSIDE else layout.phones[phone])
        return found

    return [
        graph.nodes[phone][
            *neighbours(phone, layout.before, graph.left)[::-1],
            layout.phones[phone],
            *neighbours(phone, layout.after, graph.right),
        ]
        for phone in phones
    ]
