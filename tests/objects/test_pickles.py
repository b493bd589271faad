from pathlib import Path

import numpy as np
import pytest

import pyjanus

RELEASED = sorted((Path(__file__).parent.parent / "fixtures" / "objects").glob("*.pickle.gz"))


@pytest.fixture(params=RELEASED, ids=lambda file: file.name)
def task(request):
    """The toy task with a context tree, aligned and accumulated once, as a release pickled it."""
    return pyjanus.load_pickle(request.param)


def test_an_earlier_releases_path_and_models_work(task):
    assert task.path.words() == task.expected["words"]
    task.path.bsave("labels")
    loaded, again = pyjanus.Path(), pyjanus.Path()
    loaded.bload("labels", hmm=task.hmm)
    assert again.viterbi(task.hmm) == pytest.approx(task.expected["score"], rel=1e-5)
    assert loaded.phones() == again.phones() == task.path.phones()
    task.sns.accu(task.path)
    assert task.dss.table["counts"].sum() == pytest.approx(2 * len(task.path))


def test_an_earlier_releases_statistics_and_results_work(task):
    for accumulator in (task.lda, task.plda, task.samples):
        accumulator.accu(task.path)
    task.lda.update()
    assert np.isfinite(task.lda.eigenvalues()).all()
    assert task.lda.count == sum(each.count for each in task.samples.values()) == 2 * len(task.path)
    assert (task.scores.eer(), task.lm.score(["ONE"])) == (task.expected["eer"], task.expected["lm"])
