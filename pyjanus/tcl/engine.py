"""One embedded Tcl interpreter, with errors, `exit` and Ctrl-C carried across the boundary in both directions."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyjanus.errors import JanusError, JanusExit, explain, is_fault_of_utterance
from pyjanus.files.lists import split_list
from pyjanus.files.text import ENCODING_HINT, get_encoding
from pyjanus.tcl.channels import Channels
from pyjanus.tcl.interrupts import CtrlC
from pyjanus.tcl.locations import SourceLine, places

TKINTER_HINT = (
    "Tcl scripts need Python's tkinter module. Install it with: apt install python3-tk (Debian, Ubuntu),"
    " dnf install python3-tkinter (Fedora), or brew install python-tk (macOS)"
)
_MORE_WINDOWS_THAN_EXIST = 2**30


class _Failure:
    """Returned by a callback to fail with the message left in Tcl's result.

    tkinter keeps for ever the frames of an exception that leaves a callback. When it cannot turn a result into text
    it reports the same failure, with no frames to keep.
    """

    __str__ = None  # type: ignore[assignment]


_FAILURE = _Failure()


class _Unwinding(BaseException):
    """Carries `exit` through Python code that called back into Tcl."""


class Engine:
    """`call` enters Tcl. A callback that fails returns `fail(error)` instead of raising."""

    def __init__(self) -> None:
        self.tk: Any = _create_tcl()
        self._tcl_error = __import__("tkinter").TclError
        self.exit_status: int | None = None
        """The status that the last outermost call gave to `exit`, if it did."""
        self.depth = 0
        self._thread = threading.get_ident()
        self._has_failed = False
        self._last_failure: tuple[str, str, BaseException] | None = None
        self._ctrl_c = CtrlC(self.tk.interpaddr(), self._unwind)
        for library in ("internal.tcl", "library.tcl"):
            self.tk.eval(tcl_file(library))
        self.channels = Channels(self)
        self.define_guarded("::pyjanus::notice", lambda: None)
        self._first_folder = ""
        self.define_guarded("::pyjanus::leaving", self._note_folder)
        self.tk.call("trace", "add", "execution", "::cd", "enter", "::pyjanus::leaving")

    @property
    def closed(self) -> bool:
        return self.tk is None

    @property
    def on_this_thread(self) -> bool:
        return self._thread == threading.get_ident()

    def call(self, *words: Any) -> str:
        """Run one command at global level. Tuples among the words become lists; nothing is substituted."""
        if self.depth and self.on_this_thread:
            return self._run(words)
        self.check_usable()
        self.exit_status = None
        try:
            with self._ctrl_c, self.channels:
                return self._run(words)
        except _Unwinding:
            if self.exit_status:
                raise JanusExit(f"the script exited with status {self.exit_status}", self.exit_status) from None
            return ""
        finally:
            self._last_failure = None
            if self._has_failed or self._ctrl_c.pressed:
                self._has_failed = False
                self._drop_kept_exception()

    def in_calling_frame(self, script: str) -> str:
        """From a callback, run a script of our own in the frame that called it, which only `eval` can see."""
        try:
            return self.tk.eval(script)
        except self._tcl_error as error:
            raise JanusError(str(error)) from None

    def define(self, name: str, callback: Callable[..., Any]) -> None:
        """Make a Tcl command of a function of words. The function must not raise: see `fail`."""
        self.tk.createcommand(name, callback)

    def define_guarded(self, name: str, function: Callable[..., Any]) -> None:
        """As `define`, for a function that may raise."""

        def callback(*words: str) -> Any:
            try:
                result = function(*words)
                return "" if result is None else result
            except BaseException as error:
                return self.fail(error)

        self.define(name, callback)

    def undefine(self, name: str) -> None:
        with suppress(self._tcl_error):  # a script may have renamed it
            self.tk.deletecommand(name)

    def fail(self, error: BaseException, context: str = "") -> _Failure:
        """Turn an exception in a callback into a Tcl error. Ctrl-C and `exit` unwind past every `catch`."""
        self._drop_kept_exception()
        self._has_failed = True
        if isinstance(error, KeyboardInterrupt):
            self._ctrl_c.pressed = True
        elif isinstance(error, SystemExit):
            self.exit_status = error.code if isinstance(error.code, int) else int(error.code is not None)
        if self._ctrl_c.pressed or self.exit_status is not None:
            self._unwind()
            return _FAILURE
        with suppress(self._tcl_error):  # a Ctrl-C may arrive just now
            message = f"{context}: {explain(error)}" if context else explain(error)
            location = getattr(error, "location", "") or str(self._place("::pyjanus::location") or "")
            self._last_failure = message, location, error
            self.tk.call("format", "%s", message)
        return _FAILURE

    def cause_of(self, message: str) -> BaseException | None:
        """The exception behind one of Tcl's error messages, if it came from a callback."""
        return self._last_failure[2] if self._last_failure and self._last_failure[0] in message else None

    def forget_frames(self) -> None:
        """Those of the last error hold their objects, which would count as the users of other sets' items."""
        error = self._last_failure and self._last_failure[2]
        while error and error.__traceback__:
            error = error.with_traceback(None).__context__

    def places(self, trace: str, script: str = "") -> list[SourceLine]:
        """Where a trace's failing command is, then each call that led to it."""
        return places(trace, lambda proc: self._place("::pyjanus::definition", proc), script)

    def check_usable(self) -> None:
        if self.closed:
            raise JanusError("this interpreter is closed")
        if not self.on_this_thread:
            raise JanusError("an interpreter works only on the thread that made it; make one for each thread")

    def close(self) -> None:
        """Flush and close the script's files, and free the interpreter."""
        if self.closed:
            return
        self.check_usable()
        if self.depth:
            raise JanusError("an interpreter cannot be closed while it runs a script")
        try:
            self.channels.close_files()
        finally:
            # Every command of ours holds the interpreter, whatever name a script has given it.
            self.tk.call("namespace", "delete", "::")
            self.tk = None

    def restore_folder(self) -> None:
        """Go back to the working folder from before the script's first `cd`."""
        folder, self._first_folder = self._first_folder, ""
        if os.path.isdir(folder):
            os.chdir(folder)

    def _note_folder(self, *trace: str) -> None:
        with suppress(FileNotFoundError):
            self._first_folder = self._first_folder or os.getcwd()

    def _run(self, words: tuple[Any, ...]) -> str:
        self.depth += 1
        try:
            return self._ctrl_c.run(self.tk.call, words)
        except self._tcl_error as error:
            message = str(error)
        finally:
            self.depth -= 1
            if not self.depth and (self._ctrl_c.pressed or self._ctrl_c.cancelled):
                self._recover()
        if self._ctrl_c.pressed or self._ctrl_c.cancelled:
            raise KeyboardInterrupt
        if self.exit_status is not None:
            raise _Unwinding
        raise self._translate(message)

    def _unwind(self) -> None:
        with suppress(self._tcl_error):  # the cancellation stops this very command
            self.tk.call("interp", "cancel", "-unwind")

    def _drop_kept_exception(self) -> None:
        """tkinter keeps a callback's failure for the next main loop to raise, even if that is the host's own."""
        with suppress(TypeError, KeyboardInterrupt):
            self.tk.mainloop(_MORE_WINDOWS_THAN_EXIST)

    def _place(self, *words: str) -> SourceLine | None:
        found = self.tk.splitlist(self.tk.call("::pyjanus::own", *words))
        return SourceLine(found[0], int(found[1])) if found else None

    def _recover(self) -> None:
        """A cancellation that came too late to stop the script would stop the next one."""
        for _ in range(2):
            with suppress(self._tcl_error):
                self.tk.call("list")

    def _translate(self, message: str) -> JanusError:
        # Tcl 9 stops at bytes that are not text, where 8.6 takes them for Latin-1.
        if self.tk.call("::pyjanus::isEncodingError") == "1" and ENCODING_HINT not in message:
            message += f"; if the text is not {get_encoding().upper()}, {ENCODING_HINT}"
        error = JanusError(message)
        error.trace = self.tk.globalgetvar("errorInfo") if self.tk.call("info", "exists", "::errorInfo") == "1" else ""
        if self._last_failure and self._last_failure[0] in message:
            _, error.location, error.__cause__ = self._last_failure
            error.of_utterance = is_fault_of_utterance(error.__cause__)
        found = [str(place) for place in self.places(error.trace)]
        error.location = error.location or (found[0] if found else "")
        error.callers = tuple(found[1:])
        return error

    def split(self, text: str) -> tuple[str, ...]:
        """Tcl's own parser is the fastest. No local may hold it: a traceback would free Tcl on some other thread."""
        return self.tk.splitlist(text)

    def call_list(self, *words: Any) -> list[str]:
        return split_list(self.call(*words))


def tcl_file(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _create_tcl() -> Any:
    try:
        import tkinter
    except ImportError as error:
        raise JanusError(TKINTER_HINT) from error

    class Tcl(tkinter.Tk):
        def readprofile(self, baseName: str, className: str) -> None:
            """Run none of the user's ~/.Tk.py and similar files."""

    tcl = Tcl(baseName="pyjanus", useTk=False).tk
    tcl.wantobjects(0)
    return tcl
