"""How well a confidence tells true from false: for face pairs, and for attributes."""

import numpy as np

from optibench.core.types import Array
from optibench.experiments.metrics.bootstrap import mean_of, ratio


class Ranking:
    """Each figure is given for each row of `weights`. The curves are those of the first."""

    def __init__(self, confidence: Array, truth: Array, weights: Array) -> None:
        order = np.argsort(-confidence, kind="stable")
        ends = np.flatnonzero(np.append(np.diff(confidence[order]), 1))  # equal confidences are accepted together
        hits, errors = (
            np.pad((weights[:, order] * kind).cumsum(1, dtype=float)[:, ends], ((0, 0), (1, 0)))
            for kind in (truth[order], ~truth[order])
        )
        self.recall, self.false_accepts = ratio(hits, hits[:, -1:]), ratio(errors, errors[:, -1:])
        self.precision = np.nan_to_num(ratio(hits, hits + errors), nan=1)

    def auc(self) -> Array:
        return np.asarray(np.trapezoid(self.recall, self.false_accepts))

    def average_precision(self) -> Array:
        """As scikit-learn's, with no interpolation."""
        return np.asarray((np.diff(self.recall) * self.precision[:, 1:]).sum(1))

    def true_accepts(self, false_accepts: float) -> Array:
        """At the loosest threshold that lets no more than this share of the false through."""
        return np.asarray((self.recall * np.heaviside(false_accepts + 1e-12 - self.false_accepts, 1)).max(1))


def chance_precision(truth: Array) -> float:
    """The mean AP of random rankings. It is above the share that is true, the more so the fewer those are."""
    count, true = len(truth), int(truth.sum())
    return float((true - 1 + (count - true) * np.mean(1 / np.arange(1, count + 1))) / (count - 1))


def fold_accuracy(confidence: Array, truth: Array, folds: Array, weights: Array) -> Array:
    """LFW's protocol: each fold is judged at the threshold that is best for the others."""
    right = np.full(len(truth), np.nan)
    for fold in np.unique(folds) if np.ptp(folds) else ():
        own = folds == fold
        levels, places = np.unique(confidence[~own], return_inverse=True)
        gained = np.bincount(places, np.where(truth[~own], -1, 1)).cumsum()  # by refusing each level and those below
        thresholds = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
        right[own] = (confidence[own] > thresholds[np.argmax(np.append(0, gained))]) == truth[own]
    return mean_of(right, weights)
