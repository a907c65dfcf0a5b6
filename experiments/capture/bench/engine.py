"""The order of a run on the bench, and how it gets over faults."""

import logging
from collections import Counter
from contextlib import ExitStack, suppress
from typing import Self

import numpy as np
from wakepy import keep

from optibench.calibration import calibrate
from optibench.core.bench import Bench
from optibench.core.errors import CalibrationError, DeviceError, LightError, UnansweredError
from optibench.core.operator import Request
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.recorder import Contents, Recorder
from optibench.core.storage.run import Run
from optibench.core.types import Progress
from optibench.experiments.capture.bench import layout
from optibench.experiments.capture.bench.physical import capture_physical
from optibench.experiments.capture.bench.shooting import Outcome, Shooter
from optibench.experiments.capture.bench.watch import Station
from optibench.experiments.capture.control import Control, PausedError
from optibench.experiments.capture.inputs import Inputs
from optibench.experiments.capture.summary import write_summary

_log = logging.getLogger(__name__)
_FIRST_WAIT, _LONGER, _LONGEST_WAIT = 2.0, 5, 300.0  # seconds, after one fault and after each further one
_MOST_IN_A_ROW = 3


class BenchEngine:
    """Use it in a `with` block, which keeps the computer awake and leaves the bench safe."""

    def __init__(self, inputs: Inputs, bench: Bench, progress: Progress, begun: Run | None) -> None:
        layout.refuse_impossible(inputs, bench)
        self._needs = layout.operator_needs(inputs, bench, begun)
        self._inputs, self._bench, self._progress, self._held = inputs, bench, progress, ExitStack()
        self._retries = inputs.plan.watch.retries
        self._faults = 0
        self._failures = Counter[tuple[int, int]]()

    def __enter__(self) -> Self:
        if self._needs:
            _log.warning("this run will wait for you: %s", "; ".join(self._needs))
        self._bench.light(source=False)  # what an operator must do once is asked while one is there
        self._bench.look_at("scene")
        if not self._bench.simulated and not self._held.enter_context(keep.presenting(on_fail="pass")).active:
            _log.warning("the computer cannot be kept awake from here; turn its screen saver and its sleep off")
        return self

    def __exit__(self, *error: object) -> None:
        with self._held:
            try:
                self._bench.make_safe()
            except DeviceError as fault:
                _log.error("%s", fault)

    @property
    def calibration(self) -> Calibration:
        return self._bench.calibration

    def contents(self) -> Contents:
        if layout.will_calibrate(self._inputs, self._bench):
            calibrate(self._bench, self._progress)
        return layout.lay_out(self._inputs, self._bench, self._progress)

    def fill(self, run: Recorder, control: Control) -> None:
        """After a pause or a fault it starts over, which relaxes and checks the mirror and skips what is done."""
        setups = sorted({condition.setup for condition in run.conditions})
        stations = [Station(self._inputs, self._bench, run, setup) for setup in setups]
        while True:
            try:
                if self._faults:
                    control.sleep(min(_FIRST_WAIT * _LONGER ** (self._faults - 1), _LONGEST_WAIT), self._bench.clock)
                    self._bench.recover()
                self._take_physical(run, stations, control)
                for station in stations:
                    self._take_photos(run, station, control)
                return
            except PausedError:
                self._rest()
                run.log("paused")
                control.await_resume()
                run.log("resumed")
            except (DeviceError, CalibrationError) as error:
                self._faults += 1
                if self._faults > self._retries or isinstance(error, UnansweredError):
                    raise
                self._rest()
                _log.warning("%s; trying again", run.log("fault", str(error)).text)

    def _rest(self) -> None:
        with suppress(DeviceError):  # the next attempt meets the same fault, and reports it
            self._bench.make_safe()

    def _take_physical(self, run: Recorder, stations: list[Station], control: Control) -> None:
        count, missing = run.physical_scenes, layout.missing_physical(run)
        for station in stations if missing else ():
            if station.lacks_psfs():
                station.load()
                station.check(0, photos=False)
                station.measure_psfs(control)
        for scene in missing:
            control.checkpoint()
            capture_physical(self._inputs, self._bench, run, stations, scene)
            self._faults = 0
            self._progress("Physical scenes", scene + 1, count)
        if count and self._inputs.photos.shapes and not any(event.kind == "cleared" for event in run.events()):
            self._bench.ask(Request("Clear the view of the screen", "scene", False))
            run.log("cleared")

    def _take_photos(self, run: Recorder, station: Station, control: Control) -> None:
        loaded, tally = False, _Tally(run, station, self._progress)
        shooter = Shooter(self._bench, run, station, self._inputs.plan.watch.scene_tolerance)
        for number, stretch in enumerate(station.stretches()):
            wanted = self._attempts(run, station, stretch)
            if not wanted and not station.lacks_reference(number + 1):
                continue
            if not loaded:
                control.checkpoint()
                station.load()
                if wanted:
                    station.check(number)
                    station.measure_psfs(control)
                loaded = True
            while attempts := self._attempts(run, station, stretch):
                if max(attempts.values()) > 1:
                    station.register()
                shooter.shoot(attempts, control, lambda outcome: self._note(run, station, tally, outcome))
            station.check(number + 1)
            write_summary(run)

    def _attempts(self, run: Recorder, station: Station, stretch: range) -> dict[int, int]:
        """The scenes that lack a capture and are not given up, each with the number of its next attempt."""
        whole = np.all([run.done(index)[stretch.start : stretch.stop].all(1) for index in station.indices], 0)
        failures = {
            s: self._failures[station.about.setup, s] for s in (np.flatnonzero(~whole) + stretch.start).tolist()
        }
        return {scene: failed + 1 for scene, failed in failures.items() if failed <= self._retries}

    def _note(self, run: Recorder, station: Station, tally: "_Tally", outcome: Outcome) -> None:
        scene, key = outcome.scene, (station.about.setup, outcome.scene)
        tally.add(outcome.made)
        if outcome.fault is None:
            self._faults = tally.in_a_row = 0
            return
        self._failures[key] += 1
        if self._failures[key] <= self._retries:
            run.log("retry", outcome.fault, condition=station.indices[0], scene=scene)
        else:
            for index in station.indices:
                run.log("missed", outcome.fault, condition=index, scene=scene)
        tally.in_a_row += self._failures[key] == 1
        if tally.in_a_row >= _MOST_IN_A_ROW:
            raise LightError(f"{_MOST_IN_A_ROW} scenes in a row went wrong: {outcome.fault}")


class _Tally:
    """A station's progress, and how many new scenes in a row have gone wrong."""

    def __init__(self, run: Recorder, station: Station, progress: Progress) -> None:
        self._task, self._progress = f"Capturing through {station.about.name}", progress
        self._done = sum(int(run.done(index).sum()) for index in station.indices)
        self._total, self.in_a_row = station.about.planned * len(station.indices), 0

    def add(self, made: int) -> None:
        self._done += made
        self._progress(self._task, self._done, self._total)
