"""Undoing a protection with no knowledge of it, from pairs of what it recorded and what was there.

A small network cannot reach across a wide blur, so a linear filter is learned first: the best one, in closed form. A
U-Net then removes the noise and ringing that it leaves.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field, StrictInt
from scipy.fft import next_fast_len
from torch import Tensor, nn

from optibench.core.resampling import to_planes
from optibench.core.types import Array, Progress, Roi, Shape, silent, tracked
from optibench.experiments.metrics.fidelity import psnr
from optibench.experiments.networks import UNet, UNetShape
from optibench.experiments.networks.running import inferring, ranks
from optibench.experiments.training import WEIGHTS, History, Recipe, train
from optibench.experiments.training.loop import Rate, Steps

_FOR_THE_FILTER, _VALIDATED = 500, 16  # pairs
_REMEMBERED = 1 << 28  # pixels of filtered pairs
_TOE = 0.01


class Recording(NamedTuple):
    """All that a sensor took in of a scene.

    Attributes:
        light: Linear, 3 × rows × columns, with any margins.
        scene: Where the scene lies in it.
        kernel: The PSF on its pixels, if there is one to know.
        black_beyond: Whether the scene is black beyond its edge, as on a screen.
    """

    light: Array
    scene: Roi
    kernel: Array | None = None
    black_beyond: bool = True

    @property
    def inner(self) -> Array:
        return self.light[:, *self.scene.within(Roi(0, 0, *self.light.shape[1:]))]


Pair = tuple[Recording, Array]
"""With the scene as 8-bit sRGB."""


class RestorerRecipe(Recipe):
    """`crop` is the side of the squares that it learns from."""

    steps: Steps = 2000
    rate: Rate = 2e-3
    crop: Annotated[StrictInt, Field(ge=8, le=4096)] = 64
    network: UNetShape = UNetShape()


class Restorer(nn.Module):
    """For recordings of at most `largest` rows and columns."""

    transfer: Tensor

    def __init__(self, largest: Shape, network: UNetShape) -> None:
        super().__init__()
        self.grid = [next_fast_len(size + 16, real=True) for size in largest]
        self.register_buffer("transfer", torch.zeros(3, 3, self.grid[0], self.grid[1] // 2 + 1, 2))
        self.unet = UNet(6, 3, network)
        for parameter in self.unet.last.parameters():  # so that it starts as the filter
            nn.init.zeros_(parameter)

    def fit_filter(self, pairs: Iterable[Pair]) -> None:
        """At each frequency, the least-squares map from the recording's three colours to the scene's."""
        sums = torch.zeros((6, *self.transfer.shape[1:-1]), dtype=torch.complex128, device=self.transfer.device)
        for recording, scene in pairs:
            placed = np.zeros_like(recording.light)
            recording._replace(light=placed).inner[:] = to_planes(scene)
            spectra = self._spectrum(np.concatenate([recording.light, placed])).to(sums)
            sums.addcmul_(spectra[:, None], spectra[None, :3].conj())
        own, cross = sums.permute(2, 3, 0, 1).split(3, -2)
        ridge = 1e-6 * own.real.amax((-2, -1), keepdim=True) + 1e-9  # the colours of grey photos are one
        best = torch.linalg.solve(own + ridge * torch.eye(3, device=own.device), cross, left=False)
        self.transfer.copy_(torch.view_as_real(best.resolve_conj().permute(2, 3, 0, 1)))

    def filtered(self, recording: Recording) -> Tensor:
        mixed = (torch.view_as_complex(self.transfer) * self._spectrum(recording.light)).sum(1)
        light: Tensor = torch.fft.irfft2(mixed, self.grid)
        return light[:, *recording.scene.within(Roi(0, 0, *self.grid))]

    def forward(self, light: Tensor) -> Tensor:
        """From filtered light to sRGB between 0 and 1. Negative light is information too, and is kept."""
        encoded = light.sign() * ((light.abs() + _TOE) ** 0.36 - _TOE**0.36) / (1 - _TOE**0.36)
        return encoded + self.unet(2 * torch.cat([encoded, light], 1) - 1)  # type: ignore[no-any-return]

    def restore(self, recording: Recording) -> Array:
        """As 8-bit sRGB."""
        light = self.filtered(recording)
        with inferring():
            return np.asarray((self(light[None])[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu())

    def _spectrum(self, light: Array) -> Tensor:
        return torch.fft.rfft2(torch.from_numpy(light).to(self.transfer), self.grid)  # type: ignore[no-any-return]


def train_restorer(
    pair: Callable[[int], Pair],
    taught: Sequence[int],
    unseen: Sequence[int],
    largest: Shape,
    recipe: RestorerRecipe,
    folder: Path,
    progress: Progress = silent,
) -> tuple[Restorer, History]:
    """Learn from the pairs numbered `taught`. Some of the `unseen` give the learning curve, and change nothing."""
    with torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        model = Restorer(largest, recipe.network).to(ranks().device)
    generator = np.random.default_rng(recipe.seed)
    for_filter, validated = generator.permutation(taught)[:_FOR_THE_FILTER], generator.permutation(unseen)[:_VALIDATED]
    if not (folder / WEIGHTS).exists():
        model.fit_filter(map(pair, tracked(for_filter.tolist(), "Learning a filter", progress)))

    @lru_cache(maxsize=_REMEMBERED // (largest[0] * largest[1]))
    def prepared(number: int) -> tuple[Array, Array]:
        recording, scene = pair(number)
        both = model.filtered(recording).half().cpu().numpy(), scene.transpose(2, 0, 1)
        short = [(0, 0), *((0, max(recipe.crop - size, 0)) for size in scene.shape[:2])]
        return np.pad(both[0], short, "symmetric"), np.pad(both[1], short, "symmetric")

    def example(generator: np.random.Generator) -> tuple[Array, Array]:
        light, scene = prepared(taught[int(generator.integers(len(taught)))])
        spare, beyond = np.subtract(scene.shape[1:], recipe.crop), recipe.crop // 2  # or edges would hardly be seen
        top, left = generator.integers(-beyond, spare + beyond + 1).clip(0, spare)
        crop = np.s_[:, top : top + recipe.crop, left : left + recipe.crop]
        return light[crop].astype(np.float32), scene[crop] / np.float32(255)

    def validate() -> dict[str, float]:
        pairs = map(pair, validated.tolist())
        return {"PSNR, dB": float(np.mean([psnr(scene, model.restore(recording)) for recording, scene in pairs]))}

    history = train(
        model,
        example,
        lambda network, batch: (network(batch[0]) - batch[1]).abs().mean(),
        recipe,
        folder,
        config={"model": "restorer", "largest": largest},
        validate=validate,
        task="Training a restorer",
        progress=progress,
    )
    return model, history
