"""Small widgets, each made in one call. A text that they show is never taken for markup."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from PyQt6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PyQt6.QtGui import QKeySequence
from PyQt6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

W = TypeVar("W", bound=QWidget)
Item = QWidget | QLayout | str | None
"""Of a row or a column: a text is a label, and None is empty space. With a number, it takes that share of the room."""


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


def described(widget: W, tip: str) -> W:
    widget.setToolTip(tip)
    return widget


def guarded(widget: W, tip: str) -> W:
    """Scrolling past it changes nothing, since it may move the mirror."""
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    widget.installEventFilter(_WheelGuard(widget))
    return described(widget, tip)


def label(text: str = "", tip: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setWordWrap(wrap)
    return described(made, tip)


def readout(tip: str = "") -> QLabel:
    """A label whose text does not move its neighbours."""
    made = label(tip=tip)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return made


def button(text: str, tip: str, action: Callable[[], object], key: str = "", *, main: bool = False) -> QPushButton:
    made = QPushButton(text)
    made.clicked.connect(lambda: action())
    made.setShortcut(QKeySequence(key))
    made.setProperty("main", main)
    made.setAutoDefault(False)
    return described(made, tip + f" ({key})" * bool(key))


def toggle(text: str, tip: str, action: Callable[[bool], object], key: str = "") -> QPushButton:
    made = button(text, tip, lambda: None, key)
    made.setCheckable(True)
    made.toggled.connect(action)
    return made


def check(text: str, tip: str, on: bool = False) -> QCheckBox:
    made = QCheckBox(text)
    made.setChecked(on)
    return described(made, tip)


def number(unit: str, tip: str, limits: tuple[float, float], value: float = 0, decimals: int = 2) -> QDoubleSpinBox:
    """It reports a typed value only once that is whole."""
    made = QDoubleSpinBox()
    made.setDecimals(decimals)
    made.setRange(*limits)
    made.setValue(value)
    made.setSingleStep(10.0 ** min(1 - decimals, 0))
    made.setSuffix(f" {unit}" * bool(unit))
    made.setKeyboardTracking(False)
    made.setAlignment(Qt.AlignmentFlag.AlignRight)
    return guarded(made, tip)


def choice(options: Mapping[str, Any], tip: str) -> QComboBox:
    made = QComboBox()
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(min(max(map(len, options), default=10), 14) - 2)
    offer(made, options)
    return guarded(made, tip)


def offer(box: QComboBox, options: Mapping[str, Any]) -> None:
    """Replace the options, keeping the chosen one if it is among them. No signal is sent."""
    if [(box.itemText(n), box.itemData(n)) for n in range(box.count())] != list(options.items()):
        chosen = box.currentText()
        with QSignalBlocker(box):
            box.clear()
            for text, value in options.items():
                box.addItem(text, value)
            box.setCurrentIndex(max(box.findText(chosen), 0))


def page(placeholder: str = "") -> QPlainTextEdit:
    """For lines that can be read and copied."""
    made = QPlainTextEdit()
    made.setReadOnly(True)
    made.setPlaceholderText(placeholder)
    made.setMinimumHeight(48)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    return made


def write(target: QPlainTextEdit, text: str) -> None:
    """The same text again leaves the reader's place alone."""
    if target.toPlainText() != text:
        target.setPlainText(text)


def row(*items: Item | tuple[Item, int]) -> QBoxLayout:
    return _filled(QHBoxLayout(), items)


def column(*items: Item | tuple[Item, int]) -> QBoxLayout:
    return _filled(QVBoxLayout(), items)


def fill(widget: W, layout: QLayout, margin: int = 0) -> W:
    layout.setContentsMargins(*[margin] * 4)
    widget.setLayout(layout)
    return widget


def scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(widget)
    return area


def tint(widget: QWidget, colour: str) -> None:
    if widget.styleSheet() != (style := f"color: {colour}"):
        widget.setStyleSheet(style)


def narrow(*buttons: QWidget) -> None:
    """Let them be narrower than the style would, for a small screen."""
    for each in buttons:
        each.setMinimumWidth(56)


def enable(on: object, *widgets: QWidget) -> None:
    for widget in widgets:
        widget.setEnabled(bool(on))


def _filled(layout: QBoxLayout, items: tuple[Item | tuple[Item, int], ...]) -> QBoxLayout:
    layout.setSpacing(5)
    for each in items:
        item, share = each if isinstance(each, tuple) else (each, 0)
        if item is None:
            layout.addStretch(share or 1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, share)
        else:
            layout.addWidget(label(item) if isinstance(item, str) else item, share)
    return layout
