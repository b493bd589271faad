"""Writing a workspace: prepare/ describes a task, inienv/ its first models, data/ holds it, scripts/ works on it."""

import shutil
import wave
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.initial import add_model
from pyjanus.acoustic.tree import Tree
from pyjanus.audio.samples import Samples
from pyjanus.dbase.records import format_line
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files.atomic import write_lines
from pyjanus.files.bundled import bundled
from pyjanus.files.lists import join_list, quote
from pyjanus.files.text import encode, read_text
from pyjanus.labels.frames import SEGMENTS
from pyjanus.language.arpa import write_arpa
from pyjanus.language.estimation import kneser_ney, uniform
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.lexicon.phones import Phones, PhonesSet, Tags
from pyjanus.lexicon.spelling import PAD, SILENCE, SILENT_WORDS

GAUSSIANS = 8

# What prepare/featdesc computes.
FEATURE, COEFFICIENTS, WINDOW = "MSC", 16, "16ms"
USUAL_RATE = 16000

_SHARED_BY_ALL_TASKS = ("feataccess", "trans", "topoSet", "topoTree")

Pronunciations = Mapping[str, Sequence[Sequence[str]]]


class Listing(NamedTuple):
    key: str
    speaker: str
    words: Sequence[str]


def begin_workspace(folder: Path) -> None:
    for name in ("prepare", "inienv", "data/audio", "scripts"):
        (folder / name).mkdir(parents=True)
    for script in bundled("scripts").iterdir():
        if script.is_file():
            shutil.copyfile(script, folder / "scripts" / script.name)


def write_audio(folder: Path, key: str, samples: Samples, rate: int) -> None:
    with open(folder / "data" / "audio" / f"{key}.wav", "xb") as stream, wave.open(stream, "wb") as audio:
        audio.setparams((1, 2, rate, len(samples), "NONE", ""))
        audio.writeframes(samples.tobytes())


def write_labels(folder: Path, key: str, frames: Iterable[int], models: Iterable[str]) -> None:
    file = folder / "data" / "labels" / key
    file.parent.mkdir(exist_ok=True)
    text = "".join([f"{frame} {quote(model)}\n" for frame, model in zip(frames, models, strict=True)])
    file.write_bytes(encode(text, file))


def describe_task(
    folder: Path,
    entries: Sequence[Listing],
    test_keys: Collection[str],
    phones: Sequence[str],
    pronunciations: Pronunciations,
    rate: int,
) -> None:
    """Fill prepare/ and inienv/. `phones` and `pronunciations` are those of speech: silence is added here."""
    prepare = folder / "prepare"
    for name in _SHARED_BY_ALL_TASKS:
        shutil.copyfile(bundled("prepare") / name, prepare / name)
    setting = [f"$fes configure -samplingRate {rate / 1000:g}"] if rate != USUAL_RATE else []
    write_lines(prepare / "featdesc", [*setting, *read_text(bundled("prepare") / "featdesc").splitlines()])
    inventory = _write_lexicon(prepare, phones, pronunciations)
    _write_initial_models(folder / "inienv", inventory)
    training = [entry for entry in entries if entry.key not in test_keys]
    write_lines(prepare / "dbase.dat", map(_record_line, entries))
    write_lines(prepare / "trainIDs", (entry.key for entry in training))
    write_lines(prepare / "testIDs", (entry.key for entry in entries if entry.key in test_keys))
    _write_language_models(prepare, list(pronunciations), training)


def _record_line(entry: Listing) -> str:
    # A single value stands for itself, so a single word is put as the list that `text` always is.
    text = entry.words if len(entry.words) != 1 else [join_list(entry.words)]
    fields = [["utt", entry.key], ["speaker", entry.speaker], ["adc", f"{entry.key}.wav"], ["text", *text]]
    return format_line(entry.key, join_list(fields))


def _write_lexicon(prepare: Path, phones: Sequence[str], pronunciations: Pronunciations) -> Phones:
    inventory = Phones(list(dict.fromkeys([PAD, SILENCE, *phones])))
    dictionary = Dictionary(inventory, Tags())
    for word in SILENT_WORDS:
        dictionary.add(word, [SILENCE])
    for word, variants in pronunciations.items():
        for number, variant in enumerate(variants, 1):
            dictionary.add(word if number == 1 else f"{word}({number})", list(variant))
    inventory.name, dictionary.name = "phones", "dict"
    inventory.write(prepare / "phones")
    dictionary.write(prepare / "dict")
    write_lines(prepare / "vocab", map(quote, pronunciations))
    return inventory


def _write_initial_models(inienv: Path, phones: Phones) -> None:
    codebooks = CodebookSet(FeatureSet())
    distributions = DistribSet(codebooks)
    tree = Tree(phones, PhonesSet(), Tags(), distributions)
    for phone in phones:
        for segment in SEGMENTS if phone != PAD else ():
            add_model(phone, segment, FEATURE, GAUSSIANS, COEFFICIENTS, "DIAGONAL", codebooks, distributions, tree)
    codebooks.name, distributions.name, tree.name = "cbs", "dss", "dst"
    codebooks.write(inienv / "cbs-desc")
    distributions.write(inienv / "dss-desc")
    tree.write(inienv / "tree-desc")


def _write_language_models(prepare: Path, words: list[str], training: Sequence[Listing]) -> None:
    numbers = {word: number for number, word in enumerate(words, 2)}
    text = np.fromiter((n for entry in training for n in (0, *map(numbers.__getitem__, entry.words), 1)), np.int32)
    write_arpa(prepare / "langmod", kneser_ney(words, text, 2))
    write_arpa(prepare / "langmod.flat", uniform(words))
