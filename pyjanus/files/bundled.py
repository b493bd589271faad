"""Where the project's own scripts/ and prepare/ folders are."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """An installed package holds them; a checkout has them at its top level."""
    package = Path(__file__).parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
