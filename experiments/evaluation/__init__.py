"""What the captures of a run keep, and what they leak."""

from optibench.experiments.evaluation.evaluator import Curve, Evaluator, NotRunError, Remark, Score, Study
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.procedure import evaluate
from optibench.experiments.evaluation.results import Results
from optibench.experiments.evaluation.settings import Settings

__all__ = [
    "Curve",
    "Evaluator",
    "NotRunError",
    "Pictures",
    "Remark",
    "Results",
    "Score",
    "Settings",
    "Study",
    "evaluate",
]
