"""Choosing a bench."""

from pathlib import Path

from platformdirs import user_documents_path
from PyQt6.QtWidgets import QDialog, QListWidget, QWidget

from optibench.gui import dialogs
from optibench.gui.controls import button, column, row
from optibench.workflows.init import init


class Welcome(QDialog):
    """`file` is the `bench.toml`, once the dialog is accepted."""

    def __init__(self, parent: QWidget, recent: list[Path]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose a bench")
        self.setMinimumWidth(520)
        self.file: Path | None = None
        self._start = recent[0].parent if recent else user_documents_path()
        self.recent = QListWidget()
        self.recent.addItems(map(str, recent))
        self.recent.itemActivated.connect(lambda item: self._take(Path(item.text())))
        self.recent.setCurrentRow(0)
        rehearsal = user_documents_path() / "optibench rehearsal"
        self.simulated = button(
            "Simulated bench", "Rehearse with no hardware", lambda: self._make(rehearsal), main=True
        )
        new = button("New…", "Write a bench, a plan and a lens into a folder, to edit them", self._new)
        other = button("Open…", "Choose a bench.toml", self._open)
        again = button(
            "Open recent", "The one that is chosen above", lambda: self._take(recent[self.recent.currentRow()])
        )
        again.setEnabled(bool(recent))
        note = f"The simulated bench keeps its files in {rehearsal}."
        self.setLayout(column("Recent benches", self.recent, row(self.simulated, None, new, other, again), note))

    def _take(self, file: Path | None) -> None:
        if file:
            self.file = file
            self.accept()

    def _make(self, folder: Path) -> None:
        if not (folder / "bench.toml").exists():
            init(folder)
        self._take(folder / "bench.toml")

    def _new(self) -> None:
        if folder := dialogs.choose_folder(self, "A folder for the new bench", self._start):
            self._take(init(folder)[0])

    def _open(self) -> None:
        self._take(dialogs.choose_file(self, "Open a bench", self._start, dialogs.TOML))
