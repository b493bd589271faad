"""`pyjanus align` from audio to TextGrids, beside the steps of Kaldi's align_fmllr.sh; and on an hour with faults."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import pyjanus
from benchmarks.harness import PYJANUS, Row, an4_workspace, measure, speechocean_workspace
from benchmarks.kaldi_recipe import Recipe
from pyjanus.labels.textgrid import read_interval_tiers

HOUR, MISSING = 3600, 0.05


def rows(work: Path) -> Iterator[Row]:
    yield from _corpus("AN4", an4_workspace(work), Recipe(work), "")
    workspace = speechocean_workspace(work)
    yield from _corpus("speechocean", workspace, Recipe(work, workspace), "3")


def _corpus(name: str, workspace: Path, kaldi: Recipe, aim: str) -> Iterator[Row]:
    measure([*PYJANUS, "recipe", workspace], workspace, 1)
    theirs, system = kaldi.align_adapted(), workspace / "exp" / "final"
    ours = measure([*PYJANUS, "align", system, kaldi.folder / "test", "aligned", "-jobs", "1"], workspace)
    text, ratio = f"{ours.cpu_seconds:.1f} s, {ours.peak_mb:.0f} MB", theirs.cpu_seconds / ours.cpu_seconds
    yield Row(f"{name}: CPU time to align {kaldi.test_list}", text, f"{theirs.cpu_seconds:.1f} s", f"{ratio:.2f}", aim)
    yield from hour(name, system, [kaldi.folder / "test", kaldi.folder / "train"], workspace / "hour")


def hour(name: str, system: Path, sources: list[Path], folder: Path) -> Iterator[Row]:
    """Join utterances, with some missing from the text and as many from the audio."""
    os.makedirs(folder)
    tables = {
        table: dict(line.split(None, 1) for source in sources for line in (source / table).read_text().splitlines())
        for table in ("wav.scp", "text", "utt2spk")
    }
    random, parts, words, starts, seconds = np.random.default_rng(0), [], [], {}, 0.0
    for key in tables["wav.scp"]:
        if seconds >= HOUR:
            break
        has_audio, has_text = (chance := random.random()) >= MISSING, chance < 1 - MISSING
        if has_audio and has_text:
            starts[key] = seconds
        words += tables["text"][key].split() * has_text
        if has_audio:
            parts.append(soundfile.read(tables["wav.scp"][key], dtype="int16")[0])
            seconds += len(parts[-1]) / 16000
    soundfile.write(folder / "hour.wav", np.concatenate(parts), 16000)
    (folder / "hour.txt").write_text(" ".join(words))
    for table, values in tables.items():
        (folder / table).write_text("".join(f"{key} {values[key]}\n" for key in starts))

    timing = measure([*PYJANUS, "align", system, "hour.wav", "whole", "-jobs", "1"], folder, 1)
    cost = f"{timing.cpu_seconds:.0f} s, {timing.peak_mb:.0f} MB"
    yield Row(f"{name}: CPU time for {seconds / 60:.0f} minutes in one file", cost, target="120 s, 1,000 MB")

    found: dict[str, list[tuple[float, float]]] = {}
    for start, end, word in _words(folder / "whole" / "hour.TextGrid"):
        found.setdefault(word, []).append((start, end))
    pyjanus.align_corpus(system, folder, folder / "alone")
    near = [
        (np.abs(np.array(found.get(word, [(-1, -1)])) - offset - times).max(axis=1) < 0.1001).any()
        for key, offset in starts.items()
        for *times, word in _words(folder / "alone" / f"{key}.TextGrid")
    ]
    yield Row(f"{name}: words within 0.1 s of their place when aligned alone", f"{np.mean(near):.1%}", target="98%")


def _words(file: Path) -> list[tuple[float, float, str]]:
    return [each for each in read_interval_tiers(file)[0].intervals if each[2] not in ("", "<untranscribed>")]
