"""The interactive shell: Janus's `%` prompt, with line editing, history, highlighting and completion."""

import os
import sys
from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from pygments.lexers.tcl import TclLexer

from pyjanus import __version__
from pyjanus.errors import JanusError, JanusExit, explain, log, report
from pyjanus.objects.status_line import status_line
from pyjanus.tcl.abbreviation import abbreviate
from pyjanus.tcl.completion import JanusCompleter
from pyjanus.tcl.interpreter import Interpreter

HISTORY_FILE = "~/.pyjanus_history"


def run_shell(janus: Interpreter) -> int:
    """Read and run commands until `exit` or Ctrl-D, and return the exit status."""
    session: PromptSession[str] = PromptSession(
        "% ",
        multiline=True,
        prompt_continuation="> ",
        key_bindings=_keys(janus),
        lexer=PygmentsLexer(TclLexer),
        completer=JanusCompleter(janus),
        complete_while_typing=False,
        enable_history_search=True,
        history=_history(),
    )
    print(f"pyjanus {__version__}: Tab completes, help explains, exit or Ctrl-D leaves.")
    while True:
        try:
            attempt(_evaluate, janus, session.prompt())
            if janus.exit_status is not None:
                return janus.exit_status
        except KeyboardInterrupt:
            continue
        except EOFError:
            return 0


def attempt(work: Callable[..., object], *arguments: object) -> None:
    """Run something whose failure or interruption must not end the shell."""
    with status_line() as line:
        problem = ""
        try:
            work(*arguments)
        except KeyboardInterrupt:
            line.line_is_open, problem = True, "interrupted"  # the terminal has echoed ^C
        except JanusExit:
            pass
        except JanusError as error:
            problem = report(error)
        # The prompt would write over an unfinished line.
        if line.line_is_open:
            print(file=sys.stderr)
        if problem:
            print(problem, file=sys.stderr)


def _evaluate(janus: Interpreter, script: str) -> None:
    if result := janus.eval(script):
        print(abbreviate(result))


def _keys(janus: Interpreter) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if janus.call("info", "complete", buffer.text + "\n") == "1":
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    return keys


def _history() -> History:
    file = os.path.expanduser(HISTORY_FILE)
    try:
        os.close(os.open(file, os.O_RDWR | os.O_CREAT, 0o600))
    except OSError as error:
        log.warning("the history will not be kept: %s", explain(error))
        return InMemoryHistory()
    return FileHistory(file)
