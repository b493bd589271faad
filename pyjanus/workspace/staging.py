"""Filling a new folder so that a failure leaves nothing, and a kill nothing that stops the next attempt."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyjanus.errors import JanusError
from pyjanus.files import FilePath

_STAGE = ".importing"
_LAST = "prepare"
"""The scripts know a workspace by this folder, so it appears last."""


@contextmanager
def new_workspace(name: FilePath) -> Iterator[Path]:
    """Yield a folder whose contents appear under that name only if the block ends well."""
    from filelock import FileLock, Timeout

    target = Path(name)
    stage, is_new = target / _STAGE, not target.exists()
    if not is_new and (not target.is_dir() or set(os.listdir(target)) - set(_left_by_a_kill(target)) - {_STAGE}):
        raise JanusError(f"{name} is not empty; name a new or an empty folder for the workspace")
    stage.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(stage / "lock").acquire(blocking=False)
    except Timeout:
        raise JanusError(f"another import is writing {name}") from None
    try:
        _clear(target)
        (stage / "new").mkdir()
        yield stage / "new"
        children = sorted(os.listdir(stage / "new"), key=lambda child: child == _LAST)
        (stage / "moving").write_text("\n".join(children))
        for child in children:
            os.rename(stage / "new" / child, target / child)
    finally:
        _clear(target)
        lock.lock.release()
        shutil.rmtree(stage)
        if is_new:
            with suppress(OSError):
                target.rmdir()


def _left_by_a_kill(target: Path) -> list[str]:
    """The names that an unfinished import had moved into place, and its folders."""
    stage = target / _STAGE
    is_half_moved = (stage / "moving").exists() and (stage / "new" / _LAST).exists()
    moving = (stage / "moving").read_text().split("\n") if is_half_moved else []
    moved = [child for child in moving if child and not (stage / "new" / child).exists()]
    return [*moved, *(folder.name for folder in target.glob(f"{_STAGE}-*")), f"{_STAGE}/moving", f"{_STAGE}/new"]


def _clear(target: Path) -> None:
    for path in (target / name for name in _left_by_a_kill(target)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
