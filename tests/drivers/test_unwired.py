"""Benches that lack a device."""

import io

import numpy as np
import pytest

import optibench as ob
from benches import write_drivers
from optibench.calibration.blobs import blobs
from optibench.core import geometry
from optibench.core.errors import DeviceError, InputError
from optibench.core.types import Roi

BARE = {"stage": None, "flipper": None, "source": {"driver": None}}
MIDDLE = Roi.around((1024, 1224), (128, 128))


def test_the_operator_is_asked_once_for_each_change_and_not_on_opening_or_closing(tmp_path, caplog):
    asked = []
    with ob.Bench.open(write_drivers(tmp_path, **BARE), asked.append) as bench:
        assert not asked
        for _ in range(2):
            bench.light(source=True)
            bench.move_stage(-1.5e-3)
    assert [request.text for request in asked] == [
        "Let the camera see the point source",
        "Uncover the source",
        "Move the camera to 1.500 mm from its start, towards the lens",
    ]
    assert "still uncovered" in caplog.text
    assert "still stands 1.500 mm" in caplog.text


def test_the_terminal_waits_for_enter_and_its_absence_is_an_error(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    with ob.Bench.open(write_drivers(tmp_path, **BARE)) as bench:
        bench.light(source=False)
        assert capsys.readouterr() == ("", "Cover the source, then press Enter.\n")
        with pytest.raises(DeviceError, match=r"nobody answered.*driver for the stage"):
            bench.move_stage(1e-3)
        assert bench.stage.position == 0


def test_a_dot_on_the_screen_is_a_source(tmp_path):
    source = {"driver": "screen", "wavelength": "540nm", "bandwidth": "60nm", "pixels": 3}
    with ob.Bench.open(write_drivers(tmp_path, source=source, flipper=None), operator=pytest.fail) as bench:
        world = bench.mirror.world
        bench.light(source=True)
        expected = geometry.mapped(world.truth.monitor.homography, (540.5, 960.5)) + world.axis()
        (spot,) = blobs(bench.grab(0.05).pixels - 32.0, bench.camera.info.sensor, 50)
    assert spot.centre == pytest.approx(expected, abs=5)  # its coma moves it a little


def test_a_dot_on_the_screen_is_not_taken_for_a_laser(tmp_path):
    with pytest.raises(InputError, match=r"one of screen\.primaries"):
        ob.Bench.open(write_drivers(tmp_path, source={"driver": "screen"}))


def test_a_bench_without_a_screen_measures_psfs_and_refuses_scenes(tmp_path):
    with ob.Bench.open(write_drivers(tmp_path, screen={"driver": "none"}, flipper=None), pytest.fail) as bench:
        bench.light(source=True)
        assert bench.grab(4e-3, MIDDLE).pixels.max() > 1000
        with pytest.raises(DeviceError, match="has no screen"):
            bench.show(np.ones((*bench.screen.shape, 3), np.uint8))
