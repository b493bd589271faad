"""The global variables and the procs that a Tcl description names: its result depends on them as on its own text."""

import functools
import re
from collections.abc import Callable
from typing import Any

from pyjanus.objects.marks import Body

_DECLARED = re.compile(r"\b(?:global|variable|upvar)[ \t]+([^;\n\]}]+)")
_QUALIFIED = re.compile(r"\w*(?:::\w+)+(?:\(\w+\))?")
_COMMAND = re.compile(r"(?:^|[\[;{])[ \t]*([A-Za-z_:][\w:.-]*)", re.MULTILINE)
_BODY = Body("featureStoreProbe", "fes", "arg", "questions", collects="answers")
_PROBE = """
foreach question $questions {
    lassign $question key name
    if {[string match proc:* $key]} {
        if {![llength [info procs $name]]} continue
        set parameters [lmap each [info args $name] { info default $name $each value; list $each $value }]
        lappend answers [list $key "# [list $parameters]\\n[info body $name]"]
    } elseif {[array exists $name]} {
        lappend answers [list $key [lsort -stride 2 [array get $name]]]
    } elseif {[info exists $name]} {
        lappend answers [list $key [set $name]]
    }
}"""


def is_script(step: Any) -> bool:
    return isinstance(getattr(step, "body", None), Body)


class ScriptState:
    """Asks the interpreter that runs an owner's scripts."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self._probe: Callable[[Any, dict[str, str]], dict[str, str]] | None = None
        self.not_procs: set[str] = set()
        """Words that need no asking again. Most descriptions name only built-in commands, and so cost nothing."""

    def of(self, script: Any) -> list[tuple[str, str]]:
        state, texts, asked = [("text", script.text)], [(script.text, "")], set(self.not_procs)
        while questions := {key: key.partition(":")[2] for each in texts for key in _named(*each) if key not in asked}:
            self._probe = self._probe or type(script)(_PROBE, _BODY)
            answers = self._probe(self._owner, questions)
            asked.update(questions)
            self.not_procs.update(key for key in questions if key.startswith("proc:") and key not in answers)
            state += answers.items()
            texts = [(text, key[5:].rpartition("::")[0]) for key, text in answers.items() if key.startswith("proc:")]
        return state


@functools.lru_cache(maxsize=256)
def _named(text: str, namespace: str) -> list[str]:
    """What the names in a text may stand for, when it runs in a namespace; the global one is ""."""
    variables = [name for names in _DECLARED.findall(text) for name in re.findall(r"[\w:]+", names)]
    found = {"variable": variables + _QUALIFIED.findall(text), "proc": _COMMAND.findall(text)}
    homes = {"", namespace}
    return sorted({f"{kind}:{home}::{name.lstrip(':')}" for kind in found for name in found[kind] for home in homes})
