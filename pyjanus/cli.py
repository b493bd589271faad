"""The `pyjanus` program."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from pyjanus import __version__
from pyjanus.errors import JanusError, JanusExit, did_you_mean, explain, log, quoted, report
from pyjanus.files.bundled import bundled
from pyjanus.files.text import get_encoding, set_encoding
from pyjanus.memory import keep_freed_blocks
from pyjanus.objects.status_line import status_line
from pyjanus.tcl.interpreter import Interpreter

INTERRUPTED = 130
COMMANDS = """\
A name that is no file runs the bundled script of that name. Give one -help for its flags.

  pyjanus import-corpus SOURCE LEXICON WORKSPACE   make a workspace from audio and transcripts
  pyjanus recipe WORKSPACE                         train a system there, and test it
  pyjanus align SYSTEM SOURCE OUT                  write a TextGrid for each recording
  pyjanus transcribe SYSTEM SOURCE                 print the words of each recording
"""


class _StandardErrorHandler(logging.StreamHandler):
    """Follows `sys.stderr`, which progress displays replace so as to keep out of the way."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def main(argv: Sequence[str] | None = None) -> int:
    # Our matrices are small, and a second BLAS thread only slows them. This must precede numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    # Or Python ends by taking apart every module, which for numba is a third of a second.
    atexit.register(gc.freeze)
    keep_freed_blocks()
    options = _parse(sys.argv[1:] if argv is None else list(argv))
    try:
        set_encoding(options.encoding)
        _set_up_output()
        return _run(options)
    except JanusExit as stop:
        return stop.status
    except KeyboardInterrupt:
        return INTERRUPTED
    except (JanusError, OSError) as error:
        located = isinstance(error, JanusError) and error.location and report(error)
        print(located or f"pyjanus: {explain(error)}", file=sys.stderr)
        return 1


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="pyjanus",
        usage="pyjanus [options] [[-f] SCRIPT [ARG ...]]",
        description="Run a Janus Tcl script. With no script, start the shell, or run what is piped in.",
        epilog=COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument("-h", "-help", "--help", action="help", help="show this help")
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the script, then its arguments")
    parser.add_argument("-f", dest="named", action="store_true", help="the next word is the script, as for janus -f")
    parser.add_argument("-i", dest="stay", action="store_true", help="stay in the shell after the script or its error")
    parser.add_argument("--encoding", default="utf-8", help="of all text files and channels (default: utf-8)")
    parser.add_argument("--demo", metavar="DIR", help="lay out a synthetic task in DIR and run First LDA on it")
    parser.add_argument("--version", action="version", version=f"pyjanus {__version__}")
    options = parser.parse_args(words)
    if options.script[:1] == ["--"]:
        del options.script[0]
    if options.named and not options.script:
        parser.error("-f needs a script")
    if options.demo and options.script:
        parser.error("--demo takes no script")
    return options


def _set_up_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=get_encoding(), errors="backslashreplace", line_buffering=True)
    logging.basicConfig(format="%(levelname)s %(filename)s(%(lineno)d) %(message)s", handlers=[_StandardErrorHandler()])
    log.setLevel(logging.INFO)


def _run(options: argparse.Namespace) -> int:
    if options.demo:
        from pyjanus.demo import run_demo

        with status_line():
            run_demo(options.demo)
        return 0
    script, *arguments = options.script or ["-"]
    with Interpreter(arguments, "pyjanus" if script == "-" else script) as janus:
        if script != "-" and not options.stay:
            with status_line():
                _run_script(janus, script)
            return 0
        if script != "-":
            from pyjanus.tcl.shell import attempt

            attempt(janus.source, _located(script))
        if os.isatty(0):
            from pyjanus.tcl.shell import run_shell

            return run_shell(janus)
        with status_line():
            _run_standard_input(janus)
    return 0


def _run_script(janus: Interpreter, name: str) -> None:
    script = _located(name)
    usual = "; pyjanus --help lists the commands" * name.isalpha()
    if not os.path.exists(script) and (hint := did_you_mean(name, _bundled_scripts()) or usual):
        raise JanusError(f"there is no script or command {quoted(name)}{hint}")
    try:
        janus.source(script)
    except JanusError as error:
        # To its user a bundled script is a command, whose own line numbers are no help.
        file = os.path.basename(error.location.rpartition(":")[0])
        if script != name and file == os.path.basename(script) and not error.callers:
            error.location = ""
        raise


def _located(script: str) -> str:
    is_file = os.path.exists(script) and not os.path.isdir(script)
    return script if is_file else _bundled_scripts().get(script, script)


def _bundled_scripts() -> dict[str, str]:
    return {file.stem: str(file) for file in bundled("scripts").glob("*.tcl")}


def _run_standard_input(janus: Interpreter) -> None:
    """Run each command as soon as it is complete. Tcl does the reading, so that `gets stdin` sees the next line."""
    number = 0
    while True:
        first, script = number + 1, ""
        while True:
            script += janus.call("gets", "stdin").removeprefix("\ufeff") + "\n"
            number += 1
            ended = janus.call("eof", "stdin") == "1"
            if ended or janus.call("info", "complete", script) == "1":
                break
        try:
            janus.eval(script)
        except JanusError as error:
            found = janus.engine.places(error.trace, script)
            here = f"stdin:{first - 1 + (found[-1].line if found and not found[-1].file else 1)}"
            error.location, *callers = filter(None, [error.location, *error.callers, here])
            error.callers = tuple(callers)
            raise
        if ended or janus.exit_status is not None:
            return
