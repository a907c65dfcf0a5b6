"""Scenes that stand in the room. Each is set up once, and seen with a flat mirror and then through every lens."""

from dataclasses import replace

import numpy as np

from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose
from optibench.core.operator import Request
from optibench.core.records import Capture
from optibench.core.storage.recorder import Recorder
from optibench.core.storage.slots import Entry
from optibench.experiments.capture.bench.watch import Station
from optibench.experiments.capture.inputs import Inputs

_WHITE_QUANTILE = 0.99


def capture_physical(inputs: Inputs, bench: Bench, run: Recorder, stations: list[Station], scene: int) -> None:
    """The flat mirror, which is the last station, sets the exposure and the white: no lens makes anything brighter."""
    text, shape = run.scene_names[scene], tuple(run.scene_shapes[scene].tolist())
    sensor, flat = bench.with_todays_black(bench.calibration.sensor), stations[-1]
    bench.look_at("scene")
    bench.ask(Request(f"Set up the scene: {text}", "scene", text))
    flat.load()
    first = expose(bench, flat.staging.footprint(shape).on_sensor(), sensor)
    # With the screen's colours known, a Bayer camera's are unmixed as they are for photos.
    colours = run.response.mixing if run.response.bayer else np.eye(3)
    white = float(np.quantile(sensor.signal(first), _WHITE_QUANTILE))
    response = sensor.response(run.response.bayer).at(first.exposure)
    response = replace(response, mixing=colours * white / colours.sum(1).max())
    entries: list[Entry] = []
    for station, setup in reversed(list(zip(stations, inputs.setups(), strict=True))):
        if station is not flat:
            station.load()
        about, footprint = station.about, station.staging.footprint(shape)
        for index, exposure in zip(station.indices, setup.exposures.values(), strict=True):
            seconds = float(np.clip(exposure.given(first.exposure), *bench.camera.info.exposure_limits))
            for repeat in np.flatnonzero(~run.done(index)[scene]).tolist():
                bench.trim()
                readings = bench.readings()
                frames = [bench.grab(seconds, about.roi) for _ in range(about.frames)]
                raw, own = np.stack([frame.pixels for frame in frames]), response.at(frames[0].exposure)
                capture = Capture(raw, about.roi, footprint, own, station.staging.psf.reach, np.nan)
                entries.append(run.entry(index, scene, repeat, capture, **readings, saturated=capture.saturated))
    run.commit(entries)  # together, since the scene will never stand the same again
