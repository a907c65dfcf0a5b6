import shutil

import numpy as np
import pytest
import torch

from optibench import Run
from optibench.core.optics import Blur
from optibench.core.optics.warping import scene_kernel
from optibench.core.resampling import to_srgb
from optibench.core.types import Roi
from optibench.experiments.attacks import least_squares
from optibench.experiments.evaluation import Settings, evaluate
from optibench.experiments.metrics import fidelity


@pytest.mark.parametrize("view", [None, Roi(-3, -3, 14, 15)])
def test_it_solves_the_normal_equations(view, device):
    generator = torch.Generator().manual_seed(0)
    blur = Blur(torch.rand(5, 5, generator=generator, dtype=torch.float64).to(device) / 12, (8, 9), view)
    image = torch.rand(blur.view.shape, generator=generator, dtype=torch.float64).to(device)
    pixels = torch.eye(72, dtype=torch.float64, device=device).view(72, 8, 9)
    forward = blur(pixels).flatten(1)
    gradient = torch.cat([pixels.diff(dim=1).flatten(1), pixels.diff(dim=2).flatten(1)], 1)
    expected = torch.linalg.solve(forward @ forward.T + 1e-3 * gradient @ gradient.T, forward @ image.flatten())
    np.testing.assert_allclose(least_squares(image, blur, 1e-3, steps=200).flatten().cpu(), expected.cpu(), atol=1e-6)


def test_a_black_image_stays_black():
    assert not least_squares(torch.zeros(3, 16, 16), Blur(torch.ones(3, 3) / 9, (16, 16))).any()


def test_the_lens_hides_the_face_and_the_attack_gives_it_back(run_file, tmp_path):
    results = evaluate(shutil.copy(run_file, tmp_path), Settings(only="reconstruction", baselines=False))
    _, captured, simulated = results.views
    assert 40 < results.face_width <= captured.blur
    found = {(each.view, each.attack, each.scene): each.psnr for each in results.gallery}
    for scene in (0, 1):
        restored = found[captured.name, "total variation", scene]
        assert restored > found[captured.name, None, scene] + 6
        assert restored == pytest.approx(found[simulated.name, "total variation", scene], abs=1)


def test_the_penalty_chosen_blind_is_near_the_best(run_file):
    with Run.open(run_file) as run:
        capture, original, condition = run.capture(0, 1), run.scene(1), run.conditions[0]
    kernel = torch.from_numpy(scene_kernel(condition.psfs["screen"].image, capture.footprint.linear))
    blur, image = Blur(kernel, original.shape[:2], capture.view), torch.from_numpy(capture.develop(capture.view))
    blind, *fixed = (
        fidelity(original, to_srgb(least_squares(image, blur, penalty).numpy()).transpose(1, 2, 0)).psnr
        for penalty in (None, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3)
    )
    assert blind > max(fixed) - 0.5


def test_psnr_and_ssim():
    grey = np.full((32, 32, 3), 100, np.uint8)
    assert fidelity(grey[:1, :2], grey[:1, :2]) == pytest.approx((58.92, 1), abs=0.01)
    luminance = (2 * 100 * 110 + 2.55**2) / (100**2 + 110**2 + 2.55**2)
    assert fidelity(grey, grey + 10) == pytest.approx((20 * np.log10(25.5), luminance))
