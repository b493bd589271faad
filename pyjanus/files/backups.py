"""For results that a user may have corrected by hand since they were written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from filecmp import cmp
from itertools import count


@contextmanager
def set_aside(files: Iterable[str]) -> Iterator[list[str]]:
    """Rename those that exist to FILE.1, or the next free number, and keep each unless the block writes it again alike.

    After the block, the list has the names of those that were kept. If it fails, any that it has not written come back.
    """
    backups, kept = dict[str, str](), list[str]()
    try:
        for file in filter(os.path.isfile, files):
            backup = next(name for number in count(1) if not os.path.lexists(name := f"{file}.{number}"))
            os.rename(file, backup)
            backups[file] = backup
        yield kept
    except BaseException:
        for file in [file for file in backups if not os.path.exists(file)]:
            os.rename(backups.pop(file), file)
        raise
    finally:
        for file, backup in backups.items():
            if os.path.exists(file) and cmp(file, backup, shallow=False):
                os.unlink(backup)
            else:
                kept.append(backup)
