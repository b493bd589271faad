"""Lattices as Tcl sees them: a search's Lattice, and a LatticeSet to choose a weight and a penalty on."""

from collections.abc import Callable, Sequence
from typing import Any

from pyjanus.decoder.hypotheses import HypoList
from pyjanus.decoder.language_model import Lm
from pyjanus.decoder.lattice import Weights, WordLattice
from pyjanus.decoder.pruning import Pruning
from pyjanus.decoder.recogniser import Recognition
from pyjanus.decoder.tuning import tune
from pyjanus.decoder.word_errors import Words, word_list
from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import Option, command, option


class Lattice(JanusObject):
    """The words that a pass scored nearly as well as the best. Set its beams before the pass."""

    made_by = "Search"
    parts = ["hypo_list"]
    not_built = ["connect"]
    per_utterance = ["_source"]

    beam_width = Option(120.0, "keeps the paths that cost at most this much more than the best", low=0)
    top_n = Option(40, "most word ends kept in a frame; 0 for no limit", low=0)
    timing_beam_width = Option(0.0, "beam for other timings of the same words; inf keeps them all", low=0)

    def __init__(self, lm: Lm, weights: Callable[[], Weights]) -> None:
        """`weights` gives the search's own, for what a file does not say."""
        self.lm, self._weights, self.hypo_list = lm, weights, HypoList()
        self._source: WordLattice | Recognition | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A Recognition refers to the whole network and language model."""
        source = vars(self).get("_source")
        return vars(self) | {"_source": source.lattice} if isinstance(source, Recognition) else vars(self)

    @property
    def value(self) -> WordLattice:
        if self._source is None:
            raise JanusError("there is no lattice: no utterance has been decoded, or the last one failed")
        return self._source.lattice if isinstance(self._source, Recognition) else self._source

    def added_to(self, pruning: Pruning) -> Pruning:
        timing_beam = min(self.timing_beam_width, self.beam_width)
        return pruning._replace(lattice_beam=self.beam_width, timing_beam=timing_beam, lattice_top_n=self.top_n)

    def hold(self, source: WordLattice | Recognition | None) -> None:
        self._source = source
        self.hypo_list.hold([])

    @property
    @option
    def node_n(self) -> int:
        """number of nodes"""
        return len(self.value.frames)

    @property
    @option
    def link_n(self) -> int:
        """number of links, each a word with its frames"""
        return len(self.value.links)

    @command
    def rescore(
        self, *, lz: float | None = None, lp: float | None = None, top_n: int = 1, lm: Lm | None = None
    ) -> float:
        """Put the best paths in .hypoList and return the best score. The lattice keeps what it is given here.

        lz: the language model's weight
        lp: the penalty for each word
        top_n: how many different word sequences to find
        lm: another language model; its own weight and penalty are not used
        """
        if top_n < 1:
            raise JanusError(f"-topN must be at least 1, not {top_n}")
        lattice = self.value.weighted(lz, lp)
        self._source = lattice = lattice if lm is None else lm.rescore(lattice)
        self.hypo_list.hold(lattice.n_best(top_n) if top_n > 1 else [lattice.best()])
        return self.hypo_list.score

    @command
    def confidence(self) -> list[tuple[str, int, int, float]]:
        """Return {word firstFrame lastFrame confidence} for each word of the best path."""
        return self.value.best().rated()

    @command
    def prune(self, *, beam_width: float | None = None, top_n: int | None = None) -> None:
        """Drop the links that are on no path near the best.

        beam_width: how much more than the best a path may cost; by default the lattice's own -beamWidth
        top_n: most word ends kept in a frame; 0 for no limit; by default the lattice's own -topN
        """
        beam_width = self.beam_width if beam_width is None else beam_width
        top_n = self.top_n if top_n is None else top_n
        if not beam_width >= 0 or top_n < 0:
            raise JanusError("-beamWidth and -topN must be at least 0")
        self._source = self.value.pruned(beam_width, top_n)

    @command
    def write(self, file: FilePath) -> None:
        """Write the lattice in HTK's Standard Lattice Format (SLF)."""
        from pyjanus.decoder.slf import write_slf

        write_slf(file, self.value)

    @command
    def read(self, file: FilePath, *, frame_shift: float = 10.0) -> None:
        """Replace the lattice with that of an SLF file, and put its best path in .hypoList.

        The vocabulary says which of its words are fillers.

        frame_shift: milliseconds from one frame to the next
        """
        from pyjanus.decoder.slf import read_slf

        if not frame_shift >= 1:
            raise JanusError(f"-frameShift must be at least 1, not {frame_shift:g}")
        self.hold(read_slf(file, self.lm.vocab.role, self._weights(), frame_shift / 1000))
        self.rescore()

    @command
    def puts(self) -> str:
        """Return the size of the lattice."""
        return self.summary()

    def summary(self) -> str:
        return "empty" if self._source is None else f"{self.node_n:,} nodes, {self.link_n:,} links"


Referenced = dict[str, tuple[WordLattice, list[str]]]


class LatticeSet(JanusObject, Accumulator):
    """Lattices with the words that were really said, on which to choose the weight and the penalty."""

    def __init__(self) -> None:
        self.lattices: Referenced = {}

    @command
    def add(self, utterance: str, reference: Words, lattice: Lattice) -> None:
        """Keep a lattice as it is now. Adding an utterance again replaces it."""
        self.lattices[utterance] = lattice.value, word_list(reference)

    @command
    def clear(self) -> None:
        """Forget all lattices."""
        self.check_whole()
        self.lattices = {}

    @command
    def words(self, *, lz: float | None = None, lp: float | None = None) -> list[tuple[str, list[str]]]:
        """Return {utterance words} for the best path of each lattice.

        lz: the language model's weight; by default each lattice's own
        lp: the penalty for each word; likewise
        """
        self.check_whole()
        return [(name, lattice.weighted(lz, lp).words()) for name, (lattice, _) in self.lattices.items()]

    @command
    def tune(self, *, lz: Sequence[float], lp: Sequence[float]) -> list[tuple[float, float, float]]:
        """Return {weight penalty errorRate} for every pair of a weight and a penalty, the best first.

        lz: the weights to try
        lp: the penalties to try
        """
        self.check_whole()
        return tune(self.lattices.values(), lz, lp)

    @command
    def puts(self) -> list[str]:
        """Return the names of the utterances."""
        self.check_whole()
        return list(self.lattices)

    def summary(self) -> str:
        return f"{len(self.lattices):,} lattices"

    def take_statistics(self) -> Referenced | None:
        taken, self.lattices = self.lattices, {}
        return taken or None

    def add_statistics(self, statistics: Referenced) -> None:
        self.lattices |= statistics
