"""Closing the loop on a loaded lens."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from optibench.calibration.twin.evidence import Evidence, seen_through
from optibench.calibration.twin.probing import Prober
from optibench.calibration.twin.solver import free_wavefronts
from optibench.calibration.validation import setup_of
from optibench.core import zernike
from optibench.core.bench import Bench
from optibench.core.descent import cores_for_torch
from optibench.core.lens import Lens
from optibench.core.optics import Wavefront
from optibench.core.types import Progress, silent

_DIVERSITY_WAVES = np.array([-1.0, 1.0])
_ROUNDS = 4
_WORTH_CORRECTING = 2e-9
_STROKE_COST = 10e-9  # a segment is driven fully only to gain this much


class Refinement(NamedTuple):
    """The measured distance from the intended wavefront, in nm RMS, before each correction and after the last.

    `measured` is the wavefront as it was last seen, piston and tilt aside.
    """

    errors_nm: list[float]
    measured: Lens


def refine(bench: Bench, progress: Progress = silent, *, correct: bool = True) -> Refinement:
    """Measure how the loaded lens differs from the one intended, and correct the mirror, until that gains nothing.

    Without `correct` it only measures. With a stage it looks from both sides of the focus; without one it
    sees a nearly flat lens's even modes poorly.
    """
    made, volts, errors = bench.calibration, bench.loaded.used.volts, []
    intended = bench.twin.lens(volts).dense(zernike.mode_at(len(made.mirror.static) - 1)[0])
    with cores_for_torch(), bench.source_in_focus() as sensor:
        setup = replace(setup_of(made, bench.settings), sensor=sensor)
        optics, prober = seen_through(setup, made.path), Prober(bench, setup)
        per_wave = bench.settings.source.wavelength / optics.defocus_per_metre
        low, high = np.subtract(bench.stage.limits, made.spot.position)
        travel = np.clip(_DIVERSITY_WAVES * per_wave, low, high) if made.spot.staged else np.zeros(2)
        opd = np.tile(intended, (len(travel), 1))
        windows = setup.windows(
            optics, (Wavefront(torch.from_numpy(opd)) + optics.travel(torch.from_numpy(travel))).opd.numpy()
        )
        for done in range(_ROUNDS):
            progress("Refining", done, _ROUNDS)
            frames = Evidence(prober.take_as_it_is(volts, travel, windows), setup)
            aimed = opd + frames.tilt_towards(intended, made.path)
            missed = free_wavefronts(frames, aimed, made.path, 25, shared=True)[0][zernike.SHAPE]
            errors.append(float(np.linalg.norm(missed)) * 1e9)
            influence = made.mirror.influence[zernike.SHAPE][: len(missed)]
            correction = -np.linalg.solve(
                influence.T @ influence + _STROKE_COST**2 * np.eye(influence.shape[1]), influence.T @ missed
            )
            if not correct or done == _ROUNDS - 1 or np.linalg.norm(influence @ correction) < _WORTH_CORRECTING:
                break
            bench.correct(correction)
        progress("Refining", _ROUNDS, _ROUNDS)
    bench.trim()  # the mirror crept while the stage went back
    intended[zernike.SHAPE][: len(missed)] += missed
    return Refinement(errors, Lens.from_dense(intended, "measured").untilted())
