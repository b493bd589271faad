"""numba's compiler, as every kernel uses it. Importing this starts numba."""

import gc
from collections.abc import Callable
from typing import Any

from pyjanus.objects.sets import collector_paused


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, with the compiled code kept on disk unless there is nowhere to keep it."""
    import numba

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the installation nor the home folder can be written to
            return numba.njit(**options)(function)

    return decorate


def _nothing() -> None:
    pass


# numba's first call makes 135,000 objects that last. Looking for garbage among them, once in each generation, would
# make its start half as long again. Freezing and unfreezing takes them straight to the oldest generation.
with collector_paused():
    njit()(_nothing)()
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
