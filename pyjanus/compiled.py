"""numba's compiler, as every kernel uses it. Importing this imports numba."""

from collections.abc import Callable
from typing import Any

import numba


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, with the compiled code kept on disk unless there is nowhere to keep it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the installation nor the home folder can be written to
            return numba.njit(**options)(function)

    return decorate
