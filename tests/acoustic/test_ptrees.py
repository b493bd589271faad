import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import entropy

import pyjanus
from pyjanus import JanusError
from tests.tasks import bind, speak, toy_task

HANG = """
foreach leaf {A-b A-e B-b B-e C-b C-e} {
    tree.ptreeSet add $leaf [string index $leaf 0] 0 0 -count 0
    tree:$leaf configure -ptree [tree.ptreeSet index $leaf]
}
tree configure -ptreeAdd 1
"""


@pytest.fixture
def task(janus):
    bind(janus, task := toy_task(ref_n=4))
    janus.eval(HANG)
    return task


@pytest.fixture
def tcl(janus, task):
    return janus.eval


def models_of(task, words):
    task.hmm.make(words, variants=False)
    return [task.sns.names[senone] for senone in task.hmm.graph.senones]


def train_at_random(task, seed=0):
    random = np.random.default_rng(seed)
    for _ in range(30):
        task.hmm.make(random.choice(["ONE", "TWO", "OH"], 3).tolist(), opt_word=["SIL"])
    task.tree.ptree_add = False
    for name in task.dss:
        task.dss[name].val, task.dss[name].count = random.dirichlet(np.ones(4)), random.integers(0, 40)


@pytest.mark.parametrize(("pad", "edge"), [("", ""), ("tree configure -padPhone 0", "@")])
def test_make_collects_every_way_to_speak_a_transcript(task, tcl, pad, edge):
    tcl(f"{pad}; hmm make {{OH ONE}} -optWord SIL; hmm make OH")
    found = {entry.model: entry.count for entry in task.tree.ptree_set["A-b"].entries.values() if entry.count}
    contexts = [(left, right) for left in (edge, "SIL") for right in ("SIL", "A", "C")] + [("A", "B"), ("SIL", "B")]
    assert found == {f"A-b({left}|A|{right})": 1 for left, right in [*contexts, (edge, edge)]}
    assert {task.dss[name].codebook.name for name in found} == {"A-b"}
    assert tcl("dss:A-b(A|A|B) configure -val") == "0.25 0.25 0.25 0.25"
    assert models_of(task, ["OH", "SIL"]) == [f"A-b({edge}|A|SIL)", f"A-e({edge}|A|SIL)", "SIL-b", "SIL-e"]


def test_a_context_is_cut_and_backs_off(task, tcl):
    tcl("tree.ptreeSet:A-b configure -maxContext 2; hmm make {TWO TWO}; tree configure -ptreeAdd 0")
    assert tcl("tree trace ROOT-b {A B C A B C A} -3 3") == "A-b(B,C|A|B,C)"
    assert tcl("tree trace ROOT-e {A B C A B C A} -3 3") == "A-e(C|A|B)"
    size = len(task.dss)
    assert models_of(task, ["OH", "OH"]) == ["A-b", "A-e"] * 2 and len(task.dss) == size
    tcl("tree.ptreeSet add A-b {A A} 0 1 -model [dss index C-b]")
    assert [task.sns.names[senone] for senone in task.hmm.graph.senones] == ["C-b", "A-e", "A-b", "A-e"]
    assert tcl("list [tree.ptreeSet:A-b get {B A A} -1 1] [tree.ptreeSet:A-b get A]") == "C-b -"


def test_an_add_proc_makes_the_distributions(task, tcl):
    tcl("proc make {stem ptree} { dss add [set name $stem[incr ::made]] $ptree; dss index $name }")
    tcl("tree.ptreeSet:A-e configure -addProc {make own}; tree:A-e configure -model -1")
    assert models_of(task, ["OH", "OH"])[1::2] == ["own1", "own2"]
    assert tcl("tree.ptreeSet:A-e configure -addProc") == "make own"
    tcl("proc make args { return done }")
    with pytest.raises(JanusError, match='-addProc of A-e must return an index of dss, not "done"'):
        tcl("hmm make TWO")
    copy = pickle.loads(pickle.dumps(task))
    assert copy.tree.trace("ROOT-e", ["A", "A"], 0, 1) == "own1"
    with pytest.raises(JanusError, match="another interpreter"):
        copy.hmm.make(["TWO"])


@pytest.mark.parametrize(
    "edit",
    [
        "",
        "tree:A-b configure -ptree -1",
        "tree:A-b configure -model -1",
        "tree:A-b configure -model B-b",
        "tree:SIL-b configure -ptree A-b",
        "tree split A-b -1=C n y -",
    ],
)
def test_the_three_files_read_back(task, tcl, janus, edit):
    tcl("dict tagBoundaries; tree.ptreeSet:C-b configure -maxContext 2")
    train_at_random(task)
    tcl(f"{edit}; dss write d; tree.ptreeSet write p; tree write t")
    tcl("[DistribSet d cbs] read d; Tree t phones sets tags d; t.ptreeSet read p; t read t")
    assert janus["t"].ptree_set == task.tree.ptree_set and janus["t"].context == (2, 2)
    for context in np.random.default_rng(0).choice(["SIL", "A", "B", "C", "A WB", "B WB"], (300, 5)).tolist():
        assert janus["t"].trace("ROOT-b", context, -2, 2) == task.tree.trace("ROOT-b", context, -2, 2)


def test_without_its_ptree_set_a_leaf_has_its_own_model(tcl):
    tcl("hmm make TWO; tree:A-b configure -model B-b; tree write t; [Tree t phones sets tags dss] read t")
    assert tcl("list [t trace ROOT-b {C A} -1 0] [t trace ROOT-e {C A} -1 0]") == "B-b A-e"
    Path("empty").write_text("")
    assert tcl("t.ptreeSet read empty; t.ptreeSet write p; [PTreeSet s phones tags dss] read p; s:") == ""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x {A B} 0 0 1 -", "a phone for each offset"),
        ("x {A Q} 0 1 1 -", 'phone "Q"'),
        ("x A 0 0 1 nothing", 'no distribution "nothing"'),
        ("x A 0 0 nan -", "count must be finite"),
        ("x A 0 zero 1 -", "two offsets and a count"),
        ("x A 0 0 1", "expected 6 fields"),
        ("A-b {A B} 0 1 1 -", "already in"),
    ],
)
def test_a_bad_file_is_refused_whole(task, tcl, line, message):
    before = list(task.tree.ptree_set.rows())
    Path("p").write_text(f"good A 0 0 1 A-b\n{line}\n")
    with pytest.raises(JanusError, match=f"p:2: .*{message}"):
        tcl("tree.ptreeSet read p")
    assert list(task.tree.ptree_set.rows()) == before


@pytest.mark.parametrize("min_count", [0, 60])
@pytest.mark.parametrize("pad", [None, "@"])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_question_is_that_of_trying_each_in_a_tree(task, seed, pad, min_count):
    task.dict.tag_boundaries()
    task.sets.add("SOME", "@", "B", "C")
    task.tree.pad = pad
    train_at_random(task, seed)
    questions = pyjanus.QuestionSet(task.phones, task.sets, task.tags)
    questions.add_all(width=2)
    questions.add("-1=SOME +1=WB")
    trained = [(key, task.dss[e.model]) for key, e in task.tree.ptree_set["A-b"].entries.items() if e.count]
    gains = {}
    for question in questions:
        asker = pyjanus.Tree(task.phones, task.sets, task.tags, task.dss)
        asker.add("n", question, "-", "y", "-", "A-b")
        asker.add("y", "", "-", "-", "-", "A-e")
        sides = np.zeros((2, 4))
        for (phones, centre), each in trained:
            sides[int(asker.model_for("n", phones, centre) == "A-e")] += each.count * each.val
        if sides.sum(axis=1).min() >= max(min_count - 0.01, 0.5):
            gains[question] = sides.sum() * entropy(sides.sum(axis=0)) - sides.sum(axis=1) @ entropy(sides, axis=1)
    best, gain = task.tree.question("A-b", question_set=questions, min_count=min_count)
    assert gain == pytest.approx(max(gains.values()), rel=1e-4) == gains[best]
    assert task.tree.question("A-b", question_set=questions, min_count=1e6) == ("", 0)


@pytest.mark.parametrize("pad", [None, "@"])
def test_splitting_changes_the_model_of_no_known_polyphone(task, tcl, pad):
    task.tree.pad = pad
    train_at_random(task)
    sentences = [["OH", "ONE", "TWO"], ["TWO", "TWO", "OH"], ["ONE", "OH", "ONE"]]
    task.tree.ptree_add = True
    before = [models_of(task, words) for words in sentences]
    tcl("tree configure -ptreeAdd 0; [QuestionSet qs phones sets tags] addAll")
    leaves = ["A-b"]
    for leaf in leaves:
        if question := tcl(f"lindex [tree question {leaf} -questionSet qs -minCount 20] 0"):
            leaves += tcl(f"tree split {leaf} {question} {leaf}n {leaf}y {leaf}u -minCount 20").split()
    assert len(leaves) > 5 and "A-b" not in task.tree.ptree_set
    assert [models_of(task, words) for words in sentences] == before
    assert task.dss[task.tree.trace("ROOT-b", ["@", "A", "@"], -1, 1)].codebook.name == "A-b"


def test_polyphones_that_cannot_answer_get_a_leaf_if_they_have_the_frames(tcl):
    tcl("tree configure -padPhone 0; tree.ptreeSet add A-b A -model A-b; hmm make {TWO OH}")
    tcl("foreach name [dss:] { dss:$name configure -count 10 }")
    assert tcl("tree split A-b -1=C n y u -minCount 10") == "n y u"
    assert tcl("lmap leaf {n y u} { lindex [tree.ptreeSet:$leaf] 0 0 }") == "{A A @} {C A A} A"
    assert tcl("tree split A-e -1=C en ey eu; tree:A-e configure -undef") == "en"


def test_clustering_finds_the_context_that_changes_the_sound(task, tcl):
    random = np.random.default_rng(0)
    tcl("sns createAccus; cbs freeAccus; dss configure -minCount 0; [QuestionSet qs phones sets tags] addAll")
    task.cbs["A-b"].means = 20 * np.eye(4, 3)
    for _ in range(40):
        frames, names = speak(task, random.choice(["ONE", "TWO", "OH"], 3).tolist(), random)
        for frame, name in enumerate(names):
            if name.startswith("A-b"):
                frames[frame] = task.cbs["A-b"].means[0 if name.startswith("A-b(C|") else random.integers(1, 4)]
        task.path.flat_start(task.hmm, eval={"X": frames})
        task.sns.accu(task.path)
    with pytest.raises(JanusError, match="no polyphone has a count"):
        tcl("tree question A-b -questionSet qs")
    assert tcl("sns update; lindex [tree question A-b -questionSet qs -minCount 10] 0") == "-1=C"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tree split SIL-b -1=C n y -", "not a leaf with a PTree"),
        ("tree split A-b {} n y -", "no question"),
        ("tree split A-b -1=@ n y -", "no polyphone of A-b answers yes"),
        ("tree split A-b -1=C n y - -minCount 1e6", "fewer than -minCount"),
        ("tree split A-b -1=C n B-b -", "already in"),
        ("tree split A-b -1=C n - -", "cannot name"),
        ("tree.ptreeSet delete A-b", "is used by tree"),
        ("dss delete A-b(C|A|B)", "is used by"),
        ("tree.ptreeSet:A-b configure -maxContext 0", "must be 1 to 5"),
        ("tree.ptreeSet add new {A Q} 0 1", 'phone "Q"'),
        ("tree:A-b configure -ptree 99", "99"),
        ("[PolyphoneSet ps fs X] grow tree tree.questionSet", "has PTrees"),
    ],
)
def test_a_refusal_changes_nothing(task, tcl, command, message):
    train_at_random(task)
    described = task.tree, task.tree.ptree_set, task.tree.question_set
    before = [list(each.rows()) for each in described]
    with pytest.raises(JanusError, match=message):
        tcl(command)
    assert [list(each.rows()) for each in described] == before


def test_a_destroyed_tree_frees_its_polyphones_models_at_once(tcl):
    gc.disable()
    try:
        tcl("dss add spare A-b; [Tree t phones sets tags dss].ptreeSet add x A -model spare; t.ptreeSet:x puts")
        tcl("t destroy; dss delete spare")
    finally:
        gc.enable()
    assert tcl("dss index spare") == "-1"


def test_a_parallel_loop_refuses_to_collect(tcl):
    tcl("sns createAccus")
    for merge in ("", "-merge sns"):
        with pytest.raises(JanusError, match="would be lost"):
            tcl(f"parallelForeach word {{ONE TWO}} -jobs 1 -independent 1 {merge} {{ hmm make $word; sns: }}")


def test_a_system_is_saved_with_its_ptrees(task, tcl):
    train_at_random(task)
    tcl("tree split A-b -1=C n y -; tree:B-b configure -ptree -1; [System system hmm] save folder")
    loaded = pyjanus.System.load("folder", task.fs.description).hmm
    frames, _ = speak(task, ["TWO", "ONE"], np.random.default_rng(0))
    loaded.make(["TWO", "ONE"], variants=False)
    assert list(loaded.state_graph.puts()) == task.hmm.state_graph.puts()
    assert task.path.viterbi(loaded, eval={"X": frames}) == task.path.viterbi(task.hmm, eval={"X": frames})


def test_ptrees_that_would_hang_nowhere_or_are_cut_short_are_noticed(tcl, caplog):
    tcl("hmm make {ONE TWO}; tree.ptreeSet write p; tree write t; [Tree t phones sets tags dss] read t")
    with pytest.raises(JanusError, match="read the ptreeSet first"):
        tcl("t.ptreeSet read p")
    Path("p").write_text("".join(Path("p").read_text().splitlines(keepends=True)[:-6]))
    tcl("[PTreeSet s phones tags dss] read p")
    assert "cut short" in caplog.text


def test_the_decoder_uses_the_polyphones_models(task):
    train_at_random(task)
    frames, _ = speak(task, ["TWO", "OH", "TWO"], np.random.default_rng(1))
    task.fs.eval({"X": frames})
    vocab = pyjanus.Vocab(dictionary=task.dict, acoustic_model=task.amo)
    search = pyjanus.Search(vocab, pyjanus.Lm(vocab, weight=0, penalty=0))
    score = search.decode()
    task.hmm.make(search.tree_fwd.hypo_list.words(), opt_word=["SIL"])
    assert task.path.viterbi(task.hmm) == pytest.approx(score, rel=1e-5)
    assert any("|" in segment.name for segment in task.path.segments("model"))
