"""The restricted interpreter, in which a description sees only its record, its set, matrices and files to read."""

import os
from itertools import chain
from typing import Any

from pyjanus import catalogue
from pyjanus.errors import JanusError, quoted
from pyjanus.files import watch
from pyjanus.files.lists import join_list, parse_record
from pyjanus.files.text import read_text
from pyjanus.objects.base import declared
from pyjanus.tcl.binder import BINDINGS
from pyjanus.tcl.conversion import to_tcl
from pyjanus.tcl.engine import tcl_file
from pyjanus.tcl.interpreter import Interpreter

OWNER = "fs"
_NAME_OPERATIONS = ("join", "split", "tail", "dirname", "rootname", "extension")


class Sandbox(Interpreter):
    """The parent of such interpreters. It holds their objects, and does for them what is allowed."""

    def __init__(self) -> None:
        super().__init__()
        self.eval(tcl_file("sandbox.tcl"))
        self.engine.define("::pyjanus::sandbox::outside", self._outside)
        self._repeatably, self._remedy = False, ""
        self._refusal: JanusError | None = None

    def run(self, owner: Any, definition: tuple[Any, ...], entries: Any, remedy: str, repeatably: bool) -> str:
        """Define a proc and call it. `repeatably` also refuses clocks, random numbers, globals and users' methods."""
        self._repeatably, self._remedy, self._refusal = repeatably, remedy, None
        own_name = owner.name
        try:
            for name in {OWNER, own_name} - {""}:
                self.registry.add(name, owner)
            with watch.listening(self._refuse_write):
                call = definition[1], OWNER, entries
                result = self.engine.call("::pyjanus::sandbox::run", int(repeatably), definition, call)
        except JanusError as error:
            if not error.of_utterance and remedy not in str(error):  # such as a variable or a matrix from elsewhere
                error.args = (f"{error}; if the description needs more than its record and its set, {remedy}",)
            raise
        finally:
            for name in list(self):
                self.registry.remove(name)
            self.registry.defaults.clear()
            owner.name = own_name
        if self._refusal:  # the description caught it
            raise self._refusal
        return result

    def _outside(self, word: str, *words: str) -> Any:
        try:
            if self.registry.is_path(word):
                return to_tcl(self._call_method(word, words), self.registry)
            if word == "source" and len(words) == 1:
                return self.engine.tk.call("::pyjanus::sandbox::include", read_text(words[0]))
            if word == "makeArray" and len(words) == 2:
                pairs = chain(*parse_record(words[1]).items())
                lines = ["array", "unset", words[0], "*"], ["array", "set", words[0], join_list(pairs)]
                return self.engine.tk.call("::pyjanus::sandbox::include", "\n".join(map(join_list, lines)))
            if word == "file" and len(words) == 2 and words[0] == "exists":
                watch.note_use(words[1], "look for")
                return int(os.path.exists(words[1]))
            if word in (*catalogue.VALUE_TYPES, "puts") or (word == "file" and words and words[0] in _NAME_OPERATIONS):
                return self.engine.call(word, *words)
            raise self._refuse(word.removeprefix("::tcl::").replace("::", " ") if word.startswith("::tcl::") else word)
        except BaseException as error:
            return self.engine.fail(error, f"{word} {words[0]}" if words and self.registry.is_path(word) else "")

    def _call_method(self, path: str, words: tuple[str, ...]) -> Any:
        target = self.registry.resolve(path)
        binding = BINDINGS[type(target)]
        if words and words[0] != "-help" and (attribute := binding.methods[method := binding.method_name(words[0])]):
            refused = declared(type(target), "not_for_descriptions")
            refused += getattr(target, "user_methods", ()) if self._repeatably else ()
            if attribute in refused or any(each.converter.is_script for each in binding.signature(method).parameters):
                raise self._refuse(method)
        return self.registry.parse_and_call(path, target, words)

    def _refuse_write(self, file: str, use: watch.Use) -> None:
        if use in ("replace", "change"):
            raise JanusError(
                f"{file} cannot be written: the description runs in a restricted interpreter; {self._remedy}"
            )

    def _refuse(self, what: str) -> JanusError:
        self._refusal = JanusError(
            f"the description uses {quoted(what)}, which its restricted interpreter lacks; {self._remedy}"
        )
        return self._refusal
