"""Where the screen is in focus, and how far from the axis one PSF holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from math import inf

import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import minimize_scalar

from optibench.calibration.blobs import blobs
from optibench.calibration.screen.registration import DOT, lattice, visible
from optibench.calibration.screen.viewer import GREEN, Viewer, load_nearest, seen, seen_dot
from optibench.core import geometry
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.lens import Lens
from optibench.core.measured import SensorModel
from optibench.core.optics import Blur, Optics
from optibench.core.optics.imaging import offset
from optibench.core.optics.path import with_ghost
from optibench.core.resampling import area_matrix
from optibench.core.storage.raw_frames import Shots
from optibench.core.twin import Twin
from optibench.core.types import Array, Roi

_DEFOCUS = 0.7e-6
_REACH = 8  # times the probing defocus: how far from the source's focus the screen's is sought
_FIELD_LENS = Lens({(2, 0): 0.8e-6, (3, 3): 0.15e-6, (4, 0): 0.05e-6})
_SAME_PSF = 0.05


def smooth(image: Array) -> Array:
    """Its light sums to 1, and a Bayer mosaic is gone from it."""
    blurred = ndimage.gaussian_filter(image, 1.5)
    return np.asarray(blurred / blurred.sum())


def difference(image: Array, reference: Array) -> float:
    """Relative L2 between two smoothed images, wherever each stands and however bright it is."""
    moved = ndimage.shift(reference, offset(image, reference), order=2)
    return float(np.sqrt(max(1 - np.vdot(image, moved) ** 2 / np.vdot(image, image) / np.vdot(moved, moved), 0)))


def intended_dot(psf: torch.Tensor, size: int, scale: float) -> Array:
    """The smoothed image of a dot through a PSF, on `size` pixels. `scale` is sensor pixels per screen pixel."""
    edge = area_matrix((size - DOT * scale) / 2, DOT * scale, 1, size)
    return smooth(Blur(psf, (size, size))(torch.from_numpy(edge.T @ edge)).numpy())


def shoot_focus(viewer: Viewer) -> list[Shots]:
    """A dot through two opposite defocuses."""
    bench, middle, whole = viewer.bench, np.array(viewer.bench.screen.shape) // 2, viewer.whole
    wide = viewer.noted(viewer.shoot(viewer.dots([middle], [3 * DOT]), whole))
    found = blobs(seen(wide, viewer.sensor)[0], whole, 3 * viewer.sensor.read_noise)
    if not found:
        raise CalibrationError("the middle of the screen is not in view; aim the camera at it")
    size = _green(bench.twin).window(Lens({(2, 0): _DEFOCUS})) + 2 * int(1.5 * found[0].radius)
    roi, shots = Roi.around(found[0].pixel, (size, size)), []
    if roi.overlap(whole) != roi:
        raise CalibrationError("the middle of the screen is too near the sensor's edge; aim the camera at it")
    for sign in (1, -1):
        load_nearest(bench, Lens({(2, 0): sign * _DEFOCUS}))
        shots.append(viewer.shoot_dot(viewer.dots([middle], [DOT]), roi))
    return shots


def fit_focus(both: Sequence[Shots], sensor: SensorModel, twin: Twin, scale: float) -> float:
    """How far behind the camera's place in these frames the screen's focus lies."""
    optics, size, axis = _green(twin), both[0].roi.height, twin.axis
    dots = [(twin.lens(np.array(shots.notes["volts"])), smooth(seen_dot(shots, sensor))) for shots in both]

    def misfit(distance: float) -> float:
        moved, total = replace(optics, defocus=-distance), 0.0
        for lens, dot in dots:
            window = Roi.around(moved.locate(lens, axis).centre, (size, size))
            psf, _ = with_ghost(moved.psf_on(lens, axis, window), window, twin.path.ghost, moved, moved, axis)
            total += difference(dot, intended_dot(psf[0], size, scale)) ** 2
        return total

    step = _DEFOCUS / abs(optics.defocus_per_metre) / 2
    spread = [np.sqrt(1 / np.square(dot).sum()) for _, dot in dots]  # which grows as the blur does
    guesses = np.arange(-2 * _REACH, 2 * _REACH + 1) * step
    guesses = guesses[np.abs(guesses) < 2 * step + 2 * max(spread) * optics.pixel * optics.f_number / 2]
    best = min(guesses.tolist(), key=misfit)
    return float(minimize_scalar(misfit, bounds=(best - step, best + step), options={"xatol": step / 1000}).x)


def _green(twin: Twin) -> Optics:
    optics = twin.optics("screen")
    return replace(optics, wavelengths=[optics.wavelengths[GREEN]], lines=5)


def shoot_field(viewer: Viewer, homography: Array) -> Shots:
    """3 × 3 dots through a test lens."""
    bench = viewer.bench
    volts = load_nearest(bench, _FIELD_LENS)
    size = bench.twin.optics("screen").window(bench.twin.lens(volts).untilted(), spill=0.01)
    grid = lattice(visible(viewer, homography, size // 2 + 16), 3)
    picture, middle = viewer.dots(grid, repeat(DOT)), _window(geometry.mapped(homography, grid[4] + 0.5), size)
    bench.show(picture)
    longer = 0.8 * expose(bench, middle, viewer.sensor, 4 * viewer.exposure).exposure / viewer.exposure
    return viewer.noted(viewer.shoot(picture, viewer.whole, longer), dots=grid, window=size)


def _window(place: Array, size: int) -> Roi:
    return Roi.around((int(place[0]), int(place[1])), (size, size))


def fit_field(shots: Shots, sensor: SensorModel, homography: Array) -> tuple[Array, float]:
    """How the PSFs differ from the middle one; and the radius within which they do by under 5 %."""
    (signal,), places = seen(shots, sensor), geometry.mapped(homography, np.add(shots.notes["dots"], 0.5))
    crops = [signal[_window(place, shots.notes["window"]).within(shots.roi)] for place in places]
    crops = [smooth(crop - np.mean([crop[:4], crop[-4:]])) for crop in crops]
    differences = np.array([difference(crop, crops[4]) for crop in crops])
    radii = np.hypot(*(places - places[4]).T)
    beyond = differences > _SAME_PSF  # and a difference grows about as the distance does
    field = float((radii[beyond] * _SAME_PSF / differences[beyond]).min()) if beyond.any() else inf
    return differences.reshape(3, 3), field
