import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pyjanus


@pytest.fixture
def script(run):
    def run_text(text, *arguments, before=(), **options):
        Path("s.tcl").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run(*before, "s.tcl", *arguments, **options)

    return run_text


@pytest.mark.parametrize("before", [(), ("-f",), ("--",)])
def test_arguments(script, before):
    result = script("puts [list $argc $argv $argv0 [info script]]", "a b", "--help", "-f", before=before)
    assert (result.stdout, result.returncode) == ("3 {{a b} --help -f} s.tcl s.tcl\n", 0)


def test_a_name_that_is_no_file_runs_the_bundled_script(run):
    os.mkdir("import-corpus")
    assert "-testSpeakers" in run("import-corpus", "-help").stdout
    Path("recipe").write_text("puts mine")
    assert run("recipe").stdout == "mine\n"
    assert "pyjanus import-corpus SOURCE" in run("--help").stdout


def test_help_and_version(run):
    assert run("--version").stdout == f"pyjanus {pyjanus.__version__}\n"
    assert "--encoding" in run("--help").stdout
    assert run("-help").stdout == run("--help").stdout


def test_a_misspelt_command(run):
    assert run("algin").stderr == 'pyjanus: there is no script or command "algin" (did you mean align?)\n'


def test_the_error_of_a_command_says_what_to_do_and_not_where_it_is_installed(run):
    result = run("transcribe", "nowhere", "talk.wav")
    assert result.returncode == 1 and result.stderr.startswith("pyjanus transcribe: ") and ".tcl" not in result.stderr
    assert "nowhere: not a saved system: there is no such folder" in result.stderr and "exp/final" in result.stderr


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("align system", "missing SOURCE and OUT"),
        ("align -jobs 1 system in out more", 'unexpected argument "more"'),
        ("transcribe --jobs two system in", '-jobs: expected an integer but got "two"'),
        ("transcribe system in -nbset 2", 'no flag "-nbset" (did you mean -nbest?)'),
    ],
)
def test_a_command_names_the_argument_that_is_wrong(run, words, problem):
    result = run(*words.split())
    assert result.returncode and result.stderr.splitlines()[0] == f"pyjanus {words.split()[0]}: {problem}"


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("catch {exit 7}; puts $f more", 7), ("error stop", 1)])
def test_status_and_flushing(script, ending, status):
    result = script(f"set f [open kept w]; puts $f text; puts -nonewline open; {ending}")
    assert (result.returncode, result.stdout, Path("kept").read_text()) == (status, "open", "text\n")


def test_an_uncaught_error(script):
    result = script("proc f {} {\n  m get 5 0\n}\nFMatrix m 1 1\nforeach i {1} {\n  f\n}\n")
    assert result.stderr == "s.tcl:2: m get: there is no row 5: the last is 0\n    called from s.tcl:6\n"


def test_exec_is_as_in_tcl(script):
    result = script("puts [exec echo 007]; catch {exec false}; puts [lindex $errorCode 0]\nexec false")
    assert (result.stdout, result.stderr) == ("007\nCHILDSTATUS\n", "s.tcl:2: child process exited abnormally\n")


def test_a_missing_script(run):
    assert "--help lists the commands" in run("train").stderr
    result = run("none.tcl")
    assert (result.returncode, result.stderr) == (
        1,
        'pyjanus: couldn\'t read file "none.tcl": no such file or directory\n',
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_data_that_cannot_be_flushed_is_an_error(script):
    result = script("puts [open /dev/full w] text")
    assert result.returncode == 1
    assert "no space left" in result.stderr


def test_a_piped_script(run):
    result = run(
        "-", "x", input="\ufeffproc f {} {\r\n  return $::argv\r\n}\r\nputs [f]:[gets stdin]\ndata\nexit 4\nputs no"
    )
    assert (result.stdout, result.returncode) == ("x:data\n", 4)


def test_an_error_in_a_piped_script(run):
    result = run(input="puts a\nforeach i {1} {\n\n  error stop\n}\nputs b\n")
    assert (result.stdout, result.stderr, result.returncode) == ("a\n", "stdin:4: stop\n", 1)
    assert run(input="puts a\nif 1 {\n").stderr == "stdin:2: missing close-brace\n"


def test_staying_after_an_error_without_a_terminal(script):
    result = script("set a 5; error stop", before=["-i"], input="puts $a")
    assert (result.stdout, result.stderr, result.returncode) == ("5\n", "s.tcl:1: stop\n", 0)


@pytest.mark.parametrize("work", ["while 1 {}", "gets stdin", "exec sleep 60"])
def test_ctrl_c_gives_130_even_under_catch(work):
    Path("s.tcl").write_text(f"puts [open kept w] text; puts ready; catch {{{work}}}; puts on")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-m", "pyjanus", "s.tcl"],
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        assert process.stdout.readline() == "ready\n"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(20) == 130
        assert process.stdout.read() + process.stderr.read() == ""
    assert Path("kept").read_text() == "text\n"


WORDS = """
    [Phones p] read $argv
    set f [open $argv]; gets $f line
    puts [list [p] [p index é] [p index $line] [string length $line]]
    p write out; puts [open copy w] $line
"""


def test_text_is_utf8_in_any_locale(script):
    Path("wörter").write_text("é\n", "utf-8")
    assert script("\ufeff" + WORDS, "wörter", env={"LC_ALL": "C"}).stdout == "é 0 0 1\n"
    assert Path("copy").read_text("utf-8") == "é\n"


def test_one_setting_switches_channels_and_readers(script):
    Path("wörter").write_text("é\n", "latin-1")
    assert (
        "wörter:1: byte 0xE9 is not UTF-8 text; name the file's encoding, as in --encoding"
        in script(WORDS, "wörter").stderr
    )
    Path("s.tcl").write_text(WORDS, "latin-1")
    command = [sys.executable, "-m", "pyjanus", "--encoding", "latin-1", "s.tcl", "wörter"]
    assert subprocess.run(command, capture_output=True).stdout == b"\xe9 0 0 1\n"
    assert Path("copy").read_bytes() == b"\xe9\n"
    assert b"\xe9" in Path("out").read_bytes()


def test_an_unknown_encoding(script):
    assert 'no text encoding "klingon"' in script("", before=["--encoding", "klingon"]).stderr


@pytest.mark.parametrize(("text", "needed"), [("", set()), ("FeatureSet fs; LDA lda fs X 2; Path p", {"numpy"})])
def test_start_up_imports_nothing_heavy(script, text, needed):
    lines = script(text, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    heavy = {"numpy", "scipy", "numba", "matplotlib", "rich", "prompt_toolkit", "pygments", "rapidfuzz", "loky"}
    assert "tkinter" in imported
    assert imported & heavy == needed
