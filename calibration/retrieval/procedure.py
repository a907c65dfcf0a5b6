"""The wavefront of one recorded through-focus stack."""

from math import exp, sqrt

import numpy as np
from numpy.typing import ArrayLike

from optibench.calibration.retrieval import verdict
from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.model import (
    BACKGROUND,
    PIXEL_SCALE,
    SPREAD,
    TILT_PER_LENGTH,
    Z_SCALE,
    Unknowns,
)
from optibench.calibration.retrieval.result import Retrieval, StackFit
from optibench.calibration.retrieval.search import Precedent, fit_window, misfit
from optibench.calibration.retrieval.solver import Solution
from optibench.calibration.retrieval.stacks import check_stack
from optibench.calibration.retrieval.window import cut_window, find_spot, saturation_level
from optibench.core import zernike
from optibench.core.descent import cores_for_torch
from optibench.core.errors import InputError
from optibench.core.types import Array

ORDER = 8
ORDERS = range(4, 17)
MAX_BLUR = 4096
"""In λF. No camera holds such a spot."""
_SETTLED = 10
_LEAST_SIGMA = 1.5e-4
"""Radians. The pupil's sampling leaves this much error in a term, even in a stack without noise."""


def retrieve(frames: ArrayLike, instrument: Instrument, z: float | ArrayLike, *, order: int = ORDER) -> Retrieval:
    """Fit the wavefront, up to a radial order, to raw counts: planes × rows × columns.

    `z` is the step between planes in metres, z = 0 being the middle of the stack; or each plane's position.
    It grows as the sensor moves away from the lens.
    """
    return retrieve_like(frames, instrument, z, order, None)[0]


def retrieve_like(
    frames: ArrayLike, instrument: Instrument, z: float | ArrayLike, order: int, like: Precedent | None
) -> tuple[Retrieval, Unknowns | None]:
    """`retrieve`, starting from a similar stack's fit if there is one; and this stack's unknowns."""
    stack = check_stack(frames)
    positions = plane_positions(z, len(stack), instrument)
    if order not in ORDERS:
        raise InputError(f"radial order {order} is outside the limits, {ORDERS[0]} to {ORDERS[-1]}")
    if fault := verdict.fault_of_planes(positions, instrument):
        return Retrieval(False, fault), None
    spot = find_spot(stack, positions, instrument)
    window = spot and cut_window(stack, positions, instrument, spot)
    if window is None or window.valid.mean() < 0.1:
        level = saturation_level(stack) if instrument.saturation is None else instrument.saturation
        if np.mean(stack >= level) > 0.2 and (np.ptp(stack) or level >= 255):
            return Retrieval(False, "the frames are blank or saturated all over; check the exposure"), None
        return Retrieval(False, "the frames are blank: no spot stands out of the noise; check the source"), None
    with cores_for_torch():
        solution = fit_window(window, instrument, order, like)
        sigmas, widening = solution.sigmas()
    unknowns, modes = solution.unknowns, zernike.modes(order)[1:]
    phase, spread = unknowns.phase.copy(), np.maximum(sigmas.phase, _LEAST_SIGMA)
    offset = (window.axis - np.array(stack.shape[1:]) // 2) * instrument.pitch * TILT_PER_LENGTH
    offset *= exp(unknowns.settings[PIXEL_SCALE])
    phase[:2] += offset
    spread[:2] = np.hypot(spread[:2], offset * sigmas.settings[PIXEL_SCALE])
    terms, errors = (dict(zip(modes, (values * instrument.radian).tolist(), strict=True)) for values in (phase, spread))
    fit, error = _describe(solution, widening, instrument), float(np.linalg.norm(spread[2:])) * instrument.radian
    fault = verdict.fault_of_fit(fit, error, instrument)
    reason = fault or f"the terms are known to {error * 1e9:.2g} nm RMS; the model misses {fit.misfit:.0%} of the spot"
    return Retrieval(fault is None, reason, terms, errors, fit), unknowns


def plane_positions(z: float | ArrayLike, planes: int, instrument: Instrument) -> Array:
    given = np.asarray(z, float)
    positions = (np.arange(planes) - (planes - 1) / 2) * given if given.ndim == 0 else given
    if positions.shape != (planes,) or not np.isfinite(positions).all():
        raise InputError(f"z must be one step, or a finite position for each of the {planes} planes")
    if planes > 1 and not np.ptp(positions):
        raise InputError("the z step is zero; the planes must lie at different positions")
    if (width := 2 * instrument.blur_radius(positions)) > MAX_BLUR:
        raise InputError(
            f"{np.abs(positions).max() * 1e6:.4g} µm of defocus blurs a spot to {width:.0f} times λ / 2NA, past "
            f"the limit of {MAX_BLUR}; check the z step's unit"
        )
    return positions


def _describe(solution: Solution, widening: float, instrument: Instrument) -> StackFit:
    window, unknowns = solution.model.window, solution.unknowns
    pedestal = window.pedestal[:, None, None]
    spot = np.maximum(solution.counts - solution.model.background(unknowns), 0) + 1e-300
    lights = zernike.modes(4)[1:]
    pixel_scale = unknowns.settings[PIXEL_SCALE]
    return StackFit(
        roi=window.roi,
        binning=window.binning,
        z=window.z,
        data=np.where(window.valid, window.counts + pedestal, np.nan),
        model=solution.counts + pedestal,
        noise=np.sqrt(solution.noise.variance(solution.counts)),
        flux=spot.sum((1, 2)),
        background=(window.pedestal + unknowns.planes[:, BACKGROUND]) / window.binning**2,
        misfit=misfit(solution),
        widening=widening,
        saturated=float(np.mean((spot * window.saturated).sum((1, 2)) / spot.sum((1, 2)))),
        lost=max(1 - float(solution.model.caught(unknowns, solution.counts).max()), 0.0),
        settled=solution.unsettled < _SETTLED,
        source=sqrt(unknowns.settings[SPREAD]) * instrument.unit,
        z_scale=exp(unknowns.settings[Z_SCALE]),
        pixel_scale=exp(pixel_scale) if pixel_scale else None,
        light=dict(zip(lights, unknowns.light.tolist(), strict=True)),
        gain=solution.noise.gain,
    )
