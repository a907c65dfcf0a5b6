"""Putting a scene on the screen, and knowing where its light will land."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import torch

from optibench.core.bench.exposure import black_level, expose
from optibench.core.bench.rig import Rig
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.mirror.fit import LensFit
from optibench.core.optics import Blur
from optibench.core.records import Footprint, Psf, Response, site_masks
from optibench.core.resampling import area_matrix, scene_kernel, to_linear, to_srgb
from optibench.core.twin import default_scale
from optibench.core.types import Array, Roi, Shape

_SAME_SCALE = 0.02


@dataclass(frozen=True, eq=False)
class Staging:
    """Scenes at one scale through one lens. The middle of the screen is imaged on the optical axis.

    Attributes:
        psf: The lens's PSF in the screen's light. Its window sets the margins of screen and camera.
        scale: Sensor pixels per scene pixel.
    """

    rig: Rig
    fit: LensFit
    psf: Psf
    scale: float

    def footprint(self, shape: Shape) -> Footprint:
        """Where a scene of this shape lands. One that does not fit the sensor is refused."""
        patch, screen_scale = self._patch(shape), self.rig.settings.screen_scale
        top, left = (
            self.psf.roi.centre[axis] + 0.5 + (patch[axis] - self.rig.screen.shape[axis] // 2 - 0.5) * screen_scale
            for axis in (0, 1)
        )
        rows, columns = self.rig.camera.info.shape
        if min(top, left) < 0 or top + shape[0] * self.scale > rows or left + shape[1] * self.scale > columns:
            raise InputError(self._too_large(shape, f"the sensor's {rows} × {columns} pixels"))
        return Footprint(top, left, self.scale, *shape)

    def roi(self, shape: Shape) -> Roi:
        """The camera's region for scenes up to this shape: the scene and its blur, as far as the sensor goes."""
        place, reach = (
            self.footprint(shape),
            self.psf.reach + 2 * ceil(self.scale * self._stretch + self.scale),
        )
        sharp = Roi(int(place.top), int(place.left), *(ceil(n * self.scale) for n in shape))
        return sharp.grown(reach).overlap(self.rig.camera.info.sensor)

    def picture(self, scene: Array) -> Array:
        """The whole screen: the scene, resampled in linear light, with black around it."""
        patch = self._patch((scene.shape[0], scene.shape[1]))
        rows = area_matrix(0, self._stretch, patch.height, scene.shape[0])
        columns = area_matrix(0, self._stretch, patch.width, scene.shape[1])
        light = rows @ to_linear(scene).transpose(2, 0, 1) @ columns.T / self._stretch**2
        picture = np.zeros((*self.rig.screen.shape, 3), np.uint8)
        picture[patch.within(Roi(0, 0, *self.rig.screen.shape))] = to_srgb(light).transpose(1, 2, 0)
        return picture

    def lost(self, scene: Array, view: Roi) -> float:
        """The share of a scene's light that misses a view of scene pixels."""
        light = torch.from_numpy(to_linear(scene)).permute(2, 0, 1) + 1e-9
        kernel = torch.from_numpy(scene_kernel(self.psf.image, self.scale))
        return max(1 - float(Blur(kernel, (scene.shape[0], scene.shape[1]), view)(light).sum() / light.sum()), 0.0)

    @property
    def _stretch(self) -> float:
        """Scene pixels per screen pixel."""
        return self.rig.settings.screen_scale / self.scale

    def _patch(self, shape: Shape) -> Roi:
        """The screen pixels that show a scene. The screen must stay black for the blur's reach around them."""
        rows, columns = self.rig.screen.shape
        height, width = (ceil(n / self._stretch - 1e-6) for n in shape)
        black = ceil(self.psf.reach / self.rig.settings.screen_scale)
        if height + 2 * black > rows or width + 2 * black > columns:
            raise InputError(self._too_large(shape, f"the screen with a black margin of {black} pixels"))
        return Roi.around((rows // 2, columns // 2), (height, width))

    def _too_large(self, shape: Shape, what: str) -> str:
        return (
            f"a scene of {shape[0]} × {shape[1]} pixels at {self.scale:.3g} sensor pixels each does not fit "
            f"{what}; use smaller scenes or a smaller scale"
        )


def scale_for(rig: Rig, lens: Lens, asked: float | None) -> float:
    """Sensor pixels per scene pixel for a lens on this bench. One that would misstate its privacy is refused."""
    own = default_scale(rig.settings, lens)
    if asked is not None and lens.scale is not None and abs(asked / own - 1) > _SAME_SCALE:
        raise InputError(
            f"the lens {lens.name!r} was designed for {own:.3g} sensor pixels per scene pixel on this bench, "
            f"not {asked:.3g}; use that scale, or remove the scale from the lens"
        )
    scale = own if asked is None else asked
    least = 2 if rig.camera.info.bayer else 1
    if not least - 1e-6 <= scale <= 64:
        raise InputError(f"{scale:.3g} sensor pixels per scene pixel is outside {least} to 64 on this camera")
    if scale < rig.settings.screen_scale * (1 - _SAME_SCALE):
        raise InputError(
            f"a scene pixel of {scale:.3g} sensor pixels is finer than a screen pixel, which covers "
            f"{rig.settings.screen_scale:.3g}, so the screen itself would blur the scene; move it farther away"
        )
    return scale


def record(rig: Rig, picture: Array, roi: Roi, exposure: float) -> Array:
    """Raw frames of a picture: one on a Bayer camera, and one for each primary on a mono camera."""
    rig.source.set_on(False)
    frames = []
    for shown in [picture] if rig.camera.info.bayer else [_only(picture, primary) for primary in range(3)]:
        rig.show(shown)
        frames.append(rig.grab(exposure, roi).pixels)
    return np.stack(frames)


def measure_response(rig: Rig, axis: tuple[int, int]) -> Response:
    """Light the whole screen, which no lens can dim, and fix the exposure so that no scene can saturate."""
    info = rig.camera.info
    roi = Roi.around(axis, (128, 128)).overlap(info.sensor)
    white = np.full((*rig.screen.shape, 3), 255, np.uint8)
    primaries = [_only(white, primary) for primary in range(3)]
    black = black_level(rig, roi, info.exposure_limits[0])
    exposures = []
    for picture in [white] if info.bayer else primaries:
        rig.show(picture)
        exposures.append(expose(rig, roi, black).exposure)
    exposure = min(exposures)

    black = black_level(rig, roi, exposure)
    masks = np.broadcast_to(site_masks(info.bayer, roi), (3, *roi.shape))
    mixing = np.zeros((3, 3))
    for primary, picture in enumerate(primaries):
        rig.show(picture)
        mixing[:, primary] = ((rig.grab(exposure, roi).pixels - black) * masks).sum((1, 2)) / masks.sum((1, 2))
    rig.show(None)
    return Response(exposure, black, mixing if info.bayer else np.diag(np.diag(mixing)), info.bayer)


def _only(picture: Array, primary: int) -> Array:
    single = np.zeros_like(picture)
    single[..., primary] = picture[..., primary]
    return single
