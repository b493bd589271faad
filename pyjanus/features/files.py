"""Files of frames: those that `read` takes, and those that `export` writes."""

import os
from collections.abc import Iterable
from typing import Literal

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.features.feature import Frames
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import read_binary
from pyjanus.files.compression import open_binary, unpacked_name
from pyjanus.files.locations import locate
from pyjanus.matrices.matrix import read_fmat


def read_frames(file: FilePath, width: int, byte_mode: Literal[1, 2, 4] | None) -> Frames:
    """FMAT, VECS, npy and Kaldi files say what they are. Any other needs its number of coefficients, `width`."""
    location = locate(file)
    with open_binary(location.file) as stream:
        magic = stream.read(4)
    if location.file != os.fspath(file) or magic in (b"\0BFM", b"\0BDM", b"\0BCM"):
        from pyjanus.kaldi.tables import read_matrix

        frames = read_matrix(file).astype(np.float32, copy=False)
    elif magic == b"VECS" or byte_mode == 2:
        frames = _read_scaled(file)
    elif magic == b"FMAT":
        frames = read_fmat(file)[0]
    elif magic == b"\x93NUM":
        frames = _read_npy(file)
    elif width or not magic:
        frames = _read_headerless(file, width, byte_mode == 1)
    else:
        raise JanusError(
            f"{file}: not an FMAT, VECS or npy file; name a matrix in a Kaldi archive as FILE:OFFSET,"
            " and for frames without a header, give -c"
        )
    if width not in (0, frames.shape[1]):
        raise JanusError(f"{file}: a frame has {frames.shape[1]} coefficients, but -c gives {width}")
    return frames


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
