"""The camera's picture with its marks, and the figures that are read off it."""

from math import ceil, floor

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QFont, QResizeEvent
from PyQt6.QtWidgets import QProgressBar, QWidget

from optibench.core.types import Roi
from optibench.gui import theme
from optibench.gui.controls import column, described, readout, row
from optibench.gui.pictures import canvas
from optibench.workflows.lab.viewfinder import BINS, MARK, Framing, Glance

_CUT_HEIGHT = 0.2  # of the picture


class Finder(QWidget):
    """Its coordinates are the sensor's pixels. The cuts run through the centroid, and lie along two edges."""

    def __init__(self) -> None:
        super().__init__()
        self._canvas, self.view = canvas(lockAspect=True, invertY=True, defaultPadding=0)
        self._canvas.setToolTip("The wheel zooms, and a double click shows all. Red pixels are saturated.")
        self._roi: Roi | None = None
        self._place: object = None
        table = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, 1)
        table[MARK] = QColor("red").getRgb()[:3]
        self.image = pg.ImageItem(lut=table)
        self._cuts = [pg.PlotCurveItem(pen=theme.ACCENT, skipFiniteCheck=True) for _ in range(2)]
        self._cross = pg.PlotCurveItem(pen=theme.GOOD, connect="pairs", skipFiniteCheck=True)
        for item in (self.image, *self._cuts, self._cross):
            self.view.addItem(item, ignoreBounds=True)
        self.view.disableAutoRange()
        self.view.scene().sigMouseClicked.connect(lambda click: click.double() and self._fit())
        self.setLayout(layout := column(self._canvas))
        layout.setContentsMargins(0, 0, 0, 0)

    @property
    def visible(self) -> Roi | None:
        """The part of the last frame that is in view."""
        (left, right), (top, bottom) = self.view.viewRange()
        return self._roi and self._roi.overlap(
            Roi(floor(top), floor(left), ceil(bottom - top) + 1, ceil(right - left) + 1)
        )

    def framing(self, log: bool) -> Framing:
        ratio, visible = self.devicePixelRatioF(), self.visible
        size = round(self._canvas.height() * ratio), round(self._canvas.width() * ratio)
        return Framing(size, None if visible == self._roi else visible, log)

    def put(self, seen: Glance, cuts: bool) -> None:
        picture, place = seen.picture, seen.place
        self.image.setImage(picture, autoLevels=False, levels=None)
        if seen.roi != self._roi:
            self._roi = seen.roi
            self._fit()
        if (place, picture.shape) != self._place:
            self._place = place, picture.shape
            self.image.setRect(_rect(place))
        for item in (*self._cuts, self._cross):
            item.setVisible(seen.spot is not None and (cuts or item is self._cross))
        if seen.spot:
            step, (y, x) = place.width / picture.shape[1], np.add(seen.spot.centre, 0.5)
            ticks = np.array([-0.05, -0.02, 0.02, 0.05]) * place.height
            self._cross.setData(np.r_[x + ticks, [x] * 4], np.r_[[y] * 4, y + ticks])
            down, across = np.clip((np.array([y, x]) - place[:2]) / step, 0, np.subtract(picture.shape, 1)).astype(int)
            rows, columns = (place[n] + (np.arange(picture.shape[n]) + 0.5) * step for n in (0, 1))
            height = _CUT_HEIGHT * min(place.shape) / MARK
            self._cuts[0].setData(columns, rows[-1] - height * picture[down])
            self._cuts[1].setData(columns[0] + height * picture[:, across], rows)

    def _fit(self) -> None:
        if self._roi:
            self.view.setRange(_rect(self._roi), padding=0)


class Readouts(QWidget):
    """The bar is the sharpness as a share of the best so far."""

    def __init__(self) -> None:
        super().__init__()
        self._best = 0.0
        self.sharpness = readout("1000 ΣI² / (ΣI)² of the brightest patch. Higher is sharper, at any exposure.")
        self.sharpness.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar = described(QProgressBar(), "Of the best since the view was started")
        self.bar.setFormat("sharpness, %p % of the best")
        self.figures = readout("Column and row of the centroid and its RMS radius, in sensor pixels")
        widget, view = canvas(enableMouse=False, defaultPadding=0)
        widget.setToolTip("Histogram: pixels at each level from zero to full scale, counted logarithmically")
        self._histogram = pg.PlotCurveItem(pen=theme.DIM, brush=theme.RAISED, fillLevel=0)
        view.addItem(self._histogram, ignoreBounds=True)
        view.setRange(xRange=(0, BINS), yRange=(0, 7))
        self.setLayout(
            layout := row((column((self.sharpness, 1), self.bar), 1), (column(self.figures, (widget, 1)), 1))
        )
        layout.setContentsMargins(0, 0, 0, 0)
        self.clear()

    def clear(self) -> None:
        self._best = 0.0
        self.sharpness.setText("–")
        self.bar.setValue(0)
        self.figures.setText("\n\n")

    def put(self, seen: Glance, remark: str) -> None:
        spot, peak = seen.spot, f"{seen.saturated:,} pixels saturate" if seen.saturated else f"peak {seen.level:.0%}"
        sharpness = spot.sharpness if spot else 0.0
        self._best = max(self._best, sharpness * (not seen.saturated))
        self.sharpness.setText(f"{sharpness:#.3g}".rstrip(".") if spot else "–")
        style = f"color: {theme.BAD if seen.saturated else theme.GOOD}"
        if style != self.sharpness.styleSheet():
            self.sharpness.setStyleSheet(style)
        self.bar.setValue(min(round(100 * sharpness / (self._best or np.inf)), 100))
        where = f"x {spot.centre[1]:.1f}, y {spot.centre[0]:.1f}, r {spot.radius:.1f} px" if spot else "no spot"
        self.figures.setText(f"{where}\n{peak} in {seen.exposure * 1e3:.3g} ms\n{remark}")
        self._histogram.setData(np.linspace(0, BINS, BINS), np.log10(seen.histogram + 1))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        font = QFont(self.font().family(), weight=QFont.Weight.Bold)
        font.setPixelSize(max(min(self.width() // 9, self.height() * 6 // 10), 12))
        self.sharpness.setFont(font)


def _rect(roi: Roi) -> QRectF:
    return QRectF(roi.left, roi.top, roi.width, roi.height)
