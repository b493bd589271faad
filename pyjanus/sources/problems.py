"""What is wrong with a corpus, gathered so that its owner hears all of it at once."""

import os
from collections.abc import Iterable
from typing import NamedTuple

MAX_LINES_SHOWN = 20


def printable(text: str) -> str:
    """For a column of a table. A file's name may have any bytes."""
    return text if text.isprintable() else ascii(text)


class Problem(NamedTuple):
    kind: str
    """In the plural, as a heading."""
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


class Problems:
    def __init__(self) -> None:
        self.by_key: dict[str, list[Problem]] = {}
        """The utterances that cannot be used, and why."""
        self.unused: list[Problem] = []
        """Files and lines that were passed over, at no cost to any utterance."""

    def add(self, kind: str, detail: str, keys: Iterable[str]) -> None:
        for key in keys:
            self.by_key.setdefault(key, []).append(Problem(kind, detail))

    def pass_over(self, kind: str, detail: str) -> None:
        self.unused.append(Problem(kind, detail))

    def forget_unused(self, files: Iterable[str]) -> None:
        """These files were of use after all."""
        paths = set(map(os.path.abspath, files))
        self.unused = [problem for problem in self.unused if os.path.abspath(problem.detail) not in paths]

    def include(self, other: "Problems", key_prefix: str) -> None:
        for key, problems in other.by_key.items():
            self.by_key.setdefault(key_prefix + key, []).extend(problems)
        self.unused += other.unused

    def __contains__(self, key: str) -> bool:
        return key in self.by_key

    def overview(self) -> list[str]:
        """The first few problems of each kind."""
        kinds: dict[str, list[str]] = {}
        for kind, detail in dict.fromkeys(problem for problems in self.by_key.values() for problem in problems):
            kinds.setdefault(kind, []).append(detail)
        lines = []
        for kind, details in kinds.items():
            lines += [f"{kind}: {len(details)}", *(f"    {detail}" for detail in details[:MAX_LINES_SHOWN])]
            if len(details) > MAX_LINES_SHOWN:
                lines.append(f"    and {len(details) - MAX_LINES_SHOWN} more")
        return lines

    def table(self) -> list[str]:
        """Everything, as lines of a key (or a dash), a kind and a detail, with tabs between."""
        rows = [(key, *problem) for key in sorted(self.by_key) for problem in self.by_key[key]]
        rows += [("-", *problem) for problem in self.unused]
        return ["\t".join(map(printable, row)) for row in rows]
