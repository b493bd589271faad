"""Every name that Janus is known to have either works or says that it is not built."""

import pytest

from pyjanus import JanusError
from tests.tasks import bind, toy_task

SET = "add, delete, index, name, configure -itemN, configure -blkSize, configure -useN"
DESCRIBED = SET + ", read, write, configure -commentChar"
TRAINED = DESCRIBED + ", load, save, createAccus, clearAccus, saveAccus, loadAccus, update, configure -rewriteSet"
CALLS = {
    "m": "copy, :=, clear, resize, get, set, trans, add, mul, mulot, mulcoef, det, minmax, cosine, window, load,"
    " bappend, bload f -im 1, bload f -append 1, neuralGas, cluster, modulo, scatterPlot, fromSample, DMatrix, bsave,"
    " configure -m, configure -n, configure -count, configure -useN, cosine 1 1 -type 1,"
    " neuralGas m -maxIter 1 -tempS 1 -tempF 1 -counts v -step 1 -init 1",
    "d": "FMatrix, inv, svd, eigen, unity, trans, mul, simdiag d d d -thresh 1, simdiag d d d -iter 1",
    "v": "configure -count, bload, bsave",
    "fs": "display, show, delete, index, name, access, setAccess, xtalk, VTLN, filterbank, alog, configure -useN",
    "phones": DESCRIBED,
    "sets": DESCRIBED,
    "tags": DESCRIBED,
    "dict": DESCRIBED,
    "tms": DESCRIBED,
    "tps": DESCRIBED,
    "tree": DESCRIBED + ", trace, question, split, configure -padPhone, configure -ptreeAdd",
    "tree.questionSet": DESCRIBED,
    "tree.ptreeSet": DESCRIBED,
    "tree.item(0)": "configure -name, configure -model, configure -ptree",
    "cbs": TRAINED,
    "dss": TRAINED + ", score, configure -minCount, configure -floor, configure -momentum",
    "cbs:A-b": ":=, +=",
    "cbs:A-b.accu": ":=, +=",
    "dss:A-b": "configure -val, configure -count, configure -cbX",
    "sns": DESCRIBED + ", accu p -factor 1 -from 0 -to 0, update, setScoreFct, setscoreFct, score, get, reset",
    "amo": "get",
    "hmm": "make OH -trans 1, make OH -init 1, make OH -optWord SIL -variants 1, configure -full,"
    " configure -xwmodels, configure -rcmSdp, configure -logPen, configure -useN",
    "p": "reset, map hmm -senoneSet sns -stream 0 -codebookX 1, words, phones, labels, lscore, stateMatrix,"
    " senoneMatrix, phoneMatrix, wordMatrix, configure -firstFrame, configure -lastFrame, configure -score,"
    " viterbi hmm -from 0 -to 0 -beam 1 -topN 1, viterbi hmm -skip 1, fwdBwd hmm -width 1, viterbi hmm -label 1,"
    " viterbi hmm -bpMod 1, viterbi hmm -bpMul 1, configure -useN",
    "db": "open, get, add, delete, list, first, next, read, write, close, configure -hashSizeX",
    "lda": SET + ", map, accu, update, clear, saveMeans, loadMeans, saveScatter, loadScatter",
    "sms": SET + ", map, accu, flush, add a -fileName a -size 1 -mod 1, add b -lhss 1",
    "sms:c": "clear, configure -maxCount, configure -modulus",
}
COMMANDS = """
    Cbcfg Dscfg CodebookMap DurationSet MLNorm XWModelSet PTree PTreeSet GLat featureSetInit ibisInit dbaseUttInfo
    foreachSegment viterbiUtterance fwdBwdUtterance labelUtterance lda.matrixS db.dbaseIdx hmm.wordGraph
"""


def message_of(janus, script):
    try:
        janus.eval(script)
    except JanusError as error:
        return str(error)
    return ""


@pytest.fixture
def objects(janus):
    bind(janus, toy_task())
    janus.eval("FMatrix m 1 1; DMatrix d 1 1; FVector v; DBase db; LDA lda fs X 3; [SampleSet sms fs X 3] add c")


@pytest.mark.parametrize("target", CALLS)
def test_methods_and_flags(janus, objects, target):
    messages = [message_of(janus, f"{target} {call}") for call in CALLS[target].split(", ")]
    unknown = ("no method", "no flag", "no sub-object", "ambiguous", "unknown subcommand", "invalid command")
    assert [message for message in messages if any(words in message for words in unknown)] == []


def test_types_procs_and_sub_objects(janus, objects):
    messages = [message_of(janus, name) for name in COMMANDS.split()]
    generic = [message for message in messages if "invalid command" in message or "no sub-object" in message]
    assert [message for message in generic if "not built" not in message] == []


def test_signal_adapt_takes_a_distributions_index(janus, objects):
    janus.eval("[SignalAdapt fmllr sns] add [dss index A-e]; fmllr add B-b")
    assert janus["fmllr"]._counted.names == ["A-e", "B-b"]
    assert "-1" in message_of(janus, "fmllr add [dss index misspelt]")
