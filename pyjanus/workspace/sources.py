"""Finding the utterances of a Kaldi data directory, or of a folder of audio with transcripts."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyjanus.errors import JanusError, explain, log, quoted
from pyjanus.files import FilePath
from pyjanus.files.compression import SUFFIXES, unpacked_name
from pyjanus.files.text import read_lines
from pyjanus.workspace.problems import Problems

AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".wv1", ".aiff", ".aif", ".au", ".ogg", ".mp3")
"""Of two files with one stem, the earlier suffix is taken."""
UNKNOWN_SPEAKER = "unknown"

_LISTS = re.compile(r"(text|transcript(ion)?s?)(\.txt|\.tsv)?|.*\.(trans\.txt|transcription)", re.IGNORECASE)
_SPHINX_LINE = re.compile(r"(.*?)\s*\((\S+)\)")
_TIMIT_SPAN = re.compile(r"0 \d{4,} ")
_TIMED_LINE = re.compile(r"[\d.]+\s+[\d.]+\s")
_COMMENTS = (";", "#")


@dataclass(slots=True)
class Utterance:
    key: str
    audio: str
    speaker: str
    transcript: str
    recording: str = ""
    """The key in wav.scp, for an utterance that `segments` cuts from it."""
    start: float = 0.0
    end: float = math.inf
    channel: int | None = None
    """Counted from 1."""
    relative_stem: str = ""
    """In a folder of audio: the file's path within it, less its suffix."""


def find_utterances(
    source: FilePath, transcripts: FilePath | None, speaker_pattern: str | None, problems: Problems
) -> list[Utterance]:
    """Every utterance that has audio. What the others lack, or these, goes to `problems`."""
    folder = Path(source)
    if not folder.is_dir():
        raise JanusError(f"{source}: expected a Kaldi data directory or a folder of audio, but it is no folder")
    try:
        pattern = re.compile(speaker_pattern) if speaker_pattern else None
    except re.error as error:
        raise JanusError(f"-speakerPattern {speaker_pattern} is no regular expression: {error}") from None
    find = _kaldi_utterances if _table_file(folder, "wav.scp") else _folder_utterances
    utterances = find(folder, transcripts, problems)
    speakers = _table(folder, "utt2spk")
    for utterance in utterances:
        name = utterance.relative_stem or utterance.key
        if pattern:
            match = pattern.search(name)
            utterance.speaker = (match[min(pattern.groups, 1)] or "") if match else ""
        elif speakers:
            utterance.speaker = speakers.get(utterance.key, (0, ""))[1]
        if not utterance.speaker:
            cause = "does not match -speakerPattern" if pattern else "is not in utt2spk"
            problems.add("utterances without a speaker", f"{name} {cause}", [utterance.key])
    if not pattern and not speakers and len({utterance.speaker for utterance in utterances}) > 1:
        log.info(f"speakers are named after folders, such as {utterances[0].speaker}; -speakerPattern changes that")
    return utterances


def walk(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each folder's path within `folder` ("" or ending in a slash) and its files, in order, less hidden ones."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        real = os.path.realpath(parent)
        folders[:] = sorted(name for name in folders if name[0] != "." and real not in visited)
        if real not in visited:
            relative = os.path.relpath(parent, folder)
            yield "" if relative == "." else relative + "/", sorted(name for name in files if name[0] != ".")
        visited.add(real)


def _raise(error: OSError) -> None:
    raise error


def _table_file(folder: Path, name: str) -> Path | None:
    return next((file for suffix in ("", *SUFFIXES) if (file := folder / (name + suffix)).is_file()), None)


def _table(folder: Path, name: str) -> dict[str, tuple[int, str]]:
    file = _table_file(folder, name)
    return _read_table(file) if file else {}


def _read_table(file: FilePath) -> dict[str, tuple[int, str]]:
    """Each key's line number and the rest of its line."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in read_lines(file, comments=_COMMENTS):
        key, rest = _split_key(line)
        if table.setdefault(key, (number, rest))[1] != rest:
            raise JanusError(f"{file}:{number}: key {quoted(key)} is already on line {table[key][0]}")
    return table


def _split_key(line: str) -> tuple[str, str]:
    key, rest, *_ = *line.split(None, 1), "", ""
    return key, rest


def _kaldi_utterances(folder: Path, transcripts: FilePath | None, problems: Problems) -> list[Utterance]:
    recordings = _table(folder, "wav.scp")
    text_file = transcripts or _table_file(folder, "text") or folder / "text"
    texts = _read_table(text_file)
    utterances = list(_cut(folder)) or [Utterance(key, "", UNKNOWN_SPEAKER, "") for key in recordings]
    by_recording: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        utterance.transcript = texts.pop(utterance.key, (0, ""))[1]
        by_recording.setdefault(utterance.recording or utterance.key, []).append(utterance)
    for key, (number, _) in texts.items():
        problems.add("transcripts without audio", f"{text_file}:{number}: {key}", [key])
    # A recipe's paths start from its own folder, which is usually two above the data directory.
    roots = [Path(), folder, *folder.resolve().parents[:2]]
    for recording, members in by_recording.items():
        number, audio = recordings.get(recording, (0, ""))
        keys = [member.key for member in members]
        if not audio:
            problems.add("unreadable audio", f"{folder}/wav.scp names no file for {recording}", keys)
        elif audio.endswith("|"):
            kind = "piped wav.scp entries (commands are never run; name a file, which may be SPHERE or FLAC)"
            problems.add(kind, f"{folder}/wav.scp:{number}: {recording} {audio}", keys)
        else:
            audio = next((str(root / audio) for root in roots if os.path.exists(root / audio)), audio)
            for member in members:
                member.audio = audio
    return utterances


def _cut(folder: Path) -> Iterator[Utterance]:
    for key, (number, rest) in _table(folder, "segments").items():
        try:
            recording, first, last, *more = rest.split()
            start, end = float(first), math.inf if float(last) == -1 else float(last)
            channel = int(more[0]) + 1 if more else None
            if len(more) > 1 or math.isnan(start + end) or not 0 <= start < math.inf or (more and int(more[0]) < 0):
                raise ValueError
        except ValueError:
            raise JanusError(
                f"{folder}/segments:{number}: expected an utterance, its recording, and start and end in seconds,"
                f" but found {quoted(f'{key} {rest}')}"
            ) from None
        yield Utterance(key, "", UNKNOWN_SPEAKER, "", recording, start, end, channel)


def _folder_utterances(folder: Path, transcripts: FilePath | None, problems: Problems) -> list[Utterance]:
    files: dict[str, dict[str, str]] = {}
    lists = []
    for parent, names in walk(folder):
        for name in names:
            stem, suffix = os.path.splitext(name)
            files.setdefault(parent + stem, {})[suffix.lower()] = os.path.join(folder, parent + name)
            if _LISTS.fullmatch(unpacked_name(name)):
                lists.append(folder / parent / name)
    audio = {
        stem: next(found[suffix] for suffix in AUDIO_SUFFIXES if suffix in found)
        for stem, found in files.items()
        if not found.keys().isdisjoint(AUDIO_SUFFIXES)
    }
    if not audio:
        raise JanusError(f"{folder} has no wav.scp, and no audio files ({' '.join(AUDIO_SUFFIXES)})")
    names_repeat = max(Counter(map(os.path.basename, audio)).values()) > 1
    listed = _listed_transcripts(folder, [transcripts] if transcripts else lists, list(audio), problems)
    utterances = []
    for stem, file in audio.items():
        key = stem.replace("/", "-") if names_repeat else os.path.basename(stem)
        try:
            transcript = listed.get(stem, "") if transcripts else listed.get(stem) or _transcript_beside(files[stem])
        except (JanusError, OSError) as error:
            problems.add("unreadable transcripts", explain(error), [key])
        else:
            utterances.append(Utterance(key, file, _speaker_of(stem), transcript, relative_stem=stem))
    return utterances


def _listed_transcripts(
    folder: Path, lists: Sequence[FilePath], stems: list[str], problems: Problems
) -> dict[str, str]:
    """Lines of `name words`, or Sphinx's `words (name)`. A name is the end of an audio file's path."""
    endings: dict[str, list[str]] = {}
    for stem in stems:
        parts = stem.split("/")
        for first in range(len(parts)):
            endings.setdefault("/".join(parts[first:]), []).append(stem)

    def stems_of(name: str, parent: str) -> list[str]:
        stem, suffix = os.path.splitext(name)
        name = (stem if suffix.lower() in AUDIO_SUFFIXES else name).removeprefix("./")
        return endings.get(f"{parent}/{name}") or endings.get(name, [])

    found: dict[str, str] = {}
    for file in lists:
        parent = os.path.relpath(os.path.dirname(file) or ".", folder)
        for number, line in read_lines(file, comments=_COMMENTS):
            name, words = (
                line.split("\t", 1) if stems_of(line.partition("\t")[0], parent) and "\t" in line else _split_key(line)
            )
            sphinx = _SPHINX_LINE.fullmatch(line)
            if sphinx and (stems_of(sphinx[2], parent) or not stems_of(name, parent)):
                words, name = sphinx.groups()
            matches = stems_of(name, parent)
            if len(matches) != 1:
                cause = f" could be any of {len(matches)} files" if matches else ""
                problems.add("transcripts without audio", f"{file}:{number}: {name}{cause}", [name] * (not matches))
            elif found.setdefault(matches[0], words) != words:
                raise JanusError(f"{file}:{number}: {name} already has another transcript")
    return found


def _transcript_beside(files: dict[str, str]) -> str:
    file = files.get(".txt") or files.get(".lab")
    lines = [line for _, line in read_lines(file, comments=(), may_be_empty=True)] if file else []
    if not lines or (".txt" not in files and _TIMED_LINE.match(lines[-1])):
        return ""
    span = _TIMIT_SPAN.match(lines[0])
    return " ".join(lines)[span.end() if span else 0 :]


def _speaker_of(stem: str) -> str:
    """The outermost folder whose name starts the file's, as in LibriSpeech's 19/198/19-198-0001; else the innermost."""
    *folders, name = stem.split("/")
    named = (folder for folder in folders if name.startswith((f"{folder}-", f"{folder}_")))
    return next(named, folders[-1] if folders else UNKNOWN_SPEAKER)
