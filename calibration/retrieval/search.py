"""From a window to the best fit, past the local minima of phase retrieval."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.model import (
    FLUX,
    LIGHT_TERMS,
    PIXEL_SCALE,
    SHARPNESS,
    SHIFT,
    SPREAD,
    TILT_PER_LENGTH,
    Z_SCALE,
    Grids,
    StackModel,
    Unknowns,
)
from optibench.calibration.retrieval.noise import Noise, estimate_noise
from optibench.calibration.retrieval.solver import Solution, solve
from optibench.calibration.retrieval.window import Window, spaced
from optibench.core import zernike
from optibench.core.types import Array

_SEARCH_PLANES = 5
_SEARCH_ORDER = 8
_STARTS = 8
_CONVINCING = 0.03
"""A misfit below which no other start is tried."""
_SMALL_SOURCE = 0.25
"""A variance in λF²: that of a disc 2 λF across."""
_SAME = 0.15
"""Radians RMS within which two starts have found the same wavefront."""


class Precedent(NamedTuple):
    """A similar stack's fit, whose wavefront is tried first and whose optics are kept."""

    unknowns: Unknowns
    misfit: float


def misfit(solution: Solution) -> float:
    """The residual that noise does not explain, over the spot: relative L2, as an RMS over the planes."""
    window, counts = solution.model.window, solution.counts
    variance = solution.noise.variance(counts)
    excess = (window.valid * ((window.counts - counts) ** 2 - variance)).sum((1, 2))
    doubt = np.sqrt(2 * (window.valid * variance**2).sum((1, 2)))
    power = (window.valid * (counts - solution.model.background(solution.unknowns)) ** 2).sum((1, 2))
    return float(np.sqrt(np.mean(np.clip((excess - 2 * doubt) / (power + doubt + 1e-300), 0, 1))))


def fit_window(window: Window, instrument: Instrument, order: int, like: Precedent | None = None) -> Solution:
    """Search on a few planes and a coarse pupil, then fit every plane exactly.

    The search ends when a start explains the stack, or when two starts agree on the best fit.
    """
    few = window.planes(spaced(window.z, _SEARCH_PLANES))
    smooth = ndimage.uniform_filter(few.counts, (1, 3, 3))
    noise = estimate_noise(few.counts, smooth, few.valid, instrument.gain)
    convincing = max(_CONVINCING, 1.2 * like.misfit if like else 0)
    found: list[Solution] = []
    for start, orders in _starts(few, instrument, order, like):
        found.append(_climb(few, instrument, noise, start, orders, like is None))
        best, *others = sorted(found, key=lambda solution: solution.deviance)
        if misfit(best) < convincing or any(_agree(best, other) for other in others):
            break
    return _finish(window, instrument, _with_optics(best) if like is None else best, like is None)


def _agree(first: Solution, second: Solution) -> bool:
    return bool(np.linalg.norm((first.unknowns.phase - second.unknowns.phase)[2:]) < _SAME)


def _starts(
    window: Window, instrument: Instrument, order: int, like: Precedent | None
) -> Iterator[tuple[Unknowns, list[int]]]:
    """Starting points, each with the radial orders through which it climbs."""
    plain = _from_moments(window, instrument)
    if like is not None:
        plain = replace(plain, light=like.unknowns.light, settings=like.unknowns.settings)
        yield replace(plain, phase=np.r_[plain.phase[:2], like.unknowns.phase[2:]]), [order]
    last = sorted({min(order, _SEARCH_ORDER), order})
    yield plain, sorted({4, *last})
    random = np.random.default_rng(0)
    for attempt in range(_STARTS - 1):
        start = plain.up_to(4)
        start.phase[2:] += random.normal(0, 0.3, len(start.phase) - 2)
        yield start, sorted({4, min(6, order), *last}) if attempt % 2 else last


def _from_moments(window: Window, instrument: Instrument) -> Unknowns:
    """Tilt from the centroid; defocus and astigmatism from how the second moments change along z.

    By geometrical optics a ray lands at the wavefront's slope, so the moments' terms linear in z are the
    products of the wavefront's slopes with those of defocus.
    """
    smooth = ndimage.uniform_filter(window.counts, (1, 3, 3))
    light = np.where(smooth > 0.05 * smooth.max((1, 2), keepdims=True), smooth, 0) + 1e-30
    light /= light.sum((1, 2), keepdims=True)
    along = (np.arange(window.size) - window.size // 2) * window.pitch
    y, x = along[:, None], along[None, :]
    centre = np.array([(light * y).sum((1, 2)), (light * x).sum((1, 2))])
    y, x = y - centre[0, :, None, None], x - centre[1, :, None, None]
    moments = np.array([(light * moment).sum((1, 2)) for moment in (2 * x * y, x * x + y * y, x * x - y * y)])
    defocus = window.z * instrument.defocus[zernike.DEFOCUS]
    rest = moments.T - np.outer(defocus**2, [0, 24 / np.pi**2, 0])
    rise = np.linalg.lstsq(np.stack([defocus, np.ones_like(defocus)], 1), rest)[0][0]
    curvature = rise * np.pi**2 / 48 * np.array([2**0.5, 1, 2**0.5])
    phase = np.r_[centre.mean(1) * TILT_PER_LENGTH, np.clip(curvature, -30, 30)]
    settings = np.zeros(4)
    settings[[SPREAD, SHARPNESS]] = 1.0, 0.5  # a broad source smooths the fringes that trap a fit
    return Unknowns(phase, np.zeros(LIGHT_TERMS), settings, np.zeros(2), np.zeros((len(window.z), 4)))


def _lit(model: StackModel, unknowns: Unknowns) -> Unknowns:
    """With the flux that matches each plane's sum."""
    window, planes = model.window, unknowns.planes.copy()
    usable = window.valid | window.saturated
    seen = np.maximum((window.counts * usable).sum((1, 2)), window.counts.max((1, 2)))
    planes[:, FLUX] = np.maximum(seen, 0) / np.maximum((model.spots(unknowns) * usable).sum((1, 2)), 0.05)
    return replace(unknowns, planes=planes)


def _climb(
    window: Window, instrument: Instrument, noise: Noise, unknowns: Unknowns, orders: list[int], optics: bool
) -> Solution:
    """Fit more and more modes. The pupil's light stays fixed, or it would dim the parts whose phase is wrong."""
    for stage, order in enumerate(orders):
        unknowns = unknowns.up_to(order)
        model = StackModel(window, instrument.defocus, unknowns, Grids.COARSE)
        if stage == 0:
            unknowns = _lit(model, unknowns)
        free = unknowns.filled(1)
        free.light[:] = free.settings[:] = 0
        free.settings[[SPREAD, Z_SCALE]], free.planes[:, SHIFT] = optics, order >= min(orders[-1], _SEARCH_ORDER)
        solution = solve(model, noise, unknowns, free, steps=15, tolerance=0.03)
        unknowns = solution.unknowns
    return solution


def _with_optics(found: Solution) -> Solution:
    """The fit with the pupil's light free too; and the pixel's size, if the stack can tell it.

    That size shows only in the fringes, which a large source washes out; it then drifts to wherever it best hides
    the model's other faults. So with such a source a large change must reconcile the planes to be believed.
    """
    free = found.unknowns.filled(1)
    freed = solve(found.model, found.noise, found.unknowns, free, steps=15, tolerance=0.03)
    if abs(freed.unknowns.settings[PIXEL_SCALE]) < 0.05 or freed.unknowns.settings[SPREAD] < _SMALL_SOURCE:
        return freed
    free.settings[PIXEL_SCALE] = 0
    fixed = solve(found.model, found.noise, found.unknowns, free, steps=15, tolerance=0.03)
    return freed if freed.sigmas()[1] < 0.6 * fixed.sigmas()[1] else fixed


def _finish(window: Window, instrument: Instrument, rough: Solution, optics: bool) -> Solution:
    known = rough.model.window.z
    planes = np.stack([np.interp(window.z, known, column) for column in rough.unknowns.planes.T], axis=1)
    phase, mean = rough.unknowns.phase.copy(), planes[:, SHIFT].mean(0)
    phase[:2] += mean
    planes[:, SHIFT] -= mean
    unknowns = replace(rough.unknowns, phase=phase, planes=planes)
    model = StackModel(window, instrument.defocus, unknowns, Grids.FINE_IMAGES)
    spots = model.spots(unknowns)
    above = (window.counts - model.background(unknowns)) * window.valid
    planes[:, FLUX] = np.maximum(above.sum((1, 2)), 0) / np.maximum((spots * window.valid).sum((1, 2)), 1e-6)
    counts = model.counts(unknowns, spots)
    noise = estimate_noise(window.counts - counts, counts, window.valid, instrument.gain)
    model.window = replace(window, valid=window.valid & ~_outliers(window, counts, noise))
    noise = estimate_noise(window.counts - counts, counts, model.window.valid, instrument.gain)
    free = unknowns.filled(1)
    free.light[:], free.settings[:] = optics, rough.unknowns.at(rough.free).settings
    solution = solve(model, noise, unknowns, free, steps=4, tolerance=0.01)
    for again in range(3):
        noise = estimate_noise(window.counts - solution.counts, solution.counts, model.window.valid, instrument.gain)
        change = np.log(noise.variance(solution.counts) / solution.noise.variance(solution.counts))
        # Coarse derivatives cost precision, which shows only once the residual is down to the noise.
        refine = solution.unsettled > 1 or (not again and solution.deviance < 1.05 * model.window.valid.sum())
        if not refine and np.abs(change).max() < 0.2:
            break
        if refine:
            model = StackModel(model.window, instrument.defocus, solution.unknowns, Grids.FINE)
        solution = solve(model, noise, solution.unknowns, free, steps=8, tolerance=0.01)
    return solution


def _outliers(window: Window, counts: Array, noise: Noise) -> Array:
    """Hot and dead pixels, and cosmic rays: far from the model, and much farther than most of their neighbours."""
    residual = np.abs(window.counts - counts) * window.valid
    suspects = residual > 6 * np.sqrt(noise.variance(counts)) + 6 * noise.gain + 0.3 * np.abs(counts)
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(residual, ((0,), (1,), (1,)), "reflect"), (3, 3), (1, 2))
    suspects[suspects] = residual[suspects] > 4 * np.median(patches[suspects].reshape(-1, 9), axis=1)
    return np.asarray(suspects)
