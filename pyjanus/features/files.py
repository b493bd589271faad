"""Files of frames: those that `read` takes, and those that `write` and `export` make."""

import os
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.features.feature import Feature, Frames
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import read_binary
from pyjanus.files.compression import open_binary, unpacked_name
from pyjanus.files.locations import locate
from pyjanus.files.stored import MAGIC, StoredFormat
from pyjanus.matrices.files import read_fmat

NAMED_FORMAT = StoredFormat("named features")


class StoredFrames(NamedTuple):
    parts: list[Frames]
    """One for each feature, all of one length."""
    rate: float = 0.0
    """In kHz. Like `shift`, in ms, it is 0 when the file does not say."""
    shift: float = 0.0
    start: float = 0.0
    excerpt: bool = False


def read_features(
    file: FilePath, names: Sequence[str], widths: Sequence[int], byte_mode: Literal[1, 2, 4] | None
) -> StoredFrames:
    """Frames for each name: by `widths` if there are any, or else by the names in the file's header."""
    if min(widths, default=1) < 1 or len(widths) not in (0, len(names)):
        raise JanusError("-c needs a number of coefficients, above 0, for each feature")
    with open_binary(locate(file).file) as stream:
        magic = stream.read(len(MAGIC))
    if magic == MAGIC:
        facts, named = NAMED_FORMAT.load(file)
        stored = StoredFrames(list(named.values()), **facts)
        if not widths and all(name in named for name in names):
            return stored._replace(parts=[named[name] for name in names])
        if not widths and len(names) > 1:
            missing = next(name for name in names if name not in named)
            raise JanusError(f"{file} has no feature {missing}; it has {', '.join(named)}")
    else:
        stored = StoredFrames([_read_frames(file, magic[:4], sum(widths), byte_mode)])
    if not widths and len(names) > 1:
        raise JanusError(f"{file} names no features; -c needs a number of coefficients for each")
    frames = np.hstack(stored.parts) if len(stored.parts) > 1 else stored.parts[0]
    if sum(widths) not in (0, frames.shape[1]):
        raise JanusError(f"{file}: a frame has {frames.shape[1]} coefficients, but -c gives {sum(widths)}")
    return stored._replace(parts=np.hsplit(frames, np.cumsum(widths[:-1], dtype=int)))


def write_features(file: FilePath, features: Sequence[Feature], span: slice) -> None:
    """Save a span of features that are in step, under their names."""
    first = features[0]
    if len({feature.name for feature in features}) < len(features):
        raise JanusError(f"{file}: a feature can be written only once")
    facts = {
        "rate": first.sampling_rate,
        "shift": first.shift,
        "start": first.start + span.start * first.shift / 1000,
        "excerpt": first.excerpt or span.stop - span.start < len(first),
    }
    NAMED_FORMAT.save(file, facts, {feature.name: feature.frames[span] for feature in features})


def _read_frames(file: FilePath, magic: bytes, width: int, byte_mode: Literal[1, 2, 4] | None) -> Frames:
    """FMAT, VECS, npy and Kaldi files say what they are. Any other needs its number of coefficients, `width`."""
    if locate(file).file != os.fspath(file) or magic in (b"\0BFM", b"\0BDM", b"\0BCM"):
        from pyjanus.kaldi.tables import read_matrix

        return read_matrix(file).astype(np.float32, copy=False)
    if magic == b"VECS" or byte_mode == 2:
        return _read_scaled(file)
    if magic == b"FMAT":
        return read_fmat(file)[0]
    if magic == b"\x93NUM":
        return _read_npy(file)
    if width or not magic:
        return _read_headerless(file, width, byte_mode == 1)
    raise JanusError(
        f"{file}: not an FMAT, VECS or npy file; name a matrix in a Kaldi archive as FILE:OFFSET,"
        " and for frames without a header, give -c"
    )


def write_frames(file: FilePath, entries: Iterable[tuple[str, Frames]], *, several: bool) -> None:
    """Save (key, frames) pairs: one as an npy file, or any number as a Kaldi archive."""
    name = unpacked_name(file)
    suffix = os.path.splitext(name)[1]
    if suffix == ".ark" or name.startswith(("ark:", "ark,")):
        from pyjanus.kaldi.tables import write_ark

        write_ark(file, entries)
    elif suffix != ".npy":
        raise JanusError(f"{file}: the name must end in .npy or .ark, or start with a Kaldi prefix such as ark,t:")
    elif several:
        raise JanusError(f"{file}: an npy file holds one utterance; write several to an .ark")
    else:
        with atomic_write(file) as stream:
            np.save(stream, dict(entries).popitem()[1])


def _read_scaled(file: FilePath) -> Frames:
    with read_binary(file, "a file of scaled vectors") as reader:
        reader.expect(b"VECS")
        width, count = reader.unpack(">ii")
        if width < 1:
            raise reader.error(f"the file is damaged: it gives {width} coefficients")
        low, high = reader.floats(2 * width).reshape(width, 2).T
        codes = np.frombuffer(reader.take(count * width), np.uint8).reshape(count, width)
    with np.errstate(all="ignore"):
        frames = codes.astype(np.float32)
        frames *= (high - low) / 255
        frames += low
    return frames


def _read_npy(file: FilePath) -> Frames:
    with read_binary(file, "an npy file") as reader:
        try:
            major, _ = np.lib.format.read_magic(reader.stream)
            read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            shape, by_columns, dtype = read_header(reader.stream)
        except Exception:  # numpy lets several kinds through from its parser
            raise reader.error("the file is truncated or damaged: its header cannot be read") from None
        if len(shape) != 2 or min(shape) < 0 or dtype.kind not in "iuf":
            raise reader.error(f"expected a matrix of numbers but found {dtype} of shape {shape}")
        values = np.frombuffer(reader.take(dtype.itemsize * shape[0] * shape[1]), dtype)
    return np.ascontiguousarray(values.reshape(shape, order="F" if by_columns else "C"), np.float32)


def _read_headerless(file: FilePath, width: int, one_byte: bool) -> Frames:
    with open_binary(file) as stream:
        data = stream.read()
    if not data:
        raise JanusError(f"{file}: the file is empty")
    if len(data) % (width * (1 if one_byte else 4)):
        raise JanusError(f"{file}: {len(data):,} bytes are not whole frames of {width} values; check -c and -bm")
    if one_byte:
        return np.divide(np.frombuffer(data, np.uint8), 255, dtype=np.float32).reshape(-1, width)
    return np.frombuffer(data, ">f4").astype(np.float32).reshape(-1, width)
