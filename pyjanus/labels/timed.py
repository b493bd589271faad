"""Timed labels as corpora come with them: HTK and MLF, TIMIT, xlabel, CTM and TextGrid."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from pyjanus.errors import JanusError, UnknownName, did_you_mean, quoted
from pyjanus.files import FilePath
from pyjanus.files.lists import split_blanks
from pyjanus.files.text import get_encoding, read_lines
from pyjanus.files.watch import note_read
from pyjanus.labels.textgrid import IntervalTier, read_interval_tiers

HTK_UNITS_PER_SECOND = 1e7
MAX_SECONDS = 1e9
_COMMENTS = (";", "#")
_MLF_HEADER = "#!MLF!#"
_OCTAL_BYTES = re.compile(r"(?:\\[0-3][0-7]{2})+")

Lines = Iterable[tuple[int, str]]


class Interval(NamedTuple):
    start: float
    end: float
    """Seconds from the start of the recording."""
    label: str
    """Empty for a stretch that has none."""
    line: int
    """0 in a TextGrid."""


class Passage(NamedTuple):
    """Consecutive lines of one utterance in a file of many: as one string they take a fraction of the memory."""

    first: int
    text: str


def read_segments(
    file: FilePath, format: str, *, key: str | None = None, tier: str | None = None, sampling_rate: float = 16000.0
) -> list[Interval]:
    """One utterance's segments, in order of time. `sampling_rate` (Hz) is that of TIMIT's sample numbers."""
    if format == "textgrid":
        segments = _choose_tier(file, _remembered(read_interval_tiers, file), tier)
    elif format == "ctm":
        segments = _parse(file, _ctm_lines(file, key), _ctm_segment, "recording, channel, start, duration and label")
        segments.sort(key=lambda segment: segment[:2])
    elif format == "htk":
        segments = _parse(file, _htk_lines(file, key), _htk_segment, "start, end (in units of 100 ns) and label")
    elif format == "timit":
        convert = functools.partial(_timit_segment, sampling_rate)
        segments = _parse(file, read_lines(file, comments=_COMMENTS), convert, "start sample, end sample and label")
    else:
        segments = _read_xlabel(file)
    if not segments:
        raise JanusError(f"{file}: there are no labels" + (f" for {key}" if key else ""))
    for segment in segments:
        if not 0 <= segment.start <= segment.end <= MAX_SECONDS:
            raise JanusError(
                f"{place(file, segment)}: a label cannot run from {segment.start:g} s to {segment.end:g} s"
            )
    return segments


def utterance_keys(file: FilePath, format: str) -> set[str]:
    """The keys of a CTM or an MLF."""
    return set(_remembered(_index_ctm if format == "ctm" else _index_htk, file))


def place(file: FilePath, segment: Interval) -> str:
    return f"{file}:{segment.line}" if segment.line else f"{file}: at {segment.start:g} s"


def _parse(
    file: FilePath, lines: Lines, convert: Callable[[list[str]], tuple[float, float, str]], layout: str
) -> list[Interval]:
    segments = []
    for number, line in lines:
        try:
            segments.append(Interval(*convert(split_blanks(line)), number))
        except (ValueError, IndexError, OverflowError):
            raise JanusError(f"{file}:{number}: expected {layout} but found {quoted(line)}") from None
    return segments


def _timit_segment(sampling_rate: float, fields: list[str]) -> tuple[float, float, str]:
    start, end, label = fields
    return int(start) / sampling_rate, int(end) / sampling_rate, label


def _ctm_segment(fields: list[str]) -> tuple[float, float, str]:
    return float(fields[2]), float(fields[2]) + float(fields[3]), fields[4]


def _htk_segment(fields: list[str]) -> tuple[float, float, str]:
    # Whole numbers only: times in seconds would otherwise all fall into the first frame.
    return int(fields[0]) / HTK_UNITS_PER_SECOND, int(fields[1]) / HTK_UNITS_PER_SECOND, _htk_string(fields[2])


def _htk_string(word: str) -> str:
    """HTK may quote a name, and writes the bytes outside ASCII in octal."""
    if len(word) > 2 and word[0] == word[-1] and word[0] in "\"'":
        word = word[1:-1]
    if "\\" not in word:
        return word
    word = _OCTAL_BYTES.sub(
        lambda match: bytes(int(byte, 8) for byte in match[0].split("\\")[1:]).decode(get_encoding(), "replace"), word
    )
    return re.sub(r"\\(.)", r"\1", word)


def _read_xlabel(file: FilePath) -> list[Interval]:
    lines = read_lines(file, comments=(";",))
    separator = ";"
    for _, line in lines:
        if line == "#":
            break
        name, *values = split_blanks(line) or [""]
        if name == "separator" and values:
            separator = values[0]
    else:
        raise JanusError(f'{file}: not an xlabel file: no line "#" ends its header')
    end = 0.0

    def convert(fields: list[str]) -> tuple[float, float, str]:
        nonlocal end
        int(fields[1])
        start, end = end, float(fields[0])
        return start, end, " ".join(fields[2:]).partition(separator)[0].strip()

    labels = ((number, line) for number, line in lines if not line.startswith("#"))
    return _parse(file, labels, convert, "end time, colour and label")


def _remembered(read: Callable[[FilePath], Any], file: FilePath) -> Any:
    """What `read` made of a file, for as long as the file stays the same."""
    note_read(file)
    status = os.stat(file)
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, get_encoding()
    return _read_once(read, os.fspath(file), version)


@functools.lru_cache(maxsize=8)
def _read_once(read: Callable[[FilePath], Any], file: str, version: tuple[Any, ...]) -> Any:
    return read(file)


def _passage(lines: list[tuple[int, str]]) -> Passage:
    first = lines[0][0]
    texts = [""] * (lines[-1][0] - first + 1)
    for number, line in lines:
        texts[number - first] = line
    return Passage(first, "\n".join(texts))


def _lines_of(passages: Iterable[Passage]) -> Iterator[tuple[int, str]]:
    for first, text in passages:
        yield from ((number, line) for number, line in enumerate(text.split("\n"), first) if line)


def _choose(file: FilePath, index: dict[str, Any], key: str | None) -> Any:
    if not index:
        raise JanusError(f"{file}: there are no labels")
    if key is None and len(index) > 1:
        raise JanusError(f"{file} holds {len(index)} utterances; name one with -key, such as {next(iter(index))}")
    if key is not None and key not in index:
        raise UnknownName(f"{file} has no labels for {quoted(key)}{did_you_mean(key, index)}")
    return index[next(iter(index)) if key is None else key]


def _index_ctm(file: FilePath) -> dict[str, dict[str, list[Passage]]]:
    index: dict[str, dict[str, list[Passage]]] = {}
    for fields, group in groupby(read_lines(file, comments=_COMMENTS), lambda item: item[1].split(None, 2)[:2]):
        passage = _passage(list(group))
        if len(fields) < 2:
            raise JanusError(f"{file}:{passage.first}: not a CTM line: {quoted(passage.text)}")
        index.setdefault(fields[0], {}).setdefault(fields[1], []).append(passage)
    return index


def _ctm_lines(file: FilePath, key: str | None) -> Lines:
    index = _remembered(_index_ctm, file)
    if key is not None and key not in index:
        recording, _, channel = key.rpartition(":")
        if channel in index.get(recording, ()):
            return _lines_of(index[recording][channel])
    channels = _choose(file, index, key)
    if len(channels) > 1:
        example = f"{key or next(iter(index))}:{next(iter(channels))}"
        raise JanusError(f"{file}: the labels are for {len(channels)} channels; name one, as in -key {example}")
    return _lines_of(*channels.values())


def _index_htk(file: FilePath) -> dict[str, dict[str, Passage]]:
    """An MLF's entries by their file's stem, then by their path. A plain label file has the one stem ""."""
    lines = read_lines(file, comments=(";",))
    first = next(lines, (1, "#"))
    if first[1] != _MLF_HEADER:
        return {"": {"": _passage([first, *lines])}}
    index: dict[str, dict[str, Passage]] = {}
    for number, pattern in lines:
        if pattern.startswith("#"):
            continue
        if not (pattern[0] == pattern[-1] == '"' and pattern.count('"') == 2):
            raise JanusError(
                f'{file}:{number}: expected a name in quotes, such as "*/a.lab", but found {quoted(pattern)}'
            )
        body = [(number, "")]
        for item in lines:
            if item[1] == ".":
                break
            body.append(item)
        else:
            raise JanusError(f'{file}:{number}: truncated: no line "." ends the labels of {pattern}')
        path = "/" + os.path.splitext(_htk_string(pattern))[0]
        # As in HTK, the first entry that matches counts.
        index.setdefault(path.rpartition("/")[2].lstrip("*"), {}).setdefault(path, _passage(body))
    return index


def _htk_lines(file: FilePath, key: str | None) -> Lines:
    index = _remembered(_index_htk, file)
    entries = index.get("") or _choose(file, index, key and key.rpartition("/")[2])
    if "" not in entries and (len(entries) > 1 or "/" in (key or "")):
        matches = {path: passage for path, passage in entries.items() if path.endswith(f"/{key}")}
        if len(matches) != 1:
            raise JanusError(
                f"{file}: -key must be the end of just one of {' '.join(path[1:] for path in list(entries)[:5])}"
            )
        entries = matches
    for number, line in _lines_of(entries.values()):
        if line == "///":  # alternatives follow
            return
        if not line.startswith("#"):
            yield number, line


def _choose_tier(file: FilePath, tiers: list[IntervalTier], name: str | None) -> list[Interval]:
    if name is None:
        matches = tiers if len(tiers) == 1 else [tier for tier in tiers if tier.name.lower() in ("phone", "phones")]
    else:
        matches = [tier for tier in tiers if tier.name == name]
    if len(matches) != 1:
        names = ", ".join(quoted(tier.name) for tier in tiers) or "none"
        problem = (
            "name a tier with -tier" if name is None else f"{len(matches)} interval tiers are called {quoted(name)}"
        )
        raise JanusError(f"{file}: {problem}; its interval tiers are: {names}")
    return [Interval(*interval, 0) for interval in matches[0].intervals]
