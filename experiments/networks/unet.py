"""The one U-Net."""

from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field, StrictBool, StrictInt
from torch import Tensor, nn
from torch.nn import functional

from optibench.core.tables import Table


class UNetShape(Table):
    """
    Attributes:
        width: Channels at the finest level. Each coarser one has twice as many, up to `widest`.
        depth: How often the picture is halved.
        fold: The finest level takes so many rows and columns of pixels as one, which saves the square of it in time.
        skips: Without them it is an encoder and a decoder, and everything passes the coarsest level.
    """

    width: Annotated[StrictInt, Field(ge=1, le=512)] = 32
    widest: Annotated[StrictInt, Field(ge=1, le=2048)] = 512
    depth: Annotated[StrictInt, Field(ge=1, le=8)] = 2
    fold: Annotated[StrictInt, Field(ge=1, le=8)] = 2
    skips: StrictBool = True


class UNet(nn.Module):
    """Takes pictures of any size. With no normalising layer, a result does not depend on its batch."""

    def __init__(self, inputs: int, outputs: int, shape: UNetShape) -> None:
        super().__init__()
        widths, self.shape = [min(shape.width << level, shape.widest) for level in range(shape.depth + 1)], shape
        steps = list(pairwise(widths))
        self.first = nn.Conv2d(inputs * shape.fold**2, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(map(_Block, widths))
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in steps)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in steps)
        self.decoders = nn.ModuleList(map(_Block, widths[:-1]))
        self.last = nn.Conv2d(widths[0], outputs * shape.fold**2, 3, padding=1)

    def forward(self, pictures: Tensor) -> Tensor:
        (rows, columns), unit = pictures.shape[-2:], self.shape.fold << self.shape.depth
        x = functional.pad(pictures, (0, -columns % unit, 0, -rows % unit), "replicate")
        x = self.first(functional.pixel_unshuffle(x, self.shape.fold).contiguous(memory_format=torch.channels_last))
        levels = [x := self.encoders[0](x)]
        for down, encoder in zip(self.downs, self.encoders[1:], strict=True):
            levels.append(x := encoder(down(x)))
        for level in reversed(range(self.shape.depth)):
            x = self.ups[level](x)
            x = self.decoders[level](x + levels[level] if self.shape.skips else x)
        return functional.pixel_shuffle(self.last(x), self.shape.fold)[..., :rows, :columns]


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)  # type: ignore[no-any-return,no-untyped-call]
