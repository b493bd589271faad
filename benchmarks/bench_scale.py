"""Large descriptions, models, matrices and paths, in process: ten times the input should take ten times as long."""

import contextlib
import gc
import time
import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import pyjanus
from benchmarks.harness import Row
from pyjanus.files.atomic import write_lines

COLUMNS = ("Task", "Through Tcl", "From Python", "Time over that of a tenth", "Extra memory")
PHONES = [f"P{number}" for number in range(40)]
DIM = 40
ROUNDS = 3

OBJECTS = """
[Phones phones] add {PHONES}; [Tags tags] add WB; PhonesSet sets; FeatureSet fs
[Dictionary dict phones tags] read words
[CodebookSet cbs fs] read codebooks; [DistribSet dss cbs] read distributions; [Tree dst phones sets tags dss] read tree
SenoneSet sns [DistribStream stream dss dst]; sns createAccus
[TmSet tms] add any {{0 0.7} {1 0.7}}; [TopoSet tps sns tms] add all {ROOT ROOT ROOT} {any any any}
[Tree ttree phones sets tags tps] add ROOT {} - - - all
HMM hmm dict [AModelSet amo ttree ROOT]; Path p
"""


def _write_task(scale: float) -> None:
    """The description files."""
    random = np.random.default_rng(0)
    words = [f"W{number}" for number in range(int(135_000 * scale))]
    line = "%s {{%s WB} %s %s %s %s %s {%s WB}}"
    write_lines("words", (line % (word, *random.choice(PHONES, 7)) for word in words))
    count = int(10_000 * scale)
    write_lines("codebooks", (f"M{number} X 16 {DIM} DIAGONAL" for number in range(count)))
    write_lines("distributions", (f"M{number} M{number}" for number in range(count)))
    inner = [
        f"N{n} {random.integers(-1, 2)}={random.choice(PHONES)} N{2 * n} N{2 * n + 1} - -" for n in range(1, count)
    ]
    write_lines("tree", ["ROOT {} N1 N1 N1 -", *inner, *(f"N{count + n} {{}} - - - M{n}" for n in range(count))])


def _tasks(janus: pyjanus.Interpreter, scale: float) -> Iterator[tuple[str, str, Callable[[], object]]]:
    janus.eval(OBJECTS.replace("PHONES", " ".join(PHONES)))
    fs, cbs, dss, tree, sns, hmm, path = (janus[name] for name in ("fs", "cbs", "dss", "dst", "sns", "hmm", "p"))
    words, random = list(hmm.dict), np.random.default_rng(1)
    cbs.table["means"][:] = random.normal(size=cbs.table["means"].shape)

    yield (
        "Read a dictionary of 135,000 words",
        "[Dictionary d phones tags] read words",
        lambda: pyjanus.Dictionary(janus["phones"], janus["tags"]).read("words"),
    )
    yield "Write it", "dict write copy", lambda: hmm.dict.write("copy")
    yield (
        "Look up each of its words",
        "foreach word [dict:] { dict:$word puts }",
        lambda: deque((hmm.dict[word].puts() for word in words), 0),
    )

    def read_models() -> None:
        codebooks = pyjanus.CodebookSet(fs)
        codebooks.read("codebooks")
        distributions = pyjanus.DistribSet(codebooks)
        distributions.read("distributions")
        pyjanus.Tree(tree.phones, tree.phones_set, tree.tags, distributions).read("tree")

    yield (
        "Read 10,000 distributions of 16 Gaussians, with their tree",
        "[CodebookSet c fs] read codebooks; [DistribSet d c] read distributions; [Tree t phones sets tags d] read tree",
        read_models,
    )
    yield (
        "Save and load their weights",
        "cbs save c.w; dss save d.w; cbs load c.w; dss load d.w",
        lambda: (cbs.save("c.w"), dss.save("d.w"), cbs.load("c.w"), dss.load("d.w")),
    )
    frame_n = int(360_000 * scale)
    fs["X"] = random.normal(size=(frame_n, DIM))
    write_lines("labels", (f"{frame} M{frame // 6 % len(dss)}" for frame in range(frame_n)))
    yield "Read an hour's labels", "p readLabels labels dss", lambda: path.read_labels("labels", dss)
    yield "Accumulate along them", "sns accu p", lambda: sns.accu(path)
    cbs.min_count = 0
    yield "Update the 160,000 Gaussians", "sns update", sns.update
    yield (
        "Save and load their accumulators",
        "cbs saveAccus c.a; cbs loadAccus c.a",
        lambda: (cbs.save_accus("c.a"), cbs.load_accus("c.a")),
    )

    def by_hand() -> None:
        path.make(sns, to=frame_n - 1)
        for frame in range(frame_n):
            path.item_list[frame].add(1, senone_x=7)

    yield (
        "Fill an hour's path a frame at a time",
        f"p make sns -to {frame_n - 1}\n"
        f"for {{set f 0}} {{$f < {frame_n}}} {{incr f}} {{ p.itemList($f) add 1 -senoneX 7 }}",
        by_hand,
    )
    transcript = words[: int(10_000 * scale)]
    yield (
        "Make the HMM of 10,000 words",
        f"hmm make {{{' '.join(transcript)}}} -optWord W0",
        lambda: hmm.make(transcript, opt_word=["W0"]),
    )
    side = round(1000 * scale**0.5)
    janus["M"] = matrix = pyjanus.FMatrix(random.normal(size=(side, side)))
    yield "A 1,000 by 1,000 matrix to a list and back", "M := [M puts]", lambda: matrix.copy(matrix.array.tolist())
    yield (
        "Get and set each of its elements",
        f"apply {{n {{for {{set i 0}} {{$i < $n}} {{incr i}} {{ for {{set j 0}} {{$j < $n}} {{incr j}} {{"
        f" M set $i $j [M get $j $i] }} }} }}}} {side}",
        lambda: deque((matrix.set(i, j, matrix.get(j, i)) for i in range(side) for j in range(side)), 0),
    )
    yield "Save and load it", "M bsave m; M bload m", lambda: (matrix.bsave("m"), matrix.bload("m"))
    yield (
        "k-means of an hour's frames into 16",
        f"[FMatrix means 16 {DIM}] neuralGas fs:X.data",
        lambda: pyjanus.FMatrix(16, DIM).neural_gas(fs["X"].data),
    )


def _seconds(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def _megabytes(function: Callable[[], object]) -> float:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def _round(scale: float, measure: Callable[[Callable[[], object]], float], through_tcl: bool) -> dict[str, float]:
    """Each task once, on fresh objects."""
    figures = {}
    with contextlib.chdir(str(scale)), pyjanus.Interpreter() as janus:
        for task, script, function in _tasks(janus, scale):
            gc.collect()  # so that no task pays for the garbage of another
            figures[task] = measure(partial(janus.eval, script) if through_tcl else function)
    return figures


def rows(work: Path) -> Iterator[Row]:
    with contextlib.chdir(work), threadpool_limits(1):
        for scale in (0.1, 1.0):
            Path(str(scale)).mkdir()
            with contextlib.chdir(str(scale)):
                _write_task(scale)
        # Forwards and backwards in turn: memory that the round before has touched is cheaper than fresh memory.
        rounds: dict[tuple[float, bool], list[dict[str, float]]] = {(0.1, True): [], (1.0, True): [], (1.0, False): []}
        for turn in range(ROUNDS):
            for scale, through_tcl in list(rounds)[:: -1 if turn % 2 else 1]:
                rounds[scale, through_tcl].append(_round(scale, _seconds, through_tcl))
        for task, peak in _round(1.0, _megabytes, False).items():
            tenth, tcl, python = (min(seconds[task] for seconds in way) for way in rounds.values())
            yield Row(task, f"{tcl:.3f} s", f"{python:.3f} s", f"{tcl / tenth:.0f}", f"{peak:.0f} MB")
