"""What a mirror does with a set of voltages."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from optibench.core import zernike
from optibench.core.lens import Lens
from optibench.core.mirror import plate
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.optics import Wavefront
from optibench.core.types import Array

ORDER = 28
"""The radial order to which a twin describes the wavefront."""


@dataclass(frozen=True, eq=False)
class MirrorModel:
    """Wavefront = static + influence · drive, in metres, as dense Zernike coefficients.

    Attributes:
        influence: Modes × segments.
        static: The aberration of the whole path with the mirror relaxed, and the spot's offset as tilt.
        limits: The lowest and highest voltage. The mirror rests midway.
    """

    influence: Array
    static: Array
    hysteresis: Hysteresis
    limits: tuple[float, float] = plate.VOLTS

    @classmethod
    def nominal(cls, pupil_diameter: float) -> "MirrorModel":
        """The data sheet's mirror: upright, centred and flat."""
        influence = plate.influence(ORDER, pupil_diameter, plate.Placement())
        return cls(influence, np.zeros(zernike.count(ORDER)), Hysteresis.nominal())

    def volts(self, command: Array) -> Array:
        return np.asarray(np.interp(command, (-1, 1), self.limits))

    def command(self, volts: Array) -> Array:
        return np.asarray(np.interp(volts, self.limits, (-1, 1)))

    def wavefront(self, drive: Tensor) -> Wavefront:
        """Differentiable, for (batch ×) drives."""
        return Wavefront(drive.new_tensor(self.static) + drive @ drive.new_tensor(self.influence).T)

    def opd(self, drive: Array) -> Array:
        return np.asarray(self.static + drive @ self.influence.T)

    def opd_of(self, volts: Array) -> Array:
        """Dense coefficients, tilt included, after relaxing and going straight to (a batch of) voltages."""
        return self.opd(self.hysteresis.drive(self.command(volts)))

    def volts_for(self, drive: Array) -> Array:
        """The voltages that take the relaxed mirror to these drives."""
        return self.volts(self.hysteresis.command(drive))

    def lens(self, volts: Array) -> Lens:
        return Lens.from_dense(self.opd_of(volts))
