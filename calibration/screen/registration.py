"""The map from screen pixels to sensor pixels."""

from itertools import repeat

import numpy as np
from skimage.transform import estimate_transform

from optibench.calibration.blobs import blobs
from optibench.calibration.screen.viewer import Viewer
from optibench.core import geometry
from optibench.core.errors import CalibrationError
from optibench.core.types import Array, Roi

DOT = 5
_GRID = 7
_SIZES = (9, 7, 5)  # of three dots, which their light tells apart
_MOST_RESIDUAL = 2.0  # sensor pixels


def visible(viewer: Viewer, homography: Array, margin: int) -> Roi:
    """The screen pixels that are seen, and are so many sensor pixels from the edges of sensor and screen."""
    seen = geometry.mapped(np.linalg.inv(homography), geometry.corners(viewer.whole.grown(-margin)))
    inner = int(margin / geometry.scale_at(homography, seen.mean(0)))
    return geometry.inscribed(seen).overlap(Roi(0, 0, *viewer.bench.screen.shape).grown(-inner))


def lattice(area: Roi, count: int) -> Array:
    """count² screen pixels across an area, row by row."""
    lines = (np.linspace(area[axis], area[axis] + area.shape[axis] - 1, count).round() for axis in (0, 1))
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, 2)


def measure_homography(viewer: Viewer) -> tuple[Array, float]:
    """With the mirror flat: the map, and its RMS residual. Three dots tell how it is turned, and a grid the rest."""
    bench, noise, whole = viewer.bench, viewer.sensor.read_noise, viewer.whole
    step = min(min(whole.shape) / bench.settings.screen_scale, *bench.screen.shape) // 6
    places = np.array(bench.screen.shape) // 2 + np.array([[0, 0], [step, 0], [0, step]])
    found = blobs(
        viewer.see(viewer.dots(places, _SIZES), whole), whole, max(10 * noise, 0.02 * viewer.sensor.ceiling), 3
    )
    if len(found) < 3 or found[2].flux < 0.15 * found[0].flux:
        raise CalibrationError("the middle of the screen is not in view, or far out of focus; aim the camera at it")
    rough = estimate_transform("affine", places + 0.5, np.array([blob.centre for blob in found]) + 0.5).params

    scale = geometry.scale_at(rough, places[0])
    size = 2 * int(max(DOT * scale, 4 * found[2].radius) + 0.01 * max(whole.shape))
    grid = lattice(visible(viewer, rough, size), _GRID)
    signal, pairs = viewer.see(viewer.dots(grid, repeat(DOT)), whole), []
    for place, (row, column) in zip(grid + 0.5, geometry.mapped(rough, grid + 0.5).astype(int).tolist(), strict=True):
        window = Roi.around((row, column), (size, size)).overlap(whole)
        dots = blobs(signal[window.within(whole)], window, 10 * noise)
        pairs += [(place, dot.centre + 0.5) for dot in dots if dot.flux > 0.2 * found[2].flux]
    if len(pairs) < 0.7 * len(grid):
        raise CalibrationError(
            f"only {len(pairs)} of {len(grid)} dots on the screen are seen; is something in the way?"
        )
    on_screen, on_sensor = map(np.array, zip(*pairs, strict=True))
    homography = estimate_transform("projective", on_screen, on_sensor).params
    residual = float(np.sqrt(np.square(geometry.mapped(homography, on_screen) - on_sensor).sum(1).mean()))
    if not residual < _MOST_RESIDUAL:
        raise CalibrationError(f"no perspective explains the screen's image: it misses by {residual:.1f} pixels")
    spot = np.subtract(
        bench.twin.optics().locate(bench.twin.lens(bench.loaded.used.volts), viewer.axis).centre, viewer.axis
    )
    return geometry.similarity(1, -spot) @ homography, residual
