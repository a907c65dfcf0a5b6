"""Pictures side by side on one colour scale, and plots."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRect, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from optibench.core.types import Array
from optibench.gui import theme
from optibench.gui.controls import column, readout, row

_DECADES = 3
_SIGNED = pg.ColorMap(np.linspace(0, 1, 5), ["#9fd8ff", "#2f74b5", "#24262b", "#c2482c", "#ffd0a0"])


def colours(signed: bool) -> Array:
    """256 of them. The signed ones are dark at zero."""
    return np.asarray((_SIGNED if signed else pg.colormap.get("inferno")).getLookupTable(nPts=256, alpha=False))


def canvas(**options: Any) -> tuple[QWidget, Any]:
    """A widget, and the view that fills it."""
    widget, view = pg.GraphicsView(), pg.ViewBox(enableMenu=False, **options)
    widget.setCentralItem(view)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    widget.setMinimumSize(40, 40)
    return widget, view


def on_double_click(view: Any, action: Callable[[], object]) -> None:
    view.scene().sigMouseClicked.connect(lambda click: click.double() and action())


def plot(across: str, up: str, tip: str) -> Any:
    widget = pg.PlotWidget(enableMenu=False)
    for side, text in (("bottom", across), ("left", up)):
        widget.setLabel(side, text)
        widget.getAxis(side).enableAutoSIPrefix(False)
    widget.setToolTip(tip)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    widget.setMinimumSize(160, 110)
    return widget


class Picture(QWidget):
    """The wheel zooms, and a double click shows it whole again."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title, self.image = readout(), pg.ImageItem(autoDownsample=True)
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.title.setText(title)
        widget, self._view = canvas(lockAspect=True, invertY=True, defaultPadding=0)
        self._view.addItem(self.image)
        on_double_click(self._view, self._view.enableAutoRange)
        self.setLayout(layout := column(self.title, (widget, 1)))
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)

    def put(
        self, title: str, image: Array | None, levels: Sequence[float] = (0, 255), table: Array | None = None
    ) -> None:
        self.title.setText(title)
        if image is None:
            self.image.clear()
            return
        if self.image.image is None or self.image.image.shape != image.shape:
            self._view.enableAutoRange()
        self.image.setImage(image, levels=levels, lut=table)


class Scale(QWidget):
    """A colour bar, with the values at its ends."""

    def __init__(self, signed: bool, tip: str) -> None:
        super().__init__()
        self.table, self._ends = colours(signed), ("", "")
        self._bar = pg.makeQImage(self.table[::-1, None, ::-1], alpha=False, transpose=False)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("−4.6 µm") + 2)
        self.setToolTip(tip)

    def mark(self, low: str, high: str) -> None:
        self._ends = low, high
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, line, align = QPainter(self), self.fontMetrics().height() + 2, Qt.AlignmentFlag
        painter.drawImage(QRect(self.width() // 2 - 5, line, 10, self.height() - 2 * line), self._bar)
        painter.setPen(QColor(theme.DIM))
        for text, side in zip(self._ends, (align.AlignBottom, align.AlignTop), strict=True):
            painter.drawText(self.rect(), side | align.AlignHCenter, text)


class Gallery(QWidget):
    """Pictures of one quantity, which share a `Scale`."""

    def __init__(self, titles: Sequence[str], signed: bool, tip: str) -> None:
        super().__init__()
        self.pictures, self._scale = [Picture(title) for title in titles], Scale(signed, tip)
        self._titles = titles
        self.setLayout(layout := row(*((picture, 1) for picture in self.pictures), self._scale))
        layout.setContentsMargins(0, 0, 0, 0)

    def put_light(self, images: Mapping[str, Array]) -> None:
        """Three decades below the brightest pixel of all."""
        peak = max([1e-30, *(float(image.max()) for image in images.values())])
        decades = {title: np.log10(np.maximum(image / peak, 10.0**-_DECADES)) for title, image in images.items()}
        self._put(decades, (-_DECADES, 0))
        self._scale.mark("0.001", "peak")

    def put_signed(self, images: Mapping[str, Array], unit: str, limit: float | None = None) -> None:
        limit = limit or max([0.01, *(float(np.nanmax(np.abs(image))) for image in images.values())])
        self._put(images, (-limit, limit))
        self._scale.mark(f"−{limit:.2g} {unit}", f"+{limit:.2g} {unit}")

    def _put(self, images: Mapping[str, Array], levels: tuple[float, float]) -> None:
        """Those that are left over are emptied."""
        shown = [*images.items(), *((title, None) for title in self._titles[len(images) :])]
        for picture, (title, image) in zip(self.pictures, shown, strict=True):
            picture.put(title, image, levels, self._scale.table)
