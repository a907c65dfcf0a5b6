"""The camera's picture with its marks, and the figures that are read off it."""

from math import ceil, floor

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen, QResizeEvent
from PyQt6.QtWidgets import QGraphicsItem, QProgressBar, QWidget

from optibench.core.types import Roi
from optibench.gui import theme
from optibench.gui.controls import column, described, fill, readout, row, tint
from optibench.gui.pictures import canvas, on_double_click
from optibench.workflows.lab.viewfinder import BINS, MARK, Framing, Glance

_CUT_HEIGHT = 0.2  # of the picture


class _Drawing(QGraphicsItem):
    """A frame with its marks. One item is painted sooner than pyqtgraph's image and three curves."""

    def __init__(self) -> None:
        super().__init__()
        self._table = [QColor(tone, tone, tone).rgb() for tone in range(MARK)] + [QColor("red").rgb()]
        self.image, self._place, self._lines = QImage(), QRectF(), list[tuple[QPen, QPainterPath]]()
        self._pens = pg.mkPen(theme.GOOD), pg.mkPen(theme.ACCENT)

    def put(self, seen: Glance, cuts: bool) -> None:
        """The cuts run through the centroid, and lie along two edges."""
        picture, place, self._lines = seen.picture, seen.place, []
        pixels = picture.tobytes()  # which the image does not own
        indexed = QImage(pixels, picture.shape[1], len(picture), picture.shape[1], QImage.Format.Format_Indexed8)
        indexed.setColorTable(self._table)
        self.image = indexed.convertToFormat(QImage.Format.Format_RGB32)
        if _rect(place) != self._place:
            self.prepareGeometryChange()
            self._place = _rect(place)
        if seen.spot:
            (y, x), cross = np.add(seen.spot.centre, 0.5), QPainterPath()
            for across, down in np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]) * place.height:
                cross.moveTo(x + 0.02 * across, y + 0.02 * down)
                cross.lineTo(x + 0.05 * across, y + 0.05 * down)
            self._lines.append((self._pens[0], cross))
            step, height = place.width / picture.shape[1], _CUT_HEIGHT * min(place.shape) / MARK
            down, across = int((y - place.top) // step), int((x - place.left) // step)
            if cuts and 0 <= down < picture.shape[0] and 0 <= across < picture.shape[1]:
                rows, columns = (place[n] + (np.arange(picture.shape[n]) + 0.5) * step for n in (0, 1))
                curves = (columns, rows[-1] - height * picture[down]), (columns[0] + height * picture[:, across], rows)
                self._lines += [(self._pens[1], pg.arrayToQPath(*curve, finiteCheck=False)) for curve in curves]
        self.update()

    def boundingRect(self) -> QRectF:
        return self._place

    def paint(self, painter: QPainter | None, *unused: object, **more: object) -> None:
        if painter:
            painter.setClipRect(self._place)
            painter.drawImage(self._place, self.image)
            for pen, path in self._lines:
                painter.setPen(pen)
                painter.drawPath(path)


class Finder(QWidget):
    """Its coordinates are the sensor's pixels."""

    def __init__(self) -> None:
        super().__init__()
        self._canvas, self.view = canvas(lockAspect=True, invertY=True, defaultPadding=0)
        self._canvas.setToolTip("The wheel zooms, and a double click shows all. Red pixels are saturated.")
        self._roi: Roi | None = None
        self.drawing = _Drawing()
        self.drawing.setParentItem(self.view.childGroup)
        self.view.disableAutoRange()
        on_double_click(self.view, self._fit)
        fill(self, column(self._canvas))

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
        self.drawing.put(seen, cuts)
        self.drawing.show()
        if seen.roi != self._roi:
            self._roi = seen.roi
            self._fit()

    def clear(self) -> None:
        self._roi = None
        self.drawing.hide()

    def _fit(self) -> None:
        if self._roi:
            self.view.setRange(_rect(self._roi), padding=0)


class Readouts(QWidget):
    """The bar is the sharpness as a share of the best so far."""

    def __init__(self) -> None:
        super().__init__()
        self._best = 0.0
        self.sharpness = readout("100,000 ΣI² / (ΣI)² of the spot, or a scene's contrast in %. Higher is sharper.")
        self.sharpness.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar = described(QProgressBar(), "Of the best since the view was started")
        self.figures = readout("Column and row of the centroid and its RMS radius, in sensor pixels")
        widget, view = canvas(enableMouse=False, defaultPadding=0)
        widget.setToolTip("Histogram: pixels at each level from zero to full scale, counted logarithmically")
        self._histogram = pg.PlotCurveItem(pen=theme.DIM, brush=theme.RAISED, fillLevel=0)
        view.addItem(self._histogram, ignoreBounds=True)
        view.setRange(xRange=(0, BINS), yRange=(0, 7))
        fill(self, row((column((self.sharpness, 1), self.bar), 1), (column(self.figures, (widget, 1)), 1)))
        self.clear()

    def clear(self) -> None:
        self._best = 0.0
        self.sharpness.setText("–")
        self.bar.setValue(0)
        self.figures.setText("\n\n")
        self._histogram.setData([], [])

    def put(self, seen: Glance, remark: str) -> None:
        spot, peak = seen.spot, f"{seen.saturated:,} pixels saturate" if seen.saturated else f"peak {seen.level:.0%}"
        sharpness = spot.sharpness if spot else seen.contrast or 0.0
        self._best = max(self._best, sharpness * (not seen.saturated))
        self.sharpness.setText(f"{sharpness:{'.0f' if sharpness >= 99.5 else '#.3g'}}" if sharpness else "–")
        tint(self.sharpness, theme.BAD if seen.saturated else theme.GOOD)
        self.bar.setValue(min(round(100 * sharpness / (self._best or np.inf)), 100))
        self.bar.setFormat(f"{'sharpness' if seen.contrast is None else 'contrast'}, %p % of the best")
        where = "no spot" * (seen.contrast is None)
        if spot:
            where = f"x {spot.centre[1]:.1f}, y {spot.centre[0]:.1f}, r {spot.radius:.1f} px"
        self.figures.setText(f"{where}\n{peak} in {seen.exposure * 1e3:.3g} ms\n{remark}")
        self._histogram.setData(np.linspace(0, BINS, BINS), np.log10(seen.histogram + 1))

    def outdate(self) -> None:
        tint(self.sharpness, theme.DIM)
        self.figures.setText(self.figures.text().rpartition("\n")[0] + "\nnot live")

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        font = QFont(self.font().family(), weight=QFont.Weight.Bold)
        font.setPixelSize(max(min(self.width() // 8, self.height() * 6 // 10), 12))
        self.sharpness.setFont(font)


def _rect(roi: Roi) -> QRectF:
    return QRectF(roi.left, roi.top, roi.width, roi.height)
