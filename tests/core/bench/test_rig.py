from typing import ClassVar

import numpy as np
import pytest

import optibench as ob
from benches import write_bench, write_drivers
from optibench.core.devices import Mirror, VirtualClock
from optibench.core.errors import CalibrationError, DeviceError, InputError
from optibench.core.tables import Table
from optibench.core.types import Roi
from optibench.drivers.sim import SimScreen, SimStage


class LabMirror(Mirror):
    """A lab's own driver."""

    class Options(Table):
        port: str

    log: ClassVar[list] = []
    serial, limits = "lab-1", (0.0, 300.0)

    def set_voltages(self, volts):
        self.log.append(volts)

    def close(self):
        self.log.append(f"closed {self.options.port}")


@pytest.fixture
def lab_bench(tmp_path, monkeypatch):
    monkeypatch.setattr("benches.LabMirror", LabMirror, raising=False)
    LabMirror.log.clear()
    return write_bench(tmp_path, edits=[('driver = "sim"', 'driver = "benches:LabMirror"\nport = "COM3"')])


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_every_exit_parks_the_mirror_before_closing_it(lab_bench, error):
    bench = ob.Bench.open(lab_bench)
    bench.set_voltages(np.full(40, 280))
    bench.light(source=True)
    with pytest.raises(error), bench:
        raise error
    bench.close()
    assert [np.mean(entry) for entry in LabMirror.log[:-1]] == [150, 280, 150]
    assert LabMirror.log[-1] == "closed COM3"
    assert not bench.source.world.source_on
    with pytest.raises(DeviceError, match="closed"):
        bench.park()


def test_a_fault_in_one_device_does_not_strand_the_others(lab_bench, monkeypatch):
    def fail(*arguments):
        raise DeviceError("unplugged")

    bench = ob.Bench.open(lab_bench)
    bench.show(np.ones((1080, 1920, 3), np.uint8))
    monkeypatch.setattr(SimScreen, "show", fail)
    with pytest.raises(DeviceError):
        bench.close()
    assert (LabMirror.log[1].mean(), LabMirror.log[2]) == (150, "closed COM3")
    monkeypatch.setattr(SimStage, "connect", fail)
    with pytest.raises(DeviceError):
        ob.Bench.open(lab_bench)
    assert (LabMirror.log[3].mean(), LabMirror.log[4:]) == (150, ["closed COM3"])


@pytest.mark.parametrize("volts", [[150] * 39, [150] * 39 + [300.1], [-1] + [150] * 39, [150] * 39 + [np.nan], 150])
@pytest.mark.parametrize("move", ["set_voltages", "approach"])
def test_a_bad_pattern_sends_nothing(lab_bench, volts, move):
    with ob.Bench.open(lab_bench) as bench:
        LabMirror.log.clear()
        with pytest.raises(InputError):
            getattr(bench, move)(volts)
        assert not LabMirror.log


def test_only_a_wholly_simulated_bench_runs_on_a_virtual_clock(lab_bench, tmp_path):
    with ob.Bench.open(lab_bench) as bench:
        assert bench.simulated
        assert not isinstance(bench.clock, VirtualClock)
    for real_time in ("false", "true"):
        with ob.Bench.open(write_bench(tmp_path, edits=[("real_time = false", f"real_time = {real_time}")])) as bench:
            assert isinstance(bench.clock, VirtualClock) == (real_time == "false")


def test_limits_of_stage_and_camera_and_the_need_for_a_calibration(tmp_path):
    with ob.Bench.open(write_bench(tmp_path)) as bench:
        with pytest.raises(DeviceError, match="travels 0 to 25 mm"):
            bench.move_stage(0.03)
        with pytest.raises(InputError, match="not within the sensor"):
            bench.grab(0.01, Roi(2000, 0, 100, 100))
        with pytest.raises(InputError, match="exposure"):
            bench.grab(1e-9)
        with pytest.raises(CalibrationError, match="optibench calibrate"):
            bench.load(ob.Lens({}))


@pytest.fixture
def bench_file(tmp_path):
    return write_bench(tmp_path)


@pytest.mark.parametrize("volts", [[100, 100], [100, 100, 200.1], [np.nan, 100, 100]])
def test_a_bad_pattern_for_the_arms_sends_nothing(bench, faults, volts):
    sent = faults.watch("mirror", "set_arms")
    with pytest.raises(InputError, match="arm"):
        bench.set_arms(volts)
    assert not sent


def test_a_relaxation_is_checked_whole_before_its_first_step(bench, faults):
    sent = faults.watch("mirror", "set_voltages"), faults.watch("mirror", "set_arms")
    faults.alter("mirror", "relaxation", lambda steps: np.vstack([steps, steps[:1] + 1]))
    with pytest.raises(InputError, match="201 V"):
        bench.relax()
    assert sent == ([], [])


def test_the_arms_are_relaxed_only_if_they_moved_and_are_parked_at_the_end(bench, faults):
    bench.relax()
    sent = faults.watch("mirror", "set_arms")
    bench.relax()
    assert not sent
    bench.set_arms([150, 100, 50])
    bench.close()
    assert [volts.tolist() for (volts,) in sent] == [[150, 100, 50], [100, 100, 100]]


def test_a_mirror_that_cannot_be_parked_is_reported_and_the_shutter_still_closes(bench, faults):
    bench.light(source=True)
    faults.unplug("mirror")
    with pytest.raises(DeviceError, match="the mirror could not be parked: no mirror is connected"):
        bench.close()
    assert not bench.source.world.source_on


def test_a_mirror_that_was_plugged_in_again_is_parked_at_the_end(bench, faults):
    bench.set_voltages(np.full(40, 170))
    faults.unplug("mirror")
    with pytest.raises(DeviceError, match="unplugged"):
        bench.relax()
    faults.plug("mirror")
    bench.close()
    assert bench.volts.tolist() == [100] * 40


def test_the_first_error_is_not_hidden_by_a_failed_shutdown(bench, faults, caplog):
    faults.unplug("mirror")
    with pytest.raises(ZeroDivisionError), bench:
        raise ZeroDivisionError
    assert "could not be parked" in caplog.text


def test_another_unit_is_refused_on_reconnecting(bench, faults):
    faults.alter("camera", "serial", lambda serial: "other")
    with pytest.raises(DeviceError, match="is now other"):
        bench.reconnect("camera")


def test_the_flipper_moves_only_when_the_view_changes(bench, faults):
    views = faults.watch("flipper", "select")
    for _ in range(2):
        bench.light(source=True)
        bench.light(source=False)
    for _ in range(2):
        bench.show(np.ones((1080, 1920, 3), np.uint8))
    assert views == [("source",), ("scene",)]


@pytest.mark.parametrize("picture", [np.ones((1080, 1920), np.uint8), np.ones((1080, 1920, 3))])
def test_a_picture_that_is_not_the_screens_is_refused(bench, picture):
    with pytest.raises(InputError, match="the screen takes"):
        bench.show(picture)


def test_missing_real_devices_are_named_together_and_never_simulated(tmp_path):
    missing = {"mirror": {"driver": "dmp40", "library": "nowhere"}, "camera": {"driver": "genicam"}}
    with pytest.raises(DeviceError, match=r"TLDFM_64.dll is not in .*Also, no GenTL producer"):
        ob.Bench.open(write_drivers(tmp_path, **missing))
    with ob.Bench.open(write_bench(tmp_path)) as bench:  # the failure left no claim behind
        assert bench.simulated
