"""From a label file to the model of each frame."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, did_you_mean, quoted
from pyjanus.files import FilePath
from pyjanus.files.compression import unpacked_name
from pyjanus.files.lists import BLANKS, split_blanks, split_list
from pyjanus.files.text import read_text
from pyjanus.labels.timed import Interval, place, read_segments

LabelFormat = Literal["janus", "htk", "timit", "xlabel", "ctm", "textgrid"]
Integers = NDArray[np.intp]

SUFFIXES: dict[str, LabelFormat] = {"mlf": "htk", "rec": "htk", "phn": "timit", "ctm": "ctm", "textgrid": "textgrid"}
"""Not .lab, which HTK and xlabel both use."""
PARTIAL_KEY = "partialLabels"
"""In a record, with the value 1: the utterance's labels are meant to stop short of its frames."""
SEGMENTS = ("b", "m", "e")
MAX_OVERRUN_FRAMES = 3
MAX_SHORTFALL_SECONDS = 0.5
MAX_WINDOW_FRAMES = 10
"""A front end with a longer window has fewer frames, but not by more than this."""

_COUNTING = [str(number) for number in range(2000)]
_OTHER_FORMATS = "; for another format use -format htk, timit, xlabel, ctm or textgrid"


def read_frame_labels(
    file: FilePath,
    models: Mapping[str, int],
    frame_n: int,
    *,
    start: float,
    shift: float,
    format: LabelFormat | None = None,
    key: str | None = None,
    tier: str | None = None,
    sampling_rate: float = 16000.0,
    excerpt: bool = False,
    partial: bool = False,
) -> tuple[Integers, Integers]:
    """The frame and the model index of each label, in the order of the file.

    Frame 0 is `start` seconds into the recording, and frames are `shift` seconds apart. Timed labels may go on past
    an `excerpt` of a recording; frames that start later than the recording are one. Only `partial` labels, and those
    of a CTM, may stop far short of the last frame.
    """
    format = format or format_by_name(file) or "janus"
    if tier is not None and format != "textgrid":
        raise JanusError(f"{file}: only a TextGrid has tiers, and this is read as {format}")
    if format == "janus":
        frames, indices = _read_janus(file, models, frame_n)
        if not partial and stops_short(int(frames.max()), frame_n, shift):
            raise JanusError(
                f"{file}: the labels stop at frame {frames.max()} but there are {frame_n} frames, one every"
                f" {1000 * shift:g} ms; are they for this utterance and this frame shift?"
                " (readLabels -partial 1 leaves the rest unlabelled)"
            )
        return frames, indices
    segments = read_segments(file, format, key=key, tier=tier, sampling_rate=sampling_rate)
    gapless = format != "ctm" and not partial
    return label_frames(file, segments, models, frame_n, start=start, shift=shift, gapless=gapless, excerpt=excerpt)


def stops_short(last_frame: int, frame_n: int, shift: float) -> bool:
    missing = frame_n - 1 - last_frame
    # In a short utterance, labels made for twice the shift fall short by less than the time allowed.
    return _is_far(missing, shift) or missing > max(frame_n / 3, MAX_WINDOW_FRAMES)


def format_by_name(file: FilePath) -> LabelFormat | None:
    stem, _, suffix = unpacked_name(file).rpartition(".")
    return SUFFIXES.get(suffix.lower()) if stem else None


def label_frames(
    file: FilePath,
    segments: Sequence[Interval],
    models: Mapping[str, int],
    frame_n: int,
    *,
    start: float,
    shift: float,
    gapless: bool,
    excerpt: bool = False,
) -> tuple[Integers, Integers]:
    """Give each frame to the segment that covers its middle, and divide a phone's frames evenly among its models."""
    # The small constant keeps a time that is exactly half a frame from falling either way by rounding error.
    bounds = np.floor((np.array([segment[:2] for segment in segments]) - start) / shift + 0.500001).astype(np.intp)
    firsts, ends = bounds.T
    overrun = int(ends.max()) - frame_n
    too_long = overrun > MAX_OVERRUN_FRAMES and not (excerpt or start > 0)
    if too_long or (gapless and _is_far(-overrun, shift)):
        raise JanusError(
            f"{file}: the labels end at {max(segment.end for segment in segments):g} s but the {frame_n} frames end at"
            f" {start + frame_n * shift:g} s; are they for this recording, and in this format's unit of time?"
        )
    # Times that were rounded may overlap by a frame.
    covered = np.maximum.accumulate(ends)[:-1]
    if (overlaps := np.flatnonzero(firsts[1:] < covered - 1)).size:
        raise JanusError(f"{place(file, segments[overlaps[0] + 1])}: the label starts before the one before it ends")
    firsts[1:] = np.maximum(firsts[1:], covered)
    inside = np.flatnonzero((firsts <= frame_n) & (ends >= 0))
    choices = {"": [-1] * len(SEGMENTS) + [1]}
    for position in inside.tolist():
        if segments[position].label not in choices:
            choices[segments[position].label] = _models_of(file, segments[position], models)
    table = np.array([choices[segments[position].label] for position in inside.tolist()], np.intp).reshape(-1, 4)
    firsts, ends = firsts[inside], ends[inside]
    kept_firsts = np.clip(firsts, 0, frame_n)
    counts = np.maximum(np.clip(ends, 0, frame_n) - kept_firsts, 0)
    owners = np.repeat(np.arange(len(inside)), counts)
    frames = np.arange(len(owners)) + (kept_firsts - (np.cumsum(counts) - counts))[owners]
    parts = (2 * (frames - firsts[owners]) + 1) * table[owners, -1] // (2 * (ends - firsts)[owners])
    indices = table[owners, parts]
    if not len(frames):
        raise JanusError(f"{file}: no label lies in the frames, from {start:g} s to {start + frame_n * shift:g} s")
    return frames[indices >= 0], indices[indices >= 0]


def _is_far(frames: int, shift: float) -> bool:
    return frames * shift > MAX_SHORTFALL_SECONDS + 1e-9


def _models_of(file: FilePath, segment: Interval, models: Mapping[str, int]) -> list[int]:
    """A label's model indices, padded to three, and then their number."""
    names = [segment.label] if segment.label in models else [f"{segment.label}-{part}" for part in SEGMENTS]
    found = [models[name] for name in names if name in models]
    if not found:
        hint = did_you_mean(segment.label, [*(name.rpartition("-")[0] for name in models), *models])
        raise JanusError(
            f"{place(file, segment)}: label {quoted(segment.label)} is neither a distribution"
            f" nor a phone with -b, -m or -e distributions{hint}"
        )
    return [*found, *[-1] * (len(SEGMENTS) - len(found)), len(found)]


def _read_janus(file: FilePath, models: Mapping[str, int], frame_n: int) -> tuple[Integers, Integers]:
    text = read_text(file)
    # NUL, which no text has, marks the line ends: when every third word is a number and the next a model, each line
    # has just those two.
    words = split_blanks(text.replace("\n", " \0 "))
    count = len(words) // 3
    if count and words[2::3].count("\0") == count == len(words) / 3:
        try:
            indices = np.fromiter(map(models.__getitem__, words[1::3]), np.intp, count)
            if count <= frame_n and words[::3] == _COUNTING[:count]:
                return np.arange(count), indices
            frames = np.fromiter(map(int, words[::3]), np.intp, count)
            if frames.min() >= 0 and frames.max() < frame_n:
                return frames, indices
        except (KeyError, ValueError, OverflowError):
            pass
    return _read_janus_lines(file, text, models, frame_n)


def _read_janus_lines(file: FilePath, text: str, models: Mapping[str, int], frame_n: int) -> tuple[Integers, Integers]:
    """The slow way, for a file with comments, braces or a fault."""
    frames: list[int] = []
    indices = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip(BLANKS)[:1] in ("", ";", "#"):
            continue
        try:
            fields = split_list(line)
            if len(fields) != 2 or not fields[0].isdecimal() or len(fields[0]) > 18:
                hint = "" if frames else _OTHER_FORMATS
                raise JanusError(f"expected a frame number and a model's name but found {quoted(line.strip())}{hint}")
            if fields[1] not in models:
                raise JanusError(f"there is no distribution {quoted(fields[1])}{did_you_mean(fields[1], models)}")
            if int(fields[0]) >= frame_n:
                raise JanusError(f"frame {fields[0]} is labelled but there are {frame_n} frames, counted from 0")
        except JanusError as error:
            raise JanusError(f"{file}:{number}: {error}") from None
        frames.append(int(fields[0]))
        indices.append(models[fields[1]])
    if not frames:
        raise JanusError(f"{file}: the file is empty: it has no labels")
    return np.array(frames, np.intp), np.array(indices, np.intp)
