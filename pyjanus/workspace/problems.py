"""What is wrong with a corpus, gathered so that its owner hears all of it at once."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable

MAX_LINES_SHOWN = 20


class Problems:
    def __init__(self) -> None:
        self.keys: set[str] = set()
        """The utterances that cannot be used."""
        self._lines: defaultdict[str, list[str]] = defaultdict(list)
        self._names: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, kind: str, line: str, keys: Iterable[str]) -> None:
        self._lines[kind].append(line)
        self.keys.update(keys)

    def add_unknown(self, kind: str, names: Iterable[str], key: str) -> None:
        """Names are counted rather than listed for each utterance that has them."""
        for name in names:
            self._names[kind][name] += 1
            self.keys.add(key)

    def __bool__(self) -> bool:
        return bool(self._lines or self._names)

    def report(self, limit: int | None = MAX_LINES_SHOWN) -> list[str]:
        lines = []
        for kind, names in self._names.items():
            text = " ".join(name if count == 1 else f"{name}(x{count})" for name, count in names.most_common())
            wrapped = textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)
            lines += [f"{kind}: {len(names)}", *(f"    {line}" for line in wrapped)]
        for kind, found in self._lines.items():
            lines += [f"{kind}: {len(found)}", *(f"    {line}" for line in found[:limit])]
            if limit is not None and len(found) > limit:
                lines.append(f"    and {len(found) - limit} more")
        return lines
