"""A whole bench of real drivers: each talks to its stand-in, and the stand-ins share one simulated light path."""

import time
from collections import deque
from contextlib import ExitStack, closing

import numpy as np

from benches import write_drivers
from optibench.core.devices import DriverContext, VirtualClock
from optibench.core.settings import BenchSettings
from optibench.drivers.sim import SimCamera
from standins.apt import Kdc101, Mff101
from standins.camera import Camera
from standins.dmp40 import MirrorLibrary
from standins.gentl import Producer
from standins.sc10 import Sc10


class Lab(ExitStack):
    """`file` is its `bench.toml`, which names no simulated driver. The screen is the desktop's second monitor."""

    def __init__(self, folder, desktop, seed=1, colour="mono", formats=("Mono8", "Mono12p")):
        super().__init__()
        simulated = BenchSettings.load(
            write_drivers(folder, simulation={"seed": seed, "colour": colour, "camera_pixels": [1280, 1024]})
        )
        self._clock, self._began, self._changes = VirtualClock(), time.perf_counter(), deque()
        self._sensor = SimCamera(None, DriverContext(simulated, self._clock))
        self._desktop, self._world = desktop, self._sensor.world
        self._world.view = "scene"

        def setter(name, convert):
            return lambda value: self._change(lambda: setattr(self._world, name, convert(value)))

        self.camera = Camera(shape=self._sensor.info.shape, formats=formats, scene=self._expose)
        self.mirror = MirrorLibrary(folder / "mirror.log", self._mirror_moved)
        self.shutter = Sc10(setter("source_on", bool))
        self.flipper = Mff101(moved=setter("view", {1: "source", 2: "scene"}.get))
        self.stage = Kdc101(moved=setter("stage_position", lambda mm: mm * 1e-3))
        self.producer = Producer(folder / "standin.cti", self.camera)
        devices = dict(mirror=self.mirror, camera=self.producer, source=self.shutter, flipper=self.flipper)  # noqa: C408
        devices["stage"] = self.stage
        for device in devices.values():
            self.enter_context(closing(device))
        tables = {kind: device.table() for kind, device in devices.items()}
        tables["mirror"]["settle"] = "3ms"
        self.file = write_drivers(folder, screen={"driver": "window"}, **tables)

    @property
    def truth(self):
        return self._world.truth

    def wavefront(self):
        """The truth, now."""
        self._advance(time.perf_counter())
        return self._world.wavefront()

    def _mirror_moved(self, segments, arms):
        self._change(lambda: (self._world.write(segments), self._world.write_arms(arms)))

    def _change(self, apply):
        self._changes.append((time.perf_counter(), apply))

    def _advance(self, until):
        """Play the changes up to a moment, each at its own time, so that later ones stay out of its frame."""
        while self._changes and self._changes[0][0] <= until:
            moment, apply = self._changes.popleft()
            self._clock.sleep(moment - self._began - self._clock.now())
            apply()
        self._clock.sleep(until - self._began - self._clock.now())

    def _expose(self, start, roi, exposure):
        self._advance(start)
        picture = self._desktop.pixels() if self._world.view == "scene" else np.zeros(1)
        self._world.picture = _Now(picture if picture.any() else None)
        return self._sensor.grab(roi, exposure).pixels


class _Now:
    """The X server has the picture already, so it takes no simulated latency."""

    def __init__(self, picture):
        self.get = lambda: picture
