"""Working the lab window as a user does, for its tests, its screenshots and its benchmark."""

import logging
import time
from contextlib import contextmanager

from PyQt6 import sip
from PyQt6.QtCore import QEventLoop, Qt, QTimer
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from optibench.gui import theme
from optibench.gui.app import laboratory
from optibench.gui.window import Window


def wait(condition, seconds=120):
    """Run the event loop until a condition holds, and return its value."""
    loop, timer, end = QEventLoop(), QTimer(), time.monotonic() + seconds
    timer.timeout.connect(loop.quit)
    timer.start(20)
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        loop.exec()
    return value


def linger(seconds):
    end = time.monotonic() + seconds
    wait(lambda: time.monotonic() > end, seconds + 60)


class User:
    """`errors` are those that the window has shown, and that nobody has taken yet."""

    def __init__(self, window):
        self.window, self.lab, self.errors = window, window.lab, []
        self.lab.said.connect(lambda line: line.level >= logging.ERROR and self.errors.append(line))

    def open(self, bench):
        self.lab.open(bench)
        self.await_jobs()

    def click(self, button):
        """Only what is in view and enabled can be clicked."""
        for name, dock in self.window.docks.items():
            if dock.isAncestorOf(button):
                self.window.reveal(name)
        wait(lambda: button.isEnabled() and button.isVisible(), 60)
        QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=button.rect().center())

    def type(self, field, text):
        field.selectAll()
        QTest.keyClicks(field, text)

    def escape(self):
        self.window.activateWindow()
        wait(self.window.isActiveWindow)
        QTest.keyClick(self.window, Qt.Key.Key_Escape)

    def do(self, button):
        self.click(button)
        self.await_jobs()

    def await_jobs(self, seconds=500):
        wait(lambda: not any(worker.doing for worker in self.lab.workers), seconds)

    def frame(self, condition=lambda seen: True):
        """The next one of the live view that meets a condition."""
        frames, live = [], self.window.live
        live.shown.connect(frames.append)
        try:
            return wait(lambda: next(filter(condition, frames[1:]), None), 60)
        finally:
            live.shown.disconnect(frames.append)

    def error(self):
        """The text of the next one."""
        line = wait(lambda: self.errors and self.errors.pop(0), 60)
        assert not line.details, line.details
        return line.text


@contextmanager
def at_the_window(memory, size=(1366, 768)):
    """There must be a `QApplication`."""
    theme.apply(QApplication.instance())
    with laboratory(memory) as lab:
        window = Window(lab)
        window.resize(*size)
        window.show()
        window.activateWindow()
        yield User(window)
    sip.delete(window)  # the garbage collector would take its Python parts away first
