"""Run as a script, this trains in a folder, and dies at a step if it is given one."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from optibench import Lens, Optics
from optibench.core.errors import InputError
from optibench.core.optics.paper_camera import PaperCamera
from optibench.experiments.training import Recipe, train

TRUTH = np.float32([[1, -2, 0.5]])


def fit(folder, dropout=0.0, dies_at=None, **recipe):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(3, 16), nn.Dropout(dropout), nn.Unflatten(1, (4, 2, 2)), nn.Conv2d(4, 1, 2), nn.Flatten()
    )
    model.to(memory_format=torch.channels_last)  # which a checkpoint's tensors are not

    def example(generator):
        x = generator.normal(size=3).astype(np.float32)
        return x, TRUTH @ x

    def progress(task, done, total):
        if done == dies_at:
            os._exit(9)

    def validate():
        return {"error": float((model(torch.eye(3).to(model[0].weight)).cpu().T - torch.tensor(TRUTH)).abs().max())}

    def loss(network, batch):
        return (network(batch[0]) - batch[1]).square().mean()

    recipe = Recipe(**{"steps": 60, "batch": 7, "rate": 0.05, "checks": 6} | recipe)
    return model, train(
        model, example, loss, recipe, folder, config={"width": 16}, validate=validate, progress=progress
    )


def test_it_learns_and_leaves_weights_with_their_settings_and_a_curve(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model, history = fit(tmp_path)
    assert [row["step"] for row in history] == list(range(0, 61, 10))
    assert history[-1]["error"] < 0.05 < 1 < history[0]["error"]
    assert not model.training
    with safe_open(tmp_path / "weights.safetensors", "pt") as file:
        assert set(file.keys()) == set(model.state_dict())
        assert json.loads(file.metadata()["config"]).items() >= {"width": 16, "steps": 60}.items()
    logged = EventAccumulator(str(tmp_path)).Reload().Scalars("error")
    assert [event.value for event in logged] == pytest.approx([row["error"] for row in history])

    again, same = fit(tmp_path, dies_at=0)
    assert same == history
    assert torch.equal(again[0].weight, model[0].weight)
    with pytest.raises(InputError, match="trained with another rate"):
        fit(tmp_path, rate=0.01)


def test_a_killed_training_ends_as_an_unbroken_one(tmp_path):
    assert subprocess.run([sys.executable, __file__, tmp_path / "broken", "0.2", "35"]).returncode == 9
    (resumed, history), (whole, expected) = fit(tmp_path / "broken", 0.2, dies_at=29), fit(tmp_path / "whole", 0.2)
    assert history == expected
    assert torch.equal(resumed[0].weight, whole[0].weight)
    assert not torch.equal(fit(tmp_path / "other", 0.2, seed=1)[0][0].weight, whole[0].weight)


def test_two_processes_take_the_steps_of_one(tmp_path):
    from benches import torchrun

    torchrun(__file__, tmp_path / "two", "0", "-1")
    one, other = (fit(tmp_path / str(seed), seed=seed)[0][0].weight.cpu() for seed in (0, 1))
    two = load_file(tmp_path / "two" / "weights.safetensors")["0.weight"]
    assert (two - one).norm() < 0.1 * (other - one).norm()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names in /proc")
def test_no_thread_of_the_process_group_meets_the_end_of_python(tmp_path):
    """Such a thread aborts a finished training, now and then."""
    from benches import torchrun

    (tmp_path / "script.py").write_text(
        "import atexit, pathlib, runpy\n"
        "names = lambda: [file.read_text() for file in pathlib.Path('/proc/self/task').glob('*/comm')]\n"
        "atexit.register(lambda: print('left:', any('gloo' in name for name in names())))\n"
        f"runpy.run_path({__file__!r}, run_name='__main__')\n"
        "print('running:', any('gloo' in name for name in names()))\n"
    )
    told = torchrun(tmp_path / "script.py", tmp_path / "two", "0", "-1")
    assert (told.count("running:"), told.count("True"), told.count("left:"), told.count("False")) == (2, 2, 2, 2)


def test_a_diverged_network_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        fit(tmp_path, rate=1e30)
    assert not (tmp_path / "weights.safetensors").exists()


def test_the_optics_leave_mixed_precision(device):
    lens = Lens({(2, 0): 2e-6, (3, 1): 0.3e-6})
    for camera in (Optics(wavelengths=[550e-9], f_number=10, pixel=10e-6, device=device), PaperCamera(device)):
        with torch.autocast(device, torch.bfloat16):
            mixed = camera.psf(lens)
        assert torch.equal(mixed, camera.psf(lens))


if __name__ == "__main__":
    fit(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
