"""Pictures of features, LDA classes and paths. They need the `plot` extra, which is imported on first use."""

from pyjanus.plots.canvas import figure

__all__ = ["figure"]
