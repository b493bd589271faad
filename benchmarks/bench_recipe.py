"""scripts/recipe.tcl on AN4, beside Kaldi's recipe: CPU time from audio to the model, and the word error rate."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PYJANUS, ROOT, Row, an4_workspace, measure
from benchmarks.kaldi_recipe import Recipe

SCRIPTS = ROOT / "scripts"


def rows(work: Path) -> Iterator[Row]:
    workspace = an4_workspace(work)
    kaldi = Recipe(work)
    theirs = kaldi.triphones()
    # Our time includes decoding the test set, since it is one command. The first run may have to compile.
    for jobs, repeats in ((2, 2), (1, 1)):
        for _ in range(repeats):
            shutil.rmtree(workspace / "exp", ignore_errors=True)
            ours = measure(["env", f"PYJANUS_JOBS={jobs}", *PYJANUS, SCRIPTS / "recipe.tcl", workspace], work, 1)
        text = f"{ours.cpu_seconds:.1f} s ({ours.seconds:.1f} s by the clock), {ours.peak_mb:.0f} MB"
        ratio = f"{theirs.cpu_seconds / ours.cpu_seconds:.2f}"
        yield Row(
            f"CPU time of the recipe, {jobs} job{'s' * (jobs > 1)}", text, f"{theirs.cpu_seconds:.1f} s", ratio, "3"
        )
    printed = subprocess.run(
        [*PYJANUS, SCRIPTS / "9-decode.tcl", workspace], capture_output=True, text=True, check=True
    )
    rates = " / ".join(f"{kaldi.decode(weight=weight)[1]:.1f}" for weight in (12, 15, 18))
    ours_rate = re.findall(r"WER (\S+%)", printed.stdout)[-1]
    yield Row("Word error rate", ours_rate, f"{rates}% at LM weights 12 / 15 / 18", target="5.1%")
