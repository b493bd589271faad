import numpy as np
import pytest

from pyjanus import LDA
from pyjanus.parallel.processes import stop_workers


@pytest.fixture(autouse=True)
def _no_default_jobs(monkeypatch):
    monkeypatch.delenv("PYJANUS_JOBS", raising=False)


@pytest.fixture(scope="module", autouse=True)
def _no_workers_left():
    yield
    stop_workers()


@pytest.fixture
def utterances():
    """Forty (frames, labels) pairs far from the origin, whose classes turn up one by one."""
    random = np.random.default_rng(0)
    labels = [random.integers(0, 2 + index // 4, 50) for index in range(40)]
    return [(1000 + random.normal(size=(50, 6)) + each[:, None], each) for each in labels]


@pytest.fixture
def bits():
    """Everything that an LDA has accumulated, in a form that compares bit for bit."""

    def of(lda: LDA):
        statistics, count = lda.statistics, len(lda)
        return (
            list(lda),
            statistics.counts[:count].tobytes(),
            statistics.means[:count].tobytes(),
            statistics.scatter.tobytes(),
        )

    return of


@pytest.fixture
def is_running():
    def check(pid):
        import psutil

        return psutil.pid_exists(int(pid)) and psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE

    return check
