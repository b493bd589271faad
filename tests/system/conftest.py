from types import SimpleNamespace

import pytest

import pyjanus
from pyjanus.demo import make_workspace


@pytest.fixture(scope="session")
def demo(tmp_path_factory, run):
    """The demo's trained system, and the key, speaker, file and words of each utterance that it was not trained on."""
    workspace = make_workspace(tmp_path_factory.mktemp("system") / "demo")
    result = run("recipe", workspace, env={"PYJANUS_JOBS": "1"})
    assert result.returncode == 0, result.stderr
    dbase = pyjanus.DBase(workspace / "prepare" / "dbase.dat")
    records = [dbase[key] for key in (workspace / "prepare" / "testIDs").read_text().split()]
    audio = workspace / "data" / "audio"
    utterances = [
        SimpleNamespace(key=each["utt"], speaker=each["speaker"], file=audio / each["adc"], words=each["text"].split())
        for each in records
    ]
    return SimpleNamespace(workspace=workspace, folder=workspace / "exp" / "final", utterances=utterances)


@pytest.fixture
def system(demo):
    return pyjanus.System.load(demo.folder)
