"""How a run is going."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
from PyQt6.QtWidgets import QProgressBar, QWidget

from optibench.gui import theme
from optibench.gui.controls import column, fill, page, row, write
from optibench.gui.pictures import Picture, plot
from optibench.gui.wording import paragraph
from optibench.workflows.lab.browsing import Course
from optibench.workflows.words import run_lines

_LAST_EVENTS = 30


class CourseView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shown: Course | None = None
        self.bar, self.report = QProgressBar(), page("Estimate checks the plan, and says what the run will take.")
        self.bar.setFormat("%v of %m captures")
        self.likeness = plot("minutes", "PSF likeness", "Drift: each reference PSF's correlation with the intended one")
        self.shift = plot("minutes", "shift, px", "Drift: sensor pixels from where scenes were predicted to land")
        self.latest = [Picture("") for _ in range(4)]
        plots, pictures = row((self.likeness, 1), (self.shift, 1)), row(*((each, 1) for each in self.latest))
        fill(self, column(self.bar, (self.report, 3), (plots, 3), "Latest captures", (pictures, 2)))
        self.clear()

    def clear(self) -> None:
        self.shown = None
        self.bar.reset()
        self.report.clear()
        self.likeness.clear()
        self.shift.clear()
        for picture in self.latest:
            picture.put("", None)

    def tell(self, lines: Iterable[str]) -> None:
        write(self.report, paragraph(lines))

    def put(self, course: Course) -> None:
        self.shown, summary, events = course, course.summary, course.events
        self.bar.setRange(0, summary["planned"])
        self.bar.setValue(summary["captures"])
        told = [event for event in events if event.kind != "reference"][::-1][:_LAST_EVENTS]
        log = [
            f"{datetime.fromtimestamp(e.unix_time_s):%a %H:%M:%S} {e.kind}{': ' * bool(e.text)}{e.text}" for e in told
        ]
        self.tell([*run_lines(summary), "", *log])
        minutes = np.array([event.unix_time_s - events[0].unix_time_s for event in events]) / 60
        likeness = np.array([event.likeness for event in events])
        shift = np.array([np.hypot(event.shift_rows, event.shift_columns) for event in events])
        for target, values, least in ((self.likeness, likeness, (0.95, 1)), (self.shift, shift, (0, 1))):
            known = np.isfinite(values)
            target.plot(
                minutes[known], values[known], pen=theme.ACCENT, symbolSize=6, symbolBrush=theme.ACCENT, clear=True
            )
            target.setYRange(min(*least, *values[known]), max(*least, *values[known]))
        for picture, (name, image) in zip(self.latest, course.latest, strict=False):
            picture.put(name, image)
