"""The names of Ibis, Janus's one-pass decoder, for the same recogniser that Search uses."""

import math
from typing import Literal

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.decoder.hypotheses import HypoList
from pyjanus.decoder.language_model import Lm, read_model
from pyjanus.decoder.lattice import Weights
from pyjanus.decoder.lattice_objects import Lattice
from pyjanus.decoder.pruning import Pruning
from pyjanus.decoder.recogniser import Recogniser, Settings
from pyjanus.decoder.search import TreeFwd
from pyjanus.decoder.vocab import Vocab
from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.language.ngrams import NGrams
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option


class PHMMSet(AModelSet):
    """Ibis's name for an AModelSet: the models of phones in their contexts."""


class LCMSet(JanusObject):
    """The models of the first phones of words, which the search makes for every left context."""

    def __init__(self, phmm_set: PHMMSet) -> None:
        self.phmm_set = phmm_set


class RCMSet(JanusObject):
    """The models of the last phones of words, which the search makes for every right context."""

    def __init__(self, phmm_set: PHMMSet) -> None:
        self.phmm_set = phmm_set


class SVocab(Vocab):
    """Ibis's vocabulary. It starts empty, and silence and the sentence marks are among its items if it lists them."""

    lists_marks = True

    def __init__(self, dictionary: Dictionary) -> None:
        self._start(dictionary, None, "")


class LingKS(JanusObject):
    """A linguistic knowledge source: an n-gram model, before it is tied to a vocabulary."""

    def __init__(self, kind: str) -> None:
        """kind: NGramLM"""
        if kind != "NGramLM":
            raise JanusError(f"a LingKS of the kind {quoted(kind)} is not built in pyjanus; NGramLM is")
        self.model: NGrams | None = None
        self.source = ""

    @command("load", "read")
    def load(self, file: FilePath) -> None:
        """Replace the model with that of an ARPA file."""
        self.model, self.source = read_model(file), str(file)

    def summary(self) -> str:
        return self.source


class _MappedLm(Lm):
    """An Lm whose n-grams are whatever a LingKS has now."""

    caches = ["_source"]

    def __init__(self, vocab: SVocab, knowledge: LingKS) -> None:
        super().__init__(vocab)
        self.knowledge = knowledge

    @property
    def model(self) -> NGrams:
        if self.knowledge.model is None:
            raise JanusError(f"{self.knowledge.name or 'the LingKS'} has no language model; load one first")
        self._source = self.knowledge.source
        return self.knowledge.model


class SVMap(JanusObject):
    """Ties a vocabulary to a language model, and holds the weight and the penalties."""

    lz = Option(Lm.weight.default, Lm.weight.doc, low=0, high=1e6)
    word_pen = Option(0.0, Lm.penalty.doc, low=-1e6, high=1e6)
    fil_pen = Option(0.0, "is added for each filler and each optional silence", low=-1e6, high=1e6)

    def __init__(self, svocab: SVocab, lm: LingKS) -> None:
        self.lm = _MappedLm(svocab, lm)

    @property
    @option
    def unk_string(self) -> str:
        """the model's word whose probability the words that it lacks share; if it has none, <unk> or <UNK>"""
        return self.lm.unknowns[0]

    @unk_string.setter
    def unk_string(self, value: str) -> None:
        self.lm.unknowns = (value, *Lm.unknowns)
        self.lm.vocab.revision.count += 1

    @command
    def map(self, mode: Literal["base"]) -> None:
        """Check that the model covers the vocabulary. Each variant is scored as its base form."""
        self.lm.predicted()

    def weights(self) -> Weights:
        return Weights(self.lz, self.word_pen, self.fil_pen, self.fil_pen)


class STree(JanusObject):
    """The search's network. It is built when it is first used, and again after any change."""

    caches = ["recogniser"]

    def __init__(self, svmap: SVMap, lcm_set: LCMSet, rcm_set: RCMSet) -> None:
        if lcm_set.phmm_set is not rcm_set.phmm_set:
            raise JanusError("the LCMSet and the RCMSet were made for different PHMMSets")
        self.svmap, self.recogniser = svmap, Recogniser(lcm_set.phmm_set, svmap.lm)


class LTree(JanusObject):
    """The language model's look-ahead over an STree, which the search computes as it goes."""

    def __init__(self, stree: STree) -> None:
        self.stree = stree


class STab(HypoList):
    """The result of an SPass."""

    @command
    def trace(self, *, v: int = 0) -> object:
        """Return the hypothesis: its variants and fillers, between ( and ).

        v: 1 to add the score to that list; 2 for {word firstFrame lastFrame} of each, then the score
        """
        words, times = self.best.alignment.words, self.best.times(all=True)
        # A hypothesis leaves out a mark that took no time, but scripts strip both from a trace.
        if not words or words[0].name != "(":
            times.insert(0, ("(", 0, -1))
        if not words or words[-1].name != ")":
            times.append((")", times[-1][2] + 1, times[-1][2]))
        listed = times if v > 1 else [name for name, _, _ in times]
        return [listed, round(self.score, 3)] if v else listed


class SPass(JanusObject):
    """Ibis's search. A beam is a cost above that of the frame's best state."""

    parts = ["stab", "glat"]

    state_beam = Option(TreeFwd.beam_width.default, TreeFwd.beam_width.doc, low=0)
    morph_beam = Option(math.inf, TreeFwd.phone_beam_width.doc, low=0)
    word_beam = Option(TreeFwd.word_beam_width.default, TreeFwd.word_beam_width.doc, low=0)
    trans_n = Option(TreeFwd.top_n.default, TreeFwd.top_n.doc, low=0)
    not_built = ["-morphN"]

    def __init__(self, stree: STree, ltree: LTree) -> None:
        if ltree.stree is not stree:
            raise JanusError("the LTree was made for another STree")
        self.stree, self.stab, self.glat = stree, STab(), Lattice(stree.svmap.lm, stree.svmap.weights)

    @command
    def run(self) -> float:
        """Recognise the current features and return the score. The result is in .stab, and its lattice in .glat."""
        self.reinit()
        senones = self.stree.recogniser.models.senone_set
        utterance = senones.current(None)
        beams = self.state_beam, self.morph_beam, self.morph_beam, self.word_beam
        pruning = self.glat.added_to(Pruning(beams, top_n=self.trans_n, max_active=TreeFwd.max_active.default))
        found = self.stree.recogniser.run(
            utterance, senones.scorer(utterance), Settings(self.stree.svmap.weights(), pruning)
        )
        self.stab.hold([found.hypothesis])
        self.glat.hold(found)
        return self.stab.score

    @command
    def reinit(self) -> None:
        """Forget the last utterance. Changes to the models and the vocabulary take effect without this."""
        self.stab.hold([])
        self.glat.hold(None)
