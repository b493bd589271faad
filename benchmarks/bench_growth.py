"""The recipe on speechocean once and repeated ten times (29 hours), with models of the same size and one job."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PYJANUS, Row, measure, speechocean_workspace

COLUMNS = "Training data", "CPU time", "Peak memory", "Time over that of one copy", "Target"
FLAGS = "-jobs 1 -monoGaussianN 2000 -leafN 570 -gaussianN 9700 -lmWeight 30 -lmPenalty 0"
REPEATS = 10


def rows(work: Path) -> Iterator[Row]:
    workspace = speechocean_workspace(work)
    prepare = workspace / "prepare"
    (prepare / "devIDs").unlink()
    keys = (prepare / "trainIDs").read_text().split()
    lines = {line.split()[0]: line for line in (prepare / "dbase.dat").read_text().splitlines()}
    seconds = []
    for repeats in (1, REPEATS):
        # Each copy has its own names for utterances and speakers, so that nothing can be reused.
        copies = [re.sub(r"(^|\{utt |\{speaker )", rf"\g<1>{n}+", lines[key]) for n in range(repeats) for key in keys]
        (prepare / "dbase.dat").write_text("\n".join([*copies, ""]))
        (prepare / "trainIDs").write_text("".join(line.split()[0] + "\n" for line in copies))
        shutil.rmtree(workspace / "exp", ignore_errors=True)
        timing = measure([*PYJANUS, "recipe", workspace, *FLAGS.split()], work, 1)
        seconds.append(timing.cpu_seconds)
        growth, target = f"{seconds[-1] / seconds[0]:.1f}", f"{repeats} at most" * (repeats > 1)
        yield Row(f"{len(copies):,} utterances", f"{seconds[-1]:.0f} s", f"{timing.peak_mb:.0f} MB", growth, target)
