"""Fitting parameters to frames.

The mirror is linearised in its parameters, so only the optics stay non-linear. Since a frame's misfit is
nearly the squared wavefront error, JᵀJ of the mirror alone is nearly the Hessian. In coordinates that make it
the identity, L-BFGS needs tens of steps instead of thousands, and no Jacobian of the optics.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from optibench.calibration.evidence import Evidence
from optibench.calibration.parameters import STATIC_ORDER, Parameters
from optibench.core.descent import descend
from optibench.core.types import Array

PRECISION = 2e-9
"""How well one frame tells one mode, model error included. It weighs the frames against the priors."""
_STEP = 1e-4


def fit(
    start: Parameters,
    free: Array,
    evidence: Sequence[Evidence],
    evaluations: int,
    patience: int,
    binning: int = 1,
) -> Parameters:
    """Adjust the parameters at the indices `free` to all the frames."""
    volts = np.concatenate([frames.probes.volts for frames in evidence])
    base = torch.from_numpy(start.mirror().opd_of(volts)).float()
    # Orders beyond the static aberration's hardly move with the parameters, so they are held.
    coarse = start.mirror(STATIC_ORDER).opd_of(volts)
    jacobian = np.empty((len(free), coarse.size))
    for row, index in zip(jacobian, free, strict=True):
        row[:] = (start.moved(index, _STEP).mirror(STATIC_ORDER).opd_of(volts) - coarse).ravel()
    slopes = torch.from_numpy(jacobian).div_(_STEP * PRECISION)
    root = torch.linalg.cholesky(slopes @ slopes.T + torch.eye(len(free)), upper=True)
    slopes, values = slopes.float(), torch.from_numpy(start.values[free])

    def step(whitened: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(root, whitened[:, None], upper=True)[:, 0]  # type: ignore[no-any-return]

    def cost(whitened: Tensor) -> Tensor:
        change = step(whitened)
        moved = (change.float() @ slopes).view(coarse.shape) * PRECISION
        opd = base + torch.nn.functional.pad(moved, (0, base.shape[1] - moved.shape[1]))
        parts = opd.split([len(frames) for frames in evidence])
        misfit = torch.cat([frames.misfit(part, binning) for frames, part in zip(evidence, parts, strict=True)])
        return (misfit.double().sum() / PRECISION**2 + (values + change).square().sum()) / 2

    return start.moved(free, step(torch.from_numpy(descend(cost, np.zeros(len(free)), evaluations, patience))).numpy())
