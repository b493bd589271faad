"""Plain files for scripts, read and saved as pyjanus's own commands do it."""

from collections.abc import Sequence

from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import read_lines, read_text


def read_list(file: FilePath) -> list[str]:
    """Return a file's lines, such as utterance names, without blank ones and those that start with ; or #."""
    return [line for _, line in read_lines(file, comments=(";", "#"), may_be_empty=True)]


def read_whole(file: FilePath) -> str:
    """Return a file's text."""
    return read_text(file)


def write_list(file: FilePath, lines: Sequence[str]) -> None:
    """Save a list, one element a line. A kill leaves the old file or the new one."""
    write_lines(file, lines)
