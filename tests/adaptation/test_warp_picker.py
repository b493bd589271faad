import pickle

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError
from pyjanus.adaptation.warp_picker import WarpPicker

VOWELS = np.array([(500, 1500), (300, 2300), (700, 1100), (350, 800)])
LENGTHS = {f"s{n}": length for n, length in enumerate([0.88, 0.94, 1, 1, 1.06, 1.12] * 2)}


def formant_cepstra(fs, arg):
    """Vowels whose formants are lower by the speaker's length, with quiet frames between them."""
    random = np.random.default_rng(arg["seed"])
    formants = VOWELS[random.integers(4, size=900)] * random.normal(1, 0.02, (900, 2))
    places = np.log(formants * arg.get("WARP", 1) / arg["length"] / 150)
    bands = np.exp(-np.square((np.linspace(0, 3.4, 30) - places[:, :, None]) / 0.3)).sum(axis=1)
    bands = bands * (np.arange(900) % 2)[:, None] + 0.02 * random.normal(size=bands.shape)
    fs["STATIC"] = bands @ np.cos(np.pi / 30 * np.outer(np.arange(30) + 0.5, np.arange(10)))


@pytest.fixture
def picker():
    fs = pyjanus.FeatureSet()
    fs.set_desc(formant_cepstra)
    fs.set_norm(pyjanus.SpeakerNorm("STATIC", "FEAT"))
    return WarpPicker(fs)


def test_warps_undo_the_speakers_lengths_and_a_saved_picker_agrees(picker):
    fs = picker.feature_set
    records = [{"speaker": name, "length": length, "seed": n} for n, (name, length) in enumerate(LENGTHS.items())]
    assert picker.calibrate(records[:6])
    worker = pickle.loads(pickle.dumps(picker))
    for record in records:
        worker.feature_set.eval(record)
        worker.accu()
    picker.add_statistics(worker.take_statistics())
    picker.update()
    left = [fs.norm[name].warp / length for name, length in LENGTHS.items()]
    assert np.ptp(left) < 0.04

    fs.eval({"length": 1.09, "seed": 99})
    new, saved = fs.frames("STATIC"), WarpPicker.unpacked(fs, picker.packed())
    assert saved.pick([new]) == picker.pick([new]) == pytest.approx(1.09 * np.mean(left), abs=0.03)
    assert picker.pick([new[:50]]) == 1
    before = picker.packed()["warpMixture"]
    fs.eval({"speaker": "later", "length": 1.09, "seed": 99})
    picker.accu()
    assert picker.update(train=False) == pytest.approx([1.09 * np.mean(left)], abs=0.03)
    assert picker.packed()["warpMixture"] is before
    fs.eval(records[0])
    with pytest.raises(JanusError, match="has a warp already"):
        picker.accu()


def test_a_description_that_ignores_warps_gets_none(picker):
    picker.feature_set.set_desc(lambda fs, arg: formant_cepstra(fs, arg | {"WARP": 1}))
    assert not picker.calibrate([{"length": 1, "seed": 0}])
    with pytest.raises(JanusError, match="calibrate"):
        picker.update()
