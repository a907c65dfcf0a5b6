"""Runs: what survives, how near the bench's own rate they come, how fast they are written, and whether they grow."""

import logging
import os
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

import h5py
import numpy as np

import optibench as ob
import write_sweep
from benches import write_drivers
from benchmarks.measure import at_least, at_most
from optibench.calibration import calibrate
from optibench.core.storage.recorder import Recorder
from optibench.drivers.testing.faults import Faults
from optibench.experiments.capture import Plan, RunStoppedError, run_plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS, read_photo
from optibench.workflows.init import EXAMPLE_LENS

MILD = ob.Lens({(2, 0): 0.4e-6}, "mild")


def rows(full):
    logging.getLogger("optibench").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from recorder(folder)
        for fault in write_sweep.FAULTS:
            found = write_sweep.sweep(fault, folder, 140 if full else 12, 64 if full else 5)
            label = f"{fault} before each of {found['writes']} writes, over {found['files']} files: losses"
            yield at_most(label, len(found["failures"]), 0)
        benches = {colour: calibrated(folder / colour, colour) for colour in ("mono", "RGGB")}
        for device in ("camera", "mirror"):
            yield unplugged(benches["RGGB"], device, 140 if full else 8)
        for colour, file in benches.items():
            yield from rate(file, colour, 300 if full else 60)
        yield from growth(benches["RGGB"], (500, 5000) if full else (200, 1000))
        simulated(benches["mono"], 500 if full else 100)


def calibrated(folder, colour):
    folder.mkdir()
    with ob.Bench.open(file := write_drivers(folder, simulation={"seed": 600, "colour": colour})) as bench:
        calibrate(bench)
    return file


@contextmanager
def planned(file, scenes, **keys):
    """A plan of the five example photos again and again, and a name for its run."""
    with tempfile.TemporaryDirectory(dir=file.parent) as name:
        for number, photo in zip(range(scenes), cycle(sorted(EXAMPLE_PHOTOS.glob("*.jpg")))):
            shutil.copyfile(photo, Path(name, f"{number:05d}.jpg"))
        yield Plan(**{"bench": file, "lenses": MILD, "scenes": name, "scene_size": 48} | keys), Path(name, "run.h5")


def recorder(folder, frames=400):
    """The raw file gets the same two syncs a frame: its data's, and then its flag's. The run changes file once."""
    raw = np.random.default_rng(0).integers(0, 4096, (1, 1080, 1440), np.uint16)

    def ours(path):
        with Recorder.create(path, write_sweep.contents(frames, raw.shape[1:]), ()) as run:
            for index in range(frames):
                run.commit([run.entry(0, index, 0, write_sweep.capture(raw))])

    def plain(path, flagged=True):
        with path.open("wb", buffering=0) as file:
            file.write(bytes(frames))
            for index in range(frames):
                file.write(raw.data)
                os.fdatasync(file.fileno())
                if flagged:
                    os.pwrite(file.fileno(), b"\1", index)
                    os.fdatasync(file.fileno())

    rates = {"ours": [], "raw": [], "raw with one sync": []}
    turns = list(zip(rates.values(), (ours, plain, lambda path: plain(path, False)), strict=True))
    for start in range(9):
        for found, write in turns[start % 3 :] + turns[: start % 3]:
            with tempfile.TemporaryDirectory(dir=folder) as name:
                os.sync()
                began = time.perf_counter()
                write(Path(name, "run.h5"))
                found.append(frames * raw.nbytes / (time.perf_counter() - began) / 1e6)
    medians = {name: statistics.median(found) for name, found in rates.items()}
    print("       MB/s:", "; ".join(f"{name} {value:.0f}" for name, value in medians.items()))
    yield at_least(
        "recorder over raw writes with the same syncing, 1440 x 1080", medians["ours"] / medians["raw"], 0.75
    )


def unplugged(file, device, scenes):
    """The device goes for good before each scene in turn, and the run is then continued."""
    keys = {"psfs": {"source": False}, "watch": {"retries": 0}, "scene_size": 24}
    kept, lost, stops = {}, 0, 0
    with planned(file, scenes + 1, **keys) as (plan, out), ob.Bench.open(file) as bench:
        record, faults = bench.record, Faults(bench)

        def failing(*arguments):
            if next(calls) == 1:
                faults.unplug(device)
            return record(*arguments)

        bench.record = failing
        while len(kept) <= scenes:
            calls = count()
            try:
                run_plan(plan, out, bench=bench, resume=True)
            except RunStoppedError:
                stops += 1
            faults.mend()
            with ob.Run.open(out) as run:
                now = {scene: run.capture(0, scene).raw.tobytes() for scene in run.captured(0)}
            lost += len(now) != len(kept) + 1 or any(now.get(scene) != raw for scene, raw in kept.items())
            kept = now
    return at_most(f"{device} unplugged {stops} times, once after each frame: runs that lose something", lost, 0)


def replay(bench):
    """Let the camera render each picture once, and from then on only wait for its exposure, as a real one does."""
    grab, frames, world = bench.camera.grab, {}, bench.camera.world

    def replaying(roi, exposure):
        picture = world.picture.get()
        if picture is None or world.source_on:
            return grab(roi, exposure)
        end, key = bench.clock.now() + exposure, (roi, exposure, picture[500:580:3, 920:1000:3].tobytes())
        frame = frames[key] if key in frames else frames.setdefault(key, grab(roi, exposure))
        frame = frame._replace(pixels=frame.pixels.copy())
        bench.clock.sleep(max(end - bench.clock.now(), 0))
        return frame

    bench.camera.grab = replaying


def time_settling(bench):
    """A list that gets the end and the length of each trim that relaxes the mirror and lets it settle anew."""
    trim, found = bench.trim, []

    def timed():
        began = time.time()
        trim()
        if (seconds := time.time() - began) > 1:
            found.append((time.time(), seconds))

    bench.trim = timed
    return found


def rate(file, colour, scenes):
    write_drivers(file.parent, simulation={"seed": 600, "colour": colour, "real_time": True})
    for size, lens, replayed in ((256, EXAMPLE_LENS, True), (48, MILD, False)):
        with planned(file, scenes, lenses=lens, scene_size=size) as (plan, out), ob.Bench.open(file) as bench:
            if replayed:
                replay(bench)
            began, settling = time.perf_counter(), time_settling(bench)
            summary = run_plan(plan, out, bench=bench)
            whole = time.perf_counter() - began
            with ob.Run.open(out) as run:
                records, about = run.slots(0).records()[10:], run.conditions[0]
            allowed, moments = about.frames * (bench.latency + about.exposure), records["unix_time_s"]
            settled = sum(seconds for end, seconds in settling if moments[0] < end <= moments[-1])
            ours = (np.ptp(moments) - settled) / (len(moments) - 1)
            plain = plain_loop(bench, about, plan, out, settling)
        name = f"{colour}, {size}-pixel scenes, {'replayed' if replayed else 'rendered'} frames"
        print(
            f"       {name}: {allowed * 1e3:.0f} ms allowed; a plain loop {allowed / plain:.1%}; the run spends "
            f"{whole - scenes * ours:.0f} s on settling and references; {summary['retries']} retries"
        )
        yield at_least(f"{name}: share of the allowed rate", allowed / ours, 0.95)
    write_drivers(file.parent, simulation={"seed": 600, "colour": colour})


def plain_loop(bench, about, plan, out, settling):
    """Seconds a capture: read, capture, append and sync, with no check of the scene."""
    bench.load(bench.staging_of(about))
    moments = []
    with h5py.File(out.with_name("plain.h5"), "w") as file:
        for photo in sorted(plan.scenes[0].photos.glob("*.jpg"))[:40]:
            file[photo.name] = bench.capture(read_photo(photo, plan.scene_size), about.roi).raw
            file.flush()
            os.fdatasync(file.id.get_vfd_handle())
            moments.append(time.perf_counter() - sum(seconds for _, seconds in settling))
    return np.diff(moments[10:]).mean()


def growth(file, sizes):
    """On the virtual clock and with replayed frames, so that all the time is the runner's own."""
    seconds, memory = [], []
    for scenes in sizes:
        samples = []

        def progress(task, done, total, samples=samples):
            if task.startswith("Capturing"):
                samples.append((time.perf_counter(), int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6))

        with planned(file, scenes) as (plan, out), ob.Bench.open(file) as bench:
            replay(bench)
            run_plan(plan, out, bench=bench, progress=progress)
        moments, megabytes = np.array(samples[20:]).T
        seconds.append(np.diff(moments).mean())
        memory.append(np.median(megabytes[-100:]))
        print(f"       {scenes} captures: {seconds[-1] * 1e3:.2f} ms; {megabytes[100]:.0f} to {memory[-1]:.0f} MB")
    yield at_most(f"time a capture, {sizes[1]} over {sizes[0]}", seconds[1] / seconds[0], 1.1)
    yield at_most(f"memory, {sizes[1]} over {sizes[0]}", memory[1] / memory[0], 1.1)


def simulated(file, scenes):
    for through, many in (("bench", scenes // 10), ("twin", scenes), ("ideal", scenes)):
        with planned(file, many, lenses=EXAMPLE_LENS, scene_size=256) as (plan, out):
            run_plan(plan, out, through=through)
            with ob.Run.open(out) as run:
                span = np.ptp(run.slots(0).records()["unix_time_s"])
        print(f"       through the {through}: {(many - 1) / span:.1f} captures a second, of 256 pixels")
