"""Piezo creep: after a step, a segment goes on moving by the same share of it in each decade of time.

It is a sum of first-order lags, a decade apart. Relaxing does not erase it, so the bench keeps track of the lags.
"""

import numpy as np

from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.types import Array

LAG_SECONDS = 0.1 * 10.0 ** np.arange(6)


class Lags:
    """Each follows every segment's drive with its own time constant."""

    def __init__(self, seconds: Array, now: float) -> None:
        self._seconds, self._since = seconds[:, None], now
        self._drive, self._lags = np.zeros(SEGMENTS), np.zeros((len(seconds), SEGMENTS))

    def follow(self, drive: Array, now: float) -> None:
        self._lags, self._drive, self._since = self.at(now), drive, now

    def at(self, moment: float) -> Array:
        """Lags × segments, if the drive stays as it is until then."""
        left = np.exp(-max(moment - self._since, 0) / self._seconds)
        return np.asarray(self._drive + (self._lags - self._drive) * left)


class Memory(Lags):
    """The lags and the hysteresis of what was written to a mirror.

    Creep is so small that the data sheet's hysteresis serves for it.
    """

    def __init__(self, now: float) -> None:
        super().__init__(LAG_SECONDS, now)
        self._nominal = Hysteresis.nominal()
        self._fine = Hysteresis(np.arange(101) / 100, np.zeros(0))  # it takes in the data sheet's, as each tenth
        self._play: Array = np.zeros((SEGMENTS, len(self._fine.thresholds)))

    def write(self, command: Array, now: float) -> None:
        self._play = self._fine.advance(self._play, command)
        self.follow(self._nominal.output(self._play[:, :-1:10]), now)

    def play(self, hysteresis: Hysteresis) -> Array:
        """The state of any model's operators now."""
        return np.array([np.interp(hysteresis.thresholds, self._fine.thresholds, each) for each in self._play])
