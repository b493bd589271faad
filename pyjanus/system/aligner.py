"""Aligning recordings with texts that may be inexact."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance
from pyjanus.adaptation.adapter import Adapter
from pyjanus.alignment.anchors import WINDOW_FRAMES, Anchor, find_anchors
from pyjanus.alignment.loose_graph import GAP_COST, NO_GAPS, LooseGraph
from pyjanus.alignment.loose_search import Route, find_route, runs_of
from pyjanus.alignment.timed import UNTRANSCRIBED, Alignment, Segment
from pyjanus.errors import UtteranceError, quoted
from pyjanus.lexicon.spelling import UNKNOWN_PHONE
from pyjanus.system.recordings import FrontEnd, Heard, Recording
from pyjanus.system.speakers import Clip, Worker
from pyjanus.system.transcripts import Pronouncer, Word

_QUIET, _NOT_IN_TEXT = -1, -2
"""Keys of frames that are in no word of the transcript. The others have their word's index, or their phone's."""


class Stretch(NamedTuple):
    """A clip's words."""

    words: Sequence[Word]
    graph: LooseGraph


class Span(NamedTuple):
    """A word or a phone, in a clip's frames."""

    name: str
    first: int
    stop: int
    optional: bool
    confidence: float
    spelling: str = ""


class Spans(NamedTuple):
    words: list[Span]
    phones: list[Span]
    score: float
    unspoken: list[Word]
    excess: float
    """The mean cost of a frame above its best senone's. Unlike the score, it is comparable between transforms."""

    @classmethod
    def of(cls, route: Route, words: Sequence[Word], silence: str) -> "Spans":
        graph, slots = route.graph, route.slots
        word_keys, phone_keys = np.where(slots % 2, slots // 2, _QUIET), graph.phone_of_state[route.states]
        for first, stop in route.untranscribed():
            word_keys[first:stop] = phone_keys[first:stop] = _NOT_IN_TEXT
        word_spans, runs = [], runs_of(word_keys)
        for (key, first, stop), confidence in zip(runs, route.confidences(runs), strict=True):
            if key >= 0:
                word = words[key]
                word_spans.append(Span(word.name, first, stop, False, confidence * word.is_known, word.spelling))
                if not word.is_known:
                    phone_keys[first:stop] = phone_keys[first]
            else:
                is_quiet = key == _QUIET
                word_spans.append(
                    Span(silence if is_quiet else UNTRANSCRIBED, first, stop, True, confidence * is_quiet)
                )
        names, runs = [*graph.phone_names, UNKNOWN_PHONE, graph.silent_phone], runs_of(phone_keys)
        optional = (word_keys[[run.first for run in runs]] < 0).tolist()
        phone_spans = [
            Span(names[key], first, stop, is_optional, confidence * (names[key] != UNKNOWN_PHONE))
            for (key, first, stop), is_optional, confidence in zip(runs, optional, route.confidences(runs), strict=True)
        ]
        spoken = set(word_keys.tolist())
        unspoken = [word for n, word in enumerate(words) if n not in spoken]
        return cls(word_spans, phone_spans, route.score, unspoken, float(route.excess.mean()))


class Aligner(Worker[Spans]):
    adaptation_frames = 4000

    def __init__(self, front_end: FrontEnd, adapter: Adapter | None, pronouncer: Pronouncer, exact: bool) -> None:
        super().__init__(front_end, adapter)
        self.pronouncer, self.exact = pronouncer, exact

    def clips(self, recording: Recording, heard: Heard) -> list[Clip]:
        words, background = self.pronouncer.words(recording.tokens), self.pronouncer.background
        variants, anchors = [word.variants for word in words], [Anchor(0, 0), Anchor(heard.bounds[-1], len(words))]
        if heard.bounds[-1] > WINDOW_FRAMES:
            anchors = find_anchors(background, variants, self._unadapted(recording, heard))
        graph_of = partial(LooseGraph, background, gap_cost=NO_GAPS if self.exact else GAP_COST)
        return [
            Clip(a.frame, b.frame, Stretch(words[a.word : b.word], graph_of(variants[a.word : b.word])))
            for a, b in pairwise(anchors)
        ]

    def first_pass(self, clip: Clip, utterance: Utterance, scorer: Scorer) -> Posteriors:
        return find_route(clip.task.graph, scorer).posteriors

    def search(self, clip: Clip, utterance: Utterance, scorer: Scorer) -> Spans:
        return Spans.of(find_route(clip.task.graph, scorer), clip.task.words, self.pronouncer.silence)

    def reconsidered(self, found: Spans, search_alone: Callable[[], Spans]) -> Spans:
        return min(found, search_alone(), key=lambda spans: spans.excess) if found.unspoken else found

    def joined(self, heard: Heard, clips: Sequence[Clip], found: Sequence[Spans]) -> Alignment:
        alignment = timed(heard, clips, found)
        words = [word for clip in clips for word in clip.task.words]
        alignment.unknown = list(dict.fromkeys(word.name for word in words if not word.is_known))
        alignment.unspoken = [(word.position, word.spelling) for spans in found for word in spans.unspoken]
        if self.exact and alignment.unspoken:
            raise UtteranceError(f"there is too little sound for the text, from {quoted(alignment.unspoken[0][1])} on")
        return alignment

    def _unadapted(self, recording: Recording, heard: Heard) -> Scorer:
        """Each block has its own warp and mean, which need no first pass."""
        utterance, blocks = heard.utterance, []
        if self.adapter is not None:
            for first, stop in pairwise(heard.bounds):
                utterance = self.prepared_alone(recording, heard, Clip(first, stop))[0]
                blocks.append(utterance.frames)
            utterance = utterance._replace(streams=(dict.fromkeys(utterance.streams[0], np.concatenate(blocks)),))
        return self.front_end.senone_set.scorer(utterance)


def timed(heard: Heard, clips: Sequence[Clip], found: Sequence[Spans]) -> Alignment:
    """The clips' words and phones in the recording's own time."""
    utterance = heard.utterance

    def segments(by_clip: list[list[Span]]) -> list[Segment]:
        spans = list(_merged(clips, by_clip))
        times = heard.starts[np.array([(span.first, span.stop - 1) for span in spans])]
        frames = np.rint((times - utterance.start) / utterance.shift).astype(int).tolist()
        times = (times + (0, utterance.shift)).round(7).tolist()
        return [
            Segment._make((span.name, *at, *when, *span[3:]))
            for span, at, when in zip(spans, frames, times, strict=True)
        ]

    score = sum(each.score for each in found)
    words, phones = segments([each.words for each in found]), segments([each.phones for each in found])
    return Alignment(utterance.name, words, phones, score, span=heard.span, track=heard.track)


def _merged(clips: Sequence[Clip], found: Sequence[list[Span]]) -> Iterator[Span]:
    """In the recording's frames. A pause that a cut divides is one again."""
    last, *others = found[0]
    later = [
        span._replace(first=span.first + clip.first, stop=span.stop + clip.first)
        for clip, spans in zip(clips[1:], found[1:], strict=True)
        for span in spans
    ]
    for span in others + later:
        if span.optional and last.optional and span.name == last.name:
            last = last._replace(stop=span.stop)
        else:
            yield last
            last = span
    yield last
