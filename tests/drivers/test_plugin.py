"""The pytest plugin, as a lab meets it in a project of its own."""

import subprocess
import sys

import numpy as np
import pytest

from benches import viky, write_bench, write_drivers
from optibench.core.errors import DeviceError, InputError
from optibench.core.types import Roi

CONTRACTS = ("--pyargs", "optibench.drivers.testing.contracts")
LAB_DRIVERS = """
import numpy as np
from optibench.core.devices import Mirror
from optibench.drivers.sim import SimCamera

class LabMirror(Mirror):
    serial, limits = "lab-1", (-50.0, 250.0)

    def set_voltages(self, volts):
        pass

class QueueingCamera(SimCamera):
    queued = None

    def grab(self, roi, exposure):
        fresh = super().grab(roi, exposure)
        old, self.queued = self.queued, fresh
        return old if old and old[1:] == fresh[1:] else fresh
"""


def test_the_contracts_pass_a_labs_own_mirror_and_a_third_party_camera(pytester):
    pytester.makepyfile(lab=LAB_DRIVERS)
    write_drivers(pytester.path, mirror={"driver": "lab:LabMirror", "settle": "0ms"}, camera=viky())
    result = pytester.runpytest_subprocess(*CONTRACTS, "--bench", "bench.toml")
    result.assert_outcomes(passed=26, skipped=4)  # no light passes between real and simulated devices


def test_the_contracts_catch_a_camera_that_returns_old_frames(pytester):
    pytester.makepyfile(lab=LAB_DRIVERS)
    write_drivers(pytester.path, camera={"driver": "lab:QueueingCamera"})
    result = pytester.runpytest_subprocess(*CONTRACTS, "--bench", "bench.toml", "-k", "a_frame_shows", "-rf")
    result.assert_outcomes(failed=2)


def test_the_bench_is_simulated_by_default_and_no_test_replaces_the_labs_calibration(pytester):
    pytester.makepyfile("""
        def test_it(bench, request):
            assert bench.simulated
            assert bench.settings.calibration_file.exists() == bool(request.config.getoption("--bench"))
            bench.settings.calibration_file.write_text("replaced")
    """)
    kept = write_bench(pytester.mkdir("lab")).with_name("calibration.h5")
    kept.write_text("the lab's")
    for arguments in ((), ("--bench=lab/bench.toml",)):
        pytester.runpytest_subprocess(*arguments).assert_outcomes(passed=1)
    assert kept.read_text() == "the lab's"


def test_with_a_real_camera_the_operator_is_asked_at_the_terminal(pytester):
    pytester.makepyfile("def test_it(bench): bench.light(source=False)")
    write_drivers(pytester.path, camera=viky(), source={"driver": None})
    result = pytester.run(sys.executable, "-m", "pytest", "--bench=bench.toml", stdin=b"\n")
    result.assert_outcomes(passed=1)
    result.stderr.fnmatch_lines(["Cover the source, then press Enter."])


def test_the_plugin_costs_other_projects_nothing():
    script = "import sys, optibench.drivers.testing.plugin; assert not {'torch', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def bench_file(tmp_path):
    return write_bench(tmp_path)


def test_failing_some_calls(bench, faults):
    faults.fail("camera", "grab", after=1, times=2, error=TimeoutError())
    outcomes = []
    for _ in range(4):
        try:
            outcomes.append(bench.grab(1e-3, Roi(0, 0, 8, 8)).exposure)
        except TimeoutError:
            outcomes.append(None)
    assert outcomes == [1e-3, None, None, 1e-3]


def test_faults_combine_and_mend(bench, faults):
    driver, began = type(bench.camera), bench.clock.now()
    faults.alter("camera", "grab", lambda frame: frame._replace(pixels=np.zeros_like(frame.pixels)))
    faults.delay("camera", "grab", 5)
    assert not bench.grab(1e-3, Roi(0, 0, 8, 8)).pixels.any()
    assert bench.clock.now() - began == pytest.approx(5.001)
    faults.mend()
    assert type(bench.camera) is driver
    for device, call in (("camra", "grab"), ("camera", "grap")):
        with pytest.raises(InputError):
            faults.fail(device, call)


def test_an_unplugged_device_needs_its_cable_and_a_reconnection(bench, faults):
    faults.unplug("stage")
    with pytest.raises(DeviceError, match="no stage is connected"):
        bench.reconnect("stage")
    faults.plug("stage")
    with pytest.raises(DeviceError, match="unplugged"):
        _ = bench.stage.position
    bench.reconnect("stage")
    assert bench.stage.position == 12.5e-3
