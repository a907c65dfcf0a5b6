"""Piezo hysteresis as a sum of play operators (Prandtl-Ishlinskii).

A *command* is a voltage scaled to run from -1 to 1. A *drive* is what a segment makes of it, about ±1 at the
ends of the range.
"""

from dataclasses import dataclass

import numpy as np

from optibench.core.mirror.plate import SEGMENTS
from optibench.core.types import Array


@dataclass(frozen=True, eq=False)
class Hysteresis:
    """One threshold for each operator, the first being 0; and weights, as segments × operators."""

    thresholds: Array
    weights: Array

    @classmethod
    def nominal(cls, count: int = SEGMENTS) -> "Hysteresis":
        """A loop of 14.7 %, as in the manual of the DMP40's sibling, the DMH40."""
        return cls(np.arange(10) / 10, np.tile([1.0] + [0.08] * 9, (count, 1)) / 1.36)

    def advance(self, state: Array | float, command: Array) -> Array:
        """The operators' state after a move. A relaxed mirror's state is 0."""
        return np.clip(state, command[..., None] - self.thresholds, command[..., None] + self.thresholds)

    def output(self, state: Array) -> Array:
        return np.asarray((state * self.weights).sum(-1))

    def drive(self, command: Array) -> Array:
        """The drive after going straight to this command from the relaxed state."""
        return self.output(self.advance(0.0, command))

    def command(self, drive: Array, state: Array | float = 0.0) -> Array:
        """The command that takes a state, by default the relaxed one, to these drives, or as near as it can."""
        play = np.broadcast_to(state, self.weights.shape)
        ends = np.broadcast_to([-1.0, 1.0], (len(play), 2))
        knots = np.sort(np.hstack([play - self.thresholds, play + self.thresholds, ends]).clip(-1, 1))
        curves = self.output(self.advance(play, knots.T)).T
        return np.array([np.interp(*segment) for segment in zip(drive, curves, knots, strict=True)])

    @property
    def reach(self) -> Array:
        """Each segment's drive at the end of the range."""
        return self.drive(np.ones(1))

    @property
    def loop(self) -> float:
        """The width of the full loop at mid-range, as a share of the stroke; the mean of the segments."""
        return float(np.mean(self.output(self.advance(self.advance(0.0, np.ones(1)), np.zeros(1))) / self.reach))
