import functools
import importlib
import logging
import os
import resource
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from pyjanus import LDA, FMatrix, JanusError, JanusObject
from pyjanus.errors import log
from pyjanus.objects.base import Accumulator
from pyjanus.parallel.functions import parallel_map
from pyjanus.parallel.processes import stop_workers

each_way = pytest.mark.parametrize("jobs", [1, 2])


class Samples(JanusObject, Accumulator):
    """Order matters, and a full buffer goes to a file."""

    def __init__(self):
        self._buffer, self._dumps = [], True

    def hold_in_memory(self):
        self._dumps = False

    def take_statistics(self):
        taken, self._buffer = self._buffer, []
        return taken or None

    def add_statistics(self, statistics):
        self._buffer += statistics
        if self._dumps and len(self._buffer) >= 2:
            with open("dump", "a") as dump:
                dump.writelines(f"{os.getpid()} {sample}\n" for sample in self.take_statistics())


class Group(JanusObject):
    def __init__(self, *members):
        self._members = members

    def accumulators(self):
        return self._members


def train(utterances, **options):
    lda = LDA()
    lda.accu_arrays(*utterances[0])
    parallel_map(lambda pair: lda.accu_arrays(*pair), utterances[1:], merge=[lda], **options)
    return lda


def test_statistics_are_added_to_the_earlier_ones_and_equal_the_definition(utterances):
    lda = train(utterances, jobs=2)
    lda.update()
    frames, labels = map(np.concatenate, zip(*utterances, strict=True))
    centred = np.concatenate([frames[labels == each] - frames[labels == each].mean(axis=0) for each in set(labels)])
    np.testing.assert_allclose(lda.matrix_t.array, np.cov(frames.T, bias=True), rtol=0, atol=1e-10)
    np.testing.assert_allclose(lda.matrix_w.array, centred.T @ centred / len(frames), rtol=0, atol=1e-10)


def test_any_number_of_jobs_gives_the_same_bits(utterances, bits):
    assert bits(train(utterances, jobs=1)) == bits(train(utterances, jobs=3)) == bits(train(utterances, jobs=2))


@each_way
def test_results_and_output_come_in_order(jobs, capsys, caplog):
    def body(number):
        time.sleep(0.05 * (number == 0))
        print("out", number)
        print("err", number, file=sys.stderr)
        log.warning("log %d", number)
        return {number: np.arange(number)}

    results = parallel_map(body, iter(range(5)), jobs=jobs)
    assert [result[number].sum() for number, result in enumerate(results)] == [0, 0, 1, 3, 6]
    assert capsys.readouterr() == tuple("".join(f"{kind} {n}\n" for n in range(5)) for kind in ("out", "err"))
    assert caplog.messages == [f"log {n}" for n in range(5)]


def test_the_user_s_log_lines_reach_the_caller_s_handlers(caplog):
    caplog.set_level(logging.INFO)
    parallel_map(lambda number: logging.getLogger("own").info("item %d", number), range(3), jobs=2)
    assert caplog.messages == ["item 0", "item 1", "item 2"]


@each_way
def test_results_and_items_may_be_of_the_script_s_own_class(jobs):
    class Score:
        def __init__(self, value):
            self.value = value

    scores = parallel_map(lambda number: Score(number), range(20), jobs=jobs)
    assert [each.value for each in parallel_map(lambda each: Score(-each.value), scores, jobs=jobs)][-1] == -19


def test_no_items():
    assert parallel_map(abs, []) == []


def test_workers_stay_warm_and_follow_the_caller(monkeypatch):
    def state(_):
        time.sleep(0.02)
        np.ones((2, 2)) @ np.ones(2)
        return os.getpid(), os.getcwd(), os.environ.get("CORPUS"), {each["num_threads"] for each in threadpool_info()}

    first = parallel_map(state, range(4), jobs=2)
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("CORPUS", "an4")
    second = parallel_map(state, range(4), jobs=2)
    third = parallel_map(state, range(4), jobs=2)
    pids = {each[0] for each in first + second + third}
    assert len(pids) <= 2 and os.getpid() not in pids
    assert [each[1:] for each in second] == [(os.getcwd(), "an4", {1})] * 4


def test_the_environment_sets_the_default_number_of_jobs(monkeypatch):
    monkeypatch.setenv("PYJANUS_JOBS", "1")
    assert parallel_map(lambda _: os.getpid(), "ab") == [os.getpid()] * 2
    assert os.getpid() not in parallel_map(lambda _: os.getpid(), "ab", jobs=2)
    monkeypatch.setenv("PYJANUS_JOBS", "many")
    with pytest.raises(JanusError, match='PYJANUS_JOBS must be a number .* not "many"'):
        parallel_map(abs, [1])


def test_a_loop_inside_a_body_starts_no_more_processes():
    pids = parallel_map(lambda _: {os.getpid(), *parallel_map(lambda _: os.getpid(), "ab", jobs=2)}, "ab", jobs=2)
    assert [len(each) for each in pids] == [1, 1]


@each_way
def test_samples_keep_their_order_and_only_the_caller_dumps(jobs):
    samples = Samples()
    samples.add_statistics([-1])
    parallel_map(lambda number: samples.add_statistics([number]), range(24), merge=[samples], jobs=jobs)
    assert Path("dump").read_text().splitlines() == [f"{os.getpid()} {number}" for number in range(-1, 24)]


def test_a_failed_loop_dumps_nothing():
    samples = Samples()
    with pytest.raises(JanusError, match="item 23"):
        parallel_map(lambda number: samples.add_statistics([1 / (23 - number)]), range(24), merge=samples, jobs=1)
    assert not Path("dump").exists() and samples.take_statistics() is None


def test_an_object_can_stand_for_its_accumulators(utterances):
    lda = LDA()
    group = Group(lda)
    parallel_map(lambda pair: group.accumulators()[0].accu_arrays(*pair), utterances, merge=[group, lda], jobs=1)
    assert lda.count == 2000
    with pytest.raises(JanusError, match="the body accumulates into the LDA"):
        parallel_map(lambda pair: group.accumulators()[0].accu_arrays(*pair), utterances, jobs=1)


def accumulate(trainer, pair):
    trainer.accu_arrays(*pair)


def test_partial_functions(utterances):
    lda = LDA()
    parallel_map(functools.partial(accumulate, lda), utterances, merge=[lda], jobs=2)
    assert lda.count == 2000
    with pytest.raises(JanusError, match=r"write merge=\[trainer\]"):
        parallel_map(functools.partial(accumulate, lda), utterances, jobs=1)


def test_a_module_s_own_accumulator(utterances, monkeypatch):
    Path("recipe.py").write_text("import pyjanus\nlda = pyjanus.LDA()\ndef body(pair):\n    lda.accu_arrays(*pair)\n")
    monkeypatch.syspath_prepend(os.getcwd())
    recipe = __import__("recipe")
    parallel_map(recipe.body, utterances, merge=[recipe.lda], jobs=2)
    assert sys.modules.pop("recipe").lda.count == 2000


HELPERS = """
import functools, threading
from random import shuffle
import numba, numpy, pyjanus
table = numpy.zeros((2, 3))
order, seen, names, MISSING = 1, [], {"a", "bc", "def", "ghij"}, object()
lengths, kernel, features = {name: len(name) for name in names}, numba.njit(lambda x: x), pyjanus.FeatureSet()
features.set_desc(lambda fs, record: fs.tone("ADC", 100, record["n"]))
class Settings:
    floor = 0
    def __init__(self):
        self.lock, self.gain = threading.Lock(), 1
    @functools.cached_property
    def one(self):
        return 1
def adding(amount):
    return lambda number: number + amount
settings, add, chain, big = Settings(), adding(0), [], {str(n): [n] for n in range(1000)}
for _ in range(2000):
    chain = [chain, chain, threading.Lock()]
def scaled(number, extra=MISSING):
    features.eval({"n": number})
    return add(order * number * settings.gain * settings.one + Settings.floor + (extra is not MISSING))
"""


@pytest.fixture
def helpers(monkeypatch):
    Path("own_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(os.getcwd())
    yield importlib.import_module("own_helpers")
    del sys.modules["own_helpers"]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("h.order = 3", "order"),
        ("h.Settings.floor = 2", "Settings"),
        ("h.settings.gain = 2", "settings"),
        ("h.big['7'].append(1)", "big"),
        ("h.table = h.table.T", "table"),
        ("h.add = h.adding(2)", "add"),
        ("h.features.frame_shift = 5.0", "features"),
    ],
)
def test_a_module_that_the_caller_has_changed_is_refused(change, name, helpers):
    def body(number):
        import own_helpers

        return own_helpers.scaled(number)

    assert parallel_map(body, [1, 2], jobs=2) == [1, 2]
    exec(change, {"h": helpers})
    assert parallel_map(body, [1, 2], jobs=1) == [body(1), body(2)]
    with pytest.raises(JanusError, match=rf"own_helpers.{name} has another value in a worker.*scratch=\["):
        parallel_map(body, [1, 2], jobs=2)


def test_a_worker_s_change_to_a_module_is_refused(helpers):
    with pytest.raises(JanusError, match="own_helpers.seen has another value"):
        parallel_map(lambda number: helpers.seen.append(number), [1, 2], jobs=2)
    assert parallel_map(lambda n: helpers.seen.append(n), [1, 2], jobs=2, scratch=["own_helpers.seen"]) == [None] * 2


def test_a_worker_s_import_does_not_empty_the_caller_s_log(helpers):
    Path("own_helpers.py").write_text("with open('log', 'w') as log: log.write('started')")
    Path("log").write_text("results")
    with pytest.raises(JanusError, match="overwrites log when it is imported"):
        parallel_map(lambda number: helpers.__name__, [1, 2], jobs=2)
    assert Path("log").read_text() == "results"


def test_warm_workers_follow_a_reloaded_module(helpers):
    assert parallel_map(lambda number: helpers.scaled(number), [1, 2], jobs=2) == [1, 2]
    Path("own_helpers.py").write_text(HELPERS.replace("order * number", "order * number * 10"))
    importlib.reload(helpers)
    assert parallel_map(lambda number: helpers.scaled(number), [1, 2], jobs=2) == [10, 20]


def test_an_accumulator_that_is_only_read_keeps_its_statistics(utterances):
    lda = train(utterances, jobs=1)
    assert parallel_map(lambda _: lda.count, range(20), jobs=1) == [2000] * 20
    with pytest.raises(JanusError, match=r"accumulates into lda, which would be lost; write merge=\[lda\]"):
        parallel_map(lambda pair: lda.accu_arrays(*pair), utterances, jobs=1)


def test_changes_that_would_be_lost_are_refused():
    seen, table, total, matrix, array, lda = [], {}, 0, FMatrix([[0]]), np.zeros(3_000_000), LDA()

    def add_up(number):
        nonlocal total
        total += number

    bodies = {
        "seen": lambda number: seen.append(number),
        "table": lambda number: table.update({number: 1}),
        "total": lambda number: add_up(number),
        "matrix": lambda number: matrix.set(0, 0, number),
        "array": lambda number: array.put(7, number),
        "lda": lambda number: lda.add(str(number)),
    }
    for name, body in bodies.items():
        with pytest.raises(JanusError, match=rf"the body changes {name},.* scratch=\['{name}'\]"):
            parallel_map(body, [1, 2], jobs=1)
        assert parallel_map(body, [1, 2], jobs=1, scratch=[name]) == [None, None]
    assert (seen, table, total, matrix.get(0, 0), array.any(), len(lda)) == ([], {}, 0, 0, False, 0)


def test_a_new_class_without_data_cannot_come_back():
    lda = LDA()
    with pytest.raises(JanusError, match="the body changes the LDA"):
        parallel_map(lambda name: lda.add(name), "ab", merge=[lda], jobs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": 0}, "number of jobs must be from 1 to 1024, not 0"),
        ({"chunks": 0}, "number of chunks must be at least 1"),
        ({"merge": [FMatrix()]}, "FMatrix accumulates no statistics"),
        ({"merge": [LDA()]}, "the body does not refer to it"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(JanusError, match=message):
        parallel_map(abs, [1], **options)


def test_what_cannot_be_copied_is_named(utterances, bits):
    lda, lock = train(utterances, jobs=1), threading.Lock()
    before = bits(lda)
    with pytest.raises(JanusError, match="lock cannot be copied to the workers"):
        parallel_map(lambda _: (lda, lock), [1], merge=[lda], jobs=1)
    assert bits(lda) == before


@each_way
def test_an_error_names_the_item_and_changes_nothing(jobs, utterances, bits, is_running):
    lda = train(utterances[:3], jobs=1)
    before = bits(lda)

    def body(index):
        Path(f"{os.getpid()}.pid").touch()
        lda.accu_arrays(*utterances[index])
        return 1 / (index - 37)

    with pytest.raises(JanusError, match=r"(?s)item 37 \(37\): ZeroDivisionError.*return 1 / \(index - 37\)"):
        parallel_map(body, range(40), merge=[lda], jobs=jobs)
    assert bits(lda) == before
    assert [file.stem for file in Path().glob("*.pid") if is_running(file.stem)] == [str(os.getpid())] * (jobs == 1)


def test_a_killed_worker_s_share_is_redone_and_counted_once(utterances, bits, capsys, caplog):
    lda = LDA()
    lda.accu_arrays(*utterances[0])

    def body(index):
        lda.accu_arrays(*utterances[index])
        print(index)
        if index == 22 and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    parallel_map(body, range(1, 40), merge=[lda], jobs=2)
    assert "a worker died" in caplog.text
    assert bits(lda) == bits(train(utterances, jobs=1))
    assert capsys.readouterr().out.split() == [str(index) for index in range(1, 40)]


def test_an_item_that_always_kills_its_worker_ends_the_loop():
    with pytest.raises(JanusError, match="a worker died 3 times in a row"):
        parallel_map(lambda _: os._exit(1), [1], jobs=2)


def test_the_workers_cpu_time_is_charged_to_the_caller():
    def spin(_):
        start = time.process_time()
        while time.process_time() < start + 0.1:
            pass
        return os.getpid(), time.process_time()

    stop_workers()
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    used = sum(dict(parallel_map(spin, range(2), jobs=2)).values())
    stop_workers()
    assert sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before >= 0.9 * used


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_change_to_an_item_is_refused(jobs):
    with pytest.raises(JanusError, match=r"changes items.*scratch=\['items'\]"):
        parallel_map(lambda lda: lda.accu_arrays(np.eye(2), [0, 1]), [LDA(), LDA()], jobs=jobs)
    assert parallel_map(list.pop, [[1], [2]], jobs=jobs, scratch=["items"]) == [1, 2]
