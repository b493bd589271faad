"""The demo's synthetic corpus: who says what."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pyjanus.demo.synthesis import RATE, Synthesiser
from pyjanus.files.atomic import write_lines
from pyjanus.files.bundled import bundled
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.lexicon.phones import Phones, Tags
from pyjanus.workspace import layout
from pyjanus.workspace.layout import SILENCE, SILENT_WORDS, Listing

SEED = 1996
VOICES, TEST_VOICES = 40, 8
UTTERANCES_PER_VOICE = 8
WORDS_PER_UTTERANCE = (3, 5)
PAUSE_PROBABILITY = 0.15


def write_corpus(folder: Path) -> None:
    """Fill an empty folder with the whole workspace."""
    layout.begin_workspace(folder)
    phones = Phones()
    phones.read(bundled("prepare") / "phones")
    pronunciations = _pronunciations(phones)
    vocabulary = list(pronunciations)
    random = np.random.default_rng(SEED)
    synthesiser = Synthesiser(random)
    entries = []
    for number in range(1, VOICES + 1):
        speaker, voice = f"synth{number:02}", synthesiser.voice(is_high=number % 2 == 0)
        for take in range(1, UTTERANCES_PER_VOICE + 1):
            length = random.integers(*WORDS_PER_UTTERANCE, endpoint=True)
            words = [vocabulary[index] for index in random.integers(len(vocabulary), size=length)]
            spoken = [SILENCE]
            for position, word in enumerate(words, 1):
                spoken += pronunciations[word][random.integers(len(pronunciations[word]))]
                if position == length or random.random() < PAUSE_PROBABILITY:
                    spoken.append(SILENCE)
            samples, models = synthesiser.speak(voice, spoken)
            entries.append(Listing(f"{speaker}-{take}", speaker, words))
            layout.write_audio(folder, entries[-1].key, samples, RATE)
            layout.write_labels(folder, entries[-1].key, range(len(models)), models)
    test_keys = {entry.key for entry in entries[-TEST_VOICES * UTTERANCES_PER_VOICE :]}
    layout.describe_task(folder, entries, test_keys, phones.names, pronunciations, RATE)
    write_lines(folder / "data" / "README", ["This speech is synthetic: pyjanus --demo made it, with exact labels."])


def _pronunciations(phones: Phones) -> dict[str, list[list[str]]]:
    dictionary = Dictionary(phones, Tags())
    dictionary.read(bundled("prepare") / "dict")
    pronunciations = defaultdict(list)
    for word in dictionary.values():
        if word.name not in SILENT_WORDS:
            pronunciations[word.base].append([phone.name for phone in word.phones])
    return pronunciations
