import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyjanus
from pyjanus import JanusError, JanusObject, command
from pyjanus.tcl.conversion import to_tcl
from tests.tcl.toys import Box, add_to


def test_creation_returns_the_name_and_the_bare_name_is_puts(tcl):
    assert tcl("Box b 2") == "b"
    assert tcl("[Box c] push 7 8 -times 2; list [b] [c puts] [c type]") == "{0 1} {7 8 7 8} Box"


def test_arguments_follow_the_annotations(tcl):
    tcl("Box b")
    assert tcl("b echo -x") == "-x 0.5 0 0 plain {}"
    assert tcl("b echo {a b} -2 -from -3 -loud yes -kind bold -items {1 2}") == "{a b} -2 -3 1 bold {1 2}"


def test_unique_prefixes(tcl):
    assert tcl("Box b 1; b pus 5 -t 2; b conf -fr 7; list [b] [b conf -frameN] [b.sl(1)]") == "{0 5 5} 7 5"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("b pu 1", 'b pu: method "pu" is ambiguous: push, puts'),
        ("b psuh 1", 'b psuh: no method "psuh" (did you mean push?)'),
        ("b push", "b push: wrong arguments: expected value ?more ...? ?-times int?"),
        ("b resize 1 2", "b resize: wrong arguments: expected size"),
        ("b push x", 'b push: value: expected an integer but got "x"'),
        ("b push 99999999999999999999", 'b push: value: "99999999999999999999" is too large'),
        ("b push 1 -times", "b push: -times needs a value (int)"),
        ("b push 1 -tmies 2", 'b push: no flag "-tmies" (did you mean -times?)'),
        ("b echo a nan", 'b echo: number: expected a number but got "nan"'),
        ("b echo a -loud 2", 'b echo: -loud: expected 0 or 1 but got "2"'),
        ("b echo a -kind bolt", 'b echo: -kind: expected one of plain, bold but got "bolt" (did you mean bold?)'),
        ("b copy s", "b copy: other: expected an object of type Box but s has type Shelf"),
        ("b copy nothing", 'b copy: other: there is no object "nothing"'),
        ("b load missing", "b load: missing: No such file or directory"),
        ("b crash", "b crash: ZeroDivisionError: oops"),
        ("b destroy now", "b destroy: wrong arguments: expected none"),
        ("b shake", "b shake: Janus's method shake is not built in pyjanus"),
        ("b configure -useN", "b configure: Janus's flag -useN is not built in pyjanus"),
        ("b.lid", "b.lid: Janus's sub-object .lid is not built in pyjanus"),
        ("b configure -size 3", "b configure: -size can be read but not set"),
        ("b configure -frameN 0", "b configure: -frameN must be at least 1, not 0"),
        ("b configure -rate 8 -mode", "b configure: -mode needs a value"),
        ("Box set", 'Box set: "set" is already a Tcl command; give the object another name'),
        ("Shlef x", 'invalid command name "Shlef" (did you mean Shelf?)'),
        ("GLat x", 'invalid command name "GLat": Janus\'s GLat is not built in pyjanus'),
    ],
)
def test_every_failure_is_a_message_that_catch_reads(tcl, failure, script, message):
    tcl("Box b; Shelf s")
    assert failure(script) == message


def test_configure(tcl):
    assert tcl("Box b 2; b configure") == "{-frameN 4} {-rate 16} {-mode fast} {-size 2}"
    assert tcl("b configure -rate 8.5 -mode slow; list [b configure -rate] [b configure -mode]") == "8.5 slow"


def test_configure_changes_all_or_nothing(tcl):
    assert tcl("Box b; catch {b configure -rate 8 -frameN 100}; b configure -rate") == "16"


def test_configuring_a_type_affects_later_objects_of_that_interpreter_only(tcl, failure):
    assert (
        tcl("Box a; Box configure -rate 8; Box b; list [a conf -rate] [b conf -rate] [Box configure -rate]") == "16 8 8"
    )
    assert "belongs to each object" in failure("Box configure -size 1")
    assert "at most 99" in failure("Box configure -frameN 100")
    assert Box().rate == 16


def test_copy_and_add(tcl):
    assert tcl("Box a 2; Box b; b := a; b += a; a push 9; b") == "0 1 0 1"


def test_a_repeated_call_sees_the_argument_that_now_has_the_name(tcl):
    assert tcl("Box a 1; Box b; b copy a; Box a 3; b copy a; b") == "0 1 2"


def test_help_comes_from_the_signature(tcl):
    tcl("Box b")
    assert tcl("b push -help") == tcl("help Box push") == tcl("Box push -help")
    assert tcl("b push -help").splitlines() == [
        "push value ?more ...? ?-times int?",
        "Append values.",
        "Options of 'push' are:",
        "  value   int",
        "  more    int",
        "  -times  int  how often (default 1)",
    ]
    assert tcl("Box -help") == tcl("b -help") == tcl("help b")
    for part in ("Box: Holds numbers.", "Box name ?size?", "number of values (read only)", ".slot .inner"):
        assert part in tcl("Box -help")
    assert tcl("help makeArray").startswith("makeArray arrayName entries\nFill an array")
    assert {"Box", "FMatrix", "makeArray", "b"} <= set(tcl("help").split())


def test_a_class_may_choose_its_type_name(janus):
    class Backend(JanusObject):
        janus_type = "Engine"

    class Derived(Backend):
        pass

    janus["Engine"] = Backend
    assert janus.eval("[Engine e] type") == "Engine"
    assert janus.eval("e -help").startswith("Engine")
    assert (repr(janus["e"]), repr(Derived())) == ("<Engine e>", "<Derived>")


def test_a_method_added_or_defined_again_later_is_found(janus):
    class Late(JanusObject):
        pass

    janus["x"] = Late()
    janus.eval("x type")

    def twice(self, value: int):
        return 2 * value

    Late.twice = command(twice)
    assert [janus.eval("x twice 4") for _ in range(100)] == ["8"] * 100

    def twice(self, value: str):
        return 2 * value

    Late.twice = command(twice)
    assert janus.eval("x twice 4") == "44"


def test_a_function_becomes_a_command(janus):
    def scale(values: list[float], *, by=2):
        return [value * by for value in values]

    janus["scale"] = scale
    assert janus.eval("scale {1 2.5} -by 3") == "3 7.5"
    assert "-by" in janus.eval("scale -help")
    with pytest.raises(JanusError, match="already a Tcl command"):
        janus["puts"] = scale


def test_results_lose_nothing(janus):
    values = np.random.default_rng(0).normal(size=(3, 2000)) * [[1], [1e-30], [1e30]]
    for dtype in (np.float32, np.float64):
        rows = janus.engine.call_list("list", *to_tcl(values.astype(dtype)))
        assert np.array_equal(np.array([row.split() for row in rows], dtype), values.astype(dtype))
    assert janus.call("list", None, 16.0, True, np.float32(0.1), np.int64(3), {"a": [1]}) == "{} 16 1 0.1 3 {{a 1}}"


def test_any_text_crosses_both_ways_unevaluated():
    with pyjanus.Interpreter() as janus:
        add_to(janus).eval("Box b")

        @given(st.text(st.sampled_from('a $[]{}"\\\n;#\0é字😀'), max_size=8))
        def check(text):
            assert janus.call("lindex", janus.call("b", "echo", text), 0) == text

        check()


def test_a_file_argument_may_start_at_home(tcl, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "note").write_text("hello")
    assert tcl("[Box b] load ~/note") == "hello"
