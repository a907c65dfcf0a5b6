"""How much light the screen's values give, and how it falls off across the field."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from optibench.calibration.screen.viewer import Viewer
from optibench.core import geometry
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.measured import ScreenModel
from optibench.core.types import Array

_VALUES = np.array([0, 20, 40, 70, 110, 160, 210, 255])
_ROOT = 1 / 2.2  # in which a response is nearly straight
_BLOCK = 32
_RIM = 24  # screen pixels, over which its edge is blurred


def measure_levels(viewer: Viewer) -> tuple[Array, float]:
    """Each primary's light at each value, from 0 to 1; and black's light as a share of white's."""
    bench, roi, tables, white = viewer.bench, viewer.around_axis(64), [], 0.0
    black = float(viewer.see(viewer.flat(0), roi, 8).mean())
    for primary in range(3):
        bench.show(viewer.flat(255, primary))
        longer = expose(bench, roi, viewer.sensor, viewer.exposure).exposure / viewer.exposure
        levels = [viewer.see(viewer.flat(value, primary), roi, longer).mean() - black for value in _VALUES[1:]]
        if not (np.diff(levels[2:]) > 0).all():
            raise CalibrationError("the screen's light does not rise with its values; turn its dynamic contrast off")
        roots = np.maximum.accumulate(np.append(0, levels) / levels[-1]) ** _ROOT
        tables.append(PchipInterpolator(_VALUES, roots)(np.arange(256)) ** (1 / _ROOT))
        white += float(levels[-1])
    return np.array(tables, np.float32), max(black, 0) / (white + black)


def measure_vignetting(viewer: Viewer, screen: ScreenModel) -> ScreenModel:
    signal = viewer.see(viewer.flat(), viewer.whole, 0.8)
    rows, columns = (n // _BLOCK for n in signal.shape)
    levels = signal[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).mean((1, 3))
    places = (np.moveaxis(np.indices((rows, columns)), 0, -1) + 0.5) * _BLOCK
    on_screen, rim = (
        geometry.mapped(np.linalg.inv(screen.homography), places),
        _RIM + _BLOCK / screen.scale(viewer.axis),
    )
    inside = ((on_screen > rim) & (on_screen < np.subtract(screen.shape, rim))).all(-1)
    terms = screen.terms(places[inside])
    weights = np.linalg.lstsq(terms, levels[inside], rcond=1e-6)[0]
    fitted = terms @ weights
    return replace(screen, vignetting=weights / fitted.max(), dimmest=max(float(fitted.min() / fitted.max()), 0.25))
