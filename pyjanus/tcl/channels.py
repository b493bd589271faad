"""Keeps Tcl's channels in step with Python: one encoding, one order of output, and `puts` in a notebook."""

import codecs
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from pyjanus.errors import JanusError
from pyjanus.files.text import get_encoding

if TYPE_CHECKING:
    from pyjanus.tcl.engine import Engine

_STREAMS = ("stdout", "stderr")
_DIVERT = "::pyjanus::divert"
_standard_names = {"stdin", *_STREAMS}
"""Interpreters share these channels, and while one is diverted Tcl lists it under another name."""


class Channels:
    """The context of every outermost call into Tcl."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._encoding = ""
        self._decoders: dict[str, codecs.IncrementalDecoder] = {}
        engine.define_guarded("::pyjanus::write", self._write)

    def __enter__(self) -> None:
        if self._encoding != get_encoding():
            self._engine.tk.call("::pyjanus::setEncoding", self._tcl_name(get_encoding()))
            self._encoding = get_encoding()
        for name in _STREAMS:
            stream = getattr(sys, name)
            if stream is not None:
                with suppress(ValueError):  # closed
                    stream.flush()
                # Tcl writes to the file descriptor, which a notebook or a test never sees.
                if stream is not getattr(sys, f"__{name}__") and (alias := self._engine.tk.call(_DIVERT, name)):
                    _standard_names.add(alias)
                    self._decoders[name] = codecs.getincrementaldecoder(self._encoding)("replace")

    def __exit__(self, *exception: object) -> None:
        self._engine.tk.call("::pyjanus::release", tuple(self._decoders))
        self._decoders.clear()

    def close_files(self) -> None:
        self._engine.call("list")  # so that the names of a diversion are known
        self._engine.call("::pyjanus::closeChannels", tuple(_standard_names))

    def _write(self, name: str, data: str) -> None:
        # Tcl hands over bytes as the characters 0 to 255.
        getattr(sys, name).write(self._decoders[name].decode(data.encode("latin-1")))

    def _tcl_name(self, encoding: str) -> str:
        def plain(name: str) -> str:
            return re.sub("[-_]", "", name).lower()

        for name in ["utf-8"] if encoding == "utf-8" else self._engine.tk.call("encoding", "names").split():
            if plain(name) == plain(encoding):
                return name
        raise JanusError(f"Tcl has no encoding {encoding}; convert the files to UTF-8, with iconv for example")
