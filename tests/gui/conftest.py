from functools import partial

import pytest
from PyQt6.QtCore import QMetaObject, QTimer
from PyQt6.QtWidgets import QApplication, QFileDialog, QMessageBox

from operating import at_the_window, wait
from optibench.gui import dialogs


@pytest.fixture(scope="session")
def qapp_args():
    return ["optibench", "-platform", "offscreen"]


@pytest.fixture
def user(qtbot, tmp_path):
    """At a window of its own. Any error that the window shows and the test does not take fails the test."""
    with at_the_window(tmp_path / "window.ini") as seated:
        yield seated
        assert not seated.errors


@pytest.fixture
def inside(user):
    """Runs one of `standins.mishaps` in the bench's worker, and returns its result."""

    def run(job, **keys):
        results = []
        user.lab.bench.submit(partial(job, **keys), results.append)
        return wait(lambda: results)[0]

    return run


@pytest.fixture
def in_dialog():
    """Takes what to do in each of the next modal dialogs: a function of it, a button's text, or a path to choose."""
    steps, timer, faults = [], QTimer(), []

    def look():
        if steps and (dialog := QApplication.activeModalWidget()):
            step = steps.pop(0)
            try:
                if isinstance(dialog, QMessageBox):
                    next(button for button in dialog.buttons() if button.text() == step).click()
                elif isinstance(dialog, QFileDialog):
                    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
                    dialog.focusWidget().setText(str(step))
                    QMetaObject.invokeMethod(dialog, "accept")
                elif isinstance(dialog, dialogs.Questions) and isinstance(step, dict):
                    assert dialog.answers == dict.fromkeys(step, "")
                    for name, text in step.items():
                        dialog.fields[name].setCurrentText(text)
                    dialog.accept()
                else:
                    step(dialog)
            except Exception as fault:
                faults.append(fault)
                dialog.close()

    timer.timeout.connect(look)
    timer.start(30)
    yield lambda *more: steps.extend(more)
    timer.stop()
    assert (faults, steps) == ([], [])
