"""Taking frames of the point source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.lens import Lens
from optibench.core.measured import SensorModel
from optibench.core.optics import Optics
from optibench.core.records import Frame
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Spot
from optibench.core.storage.raw_frames import Probes
from optibench.core.types import Array, Roi

_BINNING = 8  # frames come in multiples of this size, so that a fit can bin them
_AIM, _LOWEST = 0.55, 0.25  # of the range; the next frame's peak is mostly within a factor of two of the last one's


@dataclass(frozen=True)
class Setup:
    """What is known of a bench before its twin."""

    settings: BenchSettings
    sensor: SensorModel
    spot: Spot
    limits: tuple[float, float]

    def windows(self, optics: Optics, expected: Array) -> list[Roi]:
        """Squares of one size that suit these wavefronts (rows of dense coefficients)."""
        located = [optics.locate(Lens.from_dense(opd), self.spot.axis, spill=0.02) for opd in expected]
        return self.squares([roi.centre for roi in located], max(roi.height for roi in located))

    def squares(self, centres: Sequence[tuple[int, int]], size: int) -> list[Roi]:
        """Each starts on an even pixel, and is moved and then shrunk to lie on the sensor."""
        size = _BINNING * (min(size, *self.spot.sensor) // _BINNING)
        room = np.subtract(self.spot.sensor, size)
        corners = (np.clip(np.subtract(centre, size // 2), 0, room) // 2 * 2 for centre in centres)
        return [Roi(int(top), int(left), size, size) for top, left in corners]


class Frames(Protocol):
    taken: dict[str, Probes]

    def take(
        self, name: str, volts: Array, travel: Array, windows: Sequence[Roi], dwell: Array | float = 0.0
    ) -> Probes:
        """One frame for each row of voltages and of stage travel, `dwell` seconds after the relaxed mirror got them.

        Rows of equal voltages in turn share one step.
        """


class Prober:
    """Frames from the bench, whose point source must be on. `taken` keeps them by name."""

    def __init__(self, bench: Bench, setup: Setup) -> None:
        self._bench, self._setup, self._exposure = bench, setup, 1e-3
        self.taken: dict[str, Probes] = {}

    def take(
        self, name: str, volts: Array, travel: Array, windows: Sequence[Roi], dwell: Array | float = 0.0
    ) -> Probes:
        bench, shots, stepped = self._bench, [], 0.0
        for index, wait in enumerate(np.broadcast_to(dwell, len(volts))):
            self._move(travel[index])
            if not index or (volts[index] != volts[index - 1]).any():
                bench.approach(volts[index])
                stepped = bench.clock.now()
            bench.clock.sleep(max(stepped + wait - bench.clock.now(), 0))
            shots.append(self._shoot(windows[index]))
        bench.relax()
        self.taken[name] = _gather(shots, volts, travel, self._setup)
        return self.taken[name]

    def take_as_it_is(self, volts: Array, travel: Array, windows: Sequence[Roi]) -> Probes:
        """Frames of the loaded lens, whose creep is cancelled."""
        shots = []
        for distance, window in zip(travel, windows, strict=True):
            self._move(distance)
            self._bench.trim()
            frame, moment, lags = self._shoot(window)
            shots.append((frame, moment, 0 * lags))
        return _gather(shots, np.tile(volts, (len(travel), 1)), travel, self._setup)

    def _move(self, travel: float) -> None:
        self._bench.move_stage(self._setup.spot.position + travel)

    def _shoot(self, window: Roi) -> tuple[Frame, float, Array]:
        frame = expose(self._bench, window, self._setup.sensor, self._exposure, _LOWEST)
        level = frame.pixels.max() / self._setup.sensor.ceiling
        self._exposure = frame.exposure * max(_AIM / level, 0.5)
        moment = self._bench.clock.now() - frame.exposure / 2
        return frame, moment, self._bench.memory.at(moment)


class Replay:
    """The frames that a calibration file kept, whatever is asked for."""

    def __init__(self, taken: Mapping[str, Probes]) -> None:
        self.taken = dict(taken)

    def take(
        self, name: str, volts: Array, travel: Array, windows: Sequence[Roi], dwell: Array | float = 0.0
    ) -> Probes:
        if name not in self.taken:
            raise CalibrationError(f"the calibration has no frames of the step {name}; run `optibench calibrate`")
        return self.taken[name]


def _gather(shots: Sequence[tuple[Frame, float, Array]], volts: Array, travel: Array, setup: Setup) -> Probes:
    frames, moments, lags = zip(*shots, strict=True)
    return Probes(
        frames=np.stack([frame.pixels for frame in frames]),
        centres=np.array([frame.roi.centre for frame in frames]),
        exposure_s=np.array([frame.exposure for frame in frames]),
        volts=volts,
        travel_m=np.asarray(travel, float),
        time_s=np.array(moments),
        lags=np.array(lags),
        axes=np.tile(setup.spot.axis, (len(frames), 1)),
        black=np.full(len(frames), setup.sensor.black),
    )
