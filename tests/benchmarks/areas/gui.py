"""The lab window, as a real window under Xvfb."""

import gc
import os
import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import pyqtgraph as pg
from PyQt6.QtCore import QEvent, QObject, Qt, QTimer
from PyQt6.QtWidgets import QApplication

import optibench as ob
from benches import write_drivers
from benchmarks.measure import at_least, at_most
from operating import at_the_window, linger, wait
from optibench.gui.panels import live
from optibench.workflows.init import init
from optibench.workflows.lab.session import Posture
from standins.desktop import Desktop

SIZE = (1000, 750)
SMALL_SENSOR = {"camera_pixels": [1440, 1080], "real_time": True}


def rows(full):
    with tempfile.TemporaryDirectory() as name, closing(Desktop(Path(name), [(1920, 1080)])) as desktop:
        os.environ.update(desktop.environment, QT_FONT_DPI="96")
        _app, folder = QApplication([]), Path(name)
        with at_the_window(folder / "window.ini") as user:
            gc.freeze()  # as `optibench gui` does
            for part in (live_view, long_jobs):
                (own := folder / part.__name__).mkdir()
                yield from part(user, own, full)
            assert not user.errors, user.errors


class Paints(QObject):
    """The times at which a picture began to be painted."""

    def __init__(self, widget):
        super().__init__(widget)
        self.times = []
        widget.viewport().installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            self.times.append(time.perf_counter())
        return False


def cost(paints, processes, seconds=4):
    """Painted frames a second, and the processor's seconds for each."""
    linger(0.5)
    before, count = sum(sum(each.cpu_times()[:2]) for each in processes), len(paints.times)
    linger(seconds)
    count = len(paints.times) - count
    return count / seconds, (sum(sum(each.cpu_times()[:2]) for each in processes) - before) / count


def default_image_view(frames, rate):
    pg.setConfigOption("imageAxisOrder", "col-major")
    view, timer, frames = pg.ImageView(), QTimer(), cycle(frames)
    view.resize(*SIZE)
    view.show()
    paints = Paints(view.ui.graphicsView)
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: view.setImage(next(frames)))
    timer.start(round(1000 / rate))
    found = cost(paints, [psutil.Process()])
    timer.stop()
    view.hide()
    pg.setConfigOption("imageAxisOrder", "row-major")
    return found


def live_view(user, folder, full):
    window, panel = user.window, user.window.live
    with ob.Bench.open(write_drivers(folder, simulation=SMALL_SENSOR)) as bench:
        bench.light(source=True)
        frames = [bench.grab(2e-3).pixels for _ in range(8)]
    paints, dock = Paints(panel.finder.findChild(pg.GraphicsView)), window.docks["Live"]
    dock.setFloating(True)
    dock.resize(*SIZE)

    user.open(folder / "bench.toml")
    wait(lambda: user.lab.desk.idle)
    processes = [psutil.Process(), psutil.Process(user.lab.bench.process.pid)]
    user.click(panel.watch)
    user.frame()
    yield at_least("frames a second at 1440 × 1080, rendered by the simulator", cost(paints, processes)[0], 30)
    yield at_most("slider to new frame, rendered by the simulator, worst of 40, ms", slider_delay(user, paints), 100)

    user.open(write_drivers(folder, simulation=SMALL_SENSOR, camera={"driver": "standins.replay:Replay"}))
    ours, theirs = [], []
    for _ in range(3):
        user.click(panel.watch)
        assert user.frame().spot
        ours.append(cost(paints, processes))
        user.click(panel.watch)
        theirs.append(default_image_view(frames, ours[-1][0]))
    (rate, own), (_, default) = np.median(ours, 0), np.median(theirs, 0)
    print(f"       a frame takes {own * 1e3:.2f} ms in window and worker together; {default * 1e3:.2f} ms in ImageView")
    yield at_least("frames a second at 1440 × 1080, with every readout", rate, 30)
    yield at_most("processor time for a frame, as a share of a default ImageView's", own / default, 0.5)
    user.click(panel.watch)
    yield at_most("slider to new frame, worst of 40, ms", slider_delay(user, paints), 100)

    paints.deleteLater()
    usual, live._FRAME_SECONDS, count, sizes = live._FRAME_SECONDS, 0, [0], []
    panel.shown.connect(lambda seen: count.append(count.pop() + 1))
    for frames_shown in (1000, 21_000):
        wait(lambda frames_shown=frames_shown: count[0] >= frames_shown, 900)
        sizes.append(sum(each.memory_info().rss for each in processes))
    live._FRAME_SECONDS = usual
    yield at_most("memory gained over 20,000 frames, MB", (sizes[1] - sizes[0]) / 1e6, 5)

    window.arrange()
    window.activateWindow()
    panel.automatic.setChecked(False)
    panel.crop.setChecked(True)
    panel.exposure.setValue(10_000)
    linger(1)
    yield at_most("Stop within an exposure of 10 s, until all is safe, ms", stop_delays(user)[1], 200)


def slider_delay(user, paints):
    """Until a frame that was exposed after the mirror settled has been painted."""
    window, events, delays = user.window, [], []
    window.reveal("Mirror")
    user.lab.bench.told.connect(told := lambda news: events.append(news))
    window.live.shown.connect(shown := lambda seen: events.append(time.perf_counter()))
    slider = window.mirror.sliders.controls[2, 2][0]
    for step in range(40):
        linger(0.02 + 0.03 * (step % 7))
        events.clear()
        began = time.perf_counter()
        slider.setValue(10 * (step + 1))

        def arrived():
            moves = [n for n, e in enumerate(events) if isinstance(e, Posture) and e.lens == window.mirror.sliders.lens]
            frames = [event for event in events[moves[0] :] if isinstance(event, float)] if moves else []
            return frames and next((painted for painted in paints.times[-9:] if painted > frames[0]), None)

        delays.append((wait(arrived) - began) * 1e3)
    user.lab.bench.told.disconnect(told)
    window.live.shown.disconnect(shown)
    slider.setValue(0)
    window.reveal("Bench")
    print(f"       median {statistics.median(delays):.0f} ms")
    return max(delays)


def stop_delays(user):
    """Milliseconds from Esc until the window knows that the mirror is parked, and until the job has ended."""
    times, bench = [], user.lab.bench
    bench.told.connect(told := lambda news: isinstance(news, Posture) and times.append((news, time.perf_counter())))
    user.lab.said.connect(said := lambda line: "Stopped" in line.text and times.append((None, time.perf_counter())))
    began = time.perf_counter()
    user.escape()
    wait(lambda: any(news is None for news, _ in times))
    bench.told.disconnect(told)
    user.lab.said.disconnect(said)
    parked = next(moment for news, moment in times if news is None or set(news.volts) == {100})
    return (parked - began) * 1e3, (next(moment for news, moment in times if news is None) - began) * 1e3


@contextmanager
def stalls():
    """The gaps between the ticks of a timer of 2 ms."""
    ticks, gaps, timer = [time.perf_counter()], [], QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start(2)
    yield gaps
    gaps.extend(np.diff(ticks) * 1e3)


def long_jobs(user, folder, full):
    """On the simulator's own clock the worker never waits, so both cores are always busy."""
    window, rng = user.window, np.random.default_rng(0)
    init(folder)
    user.open(folder / "bench.toml")
    window.capture.form.texts["repeats"].textEdited.emit("4")
    for name, start in (("calibration", window.calibrate.start), ("capture", window.capture.start)):
        began = time.perf_counter()
        with stalls() as gaps:
            user.do(start)
        lasts, delays = time.perf_counter() - began, []
        yield at_most(f"longest stall of the event loop in a {name}, ms", max(gaps), 100)
        count = 20 if full else 10
        for share in (np.arange(count) + rng.uniform(size=count)) / count:
            user.click(start)
            linger(0.9 * share * lasts)
            delays.append(stop_delays(user))
        parked, ended = np.transpose(delays)
        print(
            f"       median {np.median(parked):.0f} ms; the job ended in {np.median(ended):.0f} to {max(ended):.0f} ms"
        )
        yield at_most(f"Stop in a {name}, until the mirror is parked, worst of {count}, ms", max(parked), 200)
