"""The demo's synthetic corpus: who says what."""

from pathlib import Path

import numpy as np

from pyjanus.demo.synthesis import RATE, Synthesiser
from pyjanus.files.atomic import write_lines
from pyjanus.files.bundled import bundled
from pyjanus.language.arpa import write_arpa
from pyjanus.language.estimation import kneser_ney
from pyjanus.lexicon.lexicon_files import read_lexicon
from pyjanus.lexicon.phones import Phones
from pyjanus.lexicon.spelling import SILENCE
from pyjanus.workspace import layout
from pyjanus.workspace.layout import ListedUtterance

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
    lexicon = read_lexicon(bundled("prepare") / "dict")
    vocabulary = list(filter(lexicon.is_speech, lexicon))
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
                variants = lexicon.pronunciations(word)
                spoken += variants[random.integers(len(variants))]
                if position == length or random.random() < PAUSE_PROBABILITY:
                    spoken.append(SILENCE)
            samples, models = synthesiser.speak(voice, spoken)
            entries.append(ListedUtterance(f"{speaker}-{take}", speaker, words))
            layout.write_audio(folder, entries[-1].key, samples, RATE)
            layout.write_labels(folder, entries[-1].key, range(len(models)), models)
    split = -TEST_VOICES * UTTERANCES_PER_VOICE
    lists = {"train": entries[:split], "test": entries[split:]}
    layout.describe_task(folder, lists, phones.names, vocabulary, layout.SignalForm(RATE))
    layout.write_dictionary(folder / "prepare" / "dict", lexicon.entries(vocabulary))
    _write_bigram(folder / "prepare" / "langmod", vocabulary, lists["train"])
    write_lines(folder / "data" / "README", ["This speech is synthetic: pyjanus --demo made it, with exact labels."])


def _write_bigram(file: Path, vocabulary: list[str], training: list[ListedUtterance]) -> None:
    numbers = {word: number for number, word in enumerate(vocabulary, 2)}
    text = [number for listing in training for number in (0, *map(numbers.__getitem__, listing.words), 1)]
    write_arpa(file, kneser_ney(vocabulary, np.array(text, np.int32), 2))
