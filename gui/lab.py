"""What the panels share: the workers, and what is known of the bench."""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, QSettings, QTimer, pyqtSignal

from optibench.gui.serving import Line
from optibench.gui.wording import for_the_window
from optibench.gui.worker import Worker
from optibench.workflows.doctor import Diagnosis
from optibench.workflows.lab import live
from optibench.workflows.lab.session import Facts, Session

_TEND_MS = 1000
_RECENT = 8


class Lab(QObject):
    """`bench` alone has the devices. `desk` reads and predicts, and `evaluator` does what takes hours.

    `opened` is another bench's file as it is chosen, and `cleared` any opening, which outdates what was seen.
    `stopped` says that the bench is being made safe.
    """

    changed = pyqtSignal()
    opened = pyqtSignal(Path)
    diagnosed = pyqtSignal(Diagnosis)
    calibrated = pyqtSignal(object)
    cleared = pyqtSignal()
    stopped = pyqtSignal()
    said = pyqtSignal(object)
    recorded = pyqtSignal(Path)

    def __init__(self, memory: QSettings) -> None:
        super().__init__()
        self.memory = memory
        self.workers = self.bench, self.desk, self.evaluator = Worker(), Worker(), Worker()
        self.file: Path | None = None
        self.facts: Facts | None = None
        self.broken = self.watching = self.simulated = False
        for worker in self.workers:
            worker.told.connect(self._hear)
            worker.failed.connect(partial(self._fail, worker))
            worker.changed.connect(self.changed)
        self.bench.died.connect(self._revive)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tend)
        self._timer.start(_TEND_MS)

    @property
    def ready(self) -> bool:
        """Whether the bench can take a job now."""
        return self.facts is not None and not self.broken and not self.bench.doing

    @property
    def folder(self) -> Path:
        """Where a choice of files begins."""
        return self.file.parent if self.file else Path.cwd()

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in self.memory.value("recent", [], list) if Path(name).is_file()]

    def say(self, text: str, level: int = logging.INFO) -> None:
        self.tell(Line(level, text))

    def tell(self, line: Line) -> None:
        self.said.emit(line._replace(text=for_the_window(self.short(line.text))))

    def short(self, text: str | Path) -> str:
        """Paths in the bench's folder begin with that folder's name."""
        folder = self.folder
        return (
            str(text).replace(f"{folder}{os.sep}", f"{folder.name}{os.sep}") if self.file and folder.name else str(text)
        )

    def open(self, file: Path) -> None:
        file, before = file.absolute(), self.file
        self.file, self.facts, self.broken = file, None, False
        self.halt()
        self.cleared.emit()
        job = partial(Session.connect, file=file)
        self.bench.submit(job, self._connected, title="Connecting", stoppable=False)
        self.memory.setValue("recent", [str(each) for each in dict.fromkeys([file, *self.recent])][:_RECENT])
        if file != before:
            self.opened.emit(file)

    def reconnect(self) -> None:
        if self.facts:
            self.bench.submit(Session.recover, self._mended, title="Reconnecting", stoppable=False)
        elif self.file:
            self.open(self.file)

    def stop(self) -> None:
        """End every long job, park the mirror and darken the lights."""
        self.evaluator.stop()
        self.halt(lambda _: self.say("Stopped. The mirror is parked."))

    def halt(self, then: Callable[[None], object] | None = None) -> None:
        """The same for the bench alone."""
        self.bench.stop()
        self.make_way(then)

    def make_way(self, then: Callable[[None], object] | None = None) -> None:
        """End the live view, so that the next job finds the bench safe. A move of the stage is finished first."""
        self.bench.forget(live.look)
        self.stopped.emit()
        if self.facts:
            self.bench.submit(Session.make_safe, then, stoppable=False)

    def close(self) -> None:
        self._timer.stop()
        self.facts = None
        for worker in self.workers:
            worker.hang_up()
        self.stopped.emit()
        for worker in self.workers:
            worker.join()

    def _connected(self, diagnosis: Diagnosis) -> None:
        self.broken, self.simulated = not self.facts, diagnosis.simulated
        self.diagnosed.emit(diagnosis)
        for finding in diagnosis.findings:
            if finding.level == "warning":
                self.say(f"{finding.cause}; {finding.remedy}", logging.WARNING)
        if faults := [f"{each.cause}; {each.remedy}" for each in diagnosis.findings if each.level == "fault"]:
            self.say(". Also, ".join(faults), logging.ERROR)
        if self.facts:
            self.say(f"Connected to {self.file}{' (simulated)' * self.facts.simulated}.")

    def _mended(self, _: None) -> None:
        self.broken = False
        self.say("Every device answers again.")

    def _hear(self, news: object) -> None:
        if isinstance(news, Line):
            self.tell(news)
        elif isinstance(news, Facts) and news.twin.settings.file == self.file:
            self.facts, self.simulated = news, news.simulated
            self.calibrated.emit(news)
            self.changed.emit()

    def _fail(self, worker: Worker, line: Line, broken: bool) -> None:
        if broken:
            self.broken = True
            worker.stop()
            self.stopped.emit()
        self.tell(line)
        self.changed.emit()

    def _revive(self) -> None:
        """Opening the bench again parks its mirror. A worker that dies of opening it is left to the user."""
        was_connected, self.facts, self.broken = self.facts is not None, None, True
        self.stopped.emit()
        if was_connected:
            self.reconnect()
        self.changed.emit()

    def _tend(self) -> None:
        if self.ready:
            self.bench.submit(partial(Session.tend, thorough=not self.watching))
