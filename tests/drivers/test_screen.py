"""The scene window, on a real X server whose pixels the tests read."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import optibench as ob
from benches import connected, write_drivers
from optibench.core.errors import DeviceError
from optibench.drivers.screen import child

WINDOW = {"driver": "window"}


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)


def becomes_bare(desktop):
    deadline = time.monotonic() + 10
    while desktop.pixels().min() < 255 and time.monotonic() < deadline:
        time.sleep(0.05)
    return desktop.pixels().min() == 255


@pytest.mark.parametrize(
    "scaling", [{}, {"QT_SCALE_FACTOR": "1.5", "QT_SCREEN_SCALE_FACTORS": "2;2"}, {"QT_FONT_DPI": "168"}]
)
def test_each_frame_is_on_the_second_monitor_pixel_for_pixel_on_return(desktop, tmp_path, monkeypatch, scaling):
    for name, value in scaling.items():
        monkeypatch.setenv(name, value)
    with connected("screen", WINDOW, tmp_path) as screen:
        assert screen.shape == (1080, 1920)
        assert not desktop.pixels().any()
        for seed in range(8):
            picture = noise(screen.shape, seed)[:, ::-1]
            screen.show(picture)
            assert np.array_equal(desktop.pixels(), picture)
        assert desktop.pixels(1).min() == 255
    assert becomes_bare(desktop)


def test_choosing_a_monitor(desktop, tmp_path):
    with connected("screen", WINDOW | {"monitor": 1}, tmp_path) as screen:
        screen.show(noise((600, 800)))
        assert np.array_equal(desktop.pixels(1), noise((600, 800)))
    for monitor, message in ((3, r"no monitor '3': 1 = screen \(800 × 600\), 2 ="), ("screen", "several monitors")):
        with pytest.raises(DeviceError, match=message), connected("screen", WINDOW | {"monitor": monitor}, tmp_path):
            pass


def test_the_only_monitor_is_covered_only_if_named_and_any_width_is_exact(tmp_path, plug, monkeypatch):
    from standins.desktop import Desktop

    desktop = plug(Desktop(tmp_path, [(1366, 767)]))
    for name, value in desktop.environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(DeviceError, match="would cover the only monitor"), connected("screen", WINDOW, tmp_path):
        pass
    with connected("screen", WINDOW | {"monitor": 1}, tmp_path) as screen:
        screen.show(noise((767, 1366)))
        assert np.array_equal(desktop.pixels(1), noise((767, 1366)))


@pytest.mark.parametrize(("platform", "message"), [("offscreen", "on no monitor"), ("xcb", "process has ended")])
def test_no_desktop_is_an_error(tmp_path, monkeypatch, platform, message):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("QT_QPA_PLATFORM", platform)
    with pytest.raises(DeviceError, match=message), connected("screen", WINDOW, tmp_path):
        pass


def test_it_serves_a_worker_thread_and_loads_no_qt_into_its_program(desktop, tmp_path):
    def work():
        with ob.Bench.open(write_drivers(tmp_path, screen=WINDOW)) as bench:
            bench.show(noise(bench.screen.shape))
            return desktop.pixels()

    with ThreadPoolExecutor() as pool:
        assert np.array_equal(pool.submit(work).result(), noise((1080, 1920)))
    script = "import sys, optibench.drivers.screen.driver; assert 'PyQt6' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_window_that_hangs_or_dies_is_noticed_and_can_be_reopened(desktop, tmp_path, monkeypatch):
    with ob.Bench.open(write_drivers(tmp_path, screen=WINDOW)) as bench:
        process, picture = bench.screen._child._process, noise(bench.screen.shape)
        process.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match="does not answer"):  # noqa: PT012
            patch.setattr(child, "_ANSWER_SECONDS", 0.3)
            bench.show(picture[::-1])
        process.send_signal(signal.SIGCONT)
        bench.show(picture)  # not acknowledged by the late answer to the last one
        assert np.array_equal(desktop.pixels(), picture)
        process.kill()
        with pytest.raises(DeviceError, match="has ended"):
            bench.show(picture)
        bench.reconnect("screen")
        bench.show(picture)
        assert np.array_equal(desktop.pixels(), picture)


def test_the_window_goes_when_its_program_is_killed(desktop, tmp_path):
    script = "import os, sys, optibench as ob; bench = ob.Bench.open(sys.argv[1]); os._exit(7)"
    assert subprocess.run([sys.executable, "-c", script, write_drivers(tmp_path, screen=WINDOW)]).returncode == 7
    assert becomes_bare(desktop)


def test_it_is_a_point_source_too(desktop, tmp_path):
    source = {"driver": "screen", "wavelength": "540nm", "bandwidth": "60nm"}
    with ob.Bench.open(write_drivers(tmp_path, screen=WINDOW, source=source, flipper=None)) as bench:
        bench.light(source=True)
        assert np.argwhere(desktop.pixels()).tolist() == [[540, 960, 1]]
        bench.light(source=False)
        assert not desktop.pixels().any()
