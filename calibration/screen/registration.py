"""The map from screen pixels to sensor pixels."""

from itertools import repeat

import numpy as np
from skimage.transform import estimate_transform

from optibench.calibration.blobs import blobs
from optibench.calibration.screen.viewer import Viewer, seen
from optibench.core import geometry
from optibench.core.errors import CalibrationError
from optibench.core.measured import SensorModel
from optibench.core.storage.raw_frames import Shots
from optibench.core.twin import Twin
from optibench.core.types import Array, Roi

DOT = 5
_GRID = 7
_SIZES = (9, 7, 5)  # of three dots, which their light tells apart
_MOST_RESIDUAL = 2.0  # sensor pixels


def visible(viewer: Viewer, homography: Array, margin: int) -> Roi:
    """The screen pixels that are seen, and are so many sensor pixels from the edges of sensor and screen."""
    view = geometry.mapped(np.linalg.inv(homography), geometry.corners(viewer.whole.grown(-margin)))
    inner = int(margin / geometry.scale_at(homography, view.mean(0)))
    return geometry.inscribed(view).overlap(Roi(0, 0, *viewer.bench.screen.shape).grown(-inner))


def lattice(area: Roi, count: int) -> Array:
    """count² screen pixels across an area, row by row."""
    lines = (np.linspace(area[axis], area[axis] + area.shape[axis] - 1, count).round() for axis in (0, 1))
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, 2)


def shoot_dots(viewer: Viewer) -> tuple[Shots, Shots]:
    """With the mirror flat. Three dots tell how the screen is turned, and a grid the rest."""
    bench, whole = viewer.bench, viewer.whole
    step = min(min(whole.shape) / bench.settings.screen_scale, *bench.screen.shape) // 6
    places = np.array(bench.screen.shape) // 2 + np.array([[0, 0], [step, 0], [0, step]])
    three = viewer.noted(viewer.shoot(viewer.dots(places, _SIZES), whole), dots=places)
    rough, size, _ = _rough(three, viewer.sensor)
    grid = lattice(visible(viewer, rough, size), _GRID)
    return three, viewer.noted(viewer.shoot(viewer.dots(grid, repeat(DOT)), whole), dots=grid)


def _rough(three: Shots, sensor: SensorModel) -> tuple[Array, int, float]:
    """The affine map; the size of a window that is sure to hold a dot; and a dot's light."""
    places = np.array(three.notes["dots"])
    found = blobs(seen(three, sensor)[0], three.roi, max(10 * sensor.read_noise, 0.02 * sensor.ceiling), 3)
    if len(found) < 3 or found[2].flux < 0.15 * found[0].flux:
        raise CalibrationError("the middle of the screen is not in view, or far out of focus; aim the camera at it")
    rough = estimate_transform("affine", places + 0.5, np.array([blob.centre for blob in found]) + 0.5).params
    width = max(DOT * geometry.scale_at(rough, places[0]), 4 * found[2].radius)
    return rough, 2 * int(width + 0.01 * max(three.roi.shape)), found[2].flux


def fit_homography(three: Shots, many: Shots, sensor: SensorModel, twin: Twin) -> tuple[Array, float]:
    """The map, and its RMS residual."""
    (rough, size, flux), grid, whole = _rough(three, sensor), np.array(many.notes["dots"]), many.roi
    (signal,), pairs = seen(many, sensor), []
    for place, (row, column) in zip(grid + 0.5, geometry.mapped(rough, grid + 0.5).astype(int).tolist(), strict=True):
        window = Roi.around((row, column), (size, size)).overlap(whole)
        dots = blobs(signal[window.within(whole)], window, 10 * sensor.read_noise)
        pairs += [(place, dot.centre + 0.5) for dot in dots if dot.flux > 0.2 * flux]
    if len(pairs) < 0.7 * len(grid):
        raise CalibrationError(
            f"only {len(pairs)} of {len(grid)} dots on the screen are seen; is something in the way?"
        )
    on_screen, on_sensor = map(np.array, zip(*pairs, strict=True))
    homography = estimate_transform("projective", on_screen, on_sensor).params
    residual = float(np.sqrt(np.square(geometry.mapped(homography, on_screen) - on_sensor).sum(1).mean()))
    if not residual < _MOST_RESIDUAL:
        raise CalibrationError(f"no perspective explains the screen's image: it misses by {residual:.1f} pixels")
    spot = twin.optics().locate(twin.lens(np.array(many.notes["volts"])), (0, 0)).centre
    return geometry.similarity(1, np.negative(spot)) @ homography, residual
