"""Ctrl-C for Tcl. Python's handlers never run while Tcl loops on its own, so a thread cancels the evaluation."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

_TCL_CANCEL_UNWIND = 0x100000


class CtrlC:
    """A context in which Ctrl-C unwinds the running script, and which then raises KeyboardInterrupt."""

    _lock = threading.Lock()
    _watched: "list[CtrlC]" = []
    _wakeup_pipe = -1
    _their_wakeup = -1

    def __init__(self, interpreter_address: int) -> None:
        self.pressed = False
        self._address = interpreter_address
        self._in_tcl = 0
        self._installed = False
        self._cancelled = threading.Event()
        self._signalled = False

    def __enter__(self) -> None:
        self.pressed = self._signalled = False
        if threading.current_thread() is not threading.main_thread():
            return
        self._cancelled.clear()
        # A host that has its own idea of Ctrl-C keeps it.
        self._installed = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if self._installed:
            CtrlC._start_watcher()
            signal.signal(signal.SIGINT, self._handle)
            CtrlC._their_wakeup = signal.set_wakeup_fd(CtrlC._wakeup_pipe)
        if self._installed or self._watched:
            self._watched.append(self)

    def __exit__(self, *exception: object) -> None:
        self._unwatch()
        if self._installed:
            self._installed = False
            signal.set_wakeup_fd(CtrlC._their_wakeup)
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.pressed:
            raise KeyboardInterrupt from None

    def run(self, call: Callable[[Any], str], words: Any) -> str:
        self._in_tcl += 1
        try:
            return call(words)
        finally:
            self._in_tcl -= 1

    def settle(self) -> None:
        """Return once no cancellation can still arrive."""
        if self._signalled:
            self._cancelled.wait(1.0)
        self._unwatch()

    def _unwatch(self) -> None:
        with self._lock:
            if self in self._watched:
                self._watched.remove(self)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        for watched in self._watched:
            watched.pressed = watched._signalled = True
        # Only a callback's work is broken off; our own bookkeeping around a call runs to its end.
        if self._in_tcl and frame is not None and frame.f_code is not CtrlC.run.__code__:
            raise KeyboardInterrupt

    @classmethod
    def _start_watcher(cls) -> None:
        if cls._wakeup_pipe < 0:
            reader, cls._wakeup_pipe = os.pipe()
            os.set_blocking(cls._wakeup_pipe, False)
            threading.Thread(target=cls._watch, args=(reader,), name="pyjanus Ctrl-C", daemon=True).start()

    @classmethod
    def _watch(cls, reader: int) -> None:
        while numbers := os.read(reader, 64):
            if cls._their_wakeup >= 0:
                with suppress(OSError):
                    os.write(cls._their_wakeup, numbers)
            if signal.SIGINT in numbers:
                with cls._lock:
                    for watched in cls._watched:
                        watched._cancel()

    def _cancel(self) -> None:
        import _tkinter
        import ctypes

        # A Python that links Tcl statically may hide the symbol; the script then stops at its next object command.
        with suppress(AttributeError):
            tcl = ctypes.CDLL(getattr(_tkinter, "__file__", None))
            tcl.Tcl_CancelEval(ctypes.c_void_p(self._address), None, None, _TCL_CANCEL_UNWIND)
        self._cancelled.set()
