"""What lets a recipe be run twice: a lock on its folder, and checksums of what a step has read."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.objects.base import JanusObject

LOCK_FILE = ".lock"


class FolderLock(JanusObject):
    """Keeps other runs out of a folder while this object lives. The operating system frees it if the run is killed."""

    def __init__(self, folder: FilePath) -> None:
        from filelock import FileLock, Timeout

        self._folder = os.path.abspath(folder)
        self._lock = FileLock(os.path.join(self._folder, LOCK_FILE), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise JanusError(f"another run is working in {self._folder}; start this one when it has ended") from None

    def __getstate__(self) -> dict[str, Any]:
        """The copies in a parallel loop's workers belong to the run that holds the lock."""
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def summary(self) -> str:
        return self._folder


def checksum(text: str, *, files: Sequence[str] = ()) -> str:
    """Return a checksum of a text and of some files' contents. Their names and times do not count.

    files: one that is missing counts as such
    """
    digest = hashlib.sha256(text.encode(errors="backslashreplace"))
    for file in files:
        try:
            with open(file, "rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        except FileNotFoundError:
            digest.update(b"missing")
    return digest.hexdigest()[:32]
