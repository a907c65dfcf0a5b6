"""The ways in which the scenes are seen: as they are, under each condition of the run, and through the baselines."""

from collections.abc import Iterator
from dataclasses import astuple
from functools import cache, lru_cache
from itertools import count

import numpy as np
import torch

from optibench.core.optics import blur_diameter
from optibench.core.optics.warping import scene_kernel
from optibench.core.records import Capture
from optibench.core.storage.run import Run
from optibench.core.types import Array, Roi, Shape
from optibench.experiments.attacks.restoration import Recording
from optibench.experiments.evaluation.cache import Cache, digest
from optibench.experiments.evaluation.protections import Blurred, LowResolution, Noise, Protection, blurred
from optibench.experiments.evaluation.results import ViewFacts
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.evaluation.settings import Settings

_FOR_NOISE = 8  # scenes
_DEFOCUS = 48.0  # scene pixels, for a run whose blur is unknown


class View:
    """Scenes through a protection.

    Attributes:
        protection: How any other photo would be seen, if that is known.
        teacher: The view that its attackers learn from: itself, or the condition that it simulates.
    """

    def __init__(
        self, facts: ViewFacts, scenes: Scenes, protection: Protection | None, teacher: "View | None" = None
    ) -> None:
        self.facts, self.scenes, self.protection, self.teacher = facts, scenes, protection, teacher or self

    def key(self, scene: int) -> str:
        return digest(self.scenes.keys[scene], self.protection and self.protection.key)

    def shape(self, scene: int) -> Shape:
        """Of its recording."""
        return Roi(0, 0, *self.scenes.shapes[scene]).grown(self.protection.margin if self.protection else 0).shape

    def record(self, scene: int) -> Recording:
        assert self.protection
        return self.protection.record(self.scenes.original(scene), np.random.default_rng(int(self.key(scene), 16)))

    def seen(self, scenes: list[int]) -> list[int]:
        """Those that it can show. Training photos need a known protection."""
        clear = self.facts.kind == "original"
        return [scene for scene in scenes if clear or self.protection or scene < len(self.scenes.run.scene_names)]


class Captured(View):
    """A condition of the run. Each scene is the mean of its repeats, binned to scene pixels, with its margins."""

    def __init__(self, scenes: Scenes, condition: int, kept: Cache) -> None:
        run, self._condition, self._cache = scenes.run, condition, kept
        self._about, self._done = run.conditions[condition], run.done(condition)
        self._place, self._kernel = cache(self._locate), lru_cache(8)(self._turned)
        designed = self._about.designed
        flat = designed is not None and not designed.rms and not self._about.travel
        facts = ViewFacts(name=self._about.name, kind="flat" if flat else "captured", condition=condition)
        super().__init__(facts, scenes, None)
        facts.simulated, facts.blur, facts.repeats = run.simulated, self._about.blur, self._about.repeats
        some = scenes.scored[:_FOR_NOISE]  # the first, so that it stays as the run grows
        recordings = list(map(self.record, some))
        missed = [self._residual(scene, recording) for scene, recording in zip(some, recordings, strict=True)]
        self.noise = Noise.of([recording.inner for recording in recordings], missed)
        facts.noise = self.noise and self.noise.at_grey
        if (first := recordings[0]).kernel is not None:
            margin = max(min(*first.scene[:2], *(np.subtract(first.light.shape[1:], first.scene.shape) // 2)), 0)
            self.protection = Blurred(first.kernel, self.noise or Noise.usual(), int(margin))

    def key(self, scene: int) -> str:
        return self._place(scene)[0] if scene < len(self._done) else super().key(scene)

    def shape(self, scene: int) -> Shape:
        return self._place(scene)[1].shape if scene < len(self._done) else super().shape(scene)

    def record(self, scene: int) -> Recording:
        if scene >= len(self._done):
            return super().record(scene)
        key, view, linear = self._place(scene)
        # Sixteen-bit floats add a fiftieth to the noise of a hundred averaged captures, and halve the cache.
        light = self._cache.get(key, lambda: np.mean([c.develop(view) for c in self._repeats(scene)], 0).astype("f2"))
        inner = Roi(-view.top, -view.left, *self.scenes.shapes[scene])
        return Recording(
            light.astype(np.float32), inner, self._kernel(linear), scene >= self.scenes.run.physical_scenes
        )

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

    def _residual(self, scene: int, recording: Recording) -> Array:
        if recording.kernel is None:
            return recording.inner
        return np.asarray(
            recording.inner - blurred(self.scenes.original(scene), recording.kernel, Roi(0, 0, *recording.scene.shape))
        )


def compared(run: Run) -> tuple[list[int], list[int]]:
    """The conditions that have captures, and the scenes that they all have.

    A flat mirror that saw only physical scenes is no condition of its own: it made their originals.
    """
    last = len(run.conditions) - 1
    only_originals = run.physical_scenes and run.conditions[last].scenes == run.physical_scenes
    found = {index: set(run.captured(index)) for index in range(last + (not only_originals))}
    found = {index: scenes for index, scenes in found.items() if scenes}
    shared = sorted(set.intersection(*found.values())) if found else []
    return list(found), [scene for scene in shared if scene >= run.physical_scenes or run.has_original(scene)]


def make_views(scenes: Scenes, conditions: list[int], settings: Settings, kept: Cache) -> list[View]:
    own = [Captured(scenes, condition, kept) for condition in conditions]
    lenses = [view for view in own if view.facts.kind == "captured"]
    views: list[View] = [View(ViewFacts(name="original", kind="original"), scenes, None)]
    views += [view for view in own if view not in lenses]
    for lens in lenses:
        views.append(lens)
        if lens.protection and scenes.run.provenance["through"] in ("bench", "import"):
            twin = {"name": f"{lens.facts.name}, by its PSF", "kind": "simulated", "simulated": True}
            views.append(View(lens.facts.model_copy(update=twin), scenes, lens.protection, lens))
    if settings.baselines:
        like = next((lens for lens in lenses if lens.facts.blur), None)
        noise = (like and like.noise) or Noise.usual()
        disc = Blurred.defocus(settings.defocus or max((like and like.facts.blur) or _DEFOCUS, 2), noise)
        blur = blur_diameter(torch.from_numpy(disc.kernel[1]))
        about = ViewFacts(name="defocus", kind="baseline", simulated=True, blur=blur, noise=noise.at_grey)
        views.append(View(about, scenes, disc))
        views.append(View(ViewFacts(name="16 × 16 pixels", kind="baseline", simulated=True), scenes, LowResolution()))
    taken = {view.facts.name for view in own}
    for view in (view for view in views if view not in own):  # a lens may have one of their names
        plain = view.facts.name
        view.facts.name = next(name for n in count(1) if (name := plain + f" ({n})" * (n > 1)) not in taken)
    return views
