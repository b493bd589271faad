"""The package as it is installed, and what holds for every type in it."""

import doctest
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError, catalogue
from pyjanus.demo import make_workspace
from pyjanus.objects.base import Accumulator, type_name
from pyjanus.tcl.binder import BINDINGS
from pyjanus.tcl.signature import REQUIRED

ROOT = Path(__file__).parent.parent

FIRST_LDA = """
[FeatureSet fs] setDesc @../prepare/featdesc
fs setAccess @../prepare/feataccess
[Phones phones] read ../prepare/phones
PhonesSet phonesSet
Tags tags
[TmSet tms] read ../prepare/trans
[Dictionary dict phones tags] read ../prepare/dict
[CodebookSet cbs fs] read ../inienv/cbs-desc
[DistribSet dss cbs] read ../inienv/dss-desc
[Tree dst phones phonesSet tags dss] read ../inienv/tree-desc
SenoneSet sns [DistribStream stream dss dst] -phones phones -tags tags
[TopoSet tps sns tms] read ../prepare/topoSet
[Tree ttree phones phonesSet tags tps] read ../prepare/topoTree
[DBase dbase] open ../prepare/dbase.dat ../prepare/dbase.idx -mode r
HMM hmm dict [AModelSet amo ttree ROOT]
Path p
LDA lda fs MSC 16
foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }
foreach utt [read [open ../prepare/trainIDs]] { readPath $utt dbase fs ../data/labels/$utt p sns MSC; lda accu p }
lda update
[DMatrix A] simdiag [DMatrix K] lda.matrixT lda.matrixW
[FMatrix B] DMatrix A
makeArray record [dbase get $utt]
hmm make $record(text) -optWord SIL
"""


def succeed(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = make_workspace(tmp_path_factory.mktemp("package"))
    (folder / "step").mkdir(exist_ok=True)
    return folder


@pytest.fixture
def trained(janus, workspace, monkeypatch):
    monkeypatch.chdir(workspace / "step")
    janus.eval(FIRST_LDA)
    return janus


def test_first_lda_in_python_without_tkinter_gives_tcls_matrix(trained, workspace, tmp_path):
    code = "import runpy, sys; sys.modules['tkinter'] = sys.modules['_tkinter'] = None; del sys.argv[0]\n"
    code += "runpy.run_path(sys.argv[0], run_name='__main__')"
    succeed(sys.executable, "-c", code, ROOT / "scripts" / "first_lda.py", workspace, cwd=tmp_path)
    matrix = pyjanus.FMatrix()
    matrix.bload(tmp_path / "lda.bmat")
    assert matrix.shape == (16, 16)
    np.testing.assert_allclose(matrix, trained["B"], atol=1e-5)


def make_one(janus, name):
    """An object of a type, from those that exist."""
    for existing, each in janus.items():
        if type_name(type(each)) == name:
            return existing
    cls = janus.types[name]
    if made_by := getattr(cls, "made_by", ""):
        owner = make_one(janus, made_by)
        return next(path for part in janus.eval(owner + ".").split() if type(janus[path := f"{owner}.{part}"]) is cls)
    if name == "Adapter":
        janus.eval("fs setNorm [SpeakerNorm adapted RAW MSC]")
    if name == "PHMMSet":
        return janus.call(name, "myPHMMSet", "ttree", "ROOT")
    plain = {"string": "NGramLM" if name == "LingKS" else "MSC", "int": 16, "file": "stored", "DescribedSet": "dss"}
    words = []
    for name_or_flag, _, kind, default, _ in BINDINGS[cls].constructor().parameters:
        if default is REQUIRED or name == "Vocab" and name_or_flag in ("-dictionary", "-acousticModel"):
            value = plain.get(kind.label) or make_one(janus, type_name(kind.object_type))
            value = "FEAT" if name_or_flag == "target" else value
            words += [name_or_flag, value] if name_or_flag.startswith("-") else [value]
    return janus.call(name, f"my{name}", *words)


def inside(janus, path):
    """The path, and those of its first item and of its sub-objects."""
    yield path
    parts = [
        part.partition("..")[0] + ")" * ("(" in part) for part in janus.call(path + ".").split() if "-1" not in part
    ]
    for inner in [f"{path}.{part}" for part in parts]:
        if path.count(".") < 2 and isinstance(janus.get(inner), pyjanus.JanusObject):
            yield from inside(janus, inner)


def settings(janus, path):
    janus.call("catch", [path, "configure"], "answer")
    return janus.eval("set answer").removeprefix(path)


def test_every_type_pickles_and_has_a_repr_settings_and_help(trained):
    for name in catalogue.TYPES:
        root = make_one(trained, name)
        assert trained.call(root, "type") == name
        for path in inside(trained, root):
            original = trained[path]
            copy = pickle.loads(pickle.dumps(original))
            assert repr(original).startswith("<" + type_name(type(original))), path
            assert repr(copy) == repr(original), path
            assert "Methods:" in trained.call(path, "-help")
            trained["copy"] = copy
            assert settings(trained, "copy") == settings(trained, path), path


def test_every_exported_name_imports_without_tkinter():
    succeed(sys.executable, "-c", "import sys; sys.modules['tkinter'] = None; from pyjanus import *; LDA, Interpreter")


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    # The wheel is built from the sdist, so this checks both.
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=_not_source)
    succeed(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
    shutil.rmtree(source)
    (wheel,) = Path("dist").glob("*.whl")
    succeed(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", "site", wheel
    )
    package = tmp_path / "site" / "pyjanus"
    for name in (
        "py.typed",
        "__init__.pyi",
        *(
            each.relative_to(ROOT)
            for folder in ("scripts", "prepare")
            for each in ROOT.glob(f"{folder}/*")
            if each.is_file()
        ),
        *(each.relative_to(ROOT / "pyjanus") for each in ROOT.glob("pyjanus/**/*.tcl")),
    ):
        assert (package / name).is_file(), name
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    where = "from pyjanus.files.bundled import bundled; print(bundled('prepare'))"
    assert succeed(sys.executable, "-c", where, env=environment) == f"{package / 'prepare'}\n"
    assert "eigenvalues" in succeed("site/bin/pyjanus", "--demo", "demo", env=environment).lower()
    assert list(Path("demo").glob("**/lda.bmat"))


def _not_source(folder, names):
    outputs = {"build", "dist", "demo", "pyjanus.egg-info"} if Path(folder) == ROOT else set()
    return [name for name in names if name.startswith(".") or name == "__pycache__" or name in outputs]


def test_no_trainer_shows_or_drops_its_statistics_while_it_is_merged(trained):
    tried = 0
    for name in catalogue.TYPES:
        if not issubclass(cls := trained.types[name], Accumulator) and not hasattr(cls, "accumulators"):
            continue
        root, binding = make_one(trained, name), BINDINGS[cls]
        calls = [call for call in ("saveAccus file", "clearAccus") if call.split()[0] in binding.methods]
        calls += ["configure -count"] * ("-count" in binding.settings)
        for call in calls:
            with pytest.raises(JanusError, match="is being merged"):
                trained.eval(f"catch {{sns createAccus}}; parallelForeach x 1 -jobs 1 -merge {root} {{{root} {call}}}")
            tried += 1
    assert tried > 15


def test_help_opens_with_an_example_that_runs():
    failed, attempted = doctest.testmod(pyjanus)
    assert attempted and not failed


def test_the_reference_has_no_docstring_of_pythons_own():
    assert "Initialize self" not in (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
