"""Teaching a face recogniser to see in a private face what it sees in the clear one."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from optibench.core.types import Array, Progress, silent
from optibench.experiments.networks.faces import Recogniser
from optibench.experiments.training import History, Recipe, train
from optibench.experiments.training.loop import Checks, Rate, Steps

_SHIFT = 3  # pixels


class EmbedderRecipe(Recipe):
    """Ten times this rate makes dlib's recogniser forget all that it knew."""

    steps: Steps = 250
    rate: Rate = 2e-5
    checks: Checks = 5


def train_embedder(
    recogniser: Recogniser,
    face: Callable[[int], Array],
    targets: Array,
    unseen: tuple[list[Array], Array],
    recipe: EmbedderRecipe,
    folder: Path,
    progress: Progress = silent,
) -> tuple[Recogniser, History]:
    """A copy that maps each private `face`, by number, to its row of `targets`.

    `unseen` are other people's faces and targets, for the learning curve alone.
    """
    student, spread = deepcopy(recogniser), float(targets.var(0).sum())

    def example(generator: np.random.Generator) -> tuple[Array, Array]:
        number = int(generator.integers(len(targets)))
        moved = np.roll(
            face(number)[:, :: generator.choice((1, -1))], generator.integers(-_SHIFT, _SHIFT + 1, 2), (0, 1)
        )
        return moved, targets[number]

    def loss(network: nn.Module, batch: tuple[Tensor, Tensor]) -> Tensor:
        return torch.sum((network(batch[0].permute(0, 3, 1, 2) / 255) - batch[1]) ** 2, 1).mean() / spread

    def validate() -> dict[str, float]:
        missed = np.square(student.embed(unseen[0]) - unseen[1]).sum(1).mean()
        return {"share of variance explained": 1 - float(missed) / spread}

    config = {"model": recogniser.version}
    task = "Training a face embedding"
    return student, train(
        student, example, loss, recipe, folder, config=config, validate=validate, task=task, progress=progress
    )
