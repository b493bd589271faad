"""Ctrl-C for Tcl. Python's handlers never run while Tcl loops on its own, so a thread cancels the evaluation."""

import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

_TCL_CANCEL_UNWIND = 0x100000
_RETRY_SECONDS = 0.001
_PATIENCE_SECONDS = 0.1


class CtrlC:
    """A context in which Ctrl-C unwinds the running script, and which then raises KeyboardInterrupt."""

    _lock = threading.Lock()
    _active: "list[CtrlC]" = []
    """Several, when one interpreter's script calls into another."""
    _reader: socket.socket
    _writer: socket.socket | None = None
    _their_wakeup = _their_input = -1

    def __init__(self, interpreter_address: int, unwind: Callable[[], None]) -> None:
        """`unwind` cancels the script from inside one of its callbacks."""
        self.pressed = False
        self.cancelled = False
        self._address = interpreter_address
        self._unwind = unwind
        self._in_tcl = 0
        self._installed = False

    def __enter__(self) -> None:
        self.pressed = self.cancelled = False
        if threading.current_thread() is not threading.main_thread():
            return
        # A host that has its own idea of Ctrl-C keeps it.
        self._installed = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if self._installed:
            wakeup = CtrlC._start_watcher()
            signal.signal(signal.SIGINT, self._handle)
            CtrlC._their_wakeup = signal.set_wakeup_fd(wakeup)
        if self._installed or self._active:
            self._active.append(self)

    def __exit__(self, *exception: object) -> None:
        if self in self._active:
            self._active.remove(self)
        if self._installed:
            self._installed = False
            signal.set_wakeup_fd(CtrlC._their_wakeup)
            if self.pressed:
                with self._lock:
                    self._take_signals()  # or the watcher, if it is late, would cancel the next script
            if CtrlC._their_input >= 0:
                os.dup2(CtrlC._their_input, 0)
                os.close(CtrlC._their_input)
                CtrlC._their_input = -1
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.pressed:
            raise KeyboardInterrupt from None

    def run(self, call: Callable[[Any], str], words: Any) -> str:
        """Enter Tcl. Once the outermost entry has returned, no further cancellation can arrive."""
        self._in_tcl += 1
        try:
            if self.pressed:
                raise KeyboardInterrupt
            return call(words)
        finally:
            # A traceback must not keep the interpreter: Tcl aborts if another thread's collector frees it.
            del call
            with self._lock:
                self._in_tcl -= 1

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.pressed = True
        for active in self._active:
            active.pressed = True
        # Only a callback's work is broken off; our own bookkeeping around a call runs to its end.
        if self._active and self._active[-1]._in_tcl and frame and frame.f_code is not CtrlC.run.__code__:
            self._active[-1]._unwind()
            raise KeyboardInterrupt

    @classmethod
    def _start_watcher(cls) -> int:
        """Returns the descriptor that wakes it: a socket's, since Windows takes no other."""
        if cls._writer is None:
            cls._reader, cls._writer = socket.socketpair()
            cls._reader.setblocking(False)
            cls._writer.setblocking(False)
            threading.Thread(target=cls._watch, name="pyjanus Ctrl-C", daemon=True).start()
        return cls._writer.fileno()

    @classmethod
    def _watch(cls) -> None:
        selector = selectors.DefaultSelector()
        selector.register(cls._reader, selectors.EVENT_READ)
        last_signal = 0.0
        while True:
            # Until the script has stopped: Tcl forgets a cancellation that arrives during an execution trace.
            if selector.select(_RETRY_SECONDS if any(each.cancelled for each in cls._active) else None):
                last_signal = time.monotonic()
            cancel = _canceller()
            with cls._lock:
                is_new = signal.SIGINT in cls._take_signals()
                for active in [each for each in cls._active if each._in_tcl and (is_new or each.cancelled)]:
                    active.cancelled = True
                    cancel(active._address)
                if time.monotonic() - last_signal > _PATIENCE_SECONDS and hasattr(signal, "pthread_kill"):
                    with suppress(OSError):
                        cls._end_input()

    @classmethod
    def _end_input(cls) -> None:
        """Tcl takes up a read again after a signal, so `gets stdin` is shown the end of a file for the moment."""
        if cls._their_input < 0 and any(each.cancelled and each._in_tcl and not each.pressed for each in cls._active):
            cls._their_input = os.dup(0)
            with open(os.devnull) as nothing:
                os.dup2(nothing.fileno(), 0)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    @classmethod
    def _take_signals(cls) -> bytes:
        """The numbers of the signals that have arrived. The host's event loop hears of them too."""
        numbers = b""
        with suppress(OSError):
            numbers = cls._reader.recv(4096)
            if cls._their_wakeup >= 0:
                os.write(cls._their_wakeup, numbers)
        return numbers


def _canceller() -> Callable[[int], object]:
    import _tkinter
    import ctypes

    # A Python that links Tcl statically may hide the symbol; the script then stops at its next object command.
    cancel = getattr(ctypes.CDLL(getattr(_tkinter, "__file__", None)), "Tcl_CancelEval", None)
    return lambda address: cancel and cancel(ctypes.c_void_p(address), None, None, _TCL_CANCEL_UNWIND)
