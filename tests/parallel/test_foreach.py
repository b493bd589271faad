"""parallelForeach is held to Tcl's own foreach."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from pyjanus import LDA, Interpreter, JanusError, JanusObject, command

each_way = pytest.mark.parametrize("jobs", [1, 2])

# Each leaves something to compare, and says LOOP where lmap or parallelForeach goes.
LIKE_LMAP = {
    "globals": "set k 3; set a(x) 5; LOOP x {1 2 3} { expr {$x * $k + $a(x)} }",
    "awkward words": r"LOOP w [list O" "'" r'CLOCK {$} ( A(2) \" {[exit]} \{ \\ "" "a b" été 語 "\n"] { set w }',
    "several variables": "list [LOOP {a b} {1 2 3} { list $b $a }] $a $b",
    "the order of an array": "for {set i 0} {$i < 40} {incr i} { set a(k$i) 1 }; LOOP x {1 2} { array names a }",
    "no items": "list [LOOP x {} { error no }] [info exists x]",
    "procs": """
        proc f {a {b 2} args} { list $a $b $args }; interp alias {} g {} f 0
        LOOP x {1 2} { list [f $x] [g $x] }""",
    "math functions": "proc tcl::mathfunc::twice {x} { expr {2 * $x} }; LOOP x {1 2} { expr {twice($x)} }",
    "locals": "set k 1; proc p {k} { set a(1) 4; LOOP x {1 2} { list $k $::k $a(1) [info exists argv] } }; p 7",
    "links": """
        set g 1; set h 2
        proc inner {name} { global g; upvar #0 h other
            upvar 1 $name up
        LOOP x {1 2} { set up $x; list $g $other $up } }
        proc outer {} { set mine 0; list [inner mine] $mine }
        outer""",
    "a linked global is the global": """
        set g 0; proc get {} { set ::g }
        proc p {} { global g
        LOOP x {1 2} { set g $x; get } }
        list [p] $g""",
    "two names of a global": "set a 0; upvar #0 a b; list [LOOP x {1 2} { set a $x; set b }] $a $b",
    "two names of a local": """
        proc p {} { upvar 1 n a n b; LOOP x {1 2} { set b $x; set a } }; apply {{} { set n 0; list [p] $n }}""",
    "global in the body": "set g 4; proc p {} { LOOP x {1 2} { global g; list $g [info exists g] } }; p",
    "namespaces": """
        namespace eval n { variable v 7
            namespace export f; proc f {x} { variable v; list $v $x }; namespace ensemble create }
        proc n::p {} { variable v; LOOP x {1 2} { f $v$x } }
        namespace import n::f
        list [n::p] [namespace eval n { LOOP y {1 2} { set t [f $v$y] } }] $n::t \
            [LOOP x {1 2} { list [f $x] [n f $x] }]""",
    "temporaries": "set t old; list [LOOP x {1 2 3} { set t $x; incr t; set l {}; lappend l $t; append t ! }] $t $l $x",
    "records": """
        makeArray r {{OLD 1} {A 0}}
        list [LOOP x {1 2 3} { makeArray r [list [list A $x]]; list [array names r] $r(A) }] [array get r]""",
    "a flag": "set found 0; LOOP x {1 2 3} { if {$x == 2} { set found $x } }; set found",
    "elements": """
        set a(k) 5
        LOOP x {1 2 3} { set a($x) $a(k); set b($x) $x }; lsort [concat [array get a] [array get b]]""",
    "unset": "set t 1; LOOP x {1 2} { set t $x; unset t }; info exists t",
    "objects": "FMatrix M {{1 2}}; LOOP x {0 1} { FMatrix T [list [M get 0 $x]]; T get 0 0 }",
    "type defaults": "FMatrix configure -count 3; LOOP x {0 1} { [FMatrix T] configure -count }",
    "an object named dict": "FMatrix dict {{5}}; LOOP x {0 1} { list [dict minmax] [dict get {a 1} a] }",
    "packages": "package require msgcat; LOOP x {1 2} { list [msgcat::mc a$x] [clock format $x -gmt 1 -format %S] }",
    "an open file": """
        set f [open out w]; puts -nonewline $f <
        LOOP x {1 2 3} { puts $f é$x; flush $f }; close $f; read [open out]""",
    "a file left open": """
        LOOP x {1 2} { set f [open out$x w]; puts -nonewline $f $x; fconfigure $f -buffering }
        catch {flush $f}; glob out?; read [open out2]""",
    "the environment": """
        set env(OWN_SETTING) 1; set seen [LOOP x {1 2} { set env(OWN_SETTING) }]; lappend seen $env(OWN_SETTING)
        unset env(OWN_SETTING); concat $seen [LOOP x {1 2} { info exists env(OWN_SETTING) }]""",
    "a proc for each item": "LOOP x {1 2 3} { proc f {} [list return $x]; f }",
    "seeded random numbers": "LOOP x {1 2 3} { expr {srand($x)}; expr {rand()} }",
    "array set": "set a(k) 1; LOOP x {1 2 3} { array set a [list $x $x]; set a($x) }; lsort [array get a]",
    "features": """
        [FeatureSet fs] setDesc {$fes lin X M $arg(k) 0}; fs FMatrix M {{1 2}}
        list [LOOP k {1 2 3} { fs eval [list [list k $k]]; fs:X }] [fs:] [fs:X] [fs:M.data set 0 0 5; fs:M]""",
    "a set that the body makes": """
        LOOP k {1 2} { [FeatureSet fs] setDesc {$fes FMatrix X $arg(k)}; fs eval [list [list k $k]]; fs:X }""",
    "features from before": """
        [FeatureSet fs] setDesc {$fes lin X M $arg(k) 0}; fs FMatrix M {{1 2}}; fs eval {{k 3}}
        list [LOOP k {0 1} { fs:X.data get 0 $k }] [fs:X]""",
    "a description's proc, redefined": """
        [FeatureSet fs] setDesc {}; fs FMatrix M 1; proc featureSetEvalfs {fes sampleList} { $fes lin X M 7 0 }
        LOOP k {0 1} { fs eval {}; fs:X }""",
    "any word as a name": "list [LOOP x {ab cd} { regexp {.(.)} $x -> y; set y }] ${->}",
    "a name like Tcl's own": "set tcl_mine 1; LOOP x {1 2} { set tcl_last $tcl_mine$x }; set tcl_last",
    "the loop's variable, changed": "LOOP x {1 2} { append x ! }; set x",
    "one level up": "set g 0; proc p {} { LOOP x {1 2} { upvar 1 g up; set up $x; info level } }; list [p] $g",
    "procs of Tcl's library": "LOOP x {a b} { list [tcl_endOfWord {ab c} 0] [clock scan 2001-01-01 -gmt 1] }",
    "nested": "LOOP x {1 2} { LOOP y {3 4} { set t [expr {$x * $y}] } }",
    "a link to an element": """
        set a(k) 1; proc put {name value} { upvar 1 $name v; set v $value }
        LOOP x {1 2} { put a($x) $a(k); put b(y) $x; set b(y) }; lsort [concat [array get a] [array get b]]""",
    "an execution trace": """
        proc f {x} { set x }; proc note {command -} { set ::last $command }; set last {}
        trace add execution f enter note; LOOP x {1 2} { f $x; set last }""",
    "the script's name": "info script train.tcl; LOOP x {1 2} { info script }",
    "the system's encoding": """
        encoding system iso8859-1; set seen [LOOP x {1 2} { encoding system }]; encoding system utf-8; set seen""",
    "a handler of unknown commands": """
        namespace eval n { namespace unknown {list missing} }; namespace eval n { LOOP x {1 2} { nothing $x } }""",
    "lists of what is there": "set k1 1; proc k2 {} {}; LOOP x {1 2} { list [info vars k*] [info procs k*] }",
    "a proc's own frame": "proc f {x} { list [info level 0] [info locals] }; LOOP x {1 2} { set t [f $x] }",
    "auto_path": "LOOP x {1 2} { set auto_path $x }; set auto_path",
    "a binary file": r"""
        set f [open out wb]; LOOP x {0 10 200} { puts -nonewline $f [binary format c $x]; fconfigure $f -translation }
        close $f; binary encode hex [read [open out rb]]""",
    "a file's own coding": """
        set f [open out w]; fconfigure $f -encoding iso8859-1 -translation crlf
        LOOP x {1 2} { puts $f é$x }; puts $f é; close $f; binary encode hex [read [open out rb]]""",
    "a temporary file for each process": """
        LOOP x {1 2 3 4 5} { close [open tmp[pid] w]; writeLines tmp[pid] $x; readList tmp[pid] }""",
    "a repeated item": "LOOP x {1 2 1 2} { writeLines out$x $x; close [open /dev/null a] }; readList out2",
    "an item's own element": "set a(2) 5; LOOP x {1 2 3} { incr a($x); lappend a($x) $x }; lsort [array get a]",
    "an empty key": "LOOP x {p {} q} { set a($x) $x }; lsort [array get a]",
    "an empty array": "LOOP x {1 2} { array set a {} }; array exists a",
    "a link to what is not set": """
        proc get {} { if {[info exists ::spk]} { list $::utt $::spk } }
        proc p {} { global spk utt; LOOP utt {1 2} { set spk s$utt; get } }; list [p] $spk $utt""",
    "a control proc": "proc each {v l b} { upvar 1 $v w; LOOP w $l { uplevel 1 $b } }; each y {1 2} { set y }",
    "a link that outlasts the loop": "set g 1; proc p {} { LOOP x {1 2} { global g; set g }; set g 5 }; p; set g",
    "a proc that is defined as before": "proc f {} { return 1 }; LOOP x {1 2} { proc f {} { return 1 }; f }",
    "a package is not run again": """
        package ifneeded own 1 { package provide own 1; FMatrix W 0; proc ::get {} { W get 0 0 } }
        package require own; W set 0 0 5; LOOP x {1 2} { package require own; get }""",
    "a channel under another name": """
        set f [open out w]; LOOP x {1 2} { set g $f; puts $g $x }; puts $g end; close $f; readList out""",
    "a file that was written just before": "writeLines in 1; LOOP x {1 2 3 4} { list $x [readList in] }",
    "random numbers afterwards": "LOOP x {1 2 3} { expr {srand($x) + rand() + rand()} }; expr {rand()}",
    "the last error": """
        list [LOOP x {1 2 3} { catch {throw [list E $x] no}; set ::errorCode }] $errorCode""",
    "an error from before": "catch {throw OLD no}; LOOP x {1 2} { set ::errorCode }",
    "a folder for all": "LOOP x {1 2 3} { file mkdir out; file isdirectory out; writeLines out/$x $x }; glob out/3",
    "copies into a folder": "file mkdir out; writeLines in 1; LOOP x {1 2} { file copy in a$x; file copy a$x out }",
    "features in a loop within a loop": """
        [FeatureSet fs] setDesc {$fes lin X M $arg(k) 0}; fs FMatrix M {{1 2}}; fs eval {{k 5}}
        LOOP x {1 2} { LOOP k {3 4} { fs eval [list [list k $k$x]]; fs:X } }""",
    "files of its own": """
        writeLines in 1
        LOOP x {1 2 3} { file copy in a$x; file rename a$x b$x; list [file size b$x] [file delete b$x] }""",
    "dict with": "LOOP x {1 2} { set d [list k $x]; dict with d {}; set k }",
}


@each_way
@pytest.mark.parametrize("script", LIKE_LMAP.values(), ids=LIKE_LMAP)
def test_the_result_is_that_of_lmap(script, jobs, janus, monkeypatch):
    monkeypatch.setenv("PYJANUS_JOBS", str(jobs))
    with Interpreter() as sequential:
        expected = sequential.eval("file mkdir lmap; cd lmap\n" + script.replace("LOOP", "lmap"))
    assert janus.eval(script.replace("LOOP", "parallelForeach")) == expected


@each_way
def test_output_keeps_its_place(jobs, run):
    script = f"""
        puts -nonewline <
        parallelForeach x {{30 0 1}} -jobs {jobs} {{ after $x; puts -nonewline "é$x "; puts stderr $x }}
        puts >
        parallelForeach x {{1 2}} -jobs {jobs} {{ puts $x; if {{$x == 2}} {{ error stop }} }}
    """
    Path("script.tcl").write_text(script, encoding="utf-8")
    result = run("script.tcl", env={"LC_ALL": "C"})
    assert result.stdout == "<é30 é0 é1 >\n1\n2\n"
    assert result.stderr.startswith("30\n0\n1\nscript.tcl:5: parallelForeach: item 1 (x 2): stop\n")


def test_continue_gives_an_empty_result(janus):
    assert janus.eval("parallelForeach x {1 2 3} -jobs 1 { if {$x == 2} continue; set x }") == "1 {} 3"


@pytest.mark.parametrize("in_proc", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "incr n",
        "incr new",
        "lappend n $x",
        "lappend new $x",
        "append n $x",
        "dict set new $x 1",
        "set n [expr {$n + $x}]",
        "if {$x > $n} { set n $x }",
        "if {$x == 1} { set n 5 } else { set y $n }",
        "if {![info exists new]} { set new $x }",
        "incr a(k)",
        "set a($x) 1; array size a",
        "bump n",
        "bump a(k)",
        "upvar 0 a(k) link; incr link",
        "bump new",
        "catch {unset n}",
        "set y [llength [info vars ne*]]; set new 1",
        "global new; incr new",
        "collect n",
        "collect a(k)",
        "collect new",
        "apply {{} { lappend ::new 1 }}",
    ],
)
def test_a_value_handed_from_item_to_item_is_refused(body, in_proc, janus):
    janus.eval("proc bump {name} { upvar 1 $name v; incr v }")
    janus.eval("proc collect {name} { upvar 1 $name v; lappend v 1 }")
    script = (
        f"set n 0; set a(k) 0; catch {{parallelForeach x {{1 2 3}} -jobs 1 {{{body}}}}} why; list $why $n [array get a]"
    )
    result = janus.eval(f"apply {{{{}} {{{script}}}}}" if in_proc else script)
    assert "the body changes the variable" in result and "set shares [parallelForeach ...]" in result
    assert result.endswith(" 0 {k 0}") and janus.eval("info exists new") == "0"


def test_scratch_allows_a_cache_and_a_work_matrix(janus):
    janus.eval("FMatrix M {{0}}")
    body = "if {![info exists cache($x)]} { M set 0 0 $x; set cache($x) [M get 0 0] }; set cache($x)"
    assert janus.eval(f"parallelForeach x {{1 2 1}} -scratch {{M cache}} -jobs 1 {{{body}}}") == "1 2 1"
    assert janus.eval("list [M] [info exists cache]") == "0 0"


@pytest.fixture
def trainers(janus, utterances):
    def accumulate(trainer: LDA, index: int):
        trainer.accu_arrays(*utterances[index])

    class Own(JanusObject):
        @command
        def make(self, value: int):
            self._hidden = value

    janus["accumulate"], janus["own"] = accumulate, Own()
    janus.eval("[FeatureSet fs] setDesc {}; fs FMatrix KEPT 0; [SpeakerNorm words A B] add a; proc outer {} {}")
    janus.eval("LDA lda; LDA other; FMatrix M {{0}}; accumulate lda 0; proc count {} { incr ::new }")
    janus.eval("namespace eval inner {}; rename pid _pid")
    return janus


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "-merge lda {accumulate other $x}",
            r"accumulates into other, which would be lost; write -merge \{lda other\}",
        ),
        ("{M set 0 0 $x}", r"the body changes M.*-scratch \{M\}"),
        ("{M configure -count $x}", "the body changes M"),
        ("{other add new$x}", "the body changes other"),
        ("{FMatrix M 5}", r"destroys or replaces M.*-scratch \{M\}"),
        ("{M destroy; FMatrix M 0}", "destroys or replaces M"),
        ("-merge lda {accumulate lda $x; lda saveAccus file}", "lda is being merged.*before or after the loop"),
        ("-merge lda {lda clear}", "lda is being merged"),
        ("-merge lda {lda configure -count}", "lda is being merged"),
        ("-merge lda {lda map 7 -class 0}", "lda is being merged"),
        ("{lda map 7 -class 0}", "lda"),
        ("{fs eval {}; fs:KEPT.data set 0 0 $x}", "the body changes fs"),
        ("{fs FMatrix KEPT $x}", "fs"),
        ("{fs configure -frameShift $x}", "the body changes fs"),
        ("{if {$x == 30} {fs eval {}} else {fs:}}", "uses what another item left in fs"),
        ("{words:a configure -warp 1.1}", "the body changes words"),
        ("{own make $x}", "the body changes own"),
        ("{proc outer {} {list}}", "changes the proc ::outer"),
        ("{if {[info commands T] eq {}} {FMatrix T 0}; T set 0 0 [expr {[T get 0 0] + 1}]}", "makes T and looks"),
        ("{if {$x == 30} {FMatrix T 0}; T get 0 0}", "lasts for one item"),
        ("{catch {rename outer {}}}", "changes the proc ::outer"),
        ("{namespace eval counts {}}", "enters the namespace ::counts; make it before the loop"),
        ("{interp alias {} short {} list $x}", "interp alias"),
        ("{after 0 {set late 1}}", "changes the timers"),
        ("{if {[info procs f] eq {}} {proc f {} [list return $x]}; f}", "makes f and looks"),
        ("{trace add execution outer enter list}", "trace add execution ::outer"),
        ("{encoding system ascii}", "encoding system"),
        ("{if {$x == 30} {catch {throw E no}} else {set ::errorCode}}", "changes the variable errorCode"),
        ("{lappend auto_path $x}", "changes the variable auto_path"),
        ("{catch {gets stdin}}", "read it before the loop"),
        ("{info frame 0}", "the calls that led to the loop"),
        ("{namespace eval inner {set beam 1}}", "name its variables and procs in full"),
        ("{catch _pid}", "_pid is not in the workers.*renamed built-in command"),
        ("-merge lda {catch {lda clear}; accumulate lda $x}", "lda is being merged"),
        ("-chunks 2 {if {$x == 30} {fs eval {}} else {catch {fs:}}}", "uses what another item left in fs"),
        ("-chunks 1 {if {$x == 30} {fs eval {}} else {catch {fs:}}}", "uses what another item left in fs"),
        ("{interp create child$x}", "changes the child interpreters"),
        ("{count}", "could not be watched: new; set them before the loop"),
        ("{expr {rand()}}", "call srand"),
        ("{cd ..}", "changes the working folder"),
        ("{set env(CHANGED_BY_A_BODY) $x}", "the body changes env"),
        ("{FMatrix configure -count $x}", "the body changes a type's defaults"),
        ("{set [string cat na me] $x}", "set them before the loop"),
        ("-merge lda {lda add new$x}", "the body changes lda"),
        ("-merge lda {accumulate lda $x; lda update}", "lda is being merged"),
        ("-merge lda {LDA lda}", "the body destroys or replaces lda"),
        ("-merge lda {accumulate lda $x; if {$x == 39} break}", r"item 1 \(x 39\): break cannot stop a parallel loop"),
        ("{return 1}", "return cannot leave a parallel loop"),
        ("{exit}", r"item 0 \(x 30\): a body cannot exit"),
        ("{catch {exit 2}}", "a body cannot exit"),
        ("-merge M {}", "M cannot be merged"),
        ("-merge ldb {}", "did you mean lda"),
        ("-marge lda {}", "did you mean -merge"),
        ("-merge lda", "wrong arguments: expected parallelForeach variable list"),
    ],
)
def test_refusals_change_nothing(words, message, trainers, bits):
    before = bits(trainers["lda"])
    with pytest.raises(JanusError, match=message):
        trainers.eval(f"parallelForeach x {{30 39}} -jobs 1 -independent 1 {words}")
    assert bits(trainers["lda"]) == before and trainers.eval("list [M] [other]") == "0 {}"


@pytest.mark.parametrize(
    "body",
    [
        "uplevel 1 [list set n $x]",
        "uplevel {info exists n}",
        "upvar n m; incr m",
        "upvar #1 new m; set m 1",
        "info level 0",
    ],
)
def test_a_frame_that_is_not_copied_cannot_be_reached(body, janus):
    janus.eval(f"proc inner {{}} {{ parallelForeach x {{1 2}} -jobs 1 {{ catch {{{body}}} }} }}")
    with pytest.raises(JanusError, match="before (the loop|it)"):
        janus.eval("apply {{} { set n 0; inner }}")


@pytest.mark.parametrize(
    ("before", "message"),
    [("upvar 0 a(k) link", r"link is a link to ::a\(k\)"), ("trace add variable a(k) read list", "has a trace")],
)
def test_what_cannot_be_copied_of_an_element_is_refused(before, message, janus):
    with pytest.raises(JanusError, match=message):
        janus.eval(f"set a(k) 1; {before}; parallelForeach x 1 -jobs 1 {{}}")


def on_two_workers(body, scratch=""):
    """Neither item goes on before the other has started."""
    meet = "close [open $x.started w]; while {![file exists [expr {3 - $x}].started]} { after 5 }"
    flags = f"-jobs 2 -independent {int('exec' in body)} -scratch {{1.started 2.started {scratch}}}"
    return f"parallelForeach x {{1 2}} {flags} {{{meet}; {body}}}"


@pytest.mark.parametrize(
    "body",
    [
        "writeLines tmp $x",
        "close [open tmp a]",
        "after [expr {50 * $x}]; exec touch tmp; readList tmp",
        "if {$x == 1} {readList tmp} else {after 50; writeLines tmp 2}",
        "if {$x == 2} {readList link} else {after 50; writeLines tmp 1}",
        "if {$x == 1} {source link} else {after 50; writeLines tmp list}",
        "if {$x == 1} {file exists tmp} else {file delete tmp}",
        "if {$x == 1} {file size tmp} else {file copy -force 2.started tmp}",
        "fgets tmp",
    ],
)
def test_two_workers_cannot_share_a_file(body, janus):
    Path("link").symlink_to("tmp")
    Path("tmp").write_text("list\n")
    with pytest.raises(JanusError, match="several items use .*tmp"):
        janus.eval(on_two_workers(body))
    Path("tmp").write_text("list\n")
    janus.eval(on_two_workers(body, "tmp"))


@pytest.mark.parametrize(
    "body",
    [
        "if {![file exists out]} {after 100; file mkdir out}",
        "if {$x == 1} {after 100; file mkdir out/inner} else {file isdirectory out}",
        "if {$x == 1} {after 100; file mkdir out} else {catch {writeLines out/$x $x}}",
    ],
)
def test_whether_a_folder_is_there_must_not_depend_on_another_item(body, janus):
    with pytest.raises(JanusError, match="use .*out while it changes.*without testing for the folder"):
        janus.eval(on_two_workers(body))


def test_a_link_that_one_worker_reads_cannot_be_deleted_by_another(janus):
    Path("link").symlink_to("tmp")
    Path("tmp").write_text("list\n")
    with pytest.raises(JanusError, match="several items use .*link"):
        janus.eval(on_two_workers("if {$x == 1} {after 100; file delete link} else {catch {readList link}}"))


@pytest.mark.parametrize("body", ["FMatrix M $x; M", "FMatrix M $x; M destroy; set x"])
def test_a_scratch_object_can_be_made_again(body, janus):
    janus.eval("FMatrix M 0; Path p; [Phones phones] add A")
    assert janus.eval(f"parallelForeach x {{1 2}} -scratch M -jobs 1 {{{body}}}") == "1 2"


def test_a_repeated_item_cannot_write_its_file_bit_by_bit(janus):
    meet = "close [open [pid].pid w]; while {[llength [glob *.pid]] < 2} { after 5 }"
    with pytest.raises(JanusError, match="several items use .*a.tmp"):
        janus.eval(f"parallelForeach x {{a a}} -jobs 2 -independent 1 {{{meet}; close [open $x.tmp w]}}")


@pytest.mark.parametrize(
    "body",
    [
        "exec true",
        "close [open |true]",
        "glob .",
        "file copy folder copy$x",
        "[FeatureStore s [FeatureSet fs] X f] clear",
    ],
)
def test_what_may_use_any_file_needs_a_declaration(body, janus):
    Path("folder").mkdir()
    with pytest.raises(JanusError, match="write -independent 1, or else -jobs 1"):
        janus.eval(f"parallelForeach x {{1 2}} -jobs 2 {{catch {{{body}}}}}")
    assert len(janus.eval(f"parallelForeach x {{1 2}} -jobs 2 -independent 1 {{{body}; set x}}").split()) == 2


def test_a_file_that_another_worker_took_away_is_named_as_shared(janus):
    body = "writeLines tmp $x; if {$x == 2} {after 200; file delete tmp} else {after 600; readList tmp}"
    with pytest.raises(JanusError, match="several items use .*tmp"):
        janus.eval(on_two_workers(body))


def test_a_script_s_own_unknown_is_watched(janus):
    janus.eval("proc unknown {args} { close [open tmp a] }")
    with pytest.raises(JanusError, match="several items use .*tmp"):
        janus.eval(on_two_workers("missing"))


@pytest.mark.parametrize("access", ["w", "a"])
def test_what_a_dead_worker_appended_is_not_appended_again(access, janus):
    body = f"""set f [open $x.txt {access}]; puts $f $x; close $f
        if {{$x == 2 && ![file exists killed]}} {{ close [open killed w]; exec kill -9 [pid] }}"""
    loop = f"parallelForeach x {{1 2 3}} -jobs 2 -independent 1 {{{body}}}"
    if access == "a":
        with pytest.raises(JanusError, match=r"a worker died after it had written .*\.txt"):
            janus.eval(loop)
    else:
        janus.eval(loop)
        assert [Path(f"{x}.txt").read_text() for x in "123"] == ["1\n", "2\n", "3\n"]


def test_one_job_may_do_anything_with_files(janus):
    janus.eval("parallelForeach x {1 2 3} -jobs 1 {exec sh -c [list echo $x >>log]; glob log}")
    assert Path("log").read_text() == "1\n2\n3\n"


def test_a_file_that_the_script_has_open_is_not_read_half_written(janus):
    with pytest.raises(JanusError, match="out is open in the script"):
        janus.eval("set f [open out w]; parallelForeach x {1 2} -jobs 1 {puts $f $x; flush $f; file size out}")


@pytest.mark.parametrize("body", ["interp exists child", "catch {child eval list}"])
def test_a_child_interpreter_is_not_taken_for_absent(body, janus):
    with pytest.raises(JanusError, match="child interpreter.* outside the loop"):
        janus.eval(f"interp create child; parallelForeach x 1 -jobs 1 {{{body}}}")


def test_a_database_cannot_be_opened_on_other_records(janus):
    janus.eval("writeLines db {{a {{n 1}}}}; DBase records db; parallelForeach x 1 -jobs 1 {records open db}")
    with pytest.raises(JanusError, match="the body changes records"):
        janus.eval("parallelForeach x 1 -jobs 1 {writeLines db {{a {{n 22}}}}; records open db}")


def test_messages_that_workers_would_lack_are_refused(janus):
    with pytest.raises(JanusError, match="msgcat's messages"):
        janus.eval("package require msgcat; msgcat::mcset {} a b; parallelForeach x 1 -jobs 1 {msgcat::mc a}")


@pytest.mark.parametrize("body", ["close $f", "catch {tell $f}", "seek $f 0", "fconfigure $f -translation binary"])
def test_an_outer_file_can_only_be_written(body, janus):
    with pytest.raises(JanusError, match="(after|outside) the loop"):
        janus.eval(f"set f [open out w]; parallelForeach x {{1}} -jobs 1 {{{body}}}")


@each_way
def test_a_channel_inside_a_list_is_not_mistaken_for_a_worker_s(jobs, janus):
    body = "set own [lmap n [lrepeat 30 1] { open /dev/null w }]; catch {puts [lindex $logs 1] $x}"
    with pytest.raises(JanusError, match="whole value"):
        janus.eval(f"set logs [list out [open out w]]; parallelForeach x {{1 2}} -jobs {jobs} {{{body}}}")


def test_a_file_open_for_reading_is_not_mistaken_for_a_worker_s(janus):
    Path("in").write_text("a\n")
    with pytest.raises(JanusError, match="opened outside parallelForeach"):
        janus.eval("set f [open in]; parallelForeach x {1} -jobs 1 { gets $f }")


@each_way
def test_an_error_has_the_item_and_the_trace(jobs, janus):
    janus.eval("FMatrix M {{0}}; proc look {row} { M get $row 0 }")
    with pytest.raises(JanusError) as caught:
        janus.eval(f"parallelForeach row {{0 0 5 6}} -jobs {jobs} {{\nset y 1\nlook $row\n}}")
    message = str(caught.value)
    assert message.startswith("parallelForeach: item 2 (row 5): M get: there is no row 5")
    assert '(procedure "look" line 1)' in message and message.endswith('"look $row"\n      (body line 3)')


def start_long_loop(jobs):
    Path("script.tcl").write_text(f"""
        parallelForeach x {{1 2}} -jobs {jobs} {{ close [open [pid].pid w]; while 1 {{ after 5 }} }}
    """)
    os.mkdir("tmp")
    command = [sys.executable, "-m", "pyjanus", "script.tcl"]
    environment = os.environ | {"TMPDIR": os.path.abspath("tmp")}
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, env=environment)
    while len(list(Path().glob("*.pid"))) < jobs:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


@pytest.mark.parametrize(("jobs", "how"), [(1, "Ctrl-C"), (2, "Ctrl-C"), (2, "kill")])
def test_nothing_is_left_behind(jobs, how, is_running):
    process = start_long_loop(jobs)
    if how == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    # Every process of the run holds this pipe open.
    errors = process.communicate(timeout=60)[1]
    assert how == "kill" or (process.returncode, errors) == (130, "")
    time.sleep(0.1)
    assert not [file for file in Path().glob("*.pid") if is_running(file.stem)]
    assert not os.listdir("tmp")


@each_way
def test_ctrl_c_leaves_the_objects_as_they_were(jobs, trainers, bits):
    def interrupt(pid: int):
        os.kill(pid, signal.SIGINT)

    trainers["interrupt"] = interrupt
    before = bits(trainers["lda"])
    body = f"accumulate lda $x; if {{$x == 39}} {{ after 100; interrupt {os.getpid()}; while 1 {{ after 5 }} }}"
    with pytest.raises(KeyboardInterrupt):
        trainers.eval(f"parallelForeach x {{20 30 39}} -merge lda -jobs {jobs} -independent 1 {{{body}}}")
    assert bits(trainers["lda"]) == before
    assert trainers.eval("parallelForeach x {1 2} -jobs 1 -independent 1 { set x }") == "1 2"


@each_way
def test_only_a_fault_of_the_utterance_is_skipped(jobs, janus, caplog):
    janus.eval("[FeatureSet fs] setDesc {$fes read X $arg(utt).npy}; SkipList skipped list")
    for name in "abd":
        np.save(name, np.ones((2, 2)))
    loop = f"parallelForeach utt {{a b c d}} -skip skipped -jobs {jobs}"
    for _ in range(2):
        assert janus.eval(loop + " { fs eval [list [list utt $utt]]; set utt }") == "a b d"
    assert len(caplog.messages) == 1 and Path("list").read_text().startswith("c fs eval: fs read: c.npy: No such file")
    for slip in ("fs evil {}", "catch {fs eval {{utt c}}}; set missing", "fs eval {{utt a}}; fs:Y"):
        with pytest.raises(JanusError, match=r"item 0 \(utt a\)"):
            janus.eval(f"{loop} {{{slip}}}")
    with pytest.raises(JanusError, match="only 0 of 4 utterances could be used; the first of the others is a: .*bad"):
        janus.eval(loop + " { skipUtterance bad }")


def test_deleting_an_item_is_no_use_of_other_sets(janus):
    janus.eval("[FeatureSet fs] setDesc {}; fs eval {}")
    body = "[Phones own] add A; own delete A; fs eval {}; set x"
    assert janus.eval(f"parallelForeach x {{1 2}} -jobs 1 {{{body}}}") == "1 2"
