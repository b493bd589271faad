"""The core of a FeatureSet: its description, and which features are those of the current utterance."""

import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pyjanus.errors import JanusError, UnknownName, UtteranceError, blaming_utterance
from pyjanus.features.feature import MAX_KHZ, Feature, Frames
from pyjanus.features.speaker_norm import SpeakerNorm, speaker_of
from pyjanus.files import FilePath
from pyjanus.files.lists import parse_record
from pyjanus.matrices.arrays import MatrixLike
from pyjanus.matrices.matrix import FMatrix
from pyjanus.matrices.vector import SizeOrVector, SVector
from pyjanus.objects.marks import Body, FromText, Option, command
from pyjanus.objects.sets import NamedSet

Description: TypeAlias = Annotated[Callable[..., Any], Body("featureSetEval", "fes", "arg", "sampleList")]
AccessStep: TypeAlias = Annotated[
    Callable[..., Any], Body("featureSetAccess", "fes", "arg", "sampleList", collects="accessList")
]
AnyRecord: TypeAlias = Annotated[Mapping[str, Any] | str, FromText(str, "record")]
"""Tcl's text is parsed inside eval, so that a malformed record is a failed eval like any other."""


def as_record(record: AnyRecord) -> dict[str, Any]:
    return parse_record(record) if isinstance(record, str) else dict(record)


class EvaluatedSet(NamedSet[Feature]):
    """Features by name: those that eval computed for one utterance, and those that the script stored."""

    noun = "feature"
    per_utterance = ["_items", "record", "speaker", "files_read", "_failure"]
    sampling_rate = Option(16.0, "sampling rate in kHz that audio must have", low=0.001, high=MAX_KHZ - 1)
    frame_shift = Option(10.0, "ms from one frame to the next", low=0.001, high=1e9)

    norm: SpeakerNorm | None = None
    not_for_descriptions = ["access", "get_norm", "set_norm", "show"]
    """What a description in a restricted interpreter may not call."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[str, Feature] = {}
        """The features that stay from one eval to the next."""
        self.description: Callable[..., Any] | None = None
        self.access_step: Callable[..., Any] | None = None
        self.record: dict[str, Any] = {}
        """What the last eval was given."""
        self.files_read: list[str] = []
        """By the last eval, or else by the last command that read one."""
        self.speaker = ""
        """That of the last eval's record."""
        self._evaluating = False
        self._failure = ""

    @property
    def utterance(self) -> str:
        """A name for messages."""
        return str(self.record.get("utt") or self.record.get("UTT") or next(iter(self.files_read), ""))

    @command
    def set_desc(self, description: Description) -> None:
        """Set what eval runs: Tcl in which $fes is this set and $arg(KEY) a value, or a function (fs, arg)."""
        self.description = _checked_step(description)

    @command
    def set_access(self, access: AccessStep) -> None:
        """Set a step that runs before the description and adds keys to the record, such as a file's path.

        access: Tcl that appends {KEY value} pairs to accessList, or a function (fs, arg) that returns a dict
        """
        self.access_step = _checked_step(access)

    @command
    def set_norm(self, norm: SpeakerNorm | None) -> None:
        """Set the speaker normalisation that follows the description, or with {} remove it."""
        self.norm = norm

    @command
    def get_norm(self) -> SpeakerNorm | None:
        """Return the speaker normalisation, if there is one."""
        return self.norm

    @command
    def access(self, record: AnyRecord) -> dict[str, Any]:
        """Return the {KEY value} pairs that the access step adds to a record."""
        return dict(self.access_step(self, as_record(record)) or {}) if self.access_step else {}

    @command
    def eval(self, record: AnyRecord, *, access: bool = True) -> None:
        """Compute one utterance's features. Those of the last utterance go, even if this fails.

        record: {{KEY value} ...}, as a DBase gives it
        access: 0 leaves out the access step
        """
        self.evaluate(record, self.describe, access=access)

    def speaker_in(self, record: AnyRecord) -> str:
        """The speaker that eval would find for a record."""
        return speaker_of(as_record(record) | self.access(record))

    def describe(self, record: dict[str, Any]) -> None:
        assert self.description is not None
        self.description(self, record)

    def evaluate(self, record: AnyRecord, compute: Callable[[dict[str, Any]], None], *, access: bool = True) -> None:
        """As `eval`, with `compute` in place of the description."""
        if self._evaluating:
            raise JanusError("a description cannot call eval on its own set")
        self._evaluating = True
        try:
            self.begin_utterance({})
            with blaming_utterance():
                self.record = as_record(record)
            if self.description is None:
                raise JanusError(f"{self.title} has no description; give it one with setDesc")
            whole = self.record | (self.access(self.record) if access else {})
            self.speaker = speaker_of(whole)
            compute(whole if self.norm is None else self.norm.record_keys(self.speaker) | whole)
            if self.norm is not None:
                source = self[self.norm.source]
                self[self.norm.target] = source.derive(self.norm.apply(self.frames(source.name), self.speaker))
        except BaseException as error:
            self.abandon_utterance()
            if isinstance(error, JanusError) and not re.search(
                rf"(?<!\w){re.escape(self.utterance)}(?!\w)", str(error)
            ):
                error.args = (f"{error} (utterance {self.utterance})" if self.utterance else str(error),)
            raise
        finally:
            self._evaluating = False

    def begin_utterance(self, record: dict[str, Any]) -> None:
        """Drop the last utterance's features."""
        self.record, self.files_read, self.speaker = record, [], ""
        self._drop_transient("")

    def abandon_utterance(self) -> None:
        # The description may have filled a stored matrix by hand, so those stay but cannot be trained on.
        self._drop_transient(f"the last eval failed{self._for_utterance()}")

    def frames(self, name: str) -> Frames:
        """A feature's (frames, coefficients) array, checked as fit to train on or to score. No eval overwrites it."""
        feature = self[name]
        frames = feature.frames
        if feature.doubt:
            raise JanusError(f"feature {name} is not current: {feature.doubt}")
        if feature.has_foreign_rate:
            rate = feature.audio_rates[-1]
            raise UtteranceError(
                f"feature {name}{self._for_utterance()} comes from audio at {rate:g} kHz, but {self.title} is set to"
                f' {self.sampling_rate:g} kHz; convert it with "resample ADC ADC" after readADC, or, if the models'
                f' are for that rate, "configure -samplingRate {rate:g}"'
            )
        if not math.isfinite(np.vdot(frames, frames)) and not (finite := np.isfinite(frames).all(axis=1)).all():
            raise UtteranceError(
                f"feature {name}{self._for_utterance()} has a NaN or an infinite value in frame {finite.argmin()}"
            )
        # Assigning to a stored matrix writes in place.
        return np.ascontiguousarray(frames) if feature.transient else frames.copy()

    @command("FMatrix")
    def fmatrix(self, name: str, values: MatrixLike | None = None) -> None:
        """Store a matrix, such as a transform for the description to use. It stays from one eval to the next."""
        self._keep(name, Feature(FMatrix(values).array, self))

    @command("SVector")
    def svector(self, name: str, values: SizeOrVector = 0) -> None:
        """Store samples. They stay from one eval to the next.

        values: the samples, or a number of zeros
        """
        self._keep(name, Feature(SVector(values).array, self))

    def stored_matrices(self) -> dict[str, np.ndarray[Any, Any]]:
        """The arrays, not copied, of all features that stay from one eval to the next."""
        return {name: feature.data.array for name, feature in self.kept.items()}

    def restore_matrices(self, matrices: Mapping[str, ArrayLike]) -> None:
        """Store copies of what `stored_matrices` gave."""
        for name, values in matrices.items():
            (self.svector if np.ndim(values) == 1 else self.fmatrix)(name, values)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _names=[], _positions={})

    def __setitem__(self, name: str, values: Feature | ArrayLike) -> None:
        """Set a feature from frames or samples. One that a description sets goes at the next eval."""
        if not isinstance(values, Feature):
            feature = Feature((SVector if np.ndim(values) == 1 else FMatrix)(values).array, self)
        else:
            feature = values.copy_for(self) if values.name else values
        feature.transient = feature.transient or self._evaluating
        self._keep(name, feature)

    def unknown(self, name: str) -> UnknownName:
        if self._failure:
            return UnknownName(f"there is no feature {name} in {self.title}: {self._failure}")
        unused = self.description is not None and not (self._evaluating or self.record or self.files_read)
        return UnknownName(f"{super().unknown(name)}" + ('; was "eval" run?' if unused else self._for_utterance()))

    def note_file(self, file: FilePath) -> None:
        if not self._evaluating:
            self.files_read = []
        self.files_read.append(os.fspath(file))

    def _keep(self, name: str, feature: Feature) -> None:
        feature.name = name
        if feature.transient:
            self.kept.pop(name, None)
        else:
            self.kept[name] = feature
        if name in self._items:
            self._items[name] = feature
        else:
            self._insert(name, feature)

    def _remove(self, name: str) -> None:
        super()._remove(name)
        self.kept.pop(name, None)

    def _drop_transient(self, failure: str) -> None:
        self._failure = failure
        self._items = dict(self.kept)
        self._names, self._positions = [], {}
        for feature in self._items.values():
            feature.doubt = failure

    def _for_utterance(self) -> str:
        return f" for {self.utterance}" if self.utterance else ""


def _checked_step(step: Any) -> Callable[..., Any]:
    if not callable(step):
        raise JanusError("from Python, give a function (fs, arg); Tcl text goes through an Interpreter")
    return step
