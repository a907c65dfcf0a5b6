"""The one training loop."""

from optibench.experiments.training.checkpoints import WEIGHTS, History
from optibench.experiments.training.loop import Recipe, train

__all__ = ["WEIGHTS", "History", "Recipe", "train"]
