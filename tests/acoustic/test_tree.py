from pathlib import Path

import pytest

import pyjanus
from pyjanus import JanusError
from tests.tasks import bind, toy_task

TREE = """
ROOT  {}                 vowel vowel vowel -
vowel 0=VOWEL            B-b   left  -     -
left  {-1=B +1=WB}       A-b   A-e   SIL-b -
A-b   {}                 -     -     -     A-b
"""


@pytest.fixture
def tcl(janus):
    bind(janus, toy_task())
    janus.eval("sets add VOWEL A; tags add WB; Tree t phones sets tags dss")
    return janus.eval


@pytest.mark.parametrize(
    ("context", "model"),
    [
        ("{B A {C WB}} -1 1", "A-e"),
        ("{B A C} -1 1", "A-b"),
        ("{B A} -1 0", "SIL-b"),  # unanswerable
        ("{C A} -1 0", "A-b"),  # one false term settles it
        ("C 0 0", "B-b"),
    ],
)
def test_questions_about_context_and_tags(tcl, context, model):
    Path("tree").write_text(TREE)
    tcl("t read tree")
    assert tcl(f"t trace ROOT {context}") == model


def test_the_edge_is_the_pad_phone_or_fails_every_question():
    task = toy_task()
    task.tree.add("yes", "", "-", "-", "-", "A-e")
    leaf = task.tree["A-b"]
    leaf.question, leaf.yes = "-1=@", "yes"
    task.hmm.make(["OH"])
    assert task.sns.names[task.hmm.graph.senones[0]] == "A-b"
    task.tree.pad_phone = task.phones.index("@")
    assert task.sns.names[task.hmm.graph.senones[0]] == "A-e"
    with pytest.raises(JanusError, match="negative"):
        task.tree.pad_phone = task.phones.index("pad")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 0=A b b - -\nb 0=B a A-b - -", "tree:2: the tree has a cycle"),
        ("a 0=A nowhere A-b - -", 'tree:1: successor "nowhere" is neither'),
        ("a 0=QQ - - - A-b", "tree:1: question 0=QQ asks for"),
        ("a A - - - A-b", "tree:1: .* is not a term"),
        ("a 99=A - - - A-b", "tree:1: .* further than the limit"),
        ("a {} - - - Z-b", 'tree:1: there is no distribution "Z-b"'),
        ("a {} - -", "tree:1: expected 6 fields"),
        ("", "the file is empty"),
    ],
)
def test_a_bad_tree_is_refused_whole(tcl, text, message):
    Path("tree").write_text(text)
    with pytest.raises(JanusError, match=message):
        tcl("t read tree")
    assert tcl("concat [t:] [t.questionSet:]") == ""


def test_editing_cannot_make_a_cycle_or_orphan_a_model(tcl):
    with pytest.raises(JanusError, match="cycle"):
        tcl("tree:A-b configure -no ROOT-b")
    for command in ("dss delete A-b", "cbs delete A-b", "tree delete A-b", "tms delete any", "tree delete ROOT-b"):
        with pytest.raises(JanusError, match="is used by"):
            tcl(command)


def test_add_model_chains_hooks(tcl):
    tcl("CodebookSet c fs; DistribSet d c; Tree t phones sets tags d")
    tcl("foreach phone {A B} {addModel $phone m X 4 3 DIAGONAL c d t}")
    assert tcl("t route ROOT-m B") == "ROOT-m hook-A-m hook-B-m B-m"
    assert (
        tcl("list [t.item(0) configure -name] [c:B-m configure -refN] [d:B-m configure -val]")
        == "hook-A-m 4 {0.25 0.25 0.25 0.25}"
    )
    with pytest.raises(JanusError, match="no model for phone C"):
        tcl("t trace ROOT-m C")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_every_description_reads_back_equal(suffix):
    task = toy_task(streams=2)
    task.hmm.make(["ONE", "TWO"])
    fresh = {
        "cbs": pyjanus.CodebookSet(task.fs),
        "dss": pyjanus.DistribSet(task.cbs),
        "tree": pyjanus.Tree(task.phones, task.sets, task.tags, task.dss),
        "tms": pyjanus.TmSet(),
        "tps": pyjanus.TopoSet(task.sns, task.tms),
        "sns": pyjanus.SenoneSet(task.sns.stream),
        "phones": pyjanus.Phones(),
        "tags": pyjanus.Tags(),
        "questions": pyjanus.QuestionSet(task.phones, task.sets, task.tags),
    }
    task.questions = task.tree.question_set
    task.questions.add("-1=A +2=B")
    for name, empty in fresh.items():
        original = getattr(task, name)
        assert (empty != original) == (name != "tags")
        original.write(name + suffix)
        empty.read(name + suffix)
        assert empty == original


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tms add x {{0 1} {0 2}}", "jump twice"),
        ("tms add x {{-1 1}}", "whole jump"),
        ("tps add x {ROOT-b ROOT-e} any", "2 roots and 1 transition"),
        ("tps add x ROOT-q any", 'no node "ROOT-q"'),
        ("tms add stay {{0 1}}; tps add x ROOT-b stay", "no way out"),
        ("cbs add x X 99999999 3", "refN must be"),
        ("AModelSet a tree ROOT-b", "chooses distributions"),
        ("sets add LOW a b; tree.questionSet add -1=LOW", "no member of set LOW"),
    ],
)
def test_refusals(tcl, command, message):
    with pytest.raises(JanusError, match=message):
        tcl(command)


def test_with_one_stream_senones_follow_the_distributions(tcl):
    tcl("cbs add new X 1 3; dss add new new")
    assert tcl("sns:") == tcl("dss:")
    assert tcl("sns index new") == tcl("dss index new") == "8"
    assert tcl("list [amo get A] [amo get B] [amo get A] [amo configure -itemN]") == "0 1 0 2"
