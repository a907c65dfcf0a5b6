"""A settings file as text."""

from PyQt6.QtGui import QFontDatabase
from PyQt6.QtWidgets import QPlainTextEdit

from optibench.core.errors import InputError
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
        """What another program has written meanwhile is taken over, unless both have changed it."""
        if not (draft := self._draft):
            return
        if draft.outdated:
            text, keep = f"Another program has changed {draft.file} too.", "Keep mine"
            answer = dialogs.ask(self, text, keep, "Take the file's", "Cancel") if draft.changed else ""
            if answer == "Cancel":
                raise InputError(f"{draft.file} was not saved")
            if answer != keep:
                draft.revert()
        if draft.changed or not draft.file.exists():
            draft.save()
        self.edit(draft)

    def settle(self) -> bool:
        """Whether the draft may be left, after asking what becomes of its changes."""
        if not (self._draft and self._draft.changed):
            return True
        answer = dialogs.ask(self, f"{self._draft.file} has changes that are not saved.", "Save", "Discard", "Cancel")
        if answer == "Discard":
            self._draft.revert()
            self.edit(self._draft)
        elif answer == "Save":
            self.save()
        return answer != "Cancel"

    def _typed(self) -> None:
        if self._draft:
            self._draft.text = self.toPlainText()
