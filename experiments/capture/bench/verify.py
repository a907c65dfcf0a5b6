"""Whether a capture shows the scene that was meant, judged on cells of a few scene pixels."""

import numpy as np
import torch
from torch import Tensor

from optibench.core import geometry
from optibench.core.optics.warping import warp
from optibench.core.records import Capture, site_masks
from optibench.core.types import Array, Roi

_CELL = 4  # scene pixels
_DARK = 0.05  # of white: a darker scene is judged as if it were this bright
_LEAST_STALE, _LEAST_CHANGE = 0.15, 0.02
_BLACK_DOUBT = 0.1  # digital numbers
_FLICKER_DEPTH = 0.5


def expected_cells(capture: Capture, light: Tensor) -> Array:
    """The light on a capture's `view`, as the mean of each cell of its frames: 3 × rows × columns."""
    roi, step = capture.roi, _step(capture)
    backward = np.linalg.inv(capture.footprint.matrix) @ geometry.similarity(step, roi[:2])
    return warp(light, capture.view, backward, Roi(0, 0, roi.height // step, roi.width // step)).numpy()


def judge(
    capture: Capture, expected: Array, before: Array | None, flicker: float, tolerance: float
) -> tuple[float, str | None]:
    """How far a capture is from the expected cells, and what is wrong with it if anything is.

    The distance is the larger of the relative RMS difference and the worst local one, in units of white, beyond the
    noise. `before`
    are the cells of the scene that the screen showed last, and `flicker` is the backlight's period.
    """
    response = capture.response
    seen, usable = _seen_cells(capture)
    swing = tolerance + (_FLICKER_DEPTH * abs(np.sinc(response.exposure / flicker)) if flicker else 0)
    if before is None or before.shape != expected.shape:
        before = expected
    if not response.bayer:  # each frame follows another primary's
        signal = np.diag(response.mixing)[:, None, None]
        before = np.concatenate([(before * signal)[2:], (expected * signal)[:2]]) / signal
    distance, stale = 0.0, False
    rounding = _BLACK_DOUBT / np.diag(response.mixing)
    for cells, doubt in zip(np.stack([seen, expected, before], 1) * usable, rounding, strict=True):
        got, meant, last = _smooth(cells)
        gain = np.clip(np.vdot(got, meant) / max(np.vdot(meant, meant), 1e-12), 1 - swing, 1 + swing)
        missed, change, level = got - gain * meant, last - gain * meant, _rms(meant) + _DARK
        noise = 0.5 * float(np.median(np.abs(cells[0] - gain * cells[1] - missed)))  # of a smoothed cell
        distance = max(
            distance, (_rms(missed) - 2 * noise - doubt) / level, float(np.abs(missed).max()) - 8 * noise - doubt
        )
        towards = float(np.mean(missed * change)) / max(_rms(change), 1e-9)
        stale |= towards - doubt > max(_LEAST_STALE * _rms(change), _LEAST_CHANGE * level, 0.7 * _rms(missed))
    distance = float(distance)
    if stale:
        return distance, "a frame shows the picture before it; raise screen.latency"
    if distance > tolerance:
        return distance, f"a frame differs from its scene by {distance:.0%}; does a window cover the screen?"
    return distance, None


def _step(capture: Capture) -> int:
    return 2 * max(round(_CELL * capture.footprint.scale / 2), 2)


def _seen_cells(capture: Capture) -> tuple[Array, Array]:
    """The linear light of each cell, and which cells do not saturate."""
    response, raw, step = capture.response, capture.raw, _step(capture)
    rows, columns = (n // step for n in capture.roi.shape)
    cut = raw[:, : rows * step, : columns * step]
    sums = cut.reshape(len(raw), rows, step // 2, 2, -1).sum(2, np.uint32)
    sites = sums.reshape(len(raw), rows, 2, columns, step // 2, 2).sum(4) * (4 / step**2)
    masks = np.broadcast_to(site_masks(response.bayer, capture.roi._replace(height=2, width=2)), (3, 2, 2))
    colours = (sites * masks[:, None, :, None]).sum((2, 4)) / masks.sum((1, 2))[:, None, None]
    light = np.einsum("pc,cij->pij", np.linalg.inv(response.mixing), colours - response.black[:, None, None])
    peaks = cut.reshape(len(raw), rows, step, -1).max((0, 2)).reshape(rows, columns, step).max(-1)
    return light, peaks < response.ceiling


def _smooth(cells: Array) -> Array:
    """So that a sharp edge, one pixel off, does not count."""
    return torch.nn.functional.avg_pool2d(torch.from_numpy(cells.astype(np.float32)), 3, 1, 1).numpy()


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
