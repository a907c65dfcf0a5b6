"""Measuring the PSFs that a plan asks for."""

import numpy as np
import torch
from scipy import ndimage

from optibench.calibration.screen.focus import difference, intended_dot, smooth
from optibench.calibration.screen.registration import DOT
from optibench.calibration.screen.viewer import Viewer, seen_dot
from optibench.core import geometry
from optibench.core.bench import Bench
from optibench.core.bench.staging import Staging
from optibench.core.records import Psf, site_masks
from optibench.core.storage.conditions import Probe, new_record
from optibench.core.storage.slots import Entry, Slots
from optibench.experiments.capture.plan import Psfs

_BILINEAR = np.outer([1, 2, 1], [1, 2, 1])


def measure(bench: Bench, staging: Staging, probe: Probe, wanted: Psfs) -> tuple[Psf, float]:
    """A PSF through the loaded lens, and its correlation with the intended one."""
    if probe.primary is not None:
        return _dot(bench, staging, probe, probe.primary)
    psf = bench.measure_psf(probe.travel, exposure=wanted.exposure, hdr=wanted.hdr)
    return psf, bench.likeness(psf, probe.travel)


def entry(slots: Slots, number: int, psf: Psf, likeness: float) -> Entry:
    return Entry(
        slots, number, new_record(roi=psf.roi, likeness=likeness, **psf.readings), psf.image.astype(np.float32)
    )


def _dot(bench: Bench, staging: Staging, probe: Probe, primary: int) -> tuple[Psf, float]:
    """A dot on the screen, whose own size stays in the image. A Bayer camera's other colours are filled in."""
    viewer, screen, roi = Viewer(bench), staging.screen, probe.roi.overlap(bench.camera.info.sensor)
    viewer.period = screen.flicker
    place = geometry.mapped(np.linalg.inv(screen.homography), np.add(staging.axis, probe.place))
    shots = viewer.shoot_dot(viewer.dots([place], [DOT], primary), roi)
    signal, seconds = seen_dot(shots, viewer.sensor), float(shots.exposure_s[0])
    if bayer := bench.camera.info.bayer:
        own = site_masks(bayer, roi)[primary]
        signal = ndimage.convolve(signal * own, _BILINEAR) / ndimage.convolve(own, _BILINEAR)
    image = np.zeros((1, *probe.roi.shape), np.float32)
    image[0][roi.within(probe.roi)] = signal / signal.sum()
    intended = intended_dot(torch.from_numpy(staging.psf.image[primary]), probe.roi.height, screen.scale(staging.axis))
    likeness = np.sqrt(1 - difference(smooth(image[0]), intended) ** 2)
    return Psf(image, probe.roi, bench.readings() | {"exposure_s": seconds}), float(likeness)
