"""What the shell shows of a large result. The result itself is never shortened."""

import re
from collections.abc import Sequence

from pyjanus.errors import JanusError
from pyjanus.files.lists import quote, split_list

MAX_NUMBERS = 400
MAX_ELEMENTS = 2000
_EDGE = 3
_NUMBERS = re.compile(r"[-+.0-9einfa {}]*")


def abbreviate(result: str) -> str:
    """The corners of a large matrix, or the ends of a long list; anything else as it is."""
    if len(result) < 2 * MAX_NUMBERS or "\n" in result:
        return result
    try:
        elements = split_list(result)
        is_numeric = _NUMBERS.fullmatch(result)
        column_n = len(split_list(elements[0])) if is_numeric and elements else 1
        if len(elements) * column_n <= (MAX_NUMBERS if is_numeric else MAX_ELEMENTS):
            return result
        if column_n == 1:
            shown, size = " ".join(_ends(elements, 10, quoting=True)), f"{len(elements):,} elements"
        else:
            shown, size = _corners(elements), f"{len(elements)} x {column_n}"
    except JanusError:  # not a list
        return result
    return f"{shown}\n({size}, shortened here; puts [COMMAND] prints all)"


def _corners(rows: list[str]) -> str:
    cells = [_ends(split_list(row), _EDGE) for row in _ends(rows, _EDGE)]
    width = max(len(cell) for row in cells for cell in row)
    return "\n".join(" ".join(cell.rjust(width) for cell in row) for row in cells)


def _ends(items: Sequence[str], count: int, *, quoting: bool = False) -> list[str]:
    kept = [*items[:count], "...", *items[-count:]] if len(items) > 2 * count + 1 else list(items)
    return [quote(item) for item in kept] if quoting else kept
