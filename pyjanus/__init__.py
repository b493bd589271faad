"""pyjanus: the Janus speech toolkit's object system, for Tcl and for Python.

Train an LDA on labelled vectors, then use its transform from a Janus script:

>>> import numpy as np
>>> import pyjanus
>>> labels = np.arange(300) % 3
>>> vectors = np.random.default_rng(0).normal(size=(300, 8)) + labels[:, None]
>>> lda = pyjanus.LDA().fit(vectors, labels)
>>> lda.project(vectors, 2).shape
(300, 2)
>>> with pyjanus.Interpreter() as janus:
...     janus["lda"] = lda
...     janus.eval("lda.transform configure -m")
'8'

Every Janus type is a class here, with its methods in snake_case and its flags as keyword arguments. Start from System
to align and transcribe audio, FeatureSet for features, PLDA and Scores for speaker verification, and
pyjanus.estimators for scikit-learn. The manual's page on Python is docs/python.md.
"""

from typing import Any

from pyjanus import catalogue

__version__ = "0.2.0"

# Names are imported on first use. Type checkers read them from __init__.pyi, which docs/generate.py writes.
_EXPORTS = catalogue.TYPES | catalogue.PYTHON_ONLY
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'pyjanus' has no attribute {name!r}")
    return catalogue.load(name, _EXPORTS[name])


def __dir__() -> list[str]:
    return __all__
