from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyjanus.plda.scores import Scores


@pytest.fixture
def agree(janus, kaldi, lab):
    """Score by the object `plda` and by Kaldi's program, and compare."""

    def check(model, ours="", theirs=(), enrol="test.ark", test="test.ark", trials="trials"):
        janus.eval(f"plda scoreTrials test.ark test.ark {trials} ours {ours}")
        kaldi("ivector-plda-scoring", *theirs, model, f"ark:{enrol}", f"ark:{test}", trials, "theirs")
        assert_allclose(lab.read("ours"), lab.read("theirs"), atol=1e-4, rtol=0)

    return check


@pytest.fixture
def trained(janus, kaldi, task):
    janus.eval("PLDA plda; plda accuVectors train.ark train.utt2spk; plda update -iter 10")
    kaldi("ivector-compute-plda", "ark:train.spk2utt", "ark:train.ark", "k.plda")


def test_training_and_each_length_normalisation(trained, janus, kaldi, agree):
    agree("k.plda")
    janus.eval("plda configure -simpleLengthNorm 1")
    agree("k.plda", theirs=["--simple-length-normalization"])
    janus.eval("plda configure -normalizeLength 0; plda update -iter 2")
    kaldi("ivector-compute-plda", "--num-em-iters=2", "ark:train.spk2utt", "ark:train.ark", "k.plda")
    agree("k.plda", theirs=["--normalize-length=false"])


def test_smoothing_and_adaptation(trained, janus, kaldi, agree):
    janus.eval("plda smooth 0.2")
    kaldi("ivector-copy-plda", "--smoothing=0.2", "k.plda", "smooth")
    agree("smooth")
    janus.eval("plda adapt new.ark -withinScale 0.75 -betweenScale 0.25 -meanScale 0.5")
    scales = "--within-covar-scale=0.75", "--between-covar-scale=0.25", "--mean-diff-scale=0.5"
    kaldi("ivector-adapt-plda", *scales, "smooth", "ark:new.ark", "adapted")
    agree("adapted")
    janus.eval("plda load k.plda; plda adapt new.ark")
    kaldi("ivector-adapt-plda", "k.plda", "ark:new.ark", "adapted")
    agree("adapted")


def test_enrolment_on_several_vectors(trained, janus, kaldi, agree, lab):
    kaldi("ivector-mean", "ark:test.spk2utt", "ark:test.ark", "ark:means.ark", "ark,t:counts")
    agree("k.plda", "-spk2utt test.spk2utt", ["--num-utts=ark:counts"], "means.ark", trials="speaker.trials")
    janus.eval("plda scoreTrials ark:means.ark test.ark speaker.trials ours -numUtts ark:counts")
    assert_allclose(lab.read("ours"), lab.read("theirs"), atol=1e-4)


def test_models_travel_both_ways(trained, janus, kaldi, agree):
    for format in ("binary", "text"):
        janus.eval(f"plda save ours.plda -format {format}")
        agree("ours.plda")
    janus.eval("plda save ori -format subtools; plda load k.plda; plda save again; plda save again.txt -format text")
    assert kaldi("copy-vector", "ark:ori", "ark,t:-").count("[") == 3
    assert Path("again").read_bytes() == Path("k.plda").read_bytes()
    assert Path("again.txt").read_text() == kaldi("ivector-copy-plda", "--binary=false", "k.plda", "-")


def through_front(kaldi, name):
    kaldi("ivector-subtract-global-mean", "mean.vec", f"ark:{name}.ark", "ark:centred")
    kaldi("transform-vec", "transform.mat", "ark:centred", "ark:reduced")
    kaldi("ivector-normalize-length", "ark:reduced", f"ark:{name}.fronted")
    return f"{name}.fronted"


def test_the_front_is_kaldis_recipe_and_travels_both_ways(task, janus, kaldi, agree):
    kaldi("ivector-mean", "ark:train.ark", "mean.vec")
    kaldi("ivector-subtract-global-mean", "ark:train.ark", "ark:centred")
    kaldi("ivector-compute-lda", "--dim=5", "ark:centred", "ark:train.utt2spk", "transform.mat")
    kaldi("ivector-compute-plda", "ark:train.spk2utt", "ark:" + through_front(kaldi, "train"), "k.plda")
    fronted = dict.fromkeys(("enrol", "test"), through_front(kaldi, "test"))
    training = "plda accuVectors train.ark train.utt2spk; plda update -iter 10"
    for script in (
        "plda load k.plda -mean mean.vec -transform transform.mat",
        f"plda loadFront -mean mean.vec -transform transform.mat; {training}",
        f"plda trainFront train.ark train.utt2spk -ldaDim 5; {training}",
    ):
        janus.eval(f"PLDA plda; {script}")
        agree("k.plda", **fronted)
    janus.eval("plda save ours.plda -mean mean.vec -transform transform.mat")
    through_front(kaldi, "test")
    agree("ours.plda", **fronted)
    kaldi("ivector-mean", "ark:test.spk2utt", "ark:test.ark", "ark:means.ark", "ark,t:counts")
    enrol = through_front(kaldi, "means")
    agree("ours.plda", "-spk2utt test.spk2utt", ["--num-utts=ark:counts"], enrol, "test.fronted", "speaker.trials")


def test_a_real_model_on_real_vectors(shared, janus, lab):
    ami = shared / "plda/ami"
    janus.eval(f"PLDA plda; plda load {ami}/plda; plda save again")
    janus.eval(f"plda scoreTrials {ami}/vectors.ark {ami}/vectors.ark {ami}/trials ours")
    assert Path("again").read_bytes() == (ami / "plda").read_bytes()
    assert_allclose(lab.read("ours"), lab.read(ami / "kaldi.scores"), atol=1e-4, rtol=0)
    assert Scores("ours", ami / "trials").eer() == pytest.approx(0.1069, abs=5e-4)


def test_kaldis_schedule_on_rank_deficient_vectors(shared, janus, kaldi, agree, caplog):
    Path("test.ark").symlink_to(shared / "plda/voxceleb/vectors.ark")
    table = np.loadtxt(shared / "plda/voxceleb/utt2spk", str)
    lines = [f"{name} {' '.join(table[table[:, 1] == name, 0])}\n" for name in np.unique(table[:, 1])]
    Path("spk2utt").write_text("".join(lines))
    Path("trials").write_text("".join(f"{a} {b}\n" for a, b in zip(table[:99, 0], table[1:100, 0], strict=True)))
    janus.eval(f"PLDA plda; plda accuVectors test.ark {shared}/plda/voxceleb/utt2spk; plda update -iter 2")
    kaldi("ivector-compute-plda", "--num-em-iters=2", "ark:spk2utt", "ark:test.ark", "k.plda")
    agree("k.plda")
    assert len(caplog.messages) == 1 and "rank 368 of 512" in caplog.text
