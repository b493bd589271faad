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

    def narrowed(self) -> "Pruning":
        """For a first pass, whose few more errors hardly harm the adaptation that it serves."""
        states, phones, last_phones, words = (0.65 * beam for beam in self.beams)
        return self._replace(beams=(states, phones, last_phones, words), max_active=math.ceil(self.max_active / 6))
