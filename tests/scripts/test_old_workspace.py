"""A workspace of release 0.1.0 still trains and decodes with that release's own scripts."""

import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASE = "9b71dba"


def test_the_old_recipe_runs(workspace, run):
    command = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE, "scripts"]
    archive = shutil.which("git") and subprocess.run(command, capture_output=True).stdout
    if not archive:
        pytest.skip("the history of the project is not here")
    shutil.rmtree(workspace / "scripts")
    with tarfile.open(fileobj=io.BytesIO(archive)) as scripts:
        scripts.extractall(workspace, filter="data")
    result = run(workspace / "scripts" / "recipe.tcl", workspace, env={"PYJANUS_JOBS": "2"})
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"WER ([\d.]+)%", result.stdout)[1]) < 10
