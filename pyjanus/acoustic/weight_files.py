"""Codebook and distribution weights, in the layouts that open toolkits read and write as Janus's."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.binary import BinaryReader, pack_floats, pack_string, read_binary
from pyjanus.matrices.dtypes import Singles

_DIAGONAL = 2
_TYPE_WITH_EACH_GAUSSIAN = -1
_EXTENDED_LAYOUT = 64207531


class CodebookWeights(NamedTuple):
    name: str
    means: Singles
    precisions: Singles
    """Inverse variances."""


class DistribWeights(NamedTuple):
    name: str
    codebook: str
    frame_n: float
    costs: Singles
    """Negative log weights."""


def write_codebooks(file: FilePath, codebooks: Sequence[CodebookWeights]) -> None:
    with atomic_write(file) as stream:
        stream.write(struct.pack(">i", len(codebooks)))
        for name, means, precisions in codebooks:
            _check_codebook(file, name, means, precisions)  # or a file that cannot be loaded would replace a good one
            log_variances = -np.log(precisions, dtype=np.float64).sum(axis=1, keepdims=True)
            stream.write(pack_string(name, file) + struct.pack(">iii", *means.shape, _DIAGONAL))
            stream.write(np.concatenate([means, precisions, log_variances], axis=1, dtype=">f4").data)


def read_codebooks(file: FilePath) -> list[CodebookWeights]:
    with read_binary(file, "a file of codebook weights") as reader:
        count = reader.integer()
        if count < 0 or count == _EXTENDED_LAYOUT:
            raise reader.error(
                "not a file of codebook weights, or in a compressed or extended layout, which is not built"
            )
        return [_read_codebook(reader) for _ in range(count)]


def write_distributions(file: FilePath, distributions: Sequence[DistribWeights]) -> None:
    with atomic_write(file) as stream:
        stream.write(struct.pack(">i", len(distributions)))
        for name, codebook, count, costs in distributions:
            # The negative size says that a count follows.
            stream.write(pack_string(name, file) + pack_string(codebook, file) + struct.pack(">if", -len(costs), count))
            stream.write(pack_floats(costs))


def read_distributions(file: FilePath) -> list[DistribWeights]:
    with read_binary(file, "a file of distribution weights") as reader, np.errstate(all="ignore"):
        return [_read_distribution(reader) for _ in range(reader.integer())]


def _read_codebook(reader: BinaryReader) -> CodebookWeights:
    name = reader.string()
    size, dim, kind = reader.unpack(">iii")
    if size < 1 or dim < 1 or not _TYPE_WITH_EACH_GAUSSIAN <= kind <= 3:
        raise reader.error(f"not {reader.kind}, or damaged at codebook {name}")
    diagonal = False
    if kind in (_DIAGONAL, _TYPE_WITH_EACH_GAUSSIAN):
        extra = int(kind == _TYPE_WITH_EACH_GAUSSIAN)  # a count before the means, and the type after them
        values = reader.floats(size * (2 * (dim + extra) + 1)).reshape(size, -1)
        means, precisions = values[:, extra : extra + dim], values[:, -dim - 1 : -1]
        diagonal = not extra or (values[:, dim + 1].view(np.int32) == _DIAGONAL).all()
    if not diagonal:
        raise reader.error(f"codebook {name} is not DIAGONAL, the only covariance type that is built")
    _check_codebook(reader.file, name, means, precisions)
    return CodebookWeights(name, means, precisions)


def _check_codebook(file: FilePath, name: str, means: Singles, precisions: Singles) -> None:
    if not (np.isfinite(means).all() and 0 < precisions.min() <= precisions.max() < np.inf):
        raise JanusError(f"{file}: codebook {name} has a NaN, an infinite value or a variance that is not positive")


def _read_distribution(reader: BinaryReader) -> DistribWeights:
    name, codebook, size = reader.string(), reader.string(), reader.integer()
    count = reader.unpack(">f")[0] if size < 0 else 0.0
    values = reader.floats(abs(size))
    # Whether Janus itself stores weights or their negative logs is unknown; only one reading sums to 1.
    costs = next((costs for costs in (values, -np.log(values)) if abs(np.exp(-costs).sum() - 1) <= 0.02), None)
    if costs is None or not 0 <= count < np.inf:
        raise reader.error(f"not {reader.kind}, or damaged: the weights of {name} do not sum to 1")
    return DistribWeights(name, codebook, count, costs)
