"""The coarse search for the mirror's gain, rotation and flip."""

from dataclasses import replace

import numpy as np
import torch

from optibench.calibration.evidence import Evidence
from optibench.calibration.parameters import Parameters
from optibench.core.errors import CalibrationError
from optibench.core.mirror.plate import SEGMENTS, Placement
from optibench.core.optics import Optics, Wavefront
from optibench.core.types import Array

_GAINS = (0.2, 4.0)


def poke_commands() -> Array:
    """Every other segment of the middle ring, pushed and pulled. These move the spot the most."""
    pokes = 0.5 * np.eye(SEGMENTS)[8:24:2]
    return np.vstack([pokes, -pokes])


def find_orientation(start: Parameters, pokes: Evidence, optics: Optics) -> Parameters:
    """A spot's centroid follows the mean slope of the wavefront, however aberrated the spot is. So the moves of
    the centroid give gain and rotation as one complex factor, for the flip that explains them better.

    A half-turn with the opposite sign moves the spot alike, but bends the wavefront the other way. The frames
    were taken at a known defocus, which that bending adds to or takes from, so they tell the two apart.
    """
    moves = pokes.centroids() - pokes.centroids().mean()
    if np.abs(moves).max() < 0.1:
        raise CalibrationError("the spot does not move when the mirror does; is the mirror powered, and in the beam?")
    fits = []
    for flip in (False, True):
        opd = replace(start, orientation=Placement(flip=flip)).mirror().opd_of(pokes.probes.volts)
        rays = Wavefront(torch.from_numpy(opd - opd.mean(0))).rays()
        expected = (rays.slope @ rays.share).numpy() @ (1j, 1) * 2 * optics.f_number / optics.pixel
        factor = np.vdot(expected, moves) / np.vdot(expected, expected)
        fits.append((float(np.linalg.norm(moves - factor * expected) / np.linalg.norm(moves)), flip, factor))
    unexplained, flip, factor = min(fits)
    if unexplained > 0.5:
        raise CalibrationError("the spot does not move as a DMP40 moves it; is the beam centred on the mirror?")
    if not _GAINS[0] <= abs(factor) <= _GAINS[1]:
        raise CalibrationError(
            f"the spot moves {abs(factor):.2g} times as far as the data sheet says; check the focal lengths, "
            "the pupil's diameter and the pixel in the settings"
        )

    def misfit(candidate: Parameters) -> float:
        return float(pokes.misfit(torch.from_numpy(candidate.mirror().opd_of(pokes.probes.volts)).float(), 4).sum())

    candidates = [
        replace(start, coarse_gain=sign * abs(factor), orientation=Placement(float(np.angle(sign * factor)), flip))
        for sign in (1, -1)
    ]
    return min(candidates, key=misfit)
