import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from optibench import Run
from optibench.core.errors import InputError
from optibench.core.storage.hdf5 import Stream
from optibench.workflows.init import EXAMPLE_LENS

KILLED_WRITER = """
import os, sys, h5py, numpy as np
from optibench.core.storage.hdf5 import Stream
stream = Stream.create(h5py.File(sys.argv[1], "w").create_group("s"), 200, {"raw": ((32, 32), "u2")})
for index in range(140):
    stream.append(raw=np.full((32, 32), index))
os._exit(9)
"""


def test_a_run_opens_in_plain_h5py(run_file):
    with h5py.File(run_file) as file:
        assert (file.attrs["format"], file.attrs["version"], file.attrs["simulated"]) == ("optibench.run", 1, True)
        captures = file["conditions/000000/captures"]
        raw = captures["raw"]
        assert (captures["count"][0], raw.dtype, raw.shape[:2]) == (2, np.uint16, (2, 3))
        assert raw.chunks == (1, *raw.shape[1:])
        assert raw.id.get_create_plist().get_alloc_time() == h5py.h5d.ALLOC_TIME_EARLY
        assert len(json.loads(file["conditions/000000/fit"][()])["volts"]) == 40


def test_a_run_reads_back(run_file):
    with Run.open(run_file) as run:
        assert run.scene_names == ["astronaut.jpg", "cat.jpg"]
        assert run.conditions[0].designed.distance(EXAMPLE_LENS) < 1e-18
        assert np.asarray(run.capture(0, 1)).shape == run.scene(1).shape == (170, 256, 3)
        assert run.measured_psf(0).image.sum() == pytest.approx(1, abs=0.01)


def test_readers_stop_at_the_count(run_file, tmp_path):
    with h5py.File(shutil.copy(run_file, tmp_path), "r+") as file:
        file["conditions/000000/captures/count"][0] = 1
    with Run.open(tmp_path / run_file.name) as run:
        assert [run.summary()[key] for key in ("planned", "captures", "complete")] == [2, 1, False]
        with pytest.raises(IndexError):
            run.capture(0, 1)


def test_what_was_appended_survives_a_process_that_never_closes_the_file(tmp_path):
    assert subprocess.call([sys.executable, "-c", KILLED_WRITER, tmp_path / "killed.h5"]) == 9
    with h5py.File(tmp_path / "killed.h5") as file:
        stream = Stream(file["s"])
        assert [stream[index]["raw"].mean() for index in range(len(stream))] == list(range(140))


def test_other_files_are_named_for_what_they_are(run_file, calibrated, tmp_path):
    (tmp_path / "cut.h5").write_bytes(run_file.read_bytes()[:100_000])
    (tmp_path / "empty.h5").touch()
    causes = {
        tmp_path / "cut.h5": "cut short",
        tmp_path / "empty.h5": "empty",
        tmp_path / "absent.h5": "no such file",
        calibrated: "no HDF5 file",
        calibrated.with_name("calibration.h5"): "but optibench.calibration",
    }
    for file, cause in causes.items():
        with pytest.raises(InputError, match=f"{file.name}: .*{cause}"):
            Run.open(file)
