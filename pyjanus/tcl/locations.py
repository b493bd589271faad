"""From Tcl's stack trace to files and lines.

Tcl counts lines from the start of each proc or loop body, and without continuation lines. So its numbers give the
earliest line that a command can be on, and the command's text gives the rest.
"""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_LEVEL = re.compile(r'^    (?:while executing|invoked from within)\n"', re.MULTILINE)
_CONTEXT = re.compile(r'"\n    \((?:(file|procedure) "(.*)"|.*) line (\d+)\)$', re.MULTILINE)


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        try:
            return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"
        except OSError:  # the working folder is gone
            return f"{self.file}:{self.line}"


def places(trace: str, definition: Callable[[str], SourceLine | None], script: str = "") -> list[SourceLine]:
    """Where the failing command is, then each call that led to it.

    `definition` tells where a proc's body starts. `script` is the text that was evaluated; its file is "".
    """
    lines_of = functools.cache(lambda file: _read(file) if file else script.split("\n"))
    found: list[SourceLine] = []
    body = SourceLine("", 1) if script else None
    # A script's outermost level is the `eval` that ran it.
    for level in reversed(_LEVEL.split(trace)[1 : -1 if script else None]):
        context = _CONTEXT.search(level)
        kind, name, line = context.groups() if context else (None, "", "1")
        command = level[: context.start()] if context else level.rstrip('"\n')
        if kind == "file":
            place: SourceLine | None = SourceLine(name, int(line))
        elif start := definition(name) if kind else body:
            place = _search(command, SourceLine(start.file, start.line + int(line) - 1), lines_of(start.file))
        else:
            continue
        if place:
            found[: 0 if kind else 1] = [place]
        # A command of one line, such as `eval $script`, holds no body in which to look further.
        body = place if "\n" in command or command.endswith("...") else None
    return found


def _search(command: str, earliest: SourceLine, lines: list[str]) -> SourceLine | None:
    if not lines:
        return earliest
    # A continuation line has become a blank.
    start = re.split(r"\n|\s\s|\.\.\.$", command)[0].strip()
    for candidate in (start, start.partition(" ")[0]):
        for number in range(earliest.line, len(lines) + 1):
            if candidate in lines[number - 1]:
                return SourceLine(earliest.file, number)
    return None


def _read(file: str) -> list[str]:
    try:
        return Path(file).read_text("utf-8", "replace").split("\n") if os.path.isfile(file) else []
    except OSError:
        return []
