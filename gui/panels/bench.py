"""Describing the bench, and what the doctor finds on it."""

from pathlib import Path

from PyQt6.QtWidgets import QWidget

from optibench.gui.controls import button, column, enable, page, row
from optibench.gui.lab import Lab
from optibench.gui.panels.editor import Editor
from optibench.gui.wording import paragraph
from optibench.workflows.doctor import Diagnosis
from optibench.workflows.lab.drafts import Draft
from optibench.workflows.words import device_lines, finding_lines, optics_lines


class BenchPanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self.editor, self.report = lab, Editor(), page("What the doctor finds appears here.")
        tip = "Save the settings, look for faults, and open the devices again"
        self.connect = button("Save and connect", tip, self._connect, "Ctrl+Return", main=True)
        self.setLayout(column(row("Settings", None, self.connect), (self.editor, 3), "Diagnosis", (self.report, 2)))
        lab.opened.connect(self._open)
        lab.diagnosed.connect(self._tell)
        lab.changed.connect(lambda: enable(lab.file and not lab.bench.doing, self.connect))

    def _open(self, file: Path) -> None:
        self.report.clear()
        self.editor.edit(None)
        self.editor.edit(Draft.open(file))

    def _connect(self) -> None:
        self.editor.save()
        if self._lab.file:
            self._lab.open(self._lab.file)

    def _tell(self, diagnosis: Diagnosis) -> None:
        found = diagnosis.summary()
        parts = [*["No fault."] * diagnosis.ok, *finding_lines(found), *optics_lines(found), *device_lines(found)]
        self.report.setPlainText(paragraph(parts))
