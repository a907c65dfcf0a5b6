"""A plan, and the run that it makes."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QLineEdit, QTabWidget, QWidget

from optibench.gui import dialogs, theme
from optibench.gui.controls import (
    button,
    choice,
    column,
    described,
    enable,
    label,
    narrow,
    readout,
    row,
    scrolling,
    tint,
    toggle,
)
from optibench.gui.lab import Lab
from optibench.gui.panels.course import CourseView
from optibench.gui.panels.editor import Editor
from optibench.gui.panels.plan_form import PlanForm
from optibench.workflows.lab import browsing, capturing
from optibench.workflows.lab.drafts import PlanDraft, unused_file
from optibench.workflows.words import estimate_lines, run_lines

_LOOK_MS = 1500
_THROUGH = {"On the bench": "bench", "By the twin": "twin", "Ideal camera": "ideal"}


class CapturePanel(QWidget):
    """The plan is saved before it is used, so what runs is what `optibench capture` would run."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self.form, self.editor, self.course = lab, PlanForm(), Editor(), CourseView()
        self.draft: PlanDraft | None = None
        self._name, self.fault, self.tabs = readout(), label(wrap=True), QTabWidget()
        tint(self.fault, theme.WARN)
        self.tabs.addTab(scrolling(self.form), "Plan")
        self.tabs.addTab(self.editor, "As TOML, with every key")
        self.tabs.currentChanged.connect(self._refill)
        self.form.edited.connect(lambda: self.editor.edit(self.draft))
        self.editor.textChanged.connect(self._changed)
        self.new = button("New", "An empty plan for this bench", self._new)
        opener = button("Open…", "Read a plan, or drop one on the window", self._choose)
        self.save = button("Save", "Write the plan as TOML", self._save)
        self.save_as = button("Save as…", "Its paths will still name the same files", self._save_as)
        self._files = self.new, opener, self.save, self.save_as
        self.out = described(QLineEdit(), "The run's file, from the plan's folder. It is never overwritten.")
        self.out.textChanged.connect(self._renamed)
        self.through = choice(_THROUGH, "The twin and the ideal camera make a simulated run, and move nothing")
        self.estimate = button("Estimate", "Check everything, try the brightest scene; write nothing", self._estimate)
        self.start = button(
            "Start",
            "Capture into a new run. A name that is taken gets a number.",
            partial(self._capture, False),
            main=True,
        )
        self.resume = button("Resume", "Continue this run, which was stopped", partial(self._capture, True))
        self.pause = toggle("Pause", "Park the mirror after the scene at hand; press again to go on", self._pause)
        self.stop = button("Stop", "End the run and park the mirror. Resume continues it.", lab.halt)
        narrow(*self._files, self.estimate, self.start, self.resume, self.pause, self.stop)
        left = column(row(*self._files), self._name, (self.tabs, 1), self.fault)
        actions = row(self.estimate, self.start, self.pause, self.stop, self.resume)
        self.setLayout(row((left, 2), (column(row("Run", (self.out, 1), self.through), actions, (self.course, 1)), 3)))
        self._timer = QTimer(self)
        self._timer.setInterval(_LOOK_MS)
        self._timer.timeout.connect(self._look)
        lab.opened.connect(self._recall)
        lab.changed.connect(self._update)

    @property
    def run_file(self) -> Path:
        folder = self.draft.file.parent if self.draft else self._lab.folder
        return folder / (self.out.text().strip().removesuffix(".h5") + ".h5")

    @property
    def _unfinished(self) -> bool:
        return self.course.shown is not None and not self.course.shown.summary["complete"]

    def open(self, file: Path) -> None:
        if not self._lab.bench.has(capturing.capture) and self.editor.settle():
            self._edit(PlanDraft.open(file))

    def _recall(self, bench: Path) -> None:
        """The bench's last run is offered again, since it may need resuming."""
        own, plan, out = self._lab.memory.value("run", [], list) or ("", "", "")
        if own == str(bench) and Path(plan).is_file():
            self._edit(PlanDraft.open(Path(plan)))
            self.out.setText(out)
        else:
            usual = bench.with_name("plan.toml")
            self._edit(PlanDraft.open(usual) if usual.is_file() else PlanDraft.new(bench))

    def _edit(self, draft: PlanDraft) -> None:
        self.draft = draft
        self.editor.edit(draft)
        self.out.setText(unused_file(draft.file.with_name("run.h5")).name)
        self._refill()

    def _refill(self) -> None:
        """A plan whose TOML is broken has only its text."""
        if self.draft and self.draft.readable:
            self.form.edit(self.draft)
        else:
            self.tabs.setCurrentWidget(self.editor)
        self._update()

    def _changed(self) -> None:
        if self.course.shown is None:  # it holds the estimate of another plan
            self.course.clear()
        self._update()

    def _update(self) -> None:
        draft, running = self.draft, self._lab.bench.has(capturing.capture)
        fault = draft and draft.fault()
        self._name.setText(f"{draft.file.name}{', not saved' * draft.changed}" if draft else "")
        self.fault.setText(fault or "")
        self.fault.setVisible(bool(fault))
        usable = self._lab.ready and draft and not fault and self.out.text().strip()
        enable(usable, self.estimate, self.start)
        enable(usable and self._unfinished, self.resume)
        enable(running, self.pause, self.stop)
        enable(draft and not running, self.tabs, self.out, self.through, *self._files)

    def _new(self) -> None:
        if self._lab.file and self.editor.settle():
            self._edit(PlanDraft.new(self._lab.file))

    def _choose(self) -> None:
        if file := dialogs.choose_file(self, "Open a plan", self._lab.folder, dialogs.TOML):
            self.open(file)

    def _save(self) -> None:
        self.editor.save()
        self._refill()

    def _save_as(self) -> None:
        if self.draft and (file := dialogs.choose_target(self, "Save the plan", self.draft.file, dialogs.TOML)):
            self._edit(self.draft.save_as(file))

    def _job(self, resume: bool) -> dict[str, Any]:
        assert self.draft
        self._save()
        if not resume:
            self.out.setText(str(Path(self.out.text().strip()).with_name(unused_file(self.run_file).name)))
        self._lab.make_way()
        return {"plan": self.draft.file, "out": self.run_file, "through": self.through.currentData()}

    def _estimate(self) -> None:
        job = partial(capturing.estimate, **self._job(self._unfinished))
        self._lab.bench.submit(job, lambda found: self.course.tell(estimate_lines(found)), title="Estimating")

    def _capture(self, resume: bool) -> None:
        job = self._job(resume)
        self._lab.memory.setValue("run", [str(self._lab.file), str(job["plan"]), self.out.text()])
        self._lab.memory.sync()
        self._lab.bench.submit(
            partial(capturing.capture, resume=resume, **job), self._done, after=self._ended, title="Capturing"
        )
        self._timer.start()

    def _pause(self, paused: bool) -> None:
        self._lab.bench.order("pause" if paused else "continue")

    def _done(self, summary: Mapping[str, Any]) -> None:
        self._lab.say(next(run_lines(summary)))

    def _ended(self) -> None:
        self._timer.stop()
        self.pause.setChecked(False)
        self._look()

    def _renamed(self) -> None:
        self.course.clear()
        self._lab.desk.forget(browsing.course)
        self._look()
        self._update()

    def _seen(self, course: browsing.Course) -> None:
        self.course.put(course)
        self._lab.recorded.emit(self.run_file)
        self._update()

    def _look(self) -> None:
        if self.run_file.is_file():
            self._lab.desk.call(partial(browsing.course, self.run_file, len(self.course.latest)), self._seen)
