"""The states of a transcript that may be inexact: speech can be missing from it, and its words from the speech.

Before each word, and after the last, is a gap: one state that fits any sound, though worse than the right words do.
A path passes over words by going from one gap to a later one.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.alignment.graph import Arcs, PhoneGraph, StateGraph, WordNode
from pyjanus.errors import UtteranceError
from pyjanus.lexicon.phones import TaggedPhone
from pyjanus.lexicon.spelling import SILENCE
from pyjanus.objects.sets import collector_paused

GAP_COST = 100.0
NO_GAPS = 1e9
"""As a gap's cost, for words that are certain: a gap is then taken only if there are too few frames for them."""
SKIP_COST = 50.0
"""For passing over one word. Each doubling of their number costs as much again."""
SKIPS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64])

Variants: TypeAlias = Sequence[tuple[TaggedPhone, ...]]
"""The pronunciations of one word."""


class Background:
    """What a loose graph needs besides a transcript: silence, and senones that between them fit any speech."""

    def __init__(self, amodel_set: AModelSet, phones: Iterable[TaggedPhone], silences: Variants) -> None:
        """`phones` are those that have models. Any other is aligned as any speech."""
        self.amodel_set, self.silences = amodel_set, silences
        by_name = {phone.name: phone for phone in phones}
        self.modelled = frozenset(by_name)
        self.stand_in = silences[0][0] if silences else next(iter(by_name.values()))
        """Gives its topology to a phone that has no model, and is what that phone's neighbours see."""
        width = sum(amodel_set.context) + 1
        models = amodel_set.models([(phone,) * width for phone in by_name.values()])
        self.sample = np.array([model.senones[len(model.senones) // 2] for model in models], np.int32)
        models = amodel_set.models([(phone,) * width for phones in silences for phone in phones])
        self.silent = np.array([senone for model in models for senone in model.senones], np.int32)


class LooseGraph:
    """Its `senones` count the models in `scored`. Two more follow those: any speech, and a gap's speech or silence."""

    def __init__(
        self, background: Background, words: Sequence[Variants], *, open_end: bool = False, gap_cost: float = GAP_COST
    ) -> None:
        """With `open_end`, the words after the last one that is spoken cost nothing."""
        if not words and not background.silences:
            raise UtteranceError("the transcript is empty")
        places = [background.silences]
        for variants in words:
            places += variants, background.silences
        nodes = [WordNode(slot, "", phones) for slot, variants in enumerate(places) for phones in variants]
        self.phone_names = [phone.name for node in nodes for phone in node.phones]
        modelled, stand_in = background.modelled, background.stand_in
        self.silent_phone = stand_in.name if background.silences else SILENCE
        is_free = np.array([name not in modelled for name in self.phone_names])
        if is_free.any():
            nodes = [
                WordNode(slot, "", tuple([phone if phone.name in modelled else stand_in for phone in phones]))
                for slot, _, phones in nodes
            ]
        with collector_paused():
            exact = StateGraph(PhoneGraph((), nodes), background.amodel_set)
        slots = np.array([node.slot for node in nodes])[exact.word_of_state]

        self.scored = np.unique(np.concatenate([exact.senones, background.sample, background.silent]))
        self.silent_columns = self.scored.searchsorted(background.silent)
        self.any_speech, self.gap = len(self.scored), len(self.scored) + 1
        columns = np.where(is_free[exact.phone_of_state], self.any_speech, self.scored.searchsorted(exact.senones))

        # The state that stands for the end counts as one more word.
        slots = np.append(slots, 2 * len(words) + 1)
        moved = np.arange(len(slots)) + (slots + 1) // 2
        gaps = slots.searchsorted(2 * np.arange(len(words) + 1) + 1) + np.arange(len(words) + 1)

        def by_state(of_exact: NDArray[Any], of_gaps: Any) -> NDArray[np.int32]:
            values = np.empty(moved[-1], np.int32)
            values[moved[:-1]], values[gaps] = of_exact, of_gaps
            return values

        self.senones = by_state(columns, self.gap)
        self.slot_of_state = by_state(slots[:-1], 2 * np.arange(len(gaps)))
        """2i + 1 in word i, and 2i in the silence or the gap before it."""
        self.phone_of_state = by_state(exact.phone_of_state, -1)
        self.arcs = _arcs_with_gaps(exact.arcs, slots, moved, gaps, open_end, gap_cost)


def _arcs_with_gaps(
    arcs: Arcs, slots: NDArray[Any], moved: NDArray[Any], gaps: NDArray[Any], open_end: bool, gap_cost: float
) -> Arcs:
    """`moved` has the new number of each old state."""
    from pyjanus.alignment.kernels import horizons

    sources, targets = arcs.sources, np.arange(len(slots)).repeat(np.diff(arcs.starts))
    crossing = slots[sources] != slots[targets]
    lasts, firsts = np.unique(sources[crossing]), np.union1d(targets[crossing], arcs.initial)
    lasts, firsts = lasts[slots[lasts] % 2 == 1], firsts[slots[firsts] % 2 == 1]
    before, skip = np.nonzero(np.arange(len(gaps))[:, None] + SKIPS < len(gaps))
    step, may_end = arcs.costs.mean(), gaps if open_end else gaps[:0]
    groups: list[tuple[Any, Any, Any]] = [
        (moved[sources], moved[targets], arcs.costs),
        (moved[lasts], gaps[(slots[lasts] + 1) // 2], np.full(len(lasts), step)),
        (gaps, gaps, np.full(len(gaps), step)),
        (gaps[before], gaps[before + SKIPS[skip]], SKIP_COST * (1 + np.log2(SKIPS[skip]))),
        (gaps[slots[firsts] // 2], moved[firsts], np.full(len(firsts), gap_cost)),
        (may_end, np.full(len(may_end), moved[-1]), np.full(len(may_end), gap_cost)),
    ]
    sources, targets, costs = map(np.concatenate, zip(*groups, strict=True))
    order = targets.argsort(kind="stable")
    starts = targets[order].searchsorted(np.arange(moved[-1] + 2)).astype(np.int32)
    sources, initial = sources[order].astype(np.int32), np.sort(np.append(moved[arcs.initial], gaps[0]))
    reach, frames_to_end = horizons(starts, sources)
    return Arcs(starts, sources, costs[order], reach, frames_to_end, initial.astype(np.int32))
