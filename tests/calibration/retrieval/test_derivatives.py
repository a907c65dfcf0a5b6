"""The fit's images are the propagator's, and its derivatives are those of its images."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from optibench.core.optics import Pupil
from optibench.core.optics.derivatives import Imager
from optibench.core.optics.propagation import propagate
from peers import random_lens, relative_l2

PHASE = torch.from_numpy(random_lens(6, 1e-6, seed=1).dense() * 1e6).float()[None]
LIGHT = torch.tensor([0, 0.1, -0.2, 0, -0.3, 0.1])


def image(imager, phase=PHASE, light=LIGHT):
    return imager.images(imager.fields(phase, light))[0]


@pytest.mark.parametrize("source", [0, 2.5])
def test_images(source):
    expected = propagate(PHASE, 6, 96, 0.55, 48, Pupil(light=tuple(LIGHT.tolist())), source)[0]
    found = image(Imager(96, 0.55, 48, spread=source**2 / 16))
    assert relative_l2(found / found.sum(), expected / expected.sum()) < 2e-4


@pytest.mark.parametrize("sharpness", [0.08, 0.7])
def test_derivatives(sharpness):
    imager, step = Imager(64, 0.55, 48, spread=0.3, sharpness=sharpness), 0.01
    fields, unit = imager.fields(PHASE, LIGHT), torch.eye(PHASE.shape[1]) * step
    found = [*imager.by_modes(fields[0], imager.modes(unit[[4, 17]] / step), 1), *imager.by_settings(fields)[0]]
    changes = [
        lambda sign: image(imager, PHASE + sign * unit[4]),
        lambda sign: image(imager, PHASE + sign * unit[17]),
        lambda sign: image(imager, light=LIGHT + sign * unit[4, :6]),
        lambda sign: image(replace(imager, spread=0.3 + sign * step)),
        lambda sign: image(replace(imager, sharpness=sharpness + sign * step)),
        lambda sign: image(replace(imager, pitch=0.55 * np.exp(sign * step))),
    ]
    errors = [relative_l2(f, (change(1) - change(-1)) / (2 * step)) for f, change in zip(found, changes, strict=True)]
    assert max(errors) < 0.02
