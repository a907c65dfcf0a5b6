"""Keeping the mirror at a shape, against its hysteresis and its creep."""

import numpy as np

from optibench.core import zernike
from optibench.core.bench.rig import Rig
from optibench.core.devices import ARMS
from optibench.core.mirror.creep import LAG_SECONDS
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.model import MirrorModel
from optibench.core.types import Array

DWELL = 0.5
"""Seconds from a step to the first frame, in which the fastest creep passes."""
_LONG_DWELL = 3.0
_WORTH_A_WRITE = 0.5e-9
_MOST_TRIM = 15e-9
_FIRST_HOLD, _LONGER = 10.0, 3


def glide(rig: Rig, mirror: MirrorModel, target: Array) -> None:
    """Go to drives in one write, from wherever the mirror is. It is quick, and less exact than `Steering`."""
    wanted = target - mirror.creep @ rig.memory.at(rig.clock.now())
    rig.set_voltages(mirror.volts(mirror.hysteresis.command(wanted, rig.memory.play(mirror.hysteresis))))


def present_drive(rig: Rig, mirror: MirrorModel) -> Array:
    """The target to which `glide` would come back."""
    crept = mirror.creep @ rig.memory.at(rig.clock.now())
    return np.asarray(mirror.hysteresis.output(rig.memory.play(mirror.hysteresis)) + crept)


class Steering:
    """Constructing it goes to `target`: the drives that the mirror would have without creep.

    A twin knows the way out from the relaxed state best, since that is what it was fitted to. Creep is cancelled by
    small steps back, and once those add up, by relaxing and going out again: at most once in each threefold of time.
    """

    def __init__(self, rig: Rig, mirror: MirrorModel, target: Array, arms: Array) -> None:
        self._rig, self._mirror, self._target = rig, mirror, target
        self._began = rig.clock.now()
        self._approach(DWELL, arms)

    def correct(self, change: Array) -> None:
        self._target = self._target + change
        self._approach(_LONG_DWELL)

    def trim(self) -> None:
        """Cancel the creep so far."""
        mirror, now = self._mirror, self._rig.clock.now()
        reach = mirror.hysteresis.reach
        wanted = np.clip(self._target - mirror.creep @ self._rig.memory.at(now), -reach, reach)
        due = now - self._began > max(_FIRST_HOLD, _LONGER * (self._approached - self._began))
        if due and self._distance(wanted, self._first) > _MOST_TRIM:
            self._approach(_LONG_DWELL)
        elif self._distance(wanted, mirror.hysteresis.output(self._play)) > _WORTH_A_WRITE:
            self._write(wanted)

    def _approach(self, dwell: float, arms: Array | None = None) -> None:
        """Stop short by as much as the mirror will creep during the dwell. Without `arms`, they stay as they are."""
        rig, creep, left = self._rig, self._mirror.creep, np.exp(-dwell / LAG_SECONDS)
        rig.relax(arms=arms is not None)
        if arms is not None and arms.any() and rig.mirror.arm_limits:
            rig.set_arms(np.interp(Hysteresis.nominal(ARMS).command(arms), (-1, 1), rig.mirror.arm_limits))
        self._play: Array = np.zeros_like(self._mirror.hysteresis.weights)
        earlier = (creep * left) @ rig.memory.at(rig.clock.now())
        self._write((self._target - earlier) / (1 + creep @ (1 - left)))
        self._first, self._approached = self._mirror.hysteresis.output(self._play), rig.clock.now()
        rig.clock.sleep(dwell)

    def _write(self, drive: Array) -> None:
        command = self._mirror.hysteresis.command(drive, self._play)
        self._play = self._mirror.hysteresis.advance(self._play, command)
        self._rig.set_voltages(self._mirror.volts(command))

    def _distance(self, drive: Array, other: Array) -> float:
        return float(np.linalg.norm(self._mirror.influence[zernike.SHAPE] @ (drive - other)))
