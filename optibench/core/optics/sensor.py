"""From photoelectrons to digital numbers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from optibench.core.errors import InputError

_DIM, _MANY = 0.25, 1 << 19  # electrons in a pixel; pixels in a frame


def _poisson(mean: Tensor, generator: torch.Generator | None) -> Tensor:
    """The same distribution as `torch.poisson`, and sooner for a large frame that is mostly dark.

    Its dim pixels get their few electrons one by one: each lands anywhere, and stays by that pixel's share of the most.
    """
    flat = mean.flatten()
    if len(flat) < _MANY or (usual := flat[::97].median()) > _DIM:
        return torch.poisson(mean, generator)
    most = 1.5 * usual + 1e-3
    places = torch.randint(
        len(flat), (int(torch.poisson(most * len(flat), generator)),), generator=generator, device=flat.device
    )
    stay = torch.rand(places.shape, generator=generator, device=flat.device) * most < flat[places]
    counted = torch.zeros_like(flat).index_add_(0, places, stay.to(flat.dtype))
    bright = (flat > most).nonzero()[:, 0]
    return counted.index_copy_(0, bright, torch.poisson(flat[bright], generator)).view(mean.shape)


@dataclass(frozen=True)
class Sensor:
    """A linear sensor. The defaults resemble a 12-bit global-shutter CMOS with 3.45 µm pixels.

    Attributes:
        full_well: Electrons at the top of the digital range.
        read_noise: Electrons RMS.
        black_level: The digital number of a dark pixel, which keeps the read noise from clipping at zero.
    """

    full_well: float = 10_500.0
    read_noise: float = 2.3
    bits: int = 12
    black_level: float = 32.0

    def __post_init__(self) -> None:
        if not (1 <= self.bits <= 16 and self.full_well > 0 and self.read_noise >= 0):
            raise InputError("a sensor needs 1 to 16 bits, a positive full well and no negative read noise")
        if not 0 <= self.black_level < self.full_scale:
            raise InputError(f"the black level must be from 0 to below {self.full_scale}")

    @property
    def full_scale(self) -> int:
        return (1 << self.bits) - 1

    @property
    def gain(self) -> float:
        """Digital numbers per electron."""
        return (self.full_scale - self.black_level) / self.full_well

    def read(self, electrons: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Whole digital numbers, as floats, after shot noise, read noise, quantisation and saturation.

        The gradient is that of the mean signal, and zero where a pixel saturates.
        """
        mean = electrons.detach().clamp(0, 100 * self.full_well)
        noise = torch.randn(mean.shape, generator=generator, dtype=mean.dtype, device=mean.device)
        counted = _poisson(mean, generator).add_(noise, alpha=self.read_noise)
        numbers = counted.mul_(self.gain).add_(self.black_level).round_().clamp_(0, self.full_scale)
        if not electrons.requires_grad:
            return numbers
        return numbers + (electrons - electrons.detach()) * self.gain * (numbers < self.full_scale)
