"""scripts/recipe.tcl on AN4 and speechocean, beside Kaldi's speaker-adaptive recipe: errors, CPU time and memory."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pyjanus
from benchmarks.harness import PYJANUS, ROOT, Row, Timing, an4_workspace, measure, speechocean_workspace
from benchmarks.kaldi_recipe import Recipe

SCRIPTS = ROOT / "scripts"
ONE_JOB = "-jobs", "1"


def rows(work: Path) -> Iterator[Row]:
    workspace = an4_workspace(work)
    measure([*PYJANUS, SCRIPTS / "recipe.tcl", workspace], work, 1)  # compiles the kernels too
    yield from _corpus("AN4", workspace, Recipe(work), "2.8%")
    workspace = speechocean_workspace(work)
    yield from _corpus("speechocean", workspace, Recipe(work, workspace), "44%")


def _corpus(name: str, workspace: Path, kaldi: Recipe, aim: str) -> Iterator[Row]:
    """The error rate is the recipe's with no settings. The times leave tuning out, as Kaldi's do."""
    training, (decoding, rates) = kaldi.adaptive(), kaldi.decode_adapted()
    recipe, prepare = [*PYJANUS, str(SCRIPTS / "recipe.tcl"), str(workspace)], workspace / "prepare"
    printed = subprocess.run(recipe, capture_output=True, text=True, check=True).stdout
    weight, penalty = (str(getattr(pyjanus.System(workspace / "exp" / "final").lm, n)) for n in ("weight", "penalty"))
    theirs = f"{min(rates.values()):.1f}% at its best weight and penalty, {rates[15, 0]:.1f}% at weight 15"
    yield Row(f"{name}: word error rate on {kaldi.test_list}", re.findall(r"WER (\S+%)", printed)[-1], theirs, "", aim)

    tested, flags = (prepare / kaldi.test_list).read_text(), [*ONE_JOB, "-lmWeight", weight, "-lmPenalty", penalty]
    (prepare / kaldi.test_list).unlink()
    shutil.rmtree(workspace / "exp")
    yield _cpu_row(f"{name}: CPU time from audio to model", measure([*recipe, *flags], workspace, 1), training)
    (prepare / "testIDs").write_text(tested)
    ours = measure([*PYJANUS, SCRIPTS / "9-decode.tcl", workspace, *flags], workspace, 1)
    yield _cpu_row(f"{name}: CPU time to decode, both passes", ours, decoding)


def _cpu_row(task: str, ours: Timing, theirs: Timing) -> Row:
    text, ratio = f"{ours.cpu_seconds:.1f} s, {ours.peak_mb:.0f} MB", theirs.cpu_seconds / ours.cpu_seconds
    return Row(task, text, f"{theirs.cpu_seconds:.1f} s", f"{ratio:.2f}", "4, in 500 MB")
