"""The Search object and its passes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance
from pyjanus.adaptation.adapter import Adapter, FirstPass
from pyjanus.alignment.graph import build_graph
from pyjanus.alignment.search import align
from pyjanus.decoder.hypotheses import HypoList, Hypothesis
from pyjanus.decoder.language_model import Lm
from pyjanus.decoder.lattice import Weights, WordLattice
from pyjanus.decoder.lattice_objects import Lattice
from pyjanus.decoder.outputs import Output, Outputs, parse_outputs
from pyjanus.decoder.pruning import Pruning
from pyjanus.decoder.recogniser import Recogniser, Recognition, Settings
from pyjanus.decoder.vocab import Vocab
from pyjanus.errors import JanusError
from pyjanus.features.evaluation import AnyRecord
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option

BEAMS_WEIGHT, BEAMS_PENALTY = 35.0, 40
"""The language model's settings for which the default beams were chosen."""


class Pass(JanusObject):
    """The settings and the result of a search's pass."""

    made_by = "Search"
    parts = ["hypo_list"]
    per_utterance = ["mean_active"]

    beam_width = Option(230.0, "beam for every state", low=0)
    phone_beam_width = Option(math.inf, "beam for going from one phone to the next", low=0)
    last_phone_beam_width = Option(math.inf, "beam for entering the last phone of a word", low=0)
    last_phone_alone_beam_width = Option(math.inf, "beam for states of last phones, above the best of those", low=0)
    word_beam_width = Option(160.0, "beam for ending a word", low=0)
    top_n = Option(50, "most word ends, with different histories, that go on from a frame; 0 for no limit", low=0)
    max_active = Option(10_000, "most states that go on from a frame; 0 for no limit", low=0)
    hypo_format = Outputs(
        "", "where hypotheses go: a list of {other stderr unfiltered}, {file NAME append filtered}..."
    )

    def __init__(self) -> None:
        self.hypo_list = HypoList()
        self.mean_active = 0.0

    @property
    @option
    def active_n(self) -> float:
        """mean number of states alive in a frame of the last utterance"""
        return self.mean_active

    def pruning(self) -> Pruning:
        beams = self.beam_width, self.phone_beam_width, self.last_phone_beam_width, self.word_beam_width
        return Pruning(beams, self.last_phone_alone_beam_width, self.top_n, self.max_active)

    def summary(self) -> str:
        return f"beam {self.beam_width:g}"


class TreeFwd(Pass):
    """A search's pass over the whole vocabulary. A beam is a cost above that of the frame's best state."""


class FlatFwd(Pass):
    """A search's second pass, with wider beams, over the words of the first pass's lattice."""

    beam_width = Option(300.0, "beam for every state", low=0)
    word_beam_width = Option(230.0, "beam for ending a word", low=0)


class Search(JanusObject):
    """A recogniser: a beam search over a lexical tree, with contexts across words and exact n-gram histories."""

    parts = ["vocab", "lm", "tree_fwd", "flat_fwd", "lattice"]
    caches = ["recogniser"]
    per_utterance = ["_tree_pass", "_last_pass"]

    phone_insertion_penalty = Option(0.0, "is added for each phone", low=-1e6, high=1e6)
    word_penalty = Option(0.0, "is added for each word, besides the language model's -penalty", low=-1e6, high=1e6)
    silence_word_penalty = Option(0.0, "is added for each optional silence", low=-1e6, high=1e6)
    filler_word_penalty = Option(30.0, "is added for each other filler", low=-1e6, high=1e6)
    use3g_fwd = Option(True, "0 to use only bigrams in treeFwd and flatFwd, and longer n-grams in lattice")
    verbose = Option(
        1, "0 prints no hypotheses; 1 follows -hypoFormat; 2 also prints them every 20 frames", low=0, high=2
    )
    print_width = Option(70, "length of the lines of a printed hypothesis", low=1)

    _tree_pass: tuple[Utterance, Scorer, Recognition] | None = None
    _last_pass: Recognition | None = None

    def __init__(self, vocab: Vocab, lm: Lm) -> None:
        if lm.vocab is not vocab:
            raise JanusError(f"the language model was made for another vocabulary than {vocab.title}")
        if vocab.acoustic_model is None:
            raise JanusError(f"{vocab.title} is only a list of words; give it -dictionary and -acousticModel")
        self.vocab, self.lm, self.tree_fwd, self.flat_fwd = vocab, lm, TreeFwd(), FlatFwd()
        self.lattice, self.recogniser = Lattice(lm, self.weights), Recogniser(vocab.acoustic_model, lm)

    @command("treeFwd")
    def decode(self, *, eval: AnyRecord | None = None, adapter: Adapter | None = None) -> float:
        """Recognise an utterance and return its score. The words are in .treeFwd.hypoList.

        eval: the utterance's record, from which the features are computed; without it, the current features
        adapter: adapts the record of -eval, as adapt found for its speaker, or else from this recording alone
        """
        self._tree_pass = self._last_pass = None
        for part in self.tree_fwd, self.flat_fwd:
            part.hypo_list.hold([])
        self.lattice.hold(None)
        if adapter is None:
            senones = self.recogniser.models.senone_set
            utterance = senones.current(eval)
            scorer = senones.scorer(utterance)
        elif eval is None:
            raise JanusError("-adapter needs the utterance's record as -eval")
        else:
            utterance, scorer = adapter.prepare(eval, self._first_pass_for(adapter))
        self._tree_pass = utterance, scorer, self._run(self.tree_fwd, utterance, scorer, self.settings(self.tree_fwd))
        return self.tree_fwd.hypo_list.score

    @command
    def adapt(self, adapter: Adapter, records: Sequence[AnyRecord]) -> None:
        """Adapt to the one speaker of these records by a quick first pass. The Adapter keeps the result."""
        adapter.learn(records, self._first_pass_for(adapter))

    @command
    def suit_beams(self) -> None:
        """Set the beams for states, word ends and the lattice to their defaults, widened to suit the Lm.

        Under fixed beams, a weight over 35 would prune the rarer words, and a penalty over 40 the shorter ones.
        """
        factor, extra = max(1, self.lm.weight / BEAMS_WEIGHT), max(0, self.weights().penalty - BEAMS_PENALTY)
        for part, name in (
            (self.tree_fwd, "beam_width"),
            (self.tree_fwd, "word_beam_width"),
            (self.lattice, "beam_width"),
        ):
            setattr(part, name, factor * getattr(type(part), name).default + extra)

    @command("flatFwd")
    def decode_again(self) -> float:
        """Search the last treeFwd's utterance again, for the words of its lattice only. See .flatFwd.hypoList."""
        if self._tree_pass is None:
            raise JanusError("the flat pass needs a treeFwd first")
        utterance, scorer, found = self._tree_pass
        words = {label.word for label in found.lattice.labels}
        self._run(self.flat_fwd, utterance, scorer, self.settings(self.flat_fwd)._replace(words=words))
        return self.flat_fwd.hypo_list.score

    @command("lattice")
    def make_lattice(self) -> float:
        """Score the last pass's lattice with the whole language model as it is now. See .lattice.hypoList."""
        if self._last_pass is None:
            raise JanusError("a lattice needs a treeFwd first")
        self.lattice.hold(self._rescored(self._last_pass).pruned(self.lattice.beam_width, self.lattice.top_n))
        return self.lattice.rescore()

    def recognise(self, utterance: Utterance, scorer: Scorer) -> Hypothesis:
        """The tree pass on explicit values. It changes nothing in the search, so threads can share one."""
        settings = self.settings(self.tree_fwd)
        pruning = settings.pruning._replace(lattice_beam=0.0, timing_beam=0.0)
        return self.recogniser.run(utterance, scorer, settings._replace(pruning=pruning)).hypothesis

    def recognise_lattice(self, utterance: Utterance, scorer: Scorer) -> WordLattice:
        """As `recognise`, for the lattice. Its `best()` is the hypothesis, with confidences."""
        return self._rescored(self.recogniser.run(utterance, scorer, self.settings(self.tree_fwd)))

    def weights(self) -> Weights:
        penalty = self.lm.penalty + self.word_penalty
        return Weights(self.lm.weight, penalty, self.silence_word_penalty, self.filler_word_penalty)

    def first_pass(self, utterance: Utterance, scorer: Scorer) -> Posteriors:
        """For an Adapter: decode with narrow beams, align the best words, and weight frames by their confidences."""
        settings, vocab = self.settings(self.tree_fwd), self.vocab
        best = self.recogniser.run(
            utterance, scorer, settings._replace(pruning=settings.pruning.narrowed(), warn=False)
        ).lattice.best()
        graph = build_graph(vocab.dictionary, self.recogniser.models, best.words, [vocab.silence_word])
        confidences = np.zeros(scorer.frame_n)
        for word, confidence in zip(best.alignment.words, best.confidences, strict=True):
            confidences[word.first : word.last + 1] = confidence
        return Posteriors(np.arange(scorer.frame_n), graph.senones[align(graph, scorer).states], confidences)

    def settings(self, flags: Pass) -> Settings:
        pruning = self.lattice.added_to(flags.pruning())
        return Settings(self.weights(), pruning, self.phone_insertion_penalty, not self.use3g_fwd)

    @command
    def puts(self) -> str:
        """Return the sizes of the vocabulary and the language model."""
        return self.summary()

    def summary(self) -> str:
        return f"{len(self.vocab):,} words, {self.lm.summary()}"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tree_pass": None, "_last_pass": None}

    def _first_pass_for(self, adapter: Adapter) -> FirstPass:
        if adapter.senone_set is not self.recogniser.models.senone_set:
            raise JanusError("the Adapter was made for other senones than those of the search")
        return lambda _, utterance, scorer: self.first_pass(utterance, scorer)

    def _run(self, flags: Pass, utterance: Utterance, scorer: Scorer, settings: Settings) -> Recognition:
        outputs = [output for output in parse_outputs(flags.hypo_format) if output.mode or self.verbose]
        screens = [output for output in outputs if not output.mode] or [Output("stderr", "", False)]

        def show(partial: Hypothesis) -> None:
            for screen in screens:
                screen.publish(partial, self.print_width)

        found = self._last_pass = self.recogniser.run(utterance, scorer, settings, show if self.verbose > 1 else None)
        flags.hypo_list.hold([found.hypothesis])
        flags.mean_active = found.result.mean_active
        self.lattice.hold(found)
        for output in outputs:
            output.publish(flags.hypo_list.best, self.print_width)
        return found

    def _rescored(self, found: Recognition) -> WordLattice:
        lattice = replace(found.lattice, weights=self.weights())
        return lattice if found.model is self.lm.model else self.lm.rescore(lattice)
