"""Every tcl and python block of the manual runs, and the generated files are current."""

import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

from pyjanus import JanusError
from pyjanus.demo import make_workspace

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(tcl|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return make_workspace(tmp_path_factory.mktemp("docs"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, workspace, janus, tmp_path, monkeypatch):
    step = shutil.copytree(workspace, tmp_path / "workspace") / "step"
    step.mkdir(exist_ok=True)
    monkeypatch.chdir(step)
    # As the main module, so that what an example defines can be pickled, as it can in a user's script.
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        lines_before = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * lines_before + block[2], page, "exec"), vars(main))
            continue
        try:
            janus.eval(block[2])
        except JanusError as error:
            error.add_note(f"in the block at {page.name}:{lines_before}\n{error.trace}")
            raise
        assert janus.exit_status is None, f"the block at {page.name}:{lines_before} exits before its end"


def test_the_reference_and_the_type_stub_are_current():
    result = subprocess.run([sys.executable, ROOT / "docs" / "generate.py", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
