"""Lists of speakers and trials as a caller gives them: a file or, from Python, a mapping or a sequence."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.kaldi import speaker_lists
from pyjanus.kaldi.speaker_lists import LABELS, SpeakerLabels, Trials
from pyjanus.kaldi.vectors import first_repeat
from pyjanus.objects.marks import FromText
from pyjanus.objects.sets import collector_paused

FILE_IN_TCL = FromText(os.path.expanduser, "file")

Listing: TypeAlias = Annotated[FilePath | Mapping[Any, Any] | Iterable[Any], FILE_IN_TCL]
"""A file, or its contents in memory. There, `str(key)` is the name, and the rows of an array are named 0, 1, ..."""


def listing_title(source: object, what: str) -> str:
    """What messages call a list."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"the given {what}"


def is_keyed(source: Listing) -> bool:
    """Whether a list names its entries. Having `items` decides, since a pandas Series is no Mapping."""
    return isinstance(source, str | os.PathLike) or hasattr(source, "items")


def speakers_from(utt2spk: Listing) -> SpeakerLabels:
    """A mapping from utterances to speakers, or the speaker of each row."""
    if isinstance(utt2spk, str | os.PathLike):
        return speaker_lists.read_utt2spk(utt2spk)
    speaker_of = _by_name(utt2spk, "utt2spk")
    if any(isinstance(speaker, list | tuple | set | np.ndarray) for speaker in speaker_of.values()):
        raise JanusError("the given utt2spk must have one speaker for each utterance, not a list")
    names, indices = _numbered(speaker_of.values())
    return SpeakerLabels(list(speaker_of), indices, names)


def utterances_from(spk2utt: Listing) -> dict[str, list[str]]:
    """A mapping from speakers to lists of utterances."""
    if isinstance(spk2utt, str | os.PathLike):
        return speaker_lists.read_spk2utt(spk2utt)
    utterances_of = {}
    for speaker, given in _by_name(spk2utt, "spk2utt").items():
        utterances_of[speaker] = utterances = list(map(str, _fields(given)))
        if not utterances:
            raise JanusError(f"the given spk2utt: speaker {speaker} needs a list of utterances, not {given!r}")
        if (repeat := first_repeat(utterances)) is not None:
            raise JanusError(f"the given spk2utt: key {utterances[repeat]} is repeated")
    return utterances_of


def counts_from(num_utts: Listing) -> dict[str, float]:
    """A mapping from speakers to their numbers of utterances, or the number for each row."""
    if isinstance(num_utts, str | os.PathLike):
        return speaker_lists.read_num_utts(num_utts)
    counts = {name: _real(count, "the given num_utts", name) for name, count in _by_name(num_utts, "num_utts").items()}
    if (least := min(counts.values())) <= 0:
        raise JanusError(f"the given num_utts: the number of utterances must be positive, not {least:g}")
    return counts


def trials_from(trials: Listing) -> Trials:
    """Rows of (enrol, test) or (enrol, test, label), or a mapping from pairs to labels."""
    if isinstance(trials, str | os.PathLike):
        return speaker_lists.read_trials(trials)
    return _pairs(trials, "the given trials", scored=False)


def scores_from(scores: Listing) -> Trials:
    """Rows of (enrol, test, score), which may end in a label, or a mapping from pairs to scores."""
    if isinstance(scores, str | os.PathLike):
        return speaker_lists.read_scores(scores)
    return _pairs(scores, "the given scores", scored=True)


def _by_name(source: Any, what: str) -> dict[str, Any]:
    items = list(source.items() if is_keyed(source) else enumerate(source))
    names = [str(key) for key, _ in items]
    if not items:
        raise JanusError(f"the given {what} is empty")
    if (repeat := first_repeat(names)) is not None:
        raise JanusError(f"the given {what}: key {names[repeat]} is repeated")
    return {name: value for name, (_, value) in zip(names, items, strict=True)}


@collector_paused()
def _pairs(source: Iterable[Any], title: str, scored: bool) -> Trials:
    if isinstance(source, Mapping):
        source = [(*_fields(pair), value) for pair, value in source.items()]
    rows = list(map(_fields, source))
    if not rows:
        raise JanusError(f"{title} are empty")
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]) or len(row) - scored not in (2, 3):
            layout = f"(enrol, test{', score' * scored}), with a label last in all rows or none"
            raise JanusError(f"{title}:{number}: expected {layout}")
    enrol, test, *rest = zip(*rows, strict=True)
    (enrol_names, enrol_indices), (test_names, test_indices) = _numbered(enrol), _numbered(test)
    scores = np.array([_real(score, title, number) for number, score in enumerate(rest.pop(0))]) if scored else None
    labels = np.array([_label(label, title, number) for number, label in enumerate(rest[0])]) if rest else None
    return Trials(title, enrol_names, test_names, enrol_indices, test_indices, labels, scores, [(0, range(len(rows)))])


def _fields(row: Any) -> tuple[Any, ...]:
    """A string is one value, and no row of them."""
    return tuple(row) if hasattr(row, "__iter__") and not isinstance(row, (str, bytes)) else ()


def _numbered(values: Iterable[Any]) -> tuple[list[str], NDArray[np.int32]]:
    index_of: dict[str, int] = {}
    indices = np.array([index_of.setdefault(str(value), len(index_of)) for value in values], np.int32)
    return list(index_of), indices


def _real(value: Any, title: str, key: object) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise JanusError(f"{title}:{key}: {quoted(str(value))} is not a finite number")
    return number


def _label(value: Any, title: str, row: int) -> bool:
    if isinstance(value, str) and value.lower() in LABELS:
        return LABELS[value.lower()]
    if np.ndim(value) or value not in (0, 1):
        raise JanusError(
            f"{title}:{row}: {quoted(str(value))} is not a label: expected True, False, {', '.join(LABELS)}"
        )
    return bool(value)
