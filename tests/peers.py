"""Other people's implementations, for tests and benchmarks to compare with."""

import hcipy
import numpy as np
import torch

from optibench import Lens
from optibench.core import zernike
from optibench.experiments.attacks.least_squares import _laplacian
from optibench.experiments.attacks.phase_retrieval import Measurements, retrieve
from optibench.experiments.networks.lstm.vocabulary import END, PAD, START, UNKNOWN


def random_lens(order, rms, seed, falloff=1.0):
    orders = np.array([n for n, _ in zernike.modes(order)])
    opd = np.random.default_rng(seed).standard_normal(len(orders)) / np.maximum(orders, 1) ** falloff
    return Lens.from_dense(opd * rms / np.linalg.norm(opd[zernike.SHAPE]))


def relative_l2(found, expected):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def hcipy_psf(lens, wavelengths, f_number, pixel, size, samples=512, nodes=5):
    """HCIPy's own modes and propagator, integrated over each pixel by a Gauss rule."""
    diameter = 10e-3
    pupil = hcipy.make_pupil_grid(samples, diameter * 1.01)
    aperture = hcipy.evaluate_supersampled(hcipy.make_circular_aperture(diameter), pupil, 8)
    cache = {}
    opd = sum(
        value * hcipy.zernike(n, m, diameter, pupil, radial_cutoff=False, cache=cache)
        for (n, m), value in lens.terms.items()
    )
    offsets, weights = np.polynomial.legendre.leggauss(nodes)
    positions = ((np.arange(size) - size // 2)[:, None] + offsets / 2).ravel() * pixel
    sensor = hcipy.CartesianGrid(hcipy.SeparatedCoords((positions, positions)))
    propagator = hcipy.FraunhoferPropagator(pupil, sensor, f_number * diameter)
    psfs = []
    for wavelength in wavelengths:
        field = hcipy.Wavefront(aperture * np.exp(2j * np.pi * opd / wavelength), wavelength)
        light = np.asarray(propagator(field).intensity).reshape(size, nodes, size, nodes)
        psfs.append(np.einsum("iajb,a,b->ij", light, weights, weights) * (pixel / 2) ** 2)
    return np.array(psfs) / (np.pi * diameter**2 / 4)


def gaussian_error(flow, unknowns, ratio, real, seed):
    """A flow's relative error, its overall phase aside, on a random Gaussian problem."""
    kind, generator = torch.float32 if real else torch.complex64, torch.Generator().manual_seed(seed)
    a = torch.randn(round(ratio * unknowns), unknowns, dtype=kind, generator=generator)
    x = torch.randn(unknowns, dtype=kind, generator=generator)
    z = retrieve(flow, Measurements(a.mv, lambda y: (y.to(a).conj() @ a).conj(), len(a), a.norm(dim=1)), (a @ x).abs())
    return float((z * torch.vdot(z, x).sgn() - x).norm() / x.norm())


def plain_least_squares(image, blur, penalty, steps=300):
    """Gradient-penalised least squares by textbook conjugate gradients."""
    residual = direction = blur.adjoint(image)
    scene, before = torch.zeros_like(residual), residual.square().sum()
    for _ in range(steps):
        change = blur.adjoint(blur(direction)) + penalty * _laplacian(direction)
        length = before / (direction * change).sum()
        scene, residual = scene + length * direction, residual - length * change
        now = residual.square().sum()
        direction, before = residual + now / before * direction, now.clamp(min=1e-30)
    return scene


def beam_search_of_one(decoder, features, beam, longest):
    """The usual search, on one picture: its open sentences are a batch, and those that have ended stand aside."""
    seen = decoder.look(features[None])
    state, sentences, ended = decoder.begin(seen, 1), [(0.0, [START])], []
    for _ in range(longest):
        state, _ = decoder.step(
            torch.tensor([[words[-1] for _, words in sentences]], device=features.device), seen, state
        )
        chances = decoder.choose(state[0][0]).log_softmax(-1)
        chances[:, [PAD, START, UNKNOWN]] = -torch.inf
        totals = (chances + chances.new_tensor([score for score, _ in sentences])[:, None]).flatten()
        scores, places = (each.tolist() for each in totals.topk(min(beam, len(totals))))
        steps = [divmod(place, chances.shape[1]) for place in places]
        grown = [(score, [*sentences[row][1], word], row) for score, (row, word) in zip(scores, steps, strict=True)]
        best = sorted(ended + grown, key=lambda each: -each[0])[:beam]
        if best[0][1][-1] == END:
            break
        ended, going = ([each for each in best if (each[1][-1] == END) == side] for side in (True, False))
        state, sentences = tuple(part[:, [row for _, _, row in going]] for part in state), [each[:2] for each in going]
    return [word for word in best[0][1] if word not in (START, END)]
