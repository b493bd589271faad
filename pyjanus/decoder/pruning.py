"""What a search may drop."""

import math
from typing import NamedTuple


class Pruning(NamedTuple):
    """Beams are costs above the best. A count of 0 is no limit."""

    beams: tuple[float, float, float, float]
    """For states, phones, last phones and word ends."""
    last_phone_alone_beam: float = math.inf
    top_n: int = 0
    max_active: int = 0
    lattice_beam: float = 0.0
    timing_beam: float = 0.0
    """For a path that meets a better one with the same words."""
    lattice_top_n: int = 0
