"""The attacks that restore a view's pictures, for the evaluators to look at."""

from functools import cache
from pathlib import Path

import numpy as np
import torch

from optibench.core.resampling import to_picture
from optibench.core.types import Array, Progress
from optibench.experiments.attacks import deconvolve
from optibench.experiments.attacks.restoration import Recording, Restorer, RestorerRecipe, train_restorer
from optibench.experiments.evaluation.cache import digest
from optibench.experiments.evaluation.evaluator import NotRunError
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.results import Learning
from optibench.experiments.evaluation.view import View
from optibench.experiments.networks.running import precision, ranks

NETWORK = "restoration network"
_LEAST_TAUGHT = 100


def deconvolved(pictures: Pictures, method: str) -> Pictures:
    """By an attacker who knows the PSF, and never sees the original."""
    view = pictures.view
    if (known := view.record(view.scenes.scored[0]).kernel) is None:
        raise NotRunError("it has no PSF")
    version = digest(known)
    return pictures.restored(method.replace("-", " "), lambda n: version, lambda n: inverted(view.record(n), method))


def inverted(recording: Recording, method: str) -> Array:
    """A recording that has its PSF, deconvolved, as 8-bit sRGB."""
    light, inner, kernel, black_beyond = recording
    image, psf = (torch.as_tensor(each, device=ranks().device) for each in (light, kernel))
    return to_picture(deconvolve(image, psf, inner, method=method, black_beyond=black_beyond).cpu().numpy())


class Restorers:
    """Trains one network for each half of a view's scenes, on the other half and on the training photos."""

    def __init__(self, recipe: RestorerRecipe, folder: Path, progress: Progress) -> None:
        self._recipe, self._folder, self._progress = recipe, folder, progress
        self._trained = cache(self._train)
        self.learning: list[Learning] = []

    def __call__(self, pictures: Pictures) -> Pictures:
        view, scenes = pictures.view, pictures.view.scenes
        if not self._recipe.steps:
            raise NotRunError("it was not asked for")
        if (fewest := min(len(view.teacher.seen(scenes.taught(half))) for half in (0, 1))) < _LEAST_TAUGHT:
            remedy = "give more with --train" if view.protection else "capture more"
            raise NotRunError(f"it needs {_LEAST_TAUGHT} photos to learn from, and has {fewest}; {remedy}")
        chosen = {scene: half for half, own in enumerate(scenes.halves) for scene in own}
        networks = {half: self._trained(view.teacher, half) for half in sorted(set(chosen.values()))}
        return pictures.restored(
            NETWORK,
            lambda scene: (networks[chosen.get(scene, 0)][0], precision()),
            lambda scene: networks[chosen.get(scene, 0)][1].restore(view.record(scene)),
        )

    def _train(self, view: View, half: int) -> tuple[str, Restorer]:
        scenes, taught = view.scenes, view.seen(view.scenes.taught(half))
        shapes = [
            shape for scene in scenes.scored + taught for shape in (view.shape(scene), view.computed_shape(scene))
        ]
        rows, columns = np.max(shapes, 0).tolist()  # it also serves the view's simulation
        key = digest(self._recipe, rows, columns, *map(view.key, taught))
        network, history = train_restorer(
            lambda scene: (view.record(scene), scenes.original(scene)),
            taught,
            scenes.halves[half],
            (rows, columns),
            self._recipe,
            self._folder / f"restorer-{key}",
            self._progress,
        )
        self.learning.append(Learning.of(NETWORK, view.facts.name, len(taught), self._recipe.batch, history, key))
        return key, network
