import gc
import pickle
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError, JanusExit
from pyjanus.tcl.interpreter import open_interpreters
from tests.tcl.toys import Box, add_to


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, **options)


def test_a_change_on_either_side_shows_on_the_other(janus):
    janus["M"] = matrix = pyjanus.FMatrix(np.eye(2))
    janus.eval("M set 0 1 5")
    np.asarray(janus["M"])[1, 0] = 7
    assert janus["M"] is matrix
    assert (janus.eval("M"), matrix[0, 1]) == ("{1 5} {7 1}", 5)
    del janus["M"]
    assert janus.eval("info commands M") == ""
    with pytest.raises(KeyError):
        janus["M"]


def test_interpreters_coexist(janus):
    with pyjanus.Interpreter() as other:
        janus.eval("FMatrix m 1 1; set v 1")
        other.eval("FMatrix m 2 2; set v 2")
        other["shared"] = janus["m"]
        janus["ask"] = lambda script: other.eval(script)
        assert janus.eval("ask {shared set 0 0 $v}; m") == "2"
    assert janus.eval("set v") == "1"
    with pytest.raises(JanusError, match="closed"):
        other.eval("set v")


def test_an_error_has_the_trace_and_the_cause(tcl):
    with pytest.raises(JanusError) as caught:
        tcl("Box b; proc outer {} { b crash }; outer")
    assert str(caught.value) == "b crash: ZeroDivisionError: oops"
    assert '(procedure "outer" line 1)' in caught.value.trace
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(JanusError) as caught:
        tcl("catch {b crash}; error other")
    assert caught.value.__cause__ is None


@pytest.mark.parametrize(
    "script",
    [
        "exit 3",
        "catch {catch {exit 3}}",
        "proc f {} { try { exit 3 } on error {} { set ::went on } }; catch f",
        "Runner r; r setBody {catch {exit 3}; set ::went on}; catch {r run}",
        "Runner r; Runner q; r setBody {catch {q run}; set ::went on}; q setBody {exit 3}; catch {r run}",
        "catch {lsort -command {apply {args {exit 3}}} {1 2}}",
        "after 0 {exit 3}; after 5000 {set forever 1}; vwait forever",
    ],
)
def test_exit_ends_the_script_but_not_the_host(tcl, script):
    with pytest.raises(JanusExit) as caught:
        tcl(script + "; set went on")
    assert pickle.loads(pickle.dumps(caught.value)).status == 3
    assert tcl("info exists went") == "0"


def test_exit_0_is_no_error(janus):
    assert janus.eval("set a 1; catch exit; set a 2") == ""
    assert janus.exit_status == 0
    assert (janus.eval("set a"), janus.exit_status) == ("1", None)


@pytest.mark.parametrize(
    "script", ["catch {b crash}", "catch {b.slot(0) nothing}", "b fail", "catch {c copy b}; exit 1"]
)
def test_no_failure_keeps_an_object(janus, tcl, script):
    tcl("Box b 1; Box c")
    box = weakref.ref(janus["b"])
    try:  # noqa: SIM105
        tcl(script)
    except JanusError:
        pass
    tcl("b destroy")
    gc.collect()
    assert box() is None


def test_caught_errors_leave_nothing_behind(tcl):
    tcl("Box b; time {catch {b fail}} 10")
    gc.collect()
    before = sys.getallocatedblocks()
    tcl("time {catch {b fail}} 2000")
    gc.collect()
    assert sys.getallocatedblocks() - before < 200


def test_a_caught_error_does_not_reach_the_hosts_main_loop(tcl):
    import tkinter

    host = tkinter.Tcl()
    tcl("Box b; catch {b fail}")
    assert host.tk.mainloop(0) is None


def test_closing_frees_the_interpreter_and_its_objects():
    janus = add_to(pyjanus.Interpreter())
    janus.eval("Box b 2; b.slot(1); rename exit quit; rename Box Crate; Runner r; r setBody {}; catch {b crash}")
    kept, tk = janus["r"], janus.engine.tk
    gone = [weakref.ref(each) for each in (janus, janus.registry, janus["b"])]
    janus.close()
    janus.close()
    del janus
    gc.collect()
    assert [each() for each in gone] == [None] * 3
    unshared = object()
    assert sys.getrefcount(tk) == sys.getrefcount(unshared)
    assert kept.name == "r"


def test_closing_flushes_open_files():
    with pyjanus.Interpreter() as janus:
        janus.eval("puts [open kept w] text")
    assert Path("kept").read_text() == "text\n"


def test_so_does_the_end_of_the_host():
    python("import pyjanus; pyjanus.Interpreter().eval('puts [open kept w] text')")
    assert Path("kept").read_text() == "text\n"


def test_a_running_script_cannot_close_its_interpreter(janus):
    janus["shut"] = lambda: janus.close()
    with pytest.raises(JanusError, match="while it runs"):
        janus.eval("shut")


def test_threads(janus):
    results = []

    def work():
        with pytest.raises(JanusError, match="only on the thread that made it"):
            janus.eval("list")
        with pyjanus.Interpreter() as own:
            results.append(own.eval("catch {FMatrix m x}; expr {6 * 7}"))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert results == ["42"]


def test_puts_reaches_a_notebooks_streams(janus, capsys):
    janus["say"] = lambda text: print(text)
    janus.eval("puts één; say two; puts stderr warning; puts -nonewline three")
    assert capsys.readouterr() == ("één\ntwo\nthree", "warning\n")


def test_closing_leaves_the_standard_channels_to_the_others(janus, capsys):
    janus["visit"] = lambda: pyjanus.Interpreter().close()
    for _ in range(5):
        pyjanus.Interpreter().close()
        janus.eval("visit; puts out; puts stderr err")
    assert capsys.readouterr() == ("out\n" * 5, "err\n" * 5)


def test_output_keeps_its_order_in_a_pipe():
    code = "import pyjanus; j = pyjanus.Interpreter(); j['say'] = lambda text: print(text)\n"
    code += "print(1); j.eval('puts 2; say 3; puts -nonewline 4'); print(5)"
    assert python(code).stdout == "1\n2\n3\n45\n"


def test_no_profile_file_is_run(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (".Tk.py", ".pyjanus.py"):
        Path(name).write_text("open('ran', 'w')")
    pyjanus.Interpreter().close()
    assert not Path("ran").exists()


def test_missing_tkinter_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    with pytest.raises(JanusError, match="apt install python3-tk"):
        pyjanus.Interpreter()


class TestScriptBodies:
    def test_a_body_sees_its_owner_and_its_record_as_text(self, janus, tcl):
        tcl("Runner r; r setBody {set ::seen $self:$arg(key)}")
        for value in ("[exit 1] $x {", "a ", "", "\\"):
            janus.call("r", "run", value)
            assert tcl("set seen") == f"r:{value}"

    def test_an_error_names_the_bodys_file_and_line(self, tcl, failure):
        Path("body").write_text("# a comment\n\nerror stop\n")
        assert failure("[Runner r] setBody @body; r run") == "r run: body:3: stop"
        assert "write @body" in failure("r setBody body; r run")
        assert "never closed" in failure('r setBody "if \\x7b"')

    def test_a_pickled_body_runs_in_the_interpreter_that_receives_it(self, janus, tcl):
        tcl("Runner r; r setBody {set ::seen $self}")
        with pyjanus.Interpreter() as other:
            other["copy"] = pickle.loads(pickle.dumps(janus["r"]))
            assert other.eval("copy run; set seen") == "copy"
        assert tcl("info exists seen") == "0"

    def test_a_remade_owner_does_not_take_over_the_old_body(self, janus, tcl):
        tcl("Runner r; r setBody {set ::seen old}")
        old = janus["r"]
        tcl("Runner r; r setBody {set ::seen new}")
        old.run()
        assert tcl("list $seen [r run; set seen]") == "old new"


def test_make_array(tcl):
    tcl("set a(stale) 1; makeArray a {{utt x} {text A B} {quoted {C D}} {empty}}")
    assert tcl("lsort -stride 2 [array get a]") == "empty {} quoted {C D} text {A B} utt x"


def test_a_python_object_is_named_by_its_first_name(janus):
    janus["first"] = janus["second"] = Box(1)
    assert repr(janus["second"]) == "<Box first>"
    assert janus.eval("first destroy; second") == "0"


def test_a_scripts_cd_ends_with_its_interpreter(tmp_path):
    with pyjanus.Interpreter() as janus:
        janus.eval("mkdir a/b; cd a; cd b")
        assert Path.cwd() == tmp_path / "a" / "b"
    assert Path.cwd() == tmp_path


def test_unpickled_descriptions_leave_no_interpreter_each(janus):
    janus.eval("[FeatureSet fs] setDesc {$fes lin X M [incr ::runs] 0}; fs FMatrix M 1")
    copies = [pickle.loads(pickle.dumps(janus["fs"])) for _ in range(5)]
    before = len(open_interpreters())
    for copy in copies:
        copy.eval({})
        assert copy.frames("X").item() == 1
    assert len(open_interpreters()) <= before + 1
