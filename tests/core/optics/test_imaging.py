import numpy as np
import pytest
import torch
from scipy.signal import convolve2d
from scipy.stats import poisson

from optibench import Sensor
from optibench.core import geometry
from optibench.core.errors import InputError
from optibench.core.optics import Blur, blur_diameter
from optibench.core.optics.warping import scene_kernel, warp
from optibench.core.resampling import to_linear, to_srgb
from optibench.core.types import Roi


@pytest.mark.parametrize("kernel", [(5, 5), (8, 7), (30, 31)])
@pytest.mark.parametrize("view", [None, Roi(-20, -20, 60, 64), Roi(3, 4, 5, 6), Roi(-9, 10, 12, 30)])
def test_blur_is_linear_convolution_with_black_beyond_the_scene(kernel, view, device):
    rng = np.random.default_rng(0)
    scene, psf = rng.random((13, 17)), rng.random(kernel)
    blur = Blur(torch.tensor(psf, device=device), scene.shape, view)
    full = np.pad(convolve2d(scene, psf), 50)
    expected = full[blur.view.within(Roi(-50 - kernel[0] // 2, -50 - kernel[1] // 2, 0, 0))]
    np.testing.assert_allclose(blur(torch.tensor(scene, device=device)).cpu(), expected, atol=1e-10)
    image = rng.random(expected.shape)
    back = blur.adjoint(torch.tensor(image, device=device)).cpu().numpy()
    assert (back * scene).sum() == pytest.approx((expected * image).sum())


def test_gamma_encoded_bytes_are_not_blurred():
    with pytest.raises(InputError, match="linear light"):
        Blur(torch.ones(3, 3), (4, 4))(torch.zeros(4, 4, dtype=torch.uint8))


def test_srgb():
    levels = np.arange(256, dtype=np.uint8)
    assert to_linear(levels)[[0, 128, 255]] == pytest.approx([0, 0.21586, 1], abs=1e-5)
    assert (to_srgb(to_linear(levels)) == levels).all()


def test_the_scene_kernel_is_enlarging_blurring_and_binning():
    psf = np.random.default_rng(0).random((12, 12))
    scene = np.zeros((9, 9))
    scene[4, 4] = 1
    sensor = convolve2d(np.kron(scene, np.ones((3, 3))), psf)[6:33, 6:33]
    np.testing.assert_allclose(scene_kernel(psf, 3), sensor.reshape(9, 3, 9, 3).mean((1, 3))[2:7, 2:7], rtol=1e-5)


def test_blur_diameter_of_a_disc():
    x = torch.arange(200.0)
    assert blur_diameter((torch.hypot(x - 80, x[:, None] - 110) < 50).float()) == pytest.approx(100 * 0.9**0.5, abs=0.5)


@pytest.mark.parametrize("electrons", [0.0, 50.0, 5000.0])
def test_photon_transfer(electrons, device):
    sensor = Sensor()
    numbers = sensor.read(torch.full((400, 400), electrons, device=device), torch.Generator(device).manual_seed(0))
    assert (numbers == numbers.round()).all()
    assert numbers.mean().item() == pytest.approx(32 + electrons * sensor.gain, abs=0.3)
    assert numbers.var().item() == pytest.approx((electrons + 2.3**2) * sensor.gain**2 + 1 / 12, rel=0.02)


@pytest.mark.parametrize("dark", [0.0, 0.2])
def test_a_large_dark_frame_has_poisson_noise_at_every_level(dark, device):
    electrons, levels = torch.full((2000, 1000), dark, device=device), [dark, dark / 2, dark * 1.4, 0.5, 20.0]
    electrons[:1000] = torch.tensor(levels, device=device).repeat_interleave(200)[:, None]
    counted = Sensor(65535, 0, 16, 0).read(electrons, torch.Generator(device).manual_seed(0))
    for level, band in zip(levels, counted[:1000].view(5, -1).cpu(), strict=True):
        shares = band.long().bincount() / len(band)
        assert shares.numpy() == pytest.approx(poisson.pmf(range(len(shares)), level), abs=0.004)


def test_saturation_stops_signal_and_gradient():
    electrons = torch.tensor([100.0, 1e9], requires_grad=True)
    numbers = Sensor().read(electrons)
    numbers.sum().backward()
    assert numbers[1] == 4095
    assert electrons.grad.tolist() == pytest.approx([Sensor().gain, 0])


def test_a_mirrored_and_quarter_turned_scene_gets_its_kernel_turned_too():
    psf = np.random.default_rng(0).random((13, 13))
    np.testing.assert_allclose(scene_kernel(psf, np.array([[0, 3], [-3, 0]])), scene_kernel(psf, 3).T[::-1], rtol=1e-5)


def test_warping_averages_over_each_pixel_and_is_black_beyond_the_image():
    image = torch.from_numpy(np.random.default_rng(0).random((2, 12, 15)))
    binned = warp(image, Roi(10, 20, 12, 15), geometry.similarity(3, (10, 20)), Roi(-1, 0, 5, 5))
    np.testing.assert_allclose(binned[:, 1:], image.reshape(2, 4, 3, 5, 3).mean((2, 4)), rtol=1e-5)
    assert not binned[:, 0].any()
    mirrored = warp(image, Roi(0, 0, 12, 15), np.array([[0.5, 0, 0], [0, -0.5, 15], [0, 0, 1]]), Roi(0, 0, 24, 30))
    np.testing.assert_allclose(mirrored, np.kron(image.flip(-1), np.ones((2, 2))), atol=1e-5)
