"""The focus stage's controls."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QSignalBlocker
from PyQt6.QtWidgets import QWidget

from optibench.gui import dialogs
from optibench.gui.controls import button, enable, fill, narrow, number, row
from optibench.gui.lab import Lab
from optibench.workflows.lab import live
from optibench.workflows.lab.session import Facts, Posture


class StageRow(QWidget):
    """But for a move that is under way, the field shows where the stage is."""

    def __init__(self, lab: Lab, light: Callable[[], live.Light]) -> None:
        super().__init__()
        self._lab, self._light = lab, light
        self._at: float | None = None
        self.position = number("mm", "Move the camera to this position, in millimetres", (0, 0), 0, 3)
        self.position.setSingleStep(0.05)
        self.position.valueChanged.connect(self._move)
        self.focus = button("Focus", "Move the camera to this light's calibrated focus", self._focus)
        self.home = button("Home", "Drive the stage to the end of its travel, to find its zero", self._home)
        narrow(self.focus, self.home)
        fill(self, row("Stage", (self.position, 1), self.focus, self.home))
        lab.calibrated.connect(self._learn)
        lab.changed.connect(self._update)
        lab.bench.told.connect(self._hear)

    def _learn(self, facts: Facts) -> None:
        with QSignalBlocker(self.position):
            self.position.setRange(*(limit * 1e3 for limit in facts.stage_limits))

    def _update(self) -> None:
        ready, facts = self._lab.ready, self._lab.facts
        enable(ready, self.position, self.home)
        enable(ready and facts and not facts.uncalibrated, self.focus)

    def _hear(self, news: object) -> None:
        if isinstance(news, Posture) and news.position not in (None, self._at):
            self._at = news.position
            self._show()

    def _show(self) -> None:
        if self._at is not None and not self._lab.bench.has(live.move_stage):
            with QSignalBlocker(self.position):
                self.position.setValue(self._at * 1e3)

    def _move(self, millimetres: float) -> None:
        self._lab.bench.submit(partial(live.move_stage, position=millimetres * 1e-3), after=self._show)

    def _focus(self) -> None:
        self._lab.bench.submit(partial(live.focus, light=self._light()), title="Focusing")

    def _home(self) -> None:
        text = "Homing drives the stage to the end of its whole travel. Is nothing in its way?"
        if dialogs.ask(self, text, "Home", "Cancel") == "Home":
            self._lab.bench.submit(live.home_stage, title="Homing")
