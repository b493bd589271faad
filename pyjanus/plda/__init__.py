"""Probabilistic LDA, the back end of speaker verification, under the class names of ASV-Subtools' `plda_base`."""

from pyjanus.plda.adaptation import PldaUnsupervisedAdaptor
from pyjanus.plda.estimation import PldaEstimation
from pyjanus.plda.model import PLDA
from pyjanus.plda.stats import ClassInfo, PldaStats

__all__ = ["PLDA", "ClassInfo", "PldaEstimation", "PldaStats", "PldaUnsupervisedAdaptor"]
