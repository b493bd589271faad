"""The LabelStore: many utterances' binary labels in a few files."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

from pyjanus.acoustic.senones import SenoneSet
from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.label_files import LABELS_FORMAT, compact
from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError, blaming_utterance
from pyjanus.files import FilePath
from pyjanus.files.archive import Archive
from pyjanus.files.stored import Arrays
from pyjanus.files.watch import note_read, note_use
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option


class LabelStore(JanusObject):
    """Binary labels by utterance, in a folder that processes may share. It also finds those that bsave wrote there."""

    caches = ["_archive"]

    def __init__(self, folder: FilePath) -> None:
        self._archive = Archive(os.path.abspath(folder), "labels-", LABELS_FORMAT)

    @property
    @option
    def item_n(self) -> int:
        """number of utterances that save has written"""
        note_use("a LabelStore's -itemN", "unseen")
        return len(self._archive)

    @command
    def save(self, utterance: str, path: Path) -> None:
        """Save an alignment, in place of any that the utterance has."""
        note_use(self._own_file(utterance), "replace")
        self.save_all([(utterance, path, "")])

    def save_all(self, alignments: Iterable[tuple[str, Path, str]]) -> None:
        """With a third item, which stands for all that chose the senones, those are kept too, for `fill_senones`."""
        entries = []
        for utterance, path, models in alignments:
            facts, arrays = path.packed()
            if models and "frames" not in arrays:
                facts["models"], arrays["senones"] = models, compact(path.table["senone"])
            entries.append((_key(utterance), facts, arrays))
        self._archive.put_all(entries)

    def fill_senones(self, utterance: str, path: Path, senone_set: SenoneSet, models: str) -> bool:
        """Fill a path with senones alone, if they were saved under the same `models`. That needs no graph."""
        with blaming_utterance():
            facts, arrays = self._archive.get(_key(utterance)) or ({}, {})
        if facts.get("models") != models:
            return False
        path.start_frames(facts["first"], facts["count"], whole=facts["whole"])
        path.fill(None, {"senone": arrays["senones"]})
        path.model_names, path.utterance = senone_set.model_names, facts["utterance"]
        return True

    @command
    def load(self, utterance: str, path: Path, *, hmm: HMM) -> float:
        """Fill a path as its bload does, and return the score."""
        note_read(self._own_file(utterance))
        self.refresh()
        return self.fill(utterance, path, hmm)

    def refresh(self) -> None:
        """See what others have saved."""
        self._archive.refresh()

    def fill(self, utterance: str, path: Path, hmm: HMM) -> float:
        """As `load`, with the labels that were there at the last `refresh`."""
        file = self._own_file(utterance)

        def fetch() -> tuple[dict[str, Any], Arrays]:
            if found := self._archive.get(_key(utterance)):
                return found
            if not os.path.isfile(file):
                raise JanusError(f"{self._archive.folder} has no labels for {utterance}")
            return LABELS_FORMAT.load(file)

        return path.unpack(file, fetch, hmm.graph)

    def puts(self) -> str:
        """Return the folder."""
        return self._archive.folder

    def summary(self) -> str:
        return self._archive.folder

    def _own_file(self, utterance: str) -> str:
        """Where bsave would put its labels. For a parallel loop's check, it also stands for the entry in an archive."""
        return os.path.join(self._archive.folder, utterance.replace("%", "%25").replace("/", "%2F"))


def _key(utterance: str) -> bytes:
    return hashlib.blake2b(utterance.encode(errors="backslashreplace"), digest_size=16).digest()
