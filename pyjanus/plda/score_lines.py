"""Lines of "enrol test score", assembled as arrays of bytes: several times faster than formatting each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, quoted
from pyjanus.files.text import encode
from pyjanus.kaldi.tables import MAX_KEY_BYTES
from pyjanus.lda.statistics import Floats

BLOCK_LINES = 1 << 13
DECIMALS = 7


class ScoreLines:
    """Each field is padded with NUL bytes to its column's width, and the padding is dropped at the end."""

    def __init__(self, enrol_names: list[str], test_names: list[str], file: str) -> None:
        self._enrol, self._test = _padded(enrol_names, file), _padded(test_names, file)

    def format(self, enrol: NDArray[Any], test: NDArray[Any], scores: Floats) -> Iterator[bytes]:
        """`enrol` and `test` are indices of names."""
        for start in range(0, len(scores), BLOCK_LINES):
            rows = slice(start, start + BLOCK_LINES)
            fields = [self._enrol.take(enrol[rows], 0), self._test.take(test[rows], 0), _digits(scores[rows])]
            yield np.hstack(fields).tobytes().replace(b"\0", b"")


def _padded(names: list[str], file: str) -> NDArray[np.uint8]:
    if len(longest := max(names, key=len)) > MAX_KEY_BYTES:
        raise JanusError(f"{file}: key {quoted(longest)} is longer than the limit of {MAX_KEY_BYTES:,}")
    return _byte_rows([encode(name + " ", file) for name in names])


def _byte_rows(words: list[bytes]) -> NDArray[np.uint8]:
    return np.array(words).view(np.uint8).reshape(len(words), -1)


def _digits(scores: Floats) -> NDArray[np.uint8]:
    """Each score in fixed point, with its newline."""
    if not np.abs(scores).max() < 1e8:
        return _byte_rows([b"%.*f\n" % (DECIMALS, score) for score in scores.tolist()])
    rest = np.rint(np.abs(scores) * 10**DECIMALS).astype(np.uint64)
    places = max(len(str(rest.max())), DECIMALS + 1)
    columns = np.empty((places + 3, len(scores)), np.uint8)
    columns[0], columns[-DECIMALS - 2], columns[-1] = (scores < 0) * ord("-"), ord("."), ord("\n")
    for place in range(places):
        higher = rest // 10
        digit = (rest - higher * 10).astype(np.uint8) + ord("0")
        columns[-2 - place - (place >= DECIMALS)] = digit * (rest > 0) if place > DECIMALS else digit
        rest = higher
    return columns.T
