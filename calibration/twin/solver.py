"""Fitting parameters to frames.

All but the propagation of the wavefront is linearised: the mirror in its parameters, and the frames in those of the
light path. Since a frame's misfit is nearly the squared wavefront error, JᵀJ of the mirror alone is nearly its Hessian.
In coordinates that make that the identity, L-BFGS needs tens of steps instead of thousands, and no Jacobian of the
optics.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from optibench.calibration.twin.evidence import Evidence
from optibench.calibration.twin.parameters import OPTICAL, STATIC_ORDER, Parameters
from optibench.core import zernike
from optibench.core.descent import descend
from optibench.core.optics.path import LightPath
from optibench.core.types import Array

PRECISION = 2e-9
"""How well one frame tells one mode, model error included. It weighs the frames against the priors."""
_STEP, _OPTICAL_STEP = 1e-4, 0.02


def fit(
    start: Parameters, free: Array, evidence: Sequence[Evidence], evaluations: int, patience: int, binning: int = 1
) -> Parameters:
    """Adjust the parameters at the indices `free` to all the frames."""
    is_optical = np.isin(free, Parameters.indices(OPTICAL))
    shaping, optical = free[~is_optical], free[is_optical]
    probes, path = [frames.probes for frames in evidence], start.path
    base = torch.from_numpy(start.opd(probes)).float()

    def residuals(opd: Tensor, through: LightPath) -> Tensor:
        parts = zip(evidence, opd.split([len(frames) for frames in evidence]), strict=True)
        return torch.cat([f.residuals(f.predict(part, through), binning).flatten() for f, part in parts]) / PRECISION

    # Orders beyond the static aberration's hardly move with the parameters, so they are held.
    coarse = start.opd(probes, STATIC_ORDER)
    slopes = torch.empty((len(shaping), coarse.size))
    for row, index in zip(slopes.numpy(), shaping, strict=True):
        row[:] = (start.moved(index, _STEP).opd(probes, STATIC_ORDER) - coarse).ravel() / (_STEP * PRECISION)
    with torch.no_grad():
        here = residuals(base, path) if len(optical) else torch.zeros(1)
        leans = torch.empty((len(optical), len(here)))
        for lean, index in zip(leans, optical, strict=True):
            other = start.moved(index, _OPTICAL_STEP)
            lean[:] = (residuals(base * (other.shortening / start.shortening), other.path) - here) / _OPTICAL_STEP
    hessian = torch.block_diag(slopes.double() @ slopes.double().T, (leans @ leans.T).double())
    root = torch.linalg.cholesky(hessian + torch.eye(len(free)), upper=True)
    order = np.concatenate([shaping, optical])
    values = torch.from_numpy(start.values[order])

    def step(whitened: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(root, whitened[:, None], upper=True)[:, 0]  # type: ignore[no-any-return]

    def cost(whitened: Tensor) -> Tensor:
        change = step(whitened)
        of_shape, of_path = change.float().split([len(shaping), len(optical)])
        moved = (of_shape @ slopes).view(coarse.shape) * PRECISION
        misfit = residuals(base + torch.nn.functional.pad(moved, (0, base.shape[1] - moved.shape[1])), path)
        squares: Tensor = (misfit + of_path @ leans).square().sum(dtype=torch.float64)
        return (squares + (values + change).square().sum()) / 2

    found = descend(cost, np.zeros(len(free)), evaluations, patience)
    return start.moved(order, step(torch.from_numpy(found)).numpy())


def free_wavefronts(
    frames: Evidence, opd: Array, path: LightPath, evaluations: int, *, shared: bool = False, binning: int = 1
) -> Array:
    """How the wavefront of each frame, or one for all, must change from `opd` to explain the frames."""
    predicted = torch.from_numpy(opd).float()
    shape = (1 if shared else len(frames), zernike.count(STATIC_ORDER))
    unit = PRECISION / np.sqrt(len(frames) / shape[0])

    def cost(change: Tensor) -> Tensor:
        moved = torch.nn.functional.pad(change.view(shape).float() * unit, (0, predicted.shape[1] - shape[1]))
        misfit = frames.residuals(frames.predict(predicted + moved, path), binning) / PRECISION
        return misfit.square().sum(dtype=torch.float64) / 2

    return np.asarray(descend(cost, np.zeros(shape).ravel(), evaluations, 3).reshape(shape) * unit)
