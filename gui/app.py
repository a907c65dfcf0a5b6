"""Starting the lab window."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_state_path
from PyQt6.QtCore import QSettings, QTimer
from PyQt6.QtWidgets import QApplication

from optibench.core.errors import DeviceError
from optibench.core.files import existing_file
from optibench.gui import theme
from optibench.gui.lab import Lab
from optibench.gui.serving import Line, Telling

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


@contextmanager
def laboratory(memory: Path) -> Iterator[Lab]:
    """While it lasts, errors and warnings of this process go to the window. `memory` is what that remembers."""
    lab, log, before = (
        Lab(QSettings(str(memory), QSettings.Format.IniFormat)),
        logging.getLogger("optibench"),
        sys.excepthook,
    )
    log.addHandler(handler := Telling(lab.tell))
    sys.excepthook = lambda kind, error, trace: lab.tell(Line.of(error))
    try:
        yield lab
    finally:
        lab.close()
        sys.excepthook = before
        log.removeHandler(handler)


def run(bench: Path | None) -> int:
    """Ctrl-C and SIGTERM close the bench and the window, without a question."""
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAYS)):
        raise DeviceError("there is no display for the window", "start it on a desktop, or log in with ssh -X")
    file = bench and existing_file(bench)
    app = QApplication(sys.argv[:1])
    theme.apply(app)
    with laboratory(user_state_path("optibench") / "window.ini") as lab:
        lab.bench.start()
        from optibench.gui.window import Window  # while the worker starts

        window = Window(lab)
        window.show()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, frame: app.exit(128 + number))
        gc.freeze()  # or each full collection walks all that was imported, and the window stalls
        QTimer.singleShot(0, (lambda: lab.open(file)) if file else window.choose_bench)
        return app.exec()
