import numpy as np
import pytest

from pyjanus import FeatureSet, FeatureStore, JanusError, SpeakerNorm

RANDOM = np.random.default_rng(0)
DATA = {
    key: RANDOM.normal(shift, size=(size, 3)) for key, shift, size in [("a1", 5, 20), ("a2", 6, 30), ("b1", -4, 10)]
}


def describe(fs, arg):
    fs["STATIC"] = DATA[arg["utt"]] * arg.get("WARP", 1)


@pytest.fixture
def fs():
    fs = FeatureSet()
    fs.set_desc(describe)
    fs.set_norm(SpeakerNorm("STATIC", "FEAT"))
    for key in DATA:
        fs.eval({"utt": key, "speaker": key[0]})
        fs.norm.accu(fs)
    fs.norm.update(prior=True)
    return fs


def feat(source, **record):
    source.eval(record)
    return getattr(source, "feature_set", source).frames("FEAT")


def test_the_mean_is_the_speakers_or_else_the_recordings_drawn_toward_the_prior(fs):
    mean = np.vstack([DATA["a1"], DATA["a2"]]).mean(axis=0)
    np.testing.assert_allclose(feat(fs, utt="a1", SPK="a"), DATA["a1"] - mean, atol=1e-5)
    np.testing.assert_allclose(feat(fs, utt="b1").mean(axis=0), 0, atol=1e-5)
    fs.norm.prior_n = 10
    halfway = (DATA["b1"].mean(axis=0) + np.vstack([*DATA.values()]).mean(axis=0)) / 2
    np.testing.assert_allclose(feat(fs, utt="b1"), DATA["b1"] - halfway, atol=1e-5)


def test_the_steps_equal_the_sets_own_methods(fs):
    norm = fs.norm
    norm.delta_n, norm.stack = 1, 2
    norm.projection.assign(RANDOM.normal(size=(4, 30)))
    norm["b"].transform.assign(transform := RANDOM.normal(size=(4, 5)))
    found = feat(fs, utt="b1", speaker="b")
    fs.meansub("X", "STATIC")
    fs.delta("D", "X", delta=2)
    fs.merge("X", "X", "D")
    fs.adjacent("X", "X", delta=2)
    fs.matmul("X", "X", norm.projection)
    np.testing.assert_allclose(found, fs.frames("X") @ transform[:, :4].T + transform[:, 4], atol=1e-3)


def test_it_follows_stored_features_and_a_warp_comes_before_them(fs):
    store = FeatureStore(fs, "FEAT", "cache", version="1")
    before = feat(store, utt="b1", speaker="b")
    fs.norm["b"].mean.array[:] += 1
    np.testing.assert_allclose(feat(store, utt="b1", speaker="b"), before - 1, atol=1e-5)
    fs.norm["b"].warp = 0.9
    np.testing.assert_array_equal(feat(store, utt="b1", speaker="b"), feat(fs, utt="b1", speaker="b"))
    assert (store.hit_n, store.miss_n) == (1, 2)


def test_the_table_is_saved(fs):
    fs.norm["a"].warp = 1.1
    fs.norm["a"].transform.assign(RANDOM.normal(size=(3, 4)))
    before = feat(fs, utt="a2", speaker="a")
    fs.norm.save("speakers")
    fs.norm.clear()
    with pytest.raises(JanusError, match="run accu first"):
        fs.norm.update()
    fs.norm.load("speakers")
    np.testing.assert_array_equal(feat(fs, utt="a2", speaker="a"), before)
