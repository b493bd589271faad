"""A system's words beyond its dictionary: the whole lexicon, and the language model with its vocabulary.

Both can be large and many jobs need neither, so a loaded system keeps them packed until they are asked for.
"""

import json
from typing import Any, NamedTuple, Self

import numpy as np

from pyjanus.alignment.hmm import HMM
from pyjanus.decoder.language_model import Lm
from pyjanus.decoder.vocab import Vocab
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.language.ngrams import NGrams, Section
from pyjanus.lexicon.spelling import Lexicon
from pyjanus.objects.sets import collector_paused

LEXICON_FORMAT = StoredFormat("lexicon")
LM_FORMAT = StoredFormat("language model")


class PackedLexicon(NamedTuple):
    facts: dict[str, Any]
    arrays: Arrays

    @classmethod
    def of(cls, lexicon: Lexicon) -> Self:
        entries = dict(lexicon.entries(lexicon))
        numbers = {phone: number for number, phone in enumerate(sorted(lexicon.phones))}
        arrays: Arrays = {
            "names": np.frombuffer(json.dumps(list(entries)).encode(), np.uint8),
            "ends": np.cumsum([len(phones) for phones in entries.values()], dtype=np.int32),
            "phones": np.array([numbers[phone] for phones in entries.values() for phone in phones], np.uint16),
        }
        return cls({"phones": list(numbers), "keepStress": lexicon.keep_stress}, arrays)

    def unpack(self) -> Lexicon:
        with collector_paused():
            names, ends = json.loads(self.arrays["names"].tobytes()), self.arrays["ends"].tolist()
            phones = tuple(np.array(self.facts["phones"], object)[self.arrays["phones"]])
            pronunciations = map(phones.__getitem__, map(slice, [0, *ends], ends))
            return Lexicon(zip(names, pronunciations, strict=True), keep_stress=self.facts["keepStress"])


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

    def unpack(self, hmm: HMM) -> Lm:
        facts = self.facts
        vocab = Vocab.of(facts["vocabulary"], hmm.dict, hmm.amodel_set, facts["silence"])
        lm = Lm(vocab, weight=facts["weight"], penalty=facts["penalty"])
        orders = range(1, facts["order"] + 1)
        sections = [Section(*(self.arrays[f"{name}{n}"] for name in Section._fields)) for n in orders]
        lm.use(NGrams(facts["words"], sections), "the system's language model")
        return lm
