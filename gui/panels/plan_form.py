"""A plan's keys as a form. It edits the plan's text, so that nothing else in the file changes."""

from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QFormLayout, QLineEdit, QListWidget, QWidget

from optibench.experiments.datasets.sources import FORMATS
from optibench.gui import dialogs
from optibench.gui.controls import button, check, column, described, label, row
from optibench.workflows.lab.drafts import PlanDraft, as_typed, from_typed, lens_entry

_TEXTS = {
    "first_scenes": ("Scenes, at most", "all", "Only so many photos, in the order of their names"),
    "scene_size": ("Scene size", "256", "Pixels on a photo's longer side, at most"),
    "sensor_pixels_per_scene_pixel": ("Scale", "the lens's", "Sensor pixels per scene pixel. Privacy depends on it."),
    "exposures": ("Exposures", "auto", "Each is a condition of its own, as in: auto, 25%, 10ms"),
    "stage_positions": ("Behind the focus", "0mm", "Each is a condition of its own, as in: 0mm, 0.5mm"),
    "repeats": ("Repeats", "1", "Captures of each scene under each condition"),
    "psfs.field": ("PSFs across the field", "1", "At so many points each way"),
    "watch.every": ("Reference every", "300s", "Time between checks of the drift, as in: 5min"),
}
"""Each key's name, what holds if it is left empty, and its tip."""
_SWITCHES = {
    "flat": ("Also with a flat mirror", "Capture each scene without a lens too"),
    "psfs.colours": ("A PSF in each colour", "From a dot on the screen, in red, green and blue"),
    "calibrate_if_missing": ("Calibrate first if needed", "Only a bench that has no calibration yet"),
}


class PlanForm(QWidget):
    edited = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._draft: PlanDraft
        self.lists = {"lenses": QListWidget(), "scenes": QListWidget()}
        self.texts = {key: described(QLineEdit(), tip) for key, (_, _, tip) in _TEXTS.items()}
        self.switches = {key: check(*words) for key, words in _SWITCHES.items()}
        form = QFormLayout()
        form.setVerticalSpacing(3)
        for key, field in self.texts.items():
            field.setPlaceholderText(_TEXTS[key][1])
            field.textEdited.connect(partial(self._typed, key))
            field.editingFinished.connect(partial(self._show, key))
            form.addRow(label(_TEXTS[key][0], _TEXTS[key][2]), field)
        for key, switch in self.switches.items():
            switch.clicked.connect(partial(self._set, key))
            form.addRow(switch)
        self.add_lens = button("Add…", "A lens file", self._add_lens)
        self.add_photos = button("Photos…", "A folder of photos, with its subfolders", self._add_photos)
        self.add_labelled = button("Data set…", "Photos with labels, such as COCO or LFW", self._add_labelled)
        self.add_physical = button("In the room…", "A scene that you will be asked to set up", self._add_physical)
        self.removers = {key: button("Remove", "The chosen one", partial(self._remove, key)) for key in self.lists}
        for each in self.lists.values():
            each.setMinimumHeight(40)
            each.setSizePolicy(each.sizePolicy().Policy.Ignored, each.sizePolicy().Policy.Ignored)
        self.setLayout(
            column(
                row("Lenses", None, self.add_lens, self.removers["lenses"]),
                (self.lists["lenses"], 1),
                row("Scenes", None, self.removers["scenes"]),
                (self.lists["scenes"], 1),
                row(self.add_photos, self.add_labelled, self.add_physical),
                form,
            )
        )

    def edit(self, draft: PlanDraft) -> None:
        self._draft = draft
        for key, shown in self.lists.items():
            shown.clear()
            shown.addItems(as_typed(entry) for entry in draft.entries(key))
        for key in self.texts:
            self._show(key)
        for key, switch in self.switches.items():
            switch.setChecked(draft.get(key) is True)

    def _show(self, key: str) -> None:
        """As it was understood."""
        if self._draft.readable:
            self.texts[key].setText(as_typed(self._draft.get(key)))

    def _typed(self, key: str, text: str) -> None:
        self._set(key, from_typed(text))

    def _set(self, key: str, value: Any) -> None:
        self._draft.set(key, value)
        self.edited.emit()

    def _add(self, key: str, entry: Path | dict[str, Any]) -> None:
        self._draft.add(key, entry)
        self.edit(self._draft)
        self.edited.emit()

    def _remove(self, key: str) -> None:
        if (index := self.lists[key].currentRow()) >= 0:
            self._draft.remove(key, index)
            self.edit(self._draft)
            self.edited.emit()

    def _add_lens(self) -> None:
        file = dialogs.choose_file(self, "Add a lens", self._draft.file.parent, dialogs.LENSES)
        if file and (read := dialogs.read_lens(self, file)):
            self._add("lenses", lens_entry(file, read[1]))

    def _add_photos(self) -> None:
        if folder := dialogs.choose_folder(self, "A folder of photos", self._draft.file.parent):
            self._add("scenes", folder)

    def _add_labelled(self) -> None:
        kind = dialogs.pick(self, "Next come its folder of photos and its labels.", "Format", list(FORMATS)[1:])
        folder = kind and dialogs.choose_folder(self, "Its folder of photos", self._draft.file.parent)
        if folder and (labels := dialogs.choose_file(self, "The file that lists and labels them", folder.parent, "")):
            self._add("scenes", {"format": kind, "photos": folder, "labels": labels})

    def _add_physical(self) -> None:
        if text := dialogs.pick(self, "The run will ask you to set it up.", "Scene", "as in: a mug on a book"):
            self._add("scenes", {"physical": text})
