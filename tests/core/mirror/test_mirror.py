import numpy as np
import pytest
import torch

from optibench import Lens
from optibench.core import zernike
from optibench.core.mirror import plate
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.workflows.lenses import twin_of
from peers import random_lens, relative_l2


@pytest.fixture(scope="module")
def twin():
    return twin_of(None)


def surface_pv(opd):
    path = Lens.from_dense(opd).untilted().sample()
    return (np.nanmax(path) - np.nanmin(path)) / 2 * 1e6


@pytest.mark.parametrize(("ring", "segment"), [(0, 0), (1, 8), (2, 24)])
def test_the_series_is_the_integral_of_the_greens_function(ring, segment):
    count, inner, outer = plate.RINGS[ring]
    steps = (np.arange(200) + 0.5) / 200
    width = 2 * np.pi / count - 2 * plate.GAP / (inner + outer)
    radii, angles = inner + (outer - inner) * steps, plate.segment_angles(count)[0] + width * (steps - 0.5)
    s = np.outer(radii, np.exp(1j * angles)).ravel() / plate.RADIUS
    area = np.repeat(radii, 200) * (outer - inner) * width / 200**2
    points = np.array([0, 1e-3 - 2e-3j, -0.7e-3 - 4e-3j, 3e-3 + 3.5e-3j, -5e-3j])
    z = points[:, None] / plate.RADIUS
    u = z * s.conj()
    edge = np.log(abs(1 - u)) - (1 - abs(z) ** 2) * (u / (1 - u)).real
    green = (np.log(abs(z - s)) + 0.7 / 2.6 * abs(z) ** 2 + 0.7 / 3.3 * edge) / (2 * np.pi)
    assert relative_l2(plate.surface(points)[:, segment], 1.75 * green @ area) < 1e-3


def test_strokes_are_the_data_sheets_and_tilt_is_kept(twin):
    influence = twin.mirror.influence
    assert surface_pv(influence.sum(1) / 2) == pytest.approx(6.5, rel=0.04)
    assert [surface_pv(influence[:, i]) for i in (0, 8, 24)] == pytest.approx([1.63, 1.48, 1.10], rel=0.02)
    assert np.hypot(*influence[1:3, 8]) * 40 / 3.45e-6 == pytest.approx(10, abs=1.5)


def test_hysteresis_loop_and_inverse():
    piezo = Hysteresis.nominal()
    assert piezo.loop == pytest.approx(0.147, abs=1e-3)
    assert piezo.drive(np.full(40, 0.05)) / 0.05 == pytest.approx(0.74, abs=0.01)
    drive = np.linspace(-1, 1, 40)
    np.testing.assert_allclose(piezo.drive(piezo.command(drive)), drive, atol=1e-12)


def test_the_twin_is_differentiable_from_drive_to_psf(twin):
    drive = torch.full((40,), 0.05, requires_grad=True)
    twin.optics().psf(twin.mirror.wavefront(drive)).square().sum().backward()
    assert drive.grad.sum() < 0  # more defocus, less sharpness


def test_a_lens_within_reach_keeps_its_wavefront(twin):
    lens = Lens({(0, 0): 5e-6, (1, 1): 3e-6, (2, 0): 1.5e-6, (2, -2): 0.4e-6, (3, 1): 0.1e-6})
    fit = twin.fit(lens)
    assert (fit.method, fit.in_reach, fit.used.saturated) == ("wavefront", True, ())
    assert fit.used.residual < 20e-9
    assert twin.mirror.lens(fit.used.volts).distance(lens) == pytest.approx(fit.used.residual)


def test_too_much_stroke_is_reported_and_not_clipped(twin):
    lens = Lens({(2, 0): 2e-6, (4, 4): 1.2e-6})
    fit = twin.fit(lens, method="wavefront")
    at_limit = np.flatnonzero(np.isclose(np.abs(fit.used.volts - 100), 100)) + 1
    assert not fit.in_reach
    assert "out of the mirror's reach" in fit.verdict()
    assert list(fit.used.saturated) == at_limit.tolist() != []
    wanted = lens.dense(28)[zernike.SHAPE]
    clipped = np.clip(np.linalg.pinv(twin.mirror.influence[zernike.SHAPE], rcond=0.01) @ wanted, -1, 1)
    assert fit.used.residual < Lens.from_dense(twin.mirror.opd(clipped)).distance(lens)


def test_a_lens_out_of_reach_keeps_its_blur(twin):
    fit = twin.fit(random_lens(18, 0.3e-6, seed=0, falloff=0.5))
    assert fit.method == "mtf"
    assert "MTF" in fit.verdict()
    assert fit.best_fit.blur < 0.5 * fit.designed_blur < fit.used.blur
    assert fit.used.mtf_difference < 2.5 < 8 < fit.best_fit.mtf_difference
    assert 0 <= fit.used.volts.min() <= fit.used.volts.max() <= 200


def test_hysteresis_is_inverted_from_any_state():
    hysteresis, rng, state = Hysteresis.nominal(), np.random.default_rng(0), 0.0
    for wanted in rng.uniform(-0.95, 0.95, (20, 40)):
        state = hysteresis.advance(state, hysteresis.command(wanted, state))
        np.testing.assert_allclose(hysteresis.output(state), wanted, atol=1e-12)
