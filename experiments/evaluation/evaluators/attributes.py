"""VISPR's protocol: whether a classifier that is trained on private pictures can tell what a photo reveals."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import RidgeCV

from optibench.core.tables import refuse_unknown
from optibench.core.types import Array
from optibench.experiments.evaluation.evaluator import Curve, Evaluator, Finding, NotRunError, Score, Study
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.metrics.bootstrap import mean_over, resampled
from optibench.experiments.metrics.ranking import Ranking, chance_precision
from optibench.experiments.networks import Features

_PAPER = ("a57_culture", "a1_age_approx", "a2_weight_approx", "a30_credit_card", "a46_occupation", "a55_religion")
_LEAST_TAUGHT = 20


class Attributes(Evaluator):
    title, kind, headline = "Attributes", "attack", "mean AP"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        scenes = study.scenes
        self._label = "attributes" if scenes.having("attributes") else "boxes"
        self.scenes = scenes.having(self._label)
        if not self.scenes:
            raise NotRunError("no scene is labelled with attributes or boxes")
        self._names = self._choose(study.settings.attributes)
        fewest = min(len(scenes.having(self._label, scenes.halves[half])) for half in (0, 1))
        if fewest < _LEAST_TAUGHT or not self._names:
            raise NotRunError(f"it needs {2 * _LEAST_TAUGHT} labelled scenes, some with an attribute and some without")
        self._model = Features(study.settings.features)
        self.notes.append(
            f"A linear classifier on {self._model.version}, trained on such pictures of other scenes. A network "
            "that is trained throughout may tell more. Chance is a random ranking."
        )
        if self._label == "boxes":
            self.notes.append("The scenes have no VISPR labels, so the categories of their boxes stand in.")
            self.not_run["VISPR's attributes"] = "the scenes have none; the categories of their boxes stand in"

    def score(self, pictures: Pictures) -> Iterator[Finding]:
        scenes = self.study.scenes
        known = scenes.having(self._label, pictures.view.seen(scenes.scored + scenes.others))
        found = pictures.map(
            "Describing", self._model.version, known, lambda some: self._model(pictures.take(some)), 16
        )
        features, confidence = np.array(found, float), np.zeros((len(known), len(self._names)))
        truth = np.array([[name in shown for name in self._names] for shown in map(self._shown, known)])
        for half in (0, 1):
            tested = np.isin(known, scenes.halves[half])
            confidence[tested] = _classify(features[~tested], truth[~tested], features[tested])
        count = len(self.scenes)
        scores, chance = [], np.array(list(map(chance_precision, truth[:count].T)))
        for name, own, true in zip(self._names, confidence[:count].T, truth[:count].T, strict=True):
            ranking = Ranking(own, true, resampled(count))
            scores.append(ranking.average_precision())
            yield Curve(_spoken(name), "precision-recall", ranking.recall[0], ranking.precision[0])
        yield Score("mean AP", mean_over(scores), float(chance.mean()))
        yield from map(Score, (f"AP, {_spoken(name)}" for name in self._names), scores, chance.tolist())

    def _shown(self, scene: int) -> set[str]:
        labels = self.study.scenes.labels[scene][self._label]
        return {box["category"] for box in labels} if self._label == "boxes" else set(labels)

    def _choose(self, asked: list[str]) -> list[str]:
        """By default the paper's six; or, of other labels, the six that divide the scenes most evenly."""
        counts = Counter(name for scene in self.scenes for name in self._shown(scene))
        evenness = {name: min(count, len(self.scenes) - count) for name, count in sorted(counts.items())}
        telling = sorted(filter(evenness.get, evenness), key=lambda name: -evenness[name])
        if not asked or asked == ["all"]:
            return telling if asked else [name for name in _PAPER if name in telling] or telling[: len(_PAPER)]
        names = {key: name for name in telling for key in (name, _spoken(name))}
        refuse_unknown(asked, names, "attribute")
        return list(dict.fromkeys(names[key] for key in asked))


def _spoken(name: str) -> str:
    """VISPR's `a1_age_approx` is age."""
    return re.sub(r"^a\d+_|_approx$", "", name).replace("_", " ")


def _classify(taught: Array, truth: Array, tested: Array) -> Array:
    """Ridge regression, its strength chosen by leaving one out. The halves' priors differ, so they are left out."""
    mean, spread = taught.mean(0), taught.std(0) + 0.1 * taught.std() + 1e-9
    model = RidgeCV(np.geomspace(10, 1e4, 7)).fit((taught - mean) / spread, truth.astype(float))
    return np.asarray((tested - mean) / spread @ model.coef_.reshape(truth.shape[1], -1).T)
