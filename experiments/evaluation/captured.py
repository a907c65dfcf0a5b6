"""A run's conditions, as views."""

from collections.abc import Iterator
from dataclasses import astuple
from functools import cache, cached_property, lru_cache

import numpy as np
import torch

from optibench.core.optics.warping import scene_kernel
from optibench.core.records import Capture
from optibench.core.resampling import to_planes
from optibench.core.storage.run import Run
from optibench.core.types import Array, Roi, Shape
from optibench.experiments.attacks import is_black_beyond
from optibench.experiments.attacks.restoration import Recording
from optibench.experiments.evaluation.cache import Cache, digest
from optibench.experiments.evaluation.protections import Blurred, BlurredInRoom, Noise, blurred
from optibench.experiments.evaluation.results import ViewFacts
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.evaluation.view import View

_SAMPLE = 8  # scenes, the first, so that what they tell stays as the run grows


def compared(run: Run) -> tuple[dict[int, Array], list[int]]:
    """The conditions that have captures, with which those are; and the scenes that they all have.

    A flat mirror that saw only physical scenes is no condition of its own: it made their originals.
    """
    last = len(run.conditions) - 1
    only_originals = run.physical_scenes and run.conditions[last].scenes == run.physical_scenes
    found = {index: done for index in range(last + (not only_originals)) if (done := run.done(index))[:, 0].any()}
    shared = np.flatnonzero(np.all([done[:, 0] for done in found.values()], 0)).tolist() if found else []
    return found, [scene for scene in shared if scene >= run.physical_scenes or run.has_original(scene)]


class Captured(View):
    """Each scene is the mean of its repeats that are `done`, binned to scene pixels, with its margins."""

    def __init__(self, scenes: Scenes, condition: int, done: Array, kept: Cache) -> None:
        self._condition, self._done, self._cache = condition, done, kept
        self._about = about = scenes.run.conditions[condition]
        self._place, self._kernel = cache(self._locate), lru_cache(8)(self._turned)
        flat = about.designed is not None and not about.designed.rms and not about.travel
        facts = ViewFacts(name=about.name, kind="flat" if flat else "captured", condition=condition)
        facts.simulated, facts.blur, facts.repeats = scenes.run.simulated, about.blur, about.repeats
        super().__init__(facts, scenes, None)
        recordings = {scene: self.record(scene) for scene in scenes.scored[:_SAMPLE]}
        lights = [recording.inner for recording in recordings.values()]
        missed = [
            each.inner - (0 if each.kernel is None else self._expected(n, each)) for n, each in recordings.items()
        ]
        self.noise = Noise.of(lights, missed)
        facts.noise = self.noise and self.noise.at_grey
        if (first := recordings[scenes.scored[0]]).kernel is not None:
            margin = max(min(*first.scene[:2], *(np.subtract(first.light.shape[1:], first.scene.shape) // 2)), 0)
            kind = Blurred if self.record(scenes.scored[-1]).black_beyond else BlurredInRoom
            self.protection = kind(first.kernel, self.noise or Noise.usual(), int(margin))

    def key(self, scene: int) -> str:
        return self._place(scene)[0] if scene < len(self._done) else super().key(scene)

    def shape(self, scene: int) -> Shape:
        return self._place(scene)[1].shape if scene < len(self._done) else super().shape(scene)

    def record(self, scene: int) -> Recording:
        return self._developed(scene) if scene < len(self._done) else super().record(scene)

    def _developed(self, scene: int) -> Recording:
        key, view, linear = self._place(scene)
        light = self._cache.get(key, lambda: np.mean([each.develop(view) for each in self._repeats(scene)], 0))
        inner, on_screen = (
            Roi(-view.top, -view.left, *self.scenes.shapes[scene]),
            scene >= self.scenes.run.physical_scenes,
        )
        return Recording(light.astype(np.float32), inner, self._kernel(linear), on_screen)

    def _expected(self, scene: int, recording: Recording) -> Array:
        original = self.scenes.original(scene)
        if recording.kernel is None:
            return to_planes(original)
        return blurred(original, recording.kernel, 0, recording.black_beyond)

    def _repeats(self, scene: int) -> Iterator[Capture]:
        return (self.scenes.run.capture(self._condition, scene, int(n)) for n in np.flatnonzero(self._done[scene]))

    def _locate(self, scene: int) -> tuple[str, Roi, tuple[float, ...]]:
        """A scene's key, its view, and the map from its pixels to the sensor's."""
        keys = [self.scenes.keys[scene]]
        for capture in self._repeats(scene):
            keys.append(
                digest(capture.raw, capture.roi, *capture.footprint, *astuple(capture.response), capture.margin)
            )
        return digest(*keys), capture.view, tuple(capture.footprint.linear.round(4).ravel().tolist())

    def _turned(self, linear: tuple[float, ...]) -> Array | None:
        psf = self._about.psfs.get("screen")
        return None if psf is None else scene_kernel(psf.image, np.reshape(linear, (2, 2)))


class Imported(Captured):
    """Another camera's pictures, whose exposure, white balance and surroundings nobody stated.

    Each is scaled to its original's mean colour, or a dark picture would pass for a private one.
    """

    def key(self, scene: int) -> str:
        return digest(super().key(scene), self._black_beyond)

    def _developed(self, scene: int) -> Recording:
        found = super()._developed(scene)._replace(black_beyond=self._black_beyond)
        wanted, own = (light.mean((1, 2), keepdims=True) for light in (self._expected(scene, found), found.inner))
        return found._replace(light=found.light * (wanted / own.clip(1e-6)))

    @cached_property
    def _black_beyond(self) -> bool:
        """By a vote."""
        some = [Captured._developed(self, scene) for scene in self.scenes.scored[:_SAMPLE]]
        votes = [
            each.kernel is None or is_black_beyond(*map(torch.from_numpy, (each.inner, each.kernel))) for each in some
        ]
        return 2 * sum(votes) > len(votes)
