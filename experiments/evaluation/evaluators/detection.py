"""Whether a detector still finds people and vehicles."""

from collections.abc import Iterator

import numpy as np

from optibench.core.types import Array
from optibench.experiments.evaluation.evaluator import Evaluator, Finding, NotRunError, Score, Study
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.metrics.bootstrap import mean_over, resampled
from optibench.experiments.metrics.detection import average_precision
from optibench.experiments.networks import load_detector
from optibench.experiments.networks.pretrained import loading

_VEHICLES = ("bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat")
_VOC = {"motorbike": "motorcycle", "aeroplane": "airplane"}


class Detection(Evaluator):
    title, kind, headline, needs = "Detection", "utility", "AP", "boxes"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        boxes = [study.scenes.labels[scene]["boxes"] for scene in self.scenes]
        self._truths = [[box | {"category": _plain(box["category"])} for box in own] for own in boxes]
        present = {box["category"] for own in self._truths for box in own} & {"person", *_VEHICLES}
        if not present:
            raise NotRunError("no box is of a person or a vehicle")
        with loading("COCO's AP", "evaluate"):
            import pycocotools  # noqa: F401
        self._model = load_detector(study.settings.detector)
        self._categories = {n: _plain(name) for n, name in self._model.names.items() if _plain(name) in present}
        if not self._categories:
            raise NotRunError(f"the detector knows none of {', '.join(sorted(present))}")
        self.notes += [
            f"By {self._model.version}, which was not adapted to these pictures.",
            "COCO's AP, by pycocotools. AP is the mean of people's and vehicles', and that the mean of their kinds.",
            "Chance is each scene's detections on the next scene.",
        ]

    def score(self, pictures: Pictures) -> Iterator[Finding]:
        found = pictures.map(
            "Detecting", self._model.version, self.scenes, lambda some: self._model(pictures.take(some))
        )
        sizes = np.array([[*self.study.scenes.shapes[scene][::-1] * 2, 1, 1] for scene in self.scenes])
        shuffled = [found[n - 1] / sizes[n - 1] * sizes[n] for n in range(len(found))]
        weights = resampled(len(found))
        chance = self._scores(shuffled, weights[:1])
        for metric, draws in self._scores(found, weights).items():
            yield Score(metric, draws, float(chance[metric][0]))

    def _scores(self, found: list[Array], weights: Array) -> dict[str, Array]:
        each = average_precision(self._truths, found, self._categories, weights)
        kinds = {"people": ["person"], "vehicles": _VEHICLES}
        groups = {group: [each[name] for name in names if name in each] for group, names in kinds.items()}
        means = {group: mean_over(own) for group, own in groups.items() if own}
        parts = {f"AP, {group}": own.mean(0) for group, own in means.items()}
        halves = {f"AP50, {group}": own[0] for group, own in means.items()}
        return {"AP": mean_over(list(parts.values()))} | parts | halves if parts else {}


def _plain(category: str) -> str:
    return _VOC.get(category.lower(), category.lower())
