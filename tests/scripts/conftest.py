import shutil

import pytest

from pyjanus.demo import corpus, make_workspace


@pytest.fixture(scope="session")
def small_demo(tmp_path_factory):
    """The demo with 64 utterances to train on and 16 to test on. Copy it before changing it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "VOICES", 10)
        patch.setattr(corpus, "TEST_VOICES", 2)
        return make_workspace(tmp_path_factory.mktemp("small") / "demo")


@pytest.fixture
def workspace(small_demo, tmp_path):
    return shutil.copytree(small_demo, tmp_path / "ws")
