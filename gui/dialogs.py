"""Questions to the user."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFileDialog, QFormLayout, QMessageBox, QWidget

from optibench.core.errors import InputError, MissingConventionError, OpenKeyError
from optibench.core.lens import Lens
from optibench.core.operator import Request
from optibench.gui.controls import button, column, label, row

LENSES = "Lenses (*.json *.csv *.txt *.tsv *.dat *.npy *.npz *.mat *.pt *.pth *.ckpt *.tar);;All files (*)"
TOML, RUNS = "TOML (*.toml)", "Runs (*.h5);;All files (*)"
_Options = Mapping[str, str] | str
"""What a question offers, each with its value; or an example of what to type."""
_QUESTIONS: dict[str, tuple[str, _Options]] = {
    "order": ("Order of the terms", {"Noll": "noll", "ANSI (OSA)": "ansi", "Fringe (Arizona)": "fringe"}),
    "first": ("Index of the first value", "piston is 1, or 0 in ANSI order"),
    "norm": ("A coefficient of 1 is a mode", {"with an RMS of 1": "rms", "that reaches 1 at the rim": "peak"}),
    "unit": ("Unit", {"µm": "um", "nm": "nm", "mm": "mm", "m": "m", "waves": "waves", "radians": "rad"}),
    "quantity": (
        "The values are",
        {"the wavefront": "wavefront", "a mirror's surface (× 2)": "surface", "glass (× (n − 1))": "glass"},
    ),
    "wavelength": ("Wavelength", "as in 633nm"),
    "index": ("Refractive index", "as in 1.493"),
}


def choose_file(parent: QWidget, title: str, start: Path, kinds: str) -> Path | None:
    name = QFileDialog.getOpenFileName(parent, title, str(start), kinds)[0]
    return Path(name) if name else None


def choose_folder(parent: QWidget, title: str, start: Path) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(start))
    return Path(name) if name else None


def choose_target(parent: QWidget, title: str, start: Path, kinds: str) -> Path | None:
    """It asks before a file is replaced."""
    dialog = QFileDialog(parent, title, str(start), kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(start.suffix)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def ask(parent: QWidget, text: str, *answers: str) -> str:
    """The last answer is the harmless one, which Enter and Esc give."""
    box = QMessageBox(QMessageBox.Icon.Warning, "optibench", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {box.addButton(answer, QMessageBox.ButtonRole.ActionRole): answer for answer in answers}
    box.setDefaultButton([*buttons][-1])
    box.setEscapeButton([*buttons][-1])
    box.exec()
    return next((answer for each, answer in buttons.items() if each is box.clickedButton()), answers[-1])


class Questions(QDialog):
    """No answer is chosen beforehand, and all are needed."""

    def __init__(self, parent: QWidget, text: str, questions: Mapping[str, tuple[str, _Options]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("optibench")
        self.text = label(text, wrap=True)
        self.fields = {name: QComboBox() for name in questions}
        kinds, form = QDialogButtonBox.StandardButton, QFormLayout()
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._ok = buttons.buttons()[0]
        for field, (title, options) in zip(self.fields.values(), questions.values(), strict=True):
            field.setEditable(isinstance(options, str))
            field.setMinimumContentsLength(24)
            if line := field.lineEdit():
                line.setPlaceholderText(str(options))
            for shown, value in {}.items() if isinstance(options, str) else options.items():
                field.addItem(shown, value)
            field.setCurrentIndex(-1)
            field.currentTextChanged.connect(self._update)
            form.addRow(title, field)
        self.setLayout(column(self.text, form, buttons))
        self._update()

    @property
    def answers(self) -> dict[str, str]:
        return {name: field.currentData() or field.currentText().strip() for name, field in self.fields.items()}

    def _update(self) -> None:
        self._ok.setEnabled(all(self.answers.values()))


def read_lens(parent: QWidget, file: Path) -> tuple[Lens, dict[str, Any]] | None:
    """A lens, and the conventions that the user had to state for it."""
    stated: dict[str, Any] = {}
    dialog, text = None, f"{file.name} does not state these. A wrong guess makes another lens; its maker knows."
    while True:
        try:
            return Lens.load(file, **stated), stated
        except MissingConventionError as error:
            dialog = Questions(parent, text, {name: _QUESTIONS[name] for name in error.missing})
        except OpenKeyError as error:
            keys = dict(zip(error.keys, error.keys, strict=True))
            dialog = Questions(parent, text, {"key": ("The coefficients are in", keys)})
        except InputError as error:  # an answer may be the cause, so the last ones can be corrected
            if dialog is None:
                raise
            dialog.text.setText(str(error))
        if not dialog.exec():
            return None
        stated |= dialog.answers


def pick(parent: QWidget, text: str, title: str, options: Sequence[str] | str) -> str | None:
    """One of some words; or any text, if an example is given."""
    offered = options if isinstance(options, str) else dict(zip(options, options, strict=True))
    dialog = Questions(parent, text, {"": (title, offered)})
    return dialog.answers[""] if dialog.exec() else None


class Errand(QDialog):
    """A request to the operator. It blocks nothing, so Stop stays in reach; closing it is Stop too."""

    def __init__(self, parent: QWidget, request: Request, done: Callable[[], None], stop: Callable[[], None]) -> None:
        super().__init__(parent)
        self.setWindowTitle("The bench needs you")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.text = label(f"{request.text}.", wrap=True)
        self.text.setStyleSheet("font-size: 20pt")
        self.text.setMinimumWidth(460)
        self.go_on = button("Done", "Go on", self.accept, main=True)
        self.go_on.setDefault(True)
        self.setLayout(column(self.text, row(None, button("Stop", "End the job", self.reject), self.go_on)))
        self.accepted.connect(done)
        self.rejected.connect(stop)

    def withdraw(self) -> None:
        self.blockSignals(True)
        self.close()
        self.deleteLater()
