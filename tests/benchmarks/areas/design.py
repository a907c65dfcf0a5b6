"""Learning a lens: the paper's camera against a plain rewrite of it, and beam search against a loop."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from benches import SHARED_DATA
from benchmarks.measure import at_least, at_most, race
from optibench.core import paper, zernike
from optibench.core.lens import orders
from optibench.core.optics import Blur
from optibench.experiments.datasets import Source, read_photo
from optibench.experiments.design import Design, design
from optibench.experiments.design.lenses import Glass
from optibench.experiments.networks.lstm import LstmCaptioner
from optibench.experiments.networks.lstm.beam import beam_search
from optibench.experiments.networks.running import as_batch
from peers import beam_search_of_one, relative_l2

ALONE = """
import json, resource, time
import torch
from optibench.core.optics import Blur
from optibench.experiments.design.lenses import Glass

began = time.perf_counter()
glass, times = Glass(350, None, torch.device("cpu")), []
for _ in range(4):
    Blur(glass.psf(), (256, 256))(torch.rand(8, 3, 256, 256)).square().mean().backward()
    times.append(time.perf_counter() - began)
status = dict(line.split(":") for line in open("/proc/self/status"))
print(json.dumps([times[0], int(status["VmHWM"].split()[0]) / 1e6]))
"""


def rows(full):
    yield from camera("cpu", 8)
    ready, memory = json.loads(subprocess.run([sys.executable, "-c", ALONE], capture_output=True, check=True).stdout)
    yield at_most("seconds to the end of the camera's first step, imports aside", ready, 5)
    yield at_most("GB of that whole process, at most", memory, 1)
    if torch.cuda.is_available():
        yield from camera("cuda", 64)
    if (SHARED_DATA / "coco").is_dir():
        for decoder in ("attention", "double"):
            yield from search(decoder)
    else:
        print(f"       the beam search's rows are left out: no data in {SHARED_DATA}")


def plain_camera(device):
    """The authors' physics, with a cached dense basis and complex64 FFTs."""
    modes, line = orders.modes_of(range(4, paper.TERMS + 1), "noll"), np.linspace(-1, 1, paper.SAMPLES)
    basis = torch.empty(len(modes), paper.SAMPLES, paper.SAMPLES)
    for row, y in enumerate(line):
        values = zernike.basis(25, line, np.full_like(line, y))[list(map(zernike.position, modes))]
        basis[:, row] = torch.from_numpy(values * (np.hypot(line, y) <= 1))
    offsets, waves = np.arange(paper.SAMPLES) - 448, np.array(paper.WAVELENGTHS)[:, None, None]
    squared, frequencies = offsets**2 + offsets[:, None] ** 2, np.fft.fftfreq(1344, paper.SAMPLE_PITCH) ** 2
    source = (squared < 447**2) * np.exp(2j * np.pi / waves * np.sqrt(paper.SAMPLE_PITCH**2 * squared + 0.25))
    transfer = np.exp(-1j * np.pi * waves * paper.SENSOR_DISTANCE * (frequencies + frequencies[:, None]))
    source, transfer = (torch.tensor(each, dtype=torch.complex64, device=device) for each in (source, transfer))
    per_micron = torch.tensor(
        2e-6 * np.pi / waves * (np.array(paper.INDICES)[:, None, None] - 1), device=device
    ).float()
    basis, bins = (
        basis.flatten(1).to(device),
        torch.eye(896).repeat_interleave(2, 0).view(256, 7, 896).sum(1).to(device),
    )

    def psf(thickness, roughness):
        height = (thickness @ basis).view(896, 896) + roughness * (2 * torch.rand(896, 896, device=device) - 1)
        field = source * torch.polar(torch.ones((), device=device), per_micron * height)
        field = torch.fft.ifft2(torch.fft.fft2(field, (1344, 1344)) * transfer)[:, :896, :896]
        binned = bins @ (field.real**2 + field.imag**2) @ bins.T
        return (binned / binned.sum((1, 2), keepdim=True)).flip(0)

    return psf


def camera(device, batch):
    torch.manual_seed(0)
    glass, plain = Glass(paper.TERMS, None, torch.device(device)).to(device), plain_camera(device)
    glass.thickness.data += 0.01 * torch.randn_like(glass.thickness)
    whole, scenes = glass.thickness.detach().clone(), torch.rand(batch, 3, 256, 256, device=device)
    whole[0] += paper.FOCUS_PATH * 1e6 / (paper.INDEX - 1)
    with torch.no_grad():
        yield at_most(
            f"relative L2 between the two, {device}", relative_l2(glass.eval().psf().cpu(), plain(whole, 0).cpu()), 1e-3
        )
    whole.requires_grad_(), glass.train()

    def ours():
        Blur(glass.psf(), (256, 256))(scenes).square().mean().backward()
        return glass.thickness.grad[0].item()

    def theirs():
        spectra = torch.fft.rfft2(scenes, (512, 512)) * torch.fft.rfft2(plain(whole, 0.02), (512, 512))
        torch.fft.irfft2(spectra)[..., 128:384, 128:384].square().mean().backward()
        return whole.grad[0].item()

    own, peer = race(ours, theirs, calls=3)
    print(f"       optibench {own * 1e3:.1f} ms; the plain rewrite {peer * 1e3:.1f} ms")
    yield at_least(
        f"times as fast as the plain rewrite, forward and backward at batch {batch}, {device}", peer / own, 2
    )
    if device == "cuda":
        yield at_most(f"ms for that on {torch.cuda.get_device_name()} (the target is an H100's)", own * 1e3, 2.5)


def search(decoder):
    """With a captioner of the paper's width, trained just enough to end its sentences as a real one does."""
    coco = {
        "format": "karpathy",
        "photos": SHARED_DATA / "coco/val2017",
        "labels": SHARED_DATA / "coco/dataset_coco.json",
    }
    stage = {"steps": 60, "rate": 0.003, "encoder_rate": 0, "checks": 1}
    splits = {"train": coco | {"split": "train"}, "validation": coco | {"split": "val"}}
    with tempfile.TemporaryDirectory() as folder:
        design(Design(**splits, captioner={"decoder": decoder, "sees": 128, "longest": 20}, clear=stage), folder)
        captioner = LstmCaptioner.load(Path(folder))
    photos = [read_photo(scene.file, 256) for scene in Source.of(coco | {"split": "test"}).read().scenes[:64]]
    with torch.no_grad():
        features = captioner._features(torch.stack([captioner.sized(as_batch([photo])[0]) for photo in photos]))

        def ours():
            return beam_search(captioner.decoder, features, 5, 50)

        def loop():
            return [beam_search_of_one(captioner.decoder, each, 5, 50) for each in features]

        yield at_least(
            f"captions of 64 that are the loop's, {decoder} LSTM",
            sum(a == b for a, b in zip(ours(), loop(), strict=True)),
            64,
        )
        own, peer = race(ours, loop, rounds=3, calls=1)
    print(f"       optibench {own * 1e3:.0f} ms; the loop {peer * 1e3:.0f} ms")
    yield at_least(f"times as fast as a loop over pictures, {decoder} LSTM", peer / own, 3)
