"""Attempts to undo a protection."""

from optibench.experiments.attacks.deconvolution import METHODS, deconvolve, is_black_beyond
from optibench.experiments.attacks.least_squares import least_squares
from optibench.experiments.attacks.total_variation import total_variation

__all__ = ["METHODS", "deconvolve", "is_black_beyond", "least_squares", "total_variation"]
