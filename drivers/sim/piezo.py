"""The simulated segments' memory: one of two laws of hysteresis, and creep."""

from dataclasses import dataclass

import numpy as np

from optibench.core.mirror.creep import Lags
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.types import Array


@dataclass(frozen=True, eq=False)
class BoucWen:
    """drive ∝ u - h, where dh = α du - β |du| h - γ du |h|. Unlike play operators, it leaves small loops open."""

    alpha: Array
    beta: float
    gamma: float

    def advance(self, state: Array | float, command: Array) -> Array:
        """The state is [u, h] for each segment. Along one move, h is exponential on each side of 0."""
        before, lag = np.broadcast_to(state, (len(command), 2)).T
        sign, distance = np.where(command < before, -1.0, 1.0), np.abs(command - before)
        against, along = self.beta - self.gamma, self.beta + self.gamma
        opposed = np.minimum(sign * lag, 0)
        to_zero = np.minimum(np.log1p(-against * opposed / self.alpha) / against, distance)
        lag = sign * lag + (self.alpha / against - opposed) * -np.expm1(-against * to_zero)
        lag += (self.alpha / along - lag) * -np.expm1(-along * (distance - to_zero))
        return np.stack([command, sign * lag], -1)

    def output(self, state: Array) -> Array:
        along = self.beta + self.gamma
        return np.asarray((state[:, 0] - state[:, 1]) / (1 + self.alpha / along * np.expm1(-along)))


@dataclass(frozen=True, eq=False)
class Creep:
    """`shares` is lags × segments."""

    seconds: Array
    shares: Array


class Piezo:
    def __init__(self, law: Hysteresis | BoucWen, creep: Creep, now: float) -> None:
        self._law, self._creep, self._lags = law, creep, Lags(creep.seconds, now)
        self._state: Array | float = 0.0

    def write(self, command: Array, now: float) -> Array:
        """The drive at once, before it creeps."""
        self._state = self._law.advance(self._state, command)
        drive = self._law.output(self._state)
        self._lags.follow(drive, now)
        return drive

    def creep(self, moment: float) -> Array:
        return np.asarray((self._creep.shares * self._lags.at(moment)).sum(0))
