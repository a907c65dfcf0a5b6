"""A settings file as text."""

from PyQt6.QtGui import QFontDatabase
from PyQt6.QtWidgets import QPlainTextEdit

from optibench.gui import dialogs
from optibench.gui.controls import write
from optibench.workflows.lab.drafts import Draft


class Editor(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self._draft: Draft | None = None
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.textChanged.connect(self._typed)

    def edit(self, draft: Draft | None) -> None:
        self._draft = draft
        write(self, draft.text if draft else "")

    def save(self) -> None:
        if self._draft:
            self._draft.save()
            self.edit(self._draft)

    def settle(self) -> bool:
        """Whether the draft may be left, after asking what becomes of its changes."""
        if not (self._draft and self._draft.changed):
            return True
        answer = dialogs.ask(self, f"{self._draft.file} has changes that are not saved.", "Save", "Discard", "Cancel")
        if answer == "Save":
            self.save()
        return answer != "Cancel"

    def _typed(self) -> None:
        if self._draft:
            self._draft.text = self.toPlainText()
