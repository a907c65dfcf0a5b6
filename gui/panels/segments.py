"""The DMP40's segments, as on the vendor's drawing."""

from math import cos, degrees, sin

import numpy as np
from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QHelpEvent, QPainter, QPainterPath, QPaintEvent, QPen, QTransform
from PyQt6.QtWidgets import QToolTip, QWidget

from optibench.core.mirror import plate
from optibench.core.mirror.voltages import headroom
from optibench.core.types import Array
from optibench.gui import theme
from optibench.gui.pictures import colours

_MM = 1e3


def _outlines() -> list[tuple[QPainterPath, QPointF]]:
    """Each segment and its middle, in millimetres."""
    found = []
    for count, inner, outer in plate.RINGS:
        small, large = (QRectF(-r * _MM, -r * _MM, 2 * r * _MM, 2 * r * _MM) for r in (inner or plate.GAP, outer))
        sweep = 360 / count - degrees(2 * plate.GAP / (inner + outer))
        middle = (inner + outer) / 2 * _MM if inner else 0.65 * outer * _MM
        for angle in plate.segment_angles(count):
            path, start = QPainterPath(), -degrees(angle) - sweep / 2
            path.arcMoveTo(large, start)
            path.arcTo(large, start, sweep)
            path.arcTo(small, start + sweep, -sweep)
            path.closeSubpath()
            found.append((path, QPointF(middle * cos(angle), middle * sin(angle))))
    return found


class SegmentMap(QWidget):
    """Blue is below the resting voltage and red above it. A segment at a limit has a white rim."""

    def __init__(self) -> None:
        super().__init__()
        self.outlines, self._colours = _outlines(), colours(signed=True)
        self.volts: Array | None = None
        self._limits = plate.VOLTS
        self.setMinimumSize(150, 150)

    def put(self, volts: Array | None, limits: tuple[float, float]) -> None:
        self.volts, self._limits = volts, limits
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, place, font = QPainter(self), self._place(), self.font()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font.setPixelSize(max(round(place.m11() * 0.66), 7))
        painter.setFont(font)
        volts = np.full(plate.SEGMENTS, np.mean(self._limits)) if self.volts is None else self.volts
        tones, room = np.interp(volts, self._limits, (0, 255)).astype(int), headroom(volts, self._limits)
        for index, (path, middle) in enumerate(self.outlines):
            colour = QColor(*self._colours[tones[index]].tolist())
            painter.setPen(QPen(QColor(theme.RAISED).lighter(), 0.7) if room[index] else QPen(QColor("white"), 2))
            painter.setBrush(colour)
            painter.drawPath(place.map(path))
            painter.setPen(QColor("black" if colour.lightness() > 150 else theme.TEXT))
            box = QRectF(-20, -20, 40, 40).translated(place.map(middle))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, str(index + 1))

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QHelpEvent) and self.volts is not None:
            point = self._place().inverted()[0].map(QPointF(event.pos()))
            hit = [index for index, (path, _) in enumerate(self.outlines) if path.contains(point)]
            QToolTip.showText(event.globalPos(), "".join(f"Segment {n + 1}: {self.volts[n]:.1f} V" for n in hit))
            return True
        return super().event(event)

    def _place(self) -> QTransform:
        scale = (min(self.width(), self.height()) - 4) / (2 * plate.RADIUS * _MM)
        return QTransform(scale, 0, 0, scale, self.width() / 2, self.height() / 2)
