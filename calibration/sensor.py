"""The sensor: darks, hot pixels, gain and read noise by photon transfer, and the linear range."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from optibench.calibration.spot import find_spot, uniform
from optibench.core.bench import Bench
from optibench.core.bench.exposure import clipping, expose
from optibench.core.errors import CalibrationError
from optibench.core.measured import SensorModel
from optibench.core.types import Array, Roi

_DARK_SECONDS = (0.1, 1.0)
_MOST_STRAY = 0.25  # of the range, in a second
_BLOCK = 16
_DEFOCUS = 0.15  # of the mirror's range: a disc of some thousand pixels, at every level up to its brightest
_LEVELS = (0.06, 0.2, 0.5, 1.0)  # times the exposure that nearly fills the range
_OVEREXPOSED = (0.4, 1.0, 1.6, 2.4)
_LINEAR = 0.02


def measure_sensor(bench: Bench) -> SensorModel:
    """It needs the point source on the sensor, and leaves it on."""
    sensor = _darks(bench)
    roi = Roi.around(find_spot(bench, sensor).pixel, (320, 320)).overlap(bench.camera.info.sensor)
    bench.approach(uniform(bench, _DEFOCUS))
    bench.clock.sleep(2)  # so that no fringe creeps between two frames
    exposure = expose(bench, roi, sensor).exposure
    bench.clock.sleep(10 * exposure)
    sensor = replace(sensor, gain=_photon_transfer(bench, sensor, roi, exposure))
    return replace(sensor, ceiling=_linear_range(bench, sensor, roi, exposure))


def _darks(bench: Bench) -> SensorModel:
    info = bench.camera.info
    bench.look_at("source")
    bench.light(source=False)
    middle = Roi.around(info.sensor.centre, (512, 512)).overlap(info.sensor)
    first, second = (bench.grab(info.exposure_limits[0], middle).pixels for _ in range(2))
    if fault := clipping(first):
        raise CalibrationError(str(fault))
    black, noise = float(first.mean()), max(float(np.std(first - second.astype(float)) / np.sqrt(2)), 0.3)
    span = info.full_scale - black
    short, long = (bench.grab(float(np.clip(seconds, *info.exposure_limits))) for seconds in _DARK_SECONDS)
    risen = long.pixels.astype(np.float32) - black
    rows, columns = (n // _BLOCK * _BLOCK for n in info.shape)
    blocks = np.minimum(risen[:rows, :columns], span / 2).reshape(rows // _BLOCK, _BLOCK, -1, _BLOCK).mean((1, 3))
    level = float(np.median(blocks))
    if level > _MOST_STRAY * span * long.exposure or blocks.max() - level > 0.02 * span + level:
        raise CalibrationError(
            "light reaches the camera while the source is off; darken the room, and check that the shutter closes"
        )
    local = (
        ndimage.zoom(blocks, np.divide(info.shape, blocks.shape), order=0, mode="nearest", grid_mode=True)
        if level > 10 * noise
        else level
    )
    spread = 1.48 * float(np.median(np.abs(risen - local)[::5, ::5]))
    places = np.nonzero(risen - local > 7 * max(spread, noise))
    rates = np.where(
        long.pixels[places] < 0.9 * info.full_scale,
        risen[places] / long.exposure,
        (short.pixels[places] - black) / short.exposure,
    )
    typical = risen[::5, ::5]
    rate = max(float(typical[np.abs(typical - level) < 5 * max(spread, noise) + level].mean()), 0) / long.exposure
    return SensorModel(black, info.full_scale, noise, 1.0, rate, np.column_stack([*places, rates - rate]))


def _frames(bench: Bench, sensor: SensorModel, roi: Roi, exposure: float, count: int) -> list[Array]:
    seconds = float(np.clip(exposure, *bench.camera.info.exposure_limits))
    return [sensor.signal(bench.grab(seconds, roi)).astype(float) for _ in range(count)]


def _photon_transfer(bench: Bench, sensor: SensorModel, roi: Roi, exposure: float) -> float:
    """The variance of a pixel rises with its mean, by the gain.

    It is taken from the second difference of three frames, which creep and drift hardly enter. They are scaled alike,
    since the source flickers.
    """
    excess, means = 0.0, 0.0
    for level in _LEVELS:
        chooser, *frames = _frames(bench, sensor, roi, exposure * level, 4)
        dark = sensor.dark_rate * np.clip(exposure * level, *bench.camera.info.exposure_limits)
        lit = (chooser > 5 * np.sqrt(sensor.read_noise**2 + dark)) & (
            chooser + dark < 0.85 * (sensor.ceiling - sensor.black)
        )
        if lit.any():
            light = np.array(frames)[:, lit]
            light *= light.mean() / light.mean(1, keepdims=True)
            weights = 1 / (chooser[lit] + dark)
            excess += float(weights @ (np.diff(light, 2, 0)[0] ** 2 / 6 - sensor.read_noise**2))
            means += float(weights @ (light.mean(0) + dark))
    if not excess > 0 < means:
        raise CalibrationError("the camera's noise does not rise with its signal; is it denoising its frames?")
    return excess / means


def _linear_range(bench: Bench, sensor: SensorModel, roi: Roi, exposure: float) -> float:
    """Where bright pixels fall behind the dim ones of the same frame."""
    span = sensor.ceiling - sensor.black
    reference = np.mean(_frames(bench, sensor, roi, exposure * _OVEREXPOSED[0], 4), 0)
    reference *= (reference > 0) & (sensor.dark_rate * exposure < 0.05 * span)  # stray light would fill the range
    expected, seen = [], []
    for factor in _OVEREXPOSED[1:]:
        (frame,) = _frames(bench, sensor, roi, exposure * factor, 1)
        rough = reference * factor / _OVEREXPOSED[0]
        dim = (rough > 0.05 * span) & (rough < 0.3 * span)
        if dim.sum() >= 16 and frame[dim].sum() > 0 and exposure * factor <= bench.camera.info.exposure_limits[1]:
            expected.append(reference[rough > 0.3 * span] * frame[dim].sum() / reference[dim].sum())
            seen.append(frame[rough > 0.3 * span])
    steps = (np.concatenate([[], *expected]) / span * 20).astype(int)
    counts = np.bincount(steps, minlength=20)
    seen_sum, expected_sum = (np.bincount(steps, np.concatenate([[], *part]), 20) for part in (seen, expected))
    for step in range(20):
        doubt = 3 * np.sqrt(sensor.variance(expected_sum[step]) * 3)
        if counts[step] and abs(seen_sum[step] - expected_sum[step]) > _LINEAR * expected_sum[step] + doubt:
            if step < 10:
                raise CalibrationError(f"the camera is not linear above {step / 20:.0%} of its range; is its gamma on?")
            return float(sensor.black + step / 20 * span)
    return sensor.ceiling
