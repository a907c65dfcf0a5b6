"""Make the manual's pictures of the lab window: `python tests/screenshots.py [FOLDER]`.

It works through a week on the simulated bench, in a real window under Xvfb, and saves each panel at 1366 × 768.
Given a folder, it writes there instead of into the manual, and at 1920 × 1080 too.
"""

import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image
from PyQt6.QtWidgets import QApplication

from benches import ROOT
from operating import at_the_window, linger, wait
from optibench.workflows.init import init
from standins.desktop import Desktop


def week(user, folder):
    """Yields a panel's name whenever that is worth a picture."""
    window = user.window
    user.open(folder / "bench.toml")
    user.click(window.live.watch)
    user.frame(lambda seen: seen.spot and 0.5 < seen.level < 1)
    user.click(window.live.crop)
    yield "Bench"
    user.do(window.calibrate.alone["twin"])
    user.do(window.calibrate.start)
    yield "Calibrate"
    window.mirror.open(folder / "lens.json")
    user.do(window.mirror.load)
    user.click(window.live.watch)
    user.frame(lambda seen: seen.spot and 0.5 < seen.level < 1)
    yield "Mirror"
    window.capture.form.texts["watch.every"].textEdited.emit("0.3s")
    user.do(window.capture.start)
    wait(lambda: window.capture.course.shown and window.capture.course.shown.summary["complete"])
    yield "Capture"
    user.do(window.results.evaluate)
    wait(lambda: window.results.overview.findings and window.results.reconstruction.image.image is not None)
    yield "Results"


def main():
    out, sizes = (
        (Path(sys.argv[1]), [(1366, 768), (1920, 1080)]) if sys.argv[1:] else (ROOT / "docs" / "window", [(1366, 768)])
    )
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name, closing(Desktop(Path(name), [(1920, 1080)])) as desktop:
        os.environ.update(desktop.environment, QT_FONT_DPI="96")
        _app, folder = QApplication([]), Path(name) / "lab"
        init(folder)
        with at_the_window(folder / "window.ini") as user:
            for panel in week(user, folder):
                for width, height in sizes:
                    user.window.setGeometry(0, 0, width, height)
                    linger(0.3)
                    user.window.arrange()
                    user.window.reveal(panel)
                    linger(1.5)
                    picture = Image.fromarray(desktop.pixels(1)[:height, :width])
                    picture.save(out / f"{panel.lower()}{f'-{width}' * (len(sizes) > 1)}.png", optimize=True)
                assert not user.errors, user.errors


if __name__ == "__main__":
    main()
