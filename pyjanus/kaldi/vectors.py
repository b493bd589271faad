"""Tables of equally long vectors (Kaldi's ark and scp, numpy's npz), checked and read in blocks."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.errors import JanusError, explain
from pyjanus.files import FilePath
from pyjanus.files.binary import BinaryReader
from pyjanus.files.compression import open_binary
from pyjanus.files.lists import BLANKS, split_blanks
from pyjanus.files.locations import locate
from pyjanus.files.text import get_encoding, read_blocks
from pyjanus.kaldi import tables as kaldi_tables
from pyjanus.kaldi.arrays import BINARY, pack_header, parse_rows, read_header
from pyjanus.matrices.blocks import slices
from pyjanus.objects.marks import FromText

BLOCK_BYTES = 1 << 22
BLOCK_ROWS = 2048
MAX_DIM = 10_000
MAX_VALUE = 1e39
"""Just above the range of floats: squares of larger values could overflow."""

_MAX_ENTRY_BYTES = kaldi_tables.MAX_KEY_BYTES + 32 + 8 * MAX_DIM
_USUAL_SCP = re.compile(r"(?:[^\0- #;:][^\0- :]*+ [^\0- |:]++:[0-9]{1,18}+\n)*+")


class VectorTable(NamedTuple):
    keys: list[str]
    vectors: NDArray[Any]
    """(keys, dim), float32 or float64."""


Vectors: TypeAlias = Annotated[
    str | os.PathLike[str] | Mapping[Any, ArrayLike] | VectorTable | NDArray[Any] | Sequence[ArrayLike],
    FromText(str, "vectors"),
]
"""An ark, scp or npz file, with or without Kaldi's prefix.

From Python, also a mapping from keys to vectors, a VectorTable, or a matrix, whose rows have the keys 0, 1, ...
"""


class _Layout(NamedTuple):
    """How one binary vector is stored. Its neighbours nearly always share it, and are then read in bulk."""

    header: bytes
    dtype: np.dtype[Any]
    size: int

    def gather(self, data: bytes, starts: NDArray[Any]) -> NDArray[Any]:
        return _cut_out(data, starts, self.size).view(self.dtype).reshape(len(starts), -1)


def title_of(source: Vectors) -> str:
    """What messages call a table."""
    return kaldi_tables.parse_specifier(source).file if isinstance(source, str | os.PathLike) else "the given vectors"


def read_vectors(source: Vectors) -> VectorTable:
    keys, blocks = zip(*read_vector_blocks(source), strict=True)
    return VectorTable(list(chain.from_iterable(keys)), np.concatenate(blocks))


def read_vector_blocks(source: Vectors) -> Iterator[VectorTable]:
    """Yield a table piece by piece. There is at least one vector, and all are finite and of one size.

    A repeated key is reported after the last block.
    """
    title, dim = title_of(source), 0
    order: list[str] = []
    for keys, vectors in _unchecked_blocks(source):
        dim = dim or vectors.shape[1]
        _check_shape(vectors.shape[1:], f"{title}: {keys[0]}")
        if vectors.shape[1] != dim:
            raise JanusError(f"{title}: {keys[0]} has {vectors.shape[1]} coefficients but {order[0]} has {dim}")
        if not -MAX_VALUE < float(vectors.min()) <= float(vectors.max()) < MAX_VALUE:
            bad = (np.abs(vectors.astype(np.float64)) < MAX_VALUE).all(axis=1).argmin()
            raise JanusError(f"{title}: {keys[bad]} has a NaN, an infinite value or one beyond {MAX_VALUE:g}")
        order += keys
        yield VectorTable(keys, vectors)
    if not order:
        raise JanusError(f"{title}: there are no vectors")
    if (repeat := first_repeat(order)) is not None:
        raise JanusError(f"{title}: key {order[repeat]} is repeated")


def first_repeat(keys: list[str]) -> int | None:
    """The position of the first key that has come before."""
    if len(set(keys)) == len(keys):
        return None
    first: dict[str, int] = {}
    return next((position for position, key in enumerate(keys) if first.setdefault(key, position) != position), None)


def _unchecked_blocks(source: Vectors) -> Iterator[VectorTable]:
    if isinstance(source, Mapping):
        return _mapping_blocks(source, title_of(source))
    if isinstance(source, VectorTable):
        return _matrix_blocks(source.keys, source.vectors, title_of(source))
    if not isinstance(source, str | os.PathLike):
        return _matrix_blocks(None, source, title_of(source))
    specifier = kaldi_tables.parse_specifier(source)
    file = specifier.file
    if specifier.is_scp:
        return _scp_blocks(file)
    if file.endswith(".npz"):
        return _npz_blocks(file)
    return _binary_blocks(file) if kaldi_tables.is_binary_archive(specifier) else _text_blocks(file)


def _check_shape(shape: tuple[int, ...], place: str) -> int:
    """The size of a vector, which may be stored as a matrix of one row or one column."""
    if len(shape) != 1 and not (len(shape) == 2 and 1 in shape):
        raise JanusError(f"{place} is not a vector: its shape is {shape}")
    if not min(shape) or max(shape) > MAX_DIM:
        raise JanusError(f"{place} has {min(shape) and max(shape):,} coefficients; the limit is 1 to {MAX_DIM:,}")
    return max(shape)


def _cut_out(data: bytes, starts: NDArray[Any], size: int) -> NDArray[Any]:
    """Copy `size` bytes from each start."""
    return np.ndarray((len(data) - size + 1,), f"V{size}", data, strides=(1,))[starts]


def _read_layout(stream: IO[bytes], place: str) -> _Layout:
    shape, dtype = read_header(BinaryReader(stream, place, "a Kaldi archive"))
    return _Layout(BINARY + pack_header(shape, dtype), dtype, _check_shape(shape, place) * dtype.itemsize)


def _binary_blocks(file: str) -> Iterator[VectorTable]:
    with open_binary(file) as stream:
        data, position = b"", 0
        while True:
            if len(data) - position < _MAX_ENTRY_BYTES:
                data, position = data[position:] + stream.read(BLOCK_BYTES), 0
            entry = io.BytesIO(data)
            entry.seek(position)
            if not (key := kaldi_tables.read_key(entry, file)):
                return
            position = entry.tell() - len(key.encode(get_encoding()) + b" " + BINARY)
            layout = _read_layout(entry, f"{file}: {key}")
            # One match an entry; the second branch swallows the rest at the first entry that differs or is cut off.
            pattern = b"(%s) %s.{%d}|.+" % (kaldi_tables.KEY, re.escape(layout.header), layout.size)
            keys = re.compile(pattern, re.DOTALL).findall(data, position)
            if not keys[-1]:
                keys.pop()
            if not keys:
                raise JanusError(f"{file}: truncated: the file ends inside the vector of {key}")
            sizes = np.fromiter(map(len, keys), np.int64, len(keys)) + (1 + len(layout.header) + layout.size)
            ends = position + np.cumsum(sizes)
            names = kaldi_tables.decode_keys(b" ".join(keys), file).split(" ")
            yield VectorTable(names, layout.gather(data, ends - layout.size))
            position = int(ends[-1])


def _text_blocks(file: str) -> Iterator[VectorTable]:
    entries = kaldi_tables.text_entries(file)
    while block := list(islice(entries, BLOCK_ROWS)):
        rows = [text[1:].removesuffix("]").strip() for _, _, text in block]
        try:
            vectors = parse_rows(rows) if all(rows) and not any("\n" in row for row in rows) else None
        except JanusError:
            vectors = None
        if vectors is not None:
            yield VectorTable([key for _, key, _ in block], vectors)
            continue
        for number, key, text in block:
            place = f"{file}:{number}: {key}"
            yield VectorTable([key], _as_row(kaldi_tables.parse_entry(text, place), place))


def _as_row(values: ArrayLike, place: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise JanusError(f"{place} is not a vector of numbers")
    _check_shape(array.shape, place)
    return array.reshape(1, -1).astype(np.result_type(array.dtype, np.float32), copy=False)


def _joined(keys: list[str], rows: list[NDArray[Any]]) -> Iterator[VectorTable]:
    """One block; or one for each row where sizes differ, so that the check can name the key."""
    if len({row.shape for row in rows}) == 1:
        yield VectorTable(keys, np.concatenate(rows))
    else:
        yield from (VectorTable([key], row) for key, row in zip(keys, rows, strict=True))


def _mapping_blocks(vectors: Mapping[Any, ArrayLike], title: str) -> Iterator[VectorTable]:
    remaining = iter(vectors)
    while keys := list(islice(remaining, BLOCK_ROWS)):
        yield from _joined(list(map(str, keys)), [_as_row(vectors[key], f"{title}: {key}") for key in keys])


@contextmanager
def open_npz(stream: IO[bytes], file: FilePath) -> Iterator[Mapping[str, Any]]:
    """Pickled objects are refused, and damage that shows while the block reads is reported as the file's."""
    import zipfile
    import zlib

    try:
        with np.lib.npyio.NpzFile(stream) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise JanusError(f"{file}: truncated, or not an npz file of numbers and strings: {error}") from None


def _npz_blocks(file: str) -> Iterator[VectorTable]:
    """Either one array a key, or a matrix and an array of its rows' keys, under any two names."""
    with open_binary(file) as stream, open_npz(stream, file) as archive:
        arrays = [np.asarray(archive[name]) for name in archive] if len(archive) == 2 else []
        arrays.sort(key=lambda array: array.dtype.kind not in "US")
        if not arrays or arrays[0].dtype.kind not in "US":
            yield from _mapping_blocks(archive, file)
            return
    names, vectors = arrays
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or names.shape != vectors.shape[:1]:
        raise JanusError(f"{file}: keys of shape {names.shape} do not go with {vectors.dtype} of shape {vectors.shape}")
    keys = [key if isinstance(key, str) else kaldi_tables.decode_keys(key, file) for key in names.tolist()]
    yield from _matrix_blocks(keys, vectors, file)


def _matrix_blocks(names: list[str] | None, matrix: Any, title: str) -> Iterator[VectorTable]:
    try:
        vectors = np.asarray(matrix)
    except ValueError:
        raise JanusError(f"{title} are not all of one size") from None
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu":
        raise JanusError(f"{title} must be a matrix with a vector in each row, not {vectors.dtype} {vectors.shape}")
    keys = list(map(str, range(len(vectors)) if names is None else names))
    if len(keys) != len(vectors):
        raise JanusError(f"{title} have {len(keys)} keys for {len(vectors)} rows")
    dtype = np.result_type(vectors.dtype, np.float32)
    for rows in slices(len(keys), BLOCK_ROWS):
        yield VectorTable(keys[rows], vectors[rows].astype(dtype, copy=False))


def _scp_blocks(file: str) -> Iterator[VectorTable]:
    for numbers, keys, archives, offsets in _scp_entries(file):
        index_of = {archive: index for index, archive in enumerate(dict.fromkeys(archives))}
        indices = np.fromiter(map(index_of.__getitem__, archives), np.int64, len(keys))
        order = np.lexsort((offsets, indices))
        pieces: list[tuple[Any, NDArray[Any]]] = []
        for archive, rows in zip(index_of, np.split(order, np.cumsum(np.bincount(indices))[:-1]), strict=True):
            row = rows[0]
            try:
                with open_binary(archive) as stream:
                    vectors = _read_alike(stream, offsets[rows], archive)
                    if vectors is not None:
                        pieces.append((rows, vectors))
                        continue
                    for row in rows:
                        pieces.append(([row], _read_at(stream, int(offsets[row]), f"{archive}:{offsets[row]}")))
            except (JanusError, OSError) as error:
                raise JanusError(f"{file}:{numbers[row]}: {keys[row]}: {explain(error)}") from None
        if len({vectors.shape[1] for _, vectors in pieces}) > 1:
            yield from (VectorTable([keys[row] for row in rows], vectors) for rows, vectors in pieces)
            continue
        vectors = pieces[0][1] if len(pieces) == 1 else np.concatenate([vectors for _, vectors in pieces])
        yield VectorTable(keys, vectors if (np.diff(order) > 0).all() else vectors.take(np.argsort(order), axis=0))


def _scp_entries(file: str) -> Iterator[tuple[Sequence[int], list[str], Sequence[str], NDArray[np.int64]]]:
    """Yield the line numbers, keys, archives and offsets of some entries at a time."""
    for first, block in read_blocks(file):
        numbers: Sequence[int] = range(first, first + block.count("\n"))
        if _USUAL_SCP.fullmatch(block):
            fields = split_blanks(block.replace(":", " "))
        else:
            lines = {number: line.strip(BLANKS) for number, line in enumerate(block.split("\n"), first)}
            numbers = [number for number, line in lines.items() if line and not line.startswith(kaldi_tables.COMMENTS)]
            fields = [field for number in numbers for field in _parse_scp_line(lines[number], f"{file}:{number}")]
        keys, archives, offsets = fields[::3], fields[1::3], np.fromiter(map(int, fields[2::3]), np.int64)
        for rows in slices(len(keys), BLOCK_ROWS):
            yield numbers[rows], keys[rows], archives[rows], offsets[rows]


def _parse_scp_line(line: str, place: str) -> tuple[str, str, str]:
    key, target = kaldi_tables.split_scp_line(line, place)
    file, offset, ranges = locate(target)
    if ranges is not None:
        raise JanusError(f"{place}: {key}: expected FILE or FILE:OFFSET after the key, with no range")
    return key, file, str(offset or 0)


def _read_alike(stream: IO[bytes], offsets: NDArray[Any], archive: str) -> NDArray[Any] | None:
    """The vectors at ascending offsets, if all are binary, whole and of one layout."""
    first = int(offsets[0])
    stream.seek(first)
    if stream.read(len(BINARY)) != BINARY:
        return None
    layout = _read_layout(stream, f"{archive}:{first}")
    size = len(layout.header) + layout.size
    span = int(offsets[-1]) - first + size
    if span <= 4 * size * len(offsets):
        stream.seek(first)
        data, starts = stream.read(span), offsets - first
    else:
        data = b"".join([(stream.seek(offset), stream.read(size))[1] for offset in offsets.tolist()])
        starts = np.arange(len(offsets)) * size
    if len(data) < starts[-1] + size:
        return None
    if _cut_out(data, starts, len(layout.header)).tobytes() != layout.header * len(starts):
        return None
    return layout.gather(data, starts + len(layout.header))


def _read_at(stream: IO[bytes], offset: int, place: str) -> NDArray[Any]:
    return _as_row(kaldi_tables.read_array_at(stream, offset, place), place)
