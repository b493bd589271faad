"""The Search object, and its pass through the lexical tree."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyjanus.acoustic.scoring import Scorer, Utterance
from pyjanus.alignment.timed import Alignment, Segment
from pyjanus.decoder.hypotheses import HypoList, Hypothesis
from pyjanus.decoder.language_model import Lm
from pyjanus.decoder.lexical_tree import Role
from pyjanus.decoder.network import State, build_network
from pyjanus.decoder.vocab import Vocab
from pyjanus.errors import JanusError, UtteranceError, log
from pyjanus.features.evaluation import AnyRecord
from pyjanus.language.ngrams import Costs
from pyjanus.lexicon.phones import Context
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option
from pyjanus.objects.progress import progress
from pyjanus.objects.sets import edit_count

BLOCK_FRAMES = 1000


class TreeFwd(JanusObject):
    """The settings and the result of a search's pass. A beam is a cost above that of the frame's best state."""

    made_by = "Search"
    parts = ["hypo_list"]

    beam_width = Option(230.0, "beam for every state", low=0)
    phone_beam_width = Option(math.inf, "beam for going from one phone to the next", low=0)
    last_phone_beam_width = Option(math.inf, "beam for entering the last phone of a word", low=0)
    last_phone_alone_beam_width = Option(math.inf, "beam for states of last phones, above the best of those", low=0)
    word_beam_width = Option(160.0, "beam for ending a word", low=0)
    top_n = Option(50, "most word ends, with different histories, that go on from a frame; 0 for no limit", low=0)
    max_active = Option(10_000, "most states that go on from a frame; 0 for no limit", low=0)

    def __init__(self) -> None:
        self.hypo_list = HypoList()
        self.mean_active = 0.0

    @property
    @option
    def active_n(self) -> float:
        """mean number of states alive in a frame of the last utterance"""
        return self.mean_active

    def summary(self) -> str:
        return f"beam {self.beam_width:g}"


class Search(JanusObject):
    """A recogniser: a beam search over a lexical tree, with contexts across words and exact n-gram histories."""

    parts = ["vocab", "lm", "tree_fwd"]
    not_built = ["flatFwd", "lattice", ".flatFwd", ".lattice"]

    silence_word_penalty = Option(0.0, "is added for each optional silence", low=-1e6, high=1e6)
    filler_word_penalty = Option(30.0, "is added for each other filler", low=-1e6, high=1e6)

    def __init__(self, vocab: Vocab, lm: Lm) -> None:
        if lm.vocab is not vocab:
            raise JanusError(f"the language model was made for another vocabulary than {vocab.title}")
        self.vocab, self.lm, self.tree_fwd = vocab, lm, TreeFwd()
        self._compiled: _Compiled | None = None

    @command("treeFwd")
    def decode(self, *, eval: AnyRecord | None = None) -> float:
        """Recognise an utterance and return its score. The words are in .treeFwd.hypoList.

        eval: the utterance's record, from which the features are computed; without it, the current features
        """
        self.tree_fwd.hypo_list.hypothesis = None
        senones = self.vocab.acoustic_model.senone_set
        utterance = senones.current(eval)
        hypothesis = self.tree_fwd.hypo_list.hypothesis = self.recognise(utterance, senones.scorer(utterance))
        if not hypothesis.complete:
            log.warning(
                "%s: no word ends in the last frame; giving the best unfinished path", utterance.name or "treeFwd"
            )
        return hypothesis.alignment.score

    def recognise(self, utterance: Utterance, scorer: Scorer) -> Hypothesis:
        """The utterance gives the result its name and its times."""
        if not scorer.frame_n:
            raise UtteranceError(f"{utterance.name or 'the utterance'} has no frames")
        if self._compiled is None or not self._compiled.is_current(self.lm):
            self._compiled = None  # frees the old one first
            self._compiled = _Compiled(self.vocab, self.lm)
        return self._compiled.decode(self, utterance, scorer)

    @command
    def puts(self) -> str:
        """Return the sizes of the vocabulary and the language model."""
        return self.summary()

    def summary(self) -> str:
        return f"{len(self.vocab):,} words, {self.lm.summary()}"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}


class _Compiled:
    """All that is derived from the descriptions and the language model, and has to be made again when they change."""

    def __init__(self, vocab: Vocab, lm: Lm) -> None:
        from pyjanus.decoder.beam_search import BeamSearch

        if not vocab.spoken:
            raise JanusError(f"{vocab.title} has no words to recognise")
        models, predicted = vocab.acoustic_model, lm.predicted()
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
        self.edits, self.entries, self.senones = edit_count(self.revisions), network.entries, np.array(list(columns))
        self.roles = np.array([entry.role for entry in self.entries])
        numbers = [predicted[entry.word] if entry.role >= Role.END else (-1, 0.0) for entry in self.entries]
        words, self.shares = np.array(numbers).T
        self.search = BeamSearch(network, lm.model, words.astype(np.int32), self.shares > 0, lm.start_history())

    def is_current(self, lm: Lm) -> bool:
        return self.edits == edit_count(self.revisions) and self.search.model is lm.model

    def decode(self, search: Search, utterance: Utterance, scorer: Scorer) -> Hypothesis:
        from pyjanus.decoder.beam_search import Pruning

        lm, flags = search.lm, search.tree_fwd
        penalties = np.zeros(len(Role))
        penalties[[Role.SILENCE, Role.FILLER]] = search.silence_word_penalty, search.filler_word_penalty
        penalties[Role.WORD] = lm.penalty
        pruning = Pruning(
            (flags.beam_width, flags.phone_beam_width, flags.last_phone_beam_width, flags.word_beam_width),
            *(flags.last_phone_alone_beam_width, flags.top_n or 2**62, flags.max_active or 2**62),
        )
        costs = penalties[self.roles] + lm.weight * self.shares
        result = self.search.run(self._blocks(scorer), costs, lm.weight, lm.penalty, pruning)
        flags.mean_active = result.mean_active
        alignment, variants = Alignment(utterance.name, [], [], result.score), []
        for number, first, end in zip(result.entries, [0, *result.ends], result.ends, strict=False):
            if end > first:
                entry = self.entries[number]
                start, stop = utterance.seconds(first), utterance.seconds(end)
                alignment.words.append(Segment(entry.word, first, end - 1, start, stop, entry.role != Role.WORD))
                variants.append(entry.variant)
        return Hypothesis(alignment, variants, result.complete)

    def _blocks(self, scorer: Scorer) -> Iterator[Costs]:
        frame_n = scorer.frame_n
        with progress("Decoding", frame_n) as advance:
            for first in range(0, frame_n, BLOCK_FRAMES):
                stop = min(first + BLOCK_FRAMES, frame_n)
                yield scorer.costs(self.senones, first, stop)
                advance(stop - first)
