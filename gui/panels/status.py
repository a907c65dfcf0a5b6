"""The devices' state, and the log."""

import logging
from datetime import datetime

from PyQt6.QtGui import QColor, QResizeEvent, QTextCharFormat, QTextCursor
from PyQt6.QtWidgets import QPlainTextEdit, QTreeWidget, QTreeWidgetItem

from optibench.gui import theme
from optibench.gui.lab import Lab
from optibench.gui.serving import Line
from optibench.workflows.lab.session import Vitals

_MOST_LINES = 5000


class DevicesPanel(QTreeWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.rows: dict[str, QTreeWidgetItem] = {}
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setColumnWidth(0, self.fontMetrics().horizontalAdvance("cameram"))
        self.setMinimumSize(100, 40)
        self.setToolTip("Each device's state, its temperature in °C if it has a sensor, and its serial number")
        lab.bench.told.connect(self._hear)
        lab.changed.connect(self._update)

    def _update(self) -> None:
        if not self._lab.facts:
            self.rows.clear()
            self.clear()

    def _hear(self, news: object) -> None:
        if isinstance(news, Vitals):
            if news.kind not in self.rows:
                self.rows[news.kind] = QTreeWidgetItem(self, [news.kind])
            state = "ready" if news.temperature is None else f"{news.temperature:.1f} °C"
            state = news.fault or (f"{state}, {news.serial}" if news.serial else "not wired")
            self.rows[news.kind].setText(1, state)
            self.rows[news.kind].setForeground(
                1, QColor(theme.BAD if news.fault else theme.GOOD if news.serial else theme.DIM)
            )


class LogPanel(QPlainTextEdit):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setMaximumBlockCount(_MOST_LINES)
        self.setMinimumSize(100, 40)
        lab.said.connect(self._add)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self.ensureCursorVisible()

    def _add(self, line: Line) -> None:
        style, colours = QTextCharFormat(), {logging.WARNING: theme.WARN, logging.ERROR: theme.BAD}
        style.setForeground(QColor(colours.get(line.level, theme.TEXT)))
        self.moveCursor(QTextCursor.MoveOperation.End)
        self.setCurrentCharFormat(style)
        self.appendPlainText(f"{datetime.now():%H:%M:%S} {line.text}\n{line.details}".rstrip())
        self.ensureCursorVisible()
