"""The optics against closed forms and peers, and the whole job on the simulated bench."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import torch

import optibench as ob
from benches import SHARED_DATA
from benchmarks.measure import at_least, at_most, race
from benchmarks.prysm_peer import fastest_prysm
from peers import hcipy_psf, random_lens, relative_l2

OPTICS = ob.Optics(wavelengths=[460e-9, 550e-9, 640e-9], f_number=10, pixel=3.45e-6, size=256)


def rows(full):
    yield from against_peers()
    yield from paper_camera()
    yield from demo()


def against_peers():
    for rms, falloff in ((0.1e-6, 1), (0.3e-6, 1), (1e-6, 2)):
        lens, name = random_lens(10, rms, seed=66, falloff=falloff), f"66 modes of {rms * 1e6:g} um RMS"
        reference = hcipy_psf(lens, OPTICS.wavelengths, OPTICS.f_number, OPTICS.pixel, OPTICS.size, samples=768)
        yield at_most(f"relative L2 to HCIPy, {name}", max(map(relative_l2, OPTICS.psf(lens), reference)), 0.01)
        peer, setting = fastest_prysm(lens, OPTICS, reference, 0.01)
        ours, theirs = race(lambda lens=lens: OPTICS.psf(lens), peer)
        print(f"       optibench {ours * 1e3:.2f} ms; prysm {theirs * 1e3:.2f} ms ({setting})")
        yield at_least(f"times as fast as prysm, {name}", theirs / ours, 4)
        if torch.cuda.is_available():
            found = replace(OPTICS, device="cuda").psf(lens).cpu()
            yield at_most(f"relative L2 to HCIPy on CUDA, {name}", max(map(relative_l2, found, reference)), 0.01)


def paper_camera():
    files = [SHARED_DATA / "lenses" / "paper_camera" / name for name in ("init.npz", "random.npz")]
    if not all(file.exists() for file in files):
        print(f"       the paper camera's rows are left out: no data in {SHARED_DATA}")
        return
    for file in files:
        lens = ob.Lens.load(file, order="noll", first=1, norm="rms", unit="um", quantity="glass")
        error = max(map(relative_l2, ob.PaperCamera().psf(lens), np.load(file)["psf"]))
        yield at_most(f"relative L2 to the paper's camera, {file.name}", error, 1e-4)


def demo():
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "optibench", "demo", "--out", folder, "--no-captions", "--json"]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        yield at_most("demo without captions, seconds", time.perf_counter() - start, 90)
    yield at_most("demo's true wavefront error, nm RMS", result["wavefront_error_nm"]["calibrated"], 30)
