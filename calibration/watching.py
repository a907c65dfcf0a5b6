"""What a calibration shows of itself on the way."""

from collections.abc import Callable
from typing import NamedTuple

from optibench.calibration.spot import Focus
from optibench.core.types import Array

STEPS = SENSOR, FOCUS, TWIN, SCREEN, VALIDATION = (
    "Measuring the sensor",
    "Finding the focus",
    "Fitting the twin",
    "Calibrating the screen",
    "Validating",
)
"""Its tasks, as `Progress` is told them."""


class Glimpse(NamedTuple):
    """A frame above black, the twin's prediction of it so far, and the sensor's noise there."""

    title: str
    data: Array
    model: Array
    noise: Array


Watcher = Callable[[Focus | Glimpse], None]


def unwatched(seen: Focus | Glimpse) -> None:
    """A `Watcher` that shows nothing."""
