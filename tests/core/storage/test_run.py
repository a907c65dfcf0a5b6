import json
import pickle

import h5py
import numpy as np
import pytest
import torch

from optibench import Run
from optibench.core.errors import InputError
from optibench.workflows.init import EXAMPLE_LENS


def test_a_run_opens_in_plain_h5py(run_file):
    with h5py.File(run_file) as file:
        assert (file.attrs["format"], file.attrs["version"], file.attrs["simulated"]) == ("optibench.run", 1, True)
        condition = file["conditions/000000"]
        raw, records = condition["captures/frames/000000"], condition["captures/records"][()]
        assert (condition["captures/done"][()].tolist(), raw.dtype, raw.shape[:2]) == ([1, 1], np.uint16, (2, 3))
        assert all(np.isfinite(records[name]).all() for name in records.dtype.names if name != "likeness")
        assert records["volts"][0] == pytest.approx(
            json.loads(condition["lens/fit"][()])["volts"], abs=8
        )  # less the creep
        assert records["stage_position_m"] == pytest.approx(file["calibration"].attrs["stage_position_m"])
        assert records["scene"].tolist() == [0, 1]
        assert condition["darks/frames/000000"][0].mean() == pytest.approx(records["black"].mean(), abs=2)


def test_a_run_reads_back(run_file):
    with Run.open(run_file) as run:
        assert run.scene_names == ["astronaut.jpg", "cat.jpg"]
        assert run.conditions[0].designed.distance(EXAMPLE_LENS) < 1e-18
        assert np.asarray(run.capture(0, 1)).shape == run.scene(1).shape == (170, 256, 3)
        assert run.measured_psf(0).image.sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_run_is_a_dataset_for_several_workers(run_file, start):
    with Run.open(run_file) as run:
        developed, raw = run.dataset(size=32), run.dataset(conditions=["example"], raw=True)
        assert np.array_equal(pickle.loads(pickle.dumps(raw))[1]["capture"], run.capture(0, 1).raw)
        with pytest.raises(InputError, match="no condition 'other', but 'example'"):
            run.dataset(conditions=["other"])
    batches = list(torch.utils.data.DataLoader(developed, num_workers=2, multiprocessing_context=start))
    assert [batch["scene"].item() for batch in batches] == [0, 1]
    assert torch.allclose(batches[1]["capture"][0], developed[1]["capture"], atol=1e-6)
    assert 0.7 < batches[1]["capture"].mean() / batches[1]["original"].mean() < 1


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
