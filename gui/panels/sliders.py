"""A lens's modes, by name."""

from dataclasses import replace
from functools import partial

from PyQt6.QtCore import QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtWidgets import QDoubleSpinBox, QGridLayout, QSlider, QWidget

from optibench.core import zernike
from optibench.core.lens import Lens, orders
from optibench.core.lens.lens import MAX_TERM
from optibench.gui.controls import guarded, label, number

_EDITED = ", edited"
_REACH_NM = {2: 5000, 3: 1500, 4: 600, 5: 300, 6: 200}
"""Of a slider, by radial order. Its field takes more."""


class Sliders(QWidget):
    """A term that is not moved stays exactly as it is, with or without a slider."""

    moved = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.lens, self._rest = Lens({}, "sliders"), label(wrap=True)
        self.controls: dict[zernike.Mode, tuple[QSlider, QDoubleSpinBox]] = {}
        self.setLayout(grid := QGridLayout())
        grid.setContentsMargins(0, 0, 4, 0)
        grid.setVerticalSpacing(2)
        grid.setColumnStretch(1, 1)
        modes = sorted(
            zernike.modes(max(_REACH_NM))[zernike.SHAPE], key=lambda mode: orders.index_of(mode, "noll") or 0
        )
        for line, mode in enumerate(modes):
            name = zernike.name(mode)
            tip = f"{name}, in µm RMS of wavefront: (n, m) = {mode}, Noll's {orders.index_of(mode, 'noll')}"
            slider = guarded(QSlider(Qt.Orientation.Horizontal), tip)
            slider.setRange(-_REACH_NM[mode[0]], _REACH_NM[mode[0]])
            slider.setSingleStep(10)
            slider.setPageStep(100)
            slider.setMinimumWidth(50)
            field = number("µm", tip, (-MAX_TERM * 1e6, MAX_TERM * 1e6), 0, 3)
            field.setButtonSymbols(field.ButtonSymbols.NoButtons)
            field.setFixedWidth(self.fontMetrics().horizontalAdvance("−0.000 µmi") + 4)
            slider.valueChanged.connect(partial(self._set, mode, 1e-9))
            field.valueChanged.connect(partial(self._set, mode, 1e-6))
            short = name.replace("secondary", "2nd").replace("tertiary", "3rd").replace("astigmatism", "astig.")
            for place, widget in enumerate((label(short, tip), slider, field)):
                grid.addWidget(widget, line, place)
            self.controls[mode] = slider, field
        grid.addWidget(self._rest, len(modes), 0, 1, 3)

    def put(self, lens: Lens) -> None:
        self.lens = lens
        for mode in self.controls:
            self._draw(mode)
        rest = Lens({mode: opd for mode, opd in lens.terms.items() if mode[0] > max(_REACH_NM)})
        self._rest.setText(
            f"{len(rest.terms)} higher terms, of {rest.rms * 1e6:.3g} µm RMS, are kept." * bool(rest.rms)
        )

    def _draw(self, mode: zernike.Mode) -> None:
        opd, (slider, field) = self.lens.terms.get(mode, 0.0), self.controls[mode]
        with QSignalBlocker(slider), QSignalBlocker(field):
            slider.setValue(round(opd * 1e9))
            field.setValue(opd * 1e6)

    def _set(self, mode: zernike.Mode, unit: float, value: float) -> None:
        name = self.lens.name if self.lens.name == "sliders" else self.lens.name.removesuffix(_EDITED) + _EDITED
        self.lens = replace(self.lens, name=name, terms={**self.lens.terms, mode: value * unit})
        self._draw(mode)
        self.moved.emit()
