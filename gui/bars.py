"""What is always in view: Stop, which bench this is, what it is doing, and what went wrong."""

import logging

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QKeySequence, QShortcut
from PyQt6.QtWidgets import QProgressBar, QToolBar, QWidget

from optibench.gui.controls import button, fill, label, readout, row
from optibench.gui.lab import Lab
from optibench.gui.serving import Line, Step
from optibench.gui.worker import Worker

_BUTTONS = 140  # pixels beside a message
_LONGEST = 600  # letters of a message; the log has all of it


class _Fixed(QToolBar):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setObjectName(name)
        self.setMovable(False)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        if action := self.toggleViewAction():
            action.setVisible(False)


class Activity(QProgressBar):
    """A worker's long job. It is hidden while there is none."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self.setFixedWidth(330)
        worker.changed.connect(self._begin)
        worker.told.connect(self._hear)
        self._begin()

    def _begin(self) -> None:
        self.setVisible(bool(self._worker.doing))
        self._hear(Step(self._worker.doing, 0, 1))

    def _hear(self, news: object) -> None:
        if isinstance(news, Step):
            self.setRange(0, max(news.total, 1))
            self.setValue(news.done)
            self.setFormat(news.task.replace("%", "%\u200b") + (", %v of %m" if news.total > 1 else "…"))


class TopBar(_Fixed):
    def __init__(self, lab: Lab, window: QWidget) -> None:
        super().__init__("top")
        self._lab, self._name = lab, readout()
        self.stop = button("Stop", "End whatever runs, park the mirror and darken the lights (Esc)", lab.stop)
        self.stop.setObjectName("stop")
        escape = QShortcut(QKeySequence("Esc"), window, lab.stop)
        escape.setContext(Qt.ShortcutContext.ApplicationShortcut)
        self.badge = label("SIMULATED", "Nothing here comes from real hardware")
        self.badge.setObjectName("simulated")
        self.activities = Activity(lab.bench), Activity(lab.evaluator)
        self.addWidget(fill(QWidget(), row(self.stop, self.badge, (self._name, 1), *self.activities), 2))
        lab.changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        facts = self._lab.facts
        state = "not connected" if not facts else "not calibrated" if facts.uncalibrated else "calibrated"
        self._name.setText(f"{self._lab.short(self._lab.file)}, {state}" if self._lab.file else "No bench is open.")
        self.badge.setVisible(self._lab.simulated)


class TroubleBar(_Fixed):
    """It stays until it is dismissed or another job starts; and while a device is missing, until that is back."""

    def __init__(self, lab: Lab, window: QWidget) -> None:
        super().__init__("trouble")
        self._window = window
        self._lab, self._doing, self.text = lab, "", label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.reconnect = button("Reconnect", "Connect each device again that does not answer", lab.reconnect, "Ctrl+R")
        self._dismiss = button("Dismiss", "The log keeps it", self.hide)
        self.addWidget(fill(QWidget(), row((self.text, 1), self.reconnect, self._dismiss), 4))
        lab.said.connect(self._hear)
        lab.changed.connect(self._update)

    def _hear(self, line: Line) -> None:
        if line.level >= logging.ERROR:
            self.text.setText(line.text[:1].upper() + line.text[1:_LONGEST] + "…" * (len(line.text) > _LONGEST))
            self.text.setMinimumHeight(0)
            self.text.setFixedHeight(self.text.heightForWidth(self._window.width() - _BUTTONS))
            self.show()
            self._update()

    def _update(self) -> None:
        lab, before = self._lab, self._doing
        self._doing = lab.bench.doing or lab.evaluator.doing
        if self._doing and not before and (lab.bench.doing or not lab.broken):
            self.hide()
        self.reconnect.setVisible(lab.broken)
        self._dismiss.setVisible(not lab.broken)
