import gc
import os
import random
import signal
import threading
import time
import weakref

import pytest

import pyjanus


def interrupt(evaluate, script, delay=0.05):
    """The script calls `arm` when it has started."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    evaluate.__self__["arm"] = lambda: timer.start()
    with pytest.raises(KeyboardInterrupt):
        evaluate(script)
    timer.join()


@pytest.fixture(autouse=True)
def _default_handler():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize(
    "script",
    [
        "while 1 {}",
        "while 1 {catch {while 1 {}}}",
        "while 1 {catch {b puts}}",
        "while 1 {catch {b fail}}",
        "while 1 {catch sleep}",
        "r setBody {while 1 {catch {while 1 {}}}}; while 1 {catch {r run}}",
        "r setBody {catch sleep}; while 1 {catch {r run}}",
        "proc f {} {}; trace add execution f leave {apply {args {after 1}}}; while 1 {catch f}",
        "catch {after 60000}",
        "after 60000 {set forever 1}; catch {vwait forever}",
    ],
)
def test_ctrl_c_stops_any_script_and_keeps_the_objects(janus, tcl, script):
    janus["sleep"] = lambda: time.sleep(60)
    tcl("Box b 2; Runner r")
    interrupt(tcl, f"arm; {script}; set went on")
    assert tcl("list [b] [info exists went]") == "{0 1} 0"


def test_ctrl_c_in_one_interpreter_called_by_another(janus):
    with pyjanus.Interpreter() as other:
        janus["spin"] = lambda: other.eval("while 1 {}")
        interrupt(janus.eval, "arm; while 1 {catch spin}")
        assert (other.eval("list a"), janus.eval("list b")) == ("a", "b")


def test_ctrl_c_at_any_moment_leaves_the_next_script_alone(janus, tcl, capsys):
    moments = random.Random(0)
    tcl("Box b 2; Runner r; r setBody {b.slot(1)}")
    box = weakref.ref(janus["b"])
    for _ in range(60):
        interrupt(tcl, "arm; while 1 {catch {r run; puts x; b fail}}", moments.uniform(0.001, 0.004))
        capsys.readouterr()
        assert tcl("time {r run} 20; puts fine; b") == "0 1"
        assert capsys.readouterr().out == "fine\n"
    tcl("b destroy")
    gc.collect()
    assert box() is None


def test_a_host_keeps_its_own_handler(janus):
    seen = []
    janus["press"] = lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    try:
        assert (janus.eval("press; list done"), seen) == ("done", [1])
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
