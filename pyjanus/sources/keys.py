"""Keys become the names of files, and the lines of work lists."""

import re
from collections.abc import Iterable

from pyjanus.files.compression import is_compressed
from pyjanus.labels.frames import format_by_name
from pyjanus.sources.problems import Problems
from pyjanus.sources.utterances import SourceUtterance

MAX_KEY_BYTES = 240
_UNSAFE = re.compile(r'[\s/\\{}"]|^[#;.]')


def safe_key(key: str) -> str:
    """A key that can be a file's name, a line of a work list and the name of Janus-format labels."""
    key = _UNSAFE.sub("_", key)
    return key.replace(".", "_") if format_by_name(key) or is_compressed(key) else key


def check_keys(utterances: Iterable[SourceUtterance], problems: Problems) -> None:
    """Those that pass have different safe keys, even on a file system that ignores letter case."""
    owners: dict[str, SourceUtterance] = {}
    for utterance in utterances:
        key = utterance.key
        owner = owners.setdefault(safe_key(key).casefold(), utterance)
        if owner is not utterance:
            problems.add("keys that give one file name", f"{owner.key} and {key}", {owner.key, key})
        elif len(key.encode(errors="replace")) > MAX_KEY_BYTES or not (key + (utterance.speaker or "")).isprintable():
            problems.add("keys that are too long or are not text", ascii(key), [key])
