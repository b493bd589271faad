"""A sign of life from a script's own loop over utterances: one line on the terminal, erased before other output."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from pyjanus.objects import progress

REDRAW_SECONDS = 0.2


class StatusLine:
    def __init__(self, terminal: TextIO) -> None:
        self.line_is_open = False
        """The last output did not end in a newline."""
        self._terminal = terminal
        self._started = time.monotonic()
        self._due = self._started + progress.QUIET_SECONDS
        self._count = self._width = 0

    def count_utterance(self) -> None:
        self._count += 1
        now = time.monotonic()
        if now >= self._due and not self.line_is_open and not progress.is_showing() and self._in_foreground():
            self._due = now + REDRAW_SECONDS
            self._draw(f"utterance {self._count:,} after {now - self._started:.0f} s")

    def erase(self) -> None:
        if self._width:
            self._draw("")

    def _draw(self, text: str) -> None:
        padded, self._width = text.ljust(self._width), len(text)
        self._terminal.write(f"\r{padded}\r")
        self._terminal.flush()

    def _in_foreground(self) -> bool:
        if not hasattr(os, "tcgetpgrp"):  # Windows has no background jobs
            return True
        with suppress(OSError):
            return os.tcgetpgrp(self._terminal.fileno()) == os.getpgrp()
        return False


class _SharedStream:
    """A standard stream that writes to the status line's terminal."""

    def __init__(self, stream: TextIO, line: StatusLine) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        if text:
            self._line.erase()
            self._stream.write(text)
            self._stream.flush()
            if not progress.is_showing():
                self._line.line_is_open = not text.endswith("\n")
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_current: StatusLine | None = None


def count_utterance() -> None:
    if _current:
        _current.count_utterance()


@contextmanager
def status_line() -> Iterator[StatusLine]:
    """Count utterances on the terminal while the block runs, if nothing can write there unseen."""
    global _current
    line = StatusLine(sys.stderr)
    # What goes into a pipe may come out on the same terminal, as with `| tee log`.
    if not (sys.stderr and sys.stdout and sys.stderr.isatty() and (sys.stdout.isatty() or sys.stdout.seekable())):
        yield line
        return
    with ExitStack() as stack:
        errors: Any = _SharedStream(sys.stderr, line)
        output: Any = _SharedStream(sys.stdout, line) if sys.stdout.isatty() else sys.stdout
        stack.enter_context(redirect_stderr(errors))
        stack.enter_context(redirect_stdout(output))
        _current = line
        try:
            yield line
        finally:
            _current = None
            line.erase()
