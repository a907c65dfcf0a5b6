"""Judging a twin on frames that it was not fitted to."""

from typing import NamedTuple

import numpy as np
import torch

from optibench.calibration.twin.evidence import Evidence, seen_through
from optibench.calibration.twin.patterns import random_lenses
from optibench.calibration.twin.probing import Frames, Setup
from optibench.calibration.twin.solver import free_wavefronts
from optibench.calibration.watching import Glimpse, Watcher, unwatched
from optibench.core import zernike
from optibench.core.bench.steering import DWELL
from optibench.core.mirror.fit import fit_wavefront
from optibench.core.optics import Wavefront
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration, Verdict
from optibench.core.storage.raw_frames import Probes
from optibench.core.types import Array

MOST_ERROR = 30e-9
LEAST_CORRELATION = 0.95
STROKES = (0.45, 0.6, 0.3, 0.8, 0.35, 0.6)
"""Shares of the stroke that the lenses of the validation use."""
_MOST_WAVES = 7.0  # RMS; a wider blur is slow to compute, and too dim beside the ghost
_SCALE_DOUBT = {False: 0.001, True: 0.004}
"""No PSF shows an error that wavefront and f-number share. Simulations give this, for a laser and a broad source."""
_HOLDS_MINUTES = 5  # the drift of so long is counted in the error


class Comparison(NamedTuple):
    """Unseen frames with their prediction. `changes` is how each wavefront differs from the predicted."""

    glimpses: list[Glimpse]
    changes: Array
    verdict: Verdict


def setup_of(calibration: Calibration, settings: BenchSettings) -> Setup:
    return Setup(settings, calibration.sensor, calibration.spot, calibration.mirror.limits)


def take_unseen(
    frames: Frames, calibration: Calibration, setup: Setup, strokes: tuple[float, ...], seed: int
) -> Probes:
    mirror, rng = calibration.mirror, np.random.default_rng([seed, 1])
    lenses = random_lenses(mirror, strokes, rng, _MOST_WAVES * setup.settings.source.wavelength)
    volts = np.array([mirror.volts_for(fit_wavefront(lens, mirror)) for lens in lenses])
    windows = setup.windows(seen_through(setup, calibration.path), mirror.opd_of(volts))
    return frames.take("unseen", volts, np.zeros(len(volts)), windows, DWELL)


def compare(calibration: Calibration, unseen: Probes, setup: Setup, watch: Watcher = unwatched) -> Comparison:
    """Predict each frame, then let its wavefront go free: how far it moves estimates the prediction's error.

    A twin that is far off would not move far before it stuck, so the PSFs must also look alike. Tilt is left aside,
    since pointing drifts and does not change a PSF.
    """
    path, opd = calibration.path, calibration.mirror.opd_of(unseen.volts, unseen.lags)
    optics, changes, models, parts = seen_through(setup, path), [], [], []
    for index, predicted in enumerate(opd):
        frames = Evidence(
            _trimmed(unseen, index, optics.locate(Wavefront(torch.from_numpy(predicted)), (0, 0), 0.02).height), setup
        )
        tilt = frames.tilt_towards(predicted, path)
        change = free_wavefronts(frames, (predicted + tilt)[None], path, 14)[0]
        changes.append(change + tilt[: len(change)])
        predicted[: zernike.SHAPE.start] += changes[-1][: zernike.SHAPE.start]
        model = frames.predict(torch.from_numpy(predicted[None]).float(), path)
        models.append(model[0].numpy())
        parts.append((frames.signal[0].numpy(), frames.correlation(model)[0], frames.residual_to_noise(model)[0]))
    data, correlations, ratios = zip(*parts, strict=True)
    drift = calibration.findings.drift_nm_per_minute * _HOLDS_MINUTES
    scale = _SCALE_DOUBT[setup.settings.source.is_broad] * np.linalg.norm(opd[:, zernike.SHAPE], axis=1)
    errors = np.hypot(np.hypot(np.linalg.norm(np.array(changes)[:, zernike.SHAPE], axis=1), scale) * 1e9, drift)
    error, correlation = float(np.median(errors)), float(np.median(correlations))
    passed = error <= MOST_ERROR * 1e9 and correlation >= LEAST_CORRELATION
    limit = f"{'within' if passed else 'over'} the limit of {MOST_ERROR * 1e9:.0f} nm"
    reason = f"unseen lenses are predicted to {error:.1f} nm RMS, {limit}"
    if not correlation >= LEAST_CORRELATION:
        reason = f"unseen PSFs correlate with their prediction by {correlation:.2f}, under {LEAST_CORRELATION}"
    verdict = Verdict(bool(passed), reason, error, errors.tolist(), correlation, float(np.median(ratios)))
    glimpses = [
        Glimpse(f"Unseen lens {n}: {missed:.1f} nm RMS", frame, model, np.sqrt(setup.sensor.variance(model)))
        for n, (missed, frame, model) in enumerate(zip(errors, data, models, strict=True), 1)
    ]
    for glimpse in glimpses:
        watch(glimpse)
    return Comparison(glimpses, np.array(changes), verdict)


def _trimmed(probes: Probes, index: int, size: int) -> Probes:
    """One frame, cut to about this size."""
    cut = max(probes.frames.shape[-1] - size, 0) // 16 * 8
    inner = slice(cut, probes.frames.shape[-1] - cut)
    rest = (values[index : index + 1] for name, values in vars(probes).items() if name != "frames")
    return Probes(probes.frames[index : index + 1, inner, inner], *rest)
