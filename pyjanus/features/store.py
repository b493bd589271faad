"""The FeatureStore: computed features on disk, for training that reads each utterance many times."""

import os
import re
from contextlib import suppress
from typing import Any

from pyjanus.errors import JanusError, log
from pyjanus.features.evaluation import AnyRecord, as_record
from pyjanus.features.feature import Feature
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.fingerprint import FrontEndPrint, digest
from pyjanus.files import FilePath
from pyjanus.files.locations import locate
from pyjanus.files.stored import StoredFormat
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option

STORE_FORMAT = StoredFormat("Feature")
_FILE_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{32}\.feat")


class FeatureStore(JanusObject):
    """Stands in for a FeatureSet's eval: computes one feature once for each record, and then reads it from disk."""

    parts = ["feature_set"]

    def __init__(self, feature_set: FeatureSet, feature: str, folder: FilePath) -> None:
        """
        feature: the feature to keep
        folder: holds one file for each utterance; it is made if it is missing, and processes may share it
        """
        os.makedirs(folder, exist_ok=True)
        self.feature_set, self._feature, self._folder = feature_set, feature, os.path.abspath(folder)
        self._prefix = digest(feature)[:8] + "-"
        self._front_end = FrontEndPrint(feature_set)
        self._hits = self._misses = self._unsaved = 0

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
    def hit_n(self) -> int:
        """evals by this object that were read from the folder"""
        return self._hits

    @property
    @option
    def miss_n(self) -> int:
        """evals by this object that ran the description"""
        return self._misses

    @property
    @option
    def item_n(self) -> int:
        """number of utterances in the folder"""
        return len(self._files())

    @command
    def eval(self, record: AnyRecord) -> None:
        """Make the feature current for a record: from its file if that is up to date, or else by the set's eval."""
        features = self.feature_set
        features.begin_utterance({})
        try:
            features.record = record = as_record(record)
            file = f"{self._folder}/{self._prefix}{digest(sorted([(k, _text(v)) for k, v in record.items()]))}.feat"
            front_end = self._front_end.current()
            if self._restore(file, front_end):
                self._hits += 1
            else:
                self._misses += 1
                features.eval(record)
                self._save(file, front_end)
        except BaseException:
            features.abandon_utterance()
            self._front_end.forget_commands()
            raise

    @command
    def clear(self) -> None:
        """Delete this feature's files from the folder. Other files stay."""
        for name in self._files():
            with suppress(FileNotFoundError):  # another process may clear it too
                os.unlink(os.path.join(self._folder, name))

    def puts(self) -> str:
        """Return the feature and the folder."""
        return self.summary()

    def summary(self) -> str:
        return f"{self._feature} in {self._folder}"

    def _files(self) -> list[str]:
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return [name for name in names if name.startswith(self._prefix) and _FILE_NAME.fullmatch(name)]

    def _restore(self, file: str, front_end: str) -> bool:
        try:
            facts, arrays = STORE_FORMAT.load(file)
        except FileNotFoundError:
            return False
        except JanusError as error:
            log.warning("%s; the feature is computed again", error)
            return False
        if facts["frontEnd"] != front_end or not self._front_end.outside_unchanged(facts["outside"]):
            return False
        if any(_stamp(source) not in (stamp, None) for source, stamp in facts["files"]):
            return False
        rate, shift, start = facts["timing"]
        feature = Feature(arrays["frames"], self.feature_set, rate, shift, start, tuple(facts["audioRates"]))
        feature.transient, feature.excerpt = True, facts.get("excerpt", False)
        self.feature_set[self._feature] = feature
        self.feature_set.files_read = [source for source, _ in facts["files"]]
        return True

    def _save(self, file: str, front_end: str) -> None:
        features = self.feature_set
        frames, feature = features.frames(self._feature), features[self._feature]
        outside = self._front_end.learn_outside()
        # An eval that changed what the next one depends on is more than its feature, so a file cannot stand for it.
        if features.accumulated or not feature.transient or self._front_end.current() != front_end:
            self._unsaved += 1
            if self._unsaved == 10:  # a few are usual: a description may load its matrices on first use
                log.warning(
                    "%s is computed each time: the description changes a stored matrix, a vector or a global variable",
                    self._feature,
                )
            return
        facts = {
            "frontEnd": front_end,
            "outside": outside,
            "files": [[source, _stamp(source)] for source in features.files_read],
            "timing": [feature.sampling_rate, feature.shift, feature.start],
            "audioRates": feature.audio_rates,
            "excerpt": feature.excerpt,
        }
        os.makedirs(self._folder, exist_ok=True)
        STORE_FORMAT.save(file, facts, {"frames": frames})


def _stamp(file: str) -> list[int] | None:
    """None for a file that is gone: stored features outlive their audio."""
    try:
        status = os.stat(locate(file).file)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def _text(value: Any) -> Any:
    """`str` would shorten a long array, and so give two records one key."""
    return value if type(value) is str else (value.shape, value.tobytes()) if hasattr(value, "tobytes") else str(value)
