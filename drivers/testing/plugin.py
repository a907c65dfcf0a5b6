"""The pytest plugin. pytest loads it for every project in the environment, so it imports the bench only on use."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from optibench.core.bench import Bench
    from optibench.core.operator import Request
    from optibench.drivers.testing.faults import Faults

pytest.register_assert_rewrite("optibench.drivers.testing.contracts")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("optibench").addoption(
        "--bench", metavar="FILE", help="the bench.toml that the `bench` fixture opens; by default a simulated bench"
    )


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [f"optibench: the bench is {file}"] if (file := config.getoption("--bench")) else []


@pytest.fixture
def bench_file(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    """The `bench.toml` of `--bench`, or else a simulated one of this test's own. Override it to choose another."""
    from optibench.core.settings import EXAMPLE_BENCH

    if file := request.config.getoption("--bench"):
        return Path(request.config.invocation_params.dir, file)
    return Path(shutil.copyfile(EXAMPLE_BENCH, tmp_path / "bench.toml"))


@pytest.fixture
def bench_requests() -> "list[Request]":
    """What `bench` has asked of the operator. With a real camera and `--bench`, it also asks at the terminal."""
    return []


@pytest.fixture
def bench(
    request: pytest.FixtureRequest,
    bench_file: Path,
    bench_requests: "list[Request]",
    tmp_path_factory: pytest.TempPathFactory,
) -> "Iterator[Bench]":
    """The open bench, parked after the test. It has a copy of its calibration, so no test can replace the lab's."""
    from optibench.core.bench import Bench
    from optibench.core.operator import at_the_terminal
    from optibench.core.settings import BenchSettings

    settings, copy = BenchSettings.load(bench_file), tmp_path_factory.mktemp("bench") / "calibration.h5"
    if settings.calibration_file.exists():
        shutil.copyfile(settings.calibration_file, copy)
    capture: Any = request.config.pluginmanager.getplugin("capturemanager")

    def operator(asked: "Request") -> None:
        bench_requests.append(asked)
        if request.config.getoption("--bench") and not opened.camera.simulated:
            capture.suspend(in_=True)
            try:
                at_the_terminal(asked)
            finally:
                capture.resume()

    with Bench.open(settings.model_copy(update={"calibration": str(copy)}), operator) as opened:
        yield opened


@pytest.fixture
def faults(bench: "Bench") -> "Iterator[Faults]":
    """Breaks and watches the devices of `bench`. All is mended before the bench parks."""
    from optibench.drivers.testing.faults import Faults

    injected = Faults(bench)
    yield injected
    injected.mend()
