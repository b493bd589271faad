"""Timing whole processes, and finding the peer and the data."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
PYJANUS = [sys.executable, "-m", "pyjanus"]
ROUNDS = int(os.environ.get("PYJANUS_BENCHMARK_ROUNDS", "5"))

# A child's peak memory starts from its parent's, so a fresh, small parent does the measuring.
_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(status != 0)
"""


class Skip(Exception):
    """A benchmark lacks its data or its peer."""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    median_seconds: float = 0.0
    """The CPU time of runs that were made in turns."""


class Row(NamedTuple):
    """One line of the report; a module's `rows(work)` yields them."""

    task: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""


def kaldi_folder() -> Path | None:
    on_path = shutil.which("ivector-compute-plda")
    for folder in (os.environ.get("KALDI_BIN"), ROOT / ".kaldi" / "bin", on_path and Path(on_path).parent):
        if folder and (Path(folder) / "ivector-compute-plda").exists():
            return Path(folder)
    return None


def measure(command: Sequence[str | Path], cwd: Path, repeats: int = 3) -> Timing:
    """The fastest of several runs of one process and its children, with one BLAS thread."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    if folder := kaldi_folder():
        environment["PATH"] += f"{os.pathsep}{folder}"
    timings = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as report:
            words = [sys.executable, "-S", "-c", _MEASURE, report.name, *map(str, command)]
            result = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
            if result.returncode:
                raise RuntimeError(f"{command} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
            seconds, cpu_seconds, peak = map(float, report.read().split())
        timings.append(Timing(seconds, cpu_seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(timings, key=lambda timing: timing.cpu_seconds)


def measure_kaldi(script: str, cwd: Path, repeats: int = 3) -> Timing:
    """Time a shell script of Kaldi programs. Stages joined by a pipe would use two cores: go through files."""
    if kaldi_folder() is None:
        raise Skip("Kaldi is not installed: run `make kaldi`, or set KALDI_BIN")
    return measure(["bash", "-e", "-o", "pipefail", "-c", script], cwd, repeats)


def in_turns(*runs: Callable[[], Timing], rounds: int = ROUNDS) -> list[Timing]:
    """The least time of each, with the median time. They alternate, so that a slow minute meets all alike."""
    return [
        Timing(*map(min, zip(*timings, strict=True)))._replace(
            median_seconds=statistics.median(timing.cpu_seconds for timing in timings)
        )
        for timings in zip(*([run() for run in runs] for _ in range(rounds)), strict=True)
    ]


def compare(task: str, ours: Timing, peer: Timing, target: str = "", *, by_clock: bool = False) -> Row:
    """A row whose ratio is the peer's CPU time over ours: above 1, pyjanus is faster."""
    own, theirs = (each.seconds if by_clock else each.cpu_seconds for each in (ours, peer))
    ratio = f"{theirs / own:.2f}"
    if ours.median_seconds and peer.median_seconds and not by_clock:
        ratio += f" (medians {peer.median_seconds / ours.median_seconds:.2f})"
    return Row(task, f"{own:.2f} s, {ours.peak_mb:.0f} MB", f"{theirs:.2f} s", ratio, target)


def an4_workspace(work: Path, repeats: int = 1) -> Path:
    """A writable copy of AN4 whose trainIDs is repeated, with an empty folder `step`."""
    source = SHARED / "an4"
    if not source.is_dir():
        raise Skip("the reference data (../shared) is not here")
    workspace = Path(tempfile.mkdtemp(prefix="an4-", dir=work))
    for folder in ("prepare", "inienv"):
        shutil.copytree(source / folder, workspace / folder, copy_function=shutil.copyfile)
        (workspace / folder).chmod(0o755)
    (workspace / "data").symlink_to(source / "data")
    (workspace / "step").mkdir()
    (workspace / "prepare" / "trainIDs").write_text((source / "prepare" / "trainIDs").read_text() * repeats)
    return workspace


def speechocean_workspace(work: Path) -> Path:
    """Its train and dev lists, with its language model."""
    source, workspace = SHARED / "speechocean", work / "speechocean"
    if not source.is_dir():
        raise Skip("the reference data (../shared) is not here")
    flags = "-dev", source / "dev", "-langmod", source / "langmod"
    measure([*PYJANUS, "import-corpus", source / "train", source / "lexicon.txt", workspace, *flags], work, 1)
    return workspace
