import os
import pickle
import statistics
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from pyjanus import FeatureSet, FeatureStore, JanusError
from pyjanus.features.store import STORE_FORMAT

SCRIPT = """
    FeatureSet fs
    fs FMatrix GAIN {{2}}
    set ::bias 0
    set table(a) 1
    proc extra {} { return [inner] }
    proc inner {} { return 0 }
    fs setAccess {lappend accessList [list FILE $arg(utt).wav]}
    fs setDesc {
        global table
        $fes readADC ADC $arg(FILE) -from 0.1s
        $fes adc2pow P ADC 16ms -shift 5ms
        $fes matmul P P $fes:GAIN.data
        $fes lin P P $table(a) [expr {$::bias + [extra]}]
    }
    FeatureStore store fs P cache
"""


@pytest.fixture
def stored(janus, record_wav):
    record_wav("a.wav")
    record_wav("b.wav", seed=1)
    janus.eval(SCRIPT + "store eval {{utt a} {x 1}}")
    return janus


def test_another_process_needs_no_audio(stored, run):
    query = "list [fs:P configure] [fs:P]"
    expected = stored.eval(query)
    os.unlink("a.wav")
    result = run(input=f"{SCRIPT}\nstore eval {{{{x 1}} {{utt a}}}}; puts [{query}]")
    assert (result.stderr, result.stdout.strip()) == ("", expected)


def test_a_hit_is_as_an_eval(stored):
    fs, store = stored["fs"], stored["store"]
    first = fs.frames("P")
    store.eval({"utt": "b"})
    store.eval({"utt": "a", "x": 1})
    np.testing.assert_array_equal(fs.frames("P"), first)
    assert (store.hit_n, store.miss_n, store.item_n, fs.utterance, list(fs)) == (1, 2, 2, "a", ["GAIN", "P"])
    with pytest.raises(JanusError, match="c.wav"):
        stored.eval("store eval {{utt c}}")
    assert list(fs) == ["GAIN"] and store.item_n == 2


@pytest.mark.parametrize(
    "change",
    [
        "fs:GAIN.data set 0 0 3",
        "fs setAccess {lappend accessList {FILE b.wav}}",
        "fs setDesc {$fes readADC A a.wav; $fes peak P A 16ms}",
        "set bias 1",
        "set table(a) 5",
        "proc inner {} {return 2}",
        "file copy -force b.wav a.wav; file mtime a.wav 1000",
    ],
)
def test_a_change_never_gives_stale_features(stored, change):
    fs = stored["fs"]
    before = fs.frames("P")
    stored.eval(change + "; store eval {{utt a} {x 1}}")
    after = fs.frames("P")
    stored.eval("store eval {{utt a} {x 1}}; fs eval {{utt a}}")
    np.testing.assert_array_equal(after, fs.frames("P"))
    assert not np.array_equal(after, before)
    assert (stored["store"].hit_n, stored["store"].item_n) == (1, 1)


@pytest.mark.parametrize(
    ("setting", "use"),
    [
        ("proc gain {{value %d}} { return $value }", "gain"),
        ("proc get-gain.v2 {} { return %d }", "get-gain.v2"),
        ("namespace eval own { variable gain %d; proc get {} { variable gain; return $gain } }", "own::get"),
        ("namespace eval own { proc gain {} { return %d }; proc get {} { gain } }", "own::get"),
    ],
)
def test_procs_of_every_kind_are_watched(stored, setting, use):
    stored.eval(f"fs setDesc {{$fes lin P GAIN [{use}] 0}}")
    assert [stored.eval(f"{setting % gain}; store eval {{{{utt a}}}}; fs:P") for gain in (1, 1, 2)] == ["2", "2", "4"]
    assert stored["store"].hit_n == 1


def test_matrices_outside_the_set_are_watched(stored):
    stored.eval("FMatrix m {{1}}; fs setDesc {$fes matmul P GAIN m}")
    results = [
        stored.eval(change + "; store eval {{utt a}}; fs:P")
        for change in ("", "", "m set 0 0 2", "FMatrix m {{3}}", "")
    ]
    assert results == ["2", "2", "4", "6", "6"] and stored["store"].hit_n == 2
    assert stored.eval("FMatrix m {{4}}; [FeatureStore store fs P cache] eval {{utt a}}; fs:P") == "8"


def test_a_description_that_accumulates_always_runs(stored):
    stored.eval(
        "FVector mean; fs setDesc {$fes meansub P GAIN -upMean mean}; store eval {{utt a}}; store eval {{utt a}}"
    )
    assert stored["mean"].count == 2


def test_a_matrix_that_the_description_loads_is_watched(stored):
    script = "[FeatureSet fs] setDesc {$fes FMatrix M @m.txt; $fes lin P M 1 0}; FeatureStore store fs P cache"
    for value in "12":
        Path("m.txt").write_text(value)
        stored.eval(script)
        assert [stored.eval(f"store eval {{{{utt {key}}}}}; fs:P") for key in "abb"] == [value] * 3
        assert stored["store"].hit_n == 1


def test_a_changed_user_method_is_seen(janus):
    class Mine(FeatureSet):
        pass

    janus["fs"] = Mine()
    janus.eval("fs FMatrix A 1; fs setDesc {$fes scaled P A}; FeatureStore store fs P cache")
    for factor in (2, 3):

        @Mine.method
        def scaled(values, *, by=factor):
            return by * values

        assert janus.eval("store eval {}; fs:P") == str(factor)


def test_python_descriptions_are_known_by_their_code_and_data():
    def make(gain):
        def describe(fs, arg):
            fs["P"] = gain * np.ones((1, 1))

        return describe

    fs, gain = FeatureSet(), np.array([2.0])
    store = FeatureStore(fs, "P", "cache")

    def value(description):
        fs.set_desc(description)
        store.eval({})
        return fs.frames("P").item()

    assert [value(make(1)), value(make(1)), value(make(gain))] == [1, 1, 2] and store.hit_n == 1
    gain[0] = 3
    assert value(make(gain)) == 3
    assert value(lambda fs, arg: fs.__setitem__("P", [[4]])) == 4
    assert value(lambda fs, arg: fs.__setitem__("P", [[5]])) == 5


def test_settings_in_the_users_modules_and_classes_are_watched():
    config = ModuleType("config")
    config.config, config.gain, config.Front = config, 1, type("Front", (), {"bias": 0})
    source = "lambda fs, arg: fs.__setitem__('P', np.full((1, 1), config.gain + config.Front.bias))"
    fs = FeatureSet()
    fs.set_desc(eval(source, {"config": config, "np": np}))
    store, values = FeatureStore(fs, "P", "cache"), []
    for config.gain, config.Front.bias in ((1, 0), (1, 0), (2, 0), (2, 5)):
        store.eval({})
        values.append(fs.frames("P").item())
    assert values == [1, 1, 2, 7] and store.hit_n == 1


@pytest.mark.parametrize(
    ("use", "choices"),
    [
        ("chosen(1.5)", (np.float32, np.int16)),
        ("chosen([1, 2, 9])", (statistics.mean, statistics.median)),
        ("chosen()()", [type("Gain", (), {"__call__": call}) for call in (lambda self: 1, lambda self: 2)]),
        ("chosen.gain", [type("Derived", (type("Base", (), {"gain": gain}),), {}) for gain in (1, 2)]),
    ],
)
def test_another_class_or_function_under_the_same_name_is_noticed(use, choices):
    fs, names = FeatureSet(), {}
    fs.set_desc(eval(f"lambda fs, arg: fs.__setitem__('P', [[{use}]])", names))
    store = FeatureStore(fs, "P", "cache")
    for names["chosen"] in choices:
        store.eval({})
        store.eval({})
        assert fs.frames("P").item() == eval(use, names)
    assert store.hit_n == 2


def test_a_foreign_rate_is_not_stored(stored, record_wav):
    record_wav("slow.wav", rate=8000)
    for _ in range(2):
        with pytest.raises(JanusError, match="8 kHz"):
            stored.eval("store eval {{utt slow}}")


def test_a_damaged_file_is_replaced_and_clear_spares_others(stored):
    (file,) = Path("cache").iterdir()
    good = file.read_bytes()
    file.write_bytes(good[:-9])
    stored.eval("store eval {{utt a} {x 1}}")
    assert file.read_bytes() == good
    Path("cache/notes.feat").write_text("mine")
    stored.eval("fs setDesc {$fes lin Q GAIN 1 0}; [FeatureStore gains fs Q cache] eval {{utt a}}; store clear")
    assert (stored["store"].item_n, stored["gains"].item_n, len(os.listdir("cache"))) == (0, 1, 2)


def test_a_store_pickles(front_end):
    front_end.eval("[FeatureStore store fs MSC cache] eval {{utt a}}")
    copy = pickle.loads(pickle.dumps(front_end["store"]))
    copy.eval({"utt": "a"})
    assert copy.hit_n == 1


def test_the_first_format_still_opens():
    facts, arrays = STORE_FORMAT.load(Path(__file__).parents[1] / "fixtures/features/version-1.feat")
    assert facts["timing"] == [16, 10, 0] and arrays["frames"].tolist() == [[2, 4]]
