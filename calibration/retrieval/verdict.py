"""Whether a stack can give a wavefront, and whether the one that was fitted can be trusted."""

import numpy as np

from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.result import StackFit
from optibench.calibration.retrieval.window import MAX_WIDTH
from optibench.core.types import Array

LEAST_DEFOCUS = 0.5
"""Radians RMS between the first plane and the last."""
MOST_SATURATED = 0.2
MOST_MISFIT = 0.25
MOST_LOST = 0.15
MOST_RESCALING = 1.12
MOST_NOISE, MOST_ERROR = 1 / 25, 1 / 10
"""Waves RMS. Past the first, a fit to noisy frames is too far from linear for its sigmas to hold."""
_MOST_CLIPPED = 0.15
_STILL = 0.3
_CHECK = "check the pixel, z step, NA, index and wavelength"


def fault_of_planes(z: Array, instrument: Instrument) -> str | None:
    if len(z) < 2:
        return "a single plane cannot give the sign of the even modes; record planes on both sides of the focus"
    defocus = float(np.ptp(z) * np.linalg.norm(instrument.defocus))
    if defocus < LEAST_DEFOCUS:
        needed = np.ptp(z) * LEAST_DEFOCUS / defocus
        return (
            f"the planes span {np.ptp(z) * 1e6:.3g} µm, too little defocus to give the sign of the even modes; "
            f"check the z step, or record over well above {needed * 1e6:.3g} µm"
        )
    if (width := 2 * instrument.blur_radius(z)) > MAX_WIDTH:
        return (
            f"the outer planes would blur a spot to {width:.0f} times λ / 2NA, and at most {MAX_WIDTH} can be fitted; "
            f"{_CHECK}, or leave those planes out"
        )
    return None


def fault_of_fit(fit: StackFit, error: float, instrument: Instrument) -> str | None:
    if fit.saturated > MOST_SATURATED:
        return f"{fit.saturated:.0%} of the light falls on saturated pixels; shorten the exposure"
    if (clipped := _clipped(fit)) > _MOST_CLIPPED:
        return (
            f"the background is clipped in about {clipped:.0%} of the pixels, which mimics aberration; "
            "use the raw frames, or raise the camera's black level"
        )
    if fit.z_scale < _STILL:
        return "the planes differ far less than the z step implies; check that step, and that the stage moved"
    if fit.misfit > MOST_MISFIT:
        return (
            f"the model misses {fit.misfit:.0%} of the spot, past the limit of {MOST_MISFIT:.0%}; {_CHECK}, "
            "make sure that there is one source, or fit a higher order"
        )
    if fit.lost > MOST_LOST:
        return f"{fit.lost:.0%} of the light misses even the sharpest plane's frame; centre the spot in a wider one"
    uncertain = f"the terms are uncertain by {error * 1e9:.0f} nm RMS"
    if not error / fit.widening <= MOST_NOISE * instrument.wavelength:
        return f"{uncertain}: the stack is too faint, too shallow, or its source too large"
    if error > MOST_ERROR * instrument.wavelength:
        return f"{uncertain}, since the planes disagree; {_CHECK}, or fit a higher order"
    for name, scale in (("pixel", fit.pixel_scale or 1.0), ("z step", fit.z_scale)):
        if not 1 / MOST_RESCALING <= scale <= MOST_RESCALING:
            return f"the scale is wrong: the stack fits a {name} {scale:.2f} times the stated one; {_CHECK}"
    return None if fit.settled else f"the fit did not settle; {_CHECK}"


def _clipped(fit: StackFit) -> float:
    """The share of the pixels at the lowest value, beyond those that are there because no photon came."""
    used = np.isfinite(fit.data)
    data, lowest = fit.data[used], np.nanmin(fit.data)
    quantum = np.min(data, where=data > lowest, initial=np.inf) - lowest
    empty = np.exp(-np.maximum(fit.model[used] - lowest, 0) / max(fit.gain, quantum))
    return float(np.mean(data == lowest) - empty.mean())
