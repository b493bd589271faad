"""A feature over time, alone or under a path's words, phones and models."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.plots.canvas import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COLUMNS = 4000
"""More than a picture has pixels. Longer features are pooled first."""
DECIBEL_RANGE = 80
"""How far below its peak a spectrum is still drawn."""
_SHADES = ("#dbe7f3", "#f6e3cd")


Tier = Sequence[tuple[str, int, int]]
"""Names, each with its first and last frame."""


class Track(NamedTuple):
    """Samples, or a row for each frame."""

    title: str
    values: np.ndarray
    start: float
    step: float
    """Seconds from one row to the next."""
    top_hertz: float = 0.0
    """For power spectra, the frequency of the last coefficient; the first is at 0."""

    def seconds(self, position: float) -> float:
        return self.start + position * self.step


def show_feature(track: Track, file: FilePath | None = None) -> None:
    """Draw samples or a single coefficient as a curve, and other frames as an image."""
    with figure(file, (10, 4)) as picture:
        picture.suptitle(track.title)
        _draw_feature(picture.subplots(), track)


def show_tiers(track: Track, tiers: Mapping[str, Tier], file: FilePath | None = None) -> None:
    """Draw tiers such as word, phone and model over a feature."""
    with figure(file, (14, 5.5)) as picture:
        picture.suptitle(track.title)
        heights = [*(2 if level == "model" else 1 for level in tiers), 8]
        *rows, image = picture.subplots(len(heights), sharex=True, height_ratios=heights)
        _draw_feature(image, track)
        for axes, (level, tier) in zip(rows, tiers.items(), strict=True):
            _draw_tier(axes, level, tier, track)
        borders = tiers.get("phone") or next(iter(tiers.values()))
        if len(borders) <= MAX_COLUMNS // 20:
            for _, first, _ in borders[1:]:
                image.axvline(track.seconds(first), color="white", linewidth=0.6)


def _draw_feature(axes: "Axes", track: Track) -> None:
    values = track.values
    if not values.size:
        raise JanusError(f"feature {track.title} is empty")
    start, end = track.start, track.seconds(len(values))
    step = -(-len(values) // MAX_COLUMNS)
    firsts = np.arange(0, len(values), step)
    if values.size == len(values):
        curve, times = values.ravel(), start + firsts * track.step
        if step == 1:
            axes.plot(times, curve, linewidth=0.8)
        else:
            lows, highs = np.minimum.reduceat(curve, firsts), np.maximum.reduceat(curve, firsts)
            axes.fill_between(times, lows, highs, linewidth=0.5, color="C0")
        axes.set_ylabel("sample" if values.ndim == 1 else "value")
    else:
        pooled = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))[:, None]
        spacing = track.top_hertz / (values.shape[1] - 1) or 1
        if track.top_hertz:
            pooled = 10 * np.log10(pooled.clip(pooled.max() * 10 ** (-DECIBEL_RANGE / 10) or 1))
        extent = (start, end, -0.5 * spacing, (values.shape[1] - 0.5) * spacing)
        image = axes.imshow(pooled.T, origin="lower", aspect="auto", interpolation="nearest", extent=extent)
        axes.figure.colorbar(image, ax=axes, pad=0.01, label="dB" if track.top_hertz else "")
        axes.locator_params("y", integer=True)
        axes.set_ylabel("frequency (Hz)" if track.top_hertz else "coefficient")
    axes.set(xlim=(start, end), xlabel="time (s)")


def _draw_tier(axes: "Axes", level: str, tier: Tier, track: Track) -> None:
    spans = [(track.seconds(first), (last + 1 - first) * track.step) for _, first, last in tier]
    axes.broken_barh(spans, (0, 1), facecolors=_SHADES)
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(level, rotation=0, ha="right", va="center")
    axes.tick_params(bottom=False)
    # A name is left out where it would run into its neighbours.
    room = len(track.values) * track.step / 140
    last = -np.inf
    for (name, _, _), (start, length) in zip(tier, spans, strict=True):
        middle = start + length / 2
        needed = room if level == "model" else room * len(name)
        if middle - needed / 2 >= last:
            size, angle = (7, 90) if level == "model" else (9, 0)
            axes.text(middle, 0.5, name, ha="center", va="center", size=size, rotation=angle, clip_on=True)
            last = middle + needed / 2
