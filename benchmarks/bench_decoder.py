"""Decoding AN4 from audio against Kaldi's two decoders, and a generated 20,000-word trigram task."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import generated_task
from benchmarks.harness import PYJANUS, ROOT, Row, Timing, an4_workspace, compare, measure, measure_kaldi
from benchmarks.kaldi_recipe import Recipe
from pyjanus import WordErrors

REPEATS = 6
"""Copies of testIDs: 35 minutes of speech."""
KALDI_WEIGHTS = (12, 15, 18)
ONE_JOB = ["env", "PYJANUS_JOBS=1", *PYJANUS]

LARGE_TASK = """
cbs load weights
Vocab voc -dictionary dict -acousticModel amo
Search s voc [Lm lm voc langmod]
WordErrors errors
foreach line [split [string trim [read [open text]]] \\n] {
    set words [lassign $line utt]
    s treeFwd -eval [list [list utt $utt]]
    errors add $utt $words [s.treeFwd.hypoList words]
}
errors write errors
"""


def rows(work: Path) -> Iterator[Row]:
    yield from _large_task(work)
    yield from _an4(work)


def _an4(work: Path) -> Iterator[Row]:
    kaldi = Recipe(work)
    kaldi.triphones()
    workspace = an4_workspace(work)
    measure([*PYJANUS, ROOT / "scripts" / "recipe.tcl", workspace], work, 1)
    # The system without speaker adaptation, since Kaldi's decoders make one pass here.
    command = [*ONE_JOB, ROOT / "scripts" / "9-decode.tcl", workspace, "-system", "second-lda"]
    measure(command, work, 1)
    errors = WordErrors()
    for key, *words in map(str.split, (workspace / "exp" / "hypotheses").read_text().splitlines()):
        errors.add(key, kaldi.records[key]["text"], words)
    _repeat_test_set(workspace / "prepare")
    ours = measure(command, work, 2)
    # Kaldi is faster at a lower weight, so it gets the lowest at which it is as accurate, or else its most accurate.
    rates = {weight: kaldi.decode(lattices=False, weight=weight)[1] for weight in KALDI_WEIGHTS}
    weight = min(KALDI_WEIGHTS, key=lambda weight: max(rates[weight], round(errors.rate, 2)))
    kaldi.data("repeated", "testIDs", REPEATS)
    for program, lattices, target in (("gmm-latgen-faster", True, "2"), ("gmm-decode-faster", False, "1")):
        peer, rate = kaldi.decode("tri", "repeated", lattices=lattices, weight=weight)
        task = f"AN4 testIDs {REPEATS} times from audio, WER {errors.rate:.1f}%; {program} at beam 13, WER {rate:.1f}%"
        yield compare(task, ours, peer, target)


def _repeat_test_set(prepare: Path) -> None:
    """Each copy has its own names for utterances and speakers, so that nothing can be reused."""
    keys = (prepare / "testIDs").read_text().split()
    lines = {line.split()[0]: line for line in (prepare / "dbase.dat").read_text().splitlines()}
    copies = [re.sub(r"(^|\{utt |\{speaker )", rf"\g<1>{n}+", lines[key]) for n in range(REPEATS) for key in keys]
    (prepare / "dbase.dat").write_text("\n".join([*lines.values(), *copies, ""]))
    (prepare / "testIDs").write_text("".join(line.split()[0] + "\n" for line in copies))


def _lattices(folder: Path) -> Row:
    scripts = {
        "plain.tcl": "Lattice configure -beamWidth 0" + LARGE_TASK,
        "lattices.tcl": LARGE_TASK.replace("    errors add", "    s lattice\n    errors add").replace(
            "s.treeFwd", "s.lattice"
        ),
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"{generated_task.LOAD}\n{script}")
    plain, lattices = (measure([*PYJANUS, name], folder, 2) for name in scripts)
    return compare("The same with a lattice and confidences for each utterance, against none", lattices, plain, "0.8")


def _large_task(work: Path) -> Iterator[Row]:
    folder = work / "large"
    folder.mkdir()
    with contextlib.chdir(folder):
        generated_task.generate(words=20_000, sentences=300_000, utterances=30)
    (folder / "decode.tcl").write_text(generated_task.LOAD + LARGE_TASK)
    ours = measure([*PYJANUS, "decode.tcl"], folder, 1)
    seconds = sum(len(np.load(file)) for file in folder.glob("*.npy")) / 100
    rate = (folder / "errors").read_text().splitlines()[-1].split()[1]
    task = f"20,000 words, 3 million n-grams, 15,000 Gaussians (generated), loading included, WER {rate}; real time"
    yield compare(task, ours, Timing(seconds, seconds, 0), "1, in under 2 GB")

    yield _lattices(folder)

    (folder / "read.py").write_text("from pyjanus.language.arpa import read_arpa\nread_arpa('langmod')\n")
    ours = measure([PYJANUS[0], "read.py"], folder, 1)
    peer = measure_kaldi("arpa2fst langmod /dev/null", folder, 1)
    yield compare("Read those n-grams; arpa2fst", ours, peer)
    shutil.rmtree(folder)
