"""Files that an earlier version wrote must still open. Never write tests/fixtures/training again; add to it."""

from pathlib import Path

import numpy as np
import pytest

import pyjanus
from tests.tasks import toy_task

FIXTURES = Path(__file__).parents[1] / "fixtures" / "training"
FRAMES = np.arange(36).reshape(12, 3) ** 2 % 7


@pytest.fixture
def task():
    """The fixtures were made from these 12 frames, divided evenly among the states of TWO."""
    task = toy_task(ref_n=1)
    task.hmm.make(["TWO"])
    task.fs.eval({"X": FRAMES})
    return task


def test_labels(task):
    task.path.bload(FIXTURES / "even.labels", hmm=task.hmm)
    assert task.path.phones() == [("B", 0, 3), ("C", 4, 7), ("A", 8, 11)]
    task.path.bload(FIXTURES / "weighted.labels", hmm=task.hmm)
    frames, _, gammas = task.path.entries()
    assert len(frames) > 12
    np.testing.assert_allclose(np.bincount(frames, gammas), 1)


def test_accumulators(task):
    task.sns.create_accus()
    task.cbs.load_accus(FIXTURES / "codebooks.accus")
    task.dss.load_accus(FIXTURES / "distributions.accus")
    task.cbs.min_count = 1
    task.sns.update()
    np.testing.assert_allclose(task.cbs["C-b"].means[0], FRAMES[4:6].mean(axis=0))
    assert task.dss["C-b"].count == 2


def test_statistics(task):
    lda, polyphones, mllt = pyjanus.LDA(), pyjanus.PolyphoneSet(task.fs, "X"), pyjanus.MLLT(task.sns)
    for accumulator, name in ((lda, "lda"), (polyphones, "polyphones"), (mllt, "mllt")):
        accumulator.load_accus(FIXTURES / f"{name}.accus")
        assert accumulator.count == 12
    np.testing.assert_allclose(lda["late"].mean, FRAMES[6:].mean(axis=0))
    assert polyphones.puts()[2] == ["ROOT-b", ["B", "C", "A"], 2]


def test_a_matrix():
    matrix = pyjanus.DMatrix()
    matrix.bload(FIXTURES / "thirds.dmatrix")
    assert np.array_equal(matrix, FRAMES / 3)


def test_a_system():
    np.save("frames.npy", np.float32(FRAMES))
    alignment = pyjanus.System.load(FIXTURES / "system").align("frames.npy", "TWO")
    assert [phone[:3] for phone in alignment.phones] == [("B", 0, 3), ("C", 4, 7), ("A", 8, 11)]


def test_a_system_opens_whatever_comment_mark_its_sets_had(task):
    task.dict.comment_char = task.sets.comment_char = "#"
    task.dict.add(";SEMICOLON", ["A"])
    pyjanus.System(task.hmm).save("system")
    assert pyjanus.System.load("system").hmm.dict == task.dict and task.dict.comment_char == "#"
