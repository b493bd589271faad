"""pyjanus: the Janus speech toolkit's object system, for Tcl and for Python.

Names are imported on first use. Type checkers read them from __init__.pyi, which docs/generate.py writes.
"""

from typing import Any

from pyjanus import catalogue

__version__ = "0.2.0"

_EXPORTS = catalogue.TYPES | catalogue.PYTHON_ONLY
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'pyjanus' has no attribute {name!r}")
    return catalogue.load(name, _EXPORTS[name])


def __dir__() -> list[str]:
    return __all__
