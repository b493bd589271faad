"""A progress bar for long work: shown on a terminal, absent from a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

QUIET_SECONDS = 1.0

_showing = False


def is_showing() -> bool:
    return _showing


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. The bar appears once the work has lasted a second."""
    global _showing
    if _showing or not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    started = time.monotonic()
    done = 0.0
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)
        elif time.monotonic() - started > QUIET_SECONDS:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
            bar.add_task(escape(description), total=total, completed=done)
            stack.enter_context(bar)

    _showing = True
    try:
        with ExitStack() as stack:
            yield advance
    finally:
        _showing = False
