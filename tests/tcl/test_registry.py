import pytest

from pyjanus.tcl import registry


@pytest.fixture(params=[20_000, 0], ids=["cached", "past the bound"])
def bound(request, monkeypatch):
    monkeypatch.setattr(registry, "MAX_ROUTES", request.param)


@pytest.mark.usefixtures("bound")
class TestPaths:
    def test_they_chain_as_commands_and_as_arguments(self, tcl):
        tcl("Shelf s; s add x 1; s add y 3; Box b -inner s:y")
        assert tcl("list [s:] [s:y] [s:y.slot(2)] [s.item(1).slot(1)] [b.inner.slot(0)]") == "{x y} {0 1 2} 2 1 0"
        assert tcl("list [b.] [s:y.]") == "{slot(0..-1) inner} slot(0..2)"
        assert tcl("s:x := b.inner; s.item(0)") == "0 1 2"

    @pytest.mark.parametrize(
        "name", ["LDA1-big", "+-m", "#QK-m(1)", "$", "(", "7", "a.b", "U.S.", "a:b", "é", "[x]", "a b"]
    )
    def test_odd_item_names(self, janus, tcl, name):
        tcl("Shelf s")
        janus.call("s", "add", name, 2)
        assert janus.call(f"s:{name}") == "0 1"
        assert janus.call(f"s:{name}.slot(1)") == "1"

    def test_paths_that_differ_only_in_a_number(self, tcl, failure):
        tcl("Shelf s; s add m(0) 1; s add m(1) 3; Box b 3")
        assert tcl("list [s.item(0).slot(0)] [s.item(1).slot(2)] [s:m(0)] [s:m(1)]") == "0 2 0 {0 1 2}"
        assert "there is no slot 2: the last is 0" in failure("s.item(0).slot(2)")
        assert tcl("b.slot(0); Box b.slot(1) 2; Box c; b.slot(0); c copy ::b.slot(1); c") == "0 1"

    def test_inside_procs_and_namespaces(self, tcl):
        tcl("namespace eval outer::inner { Box b 3; proc get {o i} { list [$o.slot($i)] [::b.slot($i)] } }")
        assert tcl("outer::inner::get b 2") == "2 2"
        assert tcl("Box c; c copy ::b; c") == "0 1 2"

    def test_none_reaches_an_object_that_was_remade(self, tcl, failure):
        assert tcl("Box b 3; b.slot(2); Box b; b resize 5; b.slot(2)") == "102"
        tcl("b destroy")
        assert failure("b.slot(2)").startswith('invalid command name "b.slot(2)"')
        assert tcl("Shelf b; b add x 1; b:x") == "0"

    def test_they_follow_a_resized_list_and_a_replaced_part(self, janus, tcl, failure):
        tcl("Box b 3; b.slot(2); b resize 1")
        assert "there is no slot 2: the last is 0" in failure("b.slot(2)")
        tcl("Box c -inner b; c.inner.slot(0); Box d 1")
        janus["c"].inner = janus["d"]
        assert tcl("c.inner.slot(0)") == "0"

    def test_an_argument_is_found_afresh(self, janus, tcl, failure):
        tcl("Shelf s; s add x 1; Box b -inner [Box c 2]; Box copy; copy := s:x; copy := b.inner")
        assert tcl("s delete x; s add x 3; copy := s:x; copy") == "0 1 2"
        assert tcl("Shelf s; s add x 2; copy := s:x; copy") == "0 1"
        janus["b"].inner = janus["s:x"]
        assert tcl("s:x push 7; copy := b.inner; copy") == "0 1 7"
        assert 'there is no box "x"' in failure("s delete x; copy := s:x")

    def test_they_follow_a_part_that_changes_its_type(self, janus, tcl):
        tcl("Box b 1; Box c -inner b; Shelf s; s add x; c.inner configure; s:x")
        janus["c"].inner = janus["s"]
        assert tcl("c.inner configure") == "{-itemN 1}"

    def test_they_follow_deletions(self, tcl, failure):
        assert tcl("Row r; r add x; r add y; r add z; r:y; r.item(1); r delete x; list [r:y] [r.item(1)]") == "y z"
        tcl("r delete y")
        assert 'there is no box "y" in r' in failure("r:y")

    def test_an_item_named_like_a_path_wins(self, tcl):
        assert tcl("Shelf s; s add x 2; Box b; s:x.slot(1)") == "1"
        assert tcl("s add x.slot(1) 3; s:x.slot(1)") == "0 1 2"
        tcl("FeatureSet fs; fs FMatrix X {{1}}; [FMatrix m] := fs:X.data; fs FMatrix X.data {{2}}")
        assert tcl("m := fs:X.data; m") == "2"

    def test_an_object_named_like_a_path_wins(self, tcl):
        tcl("Box a 2; Box b -inner a; b.inner.slot(1); b.inner; Box b.inner; b.inner resize 2")
        assert tcl("list [b.inner.slot(1)] [a]") == "101 {0 1}"

    @pytest.mark.parametrize(
        ("path", "message"),
        [
            ("s:alpah", 'there is no box "alpah" in s (did you mean alpha?)'),
            ("s:alpha.solt(0)", 'no sub-object ".solt" (did you mean .slot?)'),
            ("s.item(-1)", "index -1 is negative"),
            ("s.item(x)", "expected .name or .name(index)"),
            ("s:alpha:x", "type Box has no named items"),
            ("s:alpha.inner", "there is no .inner yet"),
            ("s:alpha destroy", "only a whole object can be destroyed"),
        ],
    )
    def test_wrong_ones(self, tcl, failure, path, message):
        tcl("Shelf s; s add alpha")
        assert message in failure(path)


def test_the_number_of_path_commands_is_bounded_and_new_paths_get_their_turn(tcl, monkeypatch):
    monkeypatch.setattr(registry, "MAX_ROUTES", 5)
    assert tcl("Box b 99; set sum 0; foreach i [b] { incr sum [b.slot($i)] }; set sum") == str(sum(range(99)))
    assert len(tcl("info commands b.*").split()) == 4  # the way to the list is the fifth
    tcl("time {b.slot(50)} 300")
    assert tcl("info commands b.*") == "b.slot(50)"


def test_an_object_in_use_survives_destroy(tcl):
    assert tcl("Box a 2; Box b -inner a; a destroy; list [info commands a] [b.inner]") == "{} {0 1}"
    assert tcl("Box a 5; [b getInner] push 7; list [b.inner] [llength [a]]") == "{0 1 7} 5"


def test_a_failed_creation_keeps_the_old_object(tcl):
    assert tcl("Box b 2; catch {Box b x}; b") == "0 1"


def test_an_object_can_be_remade_from_itself(tcl):
    assert tcl("Box b 2; Box b -inner b; b.inner") == "0 1"


def test_rename(janus, tcl, failure):
    assert (
        tcl("Box a 2; a.slot(1); rename a b; list [b] [b.slot(1)] [info commands a] [info commands a.*]")
        == "{0 1} 1 {} {}"
    )
    assert tcl("namespace eval n {}; rename b n::c; list [n::c] [n::c.slot(1)]") == "{0 1} 1"
    assert list(janus) == ["n::c"]
    tcl("rename n::c {}")
    assert not list(janus)
    assert "invalid command name" in failure("n::c.slot(1)")


def test_a_proc_can_take_an_objects_name(janus, tcl):
    assert tcl("Box a 2; a.slot(1); proc a {} {return mine}; list [a] [info commands a.*]") == "mine {}"
    assert "a" not in janus


def test_an_object_named_dict_leaves_tcls_own_working(tcl, failure):
    tcl("Shelf dict; dict add x 2; Box b -inner dict:x")
    assert tcl("list [dict puts] [dict:] [dict:x.slot(1)] [dict index x] [dict conf -itemN]") == "x x 1 0 1"
    assert tcl("list [dict get {a 1} a] [dict cr k v] [clock format 0 -gmt 1 -format %Y]") == "1 {k v} 1970"
    assert tcl("proc f {} { dict set d k 1; dict ke $d }; f") == "k"
    assert tcl("Shelf dict; dict puts") == ""
    assert tcl("dict destroy; dict si {a 1}") == "1"
    assert "unknown or ambiguous subcommand" in failure("dict puts")


def test_tcls_auto_loading_and_a_scripts_own_unknown_still_work(tcl):
    assert tcl('tcl_endOfWord "ab cd" 0') == "2"
    assert tcl("proc unknown {args} { return mine:$args }; Box b 2; list [nothing] [b.slot(1)]") == "mine:nothing 1"
