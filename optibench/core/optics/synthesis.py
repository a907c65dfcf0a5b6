"""Sums of Zernike modes on a square grid, without a stored image of each mode.

The modes of radial order n span the same space as the n + 1 polynomials

    C(n - k, k + 1; y) · s^k P(k; x / s),   s² = 1 - y²,   k = 0 … n,

with Gegenbauer C and Legendre P, which are orthogonal on the disc too. The first factor depends on the row
alone and the second does not depend on n, so a sum up to order n needs n + 1 images instead of n² / 2.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy.special import eval_gegenbauer
from torch import Tensor

from optibench.core import zernike
from optibench.core.types import Array


def _legendre_factors(order: int, x: Tensor, y: Tensor, kind: torch.dtype = torch.float64) -> Tensor:
    """s^k P(k; x / s) for k up to `order`, along the last axis but one."""
    factors = x.new_empty((*x.shape[:-1], order + 1, x.shape[-1]), dtype=kind)
    before, factor = torch.zeros_like(x), torch.ones_like(x)
    for k in range(order + 1):
        factors[..., k, :] = factor
        before, factor = factor, ((2 * k + 1) * x * factor - k * (1 - y * y) * before) / (k + 1)
    return factors


def _gegenbauer_factors(order: int, y: Array) -> Array:
    """C(n - k, k + 1; y) as k × n × points; zero where k > n."""
    k, n = np.ogrid[: order + 1, : order + 1]
    values = eval_gegenbauer(np.maximum(n - k, 0)[..., None], k[..., None] + 1.0, y)
    return np.asarray(values * (k <= n)[..., None])


@lru_cache(maxsize=8)
def _conversion(order: int) -> Array:
    """The weight of polynomial (k, n) in each mode. Values on the rim determine either kind."""
    angles = 2 * np.pi * np.arange(2 * order + 2) / (2 * order + 2)
    x, y = np.cos(angles), np.sin(angles)
    legendre = _legendre_factors(order, torch.from_numpy(x), torch.from_numpy(y)).numpy()
    polynomials = _gegenbauer_factors(order, y) * legendre[:, None]
    modes = zernike.basis(order, x, y)
    weights = np.zeros((len(modes), order + 1, order + 1))
    for n in range(order + 1):
        block = slice(zernike.count(n - 1), zernike.count(n))
        weights[block, : n + 1, n] = np.linalg.lstsq(polynomials[: n + 1, n].T, modes[block].T)[0].T
    return weights


class Synthesis:
    """Evaluates dense coefficient vectors at every pair of `coordinates`; zero beyond radius `reach`."""

    @torch.inference_mode(False)  # it is kept, and may later be trained through
    def __init__(self, order: int, coordinates: Array, reach: float, like: Tensor) -> None:
        y, x = torch.meshgrid(*[torch.from_numpy(coordinates)] * 2, indexing="ij")
        outside = torch.hypot(x, y) > reach
        self._images = _legendre_factors(order, x, y, like.dtype).masked_fill_(outside[:, None], 0).to(like)
        self._rows = torch.from_numpy(_gegenbauer_factors(order, coordinates)).to(like)
        self._weights = torch.from_numpy(_conversion(order)).flatten(1).to(like)

    @property
    def nbytes(self) -> int:
        return self._images.nbytes + self._rows.nbytes + self._weights.nbytes

    def __call__(self, coefficients: Tensor) -> Tensor:
        """Batch × modes in, batch × rows × columns out."""
        weights = (coefficients @ self._weights).unflatten(1, self._rows.shape[:2])
        by_row = torch.bmm(weights.transpose(0, 1), self._rows)  # k × batch × row
        return torch.bmm(by_row.permute(2, 1, 0).contiguous(), self._images).transpose(0, 1)
