"""What goes wrong at the window."""

import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QLabel, QScrollArea

import optibench as ob
from benches import write_drivers
from operating import at_the_window, linger, wait
from optibench.core.storage.run import Run
from optibench.core.types import Roi
from optibench.experiments.datasets import EXAMPLE_PHOTOS
from standins import mishaps

SMALL = {"camera_pixels": [640, 512]}


def test_an_unplugged_device_shows_its_cause_until_it_is_back(user, inside, tmp_path):
    window = user.window
    user.open(write_drivers(tmp_path, simulation=SMALL))
    for kind in ("camera", "mirror"):
        window.mirror.sliders.controls[2, 0][0].setValue(500 + len(window.log.toPlainText()))
        user.click(window.live.watch)
        user.frame()
        inside(mishaps.unplug, kind=kind)
        wait(lambda: user.lab.broken)
        assert f"{kind} was unplugged" in window.trouble.text.text()
        assert "unplugged" in window.devices.rows[kind].text(1)
        assert (window.live.watch.isChecked(), window.calibrate.start.isEnabled()) == (False, False)
        assert ("could not be parked" in user.errors[0].text) == (kind == "mirror")
        user.errors.clear()
        user.do(window.trouble.reconnect)
        assert f"no {kind} is connected" in window.trouble.text.text().lower()
        user.errors.clear()
        inside(mishaps.plug, kind=kind)
        user.do(window.trouble.reconnect)
        assert (window.trouble.isVisible(), inside(mishaps.is_safe)) == (False, True)

    user.lab.bench.submit(mishaps.crash)
    assert "ZeroDivisionError" in wait(lambda: user.errors and user.errors.pop()).details
    user.click(window.live.watch)
    assert user.frame().spot


def test_a_bench_in_use_and_a_worker_that_dies(user, tmp_path, library):
    file = write_drivers(tmp_path, mirror=library.table(), simulation=SMALL)
    with ob.Bench.open(file):
        user.open(file)
        assert "in use by" in user.error()
    user.do(user.window.trouble.reconnect)
    user.window.mirror.sliders.controls[2, 0][0].setValue(1000)
    wait(lambda: set(library.outputs()[-1]) != {100})
    user.lab.bench.process.kill()
    assert "ended by itself" in user.error()
    wait(lambda: user.lab.ready)
    assert set(library.outputs()[-1]) == {100}


def test_the_operator_is_asked_in_a_dialog_and_stop_ends_any_wait(user, inside, tmp_path, qtbot):
    window, live = user.window, user.window.live
    user.open(write_drivers(tmp_path, source={"driver": "operator"}, simulation=SMALL | {"real_time": True}))
    user.click(live.watch)
    assert wait(lambda: window.errand).text.text() == "Uncover the source."
    qtbot.keyClick(window.errand, Qt.Key.Key_Escape)
    wait(lambda: "The mirror is parked" in window.log.toPlainText())
    assert (window.errand, live.watch.isChecked()) == (None, False)

    user.click(live.watch)
    first = wait(lambda: window.errand)
    user.click(window.calibrate.alone["sensor"])
    wait(lambda: window.errand is not first and window.errand).close()
    user.await_jobs()

    user.click(live.watch)
    wait(lambda: window.errand).go_on.click()
    assert user.frame().spot
    window.mirror.sliders.controls[2, 0][0].setValue(1000)
    live.automatic.setChecked(False)
    live.exposure.setValue(10_000)
    linger(0.5)
    frames = []
    live.shown.connect(frames.append)
    user.click(window.top.stop)
    wait(lambda: window.log.toPlainText().count("The mirror is parked") == 2)
    assert (set(window.mirror.map.volts), [seen for seen in frames if seen.exposure > 1]) == ({100}, [])


def test_nothing_is_shown_that_no_longer_holds(user, inside, tmp_path):
    window, live = user.window, user.window.live
    user.open(write_drivers(tmp_path, simulation=SMALL | {"real_time": True}))
    user.click(live.watch)
    user.frame()
    live.stage.position.setValue(24)
    linger(0.5)
    user.click(window.top.stop)
    wait(lambda: "The mirror is parked" in window.log.toPlainText())
    assert (live.stage.position.value(), "not live" in live.readouts.figures.text()) == (12.5, True)

    live.roi = Roi(0, 0, 4000, 4000)
    user.click(live.snapshot)
    assert ("not within" in user.error(), inside(mishaps.is_safe)) == (True, True)

    (tmp_path / "other.toml").write_text("[optics]")
    user.open(tmp_path / "other.toml")
    assert "is missing" in user.error()
    assert (live.finder.drawing.isVisible(), live.readouts.sharpness.text()) == (False, "–")
    assert (window.calibrate.verdict.text(), window.mirror.map.volts, window.devices.rows) == ("", None, {})


def test_stop_parks_the_mirror_whatever_the_job_is_in(user, tmp_path):
    window, bench, news = user.window, user.lab.bench, []
    user.open(write_drivers(tmp_path, simulation=SMALL))
    bench.told.connect(news.append)
    for job in (mishaps.wait_in_a_finaliser, mishaps.wait_in_a_library):
        news.clear()
        window.mirror.sliders.controls[2, 0][0].triggerAction(QAbstractSlider.SliderAction.SliderPageStepAdd)
        bench.submit(job, title="Waiting")
        wait(lambda: "waiting" in news)
        assert set(window.mirror.map.volts) != {100}
        user.click(window.top.stop)
        wait(lambda: set(window.mirror.map.volts) == {100})
        assert bench.doing or job is mishaps.wait_in_a_finaliser
        user.await_jobs(60)


def test_closing_during_a_run_asks_and_loses_nothing(user, inside, in_dialog, calibrated, tmp_path):
    window, panel = user.window, user.window.capture
    ob.Lens({(2, 0): 0.4e-6}).save(tmp_path / "lens.json")
    plan = f"bench = 'bench/bench.toml'\nlenses = 'lens.json'\nscenes = '{EXAMPLE_PHOTOS}'\nscene_size = 48"
    (tmp_path / "night.toml").write_text(plan)
    user.open(calibrated)
    panel.open(tmp_path / "night.toml")
    window.mirror.put(ob.Lens({(3, 1): 0.1234567e-6}, "<i>kept</i>"))
    window.docks["Log"].close()
    inside(mishaps.slow_down, seconds=0.4)
    user.click(panel.start)
    panel.pause.click()
    wait(lambda: panel.course.shown and panel.course.shown.events[-1].kind == "paused")
    user.click(panel.pause)
    wait(lambda: "Capturing through" in window.top.activities[0].format())
    user.click(panel.pause)
    in_dialog("Keep working")
    assert (window.close(), user.lab.bench.doing) == (False, "Capturing")
    window.bench.editor.appendPlainText("# a note")
    calibrated.write_text(calibrated.read_text(encoding="utf-8") + "# another's", encoding="utf-8")
    in_dialog("Stop, and close the window", "Save", "Cancel")
    assert (window.close(), "was not saved" in user.error()) == (False, True)
    in_dialog("Stop, and close the window", "Save", "Keep mine")
    assert window.close()
    assert calibrated.read_text(encoding="utf-8").endswith("# a note")
    with Run.open(tmp_path / "run.h5") as run:
        assert (run.summary()["state"], 0 < run.summary()["captures"] < 5) == ("cancelled", True)

    with at_the_window(tmp_path / "window.ini") as morning:
        window = morning.window
        assert (window.docks["Log"].isVisible(), window.docks["Devices"].isVisible()) == (False, True)
        assert window.mirror.sliders.lens.terms[3, 1] == pytest.approx(0.1234567e-6)
        morning.open(morning.lab.recent[0])
        morning.do(window.capture.resume)
        assert not morning.errors
    with Run.open(tmp_path / "run.h5") as run:
        assert run.summary()["complete"]


def test_every_control_has_a_tip_and_the_window_fits_a_small_screen(user):
    window = user.window
    controls = window.findChildren((QAbstractButton, QAbstractSpinBox, QComboBox, QAbstractSlider))
    ours = [each for each in controls if type(each).__name__ not in ("QScrollBar", "QToolButton", "QAbstractButton")]
    assert (len(ours) > 100, [each for each in ours if not each.toolTip()]) == (True, [])
    assert {label.textFormat() for label in window.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    for name, dock in window.docks.items():
        window.reveal(name)
        linger(0.05)
        assert isinstance(area := dock.widget(), QScrollArea)
        assert (name, area.horizontalScrollBar().maximum(), area.verticalScrollBar().maximum()) == (name, 0, 0)
    assert (window.width(), window.height()) == (1366, 768)


def test_bad_files_get_a_message(user, tmp_path):
    window = user.window
    (tmp_path / "bench.toml").write_text("[optics\n")
    (tmp_path / "run.h5").write_text("words")
    user.open(tmp_path / "bench.toml")
    assert "TOML is broken" in user.error()
    assert window.bench.editor.toPlainText() == "[optics\n"
    window.capture.open(tmp_path / "bench.toml")
    assert ("TOML is broken" in window.capture.fault.text(), window.capture.tabs.currentIndex()) == (True, 1)
    window.reveal("Results")
    window.results.open(tmp_path / "run.h5")
    assert "no HDF5 file" in user.error()
    linger(0.5)
    user.errors.clear()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "terminated"])
def test_however_the_command_ends_the_mirror_is_parked(number, tmp_path, library, desktop):
    file = write_drivers(tmp_path, mirror=library.table(), simulation=SMALL)
    with subprocess.Popen([sys.executable, "-m", "optibench", "gui", file]) as window:
        try:
            end = time.monotonic() + 120
            while sum(call.startswith("TLDFM_get_temperatures") for call in library.calls()) < 5:  # it is at work
                assert (window.poll(), time.monotonic() < end) == (None, True)
                time.sleep(0.1)
            assert desktop.pixels(1)[100:500, 100:700].mean() < 80
            workers, writes = psutil.Process(window.pid).children(), len(library.calls())
        finally:
            window.send_signal(number)
    wait_for = partial(psutil.wait_procs, timeout=60)
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in wait_for(workers)[1])
    assert window.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert [call.split()[0] for call in library.calls()[writes:] if "set_segment" in call or "close" in call][:1] == [
        "TLDFM_set_segment_voltages"
    ]
    assert set(library.outputs()[-1]) == {100}


def test_without_a_display_the_command_says_so(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    status, _, error = cli("gui")
    assert (status, "no display" in error) == (1, True)
