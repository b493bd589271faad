"""MLAdapt: MLLR of a CodebookSet, from that set's accumulators."""

import numpy as np

from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.acoustic.trainable import ModelStatistics
from pyjanus.adaptation import mllr
from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat
from pyjanus.matrices.dtypes import Floats, Indices, Singles
from pyjanus.objects.base import Accumulator, JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.training.mllt import MAX_DIM

TREE_FORMAT = StoredFormat("regression tree")
MAX_DEPTH = 20


class MLAdapt(JanusObject, Accumulator):
    """Moves the means of some codebooks toward a speaker's frames, which "sns accu" has put in their accumulators."""

    parts = ["codebook_set"]
    not_built = ["-mode", "-bmem", "-thread"]

    _stored: tuple[object, dict[str, Singles]] | None
    _leaves: Indices | None

    def __init__(self, codebook_set: CodebookSet) -> None:
        self.codebook_set = codebook_set
        self.clear()

    @property
    @option
    def item_n(self) -> int:
        """number of Gaussians that are adapted"""
        return sum(self._sizes.values())

    @command
    def add(self, codebook: str) -> None:
        """Adapt this codebook's Gaussians too. The regression tree goes."""
        added = self.codebook_set[codebook]
        first = self.codebook_set[next(iter(self._sizes), codebook)]
        if (added.feature, added.dim_n) != (first.feature, first.dim_n) or added.dim_n > MAX_DIM:
            raise JanusError(
                f"{codebook} must model {first.feature}, as the others do, in at most {MAX_DIM} dimensions"
            )
        self._sizes[codebook] = added.ref_n
        self.clear_tree()

    @command
    def cluster(self, *, depth: int = 2, max_iter: int = 5, temp_s: float = 0.0, temp_f: float = 0.85) -> None:
        """Grow the regression tree, by halving the Gaussians. Without one they share a single transform.

        depth: levels below the root
        max_iter: iterations of neuralGas for each split
        temp_s: its first temperature; 0 is k-means
        temp_f: multiplies the temperature after each iteration
        """
        if not (0 <= depth <= MAX_DEPTH and 1 <= max_iter <= 1000 and temp_s >= 0 and 0 <= temp_f <= 1):
            raise JanusError(f"expected -depth 0 to {MAX_DEPTH}, -maxIter 1 to 1000, -tempS from 0, and -tempF 0 to 1")
        self._leaves = mllr.regression_tree(*self._gaussians(), depth, [temp_s * temp_f**n for n in range(max_iter)])

    @command
    def update(self, *, min_count: float = 1000.0) -> int:
        """Transform the means, and return the number of transforms. The accumulators keep their contents.

        min_count: a class with fewer frames takes its parent's transform; if the root has fewer, means only shift
        """
        (means, precisions), (counts, observed, _) = self._gaussians(), self._moments()
        self._set("means", mllr.adapted_means(means, precisions, counts, observed, self._tree(), min_count))
        return len(list(mllr.classes(self._tree(), counts, min_count)))

    @command
    def variance(self, *, min_count: float = 1000.0) -> None:
        """Scale the variances of each class to fit its frames, about the means as they are now.

        min_count: a class with fewer frames takes its parent's factors
        """
        (means, precisions), (counts, observed, scatter) = self._gaussians(), self._moments()
        squares = scatter + counts[:, None] * np.square(observed - means)
        self._set("precisions", precisions / mllr.variance_scales(precisions, counts, squares, self._tree(), min_count))

    @command
    def store(self) -> None:
        """Remember the means and variances of the whole CodebookSet."""
        table = self.codebook_set.table
        self._stored = self._layout(), {name: table[name].copy() for name in ("means", "precisions")}

    @command
    def restore(self) -> None:
        """Bring back what store remembered, for the next speaker."""
        if self._stored is None or self._stored[0] != self._layout():
            raise JanusError("store has not been run since the codebooks got their present sizes")
        for name, values in self._stored[1].items():
            self.codebook_set.table[name][:] = values

    @command
    def clear(self) -> None:
        """Forget the codebooks, the tree and what was stored."""
        self._sizes: dict[str, int] = {}
        self._stored = None
        self.clear_tree()

    @command
    def clear_tree(self) -> None:
        """Forget the regression tree."""
        self._leaves = None

    @command
    def save(self, file: FilePath) -> None:
        """Save the list of codebooks and the regression tree."""
        TREE_FORMAT.save(file, {"codebooks": self._sizes}, {"leaves": self._tree()})

    @command
    def load(self, file: FilePath) -> None:
        """Replace the list of codebooks and the regression tree with saved ones."""
        facts, arrays = TREE_FORMAT.load(file)
        self._codebooks(facts["codebooks"])
        self._sizes, self._leaves = facts["codebooks"], arrays["leaves"]

    def accumulators(self) -> list[CodebookSet]:
        return [self.codebook_set]

    def take_statistics(self) -> ModelStatistics | None:
        return self.codebook_set.take_statistics()

    def add_statistics(self, statistics: ModelStatistics) -> None:
        self.codebook_set.add_statistics(statistics)

    def summary(self) -> str:
        return f"{self.item_n} Gaussians in {len(np.unique(self._tree()))} classes"

    def _layout(self) -> object:
        return list(self.codebook_set), self.codebook_set.shapes.tolist()

    def _tree(self) -> Indices:
        return np.ones(self.item_n, np.int64) if self._leaves is None else self._leaves

    def _codebooks(self, sizes: dict[str, int]) -> Indices:
        if not sizes:
            raise JanusError("there are no codebooks to adapt; add some first")
        positions = np.array([self.codebook_set.position(name) for name in sizes])
        if self.codebook_set.table.sizes[positions].tolist() != list(sizes.values()):
            raise JanusError("the codebooks have other sizes than when they were added; add and cluster them again")
        return positions

    def _place(self) -> tuple[Indices, slice]:
        codebooks = self._codebooks(self._sizes)
        return self.codebook_set.table.of_all(codebooks), slice(self.codebook_set[int(codebooks[0])].dim_n)

    def _gaussians(self) -> tuple[Floats, Floats]:
        table, place = self.codebook_set.table, self._place()
        return table["means"][place].astype(float), table["precisions"][place].astype(float)

    def _set(self, name: str, values: Floats) -> None:
        self.codebook_set.table[name][self._place()] = values

    def _moments(self) -> tuple[Floats, Floats, Floats]:
        self.codebook_set.check_has_data()
        arrays, columns = self.codebook_set.statistics_of(self._codebooks(self._sizes)).arrays, self._place()[1]
        return arrays["counts"], arrays["means"][:, columns], arrays["scatter"][:, columns]
