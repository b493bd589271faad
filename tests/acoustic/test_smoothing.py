import numpy as np
import pytest

from pyjanus.acoustic.scoring import Posteriors, Utterance
from tests.tasks import toy_task


def test_variances_are_drawn_toward_their_codebooks_average():
    task, random = toy_task(), np.random.default_rng(0)
    codebook, untouched = task.cbs[0], task.cbs[1].variances
    codebook.means = [[-50] * 3, [50] * 3]
    groups = random.normal(-50, 1, (90, 3)), random.normal(50, 3, (10, 3))
    task.sns.create_accus()
    utterance = Utterance("", ({"X": np.vstack(groups).astype(np.float32)},))
    task.sns.accumulate(utterance, Posteriors(np.arange(100), np.zeros(100, np.int32), np.ones(100)))
    task.cbs.smoothing, task.cbs.variance_floor = 30, 1e-8
    task.cbs.update()
    average = 0.9 * groups[0].var(axis=0) + 0.1 * groups[1].var(axis=0)
    wanted = [(len(each) * each.var(axis=0) + 30 * average) / (len(each) + 30) for each in groups]
    assert codebook.variances == pytest.approx(np.array(wanted), rel=1e-4)
    assert (task.cbs[1].variances == untouched).all()
