"""Tcl's list syntax, without Tcl: description files and database records are written in it."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from pyjanus.errors import JanusError, quoted

Nested: TypeAlias = "str | Sequence[Nested]"

BLANKS = " \t\n\r\f\v"
_WORD = re.compile(r"[^ \t\n\r\f\v]+")
_ELEMENT = re.compile(
    r"""[ \t\n\r\f\v]*(?:
        \{([^{}\\]*+)\}(?![^ \t\n\r\f\v])
      | (\{)
      | "(?![ \t\n\r\f\v])((?:[^"\\]++|\\.)*+)"(?![^ \t\n\r\f\v])
      | ((?:[^ \t\n\r\f\v\\]++|\\\n[ \t]*|\\.|\\\Z)++)
    )""",
    re.VERBOSE | re.DOTALL,
)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_ESCAPE = re.compile(
    r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U0{0,3}(?:10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5}))"
    r"|(\n[ \t]*)|(.))",
    re.DOTALL,
)
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_LETTERS = {control: letter for letter, control in _CONTROLS.items()}
_PLAIN = r'[^\s{}\[\]$;"\\]++'
_PLAIN_ENTRY = re.compile(
    rf"\{{({_PLAIN}) (?:({_PLAIN}(?: {_PLAIN})*+)|\{{([^{{}}\\]*+)\}})\}}(?: |\Z)|.+", re.ASCII | re.DOTALL
)
"""An entry as nearly all are written. Anything else matches with an empty key."""
_SPECIAL = re.compile(r'[ \t\n\r\f\v{}\[\]$;"\\]')


def split_blanks(text: str) -> list[str]:
    """Split at ASCII white space only: a no-break space is part of a word, as it is in Tcl."""
    return text.split() if text.isascii() else _WORD.findall(text)


def split_list(text: str) -> list[str]:
    """The elements of a Tcl list.

    Unlike Tcl, a quotation mark that stands alone or is never closed is ordinary text, since transcripts have them.
    """
    if "{" not in text and '"' not in text and "\\" not in text:
        return split_blanks(text)
    elements = []
    position = 0
    while match := _ELEMENT.match(text, position):
        position = match.end()
        kind = match.lastindex or 0
        if kind == 2:
            end = _closing_brace(text, position)
            if end < 0:
                raise JanusError(f"unmatched open brace in {quoted(text[position - 1 :])}")
            if text[end + 1 : end + 2] not in BLANKS:
                raise JanusError(f"a closing brace is followed by {quoted(text[end + 1 :], 20)} instead of a space")
            elements.append(text[position:end])
            position = end + 1
        else:
            element = match[kind]
            elements.append(_ESCAPE.sub(_unescape, element) if "\\" in element else element)
    return elements


def join_list(elements: Iterable[Nested]) -> str:
    """A Tcl list of the elements; inner sequences become inner lists."""
    return " ".join([quote(element) for element in elements])


def quote(element: Nested) -> str:
    """One element, written on one line so that Tcl reads it back as it is and evaluates nothing in it."""
    text = element if isinstance(element, str) else join_list(element)
    if text and not _SPECIAL.search(text):
        return text
    if "\n" not in text and "\r" not in text and _closing_brace(text + "}", 0) == len(text):
        return "{" + text + "}"
    escaped = _SPECIAL.sub(lambda match: "\\" + _LETTERS.get(match[0], match[0]), text)
    # Readers strip a line's trailing blanks.
    return escaped[:-1] + "040" if text.endswith(" ") else escaped


def parse_record(text: str) -> dict[str, str]:
    """A list of {key value ...} entries. One value stands for itself; several stand for their list."""
    record = {key: words or braced for key, words, braced in _PLAIN_ENTRY.findall(text)}
    if "" not in record:
        return record
    record = {}
    for entry in split_list(text):
        if fields := split_list(entry):
            record[fields[0]] = fields[1] if len(fields) == 2 else join_list(fields[1:])
    return record


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for match in _BRACE.finditer(text, start):
        depth += (match[0] == "{") - (match[0] == "}")
        if not depth:
            return match.start()
    return -1


def _unescape(match: re.Match[str]) -> str:
    octal, code, line_break, other = match.groups()
    if other:
        return _CONTROLS.get(other, other)
    return " " if line_break else chr(int(octal, 8) if octal else int(code[1:], 16))
