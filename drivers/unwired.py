"""What stands in for a device that a bench does not have: its operator, the screen, or nothing."""

import logging
from typing import Annotated, Any

import numpy as np
from pydantic import Field, StrictInt

from optibench.core.devices import Device, DriverContext, Flipper, Screen, Source, Stage, View
from optibench.core.errors import DeviceError, InputError
from optibench.core.operator import Request
from optibench.core.tables import Length, Table
from optibench.core.types import Array, Roi, Shape

_log = logging.getLogger(__name__)


class _Unwired(Device):
    wired = False

    @property
    def serial(self) -> str:
        return "none"


class OperatorSource(_Unwired, Source):
    _on: bool | None = None

    def set_on(self, on: bool) -> None:
        if on != self._on:
            self._on = None
            self.context.ask(Request("Uncover the source" if on else "Cover the source", "source", on))
            self._on = on

    def close(self) -> None:
        if self._on:
            _log.warning("the source is still uncovered")
        self._on = None


class ScreenSource(_Unwired, Source):
    """A square of `pixels` × `pixels` in the middle of the screen, in the primary that `[source]` describes."""

    class Options(Table):
        pixels: Annotated[StrictInt, Field(ge=1, le=64)] = 1

    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(options, context)
        source = context.settings.source
        bands = [(band.wavelength, band.bandwidth) for band in context.settings.screen.primaries]
        if (source.wavelength, source.bandwidth) not in bands:
            raise InputError(
                "source: a dot on the screen shines in one of screen.primaries; give the source that primary's "
                "wavelength and bandwidth"
            )
        self._primary = bands.index((source.wavelength, source.bandwidth))

    def set_on(self, on: bool) -> None:
        """The bench shows `picture`, or black."""

    def picture(self, shape: Shape) -> Array:
        image = np.zeros((*shape, 3), np.uint8)
        dot = Roi.around((shape[0] // 2, shape[1] // 2), (self.options.pixels, self.options.pixels))
        image[(*dot.within(Roi(0, 0, *shape)), self._primary)] = 255
        return image


class OperatorFlipper(_Unwired, Flipper):
    def select(self, view: View) -> None:
        seen = "the point source" if view == "source" else "the scene"
        self.context.ask(Request(f"Let the camera see {seen}", "flipper", view))


class NoFlipper(_Unwired, Flipper):
    """A beam splitter shows the camera both lights."""

    def select(self, view: View) -> None:
        """Nothing has to move."""


class NoScreen(_Unwired, Screen):
    """For a bench that only measures PSFs."""

    @property
    def shape(self) -> Shape:
        return 1080, 1920

    def show(self, image: Array) -> None:
        if image.any():
            raise DeviceError("this bench has no screen", 'set screen.driver = "window"')


class OperatorStage(_Unwired, Stage):
    """A micrometer. Position 0 is where the camera stands when the bench opens."""

    class Options(Table):
        reach: Length = 6e-3

    _position = 0.0

    @property
    def limits(self) -> tuple[float, float]:
        return -self.options.reach, self.options.reach

    @property
    def position(self) -> float:
        return self._position

    def move_to(self, position: float) -> None:
        if position != self._position:
            text = f"Move the camera to {self._place(position)}" if position else "Move the camera back to its start"
            self.context.ask(Request(text, "stage", position))
            self._position = position

    def close(self) -> None:
        if self._position:
            _log.warning("the camera still stands %s; move it back", self._place(self._position))

    @staticmethod
    def _place(position: float) -> str:
        return f"{abs(position) * 1e3:.3f} mm from its start, {'away from' if position > 0 else 'towards'} the lens"
