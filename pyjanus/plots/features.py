"""A feature over time, alone or under a path's words, phones and models."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from pyjanus.objects.errors import JanusError
from pyjanus.objects.marks import FilePath
from pyjanus.plots.canvas import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyjanus.alignment.path import Path
    from pyjanus.alignment.timed import Segment
    from pyjanus.features.feature import Feature
    from pyjanus.features.feature_set import FeatureSet

MAX_COLUMNS = 4000
"""More than a picture has pixels. Longer features are pooled first."""
_SHADES = ("#dbe7f3", "#f6e3cd")


def show_feature(feature_set: "FeatureSet", feature: str, file: FilePath | None = None) -> None:
    """Draw samples or a single coefficient as a curve, and other frames as an image."""
    with figure(file, (10, 4)) as picture:
        picture.suptitle(_title(feature_set, feature))
        _draw_feature(picture.subplots(), feature_set[feature])


def show_path(path: "Path", feature_set: "FeatureSet", feature: str, file: FilePath | None = None) -> None:
    """Draw the path's words, phones and models over the feature. A path from frame labels has only models."""
    path.frames_of(feature_set, feature)
    levels: list[Literal["word", "phone", "model"]] = ["word", "phone", "model"] if path.graph else ["model"]
    tiers = {level: path.segments(level) for level in levels}
    if not tiers["model"]:
        raise JanusError("the path has no items; align the utterance or read its labels first")
    source = feature_set[feature]
    with figure(file, (14, 5.5)) as picture:
        picture.suptitle(_title(feature_set, feature))
        heights = [*(2 if level == "model" else 1 for level in levels), 8]
        *rows, image = picture.subplots(len(heights), sharex=True, height_ratios=heights)
        _draw_feature(image, source)
        for axes, (level, segments) in zip(rows, tiers.items(), strict=True):
            _draw_tier(axes, level, segments, source)
        borders = tiers.get("phone", tiers["model"])
        if len(borders) <= MAX_COLUMNS // 20:
            for segment in borders[1:]:
                image.axvline(_seconds(source, segment.first), color="white", linewidth=0.6)


def _title(feature_set: "FeatureSet", feature: str) -> str:
    return f"{feature} of {feature_set.utterance}" if feature_set.utterance else feature


def _seconds(feature: "Feature", position: float) -> float:
    return feature.start + position * feature.period / 1000


def _draw_feature(axes: "Axes", feature: "Feature") -> None:
    values = np.asarray(feature)
    if not values.size:
        raise JanusError(f"feature {feature.name} is empty")
    start, end = _seconds(feature, 0), _seconds(feature, len(values))
    step = -(-len(values) // MAX_COLUMNS)
    firsts = np.arange(0, len(values), step)
    if values.size == len(values):
        curve, times = values.ravel(), start + firsts * feature.period / 1000
        if step == 1:
            axes.plot(times, curve, linewidth=0.8)
        else:
            lows, highs = np.minimum.reduceat(curve, firsts), np.maximum.reduceat(curve, firsts)
            axes.fill_between(times, lows, highs, linewidth=0.5, color="C0")
        axes.set_ylabel("sample" if feature.is_audio else "value")
    else:
        pooled = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))[:, None]
        extent = (start, end, -0.5, values.shape[1] - 0.5)
        image = axes.imshow(pooled.T, origin="lower", aspect="auto", interpolation="nearest", extent=extent)
        axes.figure.colorbar(image, ax=axes, pad=0.01)
        axes.locator_params("y", integer=True)
        axes.set_ylabel("coefficient")
    axes.set(xlim=(start, end), xlabel="time (s)")


def _draw_tier(axes: "Axes", level: str, segments: "list[Segment]", feature: "Feature") -> None:
    spans = [(_seconds(feature, each.first), (each.last + 1 - each.first) * feature.period / 1000) for each in segments]
    axes.broken_barh(spans, (0, 1), facecolors=_SHADES)
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(level, rotation=0, ha="right", va="center")
    axes.tick_params(bottom=False)
    # A name is left out where it would run into its neighbours.
    room = len(feature) * feature.period / 1000 / 140
    last = -np.inf
    for segment, (start, length) in zip(segments, spans, strict=True):
        middle = start + length / 2
        needed = room if level == "model" else room * len(segment.name)
        if middle - needed / 2 >= last:
            size, angle = (7, 90) if level == "model" else (9, 0)
            axes.text(middle, 0.5, segment.name, ha="center", va="center", size=size, rotation=angle, clip_on=True)
            last = middle + needed / 2
