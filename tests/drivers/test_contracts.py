"""The shipped contracts, on the simulator, on a bench worked by hand, and on every real driver over its stand-in."""

import pytest

from benches import write_bench, write_drivers
from optibench.drivers.testing.contracts import *  # noqa: F403


@pytest.fixture(params=["simulated", "by hand", "stand-ins"])
def bench_file(request, tmp_path):
    if request.param == "stand-ins":
        return request.getfixturevalue("lab").file
    if request.param == "by hand":
        return write_drivers(tmp_path, stage=None, flipper=None, source={"driver": None}, simulation={"colour": "GBRG"})
    return write_bench(tmp_path)
