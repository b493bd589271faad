"""Making a recording from the wild fit to be aligned: one channel, and no digital silence."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from pyjanus.alignment.timed import Segment
from pyjanus.errors import JanusError
from pyjanus.files import FilePath

DEAD_DEVIATION = 1.5
"""On the 16-bit scale. Editors and noise gates leave zeros or dither, which no model of a real pause has seen."""
DEAD_BLOCKS = 5


class Gaps:
    """The blocks of one frame shift that are left of a recording."""

    def __init__(self, kept: NDArray[np.intp] | None = None, seconds: float = 0.0) -> None:
        self._kept, self._seconds = kept, seconds

    def restore(self, segment: Segment) -> Segment:
        """From the shortened recording's time to the original's."""
        if self._kept is None:
            return segment
        ends = np.rint(np.array([segment.start, segment.end]) / self._seconds).astype(int) - (0, 1)
        ends = ends.clip(0, len(self._kept) - 1)
        before, through = (self._kept[ends] - ends).tolist()
        return segment._replace(
            first=segment.first + before,
            last=segment.last + through,
            start=round(segment.start + before * self._seconds, 7),
            end=round(segment.end + through * self._seconds, 7),
        )


@contextmanager
def fit_for_alignment(audio: FilePath, rate: float, shift: float, *, mix: bool) -> Iterator[tuple[str, Gaps]]:
    """Yield the file to read, which may be a temporary one. `rate` is the models', in kHz; `shift` is in ms."""
    import soundfile

    file = os.fspath(audio)
    try:
        # A description may give the header and the coding of any other kind of file, so those are left to it.
        samples, hertz = soundfile.read(file, dtype="float32", always_2d=True) if _is_plain(file) else (None, 0)
    except soundfile.SoundFileError:  # readADC has the better message
        samples = None
    if samples is None:
        yield file, Gaps()
        return
    if hertz < 1000 * rate:
        raise JanusError(f"{file} is at {hertz / 1000:g} kHz, and lacks sound that models for {rate:g} kHz rely on")
    mixed = mix and samples.shape[1] > 1
    samples = samples.mean(axis=1, keepdims=True) if mixed else samples
    size = max(1, round(hertz * shift / 1000))
    blocks = samples[: len(samples) // size * size].reshape(-1, size, samples.shape[1])
    quiet = blocks.std(axis=1).max(axis=1) * 32768 < DEAD_DEVIATION
    run = np.cumsum(np.diff(quiet, prepend=False))
    kept = np.flatnonzero(~quiet | (np.bincount(run)[run] < DEAD_BLOCKS))
    if len(blocks) and not len(kept):
        raise JanusError(f"{file} is silent")
    if len(kept) == len(blocks) and not mixed:
        yield file, Gaps()
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, os.path.basename(file) + ".wav")
        soundfile.write(copy, blocks[kept].reshape(-1, samples.shape[1]), hertz, "FLOAT")
        yield copy, Gaps(kept, size / hertz)


def _is_plain(file: str) -> bool:
    return file.lower().endswith((".wav", ".flac", ".ogg", ".aiff"))
