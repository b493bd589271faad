"""Made signals, PLP, crosstalk, and the methods that join, clip and save features."""

from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage

from pyjanus import FeatureStore, JanusError
from pyjanus.kaldi.tables import write_ark

FIXTURES = Path(__file__).parents[1] / "fixtures" / "features"


@pytest.fixture
def small(janus):
    janus.eval("""
        FeatureSet fs; fs FMatrix A {{1 2} {3 2} {0 2}}; fs FMatrix B {{2 0} {1 -8}}; fs FMatrix W {7 8 9}
        fs SVector S {1 -2 0 30000}; fs SVector Z {0 0 0 -3}; fs SVector T {5 5}
    """)
    return janus


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("mul X S Z -div 1", [32767, -32767, 0, -10000]),
        ("mul X B B -div 1", [[1, 0], [1, 1]]),
        ("add X 2 S -1 Z", [2, -4, 0, 32767]),
        ("add X 1 T 2 Z -mode 1", [5, 5, 0, -6]),
        ("add X 1 A 0.5 B -mode -1", [[2, 2], [3.5, -2]]),
        ("add X 1 A -1 W", [[-6, -5], [-5, -6], [-9, -7]]),
        ("concat X T Z T", [5, 5, 0, 0, 0, -3, 5, 5]),
        ("concat X {B B}", [[2, 0], [1, -8], [2, 0], [1, -8]]),
        ("flip X S", [30000, 0, -2, 1]),
        ("flip X B", [[1, -8], [2, 0]]),
        ("normalize X A -min -3 -max 3", [[-1, 0], [3, 0], [-3, 0]]),
        ("normalize X B", [[1, 1], [0, 0]]),
        ("normalize X Z", [32767, 32767, 32767, -32767]),
        ("thresh X S 9 0 upper", [9, -2, 0, 9]),
        ("thresh X B 5 1 lower", [[2, 5], [1, 5]]),
        ("thresh X B 4 1 both", [[4, 0], [1, -4]]),
        ("filter X S {1 2}", [2, 2, -4, 0]),
        ("filter X W {-1 1 0 -1}", [[1], [2], [1]]),
    ],
)
def test_small_cases(small, script, expected):
    small.eval(f"fs {script}")
    assert np.asarray(small["fs:X"]).tolist() == expected


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("add X 1 A 1 B", "lengths differ"),
        ("concat X A W", "do not fit"),
        ("concat X A S", "do not fit"),
        ("normalize X A -min 2", "must be below"),
        ("filter X A {0.5 1}", "whole offset"),
        ("tone X 9000 1s", "0 to 8000 Hz"),
        ("noise X 0", "at least one sample"),
        ("plp X A -o 2", "-o must be from 1 to 1"),
        ("plp X B -o 1", "never negative"),
        ("auditory X A", "cannot give 21 bands"),
        ("xtalk X S T", "S has 4 samples but T has 2"),
        ("xtalk X S Z -u 2", "-u between 0 and 2"),
        ("write A B X", "A has 3 frames but B has 2"),
        ("write A S X", "holds samples"),
        ("write A A X", "only once"),
    ],
)
def test_mistakes(small, script, message):
    with pytest.raises(JanusError, match=message):
        small.eval(f"fs {script}")
    assert "X" not in small["fs"] and not Path("X").exists()


def test_configure_lists_what_janus_lists(small):
    assert small.eval("fs:S configure") == "{-samplingRate 16} {-shift 0} {-sampleN 4}"
    assert small.eval("fs:A configure") == "{-samplingRate 16} {-shift 10} {-frameN 3} {-coeffN 2}"
    assert small.eval("fs cut X A 1 end; fs:X configure -start") == "0.01"


def test_a_filter_over_several_blocks(fs):
    rng = np.random.default_rng(0)
    fs["A"], weights = rng.normal(size=(30000, 5)), rng.normal(size=7)
    fs.filter("X", "A", [-3, *weights])
    expected = scipy.ndimage.convolve1d(fs.frames("A"), weights, axis=0, mode="nearest")
    np.testing.assert_allclose(fs.frames("X"), expected, atol=1e-5)


def test_a_tone_has_one_frequency(fs):
    fs.sampling_rate = 8
    fs.tone("A", 440, "10s", amplitude=5000)
    amplitudes = np.abs(np.fft.rfft(fs["A"].samples)) / 40000
    assert amplitudes[4400] == pytest.approx(5000, abs=1) and np.sort(amplitudes)[-2] < 1


@pytest.mark.parametrize(("kind", "kurtosis"), [("uniform", 1.8), ("normal", 3)])
def test_noise(fs, kind, kurtosis):
    for name, seed in (("A", 0), ("B", 0), ("C", 1)):
        fs.noise(name, "5s", type=kind, dev=300, seed=seed)
    a, b, c = (fs[name].samples / 300 for name in "ABC")
    assert [a.mean(), a.std(), (a**4).mean()] == pytest.approx([0, 1, kurtosis], abs=0.06)
    assert (a == b).all() and abs(a @ c) < 0.02 * len(a)


def test_melscale_is_adc2mel_without_its_logarithm(fs):
    fs.noise("A", "0.2s", dev=500)
    fs.spectrum("S", "A", "16ms")
    fs.melscale("M", "S")
    fs.adc2mel("L", "A", "16ms")
    np.testing.assert_allclose(np.log10(fs.frames("M") + 1), fs.frames("L"), atol=1e-5)
    fs.melscale("M", "S", coeff_n=20)
    assert fs["M"].coeff_n == 20


def test_critical_bands_and_loudness(fs):
    fs["S"] = np.eye(8001)[[1000]]  # power at 1000 Hz alone, which is 7.70 Bark
    fs.auditory("B", "S")
    above = np.linspace(0, 19.7089, 21) - 7.7028
    masking = [0 if z < -1.3 or z > 2.5 else min(10 ** (2.5 * (z + 0.5)), 1, 10 ** (0.5 - z)) for z in above]
    np.testing.assert_allclose(fs.frames("B")[0], masking, rtol=1e-3)
    fs["B"] = np.outer([1, 8], np.ones(21))
    fs.postaud("L", "B")
    quiet, loud = fs.frames("L")
    np.testing.assert_allclose(loud, 2 * quiet, rtol=1e-6)
    assert (np.diff(quiet[1:-1]) > 0).all() and quiet[8] ** 3 == pytest.approx(0.177, abs=0.003)


def test_plp_is_the_cepstrum_of_the_all_pole_model(fs):
    fs["B"] = np.vstack([np.random.default_rng(0).uniform(1, 50, (5, 21)), np.zeros(21)])
    fs.plp("C", "B", o=8, n=15)
    for bands, cepstrum in zip(fs.frames("B")[:-1], fs.frames("C"), strict=False):
        r = np.fft.ifft(np.r_[bands, bands[-2:0:-1]].astype(float)).real
        weights = scipy.linalg.solve_toeplitz(r[:8], r[1:9])
        model = (r[0] - weights @ r[1:9]) / np.abs(np.fft.fft(np.r_[1, -weights], 4096)) ** 2
        np.testing.assert_allclose(cepstrum, np.fft.ifft(np.log(model)).real[:15], atol=1e-5)
    assert not fs.frames("C")[-1, 1:].round(6).any()


def test_xtalk_learns_the_echo_while_only_the_other_speaks(fs):
    rng = np.random.default_rng(0)
    other, own = rng.normal(0, 2000, 16000), np.r_[np.zeros(8000), rng.normal(0, 6000, 8000)]
    echo = 0.3 * np.roll(other, 5) - 0.1 * np.roll(other, 9)
    for name, values in {"W": own + echo, "O": other, "NEVER": 0 * own, "FIRST": np.arange(16000) < 8000}.items():
        fs.svector(name, np.rint(values).astype(np.int16))

    def left(**flags):
        fs.xtalk("X", "W", "O", **flags)
        return (fs["X"].samples - own)[8000:].std() / echo.std()

    assert left(adap="FIRST") < 0.01 and left(adap="FIRST", L=5, shift=5) < 0.01 and left() < 0.3
    assert left(adap="FIRST", L=5) > 0.9 and left(thr1=0, thr2=0) > 1
    assert left(adap="NEVER") == pytest.approx(1, abs=0.01) == left(thr1=1e12, thr2=1e12)


def test_named_features(small):
    small.eval("fs:A configure -shift 5 -samplingRate 8; fs:W configure -shift 5; fs write A W both -from 1")
    for file in ("both", FIXTURES / "version-1.named"):
        small.eval(f"FeatureSet new; new read W A {{{file}}}; new read ALL {{{file}}} -sh 20 -to 0")
        assert small.eval("list [new:W] [new:A] [new:ALL]") == "{8 9} {{3 2} {0 2}} {{3 2 8}}"
        assert (small["new:A"].shift, small["new:A"].sampling_rate, small["new:A"].start) == (5, 8, 0.005)
        assert small["new:ALL"].shift == 20
        small.eval("new destroy")
    small.eval("fs read A W both -c {1 2}")
    assert small["fs"].frames("W").tolist() == [[2, 8], [2, 9]]
    with pytest.raises(JanusError, match="both has no feature Q; it has A, W"):
        small.eval("fs read A Q both")


def test_a_store_notices_that_an_archive_has_changed(fs):
    fs.set_desc(lambda fs, arg: fs.read("X", "a.ark:2"))
    store = FeatureStore(fs, "X", "store", version="1")
    for rows in (3, 4):
        write_ark("a.ark", [("a", np.ones((rows, 2)))])
        store.eval({"utt": "a"})
        assert len(fs["X"]) == rows
