"""A piece of Tcl that an object calls like a function: a FeatureSet's description, for one."""

import os
import re
import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from pyjanus import catalogue
from pyjanus.errors import JanusError
from pyjanus.files.lists import parse_record
from pyjanus.files.text import read_text
from pyjanus.objects.marks import Body
from pyjanus.objects.status_line import count_utterance
from pyjanus.parallel.body import Host, Hosted

if TYPE_CHECKING:
    from pyjanus.tcl.registry import Registry


class Script(Hosted):
    """Pickles as its text. Whichever interpreter receives it makes the proc again."""

    def __init__(self, text: str, body: Body, file: str = "", distrust: str = "") -> None:
        """With `distrust`, it runs in a restricted interpreter, and that text says how to lift the restriction."""
        self.text, self.body, self.file, self.distrust = text, body, file, distrust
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
        return Script, (self.text, self.body, self.file, self.distrust)

    def __repr__(self) -> str:
        return f"<Tcl script {self.file or repr(self.text.strip()[:40])}>"

    def __call__(self, owner: Any, record: Mapping[str, Any]) -> dict[str, str]:
        if not self.body.collects:
            count_utterance()
        if self.distrust:
            result = self._run_restricted(owner, record, self.distrust, repeatably=False)
        else:
            with self._registry_for(owner) as registry:
                name = registry.name_of(owner)
                proc = self.body.prefix + name
                if registry.scripts.get(proc) is not self:
                    self._make_proc(owner, registry)
                try:
                    result = registry.engine.call(proc, name, _entries(record))
                except JanusError as error:
                    self._locate(error, proc)
                    raise
        return parse_record(result) if self.body.collects else {}

    def run_repeatably(self, owner: Any, record: dict[str, Any], remedy: str) -> None:
        count_utterance()
        self._run_restricted(owner, record, remedy, repeatably=True)

    def hidden_change(self) -> str:
        """What a script has changed that the text depends on, and that a restricted interpreter would not see."""
        if (home := self._usable_home()) is None:
            return ""
        for proc, script in home.scripts.items():
            if script is self and (
                changed := home.engine.call("::pyjanus::redefined", proc, self._definition(proc)[3])
            ):
                return f"{changed} has been defined again"
        changed_types = [cls.__name__ for cls in home.defaults if cls.__name__ in catalogue.VALUE_TYPES]
        return f"the defaults of {changed_types[0]} have been changed" if changed_types else ""

    def add_host(self, hosts: dict[object, Host]) -> None:
        from pyjanus.tcl.copy import InterpreterCopy
        from pyjanus.tcl.interpreter import open_interpreters

        for janus in open_interpreters():
            if janus.registry is self._usable_home() and janus.registry not in hosts:
                hosts[janus.registry] = InterpreterCopy.for_descriptions(janus)

    def define(self, owner: Any, registry: "Registry") -> None:
        """Make the proc in the interpreter that gave the text, where it then runs."""
        self._make_proc(owner, registry)
        self.settle(registry)

    def settle(self, registry: "Registry") -> None:
        self._home = weakref.ref(registry)

    def _usable_home(self) -> "Registry | None":
        home = self._home() if self._home else None
        return home if home is not None and not home.engine.closed and home.engine.on_this_thread else None

    def _make_proc(self, owner: Any, registry: "Registry") -> None:
        if registry.engine.call("info", "complete", self.text) != "1":
            raise JanusError(f"{self.file or 'the script'} is incomplete: a brace, bracket or quote is never closed")
        proc = self.body.prefix + registry.name_of(owner)
        registry.engine.call("::pyjanus::own", *self._definition(proc))
        registry.scripts[proc] = self

    def _definition(self, proc: str) -> tuple[Any, ...]:
        body = self.body
        # All on the text's first line, so that Tcl's line numbers are the file's.
        # A parallel loop observes "array set", which makes it slow.
        element = f"{body.array}([lindex $pyjanusEntry 0])"
        text = f"foreach pyjanusEntry ${body.entries} {{set {element} [lindex $pyjanusEntry 1]}}; "
        text += f"if {{![llength ${body.entries}]}} {{array set {body.array} {{}}}}; "
        if body.collects:
            # An early return must still give what has been collected.
            text += f"set {body.collects} {{}}; try {{{self.text}\n}} on return {{}} {{}}; set {body.collects}"
        else:
            text += self.text
        return "proc", proc, (body.owner, body.entries), text

    def _registry_for(self, owner: Any) -> AbstractContextManager["Registry"]:
        if (home := self._usable_home()) is not None:
            return nullcontext(home)
        from pyjanus.tcl.spares import registry_for

        return registry_for(owner)

    def _run_restricted(self, owner: Any, record: Mapping[str, Any], remedy: str, *, repeatably: bool) -> str:
        from pyjanus.tcl.spares import sandbox

        try:
            return sandbox().run(owner, self._definition(self.body.prefix), _entries(record), remedy, repeatably)
        except JanusError as error:
            self._locate(error, self.body.prefix)
            raise

    def _locate(self, error: JanusError, proc: str) -> None:
        word = self.text.strip()
        if str(error).startswith(f'invalid command name "{word}"') and ("/" in word or os.path.isfile(word)):
            error.args = (f'"{word}" was given as the script itself; to read that file, write @{word}',)
        elif self.file and (line := re.search(rf'\(procedure "{re.escape(proc)}" line (\d+)\)', error.trace)):
            error.args = (f"{self.file}:{line[1]}: {error}",)


def _entries(record: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple(zip(record, map(str, record.values()), strict=True))
