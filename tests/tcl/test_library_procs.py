import numpy as np
import pytest

from pyjanus import JanusError
from tests.tasks import bind, speak, toy_task

NASTY = "[exit] $x"


@pytest.fixture
def tcl(janus):
    janus.eval("foreach name {db-spk db-utt one} { [DBase $name] open $name.dat -mode rwc }")
    janus.call("db-spk", "add", "ann", [["SEGS", "u2", NASTY], ["SEX", "f"], ["PATH", "usual"]])
    for utt, speaker in {"u1": "bob", "u2": "ann", NASTY: "ann"}.items():
        janus.call("db-utt", "add", utt, [["PATH", utt]])
        janus.call("one", "add", utt, [["speaker", speaker], ["PATH", utt]])
    return janus.eval


@pytest.mark.parametrize("db", ["db", "one"])
def test_a_speakers_segments_and_their_records(tcl, db):
    tcl(f"foreachSegment utt {db} ann {{ makeArray info [dbaseUttInfo {db} ann $utt]; lappend seen $info(PATH) }}")
    assert tcl("join $seen ,") == f"u2,{NASTY}"
    assert tcl("info exists info(SEX)") == str(int(db == "db"))
    assert tcl(f"proc first {{}} {{ foreachSegment utt {db} ann {{ return $utt }}; error on }}; first") == "u2"
    with pytest.raises(JanusError, match="nobody"):
        tcl(f"foreachSegment utt {db} nobody {{}}")


@pytest.mark.parametrize(("proc", "method"), [("viterbiUtterance", "viterbi"), ("fwdBwdUtterance", "fwd_bwd")])
def test_an_utterance_is_aligned_or_labelled_from_its_record(janus, proc, method):
    bind(janus, task := toy_task())
    frames, _ = speak(task, ["SIL", "TWO", "OH"], np.random.default_rng(0))
    task.fs.set_desc(lambda fs, arg: fs.__setitem__("X", frames[int(arg["skip"]) :]))
    task.hmm.make(["TWO", "OH"], opt_word=["SIL"])
    expected = getattr(task.path, method)(task.hmm, eval={"skip": 0}, from_=1)
    janus.eval("set info {{TEXT TWO OH} {skip 0}}; hmm make ONE; fs eval {{skip 9}}")
    assert float(janus.eval(f"{proc} hmm p $info -from 1 -optWord SIL")) == expected
    janus.eval("p bsave labels; hmm make ONE; fs eval {{skip 9}}")
    assert float(janus.eval("labelUtterance hmm p $info labels -optWord SIL")) == expected
    assert len(task.fs.frames("X")) == len(frames) and task.path.words()[0][0] == "SIL"
    with pytest.raises(JanusError, match="no text or TEXT"):
        janus.eval(f"{proc} hmm p {{{{skip 0}}}}")


def test_the_one_score_that_janus_has_published(janus):
    janus.eval("[FeatureSet fs] FMatrix point {{2 2}}; [CodebookSet cbs fs] add c point 2 2 DIAGONAL")
    janus.eval("cbs:c.mat := {{1 3} {2 4}}; [DistribSet dss cbs] add d c; dss:d configure -val {0.3 0.7}")
    assert float(janus.eval("dss score d 0")) == pytest.approx(3.422142, abs=1e-6)
