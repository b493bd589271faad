"""A piece of Tcl that an object calls like a function: a FeatureSet's description, for one."""

import os
import re
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pyjanus.errors import JanusError
from pyjanus.files.lists import parse_record
from pyjanus.files.text import read_text
from pyjanus.objects.marks import Body
from pyjanus.objects.status_line import count_utterance

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry


class Script:
    """Pickles as its text. Whichever interpreter receives it makes the proc again."""

    def __init__(self, text: str, body: Body, file: str = "") -> None:
        self.text, self.body, self.file = text, body, file
        self._home: weakref.ref[Registry] | None = None

    @classmethod
    def from_word(cls, word: str, body: Body) -> "Script":
        if not word.startswith("@"):
            return cls(word, body)
        text = read_text(os.path.expanduser(word[1:]))
        if not text.strip() and not body.collects:
            raise JanusError(f"{word[1:]}: the file is empty")
        return cls(text, body, word[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return Script, (self.text, self.body, self.file)

    def __repr__(self) -> str:
        return f"<Tcl script {self.file or repr(self.text.strip()[:40])}>"

    def __call__(self, owner: Any, record: Mapping[str, Any]) -> dict[str, str]:
        registry = self._home() if self._home else None
        if registry is None or registry.engine.closed:
            from pyjanus.tcl.interpreter import interpreter_for

            registry = interpreter_for(owner).registry
        name = registry.name_of(owner)
        proc = self.body.prefix + name
        if registry.scripts.get(proc) is not self:
            self.define(owner, registry)
        if not self.body.collects:
            count_utterance()
        try:
            result = registry.engine.call(proc, name, tuple(zip(record, map(str, record.values()), strict=True)))
        except JanusError as error:
            raise self._located(error, proc) from error.__cause__
        return parse_record(result) if self.body.collects else {}

    def define(self, owner: Any, registry: "Registry") -> None:
        body = self.body
        if registry.engine.call("info", "complete", self.text) != "1":
            raise JanusError(f"{self.file or 'the script'} is incomplete: a brace, bracket or quote is never closed")
        # All on the text's first line, so that Tcl's line numbers are the file's.
        text = f"array set {body.array} [concat {{*}}${body.entries}]; "
        if body.collects:
            # An early return must still give what has been collected.
            text += f"set {body.collects} {{}}; try {{{self.text}\n}} on return {{}} {{}}; set {body.collects}"
        else:
            text += self.text
        proc = body.prefix + registry.name_of(owner)
        registry.engine.call("proc", proc, (body.owner, body.entries), text)
        registry.scripts[proc] = self
        self._home = weakref.ref(registry)

    def _located(self, error: JanusError, proc: str) -> JanusError:
        word = self.text.strip()
        if str(error).startswith(f'invalid command name "{word}"') and ("/" in word or os.path.isfile(word)):
            error.args = (f'"{word}" was given as the script itself; to read that file, write @{word}',)
        elif self.file and (line := re.search(rf'\(procedure "{re.escape(proc)}" line (\d+)\)', error.trace)):
            error.args = (f"{self.file}:{line[1]}: {error}",)
        return error
