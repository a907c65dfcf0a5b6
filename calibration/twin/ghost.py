"""Finding a copy of the spot that the mirror does not blur."""

from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import uniform_filter
from scipy.optimize import least_squares
from torch.nn.functional import avg_pool2d

from optibench.calibration.twin.evidence import seen_through, signals
from optibench.calibration.twin.parameters import Parameters
from optibench.calibration.twin.probing import Setup
from optibench.core import zernike
from optibench.core.lens import Lens
from optibench.core.measured import Ghost
from optibench.core.optics import Optics
from optibench.core.optics.path import add_image
from optibench.core.storage.raw_frames import Probes
from optibench.core.types import Array, Roi

_BOXES = (2, 6, 14, 30)  # pixels across a ghost, from sharp to well out of focus
_MODEL_ERROR = 0.03  # of the light in a pixel, at the least
_LEAST_SIGNIFICANCE = 5
_LEAST_CONTRAST = 0.08  # against the spread spot, whose errors and halo are fainter
_LEAST_SHARE = 2e-5


def find_ghost(twin: Parameters, wide: Probes, setup: Setup) -> Ghost:
    """`wide` are frames of the whole sensor with the spot spread thin, on either side of the focus in turn.

    The ghost is what the twin does not explain.
    """
    optics, axis, whole = seen_through(setup, twin.path), tuple(wide.axes[0].tolist()), Roi(0, 0, *setup.spot.sensor)
    data, model = signals(wide, setup), np.zeros(wide.frames.shape, np.float32)
    for frame, predicted, opd in zip(data, model, twin.opd([wide]), strict=True):
        window = optics.locate(lens := Lens.from_dense(opd), axis).grown(32)
        add_image(torch.from_numpy(predicted), whole, optics.psf_on(lens, axis, window)[0], window)
        lit = predicted > predicted.max() / 100
        frame -= np.median(frame[::7, ::7])
        for rows, columns in np.ndindex(2, 2):  # each colour of a Bayer sensor has its own brightness
            site = np.s_[rows::2, columns::2]
            predicted[site] *= max(frame[site][lit[site]].sum() / predicted[site][lit[site]].sum(), 0)
    hot = setup.sensor.hot[:, :2].astype(int)
    excess = data - model
    excess[:, hot[:, 0], hot[:, 1]] = 0
    smooth = uniform_filter(model, (1, 6, 6))
    variance = setup.sensor.variance(model) + (_MODEL_ERROR * smooth) ** 2
    covered = smooth > smooth.max((1, 2), keepdims=True) / 100
    sites = np.array([[model[:, row::2, column::2].sum() for column in (0, 1)] for row in (0, 1)]) * 4
    peaks = (_peak(excess, variance, covered, box) for box in _BOXES)
    spots = [
        _fit_spot(optics, excess.sum(0), variance.sum(0), sites, *peak[1:])
        for peak in peaks
        if peak[0] > _LEAST_SIGNIFICANCE
    ]
    explained, row, column, blur, share = max(spots, default=(0.0,) * 5)
    area = max(np.pi / 4 * (blur / optics.f_number / optics.pixel) ** 2, 4)
    contrast = share * float(model.sum()) / area / float(np.median(smooth[covered]) * len(model))
    if share < _LEAST_SHARE or contrast < _LEAST_CONTRAST or explained < _LEAST_SIGNIFICANCE**2:
        return Ghost()
    # An image in one plane does not tell the sign of its defocus. Without a stage, most is the camera's own.
    defocus = twin.mirror().static[zernike.DEFOCUS] * optics.defocus_per_metre
    return Ghost(
        share / (1 + share), (float(row - axis[0]), float(column - axis[1])), float(np.copysign(blur, defocus))
    )


def _fit_spot(
    optics: Optics, excess: Array, variance: Array, sites: Array, box: int, place: tuple[int, int]
) -> tuple[float, ...]:
    """The χ² that a defocused spot explains near a place; its row, column and defocus; and its share of `sites`, the
    light that each of the sensor's first 2 × 2 pixels would get from the whole beam.
    """
    patch, whole = Roi.around(place, (2 * box + 32,) * 2), Roi(0, 0, *excess.shape)
    inside = patch.overlap(whole)
    weights = variance[inside.within(whole)].astype(float) ** -0.5

    def whitened(image: Array) -> Array:
        return np.asarray((image - np.average(image, weights=weights**2)) * weights).ravel()

    seen = whitened(excess[inside.within(whole)])
    response = sites[np.ix_(*((np.arange(inside.shape[axis]) + inside[axis]) % 2 for axis in (0, 1)))]
    per_pixel = optics.f_number * optics.pixel  # the defocus that widens a spot by one

    def project(point: Array) -> tuple[float, Array]:
        row, column, blur = point
        image = replace(optics, defocus=blur * per_pixel).psf_on(Lens({}), (row, column), patch)[0].numpy()
        shape = whitened(image[inside.within(patch)] * response)
        share = max(float(shape @ seen / (shape @ shape)), 0)
        return share, share * shape - seen

    def missed_at(point: Array) -> Array:
        return project(point)[1]

    def jacobian(point: Array) -> Array:
        return np.stack([(missed_at(point + step) - missed_at(point - step)) / 0.1 for step in np.eye(3) * 0.05], 1)

    starts = [np.array([*place, blur]) for blur in np.linspace(1, 2 * box + 4, 6)]
    start = min(starts, key=lambda point: float(np.square(missed_at(point)).sum()))
    point = least_squares(missed_at, start, jacobian, max_nfev=6).x
    share, missed = project(point)
    return float(seen @ seen - missed @ missed), point[0], point[1], point[2] * per_pixel, share


def _peak(excess: Array, variance: Array, covered: Array, box: int) -> tuple[float, int, tuple[int, int]]:
    """The square of this size that stands out most on both sides of the focus, which an error of the twin does not.

    Where the spot covers it, those errors are its yardstick. Each side has two frames, since a faulty segment's
    caustic may hide it in one.
    """
    scores = []
    for frame, noise, lit in zip(excess, variance, covered, strict=True):
        sums, spread = (avg_pool2d(torch.from_numpy(image)[None], 2)[0].numpy() for image in (frame, noise))
        above = uniform_filter(sums, box // 2) - uniform_filter(sums, box + 7)  # scattered light is smooth
        score, lit = above * box / np.sqrt(uniform_filter(spread, box // 2)), lit[1::2, 1::2]
        score[lit] /= max(1.48 * np.median(np.abs(score[lit])), 1)
        scores.append(score)
    least = np.minimum(np.max(scores[::2], axis=0), np.max(scores[1::2], axis=0))
    row, column = np.unravel_index(np.argmax(least), least.shape)
    return float(least[row, column]), box, (2 * int(row), 2 * int(column))
