"""Opens the pickles of release 0.1.0. No other module knows how its objects were laid out."""

import pickle
from typing import Any

from pyjanus.files import FilePath
from pyjanus.files.compression import open_binary

MOVED = {
    "objects.errors": "errors",
    "corpus.dbase": "dbase.dbase",
    "corpus.records": "dbase.records",
    "decoder.ngrams": "language.ngrams",
    "alignment.items": "acoustic.items",
    "training.system": "system.system",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("pyjanus."):
            old = module.removeprefix("pyjanus.")
            module = "pyjanus." + MOVED.get(old, old)
        return super().find_class(module, name)


def load_pickle(file: FilePath) -> Any:
    """Load a pickle that this or an earlier release wrote. Like any pickle it can run code, so it must be your own."""
    with open_binary(file) as stream:
        return _Unpickler(stream).load()
