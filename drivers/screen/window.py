"""The child process that owns the scene window. It imports only Qt, and ends when its standard input does.

It lists the monitors as one line of JSON, reads the index of one, covers it and says so. From then on it reads whole
frames of 8-bit RGB, and answers each with a line once the window system has it. A line with `error` is a refusal.
"""

import json
import os
import signal
import sys
import threading
import time
from typing import Any, BinaryIO

from PyQt6.QtCore import QPoint, Qt, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QImage, QPainter, QPaintEvent, QScreen
from PyQt6.QtWidgets import QApplication, QWidget

_APPEAR_SECONDS = 10.0


def _say(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _pixels(screen: QScreen) -> tuple[int, int]:
    size, ratio = screen.geometry().size(), screen.devicePixelRatio()
    return round(size.width() * ratio), round(size.height() * ratio)


class SceneWindow(QWidget):
    received = pyqtSignal(bytes)

    def __init__(self, screen: QScreen) -> None:
        flags = Qt.WindowType.FramelessWindowHint | Qt.WindowType.WindowStaysOnTopHint
        super().__init__(None, flags | Qt.WindowType.WindowDoesNotAcceptFocus)  # Ctrl-C must reach the terminal
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.BlankCursor)
        self.setWindowTitle("optibench scene")
        self._area, self._size, self._ratio = screen.geometry(), _pixels(screen), screen.devicePixelRatio()
        self.frame_bytes = 3 * self._size[0] * self._size[1]
        self._frame = bytes(self.frame_bytes)
        self.received.connect(self.present)
        self.setScreen(screen)
        self.setGeometry(self._area)
        self.showFullScreen()

    def covers_its_monitor(self) -> bool:
        handle, screen = self.windowHandle(), self.screen()
        return bool(
            handle
            and screen
            and handle.isExposed()
            and self.geometry() == screen.geometry() == self._area
            and _pixels(screen) == self._size
        )

    def present(self, frame: bytes) -> None:
        self._frame = frame
        self.raise_()
        self.repaint()
        QApplication.sync()
        if self.covers_its_monitor():
            _say(shown=True)
        else:
            _say(error="the scene window no longer covers its monitor")

    def paintEvent(self, event: QPaintEvent | None) -> None:
        image = QImage(self._frame, *self._size, 3 * self._size[0], QImage.Format.Format_RGB888)
        image.setDevicePixelRatio(self._ratio)
        with QPainter(self) as painter:
            painter.drawImage(QPoint(0, 0), image)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if event:
            event.ignore()


def _listen(stream: BinaryIO, window: SceneWindow) -> None:
    while len(frame := stream.read(window.frame_bytes)) == window.frame_bytes:
        window.received.emit(frame)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the bench closes this window, after it has blanked it
    application = QApplication(["optibench scene"])
    screens = application.screens()
    monitors = [
        {"name": s.name(), "pixels": _pixels(s), "ratio": s.devicePixelRatio(), "depth": s.depth()} for s in screens
    ]
    _say(platform=application.platformName(), monitors=monitors)  # the primary one is first
    if not (chosen := sys.stdin.buffer.readline()):
        return
    window = SceneWindow(screens[int(chosen)])
    deadline = time.monotonic() + _APPEAR_SECONDS
    while not window.covers_its_monitor() and time.monotonic() < deadline:
        application.processEvents()
        time.sleep(0.01)
    window.present(bytes(window.frame_bytes))
    threading.Thread(target=_listen, args=(sys.stdin.buffer, window), daemon=True).start()
    application.exec()


if __name__ == "__main__":
    main()
