"""The FeatureSet: the methods that a description calls."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from pyjanus.audio.files import ByteMode, header_size, write_audio
from pyjanus.audio.samples import remove_offset, to_samples
from pyjanus.errors import JanusError, blaming_utterance
from pyjanus.features import filterbank as filtering
from pyjanus.features import normalisation, resampling, signals, transforms, windows
from pyjanus.features import plp as perceptual
from pyjanus.features.audio_input import AudioRequest, audio_input
from pyjanus.features.evaluation import EvaluatedSet
from pyjanus.features.feature import Feature, Frames, Time, check_rate, count_steps, select_span
from pyjanus.features.files import read_features, write_features, write_frames
from pyjanus.features.method import feature_method
from pyjanus.files import FilePath
from pyjanus.files.lists import split_list
from pyjanus.matrices.arrays import VectorLike
from pyjanus.matrices.vector import FVector
from pyjanus.objects.marks import command, janus_spelling
from pyjanus.objects.progress import progress
from pyjanus.plots.features import Track, show_feature

Function = TypeVar("Function", bound=Callable[..., Any])


class FeatureSet(EvaluatedSet):
    """Computes the features of one utterance at a time, by running a description."""

    user_methods: ClassVar[dict[str, Callable[..., Any]]] = {}
    """The functions that `method` has added."""

    adc2mel = feature_method(windows.adc2mel)
    spectrum = feature_method(windows.spectrum)
    adc2pow = feature_method(windows.adc2pow)
    peak = feature_method(windows.peak)
    maxpeak = feature_method(windows.maxpeak)
    zero = feature_method(windows.zero)
    resample = feature_method(resampling.resample)
    downsample = feature_method(resampling.downsample)
    filterbank = feature_method(filtering.filterbank)
    vtln = feature_method(filtering.vtln, "VTLN")
    melscale = feature_method(filtering.melscale)
    auditory = feature_method(perceptual.auditory)
    postaud = feature_method(perceptual.postaud)
    plp = feature_method(perceptual.plp)
    normalize = feature_method(transforms.normalize)
    thresh = feature_method(transforms.thresh)
    flip = feature_method(transforms.flip)
    filter = feature_method(transforms.filter_)
    lin = feature_method(transforms.lin)
    log = feature_method(transforms.log)
    alog = feature_method(transforms.alog)
    exp = feature_method(transforms.exp)
    pow = feature_method(transforms.power)
    matmul = feature_method(transforms.matmul)
    split = feature_method(transforms.split)
    cut = feature_method(transforms.cut)
    shift = feature_method(transforms.shift)
    delta = feature_method(transforms.delta)
    preemphasis = feature_method(transforms.preemphasis)
    adjacent = feature_method(transforms.adjacent)
    offset = feature_method(normalisation.offset)

    @classmethod
    def method(cls, function: Function) -> Function:
        """As a decorator: make `name(values, ...)` the method `name dst src ...`, in Python and in Tcl."""
        name = function.__name__
        if hasattr(cls, name) and name not in cls.user_methods:
            raise JanusError(f"{janus_spelling(name)} is already part of {cls.__name__}; choose another name")
        setattr(cls, name, feature_method(function, copy=True))
        cls.user_methods = cls.user_methods | {name: function}
        return function

    @classmethod
    @contextmanager
    def methods_added(cls, functions: Iterable[Callable[..., Any]]) -> Iterator[None]:
        """As `method`, for the length of a block."""
        before = cls.user_methods
        try:
            for function in functions:
                cls.method(function)
            yield
        finally:
            for name in cls.user_methods.keys() - before.keys():
                delattr(cls, name)
            for function in before.values():
                cls.method(function)
            cls.user_methods = before

    @command("readADC")
    def read_adc(
        self,
        feature: str,
        file: FilePath,
        *,
        hm: int | str = "auto",
        bm: Literal[ByteMode, "shorten"] = "auto",
        ch_n: int = 0,
        ch_x: int | None = None,
        from_: Time = 0,
        to: Time = "end",
        sr: float = 0.0,
        offset: Literal["mean"] | int = 0,
    ) -> None:
        """Read one channel of an audio file, or of samples without a header.

        file: WAV, FLAC, SPHERE, MP3, Ogg and others, whatever the name; FILE:OFFSET is a WAV in a Kaldi archive
        hm: auto reads the header; a number is the header's size in bytes
        bm: 01 is low byte first, 10 high byte first, lin signed 8-bit; auto takes the header's, or the smoother order
        ch_n: number of channels in a file without a header
        ch_x: the channel to read, from 1; without it the first, or for a System's align and transcribe their mix
        from_: the first sample, or a time such as 1.5s
        to: the last sample, a time, or end
        sr: the file's sampling rate in kHz; by default the header's, or else the set's
        offset: a whole number to subtract from every sample, or mean
        """
        stated = sr and check_rate(sr)

        def select(length: int, hertz: int) -> slice:
            if stated and hertz and abs(1000 * stated - hertz) > 0.5:
                raise JanusError(f"-sr is {sr:g} but the header says {hertz / 1000:g} kHz; resample converts the rate")
            return select_span(from_, to, length, hertz / 1000 or stated or self.sampling_rate, self.frame_shift, True)

        # A flag that no file could satisfy is a slip in the script, and so is checked outside the block below.
        header_size(hm)
        for time in {from_, to} - {0, "end", "last"}:
            count_steps(time, self.sampling_rate, self.frame_shift, True)
        if ch_n < 0 or (ch_x is not None and ch_x < 1):
            raise JanusError(f"there is no channel {ch_n if ch_n < 0 else ch_x}: they count from 1")
        self.note_file(file)
        with blaming_utterance():
            audio = audio_input.get()(AudioRequest(file, hm, bm, ch_n, ch_x, select))
        remove_offset(audio.samples, None if offset == "mean" else int(offset))
        rate = audio.rate / 1000 or stated or self.sampling_rate
        read = Feature(audio.samples, self, rate, 0.0, audio.first / rate / 1000, () if stated else (rate,))
        read.excerpt = audio.first > 0 or to not in ("end", "last")
        self[feature] = read

    @command("writeADC")
    def write_adc(
        self,
        feature: str,
        file: FilePath,
        *,
        hm: int | str = "auto",
        bm: ByteMode = "auto",
        from_: Time = 0,
        to: Time = "end",
    ) -> None:
        """Save samples. A name ending in .wav, .flac or .sph gives that format; any other has no header.

        hm: 0 writes no header, whatever the name
        bm: as for readADC; without a header, auto is high byte first
        from_: the first sample, or a time
        to: the last sample, a time, or end
        """
        source = self[feature]
        samples = source.samples[source.span(from_, to)]
        write_audio(file, samples, round(1000 * source.sampling_rate), header=hm, byte_mode=bm)

    @command
    def read(
        self,
        feature: str,
        file: FilePath,
        *more: FilePath,
        from_: Time = 0,
        to: Time = "end",
        c: Sequence[int] = (),
        sh: float = 0.0,
        sr: float = 0.0,
        bm: Literal[1, 2, 4] | None = None,
    ) -> None:
        """Read frames from a file that `write` made, from an FMAT, VECS or npy file, or from one without a header.

        feature: picks one by name from a file that `write` made; a name that is not there gets all, joined
        file: FILE:OFFSET is a matrix in a Kaldi archive; [FIRST:LAST] or [FIRST:LAST,FIRST:LAST] may follow
        more: with several features, the file comes last; they are picked by name, or take their share of a frame by -c
        from_: the first frame, or a time
        to: the last frame, a time, or end
        c: each feature's number of coefficients
        sh: ms between frames; by default the header's, or else the set's
        sr: sampling rate in kHz; by default the header's, or else the set's
        bm: 4 is big-endian floats, 1 is a byte for each value from 0 to 1, 2 is scaled vectors (VECS)
        """
        *names, path = map(str, (feature, file, *more))
        self.note_file(path)
        with blaming_utterance():
            stored = read_features(path, names, [c] if isinstance(c, int) else c, bm)
        for name, part in zip(names, stored.parts, strict=True):
            whole = Feature(part, self, start=stored.start)
            whole.name, whole.shift = name, sh or stored.shift or self.frame_shift
            whole.sampling_rate = sr or stored.rate or self.sampling_rate
            span = whole.span(from_, to)
            whole.excerpt = stored.excerpt or span.stop - span.start < len(whole)
            self[name] = whole.derive(part[span], skipped=span.start)

    @command
    def write(self, feature: str, file: FilePath, *more: FilePath, from_: Time = 0, to: Time = "end") -> None:
        """Save features of one length in a file, with their names and timing, for `read`.

        more: with several features, the file comes last
        from_: the first frame, or a time
        to: the last frame, a time, or end
        """
        *names, path = map(str, (feature, file, *more))
        sources = self._of_one_length(names)
        write_features(path, sources, sources[0].span(from_, to))

    @command
    def export(
        self, feature: str, file: FilePath, *, dbase: Mapping[str, Any] | None = None, keys: Sequence[str] | None = None
    ) -> None:
        """Save a feature's frames as an npy file or a Kaldi archive. Without -dbase, those of the current utterance.

        file: NAME.npy, NAME.ark, or a Kaldi specifier such as ark,scp:feats.ark,feats.scp
        dbase: evaluate its records in turn, and write them all to one archive
        keys: which records, in order; by default all. Without -dbase, the current utterance's key
        """
        if dbase is not None:
            write_frames(file, self._evaluated(feature, dbase, list(dbase) if keys is None else keys), several=True)
        elif keys is not None and len(keys) != 1:
            raise JanusError("several -keys need a -dbase to take their records from")
        else:
            write_frames(file, [(keys[0] if keys else self.utterance or feature, self.frames(feature))], several=False)

    @command
    def merge(self, dst: str, src: str | Sequence[str], *more: str) -> None:
        """Join the coefficients of features, frame by frame. They are given as separate words, or as one list."""
        first, *others = self._of_one_length(self._listed(src, more))
        joined = np.concatenate([source.frames for source in (first, *others)], axis=1)
        self[dst] = first.derive(joined).also_from(others)

    @command
    def concat(self, dst: str, src: str | Sequence[str], *more: str) -> None:
        """Join features in time. They are given as separate words, or as one list."""
        first, *others = sources = self._in_step(self._listed(src, more))
        self[dst] = first.derive(transforms.concatenate([source.data.array for source in sources])).also_from(others)

    @command
    def add(self, dst: str, a: float, first: str, b: float, second: str, *, mode: Literal[-1, 0, 1] = 0) -> None:
        """Compute a first + b second, value by value. A feature with a single coefficient is added to whole frames.

        mode: 0 needs equal lengths; -1 takes the shorter; 1 takes the longer and fills with zeros
        """
        left, right = self._in_step([first, second])
        total = transforms.combine(lambda x, y: a * x + b * y, left.data.array, right.data.array, mode)
        self[dst] = left.derive(total).also_from([right])

    @command
    def mul(
        self, dst: str, first: str, second: str, *, a: float = 1.0, div: bool = False, mode: Literal[-1, 0, 1] = 0
    ) -> None:
        """Multiply two features, value by value. One with a single coefficient scales whole frames.

        a: a further factor
        div: 1 divides first by second; division by 0 gives 0, or for samples 32767 with the sign of first
        mode: 0 needs equal lengths; -1 takes the shorter; 1 takes the longer and fills with zeros
        """
        left, right = self._in_step([first, second])
        self[dst] = left.derive(transforms.product(left.data.array, right.data.array, a, div, mode)).also_from([right])

    @command
    def xtalk(
        self,
        dst: str,
        wanted: str,
        other: str,
        *,
        L: int = 100,
        shift: int = 0,
        u: float = 0.1,
        adap: str = "",
        thr1: float = 2.0,
        thr2: float = 1.0,
        alpha: float = 0.02,
    ) -> None:
        """Remove crosstalk: subtract an adaptively filtered copy of another channel's samples.

        L: number of taps
        shift: the first tap's delay in samples; a negative one looks ahead
        u: the step of normalised least mean squares, between 0 and 2
        adap: samples that are not 0 where the filter is to adapt; by default the two channels' powers decide
        thr1: adapting starts when the other channel's power exceeds this many times the wanted one's
        thr2: it stops when that ratio falls below this
        alpha: a new sample's weight in the smoothed powers
        """
        from pyjanus.features import crosstalk

        if not (1 <= L <= 100_000 and abs(shift) < 2**31 and 0 < u < 2 and 0 <= thr2 <= thr1 and 0 < alpha <= 1):
            raise JanusError("expected -L from 1 to 100,000, -u between 0 and 2, -alpha up to 1, and -thr2 up to -thr1")
        first, *others = self._of_one_length([wanted, other, adap] if adap else [wanted, other])
        channels = first.samples, others[0].samples
        adapt = others[1].samples != 0 if adap else crosstalk.other_dominates(*channels, thr1, thr2, alpha)
        self[dst] = first.derive(to_samples(crosstalk.cancel(*channels, adapt, L, shift, u))).also_from(others)

    @command
    def tone(self, dst: str, hertz: float, length: Time, *, amplitude: float = 1000.0) -> None:
        """Make a sine wave at the set's sampling rate.

        length: a number of samples, or a time such as 1.5s
        """
        count = count_steps(length, self.sampling_rate, self.frame_shift, True)
        samples = signals.tone(hertz, count, amplitude, 1000 * self.sampling_rate)
        self[dst] = Feature(samples, self, self.sampling_rate)

    @command
    def noise(
        self, dst: str, length: Time, *, type: Literal["uniform", "normal"] = "uniform", dev: float = 1.0, seed: int = 0
    ) -> None:
        """Make white noise at the set's sampling rate.

        length: a number of samples, or a time such as 1.5s
        dev: its standard deviation
        seed: the same seed gives the same noise
        """
        count = count_steps(length, self.sampling_rate, self.frame_shift, True)
        self[dst] = Feature(signals.noise(count, type, dev, seed), self, self.sampling_rate)

    @command
    def normframe(self, dst: str, src: str, *, L: Literal[1, 2] = 2, n: str = "", add: bool = False) -> None:
        """Divide each frame by its norm.

        L: 1 is the sum of absolute values, 2 the Euclidean length
        n: a feature to receive the norms
        add: 1 appends the norm as a last coefficient
        """
        source = self[src]
        frames, norms = normalisation.unit_frames(source.frames, L, add)
        self[dst] = source.derive(frames)
        if n:
            self[n] = source.derive(norms)

    @command
    def meansub(
        self,
        dst: str,
        src: str,
        *,
        a: float = 0.0,
        mean: VectorLike | None = None,
        dev: VectorLike | None = None,
        smean: VectorLike | None = None,
        up_mean: FVector | None = None,
        up_s_mean: FVector | None = None,
        useup: bool = True,
        weight: str = "",
    ) -> None:
        """Subtract each coefficient's mean.

        a: if not 0, also divide by a times the standard deviation; a constant coefficient gives 0
        mean: the means to subtract, instead of the utterance's own; without -dev or -smean nothing is divided
        dev: the standard deviations
        smean: the means of the squares, from which the deviations follow
        up_mean: accumulates the mean over utterances; a -count of 0 starts afresh
        up_s_mean: accumulates the mean of the squares
        useup: 1 uses what was accumulated, this utterance included; 0 only accumulates
        weight: a feature of one coefficient: each frame's weight in the statistics
        """
        source, *others = self._in_step([src, weight] if weight else [src])
        given = normalisation.GivenMoments(mean, dev, smean, up_mean, up_s_mean, useup)
        result = normalisation.subtract_mean(source.data.array, a, given, others[0].frames if others else None)
        self[dst] = source.derive(result).also_from(others)

    @command("show", "display")
    def show(self, feature: str, *, file: FilePath | None = None) -> None:
        """Draw a feature in a window. A power spectrum is drawn in dB over Hz.

        file: draw into this picture instead, such as mel.png
        """
        show_feature(self.track(feature), file)

    def track(self, name: str) -> Track:
        """A feature as the plots take it."""
        feature, title = self[name], f"{name} of {self.utterance}" if self.utterance else name
        top = 500 * feature.sampling_rate if feature.is_spectrum else 0.0
        return Track(title, np.asarray(feature), feature.start, feature.period / 1000, top)

    def _listed(self, src: str | Sequence[str], more: Sequence[str]) -> list[str]:
        return [*(src if not isinstance(src, str) else [src] if src in self else split_list(src) or [src]), *more]

    def _of_one_length(self, names: Sequence[str]) -> list[Feature]:
        first, *others = self._in_step(names)
        for other in others:
            if first.is_audio == other.is_audio and len(other) != len(first):
                noun = "samples" if first.is_audio else "frames"
                raise JanusError(
                    f"feature {first.name} has {len(first)} {noun} but {other.name} has {len(other)}; cut the longer"
                )
        return [first, *others]

    def _in_step(self, names: Sequence[str]) -> list[Feature]:
        """Features that are to be combined position by position."""
        first, *others = (self[name] for name in names)
        for other in others:
            if first.is_audio == other.is_audio and abs(first.period - other.period) > 0.01 * first.period:
                raise JanusError(
                    f"feature {first.name} advances by {first.period:g} ms but {other.name} by {other.period:g} ms"
                )
        return [first, *others]

    def _evaluated(self, feature: str, records: Mapping[str, Any], keys: Sequence[str]) -> Iterator[tuple[str, Frames]]:
        with progress(f"exporting {feature}", len(keys)) as advance:
            for key in keys:
                self.eval(records[key])
                yield key, self.frames(feature)
                advance(1)
