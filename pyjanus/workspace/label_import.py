"""Turning the labels that come with a corpus into frame labels in a workspace's phones."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pyjanus.errors import JanusError, explain
from pyjanus.files import FilePath
from pyjanus.files.compression import unpacked_name
from pyjanus.files.text import read_lines
from pyjanus.labels.frames import SEGMENTS, LabelFormat, format_by_name, label_frames, read_frame_labels
from pyjanus.labels.timed import Interval, read_segments, utterance_keys
from pyjanus.lexicon.spelling import Lexicon
from pyjanus.sources.folders import AUDIO_SUFFIXES, walk
from pyjanus.sources.problems import Problems
from pyjanus.sources.utterances import SourceUtterance

_USUAL_SUFFIXES = {
    "timit": ".phn",
    "textgrid": ".textgrid",
    "ctm": ".ctm",
    "htk": ".lab",
    "xlabel": ".lab",
    "janus": "",
}


class CorpusLabels:
    """A folder with a file for each utterance or recording, or one CTM or MLF for all."""

    def __init__(
        self,
        place: FilePath,
        format: LabelFormat | None,
        tier: str | None,
        lexicon: Lexicon,
        phone_map: Mapping[str, str],
        problems: Problems,
    ) -> None:
        self.place, self.format, self.tier, self.lexicon, self.problems = place, format, tier, lexicon, problems
        # A lexicon with no words of its own leaves it to the labels to say what the phones are.
        self._phone = lexicon.phone if any(map(lexicon.is_speech, lexicon)) else lexicon.add_phone
        self.names: list[str] = []
        self._models: dict[str, int] = {}
        self._translations: dict[str, str | None] = {"": "", **phone_map}
        for label, phone in phone_map.items():
            if phone and self._phone(phone) != phone:
                raise JanusError(f"-phoneMap takes {label} to {phone}, which is not a phone of the lexicon")
        self._files: dict[str, list[str]] = {}
        self._keys: set[str] = set()
        self._last: tuple[Any, list[Interval]] = None, []
        if os.path.isdir(place):
            self._list_files()
        elif (format or format_by_name(place)) in ("ctm", "htk"):
            self._keys = utterance_keys(place, format or format_by_name(place) or "")
        else:
            os.stat(place)
            raise JanusError(f"{place}: -labels is a folder, or one CTM or MLF (-labelFormat ctm or htk) for all")

    def frames(
        self, utterance: SourceUtterance, frame_n: int, shift: float, rate: int, *, required: bool
    ) -> tuple[list[int], list[str]] | None:
        """Each label's frame and model; None if there are none, or after a problem. `rate` is the source audio's."""
        own_names = (utterance.relative_stem, utterance.key)
        # The recording comes first: where both have one name, its labels cover more than the utterance.
        name = next((name for name in (utterance.recording, *own_names) if name and self._has(name)), None)
        if name is None:
            if required:
                self.problems.add("utterances without labels", utterance.key, [utterance.key])
            return None
        try:
            file = self._file_for(name)
            format = self.format or format_by_name(file) or "janus"
            excerpt = name == utterance.recording
            start = utterance.start if excerpt else 0.0
            if format == "janus":
                if start:
                    raise JanusError(f"{file}: frame labels must be for one utterance, not for its whole recording")
                if self._phone == self.lexicon.add_phone:
                    for model in {line.split()[-1].strip("{}") for _, line in read_lines(file, comments=(";", "#"))}:
                        self._translate(model)
                frames, indices = read_frame_labels(
                    file, self._all_models(), frame_n, start=0, shift=shift, tier=self.tier
                )
            else:
                segments = self._read(file, format, name if self._keys else None, rate)
                if excerpt:
                    segments = _around(segments, start, start + frame_n * shift)
                if (segments := self._translated(segments, utterance.key)) == []:
                    return None
                frames, indices = label_frames(
                    file,
                    segments,
                    self._all_models(),
                    frame_n,
                    start=start,
                    shift=shift,
                    gapless=format != "ctm",
                    excerpt=excerpt,
                )
                if not len(frames):
                    raise JanusError(f"{file}: every label for {utterance.key} is blank")
        except (JanusError, OSError) as error:
            hint = " (here: -labelFormat)" if "use -format" in str(error) else ""
            self.problems.add("unusable labels", explain(error) + hint, [utterance.key])
            return None
        return frames.tolist(), [self.names[index] for index in indices.tolist()]

    def account_for(self, utterances: Iterable[SourceUtterance]) -> None:
        """List the labels that belong to none of the utterances. The others are no strays, even beside the audio."""
        names = {name for each in utterances for name in (each.recording, each.relative_stem, each.key)}
        for key in sorted(self._keys - names):
            self.problems.pass_over("labels without an utterance", f"{self.place}: {key}")
        owned = {file for name in names for file in self._files.get(name, ())}
        files = {file for found in self._files.values() for file in found if self._is_label_file(file)}
        self.problems.forget_unused([os.fspath(self.place), *files])
        for file in sorted(files - owned):
            self.problems.pass_over("labels without an utterance", file)

    def _is_label_file(self, file: str) -> bool:
        suffix = os.path.splitext(unpacked_name(file))[1].lower()
        return suffix == _USUAL_SUFFIXES[self.format or "janus"] or format_by_name(file) is not None

    def _all_models(self) -> dict[str, int]:
        if len(self.names) != len(SEGMENTS) * len(self.lexicon.phones):
            self.names = [f"{phone}-{segment}" for phone in sorted(self.lexicon.phones) for segment in SEGMENTS]
            self._models = {name: index for index, name in enumerate(self.names)}
        return self._models

    def _translate(self, label: str) -> str | None:
        stem, _, part = label.rpartition("-")
        phone = self._phone(stem) if stem and part in SEGMENTS else None
        return f"{phone}-{part}" if phone else self._phone(label)

    def _has(self, name: str) -> bool:
        return name in self._keys or name in self._files

    def _list_files(self) -> None:
        for parent, names in walk(Path(self.place)):
            for name in names:
                plain = unpacked_name(name)
                stem, suffix = os.path.splitext(plain)
                if suffix.lower() not in (*AUDIO_SUFFIXES, ".npy"):
                    for key in {plain, stem, parent + plain, parent + stem}:
                        self._files.setdefault(key, []).append(os.path.join(self.place, parent + name))

    def _file_for(self, name: str) -> FilePath:
        """Transcripts and word labels may lie beside the phone labels, under the same stem."""
        if self._keys:
            return self.place
        files = self._files[name]
        wanted = (os.path.basename(name) + _USUAL_SUFFIXES[self.format or "janus"]).lower()
        for choices in (
            [file for file in files if unpacked_name(os.path.basename(file)).lower() == wanted],
            [file for file in files if (known := format_by_name(file)) and self.format in (None, known)],
            [file for file in files if not file.lower().endswith(".txt")],
        ):
            if len(choices) == 1:
                return choices[0]
        raise JanusError(f"cannot tell which file has the labels of {name}, among: {' '.join(files[:5])}")

    def _read(self, file: FilePath, format: str, key: str | None, rate: int) -> list[Interval]:
        if self._last[0] != (file, key):
            self._last = (file, key), read_segments(file, format, key=key, tier=self.tier, sampling_rate=rate)
        return self._last[1]

    def _translated(self, segments: list[Interval], key: str) -> list[Interval]:
        """The segments in the lexicon's phones; none if some label is unknown."""
        known = self._translations
        for label in {segment.label for segment in segments} - known.keys():
            known[label] = self._translate(label)
        if unknown := dict.fromkeys(segment.label for segment in segments if known[segment.label] is None):
            for label in unknown:
                self.problems.add("labels that are not phones of the lexicon (see -phoneMap)", label, [key])
            return []
        return [Interval(start, end, known[label] or "", line) for start, end, label, line in segments]


def _around(segments: list[Interval], start: float, end: float) -> list[Interval]:
    """The segments between two times, and one more on each side."""
    first = bisect_left(segments, start, key=lambda segment: segment.start)
    return segments[max(first - 1, 0) : bisect_right(segments, end, key=lambda segment: segment.start) + 1]
