"""Recognition on explicit values: a scorer in, a hypothesis and a lattice out. Search and SPass are views of this."""

import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.acoustic.scoring import Scorer, Utterance
from pyjanus.decoder.hypotheses import Hypothesis, Label
from pyjanus.decoder.language_model import Lm, start_history
from pyjanus.decoder.lattice import NULL, Weights, WordLattice
from pyjanus.decoder.lexical_tree import Role
from pyjanus.decoder.network import State, build_network
from pyjanus.decoder.pruning import Pruning
from pyjanus.errors import JanusError, UtteranceError, log
from pyjanus.language.ngrams import Costs, NGrams
from pyjanus.lexicon.phones import Context
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.progress import progress
from pyjanus.objects.sets import edit_count

if TYPE_CHECKING:
    from pyjanus.decoder.beam_search import Result

BLOCK_FRAMES = 1000
PARTIAL_FRAMES = 20


class Settings(NamedTuple):
    weights: Weights
    pruning: Pruning
    phone_penalty: float = 0.0
    bigrams_only: bool = False
    words: Collection[str] | None = None
    """The only ones that may be recognised, besides fillers; by default, all."""
    warn: bool = True
    """Of a path that stops inside a word."""


@dataclass(frozen=True)
class Recognition:
    """The outcome of a pass. Its lattice is read from the search's traces when it is first asked for."""

    result: "Result"
    labels: list[Label]
    shares: Floats
    """For each label, the language model's cost for being that variant, or one of the words that share <unk>."""
    model: NGrams
    settings: Settings
    utterance: Utterance

    @property
    def hypothesis(self) -> Hypothesis:
        result = self.result
        labels = [self.labels[entry] for entry in result.entries]
        return Hypothesis.of(self.utterance, labels, result.ends, result.score, result.complete)

    @cached_property
    def lattice(self) -> WordLattice:
        from pyjanus.decoder.traces import word_links

        weights, pruning, result = self.settings.weights, self.settings.pruning, self.result
        frames, links, costs = word_links(result.traces, result.excess, pruning.lattice_beam, len(self.labels) + 1)
        # An unfinished path can stop before any word is known. Its entry, -1, then picks the label that is added here.
        links["lm"] += np.append(self.shares, 0)[links["label"]]
        used, links["label"] = np.unique(links["label"], return_inverse=True)
        labels = [self.labels[entry] if entry >= 0 else NULL for entry in used]
        penalties = weights.by_role()[[label.role for label in labels]][links["label"]]
        links["acoustic"] = costs - weights.weight * links["lm"].astype(float) - penalties
        lattice = WordLattice.of(labels, frames, links, weights, self.utterance, result.complete)
        return lattice.pruned(pruning.lattice_beam, pruning.lattice_top_n)


class Recogniser:
    """Several threads may use one at once. It follows changes to the vocabulary, the models and the language model."""

    def __init__(self, models: AModelSet, lm: Lm) -> None:
        self.models, self.lm = models, lm
        self._lock = threading.Lock()
        self._compiled: _Compiled | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Recogniser, (self.models, self.lm)

    def prepare(self, bigrams_only: bool = False) -> "_Compiled":
        with self._lock:
            if self._compiled is None or not self._compiled.is_current(self.lm.model, bigrams_only):
                self._compiled = None  # frees the old one first
                self._compiled = _Compiled(self.models, self.lm, bigrams_only)
            return self._compiled

    def run(
        self,
        utterance: Utterance,
        scorer: Scorer,
        settings: Settings,
        partial: Callable[[Hypothesis], None] | None = None,
    ) -> Recognition:
        """The utterance gives the result its name and its times. `partial` gets the best path so far now and then."""
        name = utterance.name or "the utterance"
        if not scorer.frame_n:
            raise UtteranceError(f"{name} has no frames")
        compiled, weights = self.prepare(settings.bigrams_only), settings.weights
        costs = weights.by_role()[compiled.roles] + weights.weight * compiled.shares
        costs += settings.phone_penalty * compiled.lengths
        if settings.words is not None:
            costs[[role == Role.WORD and word not in settings.words for role, word, _ in compiled.labels]] = np.inf

        place = utterance._replace(streams=())

        def outcome(result: "Result") -> Recognition:
            return Recognition(result, compiled.labels, compiled.shares, compiled.search.model, settings, place)

        blocks = compiled.blocks(scorer, PARTIAL_FRAMES if partial else BLOCK_FRAMES)
        report = (lambda result: partial(outcome(result).hypothesis)) if partial else None
        result = compiled.search.run(blocks, costs, weights.weight, weights.penalty, settings.pruning, report)
        if settings.warn and not result.complete:
            log.warning("%s: no word ends in the last frame; giving the best unfinished path", name)
        return outcome(result)


class _Compiled:
    """All that is derived from the descriptions and the language model, and has to be made again when they change."""

    def __init__(self, models: AModelSet, lm: Lm, bigrams_only: bool) -> None:
        from pyjanus.decoder.beam_search import BeamSearch

        vocab = lm.vocab
        if not vocab.spoken:
            raise JanusError(f"{vocab.title} has no words to recognise")
        predicted = lm.predicted()
        columns: dict[int, int] = {}
        known: dict[int, list[State]] = {}

        def states(context: Context) -> list[State]:
            model = models.model(context)
            if model.index not in known:
                senones = [columns.setdefault(senone, len(columns)) for senone in model.senones]
                known[model.index] = list(zip(senones, model.transitions, strict=True))
            return known[model.index]

        usable = (entry for entry in vocab.entries() if entry.role != Role.WORD or entry.word in predicted)
        network = build_network(usable, *models.context, states)
        self.revisions = [vocab.revision, vocab.dictionary.revision, *models.revisions]
        self.edits, self.senones = edit_count(self.revisions), np.array(list(columns))
        self.labels = [Label(entry.role, entry.word, entry.variant) for entry in network.entries]
        self.roles, self.lengths = np.array([(entry.role, len(entry.phones)) for entry in network.entries]).T
        numbers = [predicted[word] if role >= Role.END else (-1, 0.0) for role, word, _ in self.labels]
        words, self.shares = np.array(numbers).T
        shared, self.shares = self.shares > 0, self.shares + lm.variant_costs(self.labels)
        self.model, self.bigrams_only = lm.model, bigrams_only
        model = self.model.shortened(2) if bigrams_only else self.model
        self.search = BeamSearch(network, model, words.astype(np.int32), shared, start_history(model))

    def is_current(self, model: NGrams, bigrams_only: bool) -> bool:
        return self.edits == edit_count(self.revisions) and self.model is model and self.bigrams_only == bigrams_only

    def blocks(self, scorer: Scorer, size: int) -> Iterator[Costs]:
        with progress("Decoding", scorer.frame_n) as advance:
            for first in range(0, scorer.frame_n, size):
                stop = min(first + size, scorer.frame_n)
                yield scorer.costs(self.senones, first, stop)
                advance(stop - first)
