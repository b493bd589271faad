"""A recording from the wild, and its frames: from one channel, without digital silence, and a block at a time."""

import math
import os
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.acoustic.scoring import Utterance
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.audio.files import Audio
from pyjanus.audio.samples import Samples, to_samples
from pyjanus.errors import JanusError, UtteranceError, is_fault_of_utterance
from pyjanus.features.audio_input import AudioRequest, audio_from
from pyjanus.features.speaker_norm import SpeakerNorm
from pyjanus.matrices.blocks import blocks
from pyjanus.matrices.dtypes import Floats, Indices
from pyjanus.plots.features import Track

DEAD_DEVIATION = 1.5
"""On the 16-bit scale. Editors and noise gates leave zeros or dither, which no model of a real pause has seen."""
DEAD_SHARE = 0.001
"""Of the loudest step's deviation. In a quiet recording, real pauses and weak sounds are no louder than dither."""
DEAD_STEPS = 5
BLOCK_STEPS = 3000
"""A step is a frame shift. A longer recording is cut where it is quietest, so that no spectrum of it all is held."""
QUIET_STEPS = 30
KEPT_BLOCKS = 16
MAX_FLOAT_SAMPLE = 8.0

_feature_sets_in_use = threading.RLock()


class Unusable(UtteranceError):
    """Audio that can be read gives the models nothing to work on."""

    def __init__(self, message: str, span: tuple[float, float] = (0, 0)) -> None:
        super().__init__(message)
        self.span = span


@dataclass(frozen=True)
class Recording:
    name: str
    file: str
    channel: int | None = None
    start: float = 0.0
    end: float = math.inf
    """In seconds."""
    whole: str = ""
    """The name of the recording that it is cut from, if it is."""
    tokens: tuple[str, ...] = ()
    """Its transcript."""
    record: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for the description."""
    samples: Audio | None = None
    """They stand in for the file."""

    @classmethod
    def of_samples(cls, audio: ArrayLike, rate: float) -> Self:
        """At `rate` Hz, as soundfile gives them: int16 or floats up to 1, with a column for each channel."""
        values = np.asarray(audio)
        if values.ndim not in (1, 2) or not values.size or values.size > len(values) ** 2:
            raise JanusError(f"expected samples, with a column for each channel, but the shape is {values.shape}")
        if values.dtype != np.int16 and not (values.dtype.kind == "f" and np.abs(values).max() <= MAX_FLOAT_SAMPLE):
            raise JanusError(f"samples must be int16, or finite floats from -1 to 1; these {values.dtype} are not")
        if not 1000 <= rate < 1_000_000:
            raise JanusError(f"the rate is in Hz, such as 16000; {rate:g} cannot be one")
        mixed = values.mean(axis=1, dtype=np.float32) if values.ndim == 2 else values
        samples = to_samples(mixed if values.dtype == np.int16 else mixed * np.float32(32768))
        return cls("samples", "samples", samples=Audio(samples, round(rate), 0))


class Heard(NamedTuple):
    """A recording's frames, as the models or their SpeakerNorm take them."""

    utterance: Utterance
    starts: Floats
    """Each frame's time in the recording."""
    bounds: list[int]
    """The first frame of each block, and the number of frames."""
    span: tuple[float, float]
    track: Track
    warp: float
    """The VTLN warp of `utterance`."""
    block: Callable[[int, float], Utterance]
    """The frames of one block at a VTLN warp."""

    def part(self, first: int, stop: int, warp: float) -> Utterance:
        whole, offset = self.utterance, 0
        if warp != self.warp:
            numbers = range(bisect_right(self.bounds, first) - 1, bisect_left(self.bounds, stop))
            whole, offset = _joined([self.block(number, warp) for number in numbers]), self.bounds[numbers[0]]
        span = slice(first - offset, stop - offset)
        return whole._replace(streams=tuple({name: each[name][span] for name in each} for each in whole.streams))


class FrontEnd(NamedTuple):
    senone_set: SenoneSet
    audio_key: str

    @property
    def norm(self) -> SpeakerNorm | None:
        """The normalisation that gives the models their one feature, if there is such."""
        norm, streams = self.senone_set.feature_set.norm, self.senone_set.stream
        features = [each.distrib_set.mixtures.features for each in streams]
        return norm if norm is not None and features == [[norm.target]] else None

    def hear(self, recording: Recording, warp: float = 1.0) -> Heard:
        sound, parts = _Sound(recording, self), list[Utterance]()
        while len(parts) < len(sound.bounds) - 1:
            parts.append(self._block(sound, len(parts), warp))
        first, lengths = parts[0], [len(part.frames) for part in parts]
        times = [part.start + part.shift * np.arange(len(part.frames)) for part in parts]
        if sound.audio:
            starts, track = np.concatenate([*map(sound.restore, count(), times)]), sound.track
        elif (recording.channel, recording.start, recording.end) == (None, 0, math.inf) and not recording.samples:
            starts, track = times[0], Track(recording.name, first.frames, first.start, first.shift)
        else:
            raise JanusError("the description does not read its audio with readADC, so it can only take whole files")
        span = _span(recording, track, float(starts[-1]) + first.shift)
        whole = _joined(parts)._replace(start=first.start + (track.start if sound.audio else 0))
        block = lru_cache(KEPT_BLOCKS)(partial(self._block, sound))
        return Heard(whole, starts, np.cumsum([0, *lengths]).tolist(), span, track, warp, block)

    def _block(self, sound: "_Sound", number: int, warp: float) -> Utterance:
        recording = sound.recording
        record = {"utt": recording.name, self.audio_key: recording.file, **recording.record}
        try:
            with _feature_sets_in_use, audio_from(sound.reader(number)):
                sound.features.eval(record | ({"WARP": warp} if warp != 1 else {}), access=False)
                frames = self._current()
                if recording.samples:  # the record names no file, so nothing could evaluate it again
                    sound.features.begin_utterance({})
                return frames
        except JanusError as error:
            if sound.audio and is_fault_of_utterance(error):
                raise Unusable(str(error), _span(recording, sound.track)) from None
            raise

    def _current(self) -> Utterance:
        if (norm := self.norm) is None:
            return self.senone_set.current()
        features, name = self.senone_set.feature_set, norm.source
        return Utterance.of(features, {name: features.frames(name)})


def _joined(parts: list[Utterance]) -> Utterance:
    streams = tuple(
        {name: np.concatenate([part.streams[number][name] for part in parts]) for name in stream}
        for number, stream in enumerate(parts[0].streams)
    )
    return parts[0]._replace(streams=streams)


def _span(recording: Recording, track: Track, least_end: float = 0.0) -> tuple[float, float]:
    end = max(track.seconds(len(track.values)), least_end)
    return round(track.start if recording.start else 0.0, 7), round(end, 7)


class _Sound:
    """Gives a description one block of the recording at each eval. Its first readADC decides what the blocks are."""

    def __init__(self, recording: Recording, front_end: FrontEnd) -> None:
        self.recording, self.features = recording, front_end.senone_set.feature_set
        self.audio: list[Audio] = []
        """The whole of what each readADC asks for."""
        self.bounds = [0, 0]
        """Of the blocks, among the steps that are kept."""

    def reader(self, block: int) -> Callable[[AudioRequest], Audio]:
        calls = count()

        def read(request: AudioRequest) -> Audio:
            if os.fspath(request.file) != self.recording.file:
                return request.read()
            if (call := next(calls)) == len(self.audio):
                self.audio.append(self._read(request))
                if not call:
                    self._plan(self.audio[0])
            samples, steps = self.audio[call].samples, self.kept[self.bounds[block] : self.bounds[block + 1]]
            whole_steps = len(samples) // self.size
            chosen = samples[: whole_steps * self.size].reshape(-1, self.size)[steps[steps < whole_steps]]
            has_tail = not len(steps) or steps[-1] == whole_steps - 1
            tail = samples[whole_steps * self.size if has_tail else len(samples) :]
            return Audio(np.append(chosen, tail), self.audio[call].rate, 0)

        return read

    def restore(self, block: int, times: Floats) -> Floats:
        """From a block's time to the recording's."""
        step, steps = self.size * self.track.step, self.kept[self.bounds[block] : self.bounds[block + 1]]
        places = np.minimum((times / step + 1e-6).astype(int), len(steps) - 1)
        return self.track.start + times + (steps[places] - places) * step

    def _read(self, request: AudioRequest) -> Audio:
        recording = self.recording

        def select(length: int, hertz: int) -> slice:
            rate = hertz or 1000 * self.features.sampling_rate
            first, stop = (round(min(time * rate, length)) for time in (recording.start, recording.end))
            if first >= stop:
                raise UtteranceError(f"it starts at {recording.start:g} s, but its file has only {length / rate:g} s")
            within = request.select(stop - first, hertz)
            return slice(first + within.start, first + within.stop)

        if given := recording.samples:
            if request.channel not in (None, 1):
                raise JanusError(f"the description reads channel {request.channel}, so it needs a file")
            span = select(len(given.samples), given.rate)
            return Audio(given.samples[span], given.rate, span.start)
        asked = request._replace(select=select, channel=recording.channel or request.channel)
        audio = asked.read()
        if asked.channel is not None or audio.channels == 1:
            return audio
        total = audio.samples.astype(np.float32)
        for channel in range(2, audio.channels + 1):
            total += asked._replace(channel=channel).read().samples
        total /= audio.channels
        return audio._replace(samples=to_samples(total))

    def _plan(self, audio: Audio) -> None:
        wanted, file = 1000 * self.features.sampling_rate, self.recording.file
        hertz = audio.rate or wanted
        self.track = Track(self.recording.name, audio.samples, audio.first / hertz, 1 / hertz)
        if hertz < wanted:
            raise UtteranceError(
                f"{file} is at {hertz / 1000:g} kHz, and lacks sound that models for {wanted / 1000:g} kHz rely on"
            )
        self.size = max(1, round(hertz * self.features.frame_shift / 1000))
        deviations = _deviations(audio.samples, self.size)
        if len(deviations) > 0 and deviations.max() < DEAD_DEVIATION:
            raise UtteranceError(f"{file} is silent")
        quiet = deviations < min(DEAD_DEVIATION, DEAD_SHARE * deviations.max(initial=0))
        run = np.cumsum(np.diff(quiet, prepend=False))
        self.kept: Indices = np.flatnonzero(~quiet | (np.bincount(run)[run] < DEAD_STEPS))
        self.bounds = _block_bounds(deviations[self.kept])


def _deviations(samples: Samples, size: int) -> Floats:
    steps = samples[: len(samples) // size * size].reshape(-1, size)
    deviations = np.empty(len(steps))
    for block in blocks(len(steps), size):
        values = steps[block].astype(np.float32)
        values -= values[:, :1].copy()  # so that an offset costs no precision
        means = values @ np.full(size, 1 / size, np.float32)
        deviations[block] = np.sqrt(np.maximum(np.vecdot(values, values) / size - means**2, 0))
    return deviations


def _block_bounds(deviations: NDArray[Any]) -> list[int]:
    bounds, least = [0], BLOCK_STEPS // 3
    while (left := len(deviations) - bounds[-1]) > BLOCK_STEPS:
        first, stop = bounds[-1] + least, bounds[-1] + min(BLOCK_STEPS, left - least)
        loudness = np.convolve(deviations[first:stop], np.ones(QUIET_STEPS), "valid")
        bounds.append(first + int(loudness.argmin()) + QUIET_STEPS // 2)
    return [*bounds, len(deviations)]
