"""Collecting what one evaluator finds, view after view."""

from typing import Any

import numpy as np

from optibench.core.types import Array
from optibench.experiments.evaluation.evaluator import Curve, Evaluator, Remark, Score
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.results import KEPT, Entry, Learning, Line, Section, Text
from optibench.experiments.metrics.bootstrap import interval, ratio

_POINTS = 300  # of a curve


class Tally:
    """The originals come first, since utility kept is a share of theirs, draw by draw."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.learning, self._originals = evaluator, list[Learning](), dict[str, Array]()
        self._entries, self._curves, self._remarks = list[Entry](), list[Line](), list[Text]()

    def add(self, pictures: Pictures) -> None:
        place: dict[str, Any] = {"view": pictures.view.facts.name, "attack": pictures.attack}
        for found in self.evaluator.score(pictures):
            if isinstance(found, Score):
                for score in self._with_kept(found, pictures):
                    draws = np.atleast_1d(score.draws)
                    figures: dict[str, Any] = {
                        "value": _finite(draws[0]),
                        "interval": interval(draws),
                        "chance": _finite(score.chance),
                    }
                    self._entries.append(Entry(**place, how=score.how, metric=score.metric, **figures))
            elif isinstance(found, Curve):
                points = np.column_stack([found.x, found.y])
                points = points[np.isfinite(points).all(1)]
                x, y = points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).round().astype(int)].T.round(4)
                self._curves.append(Line(**place, **found._asdict() | {"x": x.tolist(), "y": y.tolist()}))
            elif isinstance(found, Remark):
                self._remarks.append(Text(**place, **found._asdict()))
            else:
                self.learning.append(found)

    def section(self) -> Section:
        about = {key: getattr(self.evaluator, key) for key in ("title", "kind", "headline", "over", "notes")}
        return Section(**about, entries=self._entries, curves=self._curves, remarks=self._remarks)

    def _with_kept(self, score: Score, pictures: Pictures) -> list[Score]:
        if self.evaluator.kind != "utility" or score.metric != self.evaluator.headline:
            return [score]
        if pictures.view.facts.kind == "original":
            self._originals[score.how] = np.atleast_1d(score.draws)
        whole = self._originals.get(score.how, np.full(1, np.nan))
        chance = None if score.chance is None else float(ratio(score.chance, whole[0]))
        return [Score(KEPT, ratio(score.draws, whole), chance, score.how), score]


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
