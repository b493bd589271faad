"""The FeatureSet: the methods that a description calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from pyjanus.audio.files import ByteMode, read_audio, write_audio
from pyjanus.audio.samples import remove_offset
from pyjanus.errors import JanusError
from pyjanus.features import filterbank as filtering
from pyjanus.features import normalisation, resampling, transforms, windows
from pyjanus.features.evaluation import EvaluatedSet
from pyjanus.features.feature import Feature, Frames, Time, check_rate, select_span
from pyjanus.features.files import read_frames, write_frames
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

    not_built = "tone noise melscale auditory postaud plp write flip filter normalize thresh concat add".split()  # noqa: SIM905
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
        setattr(cls, name, feature_method(function))
        cls.user_methods = cls.user_methods | {name: function}
        return function

    @command("readADC")
    def read_adc(
        self,
        feature: str,
        file: FilePath,
        *,
        hm: int | str = "auto",
        bm: Literal[ByteMode, "shorten"] = "auto",
        ch_n: int = 0,
        ch_x: int = 1,
        from_: Time = 0,
        to: Time = "end",
        sr: float = 0.0,
        offset: Literal["mean"] | int = 0,
    ) -> None:
        """Read one channel of a WAV, FLAC or SPHERE file, or of samples without a header.

        hm: auto reads the header; a number is the header's size in bytes
        bm: 01 is low byte first, 10 high byte first, lin signed 8-bit; auto takes the header's, or the smoother order
        ch_n: number of channels in a file without a header
        ch_x: the channel to read, from 1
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

        self.note_file(file)
        audio = read_audio(file, header=hm, byte_mode=bm, channels=ch_n, channel=ch_x, select=select)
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
        """Read frames from an FMAT, VECS or npy file, or from one without a header.

        more: with several features, the file comes last and each feature takes its share of every frame
        from_: the first frame, or a time
        to: the last frame, a time, or end
        c: each feature's number of coefficients
        sh: ms between frames; by default the set's
        sr: sampling rate in kHz; by default the set's
        bm: 4 is big-endian floats, 1 is a byte for each value from 0 to 1, 2 is scaled vectors (VECS)
        """
        words = [feature, file, *more]
        names, file = words[:-1], words[-1]
        widths = [c] if isinstance(c, int) else list(c)
        if min(widths, default=1) < 1 or (len(widths) or 1) != len(names):
            raise JanusError("-c needs a number of coefficients, above 0, for each feature")
        self.note_file(file)
        whole = Feature(read_frames(file, sum(widths), bm), self)
        whole.name, whole.shift, whole.sampling_rate = feature, sh or self.frame_shift, sr or self.sampling_rate
        span = whole.span(from_, to)
        whole.excerpt = span.stop - span.start < len(whole)
        for name, part in zip(names, np.hsplit(whole.frames[span], np.cumsum(widths[:-1], dtype=int)), strict=True):
            self[str(name)] = whole.derive(part, skipped=span.start)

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
        names = src if not isinstance(src, str) else [src] if src in self else split_list(src) or [src]
        first, *others = self._in_step([*names, *more])
        for other in others:
            if len(other.frames) != len(first.frames):
                raise JanusError(
                    f"feature {first.name} has {len(first)} frames but {other.name} has {len(other)}; cut the longer"
                )
        joined = np.concatenate([source.frames for source in (first, *others)], axis=1)
        self[dst] = first.derive(joined).also_from(others)

    @command
    def mul(
        self, dst: str, first: str, second: str, *, a: float = 1.0, div: bool = False, mode: Literal[-1, 0, 1] = 0
    ) -> None:
        """Multiply two features, value by value. One with a single coefficient scales whole frames.

        a: a further factor
        div: 1 divides first by second; division by 0 gives 0
        mode: 0 needs equal lengths; -1 takes the shorter; 1 takes the longer and fills with zeros
        """
        left, right = self._in_step([first, second])
        self[dst] = left.derive(transforms.product(left.data.array, right.data.array, a, div, mode)).also_from([right])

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
        self.note_arrays(mean, dev, smean, up_mean=up_mean, up_s_mean=up_s_mean)
        given = normalisation.Statistics(mean, dev, smean, up_mean, up_s_mean, useup)
        result = normalisation.subtract_mean(source.data.array, a, given, others[0].frames if others else None)
        self[dst] = source.derive(result).also_from(others)

    @command("show", "display")
    def show(self, feature: str, *, file: FilePath | None = None) -> None:
        """Draw a feature in a window.

        file: draw into this picture instead, such as mel.png
        """
        show_feature(self.track(feature), file)

    def track(self, name: str) -> Track:
        """A feature as the plots take it."""
        feature, title = self[name], f"{name} of {self.utterance}" if self.utterance else name
        return Track(title, np.asarray(feature), feature.start, feature.period / 1000)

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
