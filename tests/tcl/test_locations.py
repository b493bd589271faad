from pathlib import Path

import pytest

from pyjanus import JanusError

SCRIPTS = {
    "top level": "set a 1\n\nFAIL\n",
    "foreach": "set a 1\nforeach i {1} {\n  set b 2\n  FAIL\n}\n",
    "a list of several lines": "foreach i {\n  1\n  2\n} {\n  set b \\\n    2\n  FAIL\n}\n",
    "nested": "foreach i {1} {\n  if {$i} {\n    foreach j {2} {\n\n      set x [FAIL]\n    }\n  }\n}\n",
    "while": "while 1 {\n  # a comment\n  FAIL\n}\n",
    "switch": "set v b\nswitch -- $v {\n  a {\n    list\n  }\n  b {\n    FAIL\n  }\n}\n",
    "namespace": "\nnamespace eval n {\n  variable v\n  FAIL\n}\n",
    "proc": "\nproc f {a\n   b} {\n  set c \\\n   1\n  FAIL\n}\nf 1 2\n",
    "proc in a namespace": "namespace eval n {\n  proc f {} {\n    FAIL\n  }\n}\nn::f\n",
    "after a caught one": "catch {b fail}\ncatch {error stop}\nFAIL\n",
    "CRLF": "foreach i {1} {\r\n\r\n  FAIL\r\n}\r\n",
}


def error_of(janus, file):
    with pytest.raises(JanusError) as caught:
        janus.source(file)
    return caught.value


@pytest.mark.parametrize(
    "command", ["b fail", "error stop", "nothing at all", "set y $missing", "b.slot(5)", "clock scan x -format %Y"]
)
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_exact_line(janus, tcl, name, command):
    tcl("Box b")
    Path("s.tcl").write_text(SCRIPTS[name].replace("FAIL", command), newline="")
    line = SCRIPTS[name].partition("FAIL")[0].count("\n") + 1
    assert error_of(janus, "s.tcl").location == f"s.tcl:{line}"


@pytest.mark.parametrize("command", ["b fail", "expr {1 / 0}"])
def test_the_calls_that_led_there(janus, tcl, command):
    tcl("Box b")
    Path("lib.tcl").write_text(f"proc inner {{}} {{\n  {command}\n}}\nproc outer {{}} {{\n\n  inner\n}}\n")
    Path("s.tcl").write_text("source lib.tcl\nforeach i {1} {\n  outer\n}\n")
    error = error_of(janus, "s.tcl")
    assert (error.location, *error.callers) == ("lib.tcl:2", "lib.tcl:6", "s.tcl:3")


def test_evaluated_text_is_blamed_on_the_line_that_evaluates_it(janus):
    Path("s.tcl").write_text("set s {error stop}\neval $s\nerror stop\n")
    assert error_of(janus, "s.tcl").location == "s.tcl:2"


def test_a_library_proc_is_blamed_on_its_caller(janus):
    Path("s.tcl").write_text("set a 1\n\nmakeArray a {{k v}}\n")
    assert error_of(janus, "s.tcl").location == "s.tcl:3"


def test_an_unclosed_brace(janus):
    Path("s.tcl").write_text("set a 1\nproc f {} {\n  list\n")
    assert error_of(janus, "s.tcl").location == "s.tcl:2"
