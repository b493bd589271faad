"""The Lm object."""

import math
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from pyjanus.decoder.vocab import Vocab, check_overlap
from pyjanus.decoder.word_errors import Words
from pyjanus.errors import JanusError, log, quoted, some_names
from pyjanus.files import FilePath
from pyjanus.language import estimation
from pyjanus.language.arpa import read_arpa, write_arpa
from pyjanus.language.ngrams import END, START, NGrams
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option

STARTS, ENDS, UNKNOWNS = (START, "<S>", "("), (END, "</S>", ")"), ("<unk>", "<UNK>")


class Lm(JanusObject):
    """A back-off n-gram language model of any order. Until one is read or estimated, all words are equally likely."""

    parts = ["vocab"]

    weight = Option(30.0, "multiplies the negative log10 probabilities", low=0, high=1e6)
    penalty = Option(0.0, "is added for each word, but not for fillers or sentence marks", low=-1e6, high=1e6)

    def __init__(
        self, vocab: Vocab, file: FilePath | None = None, *, weight: float | None = None, penalty: float | None = None
    ) -> None:
        """file: an ARPA file"""
        self.vocab = vocab
        self.weight = self.weight if weight is None else weight
        self.penalty = self.penalty if penalty is None else penalty
        self._model: NGrams | None = None
        self._uniform = estimation.uniform([])
        self._source = ""
        self._reported: list[str] = []
        if file:
            self.read(file)

    @property
    def model(self) -> NGrams:
        if self._model is None and self._uniform.words[2:] != (words := self.vocab.spoken):
            self._uniform = estimation.uniform(words)
        return self._model or self._uniform

    @property
    @option
    def order(self) -> int:
        """the length of the longest n-grams"""
        return self.model.order

    @property
    @option
    def ngram_n(self) -> list[int]:
        """number of n-grams of each order"""
        return self.model.counts

    @command("read", "load")
    def read(self, file: FilePath) -> None:
        """Replace the model with that of an ARPA file."""
        model = read_arpa(file)
        if _first_of(model, ENDS) < 0:
            raise JanusError(f"{file}: {END} is not among the 1-grams, so no sentence could end")
        self._missing_from(model, str(file))
        self._model, self._source = model, str(file)

    @command
    def write(self, file: FilePath) -> None:
        """Write the model as an ARPA file."""
        write_arpa(file, self.model)

    @command
    def estimate(self, transcripts: Sequence[str]) -> None:
        """Replace the model with a Kneser-Ney bigram over the vocabulary. Fillers in the text are passed over.

        transcripts: a list of sentences
        """
        words = self.vocab.spoken
        sentences = [self.vocab.clean(sentence) for sentence in _sentences(transcripts)]
        seen = dict.fromkeys(chain.from_iterable(sentences))
        if not seen:
            raise JanusError("the transcripts have no words")
        numbers = {word: number for number, word in enumerate([START, END, *words])}
        if others := check_overlap(seen, numbers, min(len(seen), len(words)), "the transcripts", self.vocab.title):
            log.warning(
                "passed over %d words that are not in %s: %s", len(others), self.vocab.title, some_names(others)
            )
        text = chain.from_iterable((START, *sentence, END) for sentence in sentences)
        self._model = estimation.kneser_ney_bigram(words, np.fromiter(map(numbers.get, text, repeat(-1)), np.int32))
        self._source = "the estimated bigram"

    @command
    def score(self, words: Words) -> float:
        """Return the negative log10 probability of a sentence and its end, without the weight and the penalty."""
        return self._costs([words])[0]

    @command
    def perplexity(self, transcripts: Sequence[str]) -> float:
        """Return the perplexity of a list of sentences, counting their ends as words."""
        cost, count = self._costs(_sentences(transcripts))
        if not count:
            raise JanusError("there are no transcripts")
        return 10 ** (cost / count)

    @command
    def puts(self) -> str:
        """Return the sizes of the model."""
        return self.summary()

    def summary(self) -> str:
        return ", ".join(f"{count:,} {order}-grams" for order, count in enumerate(self.model.counts, 1))

    def start_history(self) -> int:
        start = _first_of(self.model, STARTS)
        return self.model.follow(0, start)[1] if start >= 0 else 0

    def predicted(self) -> dict[str, tuple[int, float]]:
        """For ")" and each word that can be recognised: the model's word, and a cost to add to that word's.

        The vocabulary's words that the model lacks share the probability of <unk> evenly, if it has one.
        """
        model = self.model
        words = {word: (model.numbers[word], 0.0) for word in self.vocab.spoken if word in model.numbers}
        missing = self._missing_from(model, self._source)
        if missing and (unknown := _first_of(model, UNKNOWNS)) >= 0:
            words |= dict.fromkeys(missing, (unknown, math.log10(len(missing))))
        return words | {")": (_first_of(model, ENDS), 0.0)}

    def _missing_from(self, model: NGrams, source: str) -> list[str]:
        words = self.vocab.spoken
        missing = check_overlap(words, model.numbers, min(len(words), len(model.words) - 3), self.vocab.title, source)
        if missing and missing != self._reported:
            fate = "share the probability of <unk>" if _first_of(model, UNKNOWNS) >= 0 else "cannot be recognised"
            log.warning(
                "%s lacks %d words of the vocabulary, which %s: %s", source, len(missing), fate, some_names(missing)
            )
        self._reported = missing
        return missing

    def _costs(self, sentences: Sequence[Words]) -> tuple[float, int]:
        model, predicted, start = self.model, self.predicted(), self.start_history()
        total, count = 0.0, 0
        for sentence in sentences:
            history = start
            for word in (*self.vocab.clean(sentence), ")"):
                number, share = predicted.get(word) or (_first_of(model, (word, *UNKNOWNS)), 0.0)
                if number < 0:
                    raise JanusError(f"the word {quoted(word)} is not in the language model")
                cost, history = model.follow(history, number)
                total, count = total + cost + share, count + 1
        return total, count


def _first_of(model: NGrams, spellings: Sequence[str]) -> int:
    return next((model.numbers[spelling] for spelling in spellings if spelling in model.numbers), -1)


def _sentences(transcripts: Sequence[str]) -> Sequence[str]:
    if isinstance(transcripts, str):
        raise JanusError("expected a list of transcripts but got one string")
    return transcripts
