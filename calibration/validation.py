"""Judging a twin on frames that it was not fitted to."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optibench.calibration.evidence import Evidence
from optibench.calibration.parameters import STATIC_ORDER
from optibench.calibration.solver import PRECISION
from optibench.core import zernike
from optibench.core.descent import descend
from optibench.core.mirror.model import MirrorModel

MOST_ERROR = 30e-9
LEAST_CORRELATION = 0.95


class Verdict(NamedTuple):
    passed: bool
    reason: str
    error: float
    correlation: float


def validate(mirror: MirrorModel, unseen: Evidence) -> Verdict:
    """Predict each frame, then let its wavefront go free: how far it moves estimates the prediction's error.

    A twin that is far off would not move far before it stuck, so the PSFs must also look alike.
    """
    predicted = torch.from_numpy(mirror.opd_of(unseen.probes.volts)).float()
    shape = (len(unseen), zernike.count(STATIC_ORDER))

    def cost(change: Tensor) -> Tensor:
        moved = torch.nn.functional.pad(change.view(shape).float() * PRECISION, (0, predicted.shape[1] - shape[1]))
        return unseen.misfit(predicted + moved).double().sum() / (2 * PRECISION**2)

    change = descend(cost, np.zeros(shape).ravel(), 12, 3).reshape(shape)[:, zernike.SHAPE] * PRECISION
    error = float(np.median(np.linalg.norm(change, axis=1)))
    correlation = float(np.median(unseen.correlation(predicted)))
    if not correlation >= LEAST_CORRELATION:
        reason = f"unseen PSFs correlate with their prediction by {correlation:.2f}, under {LEAST_CORRELATION}"
        return Verdict(False, reason, error, correlation)
    passed = error <= MOST_ERROR
    limit = f"{'within' if passed else 'over'} the limit of {MOST_ERROR * 1e9:.0f} nm"
    return Verdict(passed, f"unseen lenses are predicted to {error * 1e9:.1f} nm RMS, {limit}", error, correlation)
