"""Where the screen is in focus, and how far from the axis one PSF holds."""

from dataclasses import replace
from itertools import repeat
from math import inf

import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import minimize_scalar

from optibench.calibration.blobs import blobs
from optibench.calibration.screen.registration import DOT, lattice, visible
from optibench.calibration.screen.viewer import GREEN, Viewer, load_nearest
from optibench.core import geometry
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.lens import Lens
from optibench.core.optics import Blur
from optibench.core.optics.imaging import offset
from optibench.core.optics.path import with_ghost
from optibench.core.resampling import area_matrix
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


def measure_focus(viewer: Viewer, scale: float) -> float:
    """How far behind the camera's place the screen's focus lies, from a dot through two opposite defocuses."""
    bench, middle = viewer.bench, np.array(viewer.bench.screen.shape) // 2
    twin, picture = bench.twin, viewer.dots([middle], [DOT])
    optics = twin.optics("screen")
    optics = replace(optics, wavelengths=[optics.wavelengths[GREEN]], lines=5)
    per_metre = abs(optics.defocus_per_metre)
    found = blobs(
        viewer.see(viewer.dots([middle], [3 * DOT]), viewer.whole), viewer.whole, 3 * viewer.sensor.read_noise
    )
    if not found:
        raise CalibrationError("the middle of the screen is not in view; aim the camera at it")
    size = optics.window(Lens({(2, 0): _DEFOCUS})) + 2 * int(1.5 * found[0].radius)
    roi, shots = Roi.around(found[0].pixel, (size, size)), []
    if roi.overlap(viewer.whole) != roi:
        raise CalibrationError("the middle of the screen is too near the sensor's edge; aim the camera at it")
    for sign in (1, -1):
        volts = load_nearest(bench, Lens({(2, 0): sign * _DEFOCUS}))
        shots.append((twin.lens(volts), smooth(viewer.see_dot(picture, roi)[0])))

    def misfit(distance: float) -> float:
        moved, total = replace(optics, defocus=-distance), 0.0
        for lens, seen in shots:
            window = Roi.around(moved.locate(lens, viewer.axis).centre, (size, size))
            psf, _ = with_ghost(
                moved.psf_on(lens, viewer.axis, window), window, twin.path.ghost, moved, moved, viewer.axis
            )
            total += difference(seen, intended_dot(psf[0], size, scale)) ** 2
        return total

    step = _DEFOCUS / per_metre / 2
    spread = [np.sqrt(1 / np.square(seen).sum()) for _, seen in shots]  # which grows as the blur does
    guesses = np.arange(-2 * _REACH, 2 * _REACH + 1) * step
    guesses = guesses[np.abs(guesses) < 2 * step + 2 * max(spread) * optics.pixel * optics.f_number / 2]
    best = min(guesses.tolist(), key=misfit)
    return float(minimize_scalar(misfit, bounds=(best - step, best + step), options={"xatol": step / 1000}).x)


def measure_field(viewer: Viewer, homography: Array) -> tuple[Array, float]:
    """How the PSFs at 3 × 3 points differ from the middle one; and the radius within which they do by under 5 %."""
    bench, whole = viewer.bench, viewer.whole
    volts = load_nearest(bench, _FIELD_LENS)
    size = bench.twin.optics("screen").window(bench.twin.lens(volts).untilted(), spill=0.01)
    grid = lattice(visible(viewer, homography, size // 2 + 16), 3)
    places = geometry.mapped(homography, grid + 0.5)
    windows = [Roi.around((int(row), int(column)), (size, size)) for row, column in places]
    picture = viewer.dots(grid, repeat(DOT))
    bench.show(picture)
    longer = 0.8 * expose(bench, windows[4], viewer.sensor, 4 * viewer.exposure).exposure / viewer.exposure
    signal = viewer.see(picture, whole, longer)
    crops = [signal[window.within(whole)] for window in windows]
    crops = [smooth(crop - np.mean([crop[:4], crop[-4:]])) for crop in crops]
    differences = np.array([difference(crop, crops[4]) for crop in crops])
    radii = np.hypot(*(places - places[4]).T)
    beyond = differences > _SAME_PSF  # and a difference grows about as the distance does
    field = float((radii[beyond] * _SAME_PSF / differences[beyond]).min()) if beyond.any() else inf
    return differences.reshape(3, 3), field
