"""Names of a part of a file, as Kaldi writes them: FILE:OFFSET, and FILE:OFFSET[RANGE]."""

import os
import re
from typing import NamedTuple

from pyjanus.files import FilePath

_PARTS = re.compile(r"(.+?)(?::([0-9]{1,18}))?(?:\[([^\[\]]*)\])?", re.DOTALL)


class Location(NamedTuple):
    file: str
    offset: int | None = None
    """In bytes."""
    range: str | None = None
    """What stands between the brackets."""


def locate(name: FilePath) -> Location:
    """A file that has the whole name is that file."""
    name = os.fspath(name)
    match = _PARTS.fullmatch(name) if name.endswith("]") or ":" in name else None
    if not match or os.path.exists(name):
        return Location(name)
    return Location(match[1], int(match[2]) if match[2] else None, match[3])
