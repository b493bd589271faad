"""The utterances of a Kaldi data directory."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.compression import SUFFIXES
from pyjanus.files.locations import locate
from pyjanus.files.text import read_lines
from pyjanus.sources.commands import decoded_file
from pyjanus.sources.problems import Problems
from pyjanus.sources.utterances import Source, SourceUtterance


class Row(NamedTuple):
    place: str
    """The file and the line's number."""
    value: str


def table_file(folder: Path, name: str) -> Path | None:
    return next((file for suffix in ("", *SUFFIXES) if (file := folder / (name + suffix)).is_file()), None)


def table_lines(file: FilePath, problems: Problems) -> Iterator[tuple[str, str]]:
    """Each line with its place. Kaldi has no comments, so only signs that stand alone start one: `#1` is a key."""
    for number, line in read_lines(file, comments=(), may_be_empty=True):
        if line.split(None, 1)[0].strip("#;"):
            yield f"{file}:{number}", line
        else:
            problems.pass_over("comments", f"{file}:{number}: {quoted(line)}")


def split_key(line: str) -> tuple[str, str]:
    key, rest, *_ = *line.split(None, 1), ""
    return key, rest


def read_table(file: FilePath | None, problems: Problems) -> dict[str, Row]:
    table: dict[str, Row] = {}
    for place, line in table_lines(file, problems) if file else ():
        key, value = split_key(line)
        _enter(table, key, Row(place, value), problems)
    return table


def _enter(table: dict[str, Row], key: str, row: Row, problems: Problems) -> None:
    if (first := table.setdefault(key, row)).value != row.value:
        problems.add("keys with two different lines", f"{key} at {first.place} and {row.place}", [key])


def read_speakers(folder: Path, problems: Problems) -> dict[str, Row]:
    """Each utterance's speaker, from utt2spk or else spk2utt."""
    by_utterance, by_speaker = table_file(folder, "utt2spk"), table_file(folder, "spk2utt")
    table = read_table(by_utterance, problems)
    for place, line in table_lines(by_speaker, problems) if by_speaker else ():
        speaker, *keys = line.split()
        for key in keys:
            if not by_utterance:
                _enter(table, key, Row(place, speaker), problems)
            elif key not in table or table[key].value != speaker:
                problems.pass_over("entries of spk2utt that utt2spk does not have", f"{place}: {speaker} {key}")
    return table


def read_data_directory(folder: Path, transcripts: FilePath | None, root: FilePath | None, features: bool) -> Source:
    source = Source(has_features=features)
    problems, table = source.problems, table_file(folder, "feats.scp" if features else "wav.scp")
    if table is None:
        raise JanusError(f"{folder} has no feats.scp")
    segments = None if features else table_file(folder, "segments")
    # With segments, wav.scp's keys are not those of utterances.
    recording_problems = Problems()
    files = read_table(table, recording_problems)
    problems.unused += recording_problems.unused
    utterances = list(_cut(segments, problems)) if segments else [SourceUtterance(key, "") for key in files]
    by_recording: dict[str, list[SourceUtterance]] = {key: [] for key in files}
    own_text = table_file(folder, "text")
    if transcripts and own_text and not own_text.samefile(transcripts):
        problems.pass_over("transcripts that -transcripts replaces", str(own_text))
    texts = read_table(transcripts or own_text, problems)
    for utterance in utterances:
        utterance.tokens = tuple(texts.pop(utterance.key).value.split()) if utterance.key in texts else None
        by_recording.setdefault(utterance.recording or utterance.key, []).append(utterance)
    for key, row in texts.items():
        if key not in problems:
            problems.add(f"transcripts without {'features' if features else 'audio'}", f"{row.place}: {key}", [key])
    # A recipe's paths start from its own folder, which is usually two above the data directory.
    roots = [Path(root)] if root else [Path(), folder, *folder.resolve().parents[:2]]
    for recording, members in by_recording.items():
        keys = [member.key for member in members]
        for problem in recording_problems.by_key.get(recording, ()):
            problems.add(*problem, keys)
        if not members:
            problems.pass_over("recordings without segments", f"{files[recording].place}: {recording}")
        elif recording not in files or not files[recording].value:
            problems.add("utterances without a file", f"{table} names no file for {recording}", keys)
        else:
            _assign_file(files[recording], recording, members, roots, problems)
    source.utterances = utterances
    return source


def _assign_file(
    row: Row, name: str, members: list[SourceUtterance], roots: Sequence[Path], problems: Problems
) -> None:
    keys = [member.key for member in members]
    decoded = decoded_file(row.value[:-1]) if row.value.endswith("|") else (row.value, None)
    if decoded is None:
        kind = "commands that do more than decode one file (none is ever run; save the output, and name that file)"
        problems.add(kind, f"{row.place}: {name} {row.value}", keys)
        return
    location, channel = decoded
    found = _places(location, roots)
    if len(found) > 1:
        kind = "paths that exist under two folders (choose one with -root)"
        problems.add(kind, f"{row.place}: {name} is {' or '.join(found)}", keys)
    for member in members:
        member.file, member.channel = found[0], channel or member.channel


def _places(location: str, roots: Sequence[Path]) -> list[str]:
    """The different files that a path may mean. If none exists, the first that was tried."""
    if os.path.isabs(location):
        return [location]
    places = [str(root / location) for root in roots]
    files = {place: locate(place).file for place in reversed(places)}
    existing = {os.path.realpath(file): place for place, file in files.items() if os.path.exists(file)}
    return sorted(existing.values(), key=places.index) or places[:1]


def _cut(segments: Path, problems: Problems) -> Iterator[SourceUtterance]:
    for key, row in read_table(segments, problems).items():
        try:
            recording, first, last, *more = row.value.split()
            start, end = float(first), math.inf if float(last) == -1 else float(last)
            channel = int(more[0]) + 1 if more else None
            if len(more) > 1 or not 0 <= start < end or (more and int(more[0]) < 0):
                raise ValueError
        except ValueError:
            kind = "segments that are not a key, a recording, a start and a later end in seconds"
            problems.add(kind, f"{row.place}: {key} {row.value}", [key])
        else:
            yield SourceUtterance(key, "", channel=channel, start=start, end=end, recording=recording)
