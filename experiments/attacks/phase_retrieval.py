"""Finding x from b = |Ax| by reweighted or truncated amplitude flow (RAF, TAF), or truncated Wirtinger flow (TWF).

The camera is linear in the scene's light and has one measurement for each unknown, so that these fail against it is no
evidence of privacy. They are here because the paper used them.
"""

from collections.abc import Callable
from math import ceil
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from optibench.core.optics import Blur

Flow = Literal["raf", "taf", "twf"]
_POWER_STEPS, _CONVERGED = 100, 1e-6


class Measurements(NamedTuple):
    """A, with its adjoint.

    Attributes:
        gain: The size of A*A: m for Gaussian rows of unit variance.
        row_norms: Of each row, where they differ.
    """

    forward: Callable[[Tensor], Tensor]
    adjoint: Callable[[Tensor], Tensor]
    gain: float
    row_norms: Tensor | float = 1.0


def retrieve(flow: Flow, a: Measurements, b: Tensor, steps: int = 2000, *, positive: bool = False) -> Tensor:
    """With the authors' default settings, for real or complex A. The result's overall sign or phase is arbitrary."""
    z = _spectral_start(flow, a, b)
    real = not z.is_complex()
    rate = {"raf": 2 if real else 6, "taf": 0.6 if real else 1, "twf": 0.2}[flow] / a.gain
    z = z.abs() if positive else z
    for _ in range(steps):
        change = rate * a.adjoint(_gradient(flow, a.forward(z), b, real))
        z = (z - change).clamp(min=0) if positive else z - change
        if change.norm() <= _CONVERGED * z.norm():
            break
    return z


def against_blur(flow: Flow, image: Tensor, blur: Blur, steps: int = 300) -> Tensor:
    """Each channel of a capture is b, and A its blur."""
    restored = []
    for plane, transfer in zip(image, blur.transfer.expand(len(image), -1, -1), strict=True):
        a = Measurements(
            lambda x, t=transfer: blur.filter(x, t, blur.view.shape),  # type: ignore[misc]
            lambda y, t=transfer: blur.filter(y, t.conj(), blur.scene.shape),  # type: ignore[misc]
            float(transfer.abs().max()) ** 2,
        )
        restored.append(retrieve(flow, a, plane.clamp(min=1e-6), steps, positive=True))
    return torch.stack(restored)


def _spectral_start(flow: Flow, a: Measurements, b: Tensor) -> Tensor:
    """The leading eigenvector of A* diag(weights) A, at the size that b suggests."""
    if flow == "twf":
        weights = b.square() * (b.square() <= 9 * b.square().mean())
    else:
        ranked, count = (b, 3 * b.numel() // 13) if flow == "raf" else (b / a.row_norms, ceil(b.numel() / 6))
        largest = ranked >= ranked.flatten().topk(max(count, 1)).values[-1]
        weights = largest * (b.sqrt() if flow == "raf" else torch.ones_like(b) / a.row_norms**2)
    z = a.adjoint(b * torch.rand(b.shape, generator=torch.Generator().manual_seed(0)).to(b))
    for _ in range(_POWER_STEPS):
        z = a.adjoint(weights * a.forward(z / z.norm()))
    return z * float(b.norm() / a.gain**0.5 / z.norm())


def _gradient(flow: Flow, u: Tensor, b: Tensor, real: bool) -> Tensor:
    size = u.abs().clamp(min=1e-12)
    if flow == "raf":
        return (u - b * u / size) * (size / (size + (10 if real else 5) * b))
    if flow == "taf":
        return (u - b * u / size) * (size >= b / 1.7)
    q, missed = size / size.square().mean().sqrt(), size.square() - b.square()
    kept = (q >= 0.3) & (q <= 5) & (missed.abs() <= 5 * missed.abs().mean() * q)
    return 2 * kept * missed * u / size.square()
