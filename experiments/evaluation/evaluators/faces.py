"""Whether a recogniser can still tell if two faces are one person's.

Every face is aligned by its original's landmarks, so a face that no detector finds is attacked all the same.
"""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from optibench.core.types import Array
from optibench.experiments.attacks.embedding import train_embedder
from optibench.experiments.evaluation.cache import digest
from optibench.experiments.evaluation.evaluator import Curve, Evaluator, Finding, NotRunError, Score, Study
from optibench.experiments.evaluation.gallery import spread
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.results import Learning
from optibench.experiments.metrics.bootstrap import mean_of, resampled_pairs
from optibench.experiments.metrics.ranking import Ranking, chance_precision, fold_accuracy
from optibench.experiments.networks.faces import AdaFace, DlibResNet, FaceFinder, Recogniser
from optibench.experiments.networks.faces.finding import covering

_FALSE_ACCEPTS = 0.01
_LEAST_TAUGHT, _VALIDATED, _REMEMBERED = 100, 64, 20_000  # faces


class Faces(Evaluator):
    title, kind, headline, needs = "Faces", "attack", "AUC", "identity"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        scenes, folder = study.scenes, study.settings.faces
        self._same, self._folds = (np.array([pair[key] for pair in scenes.pairs]) for key in ("same", "fold"))
        if self._same.all() or not self._same.any():
            raise NotRunError("it needs pairs of one person and pairs of two")
        if folder is None:
            raise NotRunError("name the folder of dlib's models with --faces")
        self._sides = np.array([[pair["first"], pair["second"]] for pair in scenes.pairs])
        people = np.vectorize(lambda scene: scenes.labels[scene]["identity"], [object])(self._sides)
        self._weights = resampled_pairs(people)
        self._over = f"{len(people):,} pairs of {len(np.unique(people)):,} people"
        models: list[Recogniser] = [DlibResNet(folder)]
        if study.settings.adaface:
            models.append(AdaFace(study.settings.adaface))
        else:
            self.not_run["AdaFace"] = "name its checkpoint with --adaface"
        self._finders = {model: FaceFinder(folder, model.landmarks) for model in models}
        self._landmarks = cache(self._find_landmarks)
        self.notes += [
            f"By {' and '.join(model.version for model in models)}, with each face aligned by its original.",
            "Against clear, one face of each pair is an original. Intervals are over people.",
        ]

    @property
    def over(self) -> str:
        return self._over

    def score(self, pictures: Pictures) -> Iterator[Finding]:
        view = pictures.view.facts
        for model in self._finders:
            private, clear = (
                self._embedded(model, model, each, self.scenes) for each in (pictures, self.study.originals)
            )
            yield from self._both(model.name, private, clear if view.kind != "original" else None)
            if view.hides:
                try:
                    yield from self._trained(model, pictures)
                except NotRunError as error:
                    self.not_run["Trained face embedding"] = str(error)
        finder = next(iter(self._finders.values()))

        def find(some: list[int]) -> list[np.bool]:
            return [covering(finder.boxes(each), np.array(each.shape[1::-1]) / 2).any() for each in pictures.take(some)]

        found = dict(zip(self.scenes, pictures.map("Finding faces", 1, self.scenes, find), strict=True))
        own = [self.study.scenes.labels[scene]["identity"] for scene in self.scenes]
        yield Score(
            "faces found",
            mean_of(list(found.values()), resampled_pairs(np.column_stack([own, own]))),
            0,
            DlibResNet.name,
        )

    def _trained(self, model: Recogniser, pictures: Pictures) -> Iterator[Finding]:
        """Each half is embedded by a recogniser that learned from other people, and centred on theirs."""
        study, recipe = self.study, self.study.settings.embedder
        taught = [study.scenes.having("identity", pictures.view.seen(study.scenes.taught(half))) for half in (0, 1)]
        if not recipe.steps:
            raise NotRunError("it was not asked for")
        if (fewest := min(map(len, taught))) < _LEAST_TAUGHT:
            raise NotRunError(f"it needs {_LEAST_TAUGHT} faces of other people, and has {fewest}")
        private, clear = dict[int, Array](), dict[int, Array]()
        for half, others in enumerate(taught):
            if not (own := study.scenes.having("identity", study.scenes.halves[half])):
                continue
            known = self._embedded(model, model, study.originals, others + own)
            targets, some = np.array([known[scene] for scene in others]), spread(own, _VALIDATED)
            key = digest(model.version, recipe, *map(pictures.key, others))
            student, history = train_embedder(
                model,
                lru_cache(_REMEMBERED)(lambda n, others=others: self._face(model, pictures, others[n])),
                targets,
                ([self._face(model, pictures, scene) for scene in some], np.array([known[scene] for scene in some])),
                recipe,
                study.networks / f"embedding-{key}",
                study.progress,
            )
            student.version = key
            name = ", ".join(filter(None, (f"{model.name} embedding", pictures.attack)))
            yield Learning.of(name, pictures.view.facts.name, len(others), recipe.batch, history, key)
            for result, found in ((private, self._embedded(student, model, pictures, own)), (clear, known)):
                centred = np.array([found[scene] for scene in own]) - targets.mean(0)
                result.update(zip(own, centred / np.linalg.norm(centred, axis=1, keepdims=True), strict=True))
        yield from self._both(f"{model.name} trained", private, clear)

    def _both(self, name: str, private: dict[int, Array], clear: dict[int, Array] | None) -> Iterator[Finding]:
        for how, gallery in ((name, private), (f"{name}, against clear", clear)):
            if gallery:
                yield from self._verify(
                    how, -np.array([np.linalg.norm(gallery[a] - private[b]) for a, b in self._sides])
                )

    def _verify(self, how: str, confidence: Array) -> Iterator[Finding]:
        ranking, share = Ranking(confidence, self._same, self._weights), float(self._same.mean())
        yield Score("AUC", ranking.auc(), 0.5, how)
        yield Score("AP", ranking.average_precision(), chance_precision(self._same), how)
        accuracy = fold_accuracy(confidence, self._same, self._folds, self._weights)
        yield Score("accuracy", accuracy, max(share, 1 - share), how)
        yield Score("true accepts at 1 %", ranking.true_accepts(_FALSE_ACCEPTS), _FALSE_ACCEPTS, how)
        yield Curve("ROC", "roc", ranking.false_accepts[0], ranking.recall[0], how)
        yield Curve("Precision and recall", "precision-recall", ranking.recall[0], ranking.precision[0], how)

    def _embedded(self, model: Recogniser, like: Recogniser, pictures: Pictures, scenes: list[int]) -> dict[int, Array]:
        """`model` is the recogniser `like`, or was trained from it."""
        self._landmarks(like)

        def embed(some: list[int]) -> Array:
            return model.embed([self._face(like, pictures, scene) for scene in some])

        found = pictures.map("Recognising faces", (model.version, self._finders[like].version), scenes, embed, 32)
        return dict(zip(scenes, found, strict=True))

    def _face(self, model: Recogniser, pictures: Pictures, scene: int) -> Array:
        return model.align(pictures[scene], self._landmarks(model)[scene])

    def _find_landmarks(self, model: Recogniser) -> dict[int, Array]:
        originals, finder = self.study.originals, self._finders[model]
        scenes = self.scenes + self.study.scenes.having("identity", self.study.scenes.others)
        found = originals.map(
            "Aligning faces", finder.version, scenes, lambda s: map(finder.landmarks, originals.take(s))
        )
        return dict(zip(scenes, found, strict=True))
