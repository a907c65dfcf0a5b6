import pytest

import optibench as ob
from optibench.experiments.capture import Plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS


@pytest.fixture
def plan(calibrated):
    """Makes plans of the five example photos, small and through a mild lens, with any keys changed."""
    lens = ob.Lens({(2, 0): 0.4e-6, (3, 1): 0.05e-6}, "mild")
    return lambda **keys: Plan(
        **{"bench": calibrated, "lenses": lens, "scenes": EXAMPLE_PHOTOS, "scene_size": 48} | keys
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.h5"
