"""What a mirror does with a set of voltages."""

from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from optibench.core import zernike
from optibench.core.lens import Lens
from optibench.core.mirror import plate
from optibench.core.mirror.creep import LAG_SECONDS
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
        creep: The share of each of `LAG_SECONDS` in the drive. `Bench` cancels it, so that the voltages of a lens
            are those that would make it on a mirror without creep.
        arms: The tilt, as modes (1, -1) and (1, 1), of each arm's full drive; None if there are none.
    """

    influence: Array
    static: Array
    hysteresis: Hysteresis
    limits: tuple[float, float] = plate.VOLTS
    creep: Array = field(default_factory=lambda: np.zeros(len(LAG_SECONDS)))
    arms: Array | None = None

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

    def drive_of(self, volts: Array) -> Array:
        """After relaxing and going straight to (a batch of) voltages."""
        return self.hysteresis.drive(self.command(volts))

    def opd_of(self, volts: Array, lags: Array | None = None) -> Array:
        """Dense coefficients, tilt included; with the creep, if the bench's `Memory` of that moment is given."""
        return self.opd(self.drive_of(volts) + (0 if lags is None else self.creep @ lags))

    def plus(self, opd: Array) -> "MirrorModel":
        """With more static aberration, of any order up to its own."""
        return replace(self, static=self.static + np.pad(opd, (0, len(self.static) - len(opd))))

    def volts_for(self, drive: Array) -> Array:
        """The voltages that take the relaxed mirror to these drives."""
        return self.volts(self.hysteresis.command(drive))

    def lens(self, volts: Array) -> Lens:
        return Lens.from_dense(self.opd_of(volts))
