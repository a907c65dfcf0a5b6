"""The window: its docks, its menus, and what it asks before it closes."""

import logging
from pathlib import Path

from PyQt6.QtCore import QCoreApplication, Qt
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PyQt6.QtWidgets import QDockWidget, QMainWindow, QMenuBar, QTabWidget, QWidget

from optibench.core.operator import Request
from optibench.gui import dialogs
from optibench.gui.bars import TopBar, TroubleBar
from optibench.gui.controls import scrolling
from optibench.gui.lab import Lab
from optibench.gui.panels.bench import BenchPanel
from optibench.gui.panels.calibrate import CalibratePanel
from optibench.gui.panels.capture import CapturePanel
from optibench.gui.panels.live import LivePanel
from optibench.gui.panels.mirror import MirrorPanel
from optibench.gui.panels.results import ResultsPanel
from optibench.gui.panels.status import DevicesPanel, LogPanel
from optibench.gui.serving import Line
from optibench.gui.welcome import Welcome
from optibench.workflows.doctor import Diagnosis

_TABS = ("Bench", "Mirror", "Calibrate", "Capture", "Results")


class Window(QMainWindow):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        self.errand: dialogs.Errand | None = None
        self.bench, self.live, self.mirror = BenchPanel(lab), LivePanel(lab), MirrorPanel(lab)
        self.calibrate, self.capture, self.results = CalibratePanel(lab), CapturePanel(lab), ResultsPanel(lab)
        self.devices, self.log = DevicesPanel(lab), LogPanel(lab)
        tabs = dict(zip(_TABS, (self.bench, self.mirror, self.calibrate, self.capture, self.results), strict=True))
        panels: dict[str, QWidget] = {"Live": self.live, **tabs, "Devices": self.devices, "Log": self.log}
        self.docks = {name: QDockWidget(name, self) for name in panels}
        for name, dock in self.docks.items():
            dock.setObjectName(name)
            dock.setWidget(scrolling(panels[name]))
            dock.topLevelChanged.connect(self._entitle)
        self.docks["Mirror"].visibilityChanged.connect(self.mirror.expose)
        self.docks["Results"].visibilityChanged.connect(self.results.expose)
        self.top, self.trouble = TopBar(lab, self), TroubleBar(lab, self)
        self.addToolBar(self.top)
        self.addToolBarBreak()
        self.addToolBar(self.trouble)
        self._add_menus()
        self.setAcceptDrops(True)
        self.setDockNestingEnabled(True)
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self.resize(1366, 768)
        self.restoreGeometry(lab.memory.value("geometry", b""))
        self.arrange()
        self.restoreState(lab.memory.value("docks", b""))
        self.trouble.hide()
        lab.changed.connect(self._entitle)
        lab.diagnosed.connect(self._diagnosed)
        lab.bench.told.connect(self._hear)
        lab.stopped.connect(self._withdraw)
        lab.changed.emit()

    def arrange(self) -> None:
        """The camera stays in view beside whatever is being done."""
        docks, area, across = self.docks, Qt.DockWidgetArea.LeftDockWidgetArea, Qt.Orientation.Horizontal
        for dock in docks.values():
            dock.setFloating(False)
            self.removeDockWidget(dock)
        self.addDockWidget(area, docks["Live"])
        self.splitDockWidget(docks["Live"], docks["Bench"], across)
        self.splitDockWidget(docks["Live"], docks["Devices"], Qt.Orientation.Vertical)
        self.splitDockWidget(docks["Devices"], docks["Log"], across)
        for name in _TABS[1:]:
            self.tabifyDockWidget(docks["Bench"], docks[name])
        for dock in docks.values():
            dock.show()
        width, height = self.width(), self.height()
        self.resizeDocks([docks["Live"], docks["Bench"]], [width * 37 // 100, width * 63 // 100], across)
        self.resizeDocks([docks["Devices"], docks["Log"]], [190, width * 37 // 100 - 190], across)
        self.resizeDocks([docks["Live"], docks["Devices"]], [height - 200, 140], Qt.Orientation.Vertical)
        docks["Bench"].raise_()

    def reveal(self, name: str) -> None:
        self.docks[name].show()
        self.docks[name].raise_()

    def choose_bench(self) -> None:
        dialog = Welcome(self, self.lab.recent)
        if dialog.exec() and dialog.file and self._may_leave("open another bench"):
            self.lab.stop()
            self.lab.open(dialog.file)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        assert event
        event.ignore()  # which also holds if a draft cannot be saved
        if self._may_leave("close the window"):
            event.accept()
            self.finish()

    def finish(self) -> None:
        """Remember the window, and close the bench. If that goes wrong, the user is told before the window goes."""
        self.lab.memory.setValue("geometry", self.saveGeometry())
        self.lab.memory.setValue("docks", self.saveState())
        self.mirror.remember()
        self.lab.memory.sync()
        said: list[Line] = []
        self.lab.said.connect(said.append)
        self.lab.close()
        QCoreApplication.processEvents()
        if faults := [line.text for line in said if line.level >= logging.ERROR]:
            dialogs.ask(self, "\n".join(faults), "Close")

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        """A plan, a run, or else a lens."""
        if event and (file := _dropped(event)):
            takers = {".toml": ("Capture", self.capture.open), ".h5": ("Results", self.results.open)}
            name, take = takers.get(file.suffix.lower(), ("Mirror", self.mirror.open))
            self.reveal(name)
            take(file)

    def _may_leave(self, aim: str) -> bool:
        if doing := self.lab.bench.at_stake or self.lab.evaluator.at_stake:
            text = f"{doing} is under way. What it has made so far is kept; a run or an evaluation can be continued."
            if dialogs.ask(self, text, f"Stop, and {aim}", "Keep working") == "Keep working":
                return False
        return self.bench.editor.settle() and self.capture.editor.settle()

    def _add_menus(self) -> None:
        self.setMenuBar(bar := QMenuBar())
        file, view = bar.addMenu("&File"), bar.addMenu("&View")
        assert file
        assert view
        file.addAction("Open a &bench…", QKeySequence("Ctrl+B"), self.choose_bench)
        file.addAction("&Quit", QKeySequence("Ctrl+Q"), self.close)
        for number, name in enumerate(self.docks, 1):
            view.addAction(name, QKeySequence(f"Ctrl+{number}"), lambda name=name: self.reveal(name))
        view.addSeparator()
        view.addAction("&Arrange the panels as at first", self.arrange)

    def _entitle(self) -> None:
        """A panel that floats leaves the badge behind."""
        mark = " (simulated)" * self.lab.simulated
        self.setWindowTitle(f"{self.lab.folder.name}{mark} – optibench" if self.lab.file else "optibench")
        for name, dock in self.docks.items():
            dock.setWindowTitle(name + mark * dock.isFloating())

    def _diagnosed(self, diagnosis: Diagnosis) -> None:
        if not diagnosis.ok:
            self.reveal("Bench")

    def _hear(self, news: object) -> None:
        if isinstance(news, Request) and not self.lab.bench.stopping:
            self.errand = dialogs.Errand(self, news, self._answer, self.lab.halt)
            self.errand.show()

    def _answer(self) -> None:
        self.errand = None
        self.lab.bench.order("done")

    def _withdraw(self) -> None:
        if self.errand and (self.lab.bench.stopping or self.lab.bench.idle):
            errand, self.errand = self.errand, None
            errand.withdraw()


def _dropped(event: QDropEvent) -> Path | None:
    urls = data.urls() if (data := event.mimeData()) else []
    return Path(urls[0].toLocalFile()) if len(urls) == 1 and urls[0].isLocalFile() else None
