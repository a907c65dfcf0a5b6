from typing import ClassVar

import numpy as np
import pytest

import optibench as ob
from benches import write_bench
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
    assert [np.mean(entry) for entry in LabMirror.log[:-1]] == [280, 150]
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
    assert (LabMirror.log[0].mean(), LabMirror.log[1]) == (150, "closed COM3")
    monkeypatch.setattr(SimStage, "connect", fail)
    with pytest.raises(DeviceError):
        ob.Bench.open(lab_bench)
    assert LabMirror.log[2:] == ["closed COM3"]


@pytest.mark.parametrize("volts", [[150] * 39, [150] * 39 + [300.1], [-1] + [150] * 39, [150] * 39 + [np.nan], 150])
@pytest.mark.parametrize("move", ["set_voltages", "approach"])
def test_a_bad_pattern_sends_nothing(lab_bench, volts, move):
    with ob.Bench.open(lab_bench) as bench:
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
