"""An LDA's classes in its two best directions, beside its eigenvalues."""

from typing import TYPE_CHECKING

import numpy as np

from pyjanus.files import FilePath
from pyjanus.plots.canvas import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LABEL_CELLS = (11, 28)
"""Across and up: about how many names fit on the picture without touching."""


def show_classes(
    title: str, names: list[str], means: np.ndarray, counts: np.ndarray, eigenvalues: np.ndarray, file: FilePath | None
) -> None:
    """Draw class means of one or two coordinates, and the eigenvalues."""
    with figure(file, (12, 6)) as picture:
        picture.suptitle(f"{title}: {len(names):,} classes, {counts.sum():,.0f} frames")
        classes, spectrum = picture.subplots(1, 2, width_ratios=(3, 2))
        points = np.pad(means, ((0, 0), (0, 2 - means.shape[1])))
        _draw_classes(classes, points, counts, names)
        spectrum.bar(np.arange(1, len(eigenvalues) + 1), eigenvalues)
        spectrum.axhline(1, color="black", linewidth=0.8, linestyle="--", label="no separation")
        spectrum.set(title="eigenvalues", xlabel="direction", ylabel="total / within-class variance")
        spectrum.locator_params("x", integer=True)
        spectrum.legend()


def _draw_classes(axes: "Axes", points: np.ndarray, counts: np.ndarray, names: list[str]) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=10 + 200 * np.sqrt(counts / counts.max()), alpha=0.4, linewidths=0)
    axes.set(title="class means (larger: more frames)", xlabel="direction 1", ylabel="direction 2")
    cells = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-30) * _LABEL_CELLS
    named: list[int] = []
    for index in np.argsort(-counts, kind="stable")[:2000].tolist():
        if not (np.abs(cells[named] - cells[index]) < 1).all(axis=1).any():
            named.append(index)
            axes.annotate(names[index], tuple(points[index]), ha="center", va="center", size=8)
