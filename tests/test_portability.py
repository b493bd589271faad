import subprocess
import sys
from pathlib import Path

import pytest

from pyjanus import JanusError

WITHOUT_POSIX = """
import os, select, signal
del select.poll, signal.pthread_sigmask, signal.pthread_kill, os.pread, os.pwrite, os.getpgrp, os.tcgetpgrp
from pyjanus.cli import main
from pyjanus.objects.status_line import StatusLine
assert StatusLine(None)._in_foreground()
raise SystemExit(main(["job.tcl"]))
"""


def test_a_script_runs_without_the_calls_that_only_posix_has():
    Path("list").write_text("a\nb\n")
    Path("job.tcl").write_text("puts [fgets list]; parallelForeach n {1 2} -jobs 2 { puts [expr {$n * 2}] }")
    result = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["a", "2", "4"], "")


def test_a_latin_1_script_runs_or_is_told_of_the_flag(janus):
    Path("job.tcl").write_bytes(b"set word caf\xe9")
    if janus.eval("info tclversion") == "8.6":
        assert janus.source("job.tcl") == "café"
        return
    with pytest.raises(JanusError, match="job.tcl.*--encoding latin-1"):
        janus.source("job.tcl")
    with pytest.raises(JanusError, match="^other$"):
        janus.eval("error other")
