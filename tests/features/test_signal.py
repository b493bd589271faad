"""Windows, filterbanks and resampling, against slow definitions and pure tones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import FBMatrix, FeatureSet, FMatrix, JanusError
from pyjanus.features.feature import count_steps


def slow_windows(samples, size, hop):
    return np.array([samples[i : i + size] for i in range(0, len(samples) - size + 1, hop)], float)


def slow_spectra(samples, size, hop, points):
    taper = 0.54 - 0.46 * np.cos(2 * np.pi * np.arange(size) / (size - 1))
    return np.abs(np.fft.rfft(slow_windows(samples, size, hop) * taper, points)) ** 2


def slow_filters(count, points, rate, low=0):
    mels = np.linspace(*(2595 * np.log10(1 + hertz / 700) for hertz in (low, rate / 2)), count + 2)
    edges = 700 * (10 ** (mels / 2595) - 1)
    hertz = np.arange(points) * rate / 2 / (points - 1)
    return np.array([np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(count)])


def tone(hertz, rate, seconds=0.5):
    return 10000 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)


@pytest.mark.parametrize(
    ("rate", "window", "size", "points", "length"),
    [(16000, "16ms", 256, 256, 35168), (16000, "25ms", 400, 512, 170000), (8000, "0.02s", 160, 256, 160)],
)
def test_spectrum_and_mel(fs, record_wav, rate, window, size, points, length):
    samples = record_wav("a.wav", length, rate)
    fs.read_adc("A", "a.wav")
    fs.spectrum("S", "A", window)
    fs.adc2mel("M", "A", window)
    expected = slow_spectra(samples, size, rate // 100, points)
    np.testing.assert_allclose(fs["S"], expected, rtol=1e-3, atol=1e-7 * expected.max())
    np.testing.assert_allclose(fs["M"], np.log10(1 + expected @ slow_filters(16, points // 2 + 1, rate).T), atol=1e-4)


@given(st.integers(2, 700), st.integers(1, 900), st.sampled_from([700, 5000, 70000]))
def test_window_measures(size, hop, length):
    hop += 200 * (length > 5000)
    samples = np.random.default_rng(size).integers(-32768, 32768, length)
    samples[::7] = [-32768, 0, 32767][size % 3]
    fs = FeatureSet()
    fs.svector("A", samples)
    windows = slow_windows(samples, size, hop)
    expected = {
        "adc2pow": (windows**2).mean(axis=1) / 32768**2,
        "peak": np.ptp(windows, axis=1),
        "maxpeak": np.abs(windows).max(axis=1),
        "zero": np.count_nonzero(np.diff(windows < 0), axis=1) * 16000 / size,
    }
    for method, values in expected.items():
        getattr(fs, method)("X", "A", size, shift=hop)
        np.testing.assert_allclose(fs.frames("X"), values[:, None], rtol=1e-6)


def test_shift_is_the_sets_and_is_reported_as_it_came_out(fs, record_wav):
    record_wav("a.wav", rate=22050)
    fs.read_adc("A", "a.wav")
    fs.frame_shift = 5
    fs.adc2pow("P", "A", "16ms")
    assert fs["P"].shift == pytest.approx(110 / 22.05)


@pytest.mark.parametrize(("time", "samples"), [("16ms", 256), ("16msec", 256), ("1.5s", 24000), ("2f", 320), (7, 7)])
def test_times(time, samples):
    assert count_steps(time, 16.0, 10.0, True) == samples
    assert count_steps(f"{160 * samples}p", 16.0, 10.0, False) == samples


@given(st.text("0123456789.e-+smfpx ", max_size=8))
def test_any_text_is_a_time_or_a_clear_error(text):
    try:
        assert isinstance(count_steps(text, 16.0, 10.0, True), int)
    except JanusError as error:
        assert "is not a time" in str(error)


def test_filterbank_follows_its_matrix(fs):
    spectra = np.random.default_rng(0).random((1100, 257))
    fs.fmatrix("S", spectra)
    filters = FBMatrix()
    filters.mel(N=30, p=257, low=100)
    np.testing.assert_allclose(filters, slow_filters(30, 257, 16000, 100), atol=1e-8)
    for _ in range(2):
        fs.filterbank("M", "S", filters)
        np.testing.assert_allclose(fs["M"], spectra @ filters.T, rtol=1e-5)
        filters[:8], filters[9, 250] = 0, 1


def test_filterbank_and_cosine_are_januss(shared):
    filters, cosine = FBMatrix(), FMatrix()
    filters.mel(N=30, p=257, rate=16000)
    cosine.cosine(13, 30, type=1)
    np.testing.assert_allclose(filters, np.loadtxt(shared / "formats/mel-30x257.txt"), atol=1e-6)
    np.testing.assert_allclose(cosine, np.loadtxt(shared / "formats/dct-13x30.txt"), atol=1e-5)


def test_spectrum_is_kaldis(fs, kaldi, record_wav, tmp_path):
    record_wav("a.wav")
    (tmp_path / "wav.scp").write_text("a a.wav\n")
    plain = ["--dither=0", "--preemphasis-coefficient=0", "--remove-dc-offset=false", "--window-type=hamming"]
    text = kaldi("compute-spectrogram-feats", *plain, "scp:wav.scp", "ark,t:-")
    theirs = np.loadtxt(text.replace("]", "").splitlines()[1:])
    fs.read_adc("A", "a.wav")
    fs.spectrum("S", "A", "25ms")
    np.testing.assert_allclose(np.log(fs["S"])[:, 1:], theirs[:, 1:], atol=0.02)  # Kaldi puts the energy first


@pytest.mark.parametrize("ratio", [0.8, 1.0, 1.25])
def test_vtln_moves_frequencies_and_keeps_the_ends(fs, ratio):
    fs.fmatrix("S", [np.arange(129), np.ones(129), np.arange(129) == 40])
    fs.vtln("W", "S", ratio)
    origins, flat, line = fs.frames("W")
    assert line.argmax() == 40 * ratio and (np.diff(origins) > 0).all()
    np.testing.assert_allclose(origins[:80], np.arange(80) / ratio, rtol=1e-5)
    np.testing.assert_allclose([origins[-1] / 128, *flat], 1, rtol=1e-6)


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 48000])
def test_resample_keeps_tones_in_place_and_removes_aliases(fs, rate):
    fs.svector("A", tone(3000, rate, 6) + (tone(9000, rate, 6) if rate > 18000 else 0))
    fs["A"].sampling_rate = rate / 1000
    fs.resample("B", "A")
    assert (fs["B"].sampling_rate, fs["B"].sample_n) == (16, 96000)
    np.testing.assert_allclose(fs["B"].samples[100:-100], tone(3000, 16000, 6)[100:-100], atol=8)


def test_downsample_is_a_telephone(fs):
    fs.svector("A", tone(50, 16000) + tone(1010, 16000) + tone(5000, 16000))
    fs.downsample("B", "A")
    np.testing.assert_allclose(fs["B"].samples[100:-100], tone(1010, 8000)[100:-100], atol=270)
    assert len(set(fs["B"].samples)) <= 256 and fs["B"].sampling_rate == 8


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("fs adc2mel X A 1s", "800 samples, fewer than one window of 16000"),
        ("fs adc2mel X A 16x", "not a time"),
        ("fs adc2mel X A 16ms -shift 0", "a shift at least 1"),
        ("fs adc2mel X S 16ms", "holds frames"),
        ("fs VTLN X A 1", "holds samples"),
        ("fs VTLN X S 0", "ratio from 0.5 to 2"),
        ("m mel -p 257; fs filterbank X S m", "use -p 129"),
        ("m mel -rate 8000; fs filterbank X S m", "made for 8000 Hz"),
        ("m mel -rate 16", "in Hz"),
        ("m mel -N 1000000000", "cannot have"),
        ("fs resample X A 16000", "in kHz"),
        ("fs resample X A 16.001", "too fine"),
        ("fs downsample B A; fs downsample X B", "not 16"),
    ],
)
def test_mistakes(janus, script, message):
    janus.eval("FeatureSet fs; FBMatrix m; fs SVector A 800; fs spectrum S A 16ms")
    with pytest.raises(JanusError, match=message):
        janus.eval(script)
    assert "X" not in janus["fs"]
