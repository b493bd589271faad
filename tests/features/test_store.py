import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from pyjanus import FeatureSet, FeatureStore, JanusError
from pyjanus.features.store import STORE_FORMAT

SCRIPT = """
    FeatureSet fs
    fs FMatrix GAIN {{2}}
    fs setAccess {lappend accessList [list FILE $arg(utt).wav]}
    fs setDesc {
        $fes readADC ADC $arg(FILE) -from 0.1s
        $fes adc2pow P ADC 16ms -shift 5ms
        $fes matmul P P $fes:GAIN.data
        $fes lin P P 1 0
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


def test_a_feature_of_the_access_step_is_refused(stored):
    stored.eval("fs setAccess {$fes readADC ADC $arg(utt).wav}; fs setDesc {$fes adc2pow P ADC 16ms}")
    with pytest.raises(JanusError, match="the access step makes a feature.*-version"):
        stored.eval("store eval {{utt a}}")
    stored.eval("store configure -version 1; store eval {{utt a}}")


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
    assert stored["store"].hit_n == 1


def test_a_matrix_that_the_description_loads_is_watched(stored):
    script = "[FeatureSet fs] setDesc {$fes FMatrix M @m.txt; $fes lin P M 1 0}; FeatureStore store fs P cache"
    for value in "12":
        Path("m.txt").write_text(value)
        stored.eval(script)
        assert [stored.eval(f"store eval {{{{utt {key}}}}}; fs:P") for key in "abb"] == [value] * 3
        assert stored["store"].hit_n == 1


@pytest.mark.parametrize("line", ["$fes matmul P P @gain", "source gain"])
def test_only_a_recording_may_be_gone(line, stored):
    Path("gain").write_text("2" if "@" in line else "$fes lin P P 2 0")
    stored.eval(f"fs setDesc {{$fes readADC A a.wav; $fes adc2pow P A 16ms; {line}}}; store eval {{{{utt a}}}}")
    os.unlink("gain")
    with pytest.raises(JanusError, match="gain: No such file"):
        stored.eval("store eval {{utt a}}")


def test_an_outer_matrix_as_an_argument_gets_the_remedy(stored):
    stored.eval("FMatrix T 2; fs setDesc {$fes readADC A a.wav; $fes adc2pow P A 16ms; $fes matmul P P T}")
    with pytest.raises(JanusError, match='"T".*-version TEXT'):
        stored.eval("store eval {{utt a}}")


def test_a_foreign_rate_is_not_stored(stored, record_wav):
    record_wav("slow.wav", rate=8000)
    for _ in range(2):
        with pytest.raises(JanusError, match="8 kHz"):
            stored.eval("store eval {{utt slow}}")


def test_a_damaged_file_is_replaced_and_clear_spares_others(stored):
    (file,) = Path("cache").iterdir()
    good = file.read_bytes()
    file.write_bytes(good[:-9] + b"\xff" * 9)
    stored.eval("store eval {{utt a} {x 1}}; [FeatureStore store fs P cache] eval {{utt a} {x 1}}")
    assert (stored["store"].miss_n, stored["store"].item_n, stored["fs"]["P"].frame_n > 0) == (0, 1, True)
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


@pytest.mark.parametrize(
    ("description", "write"),
    [
        ("$fes matmul P GAIN @outside", "{}"),
        ("[FMatrix m] := @outside; $fes matmul P GAIN m", "{}"),
        ("source outside; $fes lin P GAIN $factor 0", "set factor {}"),
    ],
)
def test_every_file_that_the_description_reads_is_in_the_key(stored, description, write):
    stored.eval(f"fs setDesc {{{description}}}")
    for value in (1, 2, 3):
        Path("outside").write_text(write.format(value))
        assert [stored.eval("store eval {{utt a}}; fs:P") for _ in range(2)] == [str(2 * value)] * 2
    assert stored["store"].hit_n == 3


def test_a_file_that_is_looked_for_is_in_the_key(stored):
    stored.eval("fs setDesc {$fes lin P GAIN [file exists [file join . flag]] 0}")
    assert stored.eval("store eval {{utt a}}; fs:P") == "0"
    Path("flag").touch()
    assert stored.eval("store eval {{utt a}}; fs:P") == "2"


@pytest.mark.parametrize(
    "factor",
    [
        *("$::gain", "[set ::ga[string tolower IN]]", "[global gain; set gain]", "[info exists ::gain]"),
        *("[incr ::gain]", "[llength [lappend ::gain 1]]"),
        *("[array size ::table]", "[catch {set ::gain}]", "[own]", "[m get 0 0]", "[llength [info commands m]]"),
        *(
            "[expr {rand()}]",
            "[clock seconds]",
            "[::tcl::clock::seconds]",
            "[pid]",
            "[exec echo 1]",
            "[uplevel #0 own]",
        ),
        *("[$fes setDesc {}; list 1]", "[$fes:GAIN.data bsave out; list 1]", "[llength [$fes access {}]]"),
    ],
)
def test_all_else_is_refused_without_a_version(stored, factor):
    stored.eval("set gain 1; set table(a) 1; proc own {} {return 1}; FMatrix m 1")
    stored.eval(f"fs setDesc {{$fes lin P GAIN {factor} 0}}")
    with pytest.raises(JanusError, match="-version"):
        stored.eval("store eval {{utt a}}")
    assert not os.path.exists("out")


def test_one_run_leaves_nothing_for_the_next(stored):
    stored.eval("fs setDesc {$fes lin P GAIN 1 0; if {$arg(utt) eq {a}} {FMatrix m 1} else {m puts}}")
    assert [stored.eval(f"store eval {{{{utt a}} {{n {n}}}}}; fs:P") for n in range(2)] == ["2", "2"]
    with pytest.raises(JanusError, match='uses "m"'):
        stored.eval("store eval {{utt b}}")


def test_a_file_of_the_same_size_and_time_is_another(stored):
    stored.eval("file mtime a.wav 1000; file mtime b.wav 1000; store eval {{utt a}}; file rename -force b.wav a.wav")
    assert stored.eval("store eval {{utt a}}; fs:P") == stored.eval("fs eval {{utt a}}; fs:P")


@pytest.mark.parametrize(
    "change",
    [
        "proc featureSetEvalfs {fes sampleList} { $fes lin P GAIN 7 0 }",
        "proc tcl::mathfunc::log {x} { expr 7 }",
        "FMatrix configure -count 7",
    ],
)
def test_a_change_that_the_restricted_interpreter_would_miss_is_refused(change, stored):
    stored.eval(change)
    for loop in ("foreach x 1", "parallelForeach x 1 -jobs 1"):
        with pytest.raises(JanusError, match="(defined again|been changed).*-version"):
            stored.eval(loop + " { store eval {{utt a} {x 1}} }")


def test_the_order_of_stored_matrices_is_in_the_key(stored):
    stored.eval("fs setDesc {$fes lin P [lindex [$fes:] 0] 1 0}; fs FMatrix OTHER 5; store eval {{utt a}}")
    assert stored.eval("fs delete GAIN; fs FMatrix GAIN 2; store eval {{utt a}}; fs:P") == "5"


def test_a_description_may_use_make_array(stored):
    stored.eval("fs setDesc {set a(old) 1; makeArray a $sampleList; $fes lin P GAIN $a(k) [info exists a(old)]}")
    assert stored.eval("store eval {{utt {[a] $b}} {k 3}}; fs:P") == "6"


def test_a_version_stands_for_all_else(stored):
    stored.eval("fs setDesc {$fes lin P GAIN $::gain 0}; FeatureStore store fs P cache -version one")
    steps = "set gain 1", "", "set gain 2; store configure -version two"
    assert [stored.eval(f"{step}; store eval {{{{utt a}}}}; fs:P") for step in steps] == ["2", "2", "4"]
    assert stored["store"].hit_n == 1


def test_python_code_needs_a_version(stored, monkeypatch):
    fs = FeatureSet()
    fs.set_desc(lambda fs, arg: fs.__setitem__("P", [[4]]))
    with pytest.raises(JanusError, match="cannot know what Python code depends on"):
        FeatureStore(fs, "P", "cache").eval({})
    store = FeatureStore(fs, "P", "cache", version="1")
    store.eval({})
    store.eval({})
    assert (fs.frames("P").item(), store.hit_n) == (4, 1)
    monkeypatch.setattr(FeatureSet, "user_methods", {"lin": None})
    with pytest.raises(JanusError, match='uses "lin"'):
        stored.eval("store eval {{utt b}}")


def test_a_first_format_file_serves_once_its_audio_is_gone(stored, caplog):
    from pyjanus.features.store import _digest, _key

    facts = {"files": [["b.wav", [1, 1]]], "timing": [16, 10, 0], "audioRates": [16]}
    file = f"cache/{_digest('P').hex()[:8]}-{_key({'utt': 'b'}).hex()}.feat"
    STORE_FORMAT._replace(version=1).save(file, facts, {"frames": np.float32([[7]])})
    os.rename("b.wav", "away.wav")
    assert stored.eval("store eval {{utt b}}; fs:P") == "7" and "b.wav is gone" in caplog.text
    os.rename("away.wav", "b.wav")
    assert stored.eval("store eval {{utt b}}; fs:P") != "7"


def test_replaced_entries_do_not_pile_up(stored):
    for gain in range(3, 9):
        stored.eval(f"fs FMatrix GAIN {gain}; [FeatureStore store fs P cache] eval {{{{utt a}} {{x 1}}}}")
    assert len(os.listdir("cache")) == 2
