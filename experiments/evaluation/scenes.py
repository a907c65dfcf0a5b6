"""Each scene of a run: attacked, scored and captioned."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from optibench.core.descent import cores_for_torch
from optibench.core.errors import ModelUnavailableError
from optibench.core.optics.warping import scene_kernel
from optibench.core.resampling import to_srgb
from optibench.core.storage.run import Run
from optibench.core.types import Array, Progress, Roi, silent, tracked
from optibench.experiments.attacks import deconvolve
from optibench.experiments.metrics import Fidelity, face_width, fidelity
from optibench.experiments.networks import HubCaptioner

GALLERY = 24
"""Every scene is attacked and scored; this many of each condition keep their pictures and are captioned."""


@dataclass(frozen=True, eq=False)
class SceneResult:
    """`images` and `captions` have the keys `original`, `capture` and `reconstruction`; `scores` the last two.

    A run with no PSF has no reconstruction.
    """

    name: str
    lost: float
    scores: dict[str, Fidelity]
    face_width: int | None = None
    images: dict[str, Array] = field(default_factory=dict)
    captions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Captions:
    """The model that made the captions, or why there are none."""

    model: str | None = None
    missing: str | None = None


@dataclass(frozen=True)
class Evaluation:
    """`scenes` holds one list for each condition of the run."""

    scenes: list[list[SceneResult]]
    captions: Captions


def evaluate(run: Run, captioner: str | None, progress: Progress = silent) -> Evaluation:
    """`captioner` is a model's name or folder. If it cannot be had, the result says so and the rest stands."""
    with cores_for_torch():
        results = [
            [_attack(run, index, s, n < GALLERY) for n, s in enumerate(tracked(_scored(run, index), task, progress))]
            for index, task in enumerate(f"Attacking {condition.name}" for condition in run.conditions)
        ]
    if captioner is None:
        return Evaluation(results, Captions(missing="captions were not asked for"))
    progress("Loading the captioner", 0, 1)
    try:
        model = HubCaptioner(captioner)
    except ModelUnavailableError as error:
        return Evaluation(results, Captions(missing=str(error)))
    finally:
        progress("Loading the captioner", 1, 1)
    for result in tracked([result for scenes in results for result in scenes[:GALLERY]], "Captioning", progress):
        result.captions.update(zip(result.images, model(list(result.images.values())), strict=True))
    return Evaluation(results, Captions(model=f"{model.name} ({model.revision})" if model.revision else model.name))


def mean_scores(scenes: Sequence[SceneResult]) -> dict[str, Fidelity]:
    kinds = scenes[0].scores if scenes else ()
    return {kind: Fidelity(*np.mean([s.scores[kind] for s in scenes], axis=0).tolist()) for kind in kinds}


def _scored(run: Run, condition: int) -> list[int]:
    """A physical scene's capture with the flat mirror is its original."""
    return [s for s in run.captured(condition) if s >= run.physical_scenes or condition < len(run.conditions) - 1]


def _attack(run: Run, condition: int, scene: int, shown: bool) -> SceneResult:
    """The attacker has the twin's PSF and all that the sensor recorded, margins included; never the original."""
    capture, about, original = run.capture(condition, scene), run.conditions[condition], run.scene(scene)
    seen = capture.develop(capture.view)
    made = {"capture": seen[:, *Roi(0, 0, *capture.footprint.shape).within(capture.view)]}
    if "screen" in about.psfs:
        kernel = torch.from_numpy(scene_kernel(about.psfs["screen"].image, capture.footprint.linear))
        own, photo = Roi(-capture.view.top, -capture.view.left, *capture.footprint.shape), scene >= run.physical_scenes
        made["reconstruction"] = deconvolve(torch.from_numpy(seen), kernel, own, black_beyond=photo).numpy()
    images = {kind: to_srgb(light).transpose(1, 2, 0) for kind, light in made.items()}
    scores = {kind: fidelity(original, image) for kind, image in images.items()}
    if not shown:
        return SceneResult(run.scene_names[scene], capture.lost, scores)
    return SceneResult(
        run.scene_names[scene], capture.lost, scores, face_width(original), {"original": original, **images}
    )
