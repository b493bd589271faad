"""A system's words beyond its dictionary: the whole lexicon, and the language model with its vocabulary.

Both can be large and many jobs need neither, so a loaded system keeps them packed until they are asked for.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from pyjanus.alignment.hmm import HMM
from pyjanus.decoder.language_model import Lm
from pyjanus.decoder.vocab import Vocab
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.language.ngrams import END, START, NGrams, Section
from pyjanus.lexicon.spelling import UNKNOWN_WORD, Lexicon, Pronunciation

LEXICON_FORMAT = StoredFormat("lexicon")
LM_FORMAT = StoredFormat("language model")


class PackedLexicon(NamedTuple):
    facts: dict[str, Any]
    arrays: Arrays

    @classmethod
    def of(cls, entries: Iterable[tuple[str, Pronunciation]]) -> Self:
        spelt = dict(entries)
        numbers = {phone: number for number, phone in enumerate(sorted(set().union(*spelt.values())))}
        arrays: Arrays = {
            "names": np.frombuffer(json.dumps(list(spelt)).encode(), np.uint8),
            "ends": np.cumsum([len(phones) for phones in spelt.values()], dtype=np.int32),
            "phones": np.array([numbers[phone] for phones in spelt.values() for phone in phones], np.uint16),
        }
        return cls({"phones": list(numbers)}, arrays)

    def entries(self) -> Iterator[tuple[str, Pronunciation]]:
        names, ends = json.loads(self.arrays["names"].tobytes()), self.arrays["ends"].tolist()
        phones = tuple(np.array(self.facts["phones"], object)[self.arrays["phones"]])
        return zip(names, map(phones.__getitem__, map(slice, [0, *ends], ends)), strict=True)


class PackedLm(NamedTuple):
    facts: dict[str, Any]
    arrays: Arrays

    @classmethod
    def of(cls, lm: Lm) -> Self:
        model, vocab = lm.model, lm.vocab
        facts = {"weight": lm.weight, "penalty": lm.penalty, "order": model.order, "words": model.words}
        facts |= {"silence": vocab.silence_word, "vocabulary": {name: flag == "1" for name, flag in vocab.rows()}}
        sections = enumerate(model.sections(), 1)
        return cls(facts, {f"{name}{n}": array for n, section in sections for name, array in section._asdict().items()})

    @property
    def weight(self) -> float:
        return self.facts["weight"]

    @property
    def penalty(self) -> float:
        return self.facts["penalty"]

    def unpack(self, hmm: HMM) -> Lm:
        facts = self.facts
        vocab = Vocab.of(facts["vocabulary"], hmm.dict, hmm.amodel_set, facts["silence"])
        lm = Lm(vocab, weight=self.weight, penalty=self.penalty)
        orders = range(1, facts["order"] + 1)
        sections = [Section(*(self.arrays[f"{name}{n}"] for name in Section._fields)) for n in orders]
        lm.use(NGrams(facts["words"], sections), "the system's language model")
        return lm


def respell(model: NGrams, lexicon: Lexicon) -> list[str]:
    """Give a model's words the lexicon's spellings, and return those that the lexicon lacks."""
    unknown = []
    # Of `The` and `the`, the likelier becomes `THE`.
    for number in np.argsort(next(iter(model.sections())).costs, kind="stable").tolist():
        word = model.words[number]
        if word in lexicon or word.lower() in (START, END, UNKNOWN_WORD):
            continue
        if (found := lexicon.find(word)) and found not in model.numbers:
            model.words[number], model.numbers[found] = found, model.numbers.pop(word)
        else:
            unknown.append(word)
    return unknown
