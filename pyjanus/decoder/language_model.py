"""The Lm object."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import numpy as np

from pyjanus.decoder.hypotheses import Label
from pyjanus.decoder.lattice import WordLattice
from pyjanus.decoder.lexical_tree import Role
from pyjanus.decoder.vocab import Vocab, check_overlap
from pyjanus.decoder.word_errors import Words, word_list
from pyjanus.errors import JanusError, log, quoted, some_names
from pyjanus.files import FilePath
from pyjanus.files.text import read_lines
from pyjanus.language import estimation
from pyjanus.language.arpa import read_arpa, write_arpa
from pyjanus.language.ngrams import END, START, Ints, NGrams
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command, option

STARTS, ENDS = (START, "<S>", "("), (END, "</S>", ")")


class Lm(JanusObject):
    """A back-off n-gram language model of any order. Until one is read or estimated, all words are equally likely."""

    parts = ["vocab"]
    caches = ["_uniform", "_reported"]
    unknowns: tuple[str, ...] = ("<unk>", "<UNK>")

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
        self.use(read_model(file), str(file))

    def use(self, model: NGrams, source: str) -> None:
        """`source` names the model in messages."""
        self._missing_from(model, source)
        self._model, self._source = model, source

    @command
    def write(self, file: FilePath) -> None:
        """Write the model as an ARPA file."""
        write_arpa(file, self.model)

    @command
    def estimate(
        self, transcripts: Sequence[str] | None = None, *, file: FilePath | None = None, order: int = 2
    ) -> None:
        """Replace the model with an interpolated Kneser-Ney model over the vocabulary. Fillers are passed over.

        transcripts: a list of sentences
        file: a text with a sentence on each line, in place of the list
        order: the length of the longest n-grams
        """
        words = self.vocab.spoken
        seen, text = self._numbered(transcripts, file)
        numbers = {word: number for number, word in enumerate([START, END, *words])}
        whose = str(file or "the transcripts")
        if others := check_overlap(seen[2:], numbers, min(len(seen) - 2, len(words)), whose, self.vocab.title):
            log.warning(
                "passed over %d words that are not in %s: %s", len(others), self.vocab.title, some_names(others)
            )
        text = np.array([numbers.get(word, -1) for word in seen], np.int32)[text]
        self._model, self._source = estimation.kneser_ney(words, text, order), "the estimated model"

    @command
    def score(self, words: Words) -> float:
        """Return the negative log10 probability of a sentence and its end, without the weight and the penalty."""
        sentence = [*self.vocab.clean(words), ")"]
        total, history = 0.0, start_history(self.model)
        for word, (number, share) in zip(sentence, self.look_up(sentence), strict=True):
            if number < 0:
                raise JanusError(f"the word {quoted(word)} is not in the language model")
            cost, history = self.model.follow(history, number)
            total += cost + share
        return total

    @command
    def perplexity(self, transcripts: Sequence[str] | None = None, *, file: FilePath | None = None) -> float:
        """Return the perplexity of sentences, counting their ends as words. Words that the model lacks are left out.

        transcripts: a list of sentences
        file: a text with a sentence on each line, in place of the list
        """
        seen, text = self._numbered(transcripts, file)
        known = [(_first_of(self.model, STARTS), 0.0), *self.look_up([")", *seen[2:]])]
        if unknown := [word for word, (number, _) in zip(seen[2:], known[2:], strict=True) if number < 0]:
            check_overlap(seen[2:], set(seen) - set(unknown), 0, str(file or "the transcripts"), "the language model")
            log.warning("left out %d words that the language model lacks: %s", len(unknown), some_names(unknown))
        text = np.insert(text, np.flatnonzero(text == 0), -1)  # no history spans two sentences
        numbers, shares = (np.array(column)[text] for column in zip(*known, (-1, 0.0), strict=True))
        return float(10 ** (self.model.costs(numbers) + shares)[(text > 0) & (numbers >= 0)].mean())

    @command
    def puts(self) -> str:
        """Return the sizes of the model."""
        return self.summary()

    def summary(self) -> str:
        return ", ".join(f"{count:,} {order}-grams" for order, count in enumerate(self.model.counts, 1))

    def rescore(self, lattice: WordLattice) -> WordLattice:
        """The lattice with this model's probabilities, under the lattice's own weight and penalty."""
        numbers = self.look_up([label.word for label in lattice.labels])
        costs = self.variant_costs(lattice.labels)
        numbers = [(number, share + cost) for (number, share), cost in zip(numbers, costs, strict=True)]
        return lattice.rescored(self.model, start_history(self.model), numbers)

    def variant_costs(self, labels: Sequence[Label]) -> list[float]:
        entries = (self.vocab.dictionary.get(label.variant) if label.role == Role.WORD else None for label in labels)
        return [entry.cost if entry else 0.0 for entry in entries]

    def predicted(self) -> dict[str, tuple[int, float]]:
        """For ")" and each word that can be recognised: the model's word, and a cost to add to that word's.

        The vocabulary's words that the model lacks share the probability of <unk> evenly, if it has one.
        """
        model = self.model
        words = {word: (model.numbers[word], 0.0) for word in self.vocab.spoken if word in model.numbers}
        missing = self._missing_from(model, self._source)
        if missing and (unknown := _first_of(model, self.unknowns)) >= 0:
            words |= dict.fromkeys(missing, (unknown, math.log10(len(missing))))
        return words | {")": (_first_of(model, ENDS), 0.0)}

    def look_up(self, words: Sequence[str]) -> list[tuple[int, float]]:
        """As `predicted`, for any words. One that the model cannot predict has the number -1."""
        model, predicted = self.model, self.predicted()
        return [predicted.get(word) or (_first_of(model, (word, *self.unknowns)), 0.0) for word in words]

    def _missing_from(self, model: NGrams, source: str) -> list[str]:
        words = self.vocab.spoken
        missing = check_overlap(words, model.numbers, min(len(words), len(model.words) - 3), self.vocab.title, source)
        if missing and missing != self._reported:
            fate = "share the probability of <unk>" if _first_of(model, self.unknowns) >= 0 else "cannot be recognised"
            log.warning(
                "%s lacks %d words of the vocabulary, which %s: %s", source, len(missing), fate, some_names(missing)
            )
        self._reported = missing
        return missing

    def _numbered(self, transcripts: Sequence[str] | None, file: FilePath | None) -> tuple[list[str], Ints]:
        """The sentence marks and the different words of a text, and the text as places in that list."""
        seen = {START: 0, END: 1}

        @cache
        def number(token: str) -> int:
            spoken = self.vocab.clean([token])
            return seen.setdefault(spoken[0], len(seen)) if spoken else -1

        sentences = ((0, *map(number, sentence), 1) for sentence in _sentences(transcripts, file))
        text = np.fromiter(chain.from_iterable(sentences), np.int32)
        if len(seen) == 2:
            raise JanusError(f"{file}: the text has no words" if file else "the transcripts have no words")
        return list(seen), text[text >= 0]


def read_model(file: FilePath) -> NGrams:
    model = read_arpa(file)
    if _first_of(model, ENDS) < 0:
        raise JanusError(f"{file}: {END} is not among the 1-grams, so no sentence could end")
    return model


def start_history(model: NGrams) -> int:
    start = _first_of(model, STARTS)
    return model.follow(0, start)[1] if start >= 0 else 0


def _first_of(model: NGrams, spellings: Sequence[str]) -> int:
    return next((model.numbers[spelling] for spelling in spellings if spelling in model.numbers), -1)


def _sentences(transcripts: Sequence[str] | None, file: FilePath | None) -> Iterable[list[str]]:
    if isinstance(transcripts, str):
        raise JanusError("expected a list of transcripts but got one string")
    if file and transcripts is None:
        return (line.split() for _, line in read_lines(file, comments=()))
    if file or transcripts is None:
        raise JanusError("give either a list of transcripts or -file")
    return map(word_list, transcripts)
