"""Pictures of features, LDA classes and paths. They need the `plot` extra, which is imported on first use."""

from pyjanus.plots.canvas import figure
from pyjanus.plots.classes import show_lda
from pyjanus.plots.features import show_feature, show_path

__all__ = ["figure", "show_feature", "show_lda", "show_path"]
