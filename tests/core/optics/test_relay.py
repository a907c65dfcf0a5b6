from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import j1

from optibench import Lens, Optics, Spectrum, Wavefront
from optibench.core import zernike
from optibench.core.errors import InputError
from optibench.core.optics import Pupil, mtf
from optibench.core.optics.synthesis import Synthesis
from peers import hcipy_psf, random_lens, relative_l2

GREEN = Optics(wavelengths=[550e-9], f_number=10, pixel=3.45e-6, size=128)
FLAT = Lens({})


@pytest.mark.parametrize("order", [0, 3, 25, zernike.MAX_ORDER])
def test_fast_synthesis_is_the_zernike_basis(order):
    coordinates = np.linspace(-1, 1, 41)
    x, y = np.meshgrid(coordinates, coordinates)
    inside = np.hypot(x, y) <= 1
    coefficients = torch.randn(2, zernike.count(order), generator=torch.Generator().manual_seed(0))
    found = Synthesis(order, coordinates, 1.0, coefficients)(coefficients).numpy()
    assert relative_l2(found[:, inside], coefficients.numpy() @ zernike.basis(order, x[inside], y[inside])) < 1e-5


@pytest.mark.parametrize(("pixel", "size"), [(0.7e-6, 101), (3.45e-6, 64), (10.5e-6, 32)])
def test_airy_pattern_integrated_over_pixels(pixel, size, device):
    nodes, weights = np.polynomial.legendre.leggauss(12)
    x = (np.arange(size)[:, None] - size // 2 + nodes / 2).ravel() * pixel / 5.5e-6
    v = np.pi * np.hypot(x, x[:, None])
    airy = (np.pi / 4 * (2 * j1(v) / v) ** 2).reshape(size, 12, size, 12)
    expected = np.einsum("iajb,a,b->ij", airy, weights, weights) * (pixel / 11e-6) ** 2
    found = replace(GREEN, pixel=pixel, size=size, device=device).psf(FLAT)[0].cpu()
    assert relative_l2(found, expected) < 2e-3
    assert float(found.sum()) == pytest.approx(expected.sum(), abs=0.01)


def test_diffraction_limited_mtf():
    optics = replace(GREEN, pixel=2e-6, size=512)
    cycles = np.fft.rfftfreq(512)
    v = np.minimum(cycles * 5.5 / 2, 1)
    expected = 2 / np.pi * (np.arccos(v) - v * np.sqrt(1 - v**2)) * np.sinc(cycles)
    np.testing.assert_allclose(mtf(optics.psf(FLAT)[0])[0], expected, atol=5e-3)


@pytest.mark.parametrize(("mode", "axis"), [((1, 1), 1), ((1, -1), 0)])
def test_a_rising_wavefront_moves_the_spot_up_its_axis(mode, axis):
    tilted = GREEN.psf(Lens({mode: 20 * 3.45e-6 / 40}))[0]
    assert relative_l2(tilted, GREEN.psf(FLAT)[0].roll(20, axis)) < 2e-3


@pytest.mark.parametrize(
    ("lens", "pixel", "size"),
    [
        (random_lens(10, 0.3e-6, seed=1), 3.45e-6, 128),
        (random_lens(4, 1.5e-6, seed=2), 5.86e-6, 127),
        (Lens({(2, 0): 3e-6}), 3.45e-6, 32),
        (Lens({(2, 2): 2e-6}), 3.45e-6, 192),
    ],
)
def test_against_hcipy(lens, pixel, size, device):
    optics = replace(GREEN, wavelengths=[460e-9, 640e-9], pixel=pixel, size=size, device=device)
    expected = hcipy_psf(lens, optics.wavelengths, 10, pixel, size, samples=768, nodes=6)
    assert max(map(relative_l2, optics.psf(lens).cpu(), expected)) < 0.01


def test_light_beyond_the_window_is_missed_and_not_aliased():
    assert GREEN.psf(Lens({(1, 1): 30e-6})).sum() < 1e-3
    wide = Lens({(2, 0): 6e-6})  # an even disc of 241 pixels' radius
    assert float(GREEN.psf(wide).sum()) == pytest.approx(128**2 / (np.pi * 241**2), rel=0.02)
    fitted = GREEN.sized(None).psf(wide)
    assert 2 * 241 < fitted.shape[-1] < 2 * 300
    assert 0.99 < fitted.sum() <= 1


def test_moving_the_sensor_back_follows_a_positive_defocus():
    lens = Lens({(2, 0): 1e-3 / (16 * 3**0.5 * 10**2)})
    assert relative_l2(replace(GREEN, defocus=1e-3).psf(lens), GREEN.psf(FLAT)) < 2e-3
    assert replace(GREEN, defocus=-1e-3).psf(lens).max() < 0.05 * GREEN.psf(FLAT).max()


@pytest.mark.parametrize("lens", [random_lens(4, 1.5e-6, seed=5), Lens({(2, 0): 1e-6})])
def test_a_band_is_the_sum_of_its_wavelengths(lens):
    source, dye = Spectrum.gaussian(540e-9, 120e-9), Spectrum.band(550e-9, 90e-9)
    lines = 505e-9 + (np.arange(60) + 0.5) * 1.5e-9
    weights = 16 ** -(((lines - 540e-9) / 120e-9) ** 2)
    expected = np.average(replace(GREEN, wavelengths=lines.tolist()).psf(lens), 0, weights)
    assert relative_l2(replace(GREEN, wavelengths=[source * dye]).psf(lens)[0], expected) < 0.01
    assert relative_l2(GREEN.psf(lens)[0], expected) > 0.05


def test_a_batch_is_its_members():
    lenses = [random_lens(order, 0.2e-6, seed=order) for order in range(2, 9)]
    optics = replace(GREEN, wavelengths=[460e-9, 640e-9])
    batch = optics.psf(lenses)
    assert batch.shape == (7, 2, 128, 128)
    assert max(relative_l2(found, optics.psf(lens)) for found, lens in zip(batch, lenses, strict=True)) < 3e-3


def test_gradients_match_finite_differences(device):
    optics = replace(GREEN, wavelengths=[Spectrum.band(550e-9, 20e-9)], size=6)
    microns = torch.tensor([0.1, -0.05, 0.03], dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda c: optics.psf(Wavefront.from_modes([(2, 0), (3, 1), (4, -2)], c * 1e-6)), microns
    )


def test_what_inference_cached_can_be_trained_through():
    optics = replace(GREEN, pixel=3.3e-6, size=50)
    opd = torch.full((zernike.count(9),), 1e-8, requires_grad=True)
    with torch.inference_mode():
        optics.psf(Wavefront(opd))
    optics.psf(Wavefront(opd)).square().sum().backward()
    assert opd.grad[zernike.SHAPE].abs().min() > 0


@pytest.mark.parametrize(
    "change",
    [{"wavelengths": []}, {"wavelengths": [550]}, {"f_number": 0}, {"pixel": 3.45}, {"size": 0}, {"size": 10**5}],
)
def test_impossible_optics(change):
    with pytest.raises(InputError):
        replace(GREEN, **change)


def test_impossible_wavefronts():
    with pytest.raises(InputError, match="NaN"):
        GREEN.psf(Wavefront(torch.full((6,), torch.nan)))
    with pytest.raises(InputError, match="too steep"):
        GREEN.psf(Lens({(2, 0): 500e-6}))


def test_an_elliptical_unevenly_lit_pupil_against_a_plain_transform():
    pupil, lens = Pupil((0, 0.2, -0.1, 0, -0.3, 0), 0.05 * np.exp(1j)), Lens({(2, 0): 0.2e-6, (3, 1): 0.1e-6})
    optics = Optics(wavelengths=[500e-9], f_number=10, pixel=0.5e-6, size=101, pupil=pupil)
    y, x = np.mgrid[-1:1:601j, -1:1:601j]
    turned = (x + 1j * y) * np.exp(-0.5j)
    inside = np.hypot(turned.real * 1.05 / 0.95, turned.imag) < 1
    light = inside * np.exp(0.4 * y - 0.2 * x - 0.3 * np.sqrt(3) * (2 * (x * x + y * y) - 1))
    field = np.sqrt(light) * np.exp(2j * np.pi / 500e-9 * np.tensordot(lens.dense(), zernike.basis(3, x, y), 1))
    kernel = np.exp(-1j * np.pi * np.outer((np.arange(101) - 50) / 10, x[0]))
    expected = np.abs(kernel @ field @ kernel.T) ** 2 / light.sum() * (0.1 / 600) ** 2
    assert relative_l2(optics.psf(lens)[0], expected) < 0.015


def test_a_source_of_finite_size_is_a_sum_of_points():
    optics = Optics(wavelengths=[500e-9], f_number=10, pixel=3.45e-6, size=40)
    x, y, shares = zernike.quadrature(24)
    lens = Wavefront.of(Lens({(2, 2): 0.2e-6, (3, 1): 0.1e-6}))
    points = optics.psf(lens + optics.shift(torch.tensor(np.stack([y, x], 1) * 2.5).float()))[:, 0]
    wide = replace(optics, source=5 * 3.45e-6).psf(lens)[0]
    assert relative_l2(wide, np.tensordot(shares, points.numpy(), 1)) < 0.003
    square = replace(optics, source=5 * 3.45e-6, square_source=True).psf(lens)[0]
    assert relative_l2(square, wide) < 0.1 * relative_l2(optics.psf(lens)[0], wide)
