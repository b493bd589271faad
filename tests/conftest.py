import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import pyjanus
from benchmarks.harness import SHARED, kaldi_folder

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A run in the background starts with Ctrl-C ignored, and so would every program that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def janus():
    with pyjanus.Interpreter() as interpreter:
        yield interpreter


@pytest.fixture(scope="session")
def run():
    """Run the pyjanus program."""

    def run_pyjanus(*arguments, env=None, **options):
        options.setdefault("input", "")
        command = [sys.executable, "-m", "pyjanus", *map(str, arguments)]
        environment = os.environ | (env or {})
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, env=environment, **options)

    return run_pyjanus


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data (../shared) is not here")
    return SHARED


@pytest.fixture
def an4(shared, tmp_path, monkeypatch):
    """A writable AN4 workspace; the working directory is its folder `step`."""
    workspace = tmp_path / "an4"
    for folder in ("prepare", "inienv"):
        shutil.copytree(shared / "an4" / folder, workspace / folder, copy_function=shutil.copyfile)
        (workspace / folder).chmod(0o755)
    (workspace / "data").symlink_to(shared / "an4" / "data")
    (workspace / "step").mkdir()
    monkeypatch.chdir(workspace / "step")
    return workspace


@pytest.fixture(scope="session")
def kaldi():
    """Run a Kaldi program and return what it prints."""
    folder = kaldi_folder()
    if folder is None:
        pytest.skip("Kaldi is not installed: run `make kaldi`, or set KALDI_BIN")

    def run_kaldi(program, *arguments):
        result = subprocess.run([Path(folder) / program, *map(str, arguments)], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_kaldi
