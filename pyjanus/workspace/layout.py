"""Writing a workspace: prepare/ describes a task, inienv/ its first models, data/ holds it, scripts/ works on it."""

import shutil
import wave
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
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
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.bundled import bundled
from pyjanus.files.lists import join_list, quote
from pyjanus.files.text import encode, read_text
from pyjanus.labels.frames import PARTIAL_KEY, SEGMENTS
from pyjanus.language.arpa import write_arpa
from pyjanus.language.estimation import uniform
from pyjanus.lexicon.lexicon_files import write_lexicon
from pyjanus.lexicon.phones import Phones, PhonesSet, Tags
from pyjanus.lexicon.spelling import PAD, SILENCE, SILENT_WORDS, Pronunciation

GAUSSIANS = 8

# What prepare/featdesc computes from audio.
FEATURE, COEFFICIENTS, WINDOW = "MSC", 16, "16ms"
USUAL_RATE = 16000

_SHARED_BY_ALL_TASKS = ("trans", "topoSet", "topoTree")


class ListedUtterance(NamedTuple):
    key: str
    speaker: str
    words: Sequence[str]
    original_key: str = ""
    """The corpus's own key, where that could not be used."""
    partial_labels: bool = False


class SignalForm(NamedTuple):
    rate: int
    feature_size: int = 0
    """The number of coefficients of features that came with the corpus; 0 for audio."""
    frame_shift: float = FeatureSet.frame_shift.default


def begin_workspace(folder: Path) -> None:
    for name in ("prepare", "inienv", "data", "scripts"):
        (folder / name).mkdir(parents=True)
    for script in bundled("scripts").iterdir():
        if script.is_file():
            shutil.copyfile(script, folder / "scripts" / script.name)


def data_file(folder: Path, kind: str, name: str) -> Path:
    if not (parent := folder.joinpath("data", kind)).is_dir():
        parent.mkdir()
    return parent / name


def write_audio(folder: Path, key: str, samples: Samples, rate: int) -> None:
    with open(data_file(folder, "audio", f"{key}.wav"), "xb") as stream, wave.open(stream, "wb") as audio:
        audio.setparams((1, 2, rate, len(samples), "NONE", ""))
        audio.writeframes(samples.tobytes())


def write_features(folder: Path, key: str, frames: np.ndarray) -> None:
    np.save(data_file(folder, "features", f"{key}.npy"), frames)


def write_labels(folder: Path, key: str, frames: Iterable[int], models: Iterable[str]) -> None:
    file = data_file(folder, "labels", key)
    text = "".join([f"{frame} {quote(model)}\n" for frame, model in zip(frames, models, strict=True)])
    file.write_bytes(encode(text, file))


def write_dictionary(file: Path, entries: Iterable[tuple[str, Pronunciation]]) -> None:
    """The words for silence are added here."""
    write_lexicon(file, chain(((word, (SILENCE,)) for word in SILENT_WORDS), entries))


def write_word_list(file: FilePath, words: Iterable[str]) -> None:
    write_lines(file, (f"{{{word}}}" if word[0] in "#;" else word for word in map(quote, words)))


def describe_task(
    folder: Path,
    lists: Mapping[str, Sequence[ListedUtterance]],
    phones: Sequence[str],
    vocabulary: Sequence[str],
    signal_form: SignalForm,
) -> None:
    """Fill inienv/, and prepare/ apart from its dictionaries and language model. `lists` has train, test and so on."""
    prepare = folder / "prepare"
    for name in _SHARED_BY_ALL_TASKS:
        shutil.copyfile(bundled("prepare") / name, prepare / name)
    _write_front_end(prepare, signal_form)
    inventory = Phones(list(dict.fromkeys([PAD, SILENCE, *phones])))
    inventory.name = "phones"
    inventory.write(prepare / "phones")
    _write_initial_models(folder / "inienv", inventory, signal_form.feature_size or COEFFICIENTS)
    write_lines(prepare / "dbase.dat", (_record_line(each, signal_form) for part in lists.values() for each in part))
    for name, listings in lists.items():
        write_lines(prepare / f"{name}IDs", (listing.key for listing in listings))
    if vocabulary:
        write_word_list(prepare / "vocab", vocabulary)
        write_arpa(prepare / "langmod.flat", uniform(vocabulary))


def _write_front_end(prepare: Path, signal_form: SignalForm) -> None:
    settings = [f"$fes configure -samplingRate {signal_form.rate / 1000:g}"] * (signal_form.rate != USUAL_RATE)
    if signal_form.frame_shift != FeatureSet.frame_shift.default:
        settings.append(f"$fes configure -frameShift {signal_form.frame_shift:g}")
    variant = ".features" if signal_form.feature_size else ""
    write_lines(prepare / "featdesc", [*settings, *read_text(bundled("prepare") / f"featdesc{variant}").splitlines()])
    shutil.copyfile(bundled("prepare") / f"feataccess{variant}", prepare / "feataccess")


def _record_line(listing: ListedUtterance, signal_form: SignalForm) -> str:
    key, speaker, words, original_key, partial_labels = listing
    fields = [["utt", key], ["speaker", speaker]]
    fields.append(["features", f"{key}.npy"] if signal_form.feature_size else ["adc", f"{key}.wav"])
    if words:
        # A single value stands for itself, so a single word is put as the list that `text` always is.
        fields.append(["text", *(words if len(words) != 1 else [join_list(words)])])
    if original_key:
        fields.append(["original", original_key])
    if partial_labels:
        fields.append([PARTIAL_KEY, "1"])
    return format_line(key, join_list(fields))


def _write_initial_models(inienv: Path, phones: Phones, size: int) -> None:
    codebooks = CodebookSet(FeatureSet())
    distributions = DistribSet(codebooks)
    tree = Tree(phones, PhonesSet(), Tags(), distributions)
    for phone in phones:
        for segment in SEGMENTS if phone != PAD else ():
            add_model(phone, segment, FEATURE, GAUSSIANS, size, "DIAGONAL", codebooks, distributions, tree)
    codebooks.name, distributions.name, tree.name = "cbs", "dss", "dst"
    codebooks.write(inienv / "cbs-desc")
    distributions.write(inienv / "dss-desc")
    tree.write(inienv / "tree-desc")
