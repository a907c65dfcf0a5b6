import json

import numpy as np
import pytest
import torch
from PIL import Image

import optibench as ob
from optibench.core.optics import Blur
from optibench.core.resampling import to_linear, to_srgb
from optibench.experiments.attacks import METHODS, deconvolve, least_squares
from optibench.experiments.datasets import EXAMPLE_PHOTOS, read_photo
from peers import gaussian_error, relative_l2

LIGHT = torch.from_numpy(to_linear(read_photo(EXAMPLE_PHOTOS / "coffee.jpg", 120))).permute(2, 0, 1)
PSF = ob.Optics(wavelengths=[615e-9, 540e-9, 455e-9], f_number=10, pixel=10e-6, size=32).psf(
    ob.Lens({(2, 0): 0.5e-6, (3, 1): 0.1e-6})
)
BLUR = Blur(PSF, LIGHT.shape[1:])
IMAGE = (BLUR(LIGHT) * 255).round() / 255


def test_the_best_inversion_beats_least_squares_at_any_penalty(device):
    error = relative_l2(deconvolve(IMAGE.to(device), PSF.to(device)).cpu(), LIGHT)
    assert error < 0.8 * min(
        relative_l2(least_squares(IMAGE, BLUR, 10.0**power), LIGHT) for power in (-4, -3.5, -3, -2.5)
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_sharpens_and_leaves_black_alone(method):
    margins = torch.nn.functional.pad(LIGHT, (16,) * 4)
    image = (Blur(PSF, margins.shape[1:])(margins) * 255).round() / 255
    restored = deconvolve(image, PSF, ob.core.types.Roi(16, 16, *LIGHT.shape[1:]), method=method)
    assert relative_l2(restored, LIGHT) < relative_l2(IMAGE, LIGHT)
    assert deconvolve(torch.zeros(1, 9, 9), PSF[:1], method=method).abs().max() < 1e-3


@pytest.mark.parametrize(
    ("flow", "real"), [("raf", True), ("raf", False), ("taf", True), ("taf", False), ("twf", True), ("twf", False)]
)
def test_each_flow_solves_gaussian_problems_with_enough_measurements_only(flow, real):
    assert gaussian_error(flow, 100, 8, real, 0) < 1e-3
    assert gaussian_error(flow, 100, 1, real, 0) > 0.3


@pytest.mark.parametrize("beyond", ["black", "open"])
@pytest.mark.parametrize("grey", [False, True])
def test_the_command_keeps_the_shape_and_sees_what_lay_beyond(cli, tmp_path, monkeypatch, grey, beyond):
    monkeypatch.chdir(tmp_path)
    cut = np.s_[:, :] if beyond == "black" else np.s_[16:-16, 16:-16]
    image, light = (planes[1][cut] if grey else planes.permute(1, 2, 0)[cut] for planes in (IMAGE, LIGHT))
    np.save("image.npy", image.numpy())
    np.save("psf.npy", (PSF[1] if grey else PSF).numpy())
    status, out, error = cli("attack", "deconvolve", "image.npy", "--psf", "psf.npy", "--out", "out.npy", "--json")
    assert (status, json.loads(out or "{}").get("beyond"), np.load("out.npy").shape) == (0, beyond, image.shape), error
    assert relative_l2(np.load("out.npy"), light) < 0.7 * relative_l2(image, light)
    Image.fromarray(to_srgb(image.numpy())).save("image.png")
    assert cli("attack", "deconvolve", "image.png", "--psf", "psf.npy", "--out", "out.png")[0] == 0
    assert relative_l2(to_linear(np.asarray(Image.open("out.png"))), light) < 0.7 * relative_l2(image, light)
    assert "replace an input" in cli("attack", "deconvolve", "image.npy", "--psf", "psf.npy", "--out", "image.npy")[2]
