"""Putting a scene on the screen, and knowing where its light will land."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
import torch
from torch import Tensor

from optibench.core import geometry
from optibench.core.errors import InputError
from optibench.core.measured import ScreenModel
from optibench.core.mirror.fit import LensFit
from optibench.core.optics import Blur
from optibench.core.optics.warping import scene_kernel, warp
from optibench.core.records import Capture, Footprint, Psf, Response, site_masks
from optibench.core.resampling import area_matrix, to_planes
from optibench.core.types import Array, Roi, Shape

_WANDER = 8  # sensor pixels by which the image may be found away from its prediction


@dataclass(frozen=True, eq=False)
class Staging:
    """Scenes at one scale through one lens. A scene's middle is imaged on the optical axis.

    A scene is shown so that it lands upright on the sensor, however the optics turn or mirror the screen. Otherwise
    it would meet the PSF in another orientation than the lens was designed in.

    Attributes:
        psf: The lens's PSF in the screen's light. Its window sets the margins of screen and camera.
        scale: Sensor pixels per scene pixel.
        travel: How far the camera stands behind the scenes' focus.
        shift: How far the image was found from its prediction, in sensor rows and columns.
    """

    screen: ScreenModel
    axis: tuple[int, int]
    fit: LensFit
    psf: Psf
    scale: float
    travel: float = 0.0
    shift: tuple[float, float] = (0.0, 0.0)

    def footprint(self, shape: Shape) -> Footprint:
        """Where a scene of this shape lands. One that does not fit the sensor is refused."""
        patch, sensor = self._patch(shape), Roi(0, 0, *self.screen.sensor)
        turned = np.eye(3)
        turned[:2] = np.column_stack([self._turn, np.maximum(-self._turn @ shape, 0)])
        place = Footprint(self._to_sensor @ geometry.similarity(1 / self._stretch, patch[:2]) @ turned, *shape)
        if place.on_sensor().overlap(sensor) != place.on_sensor():
            raise InputError(self._too_large(shape, f"the sensor's {sensor.height} × {sensor.width} pixels"))
        return place

    def roi(self, shape: Shape) -> Roi:
        """The camera's region for scenes up to this shape: the scene and its blur, as far as the sensor goes."""
        blurred = self.footprint(shape).on_sensor(ceil(self.psf.reach / self.scale + self._stretch) + 1)
        return blurred.grown(_WANDER).overlap(Roi(0, 0, *self.screen.sensor))

    def beyond_field(self, shape: Shape) -> str | None:
        """What to tell the user if a scene reaches past the field in which one PSF holds."""
        reach = float(np.hypot(*shape)) * self.scale / 2
        if reach <= self.screen.field:
            return None
        return (
            f"a scene of {shape[0]} × {shape[1]} pixels reaches {reach:.0f} sensor pixels from the axis, and one PSF "
            f"holds only to {self.screen.field:.0f}; its corners are blurred otherwise than predicted"
        )

    def picture(self, scene: Array) -> Array:
        """The whole screen: the scene, resampled in linear light and evened out, with black around it."""
        patch, whole = self._patch((scene.shape[0], scene.shape[1])), Roi(0, 0, *self.screen.shape)
        scene = np.flip(
            scene if self._turn[0, 0] else scene.swapaxes(0, 1), tuple(np.flatnonzero(self._turn.sum(1) < 0).tolist())
        )
        rows = area_matrix(0, self._stretch, patch.height, scene.shape[0])
        columns = area_matrix(0, self._stretch, patch.width, scene.shape[1])
        light = rows @ to_planes(scene) @ columns.T / self._stretch**2
        picture = np.zeros((*whole.shape, 3), np.uint8)
        picture[patch.within(whole)] = self.screen.values_for(light * self.screen.evening[patch.within(whole)])
        return picture

    def expected(self, scene: Array, roi: Roi, response: Response) -> Array:
        """The raw frames of a scene as the twin predicts them, without noise."""
        shape, whole = (scene.shape[0], scene.shape[1]), Roi(0, 0, *self.screen.shape)
        patch, sharp = self._patch(shape), self.footprint(shape).on_sensor(2)
        values = self.picture(scene)[patch.within(whole)].transpose(2, 0, 1)
        light = np.stack([table[plane] for table, plane in zip(self.screen.response, values, strict=True)])
        light /= self.screen.evening[patch.within(whole)]
        image = warp(torch.from_numpy(light), patch, np.linalg.inv(self._to_sensor), sharp)
        view = Roi(roi.top - sharp.top, roi.left - sharp.left, *roi.shape)
        blurred = Blur(torch.from_numpy(self.psf.image), sharp.shape, view)(image).numpy()
        colours = np.einsum("cp,pij->cij", response.mixing, blurred) + response.black[:, None, None]
        return np.asarray((colours * site_masks(response.bayer, roi)).sum(0)[None] if response.bayer else colours)

    def capture(self, scene: Array, raw: Array, roi: Roi, response: Response) -> tuple[Capture, Tensor]:
        """Raw frames of a scene as a capture; and the light that is expected on its `view`."""
        capture = Capture(raw, roi, self.footprint((scene.shape[0], scene.shape[1])), response, self.psf.reach, 0.0)
        light = torch.from_numpy(to_planes(scene)) + 1e-9
        blurred = Blur(self._kernel, capture.footprint.shape, capture.view)(light)
        return replace(capture, lost=max(1 - float(blurred.sum() / light.sum()), 0.0)), blurred

    @cached_property
    def _kernel(self) -> Tensor:
        return torch.from_numpy(scene_kernel(self.psf.image, self.footprint((2, 2)).linear))

    @property
    def _to_sensor(self) -> Array:
        moved = np.subtract(self.psf.roi.centre, self.axis) + self.shift
        return np.asarray(geometry.similarity(1, moved) @ self.screen.homography)

    @cached_property
    def _turn(self) -> Array:
        """From a scene's rows and columns to the screen's: the quarter turn or mirroring that undoes the optics'."""
        back = geometry.jacobian(np.linalg.inv(self.screen.homography), self.axis)
        kept = np.eye(2) if abs(back[0, 0]) >= abs(back[0, 1]) else 1 - np.eye(2)
        return np.asarray(np.sign(back) * kept, int)

    @property
    def _stretch(self) -> float:
        """Scene pixels per screen pixel."""
        stretch = self.screen.scale(self.axis) / self.scale
        return 1 / round(1 / stretch) if abs(stretch * round(1 / stretch) - 1) < 1e-6 else stretch

    def _patch(self, shape: Shape) -> Roi:
        """The screen pixels that show a scene. The screen must stay black for the blur's reach around them."""
        row, column = geometry.mapped(np.linalg.inv(self.screen.homography), self.axis).round().astype(int).tolist()
        height, width = (ceil(n / self._stretch - 1e-6) for n in np.abs(self._turn) @ shape)
        patch, black = Roi.around((row, column), (height, width)), ceil(self.psf.reach / self.screen.scale(self.axis))
        if patch.grown(black).overlap(Roi(0, 0, *self.screen.shape)) != patch.grown(black):
            raise InputError(self._too_large(shape, f"the screen with a black margin of {black} pixels"))
        return patch

    def _too_large(self, shape: Shape, what: str) -> str:
        return (
            f"a scene of {shape[0]} × {shape[1]} pixels at {self.scale:.3g} sensor pixels each does not fit "
            f"{what}; use smaller scenes or a smaller scale"
        )
