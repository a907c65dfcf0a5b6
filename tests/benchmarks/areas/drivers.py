"""The real drivers over their stand-ins: fresh frames, decoding, and our own time in a cycle."""

import bisect
import os
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import optibench as ob
from benches import connected, viky, write_drivers
from benchmarks.measure import at_least, at_most, race
from optibench.core.types import Roi
from optibench.drivers.genicam.formats import PixelFormat
from optibench.drivers.genicam.sdk import harvesters, pfnc
from standins.camera import Camera, pack
from standins.desktop import Desktop
from standins.dmp40 import MirrorLibrary
from standins.gentl import Producer

CHANGES, SETTLE, EXPOSURE = 2000, 5e-3, 2e-3
MIRROR_RESPONSE = 4e-3
REGION = Roi(256, 464, 512, 512)


def rows(full):
    for trigger in (True, False):
        yield stale_frames(trigger)
    for shape in ((1080, 1440), (512, 512), (2048, 2448)):
        yield decoding(shape)
    for trigger in (True, False):
        yield cycle(trigger)
    other_threads()
    screen()


@contextmanager
def standins(camera, moved=None):
    """Yields a `bench.toml` of the real mirror and camera drivers alone, and the producer."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mirror = stack.enter_context(closing(MirrorLibrary(moved=moved)))
        producer = stack.enter_context(closing(Producer(folder / "standin.cti", camera)))
        absent = {"source": {"driver": "operator"}, "flipper": None, "screen": {"driver": "none"}, "stage": None}
        yield write_drivers(folder, mirror=mirror.table(), camera=producer.table(), **absent), producer


@contextmanager
def plain_harvesters(producer, **nodes):
    with harvesters.Harvester() as harvester:
        harvester.add_file(str(producer.file))
        harvester.update()
        with harvester.create(0) as acquirer:
            for name, value in nodes.items():
                getattr(acquirer.remote_device.node_map, name).value = value
            acquirer.start()
            yield acquirer


def how(trigger):
    return "with a trigger" if trigger else "without a trigger"


def stale_frames(trigger):
    """Each frame shows the number of the last change that had settled when its exposure began."""
    changes, rng = [], np.random.default_rng(0)

    def scene(start, roi, exposure):
        return np.full(roi.shape, bisect.bisect(changes, start - MIRROR_RESPONSE) % 4096, np.uint16)

    camera = Camera(trigger=trigger, scene=scene)
    camera.keeps_a_frame = True
    with standins(camera, lambda *volts: changes.append(time.perf_counter())) as (file, producer):
        with ob.Bench.open(file) as bench:
            stale = 0
            for _ in range(CHANGES):
                time.sleep(rng.choice([0, 0.001, 0.012]))
                camera.spoil, camera.late = int(rng.uniform() < 0.02), 0.02 * (rng.uniform() < 0.02)
                bench.set_voltages(rng.uniform(80, 120, 40))
                frame = bench.grab(EXPOSURE * rng.choice([1, 1, 1, 2]), Roi(0, 0, 64, 64))
                stale += frame.pixels[0, 0] != len(changes) % 4096
            print(f"       {dict(bench.camera.counts)}")
        if not trigger:
            with plain_harvesters(producer) as acquirer:
                naive = 0
                for _ in range(200):
                    changes.append(time.perf_counter())
                    time.sleep(SETTLE)
                    with acquirer.fetch(timeout=1) as buffer:
                        naive += buffer.payload.components[0].data[0] != len(changes) % 4096
            print(f"       waiting as long and calling harvesters' fetch: {naive} of 200 frames are stale")
    return at_most(f"stale frames in {CHANGES} mirror changes, {how(trigger)}", stale, 0)


def decoding(shape):
    pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    data, ours = np.frombuffer(pack(pixels, "Mono12p"), np.uint8), PixelFormat.named("Mono12p")
    theirs = pfnc.Dictionary.get_proxy(symbolic="Mono12p")
    assert np.array_equal(ours.decode(data, shape), pixels)
    assert np.array_equal(theirs.expand(data), pixels.ravel())
    seconds = race(lambda: ours.decode(data, shape), lambda: theirs.expand(data))
    print("       optibench {:.2f} ms; harvesters {:.2f} ms".format(*(1e3 * each for each in seconds)))
    return at_least(f"Mono12p decoding against harvesters, {shape[1]} x {shape[0]}", seconds[1] / seconds[0], 2)


def cycle(trigger):
    """All that is not settling, exposure or readout is counted as ours, the stand-ins' own work included."""
    ready = pack(np.random.default_rng(0).integers(0, 4096, REGION.shape, np.uint16), "Mono12p")
    camera = Camera(trigger=trigger, shape=(1080, 1440), formats=["Mono12p"], scene=lambda *shot: ready)
    floor = SETTLE + (EXPOSURE + camera.readout) * (1 if trigger else 2)
    patterns = np.random.default_rng(1).uniform(80, 120, (500, 40))

    def overheads(step):
        found = []
        for volts in patterns:
            began = time.perf_counter()
            step(volts)
            found.append((time.perf_counter() - began - floor) * 1e3)
        return found[1:]

    with standins(camera) as (file, producer):
        with ob.Bench.open(file) as bench:
            before = producer.seconds
            ours = overheads(lambda volts: (bench.set_voltages(volts), bench.grab(EXPOSURE, REGION)))
        inside = (producer.seconds - before) / len(patterns) * 1e3
        print(f"       95th percentile {np.percentile(ours, 95):.2f} ms; {inside:.2f} ms a cycle in the stand-in")
        if trigger:
            with plain_harvesters(producer) as acquirer:

                def bare(volts):
                    time.sleep(SETTLE)
                    acquirer.remote_device.node_map.TriggerSoftware.execute()
                    with acquirer.fetch(timeout=1) as buffer:
                        return buffer.payload.components[0].data.copy()

                print(f"       harvesters alone, with no mirror: {statistics.median(overheads(bare)):.2f} ms")
    return at_most(f"own ms per set-and-capture cycle at 512 x 512, {how(trigger)}", statistics.median(ours), 2)


def other_threads():
    """How late another thread wakes while the driver waits on viky, whose producer holds the GIL when it waits."""
    with tempfile.TemporaryDirectory() as folder, connected("camera", viky(), Path(folder)) as camera:
        worker = threading.Thread(target=lambda: [camera.grab(camera.info.sensor, 2e-3) for _ in range(20)])
        worker.start()
        late = []
        while worker.is_alive():
            began = time.perf_counter()
            time.sleep(1e-3)
            late.append((time.perf_counter() - began - 1e-3) * 1e3)
    print(f"       another thread wakes {statistics.median(late):.2f} ms late while the camera is awaited")


def screen():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Desktop(Path(folder))) as desktop,
        mock.patch.dict(os.environ, desktop.environment),
        connected("screen", {"driver": "window"}, Path(folder)) as window,
    ):
        picture = np.random.default_rng(0).integers(0, 256, (*window.shape, 3), np.uint8)
        print(
            f"       a 1920 x 1080 picture is acknowledged after {race(lambda: window.show(picture))[0] * 1e3:.1f} ms"
        )
