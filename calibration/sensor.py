"""The sensor: darks, hot pixels, gain and read noise by photon transfer, and the linear range."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from optibench.calibration.spot import find_spot, uniform
from optibench.core.bench import Bench
from optibench.core.bench.exposure import clipping, expose
from optibench.core.errors import CalibrationError
from optibench.core.measured import SensorModel
from optibench.core.storage.raw_frames import Shots
from optibench.core.types import Array, Roi

_DARK_SECONDS = (0.1, 1.0)
_MOST_STRAY = 0.25  # of the range, in a second
_BLOCK = 16
_DEFOCUS = 0.15  # of the mirror's range: a disc of some thousand pixels, at every level up to its brightest
_LEVELS = (0.06, 0.2, 0.5, 1.0)  # times the exposure that nearly fills the range
_UNDEREXPOSED, _OVEREXPOSED = 0.4, (1.0, 1.6, 2.4)
_REPEATS = 4
_LINEAR = 0.02


def measure_sensor(bench: Bench) -> SensorModel:
    """It needs the point source on the sensor, and leaves it on."""
    return fit_sensor(shoot_sensor(bench))


def shoot_sensor(bench: Bench) -> dict[str, Shots]:
    info = bench.camera.info

    def take(roi: Roi | None, exposures: Iterable[float]) -> Shots:
        frames = [bench.grab(float(np.clip(seconds, *info.exposure_limits)), roi) for seconds in exposures]
        return Shots.of(frames, full_scale=info.full_scale)

    bench.look_at("source")
    bench.light(source=False)
    middle = Roi.around(info.sensor.centre, (512, 512)).overlap(info.sensor)
    bias, darks = take(middle, (0, 0)), take(None, _DARK_SECONDS)
    sensor = _darks(bias, darks)
    roi = Roi.around(find_spot(bench, sensor).pixel, (320, 320)).overlap(info.sensor)
    bench.approach(uniform(bench, _DEFOCUS))
    bench.clock.sleep(2)  # so that no fringe creeps between two frames
    exposure = expose(bench, roi, sensor).exposure
    bench.clock.sleep(10 * exposure)
    transfer = take(roi, exposure * np.repeat(_LEVELS, _REPEATS))
    linearity = take(roi, exposure * np.array([_UNDEREXPOSED] * _REPEATS + [*_OVEREXPOSED]))
    return {"bias": bias, "darks": darks, "transfer": transfer, "linearity": linearity}


def fit_sensor(shots: Mapping[str, Shots]) -> SensorModel:
    sensor = _darks(shots["bias"], shots["darks"])
    sensor = replace(sensor, gain=_photon_transfer(sensor, shots["transfer"]))
    return replace(sensor, ceiling=_linear_range(sensor, shots["linearity"]))


def _darks(bias: Shots, darks: Shots) -> SensorModel:
    (first, second), (short, long), full_scale = bias.frames, darks.each(), darks.notes["full_scale"]
    if fault := clipping(first):
        raise CalibrationError(str(fault))
    black, noise = float(first.mean()), max(float(np.std(first - second.astype(float)) / np.sqrt(2)), 0.3)
    span = full_scale - black
    risen = long.pixels.astype(np.float32) - black
    rows, columns = (n // _BLOCK * _BLOCK for n in risen.shape)
    blocks = np.minimum(risen[:rows, :columns], span / 2).reshape(rows // _BLOCK, _BLOCK, -1, _BLOCK).mean((1, 3))
    level = float(np.median(blocks))
    if level > _MOST_STRAY * span * long.exposure or blocks.max() - level > 0.02 * span + level:
        raise CalibrationError(
            "light reaches the camera while the source is off; darken the room, and check that the shutter closes"
        )
    local = (
        ndimage.zoom(blocks, np.divide(risen.shape, blocks.shape), order=0, mode="nearest", grid_mode=True)
        if level > 10 * noise
        else level
    )
    spread = 1.48 * float(np.median(np.abs(risen - local)[::5, ::5]))
    places = np.nonzero(risen - local > 7 * max(spread, noise))
    rates = np.where(
        long.pixels[places] < 0.9 * full_scale,
        risen[places] / long.exposure,
        (short.pixels[places] - black) / short.exposure,
    )
    typical = risen[::5, ::5]
    rate = max(float(typical[np.abs(typical - level) < 5 * max(spread, noise) + level].mean()), 0) / long.exposure
    return SensorModel(black, full_scale, noise, 1.0, rate, np.column_stack([*places, rates - rate]))


def _signals(sensor: SensorModel, shots: Shots) -> Array:
    return np.array([sensor.signal(frame) for frame in shots.each()], float)


def _photon_transfer(sensor: SensorModel, shots: Shots) -> float:
    """The variance of a pixel rises with its mean, by the gain.

    It is taken from the second difference of three frames, which creep and drift hardly enter. They are scaled alike,
    since the source flickers.
    """
    excess, means = 0.0, 0.0
    levels = _signals(sensor, shots).reshape(-1, _REPEATS, *shots.roi.shape)
    for (chooser, *frames), dark in zip(levels, sensor.dark_rate * shots.exposure_s[::_REPEATS], strict=True):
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


def _linear_range(sensor: SensorModel, shots: Shots) -> float:
    """Where bright pixels fall behind the dim ones of the same frame."""
    span, signals, seconds = sensor.ceiling - sensor.black, _signals(sensor, shots), shots.exposure_s
    reference = signals[:_REPEATS].mean(0)
    stray = sensor.dark_rate * seconds[0] / _UNDEREXPOSED  # which would fill the range
    reference *= (reference > 0) & (stray < 0.05 * span)
    expected, seen = [], []
    for frame, longer in zip(signals[_REPEATS:], seconds[_REPEATS:] / seconds[0], strict=True):
        rough = reference * longer
        dim = (rough > 0.05 * span) & (rough < 0.3 * span)
        if dim.sum() >= 16 and frame[dim].sum() > 0:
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
