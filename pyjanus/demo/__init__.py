"""`pyjanus --demo DIR`: a workspace with synthetic speech, and First LDA run on it."""

import os
import tempfile
import zlib
from pathlib import Path

from pyjanus.demo.corpus import TEST_VOICES, VOICES, write_corpus
from pyjanus.errors import JanusError, log
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat

MANIFEST = ".pyjanus-demo"
MANIFEST_FORMAT = StoredFormat("demo manifest")
"""The checksum of each file as the demo wrote it, by which a later run tells its own files from the user's."""


def run_demo(folder: FilePath) -> None:
    """Lay out the workspace and run its First LDA script."""
    from pyjanus.tcl.interpreter import Interpreter

    workspace = make_workspace(folder)
    print(f"A synthetic corpus of {VOICES} voices, {TEST_VOICES} of them held out for testing, is in {folder}")
    script = str(workspace / "scripts" / "2-first-lda.tcl")
    with Interpreter([str(workspace)], script) as janus:
        janus.source(script)


def make_workspace(folder: FilePath) -> Path:
    """Lay out the workspace in a new or empty folder, or refresh an earlier one, and return its absolute path.

    Files that were added or edited since are kept as they are.
    """
    target = Path(folder).absolute()
    manifest = target / MANIFEST
    if not manifest.exists():
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise JanusError(f"{folder} holds something other than the demo; name a new or an empty folder")
        target.mkdir(parents=True, exist_ok=True)
        MANIFEST_FORMAT.save(manifest, {}, {})
    written, _ = MANIFEST_FORMAT.load(manifest)
    kept = []
    with tempfile.TemporaryDirectory(prefix=".new-", dir=target) as fresh:
        write_corpus(Path(fresh))
        for parent, _, files in os.walk(fresh):
            relative = os.path.relpath(parent, fresh)
            os.makedirs(target / relative, exist_ok=True)
            for name in (f"{relative}/{file}" for file in files):
                new, old = f"{fresh}/{name}", f"{target}/{name}"
                checksum = _checksum(new)
                if os.path.exists(old) and _checksum(old) not in (checksum, written.get(name)):
                    kept.append(name)
                else:
                    os.replace(new, old)
                    written[name] = checksum
    MANIFEST_FORMAT.save(manifest, written, {})
    if kept:
        log.warning(f"kept the edited files in {folder}, which come back if deleted: {' '.join(sorted(kept)[:10])}")
    return target


def _checksum(file: str) -> int:
    with open(file, "rb") as stream:
        return zlib.crc32(stream.read())
