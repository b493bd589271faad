"""The PLDA files of other toolkits: Kaldi's <Plda>, ASV-Subtools' archive of covariances, and VBx's plda.npz."""

import io
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.binary import read_binary
from pyjanus.files.compression import open_binary, unpacked_name
from pyjanus.files.stored import MAGIC
from pyjanus.kaldi import arrays as kaldi_arrays
from pyjanus.kaldi.arrays import BINARY
from pyjanus.kaldi.tables import read_ark
from pyjanus.kaldi.vectors import open_npz

OPEN, CLOSE = "<Plda>", "</Plda>"
SUBTOOLS_KEYS = ("mean", "within_var", "between_var")
NPZ_KEYS = ("mu", "tr", "psi")


class Diagonal(NamedTuple):
    mean: NDArray[Any]
    transform: NDArray[Any]
    psi: NDArray[Any]


class Covariances(NamedTuple):
    mean: NDArray[Any]
    within: NDArray[Any]
    between: NDArray[Any]


def format_of(file: FilePath) -> Literal["binary", "text", "subtools", "npz", "pyjanus"]:
    start = kaldi_arrays.leading_bytes(file)
    if start.startswith(MAGIC):
        return "pyjanus"
    if start.startswith(b"PK\x03\x04"):
        return "npz"
    if start.startswith(BINARY):
        return "binary"
    if OPEN.encode() in start:
        return "text"
    if any(key.encode() in start for key in SUBTOOLS_KEYS):
        return "subtools"
    found = f"it starts with {start[:20]!r}" if start else "it is empty"
    raise JanusError(f"{file}: not a PLDA model of Kaldi, ASV-Subtools or pyjanus: {found}")


def read_model(file: FilePath) -> Diagonal | Covariances:
    kind = format_of(file)
    if kind == "pyjanus":
        raise JanusError(f"{file}: a pyjanus file; a model with its front is loaded by PldaBackend.load")
    if kind == "subtools":
        return _read_subtools(file)
    return {"binary": _read_binary, "text": _read_text, "npz": _read_npz}[kind](file)


def is_named_npz(file: FilePath) -> bool:
    return unpacked_name(file).lower().endswith(".npz")


def pack_binary(model: Diagonal) -> bytes:
    return BINARY + f"{OPEN} ".encode() + b"".join(map(kaldi_arrays.pack_array, model)) + f"{CLOSE} ".encode()


def pack_text(model: Diagonal, digits: int) -> bytes:
    return f"{OPEN} {''.join(kaldi_arrays.format_array(array, digits) for array in model)}{CLOSE} ".encode()


def pack_subtools(model: Covariances) -> bytes:
    entries = zip(SUBTOOLS_KEYS, model, strict=True)
    return b"".join(f"{key} ".encode() + BINARY + kaldi_arrays.pack_array(array.ravel()) for key, array in entries)


def pack_npz(model: Diagonal) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, mu=model.mean, tr=model.transform, psi=model.psi)
    return stream.getvalue()


def _read_npz(file: FilePath) -> Diagonal:
    with open_binary(file) as stream, open_npz(stream, file) as archive:
        if missing := [key for key in NPZ_KEYS if key not in archive]:
            raise JanusError(f"{file}: not a PLDA model, which has the arrays mu, tr and psi: it has no {missing[0]}")
        model = Diagonal(*[np.asarray(archive[key]) for key in NPZ_KEYS])
    if any(array.dtype.kind not in "fiu" for array in model):
        raise JanusError(f"{file}: mu, tr and psi must hold real numbers")
    return Diagonal(*[array.astype(np.float64) for array in model])


def _read_binary(file: FilePath) -> Diagonal:
    with read_binary(file, "a Kaldi PLDA model") as reader:
        reader.expect(BINARY + f"{OPEN} ".encode())
        model = Diagonal(*[kaldi_arrays.read_array(reader) for _ in range(3)])
        if reader.take(len(CLOSE) + 1) != f"{CLOSE} ".encode():
            raise reader.error(f"the file is damaged: {CLOSE} does not follow the model")
    return model


def _read_text(file: FilePath) -> Diagonal:
    text = kaldi_arrays.read_uncommented(file)
    try:
        if not (text.startswith(OPEN) and text.endswith(CLOSE)):
            raise JanusError(f"truncated, or not a Kaldi PLDA model: it must start with {OPEN} and end with {CLOSE}")
        arrays = kaldi_arrays.parse_arrays(text[len(OPEN) : -len(CLOSE)])
        if len(arrays) != 3:
            raise JanusError(f"expected a mean, a transform and psi, but found {len(arrays)} arrays")
    except JanusError as error:
        raise JanusError(f"{file}: {error}") from None
    return Diagonal(*arrays)


def _read_subtools(file: FilePath) -> Covariances:
    arrays: dict[str, NDArray[Any]] = {}
    for key, array in read_ark(file):
        if key in arrays or key not in SUBTOOLS_KEYS:
            problem = "is repeated" if key in arrays else f"is none of {', '.join(SUBTOOLS_KEYS)}"
            raise JanusError(f"{file}: not an ASV-Subtools PLDA model: key {quoted(key)} {problem}")
        arrays[key] = array
    if missing := [key for key in SUBTOOLS_KEYS if key not in arrays]:
        raise JanusError(f"{file}: truncated, or not an ASV-Subtools PLDA model: it has no {missing[0]}")
    mean, within, between = (arrays[key].astype(np.float64) for key in SUBTOOLS_KEYS)
    dim = mean.size
    if not within.size == between.size == dim * dim:
        raise JanusError(f"{file}: the mean has {dim} values, but the covariances {within.size} and {between.size}")
    return Covariances(mean, within.reshape(dim, dim), between.reshape(dim, dim))
