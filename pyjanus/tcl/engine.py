"""One embedded Tcl interpreter, with errors, `exit` and Ctrl-C carried across the boundary in both directions."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyjanus.objects.errors import JanusError, JanusExit, explain
from pyjanus.objects.lists import split_list
from pyjanus.tcl.channels import Channels
from pyjanus.tcl.interrupts import CtrlC

TKINTER_HINT = (
    "Tcl scripts need Python's tkinter module. Install it with: apt install python3-tk (Debian, Ubuntu),"
    " dnf install python3-tkinter (Fedora), or brew install python-tk (macOS)"
)
_FILE_LINE = re.compile(r'^    \(file "(.*)" line (\d+)\)$', re.MULTILINE)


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
        self._commands: set[str] = set()
        self._last_failure: tuple[str, str, BaseException] | None = None
        self._ctrl_c = CtrlC(self.tk.interpaddr())
        for library in ("internal.tcl", "library.tcl"):
            self.tk.eval((Path(__file__).parent / library).read_text(encoding="utf-8"))
        self.channels = Channels(self)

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

    def define(self, name: str, callback: Callable[..., Any]) -> None:
        """Make a Tcl command of a function of words. The function must not raise: see `fail`."""
        self.tk.createcommand(name, callback)
        self._commands.add(name)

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
        self._commands.discard(name)
        with suppress(self._tcl_error):  # a script may have renamed it
            self.tk.deletecommand(name)

    def fail(self, error: BaseException, context: str = "") -> _Failure:
        """Turn an exception in a callback into a Tcl error. Ctrl-C and `exit` unwind past every `catch`."""
        with suppress(self._tcl_error):  # Tcl refuses all work while it unwinds
            if isinstance(error, KeyboardInterrupt):
                self._ctrl_c.pressed = True
            elif isinstance(error, SystemExit):
                self.exit_status = error.code if isinstance(error.code, int) else int(error.code is not None)
            if self._ctrl_c.pressed or self.exit_status is not None:
                self.tk.call("interp", "cancel", "-unwind")
            else:
                message = f"{context}: {explain(error)}" if context else explain(error)
                location = getattr(error, "location", "") or self.tk.call("::pyjanus::location")
                self._last_failure = message, location, error
                self.tk.call("format", "%s", message)
        return _FAILURE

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
            self.call("::pyjanus::closeChannels")
        finally:
            for name in list(self._commands):
                self.undefine(name)
            self.tk = None

    def _run(self, words: tuple[Any, ...]) -> str:
        self.depth += 1
        try:
            return self._ctrl_c.run(self.tk.call, words)
        except self._tcl_error as error:
            message = str(error)
        finally:
            self.depth -= 1
            if self._ctrl_c.pressed and not self.depth:
                self._recover()
        if self._ctrl_c.pressed:
            raise KeyboardInterrupt
        if self.exit_status is not None:
            raise _Unwinding
        raise self._translate(message)

    def _recover(self) -> None:
        """A cancellation that came too late to stop the script would stop the next one."""
        self._ctrl_c.settle()
        for _ in range(2):
            with suppress(self._tcl_error):
                self.tk.call("list")

    def _translate(self, message: str) -> JanusError:
        error = JanusError(message)
        error.trace = self.tk.globalgetvar("errorInfo") if self.tk.call("info", "exists", "::errorInfo") == "1" else ""
        if self._last_failure and self._last_failure[0] in message:
            _, error.location, error.__cause__ = self._last_failure
        if not error.location and (match := _FILE_LINE.search(error.trace)):
            error.location = f"{match[1]}:{match[2]}"
        return error

    def call_list(self, *words: Any) -> list[str]:
        return split_list(self.call(*words))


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
