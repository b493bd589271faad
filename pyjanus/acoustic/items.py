"""A path's contents: for each frame, weighted items that name a model. Every accumulator reads them from here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, OutOfRange, UtteranceError, check_index
from pyjanus.features.feature_set import FeatureSet
from pyjanus.objects.base import Indexed, JanusObject, View
from pyjanus.objects.marks import Option, command, option

MAX_ITEMS = 50_000_000
MAX_INDEX = 2**31 - 1
SPARE_FRAMES = 3
"""Front ends with different windows disagree on an utterance's length by up to this much."""

_INDICES = ("frame", "senone", "state", "phone", "word")
ITEM = np.dtype(
    [*((name, "i4") for name in _INDICES), ("cost", "f4"), ("gamma", "f8"), ("alpha", "f8"), ("beta", "f8")], align=True
)
_BLANK = np.array([(-1, -1, -1, -1, -1, 0, 1, 0, 0)], ITEM).tobytes()

Items = NDArray[np.void]


def blank_items(count: int) -> Items:
    """Items with no indices and a gamma of 1."""
    if count > MAX_ITEMS:
        raise JanusError(f"a path cannot hold {count:,} frames or items; the limit is {MAX_ITEMS:,}")
    return np.frombuffer(bytearray(_BLANK) * count, ITEM)


def _field(name: str, doc: str, is_index: bool = False) -> property:
    def read(self: "PathItem") -> Any:
        return self.path.table[name][self.path.row_of(self.frame, self.position)].item()

    def write(self: "PathItem", value: Any) -> None:
        row = self.path.row_of(self.frame, self.position)
        self.path.table[name][row] = check_index(value, MAX_INDEX, name) if is_index else value

    read.__doc__ = doc
    read.__annotations__["return"] = write.__annotations__["value"] = int if is_index else float
    return property(option(read), write)


class PathItem(JanusObject, View):
    """One model that a frame is assigned to, with a weight."""

    __slots__ = ("frame", "path", "position")

    def __init__(self, path: "PathItems", frame: int, position: int) -> None:
        self.path, self.frame, self.position = path, frame, position

    senone_x = _field("senone", "index of the senone or distribution", is_index=True)
    state_x = _field("state", "index in the HMM's state graph", is_index=True)
    phone_x = _field("phone", "index in the HMM's phone graph", is_index=True)
    word_x = _field("word", "index in the HMM's word graph", is_index=True)
    alpha = _field("alpha", "cost of the frames up to this one")
    beta = _field("beta", "cost of the frames after this one")
    score = _field("cost", "cost of this frame alone")

    @property
    @option
    def gamma(self) -> float:
        """the weight"""
        return self.path.gammas[self.path.row_of(self.frame, self.position)]

    @gamma.setter
    def gamma(self, value: float) -> None:
        if not 0.0 <= value < 1e30:
            raise JanusError(f"-gamma must be finite and not negative, not {value}")
        path, frame = self.path, self.frame
        # Scripts do this for every frame, so the usual case avoids a call.
        is_first = not self.position and frame < path.frame_count and path.filled[frame]
        path.gammas[frame if is_first else path.row_of(frame, self.position)] = value

    def puts(self) -> list[Any]:
        """Return stateX, senoneX, phoneX, wordX, alpha, beta, gamma and the frame's cost."""
        numbers = (self.alpha, self.beta, self.gamma, self.score)
        return [self.state_x, self.senone_x, self.phone_x, self.word_x, *(f"{number:+e}" for number in numbers)]

    def summary(self) -> str:
        return f"senone {self.senone_x}, gamma {self.gamma:g}"


class PathItemList(JanusObject, View):
    """The items of one frame."""

    __slots__ = ("frame", "path")
    parts = ["item"]

    def __init__(self, path: "PathItems", frame: int) -> None:
        self.path, self.frame = path, frame

    @property
    @option
    def item_n(self) -> int:
        """number of items"""
        return self.path.items_in(self.frame)

    @property
    def item(self) -> Sequence[PathItem]:
        return Indexed(lambda: self.item_n, lambda position: PathItem(self.path, self.frame, position), "item")

    @command
    def add(self, n: int = 1, *, senone_x: int | None = None, gamma: float = 1.0) -> None:
        """Add n items to the frame."""
        path, frame = self.path, self.frame
        # Scripts do this for every frame, so the usual case comes first. An empty row has a gamma of 1 already.
        if n == 1 and gamma == 1.0 and senone_x is not None and 0 <= senone_x <= MAX_INDEX:  # noqa: SIM102
            if frame < path.frame_count and not path.filled[frame]:
                path.senones[frame] = senone_x
                path.filled[frame] = 1
                return
        if not 0.0 <= gamma < 1e30:
            raise JanusError(f"-gamma must be finite and not negative, not {gamma}")
        senone = -1 if senone_x is None else check_index(senone_x, MAX_INDEX, "senone")
        path.append(check_index(frame, path.frame_count, "frame"), n, senone, gamma)

    def puts(self) -> list[Any]:
        """Return the items."""
        return [item.puts() for item in self.item]

    def summary(self) -> str:
        return f"{self.item_n} items in frame {self.frame}"


class PathItems(JanusObject):
    """Row f of `table` is the first item of frame f, if it has any; further items follow after all of those.

    `filled` is a bytearray, and `senones` and `gammas` are memoryviews: for one value they are faster than numpy.
    """

    parts = ["item_list"]
    caches = ["_further"]
    per_utterance = [
        *("table", "senones", "gammas", "filled", "_size", "_first_frame", "frame_count", "whole", "utterance"),
        *("model_names", "needs_map", "senones_replaced", "load_failed"),
    ]
    _first_frame: int
    _further: dict[int, list[int]] | None
    any_utterance = Option(
        False, "1 lets trainers use the path with the features of another utterance, such as a noisy copy"
    )

    def __init__(self) -> None:
        self.start_frames(0, 0)

    @property
    @option
    def first_frame(self) -> int:
        """the feature's frame that itemList(0) stands for"""
        return self._first_frame

    @first_frame.setter
    def first_frame(self, frame: int) -> None:
        if check_index(frame, MAX_INDEX, "frame") != self._first_frame:
            self._first_frame, self.whole = frame, False

    @property
    @option
    def last_frame(self) -> int:
        """the feature's frame that the last itemList stands for"""
        return self._first_frame + self.frame_count - 1

    @last_frame.setter
    def last_frame(self, frame: int) -> None:
        if frame != self.last_frame:
            raise JanusError(
                f"{self.frame_count} frames from -firstFrame {self._first_frame} end at {self.last_frame}, not {frame};"
                " make gives a path another length"
            )

    @property
    @option
    def frame_n(self) -> int:
        """number of frames"""
        return self.frame_count

    @property
    @option
    def unlabelled_n(self) -> int:
        """frames that have no item"""
        return self.filled.count(0)

    @property
    def item_list(self) -> Sequence[PathItemList]:
        return Indexed(lambda: self.frame_count, lambda frame: PathItemList(self, frame), "frame")

    def start_frames(self, first: int, count: int, *, whole: bool = False) -> None:
        """Forget everything, and have `count` empty frames. `whole` says that they are all of an utterance."""
        table = blank_items(count)
        table["frame"] = np.arange(count)
        self._first_frame, self.frame_count, self.whole = first, count, whole
        self.needs_map = self.senones_replaced = self.load_failed = False
        self.utterance = ""
        self.model_names: Sequence[str] = ()
        """What the items' indices stood for when they were given. A set's deletion leaves this list as it was."""
        self.filled = bytearray(count)
        self._adopt(table, count)

    def fill(self, frames: NDArray[Any] | None, columns: dict[str, Any]) -> None:
        """Give items to a path that has only empty frames. `frames` counts from 0; None is one item for each."""
        rows: Any = slice(None)
        if frames is None:
            self.filled = bytearray(b"\1") * self.frame_count
        else:
            np.frombuffer(self.filled, np.uint8)[frames] = 1
            rows = frames
            if len(frames) > self.filled.count(1):
                further = np.ones(len(frames), bool)
                further[np.unique(frames, return_index=True)[1]] = False
                rows = np.where(further, self.frame_count + np.cumsum(further) - 1, frames)
                size = self.frame_count + int(further.sum())
                self._grow(size)
                self._size = size
                self.table["frame"][rows] = frames
        for name, values in columns.items():
            self.table[name][rows] = values

    def append(self, frame: int, count: int, senone: int, gamma: float) -> None:
        if not 0 <= count <= MAX_ITEMS - self._size:
            raise JanusError(f"cannot add {count:,} items; a path holds at most {MAX_ITEMS:,}")
        further = self._further_rows()
        for _ in range(count):
            row = frame
            if self.filled[frame]:
                row = self._size
                if row == len(self.table):
                    self._grow(min(2 * row, MAX_ITEMS))
                self._further = further
                further.setdefault(frame, []).append(row)
                self._size += 1
                self.table["frame"][row] = frame
            self.senones[row], self.gammas[row] = senone, gamma
            self.filled[frame] = 1

    def items_in(self, frame: int) -> int:
        return self.filled[check_index(frame, self.frame_count, "frame")] + len(self._further_rows().get(frame, ()))

    def row_of(self, frame: int, position: int) -> int:
        if position >= self.items_in(frame):
            raise OutOfRange(f"frame {frame} has no item {position}")
        return self._further_rows()[frame][position - 1] if position else frame

    def used_rows(self) -> slice | NDArray[np.intp]:
        """The rows of `table` that are items."""
        if (gap := self.filled.find(0)) < 0:
            return slice(self._size)
        if self._size == self.frame_count and self.filled.count(1) == gap:  # labels often lack just the last frame
            return slice(gap)
        return np.concatenate(
            [np.flatnonzero(np.frombuffer(self.filled, np.uint8)), np.arange(self.frame_count, self._size)]
        )

    def entries(self, factor: float = 1.0) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
        """New arrays with each item's frame in the feature, its senone, and its gamma times the factor."""
        if not 0 <= factor < 1e30:
            raise JanusError(f"-factor must be finite and not negative, not {factor}")
        rows, table = self.used_rows(), self.table
        frames, senones = table["frame"][rows] + np.int64(self._first_frame), table["senone"][rows].copy()
        if np.count_nonzero(senones < 0):
            raise JanusError(f"an item of frame {frames[senones.argmin()]} has no -senoneX")
        return frames, senones, table["gamma"][rows] * factor

    def frames_of(self, feature_set: FeatureSet, feature: str) -> NDArray[np.float32]:
        """The current utterance's feature, which must be the one that this path is about."""
        frames = feature_set.frames(feature)
        self.check_fits(feature_set.utterance, feature, len(frames))
        return frames

    def check_fits(self, utterance: str, feature: str, frame_n: int) -> None:
        if not self.frame_count:
            raise JanusError("the path is empty; align the utterance or load its labels first")
        if self.load_failed and not (self.utterance and self.utterance == utterance):
            raise JanusError("the last labels could not be loaded, so the path is still that of an earlier utterance")
        if self.utterance and utterance and self.utterance != utterance and not self.any_utterance:
            raise JanusError(
                f"the path was made for {self.utterance}, but the features are those of {utterance}; to train one"
                f" recording along another's labels, first run: {self.name or 'PATH'} configure -anyUtterance 1"
            )
        if self.last_frame >= frame_n or (self.whole and frame_n - self.frame_count > SPARE_FRAMES):
            raise UtteranceError(
                f"the path has {self.last_frame + 1} frames but feature {feature} has {frame_n};"
                ' was "fs eval" run for this utterance?'
            )

    def __len__(self) -> int:
        return self.frame_count

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, memoryview)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt(self.table, self._size)

    def _adopt(self, table: Items, size: int) -> None:
        self.table, self._size = table, size
        self.senones: Any = table["senone"].data
        self.gammas: Any = table["gamma"].data
        self._further = None

    def _grow(self, capacity: int) -> None:
        table = blank_items(capacity)
        table[: self._size] = self.table[: self._size]
        self._adopt(table, self._size)

    def _further_rows(self) -> dict[int, list[int]]:
        if self._further is None:
            self._further = {}
            for row, frame in enumerate(self.table["frame"][self.frame_count : self._size].tolist(), self.frame_count):
                self._further.setdefault(frame, []).append(row)
        return self._further
