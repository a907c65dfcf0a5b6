"""Measures of images and captions."""

from optibench.experiments.metrics.bootstrap import mean_of
from optibench.experiments.metrics.captions import CaptionScores, meteor, score_captions
from optibench.experiments.metrics.faces import face_width
from optibench.experiments.metrics.fidelity import Fidelity, fidelity

__all__ = ["CaptionScores", "Fidelity", "face_width", "fidelity", "mean_of", "meteor", "score_captions"]
