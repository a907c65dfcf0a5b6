"""Training and scoring a system."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from optibench.core.optics import blur_diameter
from optibench.core.types import Array, Progress, silent, tracked
from optibench.experiments.design.config import Stage
from optibench.experiments.design.evolution import Evolution
from optibench.experiments.design.photos import Photo, Splits
from optibench.experiments.design.privacy import recoverable
from optibench.experiments.design.system import System
from optibench.experiments.metrics import score_captions
from optibench.experiments.networks.running import ranks
from optibench.experiments.training import History, train

_BATCH, _CHECKED = 32, 200  # pictures at once; and at each check


def learn(
    system: System, stage: Stage, splits: Splits, folder: Path, about: Mapping[str, Any], task: str, progress: Progress
) -> History:
    """`about` is all that led here, which must be the same for a stage to be continued."""
    captioner, evolution, done = system.captioner, Evolution(folder), 0
    parts = {system.lens: stage.lens_rate, captioner and captioner.encoder: stage.encoder_rate}
    rates = {part: rate for part, rate in parts.items() if part}
    for part, rate in rates.items():
        part.requires_grad_(rate > 0)

    def example(generator: np.random.Generator) -> tuple[Array, Array, Array]:
        photo = splits.train[int(generator.integers(len(splits.train)))]
        texts = np.resize(generator.permutation(photo.captions), stage.captions_each)
        words = [captioner.vocabulary.encode(text, captioner.shape.longest) for text in texts] if captioner else []
        return *system.staged(photo.read(), generator), np.array(words)

    def validate() -> dict[str, float]:
        if system.lens:
            evolution.add(done, system.lens)
        return score(system, splits.validation[:_CHECKED])[0]

    def counting(name: str, step: int, total: int) -> None:
        nonlocal done
        done = step + 1  # by the time of this step's check
        progress(name, step, total)

    options: dict[str, Any] = {
        "config": about,
        "validate": validate,
        "task": task,
        "progress": counting,
        "rates": rates,
    }
    return train(system, example, lambda network, batch: network(*batch), stage, folder, **options)


@torch.no_grad()
def score(
    system: System, photos: Sequence[Photo], task: str = "", progress: Progress = silent
) -> tuple[dict[str, float], list[str]]:
    """Its figures and its captions. The noise is the same each time."""
    device, captions, shares, lens = ranks().device, list[str](), list[float](), system.eval().lens
    psf, generator = lens.psf() if lens else None, np.random.default_rng(0)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(0)
        for first in tracked(range(0, len(photos), _BATCH), task, progress):
            staged = [system.staged(photo.read(), generator) for photo in photos[first : first + _BATCH]]
            scenes, shapes = (part.to(device) for part in default_collate(staged))
            if lens and psf is not None:
                shares += [float(recoverable(psf, scenes, lens.noise))] * len(scenes)
            if captioner := system.captioner:
                captions += captioner.describe(
                    torch.stack(list(map(captioner.sized, system.recorded(scenes, shapes, psf))))
                )
    figures = {} if psf is None else {"blur_pixels": blur_diameter(psf[1]), "recoverable": float(np.mean(shares))}
    return figures | (
        score_captions(captions, [photo.captions for photo in photos]).whole if captions else {}
    ), captions
