from pathlib import Path

import pytest

import pyjanus
from tests.tasks import bind, toy_task


def test_a_script_gives_a_system_its_language_model_and_gets_it_back(janus):
    bind(janus, toy_task())
    janus.eval("fs setDesc {$fes read X $arg(ADCFILE)}")
    Path("vocab").write_text("ONE(2) 0\nTWO 0\nOH 1\n")
    janus.eval("Vocab voc vocab -dictionary dict -acousticModel amo; Lm lm voc -weight 12 -penalty 3")
    janus.eval("lm estimate {{ONE TWO} {TWO TWO ONE}} -order 3; System sys hmm; sys setLm lm")
    janus.eval("lm configure -penalty 4; sys save first; [System again first] save second; System loaded second")
    assert janus.eval("list [loaded.lm configure -weight] [loaded.lm configure -penalty]") == "12 4"
    assert janus.eval("loaded.lm score {TWO TWO ONE ONE}") == janus.eval("lm score {TWO TWO ONE ONE}")
    assert list(janus["loaded"].lm.vocab.rows()) == [["ONE(2)", "0"], ["TWO", "0"], ["OH", "1"]]


def test_a_language_model_for_another_dictionary_is_refused():
    task, other = toy_task(), toy_task()
    with pytest.raises(pyjanus.JanusError, match="not made with the system's"):
        pyjanus.System(task.hmm).set_lm(pyjanus.Lm(pyjanus.Vocab(dictionary=other.dict, acoustic_model=other.amo)))
