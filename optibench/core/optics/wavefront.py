"""Wavefronts as tensors: the differentiable, batched counterpart of `Lens`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optibench.core import zernike
from optibench.core.errors import InputError
from optibench.core.lens import Lens


class Rays(NamedTuple):
    """A wavefront at probe points across the pupil."""

    path: Tensor
    """… × points, in metres."""
    slope: Tensor
    """… × [y, x] × points, in metres per pupil radius."""
    share: Tensor
    """Each point's share of the light."""

    def farthest(self) -> float:
        """The steepest slope along a row or a column."""
        return float(self.slope.abs().max())

    def typical(self) -> float:
        """The largest RMS slope along a row or a column."""
        return float((self.slope.square() @ self.share).max().sqrt())

    def bounds(self, spill: float) -> tuple[Tensor, Tensor]:
        """The slopes (… × [y, x]) below which, and above which, this share of the light leaves."""
        slopes, order = self.slope.sort()
        below = self.share[order].cumsum(-1)
        low, high = ((below < share).sum(-1, keepdim=True) for share in (spill, 1 - spill))
        return slopes.gather(-1, low)[..., 0], slopes.gather(-1, high)[..., 0]


@lru_cache(maxsize=16)
def _probes(order: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each mode's value and two slopes at the probe points, as modes × (3 · points); and the points' shares."""
    x, y, shares = zernike.quadrature(max(order + 2, 16))
    step = 1e-6
    values = zernike.basis(order, np.stack([x, x, x + step]), np.stack([y, y + step, y]))
    values[:, 1:] = (values[:, 1:] - values[:, :1]) / step
    return torch.from_numpy(values).flatten(1).float().to(device), torch.from_numpy(shares).float().to(device)


@dataclass(frozen=True)
class Wavefront:
    """Optical path in metres. The last axis of `opd` holds every unit-RMS mode up to some radial order,
    sorted by (n, m); the axes before it are a batch. Gradients flow to `opd`.
    """

    opd: Tensor

    def __post_init__(self) -> None:
        if self.opd.ndim == 0 or self.opd.numel() == 0 or zernike.count(self.order) != self.opd.shape[-1]:
            raise InputError("a wavefront needs all modes up to one radial order; see Wavefront.from_modes")
        zernike.check_mode(self.order, self.order)

    @classmethod
    def from_modes(cls, modes: Sequence[zernike.Mode], opd: Tensor) -> "Wavefront":
        """From coefficients in metres, `opd[..., i]` belonging to the mode `modes[i]`."""
        if opd.shape[-1:] != (len(modes),) or not modes:
            raise InputError(f"{len(modes)} modes do not go with coefficients of shape {tuple(opd.shape)}")
        positions = [zernike.position(zernike.check_mode(*mode)) for mode in modes]
        dense = opd.new_zeros((*opd.shape[:-1], zernike.count(max(n for n, _ in modes))))
        return cls(dense.index_add(-1, torch.tensor(positions, device=opd.device), opd))

    @classmethod
    def of(cls, source: "Shapes", device: torch.device | str | None = None) -> "Wavefront":
        """A lens, or a list of lenses as a batch, in single precision. A wavefront keeps its precision."""
        if isinstance(source, Wavefront):
            return cls(source.opd.to(device))
        if isinstance(source, Lens):
            dense = source.dense()
        else:
            order = max(lens.order for lens in source)
            dense = np.stack([lens.dense(order) for lens in source])
        return cls(torch.tensor(dense, dtype=torch.float32, device=device))

    @property
    def order(self) -> int:
        return zernike.mode_at(self.opd.shape[-1] - 1)[0]

    def __add__(self, other: "Wavefront") -> "Wavefront":
        terms = max(self.opd.shape[-1], other.opd.shape[-1])
        first, second = (torch.nn.functional.pad(w.opd, (0, terms - w.opd.shape[-1])) for w in (self, other))
        return Wavefront(first + second.to(first))

    def rays(self) -> Rays:
        probes, shares = _probes(self.order, self.opd.device)
        probed = (self.opd.detach().float() @ probes).unflatten(-1, (3, -1))
        if not probed.sum().isfinite():
            raise InputError("the wavefront holds NaN or an infinite value")
        return Rays(probed[..., 0, :], probed[..., 1:, :], shares)


Shapes = Lens | Sequence[Lens] | Wavefront
