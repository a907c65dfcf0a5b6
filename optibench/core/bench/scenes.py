"""Recording what the screen shows."""

import logging
from dataclasses import replace

import numpy as np

from optibench.core.bench.exposure import expose
from optibench.core.bench.rig import Rig
from optibench.core.bench.staging import Staging
from optibench.core.errors import CalibrationError
from optibench.core.measured import ScreenModel, SensorModel
from optibench.core.optics.imaging import offset
from optibench.core.records import Response, less_hot_pixels, site_masks
from optibench.core.types import Array, Roi

_log = logging.getLogger(__name__)
_TARGET = 96  # sensor pixels across the square that registration looks at
_ROOM = 32  # sensor pixels by which it may be found away from its prediction


def in_turn(picture: Array, bayer: str | None) -> list[Array]:
    """What the screen shows for a picture: itself to a Bayer camera, and each primary to a mono camera."""
    return [picture] if bayer else [only(picture, primary) for primary in range(3)]


def whole_periods(exposure: float, period: float) -> float:
    """The longest exposure up to this one in which a flickering backlight averages out."""
    return exposure // period * period if 0 < period <= exposure else exposure


def measure_response(
    rig: Rig, sensor: SensorModel, screen: ScreenModel, axis: tuple[int, int], exposure: float | None = None
) -> Response:
    """Light the whole screen evenly, which no lens can dim. By default the exposure is such that no scene saturates."""
    info = rig.camera.info
    roi = Roi.around(axis, (128, 128)).overlap(info.sensor)
    primaries = in_turn(screen.white, None)
    rig.light(source=False)
    if exposure is None:
        found = [10e-3]
        for picture in [screen.white] if info.bayer else primaries:
            rig.show(picture)
            found.append(expose(rig, roi, sensor, found[-1]).exposure)
        exposure = whole_periods(min(found[1:]), screen.flicker)
        if exposure < screen.flicker:
            _log.warning("the exposure is shorter than the backlight's flicker, which will show; dim the screen")
    masks, hot = np.broadcast_to(site_masks(info.bayer, roi), (3, *roi.shape)), sensor.hot
    means = []
    for shown in [*primaries, None]:
        rig.show(shown)
        frame = rig.grab(exposure, roi)
        hot = sensor.hot * (1, 1, frame.exposure)
        level = less_hot_pixels(frame.pixels.astype(np.float32), roi, hot, sensor.ceiling)
        means.append((level * masks).sum((1, 2), dtype=float) / masks.sum((1, 2)))
    mixing = (np.array(means[:3]) - means[3]).T
    mixing = mixing if info.bayer else np.diag(np.diag(mixing))
    return Response(frame.exposure, means[3], mixing, info.bayer, hot, sensor.ceiling, sensor.black)


def register(rig: Rig, staging: Staging, response: Response) -> Staging:
    """Show a green square, and see how far from its prediction it is. That takes out drift and the arms' error."""
    side = max(round(_TARGET / staging.scale), 2)
    scene = np.zeros((side, side, 3), np.uint8)
    scene[..., 1] = 255
    roi = staging.roi((side, side)).grown(_ROOM).overlap(rig.camera.info.sensor)
    rig.source.set_on(False)
    rig.show(staging.picture(scene))
    raw = less_hot_pixels(
        rig.grab(response.exposure, roi).pixels.astype(np.float32), roi, response.hot, response.ceiling
    )
    mono = replace(response, bayer=None)  # what each pixel would see, were it green
    expected = staging.expected(scene, roi, mono)[1] - response.black[1]
    green = np.broadcast_to(site_masks(response.bayer, roi), (3, *roi.shape))[1]
    seen = (raw - response.black[1]) * green
    rows, columns = offset(seen, expected)
    if max(abs(rows), abs(columns)) > _ROOM or not 0.5 < seen.sum() / (expected * green).sum() < 2:
        raise CalibrationError("the screen is not seen where it was calibrated; run `optibench check`")
    return replace(staging, shift=(staging.shift[0] + rows, staging.shift[1] + columns))


def only(picture: Array, primary: int) -> Array:
    single = np.zeros_like(picture)
    single[..., primary] = picture[..., primary]
    return single
