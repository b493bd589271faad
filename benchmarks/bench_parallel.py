"""parallelForeach against foreach, as whole processes on AN4 repeated forty times, and the bytes that it moves."""

import contextlib
import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.bench_first_lda import kaldi_script
from benchmarks.harness import PYJANUS, ROUNDS, Row, Timing, an4_workspace, compare, in_turns, measure, measure_kaldi
from pyjanus import Interpreter
from pyjanus.parallel import processes

REPEATS = 40

OBJECTS = """
PhonesSet phonesSet
Tags tags
[FeatureSet fs] setDesc @../prepare/featdesc
fs setAccess @../prepare/feataccess
[Phones phones] read ../prepare/phones
[TmSet tms] read ../prepare/trans
[Dictionary dict phones tags] read ../prepare/dict
[CodebookSet cbs fs] read ../inienv/cbs-desc
[DistribSet dss cbs] read ../inienv/dss-desc
[Tree dst phones phonesSet tags dss] read ../inienv/tree-desc
SenoneSet sns [DistribStream stream dss dst]
[TopoSet tps sns tms] read ../prepare/topoSet
[Tree ttree phones phonesSet tags tps] read ../prepare/topoTree
[DBase dbase] open ../prepare/dbase.dat ../prepare/dbase.idx -mode r
HMM hmm dict [AModelSet amo ttree ROOT]
Path p
set utts [read [open ../prepare/trainIDs]]
"""

MODEL = """
sns createAccus
for {set pass 0} {$pass < 4} {incr pass} {
    sns clearAccus
    foreach utt [lsort -unique $utts] { readPath $utt dbase fs ../data/labels/$utt p sns MSC; sns accu p }
    sns update
}
cbs save codebooks
dss save distributions
"""

LDA = """
LDA lda fs MSC 16
foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }
LOOP {
    fs eval [dbase get $utt]
    p readLabels ../data/labels/$utt dss
    lda accu p
}
lda update
[DMatrix A] simdiag [DMatrix K] lda.matrixT lda.matrixW
[FMatrix B] DMatrix A
B bsave lda.bmat
"""

VITERBI = """
cbs load codebooks
dss load distributions
sns createAccus
LOOP {
    set record [dbase get $utt]
    makeArray info $record
    hmm make $info(text) -optWord SIL
    p viterbi hmm -eval $record
    sns accu p
}
sns update
"""

TASKS = {"First LDA with readLabels": (LDA, "lda"), "Viterbi training pass": (VITERBI, "sns")}


def rows(work: Path) -> Iterator[Row]:
    workspace = an4_workspace(work, REPEATS)
    step = workspace / "step"
    _time(step, OBJECTS + MODEL)
    for task, (script, merged) in TASKS.items():
        plain = OBJECTS + script.replace("LOOP", "foreach utt $utts")
        parallel = OBJECTS + script.replace("LOOP", f"parallelForeach utt $utts -merge {merged} -jobs 2")
        runs = [partial(_time, step, plain), partial(_time, step, parallel), partial(_time_halves, step, script)]
        runs += [partial(_time_kaldi, workspace, jobs) for jobs in (1, 2) if script is LDA]
        sequential, two_jobs, halves, *kaldi = in_turns(*runs, rounds=min(3, ROUNDS))
        yield compare(f"{task}, 2 jobs, against foreach", two_jobs, sequential, "1.7", by_clock=True)
        cpu = (f"{each.cpu_seconds:.2f} s" for each in (two_jobs, sequential))
        yield Row("the same, in CPU time", *cpu, f"{sequential.cpu_seconds / two_jobs.cpu_seconds:.2f}")
        yield Row("the same, in bytes", _traffic(step, parallel))
        yield compare(
            "the machine's limit: two separate programs, with half of the list each", halves, sequential, by_clock=True
        )
        for timing, (peer, target) in zip(kaldi, (("one Kaldi job", "2"), ("two Kaldi jobs", "")), strict=False):
            yield compare(f"{task}, 2 jobs, against {peer}", two_jobs, timing, target, by_clock=True)


def _time_halves(step: Path, script: str) -> Timing:
    loop = "foreach utt [lrange $utts 0 [expr {[llength $utts] / 2 - 1}]]"
    (step / "script.tcl").write_text(OBJECTS + script.replace("LOOP", loop))
    return measure(["bash", "-e", "-c", '"$@" & "$@"; wait $!', "bash", *PYJANUS, "script.tcl"], step, repeats=1)


def _time_kaldi(workspace: Path, jobs: int) -> Timing:
    return measure_kaldi(kaldi_script(workspace, jobs=jobs), workspace / "step", repeats=1)


def _time(step: Path, script: str) -> Timing:
    (step / "script.tcl").write_text(script)
    return measure([*PYJANUS, "script.tcl"], step, repeats=1)


def _traffic(step: Path, script: str) -> str:
    """Runs the first chunk alone, which is as large as any."""
    run, report = processes.run_in_processes, []

    def counting(snapshot, chunks, jobs):
        for outcome in run(snapshot, chunks[:1], jobs):
            report.append(
                f"a worker receives {len(snapshot):,}; for each of {len(chunks)} chunks it receives"
                f" {len(pickle.dumps(chunks[0])):,} and returns {len(pickle.dumps(outcome)):,}"
            )
            yield outcome

    with contextlib.chdir(step), mock.patch.object(processes, "run_in_processes", counting), Interpreter() as janus:
        janus.eval(script)
    processes.stop_workers()
    return report[0]
