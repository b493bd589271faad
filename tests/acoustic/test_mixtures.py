import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import pyjanus
from pyjanus import JanusError
from pyjanus.acoustic import rows
from tests.tasks import bind, mixture_costs, speak, toy_task


def label(task, frames, senones, gammas=None):
    task.fs.eval({"X": frames})
    task.path.make(task.sns, from_=0, to=len(frames) - 1)
    for frame, senone in enumerate(senones):
        task.path.item_list[frame].add(1, senone_x=int(senone), gamma=1.0 if gammas is None else gammas[frame])


def parameters(task):
    return np.concatenate(
        [task.cbs.table["means"].ravel(), task.cbs.table["precisions"].ravel(), task.dss.table["costs"]]
    )


@pytest.mark.parametrize("function", ["base", "opt"])
@pytest.mark.parametrize("offset", [0, 100_000])
def test_costs_match_scipy_with_shared_codebooks_and_weighted_streams(function, offset):
    task = toy_task(ref_n=3, streams=2)
    random = np.random.default_rng(1)
    task.dss.add("shared", "A-b")
    task.dss["shared"].val = [5, 1, 1]
    task.sns.add("mixed", ["shared", "B-e"])
    task.sns.add("plain", ["A-b", "C-b"])
    for stream, weight in zip(task.sns.stream, (0.75, 0.5), strict=True):
        stream.weight = weight
        stream.distrib_set.codebook_set.table["means"][:] += offset
    task.sns.set_score_fct(function)
    frames = offset + 3 * random.normal(size=(37, 3))
    task.fs.eval({"X": frames})
    expected = [
        sum(
            s.weight * mixture_costs(s.distrib_set[m], frames, function == "opt")
            for s, m in zip(task.sns.stream, senone.models, strict=True)
        )
        for senone in task.sns.values()
    ]
    np.testing.assert_allclose(task.sns.costs(np.arange(2)), np.transpose(expected), rtol=1e-5)
    assert task.sns.score("plain", 5) == pytest.approx(expected[1][5], rel=1e-5)


def test_codebooks_of_several_features_and_long_utterances():
    task = toy_task(ref_n=40)
    task.cbs.add("wide", "Y", 2, 5)
    task.dss.add("wide", "wide")
    random = np.random.default_rng(0)
    task.fs["X"], task.fs["Y"] = random.normal(size=(3000, 3)), random.normal(size=(3000, 5))
    costs = task.sns.costs(np.arange(9)[::-1])
    for column, name in enumerate(list(task.dss)[::-1]):
        np.testing.assert_allclose(
            costs[:, column], mixture_costs(task.dss[name], task.fs["Y" if name == "wide" else "X"]), rtol=1e-5
        )


def test_an_edit_through_numpy_shows_in_the_next_score(janus):
    task = toy_task(ref_n=1)
    bind(janus, task)
    task.fs["X"] = np.zeros((1, 3))
    before = float(janus.eval("dss score A-b 0"))
    np.asarray(janus["cbs:A-b.mat"])[:] = 0
    assert float(janus.eval("dss score A-b 0")) == pytest.approx(
        mixture_costs(task.dss["A-b"], np.zeros((1, 3)))[0], rel=1e-5
    )
    assert before > float(janus.eval("dss score A-b 0"))
    with pytest.raises(JanusError, match="is 1 x 3, not 2 x 3"):
        janus.eval("cbs:A-b.mat resize 2 3")


@pytest.mark.filterwarnings("ignore:Best performing initialization")
def test_one_em_step_matches_scikit_learn():
    task = toy_task(ref_n=3)
    frames = (2 * np.random.default_rng(2).normal(size=(2000, 3))).astype(np.float32)
    distribution = task.dss[0]
    weights, codebook = distribution.val.astype(float), distribution.codebook
    start = {"means_init": codebook.means.astype(float), "precisions_init": codebook.precisions.astype(float)}
    oracle = GaussianMixture(
        3, covariance_type="diag", max_iter=1, reg_covar=0, weights_init=weights / weights.sum(), **start
    )
    oracle.fit(frames.astype(float))
    label(task, frames, [0] * len(frames))
    task.sns.create_accus()
    assert task.sns.accu(task.path) == pytest.approx(mixture_costs(distribution, frames).sum(), rel=1e-6)
    task.sns.update()
    np.testing.assert_allclose(codebook.means, oracle.means_, atol=1e-4)
    np.testing.assert_allclose(codebook.variances, oracle.covariances_, rtol=1e-4)
    np.testing.assert_allclose(distribution.val, oracle.weights_, rtol=1e-4)


@pytest.mark.parametrize("method", ["viterbi", "fwd_bwd"])
def test_em_never_lowers_the_likelihood(method):
    random = np.random.default_rng(3)
    speaker, task = toy_task(seed=1), toy_task(seed=2)
    transcripts = [list(random.choice(["ONE", "TWO", "OH", "SIL"], 3)) for _ in range(20)]
    corpus = [(words, speak(speaker, words, random)[0]) for words in transcripts]
    task.sns.create_accus()
    costs = []
    for _ in range(8):
        task.sns.clear_accus()
        costs.append(0)
        for words, frames in corpus:
            task.hmm.make(words, opt_word=["SIL"])
            costs[-1] += getattr(task.path, method)(task.hmm, eval={"X": frames})
            task.sns.accu(task.path)
        task.sns.update()
    assert (np.diff(costs) < 1e-2).all()
    assert costs[-1] < 0.8 * costs[0]


def test_accumulators_split_saved_and_added_equal_one_pass():
    random = np.random.default_rng(4)
    frames, senones, gammas = 1e4 + random.normal(size=(900, 3)), random.integers(8, size=900), random.random(900)
    whole, parts, total = toy_task(), toy_task(), toy_task()
    for task in (whole, parts, total):
        task.cbs.table["means"][:] = task.cbs.table["means"] / 4 + 1e4
        task.sns.create_accus()
    label(whole, frames, senones, gammas)
    whole.sns.accu(whole.path)
    label(parts, frames, senones, gammas)
    for first in (0, 300, 600):
        parts.sns.clear_accus()
        parts.sns.accu(parts.path, from_=first, to=first + 299)
        for name in ("cbs", "dss"):
            getattr(parts, name).save_accus(name)
            assert getattr(total, name).load_accus(name) == 8
    for name in ("cbs", "dss"):
        ours, theirs = (getattr(task, name).statistics_of(np.arange(8)).arrays for task in (whole, total))
        for key in ours:
            np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-10)
    with pytest.raises(JanusError, match="distribution accumulators file, not"):
        total.cbs.load_accus("dss")


def test_a_later_streams_wrong_feature_leaves_the_first_streams_accumulators_empty():
    task = toy_task(streams=2)
    first, second = (stream.distrib_set for stream in task.sns.stream)
    second.codebook_set.add("wide", "X", 2, 5)
    second.add("wide", "wide")
    task.sns.add("mixed", ["A-b", "wide"])
    task.sns.create_accus()
    label(task, np.ones((4, 3)), [task.sns.index("mixed")] * 4)
    with pytest.raises(JanusError, match="has dimN 5"):
        task.sns.accu(task.path)
    assert not first.table["counts"].any()


def test_rows_keep_their_values_through_any_removals_and_additions():
    random, table, expected = np.random.default_rng(0), rows.Rows(), []
    table.create("value", float, fill=-1)
    for step in range(600):
        if expected and random.random() < 0.45:
            item = random.choice([len(expected) - 1, random.integers(len(expected))])
            table.remove(item)
            del expected[item]
        else:
            table.append(size := int(random.integers(1, 4)))
            assert (table["value"][-size:] == -1).all()
            table["value"][-size:] = step
            expected.append([step] * size)
        if step % 7 == 0:
            copied = pickle.loads(pickle.dumps(table))
            assert [copied["value"][copied.of(item)].tolist() for item in range(len(expected))] == expected


def test_the_size_of_a_block_of_rows_makes_no_difference(monkeypatch):
    results = []
    for block_rows in (3, 1000):
        monkeypatch.setattr("pyjanus.matrices.blocks.BLOCK_VALUES", 3 * block_rows)  # the toy task has 3 coefficients
        task, random = toy_task(), np.random.default_rng(4)
        task.cbs.add("new", "X", 2, 3)
        task.cbs.variance_floor = 0.9
        label(task, random.normal(size=(300, 3)), random.integers(7, size=300))
        task.sns.create_accus()
        task.sns.accu(task.path)
        task.cbs.save_accus("cbs")
        task.cbs.load_accus("cbs")
        task.sns.update()
        results.append(parameters(task))
    np.testing.assert_allclose(*results, rtol=1e-6)


@pytest.mark.parametrize("problem", [JanusError, MemoryError])
def test_a_description_that_fails_leaves_the_codebooks_as_they_were(problem, monkeypatch):
    def no_memory(*arguments):
        raise MemoryError

    task = toy_task()
    before, size = parameters(task), len(task.cbs)
    Path("good").write_text("wide Y 2 5 DIAGONAL\nnarrow Z 30 1 DIAGONAL\n")
    Path("bad").write_text("wide Y 2 50 DIAGONAL\n" * 2)
    with monkeypatch.context() as patch, pytest.raises(problem):
        patch.setattr(np, "full", no_memory)
        task.cbs.read("bad" if problem is JanusError else "good")
    assert (len(task.cbs), task.cbs.table.width) == (size, 3)
    assert (parameters(task) == before).all()
    task.cbs.read("good")
    assert (task.cbs["wide"].means.tolist(), task.cbs["narrow"].variances.tolist()) == ([[0] * 5] * 2, [[1]] * 30)
    assert (task.cbs.table["means"][:16, :3].ravel() == before[:48]).all()


def test_rewrite_rules_and_accu_arithmetic(janus):
    task = toy_task()
    bind(janus, task)
    label(task, np.random.default_rng(0).normal(size=(5, 3)), [0, 0, 1, 1, 1])
    janus.eval("cbs createAccus; sns accu p; cbs saveAccus a; cbs clearAccus")
    janus.eval("[RewriteSet r] add SIL-b A-b; r add SIL-e A-b; cbs configure -rewriteSet r; cbs loadAccus a")
    janus.eval("cbs:B-b.accu := cbs:A-b.accu; cbs:B-b.accu += cbs:A-b.accu; cbs:B-e := cbs:C-e")
    assert [round(task.cbs[name].accu.count, 6) for name in ("SIL-b", "A-b", "B-b")] == [0, 5, 10]
    assert (task.cbs["B-e"].means == task.cbs["C-e"].means).all()


def test_a_rewrite_rule_wins_over_the_files_own_name():
    saved, loaded = toy_task(seed=1), toy_task(seed=2)
    saved.cbs.save("cbs")
    loaded.cbs.rewrite_set = pyjanus.RewriteSet()
    loaded.cbs.rewrite_set.add("A-b", "A-e")
    assert loaded.cbs.load("cbs") == 7
    assert (loaded.cbs["A-e"].means == saved.cbs["A-b"].means).all()


def test_starved_models_stay_sane_and_are_reported(caplog):
    task = toy_task()
    task.cbs.add("new", "X", 2, 3)
    frames = 50 + np.random.default_rng(5).normal(size=(203, 3))
    frames[:100, 0] = 50
    label(task, frames, [0] * 100 + [2] * 100 + [1] * 3)
    kept = task.cbs[1].means.copy()
    task.sns.create_accus()
    with pytest.raises(JanusError, match="no data"):
        task.sns.update()
    task.sns.accu(task.path)
    task.sns.update()
    assert (task.cbs[1].means == kept).all()
    np.testing.assert_allclose(task.cbs["new"].means[0], frames.mean(axis=0), rtol=1e-5)
    assert task.cbs[0].variances[task.cbs[0].accu.counts.argmax(), 0] == pytest.approx(
        0.01 * frames[:, 0].var(), rel=1e-3
    )
    assert task.dss[0].val.min() >= 0.99e-5
    assert "7 of 9 codebooks had too few frames" in caplog.text


def test_a_starved_model_is_reported_once_and_that_of_unknown_words_never(caplog):
    task = toy_task()
    task.cbs.add("SPN-m", "X", 2, 3)
    task.sns.create_accus()
    for senones in [0], [0, 1]:
        label(task, np.random.default_rng(5).normal(size=(100 * len(senones), 3)), senones * 100)
        task.sns.accu(task.path)
        task.sns.update()
    assert caplog.text.count("too few frames") == 1 and "7 of 9" in caplog.text


def test_weight_files_have_the_documented_bytes():
    task = toy_task(ref_n=1, dim=2, segments="m")
    cbs = pyjanus.CodebookSet(task.fs)
    cbs.add("AA", "X", 1, 2)
    cbs["AA"].means, cbs["AA"].variances = [[1, 2]], [[4, 0.5]]
    cbs.save("cbs")
    assert Path("cbs").read_bytes() == struct.pack(">ih3siii5f", 1, 2, b"AA", 1, 2, 2, 1, 2, 0.25, 2, np.log(2))
    Path("each").write_bytes(struct.pack(">ih3siii3fi3f", 1, 2, b"AA", 1, 2, -1, 9, 7, 8, 2, 1, 0.5, 0))
    cbs.load("each")
    assert (cbs["AA"].means.tolist(), cbs["AA"].variances.tolist()) == ([[7, 8]], [[1, 2]])


@pytest.mark.parametrize("values", [[0.25, 0.75], -np.log([0.25, 0.75])])
def test_distribution_files_hold_weights_or_their_negative_logs(values):
    task = toy_task()
    Path("dss").write_bytes(struct.pack(">ih4sh4si2f", 1, 3, b"A-b", 3, b"A-b", 2, *values))
    assert task.dss.load("dss") == 1
    np.testing.assert_allclose(task.dss["A-b"].val, [0.25, 0.75], rtol=1e-6)


def test_weights_load_back_exactly_and_bad_files_change_nothing():
    saved, loaded = toy_task(seed=1), toy_task(seed=2)
    saved.cbs.save("cbs")
    saved.dss.save("dss")
    before = parameters(loaded)
    for name, other in (("cbs", "dss"), ("dss", "cbs")):
        data = Path(name).read_bytes()
        for damaged in (
            b"",
            data[:-3],
            data + b"x",
            Path(other).read_bytes(),
            b"\x7f\xff\xff\xff" + data[4:],
            b"text\n",
        ):
            Path("bad").write_bytes(damaged)
            with pytest.raises(JanusError, match="^bad: "):
                getattr(loaded, name).load("bad")
    with pytest.raises(JanusError, match="has size 2 x 3 there but 4 x 3"):
        toy_task(ref_n=4).cbs.load("cbs")
    assert (parameters(loaded) == before).all()
    loaded.cbs.load("cbs")
    loaded.dss.load("dss")
    assert (parameters(loaded) == parameters(saved)).all()


def test_weights_that_could_not_be_loaded_do_not_replace_a_file():
    task = toy_task()
    task.cbs.save("cbs")
    saved = Path("cbs").read_bytes()
    task.cbs["B-e"].mat.set(0, 0, np.inf)
    with pytest.raises(JanusError, match="^cbs: codebook B-e has a NaN, an infinite value"):
        task.cbs.save("cbs")
    assert Path("cbs").read_bytes() == saved


def test_splitting_keeps_each_mixtures_mean_and_follows_the_counts():
    task = toy_task()
    other = pyjanus.DistribSet(task.cbs)
    other.add("elsewhere", "SIL-b")
    for distribution, count in zip(task.dss.values(), [10000, 1000, 30, 0, 0, 0, 0, 0], strict=True):
        distribution.count = count
    means = [each.val @ each.codebook.means for each in (*task.dss.values(), other[0])]
    assert task.dss.split(30) == 30
    sizes = [codebook.ref_n for codebook in task.cbs.values()]
    assert sizes[0] > sizes[1] > 2 and sizes[2:] == [2] * 6
    np.testing.assert_allclose(
        [each.val @ each.codebook.means for each in (*task.dss.values(), other[0])], means, atol=1e-5
    )
    assert len(np.unique(task.cbs[0].means, axis=0)) == sizes[0]
    heaviest = task.cbs[2].means[task.dss[2].val.argmax()].copy()
    task.dss.prune(1)
    assert task.cbs.gaussian_n == 8 and (task.cbs[2].means == heaviest).all() and other[0].val == [1]


def test_a_path_can_be_moved_to_other_frames(janus):
    task = toy_task()
    bind(janus, task)
    task.fs.eval({"X": np.arange(18.0).reshape(6, 3)})
    janus.eval("p make sns -from 0 -to 1; foreach frame {0 1} { p.itemList($frame) add 1 -senoneX 0 }")
    janus.eval("p configure -firstFrame 3 -lastFrame 4; [LDA lda fs X 3] add c; lda map 0 -class c; lda accu p")
    assert janus.eval("lda:c.mean") == "10.5 11.5 12.5"
    with pytest.raises(JanusError, match="end at 4, not 5"):
        janus.eval("p configure -lastFrame 5")
