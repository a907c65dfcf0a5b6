"""Measures of images."""

from optibench.experiments.metrics.faces import face_width
from optibench.experiments.metrics.fidelity import Fidelity, fidelity

__all__ = ["Fidelity", "face_width", "fidelity"]
