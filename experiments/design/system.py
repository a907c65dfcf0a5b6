"""A camera and a captioner as one network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from optibench.core.optics import Blur
from optibench.core.optics.propagation import full_precision
from optibench.core.resampling import encode_srgb, to_planes
from optibench.core.types import Array
from optibench.experiments.design.cameras import Camera
from optibench.experiments.design.config import Loss
from optibench.experiments.design.privacy import core_and_halo, recoverable
from optibench.experiments.networks.lstm import LstmCaptioner


class System(nn.Module):
    """A scene lies in the corner of a black square of `size` pixels, and the captioner sees its own part of that."""

    def __init__(self, camera: Camera, captioner: LstmCaptioner | None, weights: Loss, size: int) -> None:
        super().__init__()
        self.fixed, self.lens, self.captioner, self._weights, self._size = (
            camera.fixed,
            camera.lens,
            captioner,
            weights,
            size,
        )

    def staged(self, picture: Array, generator: np.random.Generator) -> tuple[Array, Array]:
        """An 8-bit picture as the square's linear light, behind any fixed protection; and its own shape."""
        light = self.fixed.record(picture, generator).inner if self.fixed else to_planes(picture)
        square = np.zeros((3, self._size, self._size), np.float32)
        square[:, : light.shape[1], : light.shape[2]] = light
        return square, np.array(light.shape[1:])

    def forward(self, scenes: Tensor, shapes: Tensor, captions: Tensor) -> Tensor:
        weights, total = self._weights, scenes.new_zeros(())
        with full_precision():
            psf = self.lens.psf() if self.lens else None
            pictures = self.recorded(scenes, shapes, psf)
            if self.lens and psf is not None:
                total = total + core_and_halo(psf) @ psf.new_tensor([weights.core, weights.halo])
                if weights.privacy:
                    total = total + weights.privacy * recoverable(psf, scenes, self.lens.noise)
                if weights.difference:
                    pairs = zip(pictures, _cropped(scenes, shapes), strict=True)
                    total = total + weights.difference * (
                        1 - torch.stack([(a - b).square().mean() for a, b in pairs]).mean()
                    )
            if self.captioner is None:
                return total
            sized = torch.stack(list(map(self.captioner.sized, pictures)))
        losses: Tensor = self.captioner(sized, captions)
        return total + weights.captions * losses.sum()

    def recorded(self, scenes: Tensor, shapes: Tensor, psf: Tensor | None) -> list[Tensor]:
        """Each scene as sRGB from 0 to 1, in its own shape."""
        if self.lens and psf is not None:
            scenes = Blur(psf, (self._size, self._size))(scenes)
            floor, slope = (scenes.new_tensor(part)[:, None, None] for part in self.lens.noise)
            scenes = scenes + (floor + slope * scenes.detach().clamp(min=0)).sqrt() * torch.randn_like(scenes)
        return _cropped(scenes, shapes)


def _cropped(scenes: Tensor, shapes: Tensor) -> list[Tensor]:
    sizes: Sequence[Sequence[int]] = shapes.tolist()
    return [
        encode_srgb(scene[:, :rows, :columns]) for scene, (rows, columns) in zip(scenes.unbind(), sizes, strict=True)
    ]
