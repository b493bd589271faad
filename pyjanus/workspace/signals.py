"""Checking a corpus's audio, or its features, and copying them into a workspace."""

import math
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyjanus.audio.files import read_audio
from pyjanus.errors import JanusError, explain, log
from pyjanus.features.feature import Feature, Frames, count_steps
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.files import read_features
from pyjanus.features.resampling import resample
from pyjanus.files.locations import locate
from pyjanus.objects.progress import progress
from pyjanus.sources.problems import Problems
from pyjanus.sources.utterances import SourceUtterance
from pyjanus.workspace import layout

MAX_SEGMENT_OVERRUN_SECONDS = 0.5


class Signals(ABC):
    """What is wrong with an utterance's file goes to `problems`."""

    def __init__(self, problems: Problems) -> None:
        self.problems = problems

    @property
    @abstractmethod
    def signal_form(self) -> layout.SignalForm: ...

    @abstractmethod
    def check(self, utterances: Sequence[SourceUtterance]) -> None:
        """The methods below are for utterances that have passed this."""

    @abstractmethod
    def frame_count(self, utterance: SourceUtterance) -> int: ...

    @abstractmethod
    def frame_seconds(self) -> float: ...

    @abstractmethod
    def source_rate(self, utterance: SourceUtterance) -> int:
        """The rate in Hz at which its labels count samples."""

    @abstractmethod
    def write(self, utterance: SourceUtterance, folder: Path, key: str) -> None: ...

    @abstractmethod
    def seconds(self, utterances: Sequence[SourceUtterance]) -> float: ...

    def log_changes(self, utterances: Sequence[SourceUtterance]) -> None:  # noqa: B027
        """Say how the copies differ from the originals."""


class _Probed(NamedTuple):
    length: int
    rate: int
    is_mono: bool


class AudioSignals(Signals):
    def __init__(self, problems: Problems, khz: float | None, channel: int | None) -> None:
        super().__init__(problems)
        self.khz, self.channel, self.rate = khz, channel, layout.USUAL_RATE
        self._recordings: dict[str, _Probed] = {}
        self._defaults = FeatureSet()

    @property
    def signal_form(self) -> layout.SignalForm:
        return layout.SignalForm(self.rate)

    def check(self, utterances: Sequence[SourceUtterance]) -> None:
        users: dict[str, list[SourceUtterance]] = {}
        for utterance in utterances:
            users.setdefault(utterance.file, []).append(utterance)
        with progress("checking audio", len(users)) as advance:
            for file, members in users.items():
                advance(1)
                try:
                    self._recordings[file] = _probe(file, max(self._channel(each) or 1 for each in members))
                except (JanusError, OSError) as error:
                    self.problems.add("unreadable audio", explain(error), [each.key for each in members])
        rates = Counter(recording.rate for recording in self._recordings.values())
        commonest = min(rates, key=lambda rate: (-rates[rate], rate), default=self.rate)
        self.rate = round(1000 * self.khz) if self.khz else min(commonest, self.rate)
        for utterance in utterances:
            if utterance.file in self._recordings:
                self._check_part(utterance)

    def frame_count(self, utterance: SourceUtterance) -> int:
        return (self._length(utterance) - self._samples_in(layout.WINDOW)) // self._samples_in("1f") + 1

    def frame_seconds(self) -> float:
        return self._samples_in("1f") / self.rate

    def source_rate(self, utterance: SourceUtterance) -> int:
        return self._recordings[utterance.file].rate

    def write(self, utterance: SourceUtterance, folder: Path, key: str) -> None:
        recording, span = self._recordings[utterance.file], self._span(utterance)
        channel = 1 if recording.is_mono else self._channel(utterance) or 1
        try:
            samples = read_audio(utterance.file, channel=channel, select=lambda *_: span).samples
            if recording.rate != self.rate:
                samples = resample(Feature(samples, self._defaults, recording.rate / 1000), self.rate / 1000).samples
        except (JanusError, OSError) as error:
            self.problems.add("unreadable audio", explain(error), [utterance.key])
        else:
            layout.write_audio(folder, key, samples, self.rate)

    def seconds(self, utterances: Sequence[SourceUtterance]) -> float:
        return sum(map(self._length, utterances)) / self.rate

    def log_changes(self, utterances: Sequence[SourceUtterance]) -> None:
        for rate, count in sorted(Counter(map(self.source_rate, utterances)).items()):
            change = f"resampled {count} utterances from {rate / 1000:g} to {self.rate / 1000:g} kHz"
            if rate < self.rate:
                log.warning(f"{change}; they have nothing above {rate / 2000:g} kHz (see -samplingRate)")
            elif rate > self.rate:
                log.info(change)

    def _check_part(self, utterance: SourceUtterance) -> None:
        recording, key = self._recordings[utterance.file], utterance.key
        seconds = recording.length / recording.rate
        if not recording.is_mono and not self._channel(utterance):
            self.problems.add("multi-channel audio (choose a channel with -channel)", utterance.file, [key])
        elif recording.is_mono and (utterance.channel or 1) > 1:
            self.problems.add("unreadable audio", f"{utterance.file} has no channel {utterance.channel}", [key])
        elif utterance.start >= seconds or seconds + MAX_SEGMENT_OVERRUN_SECONDS < utterance.end < math.inf:
            detail = f"{key} runs from {utterance.start:g} to {utterance.end:g} s, of {seconds:g} s"
            self.problems.add("segments past the end of their recording", detail, [key])
        elif self.frame_count(utterance) < 1:
            self.problems.add("utterances shorter than one frame", key, [key])

    def _channel(self, utterance: SourceUtterance) -> int | None:
        return utterance.channel or self.channel

    def _span(self, utterance: SourceUtterance) -> slice:
        length, rate, _ = self._recordings[utterance.file]
        return slice(*(round(min(time * rate, length)) for time in (utterance.start, utterance.end)))

    def _length(self, utterance: SourceUtterance) -> int:
        span = self._span(utterance)
        return -((span.start - span.stop) * self.rate // self.source_rate(utterance))

    def _samples_in(self, time: str) -> int:
        return count_steps(time, self.rate / 1000, FeatureSet.frame_shift.default, True)


class FeatureSignals(Signals):
    def __init__(self, problems: Problems, khz: float | None, shift: float) -> None:
        """`shift` is in ms."""
        super().__init__(problems)
        self.rate, self.shift, self.size = round(1000 * khz) if khz else layout.USUAL_RATE, shift, 0
        self._shapes: dict[str, tuple[int, ...]] = {}

    @property
    def signal_form(self) -> layout.SignalForm:
        return layout.SignalForm(self.rate, self.size, self.shift)

    def check(self, utterances: Sequence[SourceUtterance]) -> None:
        with progress("checking features", len(utterances)) as advance:
            for utterance in utterances:
                advance(1)
                try:
                    _require_regular(utterance.file)
                    frames = _frames(utterance)
                    if not frames.size or not np.isfinite(frames).all():
                        raise JanusError(f"{utterance.file}: it is empty, or has values that are not finite")
                    self._shapes[utterance.key] = frames.shape
                except (JanusError, OSError) as error:
                    self.problems.add("unreadable features", explain(error), [utterance.key])
        sizes = Counter(size for _, size in self._shapes.values())
        self.size = max(sizes, key=sizes.__getitem__, default=0)
        for key, (_, size) in self._shapes.items():
            if size != self.size:
                kind = f"features whose frames do not have the usual {self.size} coefficients"
                self.problems.add(kind, f"{key} has {size}", [key])

    def frame_count(self, utterance: SourceUtterance) -> int:
        return self._shapes[utterance.key][0]

    def frame_seconds(self) -> float:
        return self.shift / 1000

    def source_rate(self, utterance: SourceUtterance) -> int:
        return self.rate

    def write(self, utterance: SourceUtterance, folder: Path, key: str) -> None:
        layout.write_features(folder, key, _frames(utterance))

    def seconds(self, utterances: Sequence[SourceUtterance]) -> float:
        return sum(map(self.frame_count, utterances)) * self.frame_seconds()


def _frames(utterance: SourceUtterance) -> Frames:
    return read_features(utterance.file, ["FEAT"], (), None).parts[0]


def _require_regular(location: str) -> None:
    """A pipe could not be read twice."""
    if not os.path.isfile(file := locate(location).file):
        os.stat(file)
        raise JanusError(f"{file}: not a regular file")


def _probe(file: str, channel: int) -> _Probed:
    """Read one sample. A file of several channels must have this one."""
    found = []

    def first_sample(length: int, rate: int) -> slice:
        found.append((length, rate))
        return slice(0, 1)

    _require_regular(file)
    audio = read_audio(file, select=first_sample)
    if not audio.rate:
        raise JanusError(f"{file}: no header gives its sampling rate; convert it to WAV")
    if audio.channels > 1 and channel > 2:
        read_audio(file, channel=channel, select=first_sample)
    return _Probed(*found[0], is_mono=audio.channels == 1)
