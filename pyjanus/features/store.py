"""The FeatureStore: computed features on disk, for training that reads each utterance many times."""

import hashlib
import os
from contextlib import suppress
from glob import escape, glob
from typing import Any, Protocol, runtime_checkable

from pyjanus import __version__
from pyjanus.errors import JanusError, log
from pyjanus.features.evaluation import AnyRecord
from pyjanus.features.feature import Feature
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.archive import Archive
from pyjanus.files.locations import locate
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.files.watch import Reads, listening, note_use, stamp
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option

STORE_FORMAT = StoredFormat("Feature", 2)
REMEDY = (
    "give the FeatureStore -version TEXT (from Python, version=), and change that text whenever anything else that"
    " the description uses has changed"
)


@runtime_checkable
class Repeatable(Protocol):
    """A description that can be run with nothing in sight but its record, its set and files."""

    text: str

    def hidden_change(self) -> str: ...

    def run_repeatably(self, owner: Any, record: dict[str, Any], remedy: str) -> None: ...


class FeatureStore(JanusObject):
    """Stands in for a FeatureSet's eval: computes one feature once for each record, and then reads it from disk."""

    parts = ["feature_set"]
    caches = ["_archive", "_hits", "_misses", "_unsaved", "_front_end"]
    _hits = _misses = _unsaved = 0
    _front_end: tuple[object, str] = None, ""

    def __init__(self, feature_set: FeatureSet, feature: str, folder: FilePath, *, version: str = "") -> None:
        """
        feature: the feature to keep; for the result of the set's SpeakerNorm, that object's source is kept
        folder: it is made if it is missing, and processes may share it
        version: lets the description use more than its record, its set and files; change it when any of that changes
        """
        os.makedirs(folder, exist_ok=True)
        self.feature_set, self._feature, self._folder = feature_set, feature, os.path.abspath(folder)
        self._version = version
        self._archive = Archive(self._folder, _digest(feature).hex()[:8] + "-", STORE_FORMAT)

    @property
    @option
    def feature(self) -> str:
        """the feature that is kept"""
        return self._feature

    @property
    @option
    def folder(self) -> str:
        """where the files are"""
        return self._folder

    @property
    @option
    def version(self) -> str:
        """stands for all else that the description uses"""
        return self._version

    @version.setter
    def version(self, value: str) -> None:
        self._version = value

    @property
    @option
    def hit_n(self) -> int:
        """evals outside parallel loops that were read from the folder"""
        note_use("a FeatureStore's -hitN", "unseen")
        return self._hits

    @property
    @option
    def miss_n(self) -> int:
        """evals outside parallel loops that ran the description"""
        note_use("a FeatureStore's -missN", "unseen")
        return self._misses

    @property
    @option
    def item_n(self) -> int:
        """number of utterances in the folder"""
        note_use("a FeatureStore's -itemN", "unseen")
        return len(self._archive) + len(self._single_files())

    @command
    def eval(self, record: AnyRecord) -> None:
        """Make the feature current for a record: from the folder if it is up to date, or else by the description."""
        self.feature_set.evaluate(record, self._restore_or_compute)

    @command
    def clear(self) -> None:
        """Delete this feature from the folder. Other files stay."""
        note_use("a FeatureStore's clear", "unseen")
        self._archive.clear()
        for file in self._single_files():
            with suppress(FileNotFoundError):  # another process may clear it too
                os.unlink(file)

    def puts(self) -> str:
        """Return the feature and the folder."""
        return self.summary()

    def summary(self) -> str:
        return f"{self._feature} in {self._folder}"

    @property
    def _kept(self) -> str:
        norm = self.feature_set.norm
        return norm.source if norm is not None and norm.target == self._feature else self._feature

    def _restore_or_compute(self, record: dict[str, Any]) -> None:
        features, description = self.feature_set, self.feature_set.description
        if not self._version and (change := getattr(description, "hidden_change", str)()):
            raise JanusError(f"{change}, which a stored description cannot follow; undo that, or {REMEDY}")
        if not self._version and len(features) > len(features.kept):
            raise JanusError(f"the access step makes a feature; leave that to the description, or {REMEDY}")
        key, front_end, archive = _key(record), self._front_end_digest(), self._archive
        if self._restore(key, front_end) or (archive.refresh() and self._restore(key, front_end)) or self._rescue():
            self._hits += 1
            return
        self._misses += 1
        reads = Reads({}, {})
        with listening(reads.note):
            if self._version:
                features.describe(record)
            elif isinstance(description, Repeatable) and type(features) is FeatureSet:
                description.run_repeatably(features, record, REMEDY)
            else:
                raise JanusError(f"a store cannot know what Python code depends on; {REMEDY}")
        frames, feature = features.frames(self._kept), features[self._kept]
        # An eval that changed what the next one depends on is more than its feature, so no entry can stand for it.
        if not feature.transient or self._front_end_digest() != front_end:
            self._unsaved += 1
            if self._unsaved == 10:  # a few are usual: a description may load its matrices on first use
                log.warning("%s is computed each time: the description changes a stored matrix", self._feature)
            return
        facts = {"frontEnd": front_end, "reads": reads, "sources": features.files_read, "excerpt": feature.excerpt}
        facts |= {"timing": [feature.sampling_rate, feature.shift, feature.start], "audioRates": feature.audio_rates}
        archive.put(key, facts | {"order": list(features.kept)}, {"frames": frames})

    def _front_end_digest(self) -> str:
        """Of all that the feature depends on, beside the record and files. Comparing is quicker than hashing."""
        features = self.feature_set
        text = getattr(features.description, "text", None)
        state: list[Any] = [__version__, self._version, self._kept, text, features.sampling_rate, features.frame_shift]
        for name, kept in sorted(features.kept.items()):
            timing = kept.sampling_rate, kept.shift, kept.start
            state += name, kept.data.shape, kept.data.count, timing, kept.data.array.tobytes()
        if state != self._front_end[0]:
            self._front_end = state, _digest(state).hex()
        return self._front_end[1]

    def _restore(self, key: bytes, front_end: str) -> bool:
        try:
            found = self._archive.get(key)
        except JanusError as error:
            log.warning("%s; the feature is computed again", error)
            return False
        if not found or (facts := found[0])["frontEnd"] != front_end:
            return False
        if facts.get("order", order := list(self.feature_set.kept)) != order:  # early entries do not say
            return False
        # Stored features outlive their recordings. With a version, a file that is gone may be a temporary one.
        reads, sources = Reads(*facts["reads"]), [locate(source).file for source in facts["sources"]]
        if not reads.are_current(reads.stamps if self._version else sources):
            return False
        self._adopt(*found, facts["sources"])
        return True

    def _rescue(self) -> bool:
        """Version 1 had a file for each record, and another key. One is used only if it cannot be computed again."""
        file = f"{self._folder}/{self._archive.prefix}{_key(self.feature_set.record).hex()}.feat"
        if not os.path.exists(file):
            return False
        facts, arrays = STORE_FORMAT.load(file)
        sources = [source for source, _ in facts["files"]]
        if not sources or any(map(stamp, sources)):
            return False
        log.warning("%s is gone, so %s is used; it may be of an older front end", sources[0], file)
        self._adopt(facts, arrays, sources)
        return True

    def _adopt(self, facts: dict[str, Any], arrays: Arrays, sources: list[str]) -> None:
        rate, shift, start = facts["timing"]
        feature = Feature(arrays["frames"], self.feature_set, rate, shift, start, tuple(facts["audioRates"]))
        feature.excerpt = facts.get("excerpt", False)
        self.feature_set[self._kept], self.feature_set.files_read = feature, sources

    def _single_files(self) -> list[str]:
        return glob(f"{escape(self._folder)}/{self._archive.prefix}{'[0-9a-f]' * 32}.feat")


def _digest(value: Any) -> bytes:
    """Of nested tuples and lists of text, numbers and bytes."""
    return hashlib.blake2b(repr(value).encode(errors="backslashreplace"), digest_size=16).digest()


def _key(record: dict[str, Any]) -> bytes:
    return _digest(sorted([(key, _text(value)) for key, value in record.items()]))


def _text(value: Any) -> Any:
    """`str` would shorten a long array, and so give two records one key."""
    return value if type(value) is str else (value.shape, value.tobytes()) if hasattr(value, "tobytes") else str(value)
