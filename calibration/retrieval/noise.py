"""A camera's noise, estimated from the stack itself."""

from typing import NamedTuple

import numpy as np

from optibench.core.types import Array

_FAINTEST = 1e-5
"""Of the peak. A stack without noise is taken to have this much, which is what single precision resolves."""
_MOST_PIXELS = 60_000


class Noise(NamedTuple):
    """A pixel's variance is `floor` + `gain` × its signal above the background, in counts."""

    floor: float
    gain: float

    def variance(self, signal: Array) -> Array:
        return self.floor + self.gain * np.maximum(signal, 0)

    def likelihood(self, data: Array, model: Array) -> Array:
        """Each pixel's log quasi-likelihood (Wedderburn 1974): its slope is (data - model) / variance(model)."""
        below, above = np.minimum(model, 0), np.maximum(model, 0)
        knee = self.floor / self.gain
        lit = ((data + knee) * np.log1p(above / knee) - above) / self.gain
        return np.asarray(lit + below * (data - below / 2) / self.floor)


def _along_both(images: Array, middle: int) -> Array:
    """The kernel [1, middle, 1] along rows and columns."""
    rows = images[:, :-2] + middle * images[:, 1:-1] + images[:, 2:]
    return np.asarray(rows[..., :-2] + middle * rows[..., 1:-1] + rows[..., 2:])


def estimate_noise(residual: Array, signal: Array, valid: Array, gain: float | None = None) -> Noise:
    """From the finest detail of the residual, which a wrong model hardly reaches, since light is band-limited."""
    peak = max(float(signal.max()), 1e-30)
    least = np.array([(_FAINTEST * peak) ** 2, _FAINTEST**2 * peak])
    usable = _along_both((~valid).astype(np.uint8), 1) == 0
    if not usable.any():
        return Noise(least[0], gain or least[1])
    step = -(-int(usable.sum()) // _MOST_PIXELS)
    power = (_along_both(residual, -2)[usable][::step] / 6) ** 2
    level = _along_both(np.maximum(signal, 0), 4)[usable][::step] / 36
    design = np.stack([np.ones_like(level), level])
    found = np.maximum([np.median(power), gain or power.sum() / max(level.sum(), least[0])], least)
    for _ in range(8):
        variance = found @ design
        weighted = design / variance**2
        bounded = np.minimum(power, 25 * variance)  # a hot pixel counts as 5 sigma
        matrix, vector = weighted @ design.T, weighted @ bounded
        for _ in range(20):  # coordinate descent keeps both positive
            found[0] = max((vector[0] - matrix[0, 1] * found[1]) / matrix[0, 0], least[0])
            if gain is None and matrix[1, 1]:
                found[1] = max((vector[1] - matrix[0, 1] * found[0]) / matrix[1, 1], least[1])
    # Where nothing but photons is counted, a dark pixel must not weigh without bound.
    floor = max(found[0], min(0.1 * found[1] ** 2, 1e-3 * found[1] * peak))
    return Noise(float(floor), float(max(found[1], 1e-4 * floor / peak)))
