import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError
from pyjanus.acoustic.scoring import Posteriors, Utterance
from pyjanus.adaptation import fmllr, mllr
from pyjanus.features.speaker_norm import affine
from tests.tasks import bind, speak, toy_task

WORDS = ["SIL", "ONE", "TWO", "OH", "SIL"]
TWIST = np.array([[1.2, 0.2, 0, 0.5], [-0.1, 0.8, 0.1, -0.4], [0.2, 0, 1.1, 0.3]])


def drawn(count, dim=3, seed=0):
    random = np.random.default_rng(seed)
    means, precisions = 2 * random.normal(size=(count, dim)), random.uniform(0.5, 2, (count, dim))
    return random.normal(means, precisions**-0.5), means, precisions


def twisted(frames, twist=TWIST):
    return frames @ twist[:, :-1].T + twist[:, -1]


def twisted_statistics(count):
    frames, means, precisions = drawn(count)
    return fmllr.Statistics.of(twisted(frames), means, precisions, np.ones(count))


def test_fmllr_undoes_a_known_transform_and_reports_its_gain():
    frames, means, precisions = drawn(20_000)
    found = fmllr.estimate(twisted_statistics(20_000))
    assert fmllr.composed(found.transform, TWIST) == pytest.approx(np.eye(3, 4), abs=0.02)
    before, after = (
        (np.square(twisted(twisted(frames), w) - means) * precisions).sum() for w in (np.eye(3, 4), found[0])
    )
    assert found.gain == pytest.approx((before - after) / 2 + 20_000 * np.linalg.slogdet(found.transform[:, :3])[1])


def test_fmllr_has_fewer_parameters_with_fewer_frames():
    changed = [
        np.count_nonzero(fmllr.estimate(twisted_statistics(n)).transform - np.eye(3, 4)) for n in (0, 49, 50, 500)
    ]
    assert changed == [0, 0, 6, 12]


def test_fmllr_does_not_stretch_frames_that_never_vary():
    frames, means, precisions = drawn(1000)
    frames[:, 1] = frames[:, 0]
    assert np.count_nonzero(fmllr.estimate(fmllr.Statistics.of(frames, means, precisions, np.ones(1000)))[0]) == 6
    assert (fmllr.estimate(fmllr.Statistics.of(0 * frames, means, precisions, np.ones(1000)))[0] == np.eye(3, 4)).all()


@pytest.mark.parametrize(("kind", "full_frames"), [("full", 0), ("diag", np.inf)])
def test_fmllr_agrees_with_kaldi(kaldi, tmp_path, kind, full_frames):
    frames, means, precisions = drawn(600, dim=5)
    random = np.random.default_rng(1)
    frames = (frames @ (np.eye(5) + 0.2 * random.normal(size=(5, 5))) + 1).astype(np.float32)

    def rows(values):
        return "[\n" + "\n".join(" ".join(map(str, row)) for row in values) + " ]"

    # One phone with a state for each frame, whose only transition has the frame's number.
    states = "".join(f"<State> {n} <PdfClass> {n} <Transition> {n + 1} 1 </State>\n" for n in range(600))
    topology = f"<TopologyEntry> <ForPhones> 1 </ForPhones> {states} <State> 600 </State> </TopologyEntry>"
    (tmp_path / "topo").write_text(f"<Topology> {topology} </Topology>\n")
    kaldi("gmm-init-mono", "--binary=false", "topo", 5, "flat.mdl", "tree")
    mixtures = [
        f"<DiagGMM> <WEIGHTS> [ 1 ] <MEANS_INVVARS> {rows([mean * inverse])} <INV_VARS> {rows([inverse])} </DiagGMM>"
        for mean, inverse in zip(means, precisions, strict=True)
    ]
    (tmp_path / "mdl").write_text("\n".join([(tmp_path / "flat.mdl").read_text().split("<DiagGMM>")[0], *mixtures, ""]))
    gammas = random.uniform(0.8, 1, 600)
    (tmp_path / "post").write_text("u " + " ".join(f"[ {n + 1} {gamma} ]" for n, gamma in enumerate(gammas)) + "\n")
    (tmp_path / "feats").write_text(f"u {rows(frames)}\n")
    kaldi("gmm-est-fmllr", f"--fmllr-update-type={kind}", "mdl", "ark:feats", "ark:post", "ark:transforms")
    ours = fmllr.estimate(fmllr.Statistics.of(frames, means, precisions, gammas), full_frames).transform
    assert ours == pytest.approx(dict(pyjanus.read_ark("transforms"))["u"], abs=1e-4)


def test_mllr_finds_a_transform_for_each_class_that_has_the_frames():
    _, means, precisions = drawn(400)
    means[200:] += 30
    leaves = mllr.regression_tree(means, precisions, 1, [0] * 5)
    assert {*leaves[:200]} | {*leaves[200:]} == {2, 3} and len({*leaves[:200]}) == 1
    wanted = np.vstack([twisted(means[:200]), means[200:] * 0.9])
    counts = np.tile([0, 10.0], 200)  # half of the Gaussians are never seen

    def adapted(min_count, counts=counts):
        return mllr.adapted_means(means, precisions, counts, wanted * (counts[:, None] > 0), leaves, min_count)

    assert adapted(1000) == pytest.approx(wanted, abs=1e-3)
    weights, extended = np.sqrt(counts * precisions[:, 0]), np.column_stack([means, np.ones(400)])
    one_transform = np.linalg.lstsq(extended * weights[:, None], wanted[:, 0] * weights)[0]
    assert adapted(1001)[:, 0] == pytest.approx(extended @ one_transform, abs=1e-2)
    assert np.ptp(adapted(2001) - means, axis=0).max() < 1e-9 < abs(adapted(2001) - means).min()
    assert (adapted(2001, counts / 1000) == means).all()


@pytest.fixture
def task(janus):
    task = toy_task(ref_n=1)
    bind(janus, task)
    return task


def said(task, seed, twist=TWIST):
    frames, names = speak(task, WORDS, np.random.default_rng(seed), frames_a_state=150)
    senones = np.array([task.sns.index(name) for name in names], np.int32)
    return twisted(frames, twist).astype(np.float32), Posteriors(np.arange(len(names)), senones, np.ones(len(names)))


def test_ml_adapt_moves_the_added_codebooks_and_restores_them(janus, task):
    frames, posteriors = said(task, 0)
    means, variances = task.cbs.table["means"], lambda: 1 / task.cbs.table["precisions"]
    before, variances_before = means.copy(), variances()
    janus.eval("MLAdapt mla cbs; foreach cb [lrange [cbs:] 1 end] { mla add $cb }; mla store; sns createAccus")
    with pytest.raises(JanusError, match="no data"):
        janus.eval("mla update")
    task.sns.accumulate(Utterance("", ({"X": frames},)), posteriors)
    taken = janus["mla"].take_statistics()
    assert not task.cbs.accumulated.any()
    janus["mla"].add_statistics(taken)
    assert (
        janus.eval("mla cluster -depth 2; mla save tree; mla clearTree; mla load tree; mla update -minCount 2000")
        == "1"
    )
    assert means[1:] == pytest.approx(twisted(before[1:]), abs=0.25) and (means[0] == before[0]).all()
    janus.eval("mla variance -minCount 2000")
    assert (variances() / variances_before)[1:].mean(axis=0) == pytest.approx(np.square(TWIST[:, :3]).sum(1), rel=0.15)
    janus.eval("mla restore")
    assert (means == before).all() and (variances() == variances_before).all()
    janus.eval("dss update; dss split 20")
    for method in "restore", "cluster":
        with pytest.raises(JanusError, match="sizes"):
            janus.eval(f"mla {method}")


def test_signal_adapt_fills_the_table_from_merged_and_saved_statistics(janus, task):
    janus.eval("SignalAdapt first sns; SignalAdapt second sns")
    first, second = janus["first"], janus["second"]
    twists = {"kim": TWIST, "lee": np.eye(3, 4) * 1.3}

    def accumulate(trainer, speaker, seed):
        frames, posteriors = said(task, seed, twists[speaker])
        known = task.fs.norm and task.fs.norm.get(speaker)
        frames = affine(frames, known.transform.array) if known else frames
        trainer.accumulate(Utterance("", ({"X": frames},)), posteriors, speaker)

    with pytest.raises(JanusError, match="setNorm"):
        accumulate(first, "kim", 0)
    janus.eval("fs setNorm [SpeakerNorm norm RAW X]")
    for _ in range(2):  # the second round starts from the first's transforms
        accumulate(first, "kim", 0)
        accumulate(second, "lee", 1)
        second.compute()
        accumulate(second, "kim", 2)
        janus.eval("second saveAccus accus; second clear; second loadAccus accus")
        first.add_statistics(second.take_statistics())
        assert (first.count, second.count) == (3 * 2400, 0)
        with pytest.raises(JanusError, match="before all of speaker lee"):
            accumulate(first, "lee", 3)
        gain = first.update()
        for speaker, twist in twists.items():
            found = janus["norm"][speaker].transform.array
            assert fmllr.composed(found, twist) == pytest.approx(np.eye(3, 4), abs=0.1)
    assert gain == pytest.approx(0, abs=1e-6)
    assert janus.eval("first adapt [FMatrix a {{1.3 0 0}}] [FMatrix b] lee; expr {round([b get 0 0] * 10)}") == "10"
    first.add("A-b")
    accumulate(first, "kim", 0)
    assert first.count == 3 * 150
