"""One feature of a FeatureSet: samples or frames, their timing, and where they came from."""

import functools
import math
import re
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.audio.samples import Samples, to_samples
from pyjanus.errors import JanusError, UtteranceError, quoted
from pyjanus.matrices.arrays import MAX_ELEMENTS, shape_text
from pyjanus.matrices.matrix import FMatrix
from pyjanus.matrices.vector import SVector
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import option

Frames: TypeAlias = NDArray[np.float32]
"""Shape (frames, coefficients)."""
Values: TypeAlias = NDArray[np.float32 | np.int16]
"""Frames, or samples."""
Time: TypeAlias = str | float
"""A number and a unit: s, ms, f (frames) or p (samples). A bare number counts the feature's own frames or samples."""

MAX_KHZ = 1000.0
_TIME = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:([smfp])[a-z]*)?\s*")


class Defaults(Protocol):
    """The set, whose timing a feature has when it has none of its own."""

    sampling_rate: Any
    frame_shift: Any


@functools.lru_cache(maxsize=1024)
def count_steps(time: Time, rate: float, shift: float, of_samples: bool) -> int:
    """A time as the nearest whole number of samples, or of frames. `rate` is in kHz and `shift` in ms."""
    match = _TIME.fullmatch(str(time))
    if not match or abs(float(match[1])) > 1e12:
        raise JanusError(f"{quoted(str(time))} is not a time, such as 16ms, 1.5s, 3f (frames) or 256p (samples)")
    milliseconds = {"s": 1000.0, "m": 1.0, "f": shift, "p": 1 / rate}
    step = milliseconds["p" if of_samples else "f"]
    return round(float(match[1]) * milliseconds.get(match[2], step) / step)


def select_span(first: Time, last: Time, length: int, rate: float, shift: float, of_samples: bool) -> slice:
    """From `first` to `last`, both included. Segment times are often rounded up, so `last` may overrun by 0.1 s."""
    if first == 0 and last == "end" and length:
        return slice(0, length)
    start, end = (
        length - 1 if time in ("end", "last") else count_steps(time, rate, shift, of_samples) for time in (first, last)
    )
    per_second = 1000 * rate if of_samples else 1000 / shift
    in_seconds = _TIME.fullmatch(last) if isinstance(last, str) else None
    overrun = 0.1 * per_second if in_seconds and in_seconds[2] in ("s", "m") else 0
    if not (0 <= start <= end < length + overrun and start < length):
        noun = "samples" if of_samples else "frames"
        raise UtteranceError(f"{first} to {last} is not a range within its {length} {noun} ({length / per_second:g} s)")
    return slice(start, min(end + 1, length))


def check_rate(rate: float) -> float:
    if not 0.001 <= rate < MAX_KHZ:
        raise JanusError(f"a sampling rate is in kHz, such as 16 or 44.1; {rate:g} cannot be one")
    return rate


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_ELEMENTS:
        raise JanusError(f"the result would have {shape_text(shape)} values; the limit is {MAX_ELEMENTS:,}")


def overlapping_rows(values: NDArray[Any], size: int, hop: int) -> NDArray[Any]:
    """Every window that fits, as a view. numpy's own function for this costs more than windowing an utterance."""
    step = values.itemsize
    return np.ndarray(((len(values) - size) // hop + 1, size), values.dtype, values, 0, (hop * step, step))


class Feature(JanusObject):
    """Samples (an SVector) or frames (an FMatrix), with their timing."""

    made_by = "FeatureSet"
    parts = ["data"]
    caches = ["doubt"]

    transient = False
    """It belongs to one utterance, and goes at the next eval."""
    excerpt = False
    """It is only part of its recording, so the recording's labels may go on past its end."""
    is_spectrum = False
    """Its coefficients are powers at frequencies from 0 to half the sampling rate."""
    doubt = ""
    """Why it must not be trained on or scored, if there is a reason."""

    def __init__(
        self,
        values: NDArray[Any],
        defaults: Defaults,
        rate: float = 0.0,
        shift: float = 0.0,
        start: float = 0.0,
        audio_rates: tuple[float, ...] = (),
    ) -> None:
        """`values` are kept, not copied: int16 samples, or float32 frames. A rate or shift of 0 is the set's."""
        self.data: FMatrix | SVector = (FMatrix if values.ndim == 2 else SVector).wrap(values)
        self.defaults, self._rate, self._shift, self._start = defaults, rate, shift, start
        self.audio_rates = audio_rates
        """The rate in the audio file's header, then each that it was converted to. Empty if the script stated it."""

    @property
    @option
    def sampling_rate(self) -> float:
        """sampling rate in kHz"""
        return self._rate or self.defaults.sampling_rate

    @sampling_rate.setter
    def sampling_rate(self, value: float) -> None:
        self._rate, self.audio_rates = check_rate(value), ()

    @property
    @option
    def shift(self) -> float:
        """ms from one frame to the next; 0 for samples"""
        return self._shift if self.is_audio else self._frame_shift

    @shift.setter
    def shift(self, value: float) -> None:
        if not 0 < value < math.inf:
            raise JanusError(f"-shift must be above 0, not {value:g}")
        self._shift = value

    @property
    @option
    def start(self) -> float:
        """seconds from the start of the recording to the first frame or sample"""
        return self._start

    @property
    @option
    def frame_n(self) -> int:
        """number of frames; 0 for samples"""
        return len(self.data.array) if self.data.array.ndim == 2 else 0

    @property
    @option
    def coeff_n(self) -> int:
        """number of coefficients in a frame; 0 for samples"""
        return 0 if self.is_audio else self.data.array.shape[1]

    @property
    @option
    def sample_n(self) -> int:
        """number of samples; 0 for frames"""
        return len(self) if self.is_audio else 0

    @property
    def unlisted(self) -> tuple[str, ...]:
        return ("-start", "-frameN", "-coeffN") if self.is_audio else ("-start", "-sampleN")

    @property
    def _frame_shift(self) -> float:
        return self._shift or self.defaults.frame_shift

    @property
    def is_audio(self) -> bool:
        return self.data.array.ndim == 1

    @property
    def period(self) -> float:
        """ms from one frame, or one sample, to the next."""
        return 1 / self.sampling_rate if self.is_audio else self.shift

    @property
    def has_foreign_rate(self) -> bool:
        return bool(self.audio_rates) and self.defaults.sampling_rate not in self.audio_rates

    @property
    def frames(self) -> Frames:
        if self.data.array.ndim != 2:
            raise JanusError(f"feature {self.name} holds samples, not frames; adc2mel or spectrum makes frames of it")
        return self.data.array

    @property
    def samples(self) -> Samples:
        if self.data.array.ndim != 1:
            raise JanusError(f"feature {self.name} holds frames, not samples")
        return self.data.array

    def steps(self, time: Time) -> int:
        """A time as a number of this feature's frames, or of its samples."""
        return count_steps(time, self.sampling_rate, self._frame_shift, self.is_audio)

    def span(self, first: Time, last: Time) -> slice:
        try:
            return select_span(first, last, len(self), self.sampling_rate, self._frame_shift, self.is_audio)
        except JanusError as error:
            error.args = (f"feature {self.name}: {error}",)
            raise

    def derive(self, values: ArrayLike, *, rate: float = 0.0, shift: float = 0.0, skipped: int = 0) -> "Feature":
        """A new feature of this utterance, which starts `skipped` frames or samples later than this one.

        A vector made from samples is samples; a vector made from frames is one coefficient a frame.
        """
        array, own = np.asarray(values), self.data.array
        if array.dtype != np.float32 or array.ndim != 2 or not array.flags.c_contiguous:
            array = self._as_values(array)
        if (array is own or array.base is not None or own.base is not None) and np.may_share_memory(array, own):
            array = array.copy()
        shift = shift or (self._frame_shift if array.ndim == 2 else self._shift)
        start = self._start + skipped * self.period / 1000 if skipped else self._start
        rates = (*self.audio_rates, rate) if rate and self.audio_rates else self.audio_rates
        derived = Feature(array, self.defaults, rate or self.sampling_rate, shift, start, rates)
        derived.transient, derived.doubt, derived.excerpt = self.transient, self.doubt, self.excerpt
        return derived

    def also_from(self, others: "list[Feature]") -> "Feature":
        """Note further sources of a derived feature: it is no more lasting, and no more fit for use, than any."""
        for other in others:
            self.transient, self.doubt = self.transient or other.transient, self.doubt or other.doubt
            if other.audio_rates and not self.has_foreign_rate:
                self.audio_rates = other.audio_rates
        return self

    def copy_for(self, defaults: Defaults) -> "Feature":
        """A copy that belongs to another set."""
        copy = Feature(self.data.array.copy(), defaults, self._rate, self._shift, self._start, self.audio_rates)
        copy.data.count, copy.transient, copy.doubt = self.data.count, self.transient, self.doubt
        copy.excerpt, copy.is_spectrum = self.excerpt, self.is_spectrum
        return copy

    def puts(self) -> Any:
        """Return the samples, or the frames as a list of rows."""
        return self.data.array

    def summary(self) -> str:
        if self.is_audio:
            return f"{len(self)} samples at {self.sampling_rate:g} kHz"
        return f"{shape_text(self.data.shape)}, a frame every {self.shift:g} ms"

    def _as_values(self, array: NDArray[Any]) -> Values:
        if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
            shown = repr(array if array.ndim else array.item())
            raise JanusError(f"a feature is a vector or a matrix of real numbers, not {quoted(shown, 40)}")
        if array.ndim == 1 and self.is_audio:
            return to_samples(array)
        return np.ascontiguousarray(array[:, None] if array.ndim == 1 else array, np.float32)

    def __len__(self) -> int:
        return len(self.data.array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.data.array, dtype=dtype, copy=copy)
