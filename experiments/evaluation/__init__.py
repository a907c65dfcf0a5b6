"""What the captures of a run keep, and what they leak."""

from optibench.experiments.evaluation.scenes import Captions, Evaluation, SceneResult, evaluate, mean_scores

__all__ = ["Captions", "Evaluation", "SceneResult", "evaluate", "mean_scores"]
