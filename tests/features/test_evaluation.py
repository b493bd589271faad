import pickle
import subprocess
import sys

import numpy as np
import pytest

from pyjanus import FeatureSet, JanusError
from pyjanus.features.feature import Feature, Frames


def describe(fs, arg):
    fs.read_adc("ADC", arg["utt"] + ".wav", offset="mean")
    fs.adc2mel("MSC", "ADC", "16ms")


def test_tcl_and_python_descriptions_agree(front_end, fs):
    front_end.eval("fs eval {{utt a} {text {A B}}}")
    fs.set_desc(describe)
    fs.eval({"utt": "a"})
    frames = front_end["fs"].frames("MSC")
    np.testing.assert_array_equal(frames, fs.frames("MSC"))
    assert frames.dtype == np.float32 and frames.flags.c_contiguous and frames.shape == (49, 16)
    assert front_end["fs"].record == {"utt": "a", "text": "A B"}
    assert front_end.eval("list [fs] [fs:MSC configure -frameN] [fs:ADC configure -sampleN]") == "{ADC MSC} 49 8000"
    assert front_end.eval("list [fs:MSC.data type] [fs:ADC.data type]") == "FMatrix SVector"


def test_the_access_step_can_be_shown_and_left_out(front_end):
    assert front_end.eval("fs access {{utt b}}") == "{FILE b.wav}"
    front_end["fs"].eval({"FILE": "a.wav"}, access=False)
    assert front_end["fs"].utterance == "a.wav"


def test_values_stay_text(front_end, record_wav):
    name = '[exit 3] $x "é'
    record_wav(name + ".wav", 400)
    front_end["fs"].eval({"utt": name})
    assert front_end["fs"]["MSC"].frame_n == 1


@pytest.mark.parametrize("record", ["{{utt missing}}", '"{utt a"', "{}"])
def test_a_failed_eval_leaves_only_stored_matrices(front_end, record):
    front_end.eval("fs FMatrix M {{1 2}}; fs eval {{utt a}}; fs lin LATER MSC 2 0")
    with pytest.raises(JanusError):
        front_end.eval(f"fs eval {record}")
    assert front_end.eval("list [fs] [fs:M]") == "M {{1 2}}"
    with pytest.raises(JanusError, match="no feature MSC in fs: the last eval failed"):
        front_end["fs"].frames("MSC")


def test_a_feature_that_the_next_eval_does_not_make_is_gone(fs):
    fs.set_desc(lambda fs, arg: fs.__setitem__(arg["name"], np.ones((2, 2))))
    fs.eval({"name": "A"})
    fs.eval({"name": "B"})
    assert list(fs) == ["B"] and fs.index("B") == 0 and fs.index("A") == -1


def test_a_matrix_filled_by_hand_is_refused_after_a_failure_and_never_overwritten(janus):
    janus.eval("FeatureSet fs; fs FMatrix X; fs setDesc {$fes:X.data := $arg(rows)}; fs eval {{rows {{1 2}}}}")
    fs = janus["fs"]
    first = fs.frames("X")
    with pytest.raises(JanusError):
        janus.eval("fs eval {{utt u7}}")
    fs.lin("Y", "X", 1, 0)
    fs.fmatrix("NEW", [[5]])
    fs.merge("Z", "NEW", "X")
    for name in "XYZ":
        with pytest.raises(JanusError, match="not current: the last eval failed for u7"):
            fs.frames(name)
    janus.eval("fs eval {{rows {{3 4}}}}")
    assert first.tolist() == [[1, 2]] and fs.frames("X").tolist() == [[3, 4]]


def test_arrays_survive_later_evals(front_end):
    fs = front_end["fs"]
    fs.eval({"utt": "a"})
    frames, before = fs.frames("MSC"), fs.frames("MSC").copy()
    fs.eval({"utt": "b"})
    np.testing.assert_array_equal(frames, before)
    assert not np.array_equal(frames, fs.frames("MSC"))


def test_frames_names_the_utterance_and_the_cause(front_end):
    fs = front_end["fs"]
    with pytest.raises(JanusError, match='was "eval" run'):
        fs.frames("MSC")
    fs.eval({"utt": "a"})
    with pytest.raises(JanusError, match=r"did you mean MSC\?\) for a"):
        fs.frames("MCS")
    with pytest.raises(JanusError, match="holds samples"):
        fs.frames("ADC")
    fs["MSC"].data[7, 3] = 3e38
    assert fs.frames("MSC")[7, 3] > 1e38
    fs["MSC"].data[7, 3] = np.nan
    with pytest.raises(JanusError, match="MSC for a has a NaN or an infinite value in frame 7"):
        fs.frames("MSC")


@pytest.mark.parametrize(
    ("rate", "steps", "accepted"),
    [
        (8000, "", False),
        (8000, "; fs configure -samplingRate 8", True),
        (8000, "-sr 8", True),
        (8000, "; fs resample ADC ADC", True),
        (8000, "; fs resample ADC ADC 12", False),
        (16000, "; fs downsample ADC ADC", True),
        (16000, "; fs configure -samplingRate 8; fs downsample ADC ADC", True),
    ],
)
def test_audio_at_another_rate_is_never_used_silently(janus, record_wav, rate, steps, accepted):
    record_wav("x.wav", rate=rate)
    janus.eval(f"FeatureSet fs; fs readADC ADC x.wav {steps}; fs adc2mel MSC ADC 16ms")
    fs = janus["fs"]
    fs.fmatrix("ONES", np.ones((fs["MSC"].frame_n, 1)))
    fs.merge("BOTH", "ONES", "MSC")
    if accepted:
        assert fs.frames("BOTH").shape[1] == 17
    else:
        with pytest.raises(JanusError, match=r"x\.wav comes from audio at .* kHz, but fs is set to 16 kHz.*resample"):
            fs.frames("BOTH")


def test_start_follows_every_step(janus, record_wav):
    record_wav("x.wav", 32000)
    janus.eval("""
        FeatureSet fs; fs readADC A x.wav -from 0.5s; fs cut B A 1600 end; fs downsample C B
        fs spectrum D C 16ms -shift 5ms; fs cut E D 4 100ms; fs delta F E; fs meansub G F; fs merge H G F
    """)
    fs = janus["fs"]
    assert [feature.start for feature in fs.values()] == pytest.approx([0.5, 0.6, 0.6, 0.6, 0.62, 0.62, 0.62, 0.62])
    assert (fs["H"].shift, fs["H"].sampling_rate, fs["H"].frame_n) == (5, 8, 17)


def test_a_set_pickles_with_its_script_and_matrices(front_end):
    front_end.eval("fs FMatrix M {{1 2}}; fs SVector S 3; fs eval {{utt a}}")
    original = front_end["fs"]
    copy = pickle.loads(pickle.dumps(original))
    copy.eval({"utt": "a"})
    np.testing.assert_array_equal(copy["MSC"], original["MSC"])
    fresh = FeatureSet()
    fresh.restore_matrices(copy.stored_matrices())
    assert {name: np.asarray(each).tolist() for name, each in fresh.items()} == {"M": [[1, 2]], "S": [0, 0, 0]}


def test_a_function_becomes_a_method_in_both_languages(janus):
    class Mine(FeatureSet):
        pass

    @Mine.method
    def half_wave(frames: Frames, *, floor: float = 0.0):
        """Raise small values to a floor."""
        return np.maximum(frames, floor)

    @Mine.method
    def every_other(source: Feature):
        return source.derive(source.frames[1::2], shift=2 * source.shift, skipped=1)

    janus["fs"] = fs = Mine()
    janus.eval("fs FMatrix X {{-1 2} {3 -4}}; fs halfWave Y X -floor 1")
    fs.every_other("Z", "Y")
    assert janus.eval("fs:Z") == "{3 1}" and (fs["Z"].shift, fs["Z"].start) == (20, 0.01)
    assert "Raise small values" in janus.eval("fs halfWave -help")
    with pytest.raises(JanusError, match="already part of"):
        Mine.method(np.split)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("fs setDesc {$fes SVector A 9; $fes peak P A 16ms}; fs eval {{utt u7}}", r"window of 256 \(utterance u7\)"),
        ("FeatureSet other; other eval {}", "has no description"),
        ("fs setDesc {$fes eval {}}; fs eval {{utt a}}", "cannot call eval"),
        ("fs configure -samplingRate 16000", "at most"),
    ],
)
def test_mistakes(front_end, script, message):
    with pytest.raises(JanusError, match=message):
        front_end.eval(script)


def test_the_usual_front_end_imports_nothing_slow(record_wav):
    record_wav("a.wav")
    code = (
        "import sys, pyjanus; fs = pyjanus.FeatureSet(); fs.read_adc('A', 'a.wav'); fs.adc2mel('M', 'A', '16ms');"
        "print({'scipy', 'soundfile', 'tkinter', 'desphere'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
