"""The `pyjanus` program."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence

from pyjanus import __version__
from pyjanus.files.text import get_encoding, set_encoding
from pyjanus.objects.errors import JanusError, JanusExit, explain, log
from pyjanus.tcl.interpreter import Interpreter

INTERRUPTED = 130
_CALLERS = re.compile(r'^    \(((?:procedure|file) "(?!::pyjanus::).*"|"\w+" body) line \d+\)$', re.MULTILINE)


def main(argv: Sequence[str] | None = None) -> int:
    # Our matrices are small, and a second BLAS thread only slows them. This must precede numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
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
        print(report(error), file=sys.stderr)
        return 1


def report(error: BaseException) -> str:
    """An uncaught error: one line with its place, then the calls that led there, if there were any."""
    if not isinstance(error, JanusError):
        return f"pyjanus: {explain(error)}"
    callers = [match[0] for match in _CALLERS.finditer(error.trace)]
    return "\n".join([f"{error.location or 'pyjanus'}: {error}", *(callers[:20] if len(callers) > 1 else [])])


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="pyjanus",
        usage="pyjanus [options] [[-f] SCRIPT [ARG ...]]",
        description="Run a Janus Tcl script. With no script, read commands from standard input.",
        allow_abbrev=False,
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the script, then its arguments")
    parser.add_argument("-f", dest="named", action="store_true", help="the next word is the script, as for janus -f")
    parser.add_argument("--encoding", default="utf-8", help="of all text files and channels (default: utf-8)")
    parser.add_argument("--demo", metavar="DIR", help="lay out a synthetic task in DIR and run First LDA on it")
    parser.add_argument("--version", action="version", version=f"pyjanus {__version__}")
    options = parser.parse_args(words)
    if options.named and not options.script:
        parser.error("-f needs a script")
    if options.demo and options.script:
        parser.error("--demo takes no script")
    return options


def _set_up_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=get_encoding(), errors="backslashreplace", line_buffering=True)
    logging.basicConfig(format="%(levelname)s %(filename)s(%(lineno)d) %(message)s")
    log.setLevel(logging.INFO)


def _run(options: argparse.Namespace) -> int:
    if options.demo:
        from pyjanus.demo import run_demo

        run_demo(options.demo)
        return 0
    script, *arguments = options.script or ["-"]
    with Interpreter(arguments, "pyjanus" if script == "-" else script) as janus:
        if script == "-":
            _run_standard_input(janus)
        else:
            janus.source(script)
    return 0


def _run_standard_input(janus: Interpreter) -> None:
    """Run each command as soon as it is complete. Tcl does the reading, so that `gets stdin` sees the next line."""
    number = 0
    while janus.exit_status is None:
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
            error.location = error.location or f"stdin:{first}"
            raise
        if ended:
            return
