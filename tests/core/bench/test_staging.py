import numpy as np
import pytest

from optibench.core import geometry
from optibench.core.bench.staging import Staging
from optibench.core.measured import ScreenModel
from optibench.core.records import Psf
from optibench.core.types import Roi


@pytest.mark.parametrize("mirrored", [1, -1])
@pytest.mark.parametrize("degrees", [1, 92, 179, 268])
def test_a_scene_lands_upright_however_the_screen_is_seen(degrees, mirrored):
    cos, sin, axis = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), (200, 250)
    view = np.array([[cos, -sin * mirrored, 0], [sin, cos * mirrored, 0], [0, 0, 1]])
    homography = geometry.similarity(3, axis) @ view @ geometry.similarity(1, (-150, -160))
    screen = ScreenModel(homography, np.tile(np.linspace(0, 1, 256), (3, 1)), (300, 320), (400, 500))
    staging = Staging(screen, axis, None, Psf(np.ones((3, 2, 2)), Roi.around(axis, (2, 2))), 3.0)
    scene = np.zeros((20, 30, 3), np.uint8)
    scene[2, 5] = 255
    footprint = staging.footprint((20, 30))
    assert footprint.linear == pytest.approx(3 * np.eye(2), abs=0.15)
    (lit,) = np.argwhere(staging.picture(scene).any(-1))
    assert geometry.mapped(homography, lit + 0.5) == pytest.approx(geometry.mapped(footprint.matrix, (2.5, 5.5)))
