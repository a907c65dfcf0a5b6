"""A camera that costs no time of the processor, so that a live view's own can be measured."""

from itertools import cycle

from optibench.core.records import Frame
from optibench.drivers.sim import SimCamera

FRAME_SECONDS = 0.012


class Replay(SimCamera):
    """It renders a few frames of whatever it first sees in earnest, and then repeats them, at about 80 a second."""

    _frames = None

    def grab(self, roi, exposure):
        if roi != self.info.sensor:
            return super().grab(roi, exposure)
        if self._frames is None:
            self._frames = cycle([SimCamera.grab(self, roi, 2e-3).pixels for _ in range(8)])
        self.context.clock.sleep(FRAME_SECONDS)
        return Frame(next(self._frames), roi, exposure)
