"""The shell and the progress displays, through a pseudo-terminal."""

import os
import re
import signal
import sys
from pathlib import Path

import pexpect
import pytest

PROMPT_STARTS = "\x1b[?2004h"
PROMPT_ENDS = "\x1b[?2004l"
UP = "\x1b[A"

pytestmark = pytest.mark.filterwarnings("ignore:.*use of forkpty:DeprecationWarning")


class Terminal:
    def __init__(self, *arguments, program=(sys.executable, "-m", "pyjanus")):
        environment = os.environ | {"HOME": os.getcwd(), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(
            program[0],
            [*program[1:], *arguments],
            env=environment,
            encoding="utf-8",
            timeout=60,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.child.delaybeforesend = None

    def until(self, text):
        self.child.expect_exact(text)
        return self.child.before

    def output(self):
        """What is printed up to the next prompt."""
        return re.sub(r"\x1b\[[0-9;?]*\w", "", self.until(PROMPT_STARTS)).replace("\r\n", "\n")

    def enter(self, keys):
        self.child.send(keys + "\r")
        self.typed = self.until(PROMPT_ENDS)

    def run(self, keys):
        self.enter(keys)
        return self.output()

    def status(self):
        self.until(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def start():
    terminals = []
    yield lambda *arguments, **options: terminals.append(Terminal(*arguments, **options)) or terminals[-1]
    for terminal in terminals:
        terminal.child.close(force=True)


@pytest.fixture
def shell(start):
    terminal = start()
    assert "Tab completes" in terminal.output()
    return terminal


def test_results_errors_and_continuation(shell):
    assert shell.run("FMatrix m {{1 2}}") == "m\n"
    assert "%" in shell.typed
    assert shell.run("m gte 0 0") == 'm gte: no method "gte" (did you mean get?)\n'
    assert shell.run("foreach i {0 1} {\rputs [m get 0 \\\r$i]\r}") == "1\n2\n"
    assert re.search(r"\x1b\[[0-9;]*38;5;\d+[0-9;]*mforeach", shell.typed), "keywords are coloured"
    assert shell.run("puts -nonewline één") == "één\n"
    assert shell.run("ist 5\x01l") == "5\n"
    shell.enter("catch {exit 3}")
    assert shell.status() == 3


def test_tab_and_abbreviation(shell):
    shell.run("FMatrix matrix 100 100")
    shell.child.send("matrix minm\t")
    shell.until("ax")
    assert shell.run("") == "0 0\n"
    assert "(100 x 100, shortened" in shell.run("set all [matrix]")
    assert shell.run("llength [concat {*}$all]") == "10000\n"


def test_history_lasts(start, shell):
    shell.run("expr {6 * 7}")
    shell.child.sendeof()
    assert shell.status() == 0
    again = start()
    again.output()
    again.until("%")
    again.child.send(UP)
    again.until("expr")
    assert again.run("") == "42\n"


def test_ctrl_c_keeps_the_objects(shell):
    shell.run("FMatrix m {{5}}")
    for loop in ("while 1 {catch {while 1 {}}}", "while 1 {catch {m get 0 0}}", "gets stdin"):
        shell.enter(f"puts started; {loop}")
        shell.until("started")
        assert shell.child.expect([pexpect.TIMEOUT, "%"], timeout=0.2) == 0
        shell.child.sendintr()
        assert shell.output().endswith("interrupted\n")
    shell.enter("puts asking; gets stdin")
    shell.until("asking")
    shell.child.sendline("an answer")
    assert shell.output().endswith("an answer\nan answer\n")
    shell.child.send("half typed\x03")
    shell.output()
    assert shell.run("m") == "5\n"


@pytest.mark.parametrize(("ending", "shown"), [("error stop", "s.tcl:2: stop\n"), ("exit 1", "pyjanus")])
def test_staying_after_a_script(start, ending, shown):
    Path("s.tcl").write_text(f"FMatrix m [list $argv]\n{ending}\n")
    shell = start("-i", "s.tcl", "8")
    assert shell.output().startswith(shown)
    assert shell.run("m") == "8\n"


LOOP = "[FeatureSet fs] setDesc {}; for {set i 0} {$i < 14} {incr i} { fs eval {}; after 100 }; puts done"


def test_a_loop_over_utterances_shows_progress_on_a_terminal_only(start, run):
    Path("s.tcl").write_text(LOOP)
    terminal = start("s.tcl")
    logged = run("s.tcl")
    assert (logged.stdout, logged.stderr) == ("done\n", "")
    assert re.search(r"\rutterance \d+ after \d+ s\r\r {20,}\r\Z", terminal.until("done"))
    assert terminal.status() == 0


def test_long_work_shows_a_bar_on_a_terminal_only(start, capsys, monkeypatch):
    code = """
import time
from pyjanus.objects import progress
progress.QUIET_SECONDS = 0
with progress.progress("sorting [all]", 2) as advance:
    time.sleep(0.01)
    advance(1)
"""
    shown = start("-c", code, program=[sys.executable]).until(pexpect.EOF)
    assert "sorting [all]" in shown and "50%" in shown
    monkeypatch.setattr("pyjanus.objects.progress.QUIET_SECONDS", 1)
    exec(code)
    assert capsys.readouterr() == ("", "")
