"""Recognising the words of recordings, with their phones, times and confidences."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance
from pyjanus.adaptation.adapter import Adapter
from pyjanus.alignment.loose_graph import NO_GAPS, Background, LooseGraph
from pyjanus.alignment.loose_search import find_route
from pyjanus.alignment.timed import Alignment
from pyjanus.decoder.language_model import ENDS, STARTS, Lm, read_model
from pyjanus.decoder.search import Search
from pyjanus.decoder.vocab import Vocab
from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.lexicon.spelling import SILENT_WORDS
from pyjanus.system.aligner import Spans, timed
from pyjanus.system.recordings import FrontEnd, Heard, Recording
from pyjanus.system.speakers import Clip, Worker
from pyjanus.system.transcripts import Pronouncer, Word
from pyjanus.system.words import respell

MAX_NBEST = 10_000
USUAL_WEIGHT, USUAL_PENALTY = 35.0, 40.0
"""For a system that has none of its own. The recipe of 0.1.0, which saved none, decoded with these."""


def read_lm(file: FilePath, pronouncer: Pronouncer) -> Lm:
    """Over those of the model's words that the pronouncer knows."""
    model, lexicon = read_model(file), pronouncer.lexicon
    respell(model, lexicon)
    said = [word for word in model.words if word not in (*STARTS, *ENDS, *Lm.unknowns, *SILENT_WORDS)]
    dictionary = pronouncer.dictionary_with([word for word in said if word in lexicon])
    vocab = Vocab.of(dict.fromkeys(said), dictionary, pronouncer.background.amodel_set, pronouncer.silence)
    lm = Lm(vocab, weight=USUAL_WEIGHT, penalty=USUAL_PENALTY)
    lm.use(model, str(file))
    return lm


class Recognised(NamedTuple):
    spans: Spans
    texts: list[tuple[float, list[str]]]
    """The best few, each after its cost."""


class Transcriber(Worker[Recognised]):
    recognises = True

    def __init__(
        self, front_end: FrontEnd, adapter: Adapter | None, search: Search, background: Background, nbest: int
    ) -> None:
        if not 1 <= nbest <= MAX_NBEST:
            raise JanusError(f"-nbest must be from 1 to {MAX_NBEST:,}, not {nbest}")
        super().__init__(front_end, adapter)
        self.decoder, self.background, self.nbest = search, background, nbest

    def clips(self, recording: Recording, heard: Heard) -> list[Clip]:
        return [Clip(first, stop) for first, stop in pairwise(heard.bounds)]

    def first_pass(self, clip: Clip, utterance: Utterance, scorer: Scorer) -> Posteriors:
        return self.decoder.first_pass(utterance, scorer)

    def search(self, clip: Clip, utterance: Utterance, scorer: Scorer) -> Recognised:
        lattice, vocab = self.decoder.recognise_lattice(utterance, scorer), self.decoder.vocab
        best, *others = lattice.n_best(self.nbest) if self.nbest > 1 else [lattice.best()]
        # The decoder knows only where words end, so their phones come from aligning them.
        said = [
            (word, vocab.dictionary[variant].phones, confidence)
            for word, variant, confidence in zip(best.alignment.words, best.variants, best.confidences, strict=True)
            if not word.optional or (word.name in vocab and word.name != vocab.silence_word)
        ]
        words = [Word(n, word.name, "", [phones]) for n, (word, phones, _) in enumerate(said)]
        graph = LooseGraph(self.background, [word.variants for word in words], gap_cost=NO_GAPS)
        spans = Spans.of(find_route(graph, scorer), words, vocab.silence_word)
        kept = iter(each for word, each in zip(words, said, strict=True) if word not in spans.unspoken)
        for place, span in enumerate(spans.words):
            if not span.optional:
                word, _, confidence = next(kept)
                spans.words[place] = span._replace(optional=word.optional, confidence=round(confidence, 3))
        texts = [(each.alignment.score, each.words) for each in (best, *others)]
        return Recognised(spans._replace(score=best.alignment.score), texts)

    def joined(self, heard: Heard, clips: Sequence[Clip], found: Sequence[Recognised]) -> Alignment:
        alignment = timed(heard, clips, [each.spans for each in found])
        best = {"": 0.0}
        for each in found:
            longer = [
                (sum_ + cost, " ".join([text, *words])) for text, sum_ in best.items() for cost, words in each.texts
            ]
            best = {}
            for cost, text in sorted(longer, key=lambda pair: pair[0]):
                if len(best) < self.nbest:
                    best.setdefault(text.strip(), cost)
        alignment.alternatives = list(best)
        return alignment
