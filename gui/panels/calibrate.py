"""Calibrating step by step, judging the result, and going back to an earlier one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PyQt6.QtWidgets import QGridLayout, QProgressBar, QWidget

from optibench.calibration.spot import Focus
from optibench.calibration.watching import STEPS, Glimpse
from optibench.gui import theme
from optibench.gui.controls import button, choice, column, enable, label, narrow, offer, page, row, tint
from optibench.gui.lab import Lab
from optibench.gui.pictures import Gallery, plot
from optibench.gui.serving import Step
from optibench.gui.wording import for_the_window, paragraph
from optibench.workflows.lab import calibrating
from optibench.workflows.lab.calibrating import Outcome, Task
from optibench.workflows.lab.session import Facts, Session

_ALONE: dict[Task, str] = {
    "sensor": "Darks, gain, read noise and hot pixels. Nothing is saved.",
    "focus": "The sensor, then a sweep through the focus and the mirror's settling. Nothing is saved.",
    "twin": "Every step but the screen",
    "screen": "Measure the screen again, and keep the twin",
}
_RESIDUAL = 5  # times the noise, at each end of the scale


class CalibratePanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self._glimpses = lab, list[Glimpse]()
        self.outcome: Outcome | None = None
        self._about: object = None
        self.start = button("Calibrate", "Every step in order", partial(self._calibrate, "all"), "F8", main=True)
        self.alone = {task: button("Only this", tip, partial(self._calibrate, task)) for task, tip in _ALONE.items()}
        self.bars, steps = {step: QProgressBar() for step in STEPS}, QGridLayout()
        for line, (name, bar) in enumerate(zip([*_ALONE, "validation"], self.bars.values(), strict=True)):
            steps.addWidget(label(f"{line + 1}  {name.title()}"), line, 0)
            steps.addWidget(bar, line, 1)
        for line, each in enumerate(self.alone.values()):
            steps.addWidget(each, line, 2)
        self.check = button(
            "Check", "Whether the calibration still holds", partial(self._run, calibrating.check, "Checking")
        )
        self.recentre = button("Re-centre", "Save the place to which the check saw the spot move", self._recentre)
        self.refit = button("Refit", "Fit again from the kept frames", partial(self._calibrate, "refit"))
        tip = "Without a stage: move the camera once, to settle the sign of the even modes"
        self.sign = button("Settle the sign", tip, partial(self._calibrate, "sign"))
        self.earlier = choice({}, "Earlier calibrations: when each was made, and its error in nm RMS")
        self.back = button(
            "Go back", "Use this earlier calibration. The present one is kept among them.", self._go_back
        )
        self.focus = plot("stage, mm", "spot, px RMS", "The sweep through the focus")
        self.verdict, self.report = label(wrap=True), page()
        self.verdict.setObjectName("verdict")
        self.frames = choice({}, "The frames that were compared with the twin")
        self.frames.setPlaceholderText("Frames appear here as the bench is calibrated or checked.")
        self.frames.currentIndexChanged.connect(self._draw)
        self.light = Gallery(["Data", "Model"], False, "Light on each pixel, over three decades")
        self.residual = Gallery(["Residual"], True, "Data less model, in units of the sensor's noise")
        narrow(self.check, self.recentre, self.refit, self.back)
        upkeep = row(self.check, self.recentre, self.refit, self.sign)
        left = column(self.start, steps, upkeep, row((self.earlier, 1), self.back), (self.focus, 1))
        top = row((left, 2), (column(self.verdict, (self.report, 1)), 3))
        self.setLayout(column((top, 4), self.frames, (row((self.light, 9), (self.residual, 5)), 3)))
        lab.changed.connect(self._update)
        lab.calibrated.connect(self._learn)
        lab.opened.connect(self._forget)
        lab.bench.told.connect(self._hear)

    def _update(self) -> None:
        ready, facts = self._lab.ready, self._lab.facts
        made = facts and facts.twin.calibration
        enable(ready, self.start, *self.alone.values())
        enable(ready and made, self.check, self.refit)
        enable(ready and made and facts and facts.has_screen, self.alone["screen"])
        enable(ready and made and not made.findings.sign_known, self.sign)
        enable(ready and self.outcome and self.outcome.shift, self.recentre)
        enable(ready and self.earlier.count(), self.back)

    def _learn(self, facts: Facts) -> None:
        made, settings = facts.twin.calibration, facts.twin.settings
        if (about := (settings.file, made.essence() if made else facts.uncalibrated)) != self._about:
            self._about = about  # otherwise what a check has found since still holds
            self._tell(calibrating.verdict(made, settings) if made else Outcome(False, [facts.uncalibrated or ""]))
        self._lab.desk.call(partial(calibrating.earlier, settings), self._list)

    def _list(self, earlier: dict[str, Path]) -> None:
        offer(self.earlier, earlier)
        self._update()

    def _forget(self) -> None:
        self._about = None
        self._lab.desk.forget(calibrating.earlier)
        self._list({})
        self._clear()

    def _clear(self) -> None:
        self.outcome = None
        self.verdict.clear()
        self.report.clear()
        self._glimpses.clear()
        self.frames.clear()
        self.focus.clear()
        for bar in self.bars.values():
            bar.reset()

    def _calibrate(self, task: Task) -> None:
        self._run(partial(calibrating.calibrate, task=task), "Calibrating")

    def _recentre(self) -> None:
        if self.outcome and self.outcome.shift:
            self._run(partial(calibrating.recentre, shift=self.outcome.shift), "Re-centring")

    def _go_back(self) -> None:
        self._run(partial(calibrating.go_back, file=self.earlier.currentData()), "Going back")

    def _run(self, job: Callable[[Session], Outcome], title: str) -> None:
        self._lab.make_way()
        self._clear()
        self.verdict.setText(f"{title}…")
        tint(self.verdict, theme.TEXT)
        self._lab.bench.submit(job, self._conclude, after=partial(self._ended, title), title=title)

    def _ended(self, title: str) -> None:
        if self.outcome is None and (facts := self._lab.facts):
            made = facts.twin.calibration
            kept = calibrating.verdict(made, facts.twin.settings).lines if made else []
            self._tell(
                Outcome(False, [f"{title} did not finish.", *["The calibration from before:"] * bool(made), *kept])
            )

    def _conclude(self, outcome: Outcome) -> None:
        self._tell(outcome)
        self._lab.say(outcome.lines[0])

    def _tell(self, outcome: Outcome) -> None:
        self.outcome, (first, *rest) = outcome, outcome.lines
        self.verdict.setText(for_the_window(first[:1].upper() + first[1:]))
        tint(self.verdict, theme.GOOD if outcome.good else theme.WARN)
        self.report.setPlainText(paragraph(line.strip() for line in rest))

    def _hear(self, news: object) -> None:
        if isinstance(news, Step) and news.task in self.bars:
            self.bars[news.task].setRange(0, news.total)
            self.bars[news.task].setValue(news.done)
        elif isinstance(news, Focus):
            found = news.summary()
            self.focus.setLabel("bottom", "stage, mm" if news.spot.staged else "the mirror's drive")
            self.focus.plot(
                *np.transpose(found["sweep"]), pen=theme.ACCENT, symbolSize=6, symbolBrush=theme.ACCENT, clear=True
            )
            self.focus.addLine(x=found["focus"], pen=theme.GOOD)
        elif isinstance(news, Glimpse):
            self._glimpses.append(news)
            self.frames.addItem(news.title)
            self.frames.setCurrentIndex(self.frames.count() - 1)

    def _draw(self, index: int) -> None:
        seen = self._glimpses[index] if index >= 0 else None
        self.light.put_light({"Data": seen.data, "Model": seen.model} if seen else {})
        self.residual.put_signed({"Residual": (seen.data - seen.model) / seen.noise} if seen else {}, "σ", _RESIDUAL)
