"""The utterances of a folder of audio or npy files, with transcripts beside them or in lists."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from pyjanus.audio.files import is_audio
from pyjanus.errors import JanusError, explain
from pyjanus.files import FilePath
from pyjanus.files.compression import unpacked_name
from pyjanus.files.text import read_lines
from pyjanus.sources.data_directories import split_key, table_lines
from pyjanus.sources.problems import Problems
from pyjanus.sources.utterances import Source, SourceUtterance

AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".wv1", ".aiff", ".aif", ".au", ".ogg", ".opus", ".mp3")
"""Such a file is meant as audio even if it is damaged. Of two files with one stem, the earlier suffix is taken."""

_TRANSCRIPT_SUFFIXES = (".txt", ".lab")
_FEATURE_SUFFIX = ".npy"
_LISTS = re.compile(r"(text|transcript(ion)?s?)(\.txt|\.tsv)?|.*\.(trans\.txt|transcription)", re.IGNORECASE)
_KALDI_FILES = ("utt2spk", "spk2utt", "frame_shift")
_DOCUMENTS = re.compile(r"readme|licen[cs]e|copying|notes\Z|lexicon|dict(?:ionary)?\Z", re.IGNORECASE)
_SPHINX_LINE = re.compile(r"(.*?)\s*\((\S+)\)")
_TIMIT_SPAN = re.compile(r"0 \d{4,} ")
"""TIMIT's first and last sample. They are words unless the sentence is written out or has TIMIT's labels beside it."""
_TIMED_LINE = re.compile(r"[\d.]+\s+[\d.]+\s")


def walk(folder: Path, on_hidden: Callable[[str], None] = lambda path: None) -> Iterator[tuple[str, list[str]]]:
    """Each folder's path within `folder` ("" or ending in a slash) and its files, in order, less hidden ones."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        for name in sorted(name for name in folders + files if name[0] == "."):
            on_hidden(os.path.join(parent, name))
        folders[:] = sorted(name for name in folders if name[0] != ".")
        relative = os.path.relpath(parent, folder)
        yield "" if relative == "." else relative + "/", sorted(name for name in files if name[0] != ".")


def _raise(error: OSError) -> None:
    raise error


def read_single_file(file: Path, transcripts: FilePath | None) -> Source:
    stem, suffix = _stem_and_suffix(file.name)
    if suffix not in AUDIO_SUFFIXES and not is_audio(file):
        raise JanusError(f"{file}: expected a Kaldi data directory, a folder of audio or an audio file")
    source = Source([SourceUtterance(stem, str(file), relative_stem=stem)])
    beside = [str(path) for path in sorted(file.parent.iterdir()) if _stem_and_suffix(path.name)[0] == stem]
    # The list may well be for other recordings too.
    listed = _listed_transcripts(file.parent, [transcripts] if transcripts else [], [stem], Problems())
    _add_transcript(source.utterances[0], listed.get(stem), [] if transcripts else beside, source.problems)
    return source


def read_folder(folder: Path, transcripts: FilePath | None, features: bool) -> Source:
    """Without `features`, npy files are taken only where there is no audio."""
    problems = Problems()
    files: dict[str, list[str]] = {}
    lists: list[FilePath] = []
    for parent, names in walk(folder, lambda path: problems.pass_over("hidden files", path)):
        for name in names:
            path = os.path.join(folder, parent + name)
            if _LISTS.fullmatch(unpacked_name(name)):
                lists.append(path)
            elif parent + unpacked_name(name) not in _KALDI_FILES:
                files.setdefault(parent + _stem_and_suffix(name)[0], []).append(path)
    signals = {} if features else {stem: found for stem, paths in files.items() if (found := _audio_among(paths))}
    if features := not signals:
        signals = {stem: found for stem, paths in files.items() if (found := _with_suffix(paths, [_FEATURE_SUFFIX]))}
    if not signals:
        raise JanusError(f"{folder} has no wav.scp or feats.scp, no audio that can be read, and no npy files")
    for file in lists if transcripts else ():
        if not os.path.samefile(file, transcripts or file):
            problems.pass_over("transcripts that -transcripts replaces", str(file))
    listed = _listed_transcripts(folder, [transcripts] if transcripts else lists, list(signals), problems)
    names_repeat = max(Counter(map(os.path.basename, signals)).values()) > 1

    def key_of(stem: str) -> str:
        is_taken = stem not in signals and os.path.basename(stem) in names_taken
        return stem.replace("/", "-") if names_repeat or is_taken else os.path.basename(stem)

    names_taken = set(map(os.path.basename, signals))
    source = Source([], problems, features)
    for stem, (file, *others) in signals.items():
        source.utterances.append(SourceUtterance(key_of(stem), file, relative_stem=stem))
        for other in others:
            problems.pass_over("files with the name of one that was taken", f"{other}, beside {file}")
        _add_transcript(source.utterances[-1], listed.get(stem), files[stem], problems, use_files=not transcripts)
    # Where transcripts come in lists, a stray text file is some document.
    lie_beside = not transcripts and any(_with_suffix(files[stem], _TRANSCRIPT_SUFFIXES) for stem in signals)
    for stem in sorted(files.keys() - signals.keys()):
        is_document = _DOCUMENTS.search(os.path.basename(stem))
        if lie_beside and not is_document and _with_suffix(files[stem], _TRANSCRIPT_SUFFIXES):
            problems.add("transcripts without audio that can be read", " ".join(files[stem]), [key_of(stem)])
        else:
            for file in files[stem]:
                if not (transcripts and os.path.realpath(file) == os.path.realpath(transcripts)):
                    problems.pass_over("files that are neither readable audio nor the transcript of any", file)
    return source


def _stem_and_suffix(name: str) -> tuple[str, str]:
    stem, suffix = os.path.splitext(unpacked_name(name))
    return stem, suffix.lower()


def _with_suffix(paths: Collection[str], suffixes: Sequence[str]) -> list[str]:
    """In the order of the suffixes."""
    found = [(_stem_and_suffix(path)[1], path) for path in paths]
    return [path for suffix in suffixes for its_suffix, path in found if its_suffix == suffix]


def _audio_among(paths: list[str]) -> list[str]:
    known = _with_suffix(paths, (*AUDIO_SUFFIXES, *_TRANSCRIPT_SUFFIXES, _FEATURE_SUFFIX))
    return _with_suffix(known, AUDIO_SUFFIXES) + [path for path in paths if path not in known and is_audio(path)]


def _listed_transcripts(
    folder: Path, lists: Sequence[FilePath], stems: list[str], problems: Problems
) -> dict[str, list[tuple[str, str]]]:
    """For each stem, the place and the words of its lines: `name words`, or Sphinx's `words (name)`.

    A name is the end of a file's path, with its suffix or without.
    """
    endings: dict[str, list[str]] = {}
    for stem in stems:
        parts = stem.split("/")
        for first in range(len(parts)):
            endings.setdefault("/".join(parts[first:]), []).append(stem)

    def stems_of(name: str, parent: str) -> list[str]:
        name = name.removeprefix("./")
        stem, suffix = _stem_and_suffix(name)
        for choice in (name, stem) if suffix[1:2].isalpha() else (name,):
            if matches := endings.get(f"{parent}/{choice}") or endings.get(choice):
                return matches
        return []

    found: dict[str, list[tuple[str, str]]] = {}
    for file in lists:
        parent = os.path.relpath(os.path.dirname(file) or ".", folder)
        for place, line in table_lines(file, problems):
            name, tab, words = line.partition("\t")
            if not (tab and stems_of(name, parent)):
                name, words = split_key(line)
            sphinx = _SPHINX_LINE.fullmatch(line)
            if sphinx and (stems_of(sphinx[2], parent) or not stems_of(name, parent)):
                words, name = sphinx.groups()
            matches = stems_of(name, parent)
            if len(matches) == 1:
                found.setdefault(matches[0], []).append((place, words))
            else:
                cause = f" could be any of {len(matches)} files" if matches else ""
                problems.add("transcripts without audio", f"{place}: {name}{cause}", [name])
    return found


def _add_transcript(
    utterance: SourceUtterance,
    listed: list[tuple[str, str]] | None,
    paths: list[str],
    problems: Problems,
    use_files: bool = True,
) -> None:
    """A list's line comes first, then NAME.txt, then NAME.lab."""
    if listed:
        (first, text), *others = listed
        utterance.tokens = tuple(text.split())
        for place, other in others:
            if tuple(other.split()) != utterance.tokens:
                problems.add(
                    "keys with two different lines", f"{utterance.key} at {first} and {place}", [utterance.key]
                )
    for file in _with_suffix(paths, _TRANSCRIPT_SUFFIXES):
        is_wanted = use_files and utterance.tokens is None
        try:
            tokens = _read_transcript(file, paths)
        except (JanusError, OSError) as error:
            if is_wanted:
                problems.add("unreadable transcripts", explain(error), [utterance.key])
                return
            tokens = ()
        if is_wanted:
            utterance.tokens = tokens
        elif tokens not in (None, utterance.tokens):
            problems.pass_over("transcripts that another replaces", file)


def _read_transcript(file: str, beside: list[str]) -> tuple[str, ...] | None:
    """None for a .lab file of timed labels."""
    lines = [line for _, line in read_lines(file, comments=(), may_be_empty=True)]
    if lines and _stem_and_suffix(file)[1] == ".lab" and _TIMED_LINE.match(lines[-1]):
        return None
    text = " ".join(lines)
    span = _TIMIT_SPAN.match(text)
    if span and (text.rstrip('"').endswith((".", "?", "!")) or _with_suffix(beside, (".phn", ".wrd"))):
        text = text[span.end() :]
    return tuple(text.split())
