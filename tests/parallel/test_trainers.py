"""Every kind of accumulator, on the demo's speech, against the sequential loop."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyjanus
from benchmarks.bench_parallel import OBJECTS
from pyjanus import Interpreter, JanusError
from pyjanus.demo import make_workspace

SETUP = f"""{OBJECTS}
set utts [lrange $utts 0 47]
proc labels {{utt}} {{ readPath $utt dbase fs ../data/labels/$utt p sns MSC }}
proc align {{utt}} {{
    makeArray info [dbase get $utt]
    hmm make $info(text) -optWord SIL
    p viterbi hmm -eval [dbase get $utt]
}}
proc classes {{set}} {{ foreach ds [dss:] {{ $set add $ds; $set map [dss index $ds] -class $ds }} }}
sns createAccus
foreach utt $utts {{ labels $utt; sns accu p }}
sns update
sns clearAccus
"""

# What makes the trainer, its name, and the body.
TRAINERS = {
    "LDA": ("classes [LDA lda fs MSC 16]", "lda", "labels $utt; lda accu p"),
    "PLDA": ("classes [PLDA plda fs MSC 16]", "plda", "labels $utt; plda accu p"),
    "codebooks and distributions": ("", "sns", "align $utt; sns accu p"),
    "polyphones": ("PolyphoneSet poly fs MSC", "poly", "align $utt; poly accu p"),
    "MLLT": ("MLLT mllt sns", "mllt", "align $utt; mllt accu p"),
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return make_workspace(tmp_path_factory.mktemp("demo"))


@pytest.fixture(autouse=True)
def _in_a_step(workspace, tmp_path, monkeypatch):
    for folder in ("inienv", "data", "prepare"):
        (tmp_path / folder).symlink_to(workspace / folder)
    (tmp_path / "step").mkdir()
    monkeypatch.chdir(tmp_path / "step")


def arrays_in(value):
    if isinstance(value, np.ndarray):
        return [value]
    if isinstance(value, tuple | dict) or hasattr(value, "__dataclass_fields__"):
        parts = value if isinstance(value, tuple) else (value if isinstance(value, dict) else vars(value)).values()
        return [array for part in parts for array in arrays_in(part)]
    return []


@pytest.mark.parametrize(("creation", "name", "body"), TRAINERS.values(), ids=TRAINERS)
def test_each_trainer_equals_the_sequential_loop(creation, name, body, janus):
    janus.eval(SETUP + creation)
    trainers = getattr(janus[name], "accumulators", lambda: [janus[name]])()

    def accumulate(loop):
        janus.eval(f"set utt [lindex $utts end]; {body}")
        results = janus.eval(f"{loop} {{{body}}}")
        return results, arrays_in(tuple(trainer.take_statistics() for trainer in trainers))

    expected_results, expected = accumulate("lmap utt $utts")
    results, one = accumulate(f"parallelForeach utt $utts -merge {name} -jobs 1")
    assert results == expected_results and expected
    for ours, theirs in zip(one, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10 * abs(theirs).max())
    results, two = accumulate(f"parallelForeach utt $utts -merge {name} -jobs 2")
    assert results == expected_results and [each.tobytes() for each in one] == [each.tobytes() for each in two]

    janus.eval(f"foreach utt $utts {{{body}}}")
    janus.eval("parallelForeach utt [lrange $utts 0 3] -jobs 1 { align $utt }")
    with pytest.raises(JanusError, match="the body accumulates into"):
        janus.eval(f"parallelForeach utt $utts -jobs 1 {{{body}}}")


def test_dump_files_are_those_of_the_sequential_loop(janus):
    def dump(loop):
        janus.eval("""
            mkdir dumps
            SampleSet sms fs MSC 16
            foreach ds [dss:] { sms add $ds -fileName dumps/$ds -size 20 -mod 3; sms map [dss index $ds] -class $ds }
            labels [lindex $utts end]; sms accu p
        """)
        janus.eval(loop + " { labels $utt; sms accu p }; sms flush")
        files = {file.name: file.read_bytes() for file in Path("dumps").iterdir()}
        shutil.rmtree("dumps")
        return files

    janus.eval(SETUP)
    expected = dump("foreach utt $utts")
    assert sum(map(len, expected.values())) > 100_000
    assert dump("parallelForeach utt $utts -merge sms -jobs 2") == expected


def test_a_body_cannot_write_dump_files(janus):
    janus.eval(SETUP + "SampleSet sms fs MSC 16; sms add all; sms map [dss index SIL-m] -class all")
    janus.eval("labels [lindex $utts 0]; sms accu p; sms flush; sms accu p; sms:all configure -count")
    before = Path("all").read_bytes()
    with pytest.raises(JanusError, match="flush after the loop"):
        janus.eval("parallelForeach utt $utts -merge sms -jobs 1 { labels $utt; sms accu p; sms flush }")
    assert Path("all").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-merge cbs { labels $utt; sns accu p }", r"write -merge \{cbs dss\}"),
        ("-merge sns { labels $utt; sns accu p; cbs update }", "cbs is being merged"),
        ("{ dss:SIL-m configure -val [lreplace [dss:SIL-m configure -val] 0 0 0.5] }", "the body changes dss"),
        ("{ dict add NEW$utt SIL }", "the body changes dict"),
        ("{ lda accu p }", "the body accumulates into lda"),
    ],
)
def test_changes_to_models_are_refused(words, message, janus):
    janus.eval(SETUP + "classes [LDA lda fs MSC 16]")
    with pytest.raises(JanusError, match=message):
        janus.eval(f"parallelForeach utt [lrange $utts 0 19] -jobs 1 -chunks 1 {words}")


def test_an_accumulator_whose_name_is_gone_is_merged_through_its_user(janus):
    janus.eval(SETUP + "cbs destroy")
    with pytest.raises(JanusError, match="the body accumulates into cbs"):
        janus.eval("parallelForeach utt $utts -merge dss -jobs 1 { labels $utt; sns accu p }")
    frames = janus.eval("parallelForeach utt $utts -merge sns -jobs 1 { labels $utt; sns accu p; p configure -frameN }")
    assert janus["dss.codebookSet"].accumulated.sum() == pytest.approx(sum(map(int, frames.split())), rel=0.01)


def test_copies_of_a_script_share_a_work_list(janus):
    start = OBJECTS + "LDA lda fs MSC 16; foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }\n"
    body = "{ readPath $utt dbase fs ../data/labels/$utt p sns MSC; lda accu p }"
    shutil.copyfile("../prepare/trainIDs", "todo")
    Path("job.tcl").write_text(f'{start} while {{[set utt [fgets todo]] ne ""}} {body}; lda saveAccus $argv.acc')
    jobs = [subprocess.Popen([sys.executable, "-m", "pyjanus", "job.tcl", name]) for name in "abc"]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    janus.eval(start + "foreach file [glob *.acc] { lda loadAccus $file }; lda update")
    with Interpreter() as sequential:
        sequential.eval(f"{start} foreach utt $utts {body}; lda update")
        np.testing.assert_allclose(janus["lda.matrixW"].array, sequential["lda.matrixW"].array, rtol=0, atol=1e-10)


def test_a_pass_leaves_no_copy_of_the_feature_set_in_the_interpreter(janus):
    janus.eval("[FeatureSet fs] setDesc {set seen $arg(utt)}")
    features, before = janus["fs"], set(janus.registry.objects)
    janus["onePass"] = lambda: pyjanus.parallel_map(lambda utt: features.eval({"utt": utt}), ["a", "b"], jobs=1)
    janus.eval("onePass; onePass")
    assert set(janus.registry.objects) == before
