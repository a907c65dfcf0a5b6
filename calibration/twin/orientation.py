"""The coarse search for the mirror's rotation and flip, and each segment's gain.

A spot's centroid follows the mean slope of the wavefront, however aberrated the spot is.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import least_squares

from optibench.calibration.blobs import blobs
from optibench.calibration.twin.evidence import signals
from optibench.calibration.twin.parameters import STATIC_ORDER, Parameters
from optibench.calibration.twin.probing import Setup
from optibench.core.errors import CalibrationError
from optibench.core.mirror.plate import SEGMENTS, Placement
from optibench.core.optics import Wavefront
from optibench.core.storage.raw_frames import Probes
from optibench.core.types import Array

POKE_BIAS = 0.08
"""A little defocus, as a drive of all segments, which keeps the spot's centroid smooth."""
_GAINS = (0.2, 4.0)
_CENTROID_ERROR = 0.1  # pixels


def poke_drives(rest: float) -> Array:
    """Each segment in turn, between two frames of none."""
    return np.asarray(rest + POKE_BIAS - 0.7 * np.pad(np.eye(SEGMENTS), ((1, 1), (0, 0))))


def centroids(probes: Probes, setup: Setup) -> Array:
    """Each frame's centre of light on the sensor, as column + i · row."""
    frames = enumerate(signals(probes, setup))
    return np.array([blobs(frame, probes.roi(i), setup.sensor.read_noise)[0].centre @ (1j, 1) for i, frame in frames])


def find_orientation(start: Parameters, pokes: Probes, setup: Setup) -> Parameters:
    """The moves of the centroid give gain and rotation as one complex factor, for the flip that explains them better.

    A half-turn with the opposite gain moves the spot alike; see `half_turned`.
    """
    moves = centroids(pokes, setup)
    moves -= (moves[0] + moves[-1]) / 2
    if np.abs(moves).max() < 0.3:
        raise CalibrationError("the spot does not move when the mirror does; is it powered, and in the beam?")

    def expected(twin: Parameters) -> Array:
        opd = twin.mirror(STATIC_ORDER).opd_of(pokes.volts)
        rays = Wavefront(torch.from_numpy(opd - opd[0])).rays()
        slopes = (rays.slope.double() @ rays.share.double()).numpy() @ (1j, 1)
        return np.asarray(slopes * 2 * setup.settings.f_number / setup.settings.camera.pixel)

    fits = []
    for flip in (False, True):
        nominal = expected(replace(start, orientation=Placement(flip=flip)))
        factor = np.vdot(nominal, moves) / np.vdot(nominal, nominal)
        fits.append((float(np.linalg.norm(moves - factor * nominal) / np.linalg.norm(moves)), flip, factor))
    unexplained, flip, factor = min(fits)
    if unexplained > 0.6:
        raise CalibrationError("the spot does not move as a DMP40 moves it; is the beam centred on the mirror?")
    if not _GAINS[0] <= abs(factor) <= _GAINS[1]:
        raise CalibrationError(
            f"the spot moves {abs(factor):.2g} times as far as the data sheet says; check the focal lengths, "
            "the pupil's diameter and the pixel in the settings"
        )
    coarse = replace(start, coarse_gain=abs(factor), orientation=Placement(float(np.angle(factor)), flip))
    free = Parameters.indices(["placement", "gain", "segment_gains"])

    def residuals(step: Array) -> Array:
        missed = (expected(coarse.moved(free, step - 1)) - moves) / (_CENTROID_ERROR + 0.02 * np.abs(moves))
        return np.concatenate([missed.real, missed.imag, step - 1])

    return coarse.moved(
        free, least_squares(residuals, np.ones(len(free)), diff_step=[1e-2] * len(free), max_nfev=3).x - 1
    )


def half_turned(twin: Parameters) -> Parameters:
    """The plate half-turned, with the opposite gain: it moves the spot alike, and bends the other way."""
    turned = replace(twin.orientation, rotation=twin.orientation.rotation + np.pi)
    return replace(twin, coarse_gain=-twin.coarse_gain, orientation=turned)
