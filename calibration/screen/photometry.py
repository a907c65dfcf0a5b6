"""How much light the screen's values give, and how it falls off across the field."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from optibench.calibration.screen.viewer import Viewer, seen
from optibench.core import geometry
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.measured import ScreenModel, SensorModel
from optibench.core.storage.raw_frames import Shots
from optibench.core.types import Array

_VALUES = np.array([0, 20, 40, 70, 110, 160, 210, 255])
_ROOT = 1 / 2.2  # in which a response is nearly straight
_BLOCK = 32
_RIM = 24  # screen pixels, over which its edge is blurred


def shoot_levels(viewer: Viewer) -> Shots:
    """Black, and then each primary at rising values."""
    bench, roi = viewer.bench, viewer.around_axis(64)
    frames = [viewer.shoot(viewer.flat(0), roi, 8)]
    for primary in range(3):
        bench.show(viewer.flat(255, primary))
        longer = expose(bench, roi, viewer.sensor, viewer.exposure).exposure / viewer.exposure
        frames += [viewer.shoot(viewer.flat(value, primary), roi, longer) for value in _VALUES[1:]]
    return viewer.noted(*frames, values=_VALUES)


def fit_levels(shots: Shots, sensor: SensorModel) -> tuple[Array, float]:
    """Each primary's light at each value, from 0 to 1; and black's light as a share of white's."""
    means, tables, white = seen(shots, sensor).mean((1, 2), dtype=float), [], 0.0
    black = float(means[0])
    for levels in means[1:].reshape(3, -1) - black:
        if not (np.diff(levels[2:]) > 0).all():
            raise CalibrationError("the screen's light does not rise with its values; turn its dynamic contrast off")
        roots = np.maximum.accumulate(np.append(0, levels) / levels[-1]) ** _ROOT
        tables.append(PchipInterpolator(shots.notes["values"], roots)(np.arange(256)) ** (1 / _ROOT))
        white += float(levels[-1])
    return np.array(tables, np.float32), max(black, 0) / (white + black)


def shoot_vignetting(viewer: Viewer) -> Shots:
    return viewer.noted(viewer.shoot(viewer.flat(), viewer.whole, 0.8))


def fit_vignetting(shots: Shots, sensor: SensorModel, screen: ScreenModel) -> ScreenModel:
    (signal,) = seen(shots, sensor)
    rows, columns = (n // _BLOCK for n in signal.shape)
    levels = signal[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).mean((1, 3))
    places = (np.moveaxis(np.indices((rows, columns)), 0, -1) + 0.5) * _BLOCK
    on_screen, rim = (
        geometry.mapped(np.linalg.inv(screen.homography), places),
        _RIM + _BLOCK / screen.scale(shots.notes["axis"]),
    )
    inside = ((on_screen > rim) & (on_screen < np.subtract(screen.shape, rim))).all(-1)
    terms = screen.terms(places[inside])
    weights = np.linalg.lstsq(terms, levels[inside], rcond=1e-6)[0]
    fitted = terms @ weights
    return replace(screen, vignetting=weights / fitted.max(), dimmest=max(float(fitted.min() / fitted.max()), 0.25))
