"""Where a picture goes: a file, a notebook's cell or a window."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pyjanus.errors import JanusError, import_extra
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg", "eps", "jpg", "jpeg")


@contextmanager
def figure(file: FilePath | None = None, size: tuple[float, float] = (10, 5)) -> Iterator["Figure"]:
    """Yield a matplotlib Figure, `size` inches large; then save it to the file or, with none, show it."""
    kind = Path(file).suffix[1:].lower() if file else ""
    if file and kind not in FORMATS:
        raise JanusError(f"{file}: a picture's name must end in one of {', '.join('.' + each for each in FORMATS)}")
    picture = import_extra("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    # Names such as $ and _ are the user's text, not mathematics.
    with import_extra("matplotlib", "plot").rc_context({"text.parse_math": False}):
        yield picture
    if file:
        with atomic_write(file) as stream:
            picture.savefig(stream, format=kind)
    elif "ipykernel" in sys.modules:
        _show_in_notebook(picture)
    else:
        _show_in_window(picture)


def _show_in_notebook(picture: "Figure") -> None:
    import io

    image = io.BytesIO()
    picture.savefig(image, format="png")
    sys.modules["IPython.display"].display({"image/png": image.getvalue()}, raw=True)


def _show_in_window(picture: "Figure") -> None:
    """A process of its own keeps the window alive while the shell waits or works, and after a script has ended."""
    import pickle
    import subprocess

    viewer = subprocess.Popen(
        [sys.executable, "-P", os.path.join(os.path.dirname(__file__), "window.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert viewer.stdin and viewer.stdout
    threading.Thread(target=viewer.wait, daemon=True).start()
    with viewer.stdin:
        pickle.dump(picture, viewer.stdin)
    with viewer.stdout:
        answer = viewer.stdout.readline().decode(errors="replace").strip()
    if answer != "shown":
        raise JanusError(
            f"cannot open a window ({answer or 'the viewer failed'}); draw to a picture with -file NAME.png"
        )
