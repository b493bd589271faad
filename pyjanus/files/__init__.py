"""Reading and writing files: text, Janus's binary primitives, and our own stored formats."""

import os
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]
