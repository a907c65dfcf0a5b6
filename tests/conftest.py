import os
import shutil
import signal
from contextlib import ExitStack, closing

import pytest
import torch
from filelock import FileLock

import optibench as ob
from benches import SHARED_DATA, write_bench
from optibench.calibration import calibrate
from optibench.cli import main
from optibench.experiments.capture import Plan, run_plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS
from optibench.workflows.init import EXAMPLE_LENS
from standins.desktop import Desktop
from standins.dmp40 import MirrorLibrary

pytest_plugins = ["pytester"]


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_machine(tmp_path_factory):
    """No test can find an installed GenTL producer, which might broadcast, or meet another run's claims."""
    with pytest.MonkeyPatch.context() as patch:
        for bits in (32, 64):
            patch.delenv(f"GENICAM_GENTL{bits}_PATH", raising=False)
        patch.setenv("WAKEPY_FAKE_SUCCESS", "1")  # nor speak to this desktop
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A job in a shell's background, or under nohup, ignores the signals that tests send."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def data():
    """Other people's data, which may not be redistributed."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"needs the data sets in {SHARED_DATA} (or in $OPTIBENCH_DATA)")
    return SHARED_DATA


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param


@pytest.fixture(scope="session")
def calibrated_once(tmp_path_factory):
    """Calibrates each bench when it is first asked for: a strong, reversed mirror or a weak one."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def get(kind):
        file = shared / kind / "bench.toml"
        with FileLock(shared / f"{kind}.lock"):
            if not file.with_name("calibration.h5").exists():
                file.parent.mkdir(exist_ok=True)
                with ob.Bench.open(write_bench(file.parent, {"mono": 1, "RGGB": 9}[kind], kind)) as bench:
                    calibrate(bench)
        return file

    return get


@pytest.fixture
def calibrated(request, calibrated_once, tmp_path):
    """A calibrated `bench.toml` of this test's own. It is mono, unless parametrised with a Bayer pattern."""
    file = calibrated_once(getattr(request, "param", "mono"))
    return shutil.copytree(file.parent, tmp_path / "bench") / file.name


@pytest.fixture
def bench_file(calibrated):
    """For the plugin's `bench`."""
    return calibrated


@pytest.fixture(scope="session")
def desktop_once(tmp_path_factory):
    with closing(Desktop(tmp_path_factory.mktemp("desktop"))) as started:
        yield started


@pytest.fixture
def desktop(desktop_once, monkeypatch):
    """An X server with two monitors, on which this test's windows open."""
    for name, value in desktop_once.environment.items():
        monkeypatch.setenv(name, value)
    return desktop_once


@pytest.fixture
def library(tmp_path):
    """The stand-in for the DMP40's libraries."""
    with closing(MirrorLibrary(tmp_path / "mirror.log")) as standin:
        yield standin


@pytest.fixture
def plug():
    """Takes stand-ins, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda standin: stack.enter_context(closing(standin))


@pytest.fixture
def lab(tmp_path, desktop):
    """Every real driver, each over its stand-in."""
    from standins.lab import Lab

    with Lab(tmp_path, desktop) as standins:
        yield standins


@pytest.fixture(scope="session")
def run_file(calibrated_once, tmp_path_factory):
    """The astronaut and the cat, through the example lens."""
    folder = tmp_path_factory.mktemp("run")
    EXAMPLE_LENS.save(folder / "lens.json")
    plan = Plan(bench=calibrated_once("mono"), lenses=[folder / "lens.json"], scenes=EXAMPLE_PHOTOS, first_scenes=2)
    run_plan(plan, folder / "run.h5")
    return folder / "run.h5"


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its status, output and errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
