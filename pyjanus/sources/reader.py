"""The one reader of corpora: a Kaldi data directory, a folder of audio or features, or a single audio file."""

import os
import re
from pathlib import Path

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.sources.data_directories import read_data_directory, read_speakers, table_file
from pyjanus.sources.folders import read_folder, read_single_file
from pyjanus.sources.keys import check_keys
from pyjanus.sources.utterances import Source, SourceUtterance

_TIMIT_FOLDERS = re.compile(r"(?:.*/)?dr[1-8]/[^/]+", re.IGNORECASE)
_SPLIT = re.compile(r"train|test|(?<![a-z])(?:dev|eval|valid(?:ation)?)(?![a-z])", re.IGNORECASE)


def read_source(
    place: FilePath,
    *,
    transcripts: FilePath | None = None,
    speaker_pattern: str | None = None,
    root: FilePath | None = None,
    features: bool = False,
) -> Source:
    """Find the utterances. Nothing is written, run, logged or decoded, and transcripts are optional.

    An utterance that has a problem is in `problems.by_key` and not in `utterances`. `root` is the folder from which
    the relative paths of an scp start. Features are taken where there is no audio, or if `features` is set.
    """
    path = Path(place)
    try:
        pattern = re.compile(speaker_pattern) if speaker_pattern else None
    except re.error as error:
        raise JanusError(f"-speakerPattern {speaker_pattern} is no regular expression: {error}") from None
    os.stat(path)
    if not path.is_dir():
        if features:
            raise JanusError(f"{place}: features come in a Kaldi data directory or a folder of npy files")
        source = read_single_file(path, transcripts)
    elif (audio := table_file(path, "wav.scp")) or table_file(path, "feats.scp"):
        source = read_data_directory(path, transcripts, root, features or not audio)
    else:
        source = read_folder(path, transcripts, features)
    speakers = read_speakers(path, source.problems) if path.is_dir() and not pattern else {}
    if pattern or speakers:
        for utterance in source.utterances:
            name = utterance.relative_stem or utterance.key
            if pattern:
                utterance.speaker = match[min(pattern.groups, 1)] if (match := pattern.search(name)) else None
            elif utterance.key in speakers:
                utterance.speaker = speakers.pop(utterance.key).value
            if not utterance.speaker:
                cause = "does not match -speakerPattern" if pattern else "is not in utt2spk"
                source.problems.add("utterances without a speaker", f"{name} {cause}", [utterance.key])
        for key, row in speakers.items():
            source.problems.pass_over("speakers' lines without an utterance", f"{row.place}: {key}")
    else:
        _name_speakers_after_folders([each for each in source.utterances if "/" in each.relative_stem])
    check_keys(source.utterances, source.problems)
    source.utterances = [each for each in source.utterances if each.key not in source.problems]
    return source


def _name_speakers_after_folders(utterances: list[SourceUtterance]) -> None:
    """Where folders differ at several levels, only the files' names can tell which level is the speaker's.

    They may as well name a session, so only a corpus's splits, such as train/ and test/, may differ above that level.
    """
    shared = len(os.path.commonprefix([each.relative_stem.split("/")[:-1] for each in utterances]))
    outermost = {folder for each in utterances for folder in each.relative_stem.split("/")[:-1][shared : shared + 1]}
    has_splits = any(map(_SPLIT.search, outermost))
    homes: dict[str, list[str]] = {}
    for utterance in utterances:
        *folders, name = utterance.relative_stem.split("/")
        level = _level_in_name(folders, name)
        if level is not None and level > shared and not has_splits:
            level = None
        if level is None and (len(folders) <= shared + 1 or _TIMIT_FOLDERS.fullmatch("/".join(folders))):
            level = len(folders) - 1
        if level is None or homes.setdefault(folders[level], folders[:level]) != folders[:level]:
            choices = folders[shared:] if level is None else folders[min(shared, level) : level + 1]
            pattern = "^" + "[^/]+/" * shared + "([^/]+)/"
            raise JanusError(
                f"cannot tell whether the speaker of {utterance.file} is {' or '.join(choices)}; say which with"
                f" -speakerPattern, as in -speakerPattern '{pattern}' for {folders[min(shared, len(folders) - 1)]}"
            )
        utterance.speaker = folders[level]


def _level_in_name(folders: list[str], name: str) -> int | None:
    """The outermost folder that starts the name (19/198/19-198-0001), else one within it (fash/an251-fash-b)."""
    parts = f"-{name.replace('_', '-')}-"
    places = [(parts.find(f"-{folder.replace('_', '-')}-"), level) for level, folder in enumerate(folders)]
    return min(((place > 0, level) for place, level in places if place >= 0), default=(None, None))[1]
