import numpy as np
import pytest
import torch

from optibench import Lens, PaperCamera, Wavefront
from peers import random_lens, relative_l2


@pytest.fixture(scope="module")
def camera():
    return PaperCamera()


@pytest.mark.parametrize("name", ["init.npz", "random.npz"])
def test_the_authors_psfs(data, name, device):
    file = data / "lenses" / "paper_camera" / name
    lens = Lens.load(file, order="noll", first=1, norm="rms", unit="um", quantity="glass")
    assert max(map(relative_l2, PaperCamera(device).psf(lens).cpu(), np.load(file)["psf"])) < 1e-4


def test_a_flat_lens_focuses_green_and_no_light_is_masked(camera):
    psf = camera.psf(Lens({}))
    cores = psf[:, 127:129, 127:129].sum((1, 2))
    assert cores[1] > 0.85 > cores[[0, 2]].max()
    np.testing.assert_allclose(camera.psf(Lens({(2, 0): 4e-6})).sum((1, 2)), 1, rtol=1e-5)


def test_red_is_blurred_at_640_nm_and_images_ignore_their_batch(camera):
    psf = camera.psf(random_lens(4, 0.2e-6, seed=0))
    scenes = torch.zeros(2, 3, 256, 256)
    scenes[0, 0, 128, 128], scenes[1] = 1, 100
    images = camera.capture(scenes, psf)
    assert relative_l2(images[0, 0], psf[2]) < 1e-5
    assert images[0, 1:].abs().max() < 1e-7


def test_gradient_and_height_noise(camera):
    def sharpness(defocus):
        return camera.psf(Wavefront.from_modes([(2, 0)], defocus * 1e-6)).square().sum()

    defocus = torch.tensor([0.3], requires_grad=True)
    sharpness(defocus).backward()
    slope = (sharpness(defocus + 1e-3) - sharpness(defocus - 1e-3)).item() / 2e-3
    assert defocus.grad.item() == pytest.approx(slope, rel=0.01)
    noisy = camera.psf(Lens({}), 20e-9, torch.Generator().manual_seed(0))
    assert 0 < relative_l2(noisy, camera.psf(Lens({}))) < 0.02
