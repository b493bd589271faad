import pickle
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


def test_every_other_type_of_the_last_release_is_whole():
    task = pyjanus.load_pickle(RELEASED[0].parent / "9b71dba.pickle.gz")
    frame_n, expected = len(task.path), task.expected
    assert task.search.tree_fwd.hypo_list.words() == expected["heard"]
    task.store.eval({"utt": "u1"})
    task.search.decode()
    assert task.search.tree_fwd.hypo_list.words() == expected["heard"]
    assert task.plda.count == task.polyphones.count == task.mllt.count == frame_n
    assert task.fronted.stats.num_classes == 6 and task.fronted.front.output_dim == 2
    assert task.stats.statistics.counts[:2].tolist() == [3, 4] and task.adaptor.tot_weight == 5
    assert (task.dbase.first(), task.dbase["b"], task.errors.error_n) == ("a", {"text": "TWO"}, 1)
    assert [word.name for word in task.alignment.words] == ["TWO", "OH", "ONE"]
    assert task.distrib.count == task.dss["B-b"].count == 7 and task.node.question == "-1=SOME"
    before = task.hmm.graph.senones.tolist()
    task.sets["SOME"].delete("A")
    assert task.hmm.graph.senones.tolist() != before
    task.vocab["OH"].f_tag = True
    task.system.save("system")
    assert len(pyjanus.System("system").hmm.dict) == len(task.dict)
    for name, each in vars(task).items():
        assert type(pickle.loads(pickle.dumps(each))) is type(each) and repr(each), name
