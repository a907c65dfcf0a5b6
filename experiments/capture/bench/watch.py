"""Putting a lens on for a run, and keeping it true: reference PSFs, darks, and what to do about drift."""

from itertools import pairwise
from typing import Any

import numpy as np

from optibench.calibration import refine
from optibench.core.bench import Bench
from optibench.core.bench.staging import Staging
from optibench.core.errors import LightError, OptibenchError
from optibench.core.operator import Request
from optibench.core.records import Psf, Response
from optibench.core.storage.conditions import Probe, new_record
from optibench.core.storage.recorder import Recorder
from optibench.core.storage.slots import Entry, Slots
from optibench.experiments.capture.bench import probes
from optibench.experiments.capture.bench.layout import reference_name
from optibench.experiments.capture.control import Control
from optibench.experiments.capture.inputs import Inputs

_WORTH_CORRECTING = 0.01  # of likeness, since the last correction
_SAME_BRIGHTNESS = 0.15


class DriftError(OptibenchError):
    """The bench no longer makes the lens, and correcting it did not help."""


class Station:
    """One setup of a run on the bench: a lens at one stage position, with its conditions.

    It is rebuilt from the run alone, so that a run which is resumed gets the very same voltages.
    """

    def __init__(self, inputs: Inputs, bench: Bench, run: Recorder, setup: int) -> None:
        self._plan, self._bench, self._run = inputs.plan, bench, run
        self.indices = [index for index, condition in enumerate(run.conditions) if condition.setup == setup]
        self.about = about = run.conditions[self.indices[0]]
        self.staging: Staging = bench.staging_of(about)
        """Where scenes land, as it was last measured."""
        self.response: Response = run.response
        self._reference = next((p for p in about.probes if p.name == reference_name(inputs, bench)), None)
        self._settled = 1.0

    def load(self) -> None:
        self._bench.load(self.staging)

    def lacks_psfs(self) -> bool:
        return not all(self._slots(probe).done()[0] for probe in self.about.probes)

    def lacks_reference(self, number: int) -> bool:
        return self._reference is not None and not self._slots(self._reference).done()[number]

    def stretches(self) -> list[range]:
        """The photos between one reference and the next."""
        times = self._reference.times if self._reference else 2
        edges = np.linspace(self._run.physical_scenes, self.about.scenes, times).round().astype(int).tolist()
        return [range(*pair) for pair in pairwise(edges)]

    def measure_psfs(self, control: Control) -> None:
        """Those that the run lacks, but for the references."""
        for probe in self.about.probes:
            if probe != self._reference and not self._slots(probe).done()[0]:
                control.checkpoint()
                self._run.commit([probes.entry(self._slots(probe), 0, *self._measure(probe))])

    def check(self, number: int, *, photos: bool = True) -> None:
        """Take a reference. With `photos`, also find the screen's brightness and place anew, and take darks."""
        figures: dict[str, Any] = {}
        if photos:  # a covered screen must not be taken for drift
            self._measure_response()
        if self._reference:
            psf, figures["likeness"] = self._hold_true(self._reference)
            if self.lacks_reference(number):
                self._run.commit([probes.entry(self._slots(self._reference), number, psf, figures["likeness"])])
        if photos:
            self.register()
            self._take_darks(number)
            figures["shift_rows"], figures["shift_columns"] = self.staging.shift
        self._run.log("reference", condition=self.indices[0], **figures)

    def register(self) -> None:
        self.staging, roi = self._bench.register(), self.about.roi
        scenes = self.staging.footprint(tuple(self._run.scene_shapes.max(0).tolist())).on_sensor()
        if scenes.overlap(roi) != scenes:
            moved = float(np.hypot(*self.staging.shift))
            raise DriftError(f"the image has moved by {moved:.0f} pixels, out of the frame; realign the bench")

    def _hold_true(self, reference: Probe) -> tuple[Psf, float]:
        watch, where = self._plan.watch, {"condition": self.indices[0]}
        psf, likeness = self._measure(reference)
        if not likeness >= max(self._settled - _WORTH_CORRECTING, watch.least_likeness):
            before = likeness
            if not likeness >= watch.least_likeness:
                self._doubt_captures(likeness)
            self.load()
            if reference.primary is None:
                refine(self._bench)
            psf, likeness = self._measure(reference)
            self._settled = likeness
            if likeness >= watch.least_likeness:
                self._run.log("corrected", f"likeness from {before:.3f} to {likeness:.3f}", likeness=before, **where)
        while not likeness >= watch.least_likeness:
            cause = f"the PSF of {self.about.name} correlates with the intended one by only {likeness:.2f}"
            self._run.log("drift", cause, likeness=likeness, **where)
            if watch.on_drift != "pause":
                raise DriftError(f"{cause}, also after a correction; run `optibench check`")
            self._bench.make_safe()
            self._bench.ask(Request(f"The bench has drifted: {cause}. Mend that", "bench", True))
            self.load()
            psf, likeness = self._measure(reference)
            self._settled = 1.0
        return psf, likeness

    def _doubt_captures(self, likeness: float) -> None:
        """Those since the last good reference stay in the run, which says for good that they may have drifted."""
        run, first = self._run, self.indices[0]
        since = max((e.unix_time_s for e in run.events() if (e.kind, e.condition) == ("reference", first)), default=0)
        records = run.slots(first).records("scene", "unix_time_s")
        if names := [run.scene_names[scene] for scene in np.unique(records["scene"][records["unix_time_s"] > since])]:
            scenes = f"{len(names)} scenes through {self.about.name}, from {names[0]} to {names[-1]},"
            run.log("suspect", f"{scenes} came before a reference whose likeness was {likeness:.2f}", condition=first)

    def _measure_response(self) -> None:
        first = self._run.response
        self.response = self._bench.measure_response(first.exposure)
        ratios = np.diag(self.response.mixing) / np.diag(first.mixing)
        if not np.abs(ratios - 1).max() <= _SAME_BRIGHTNESS:
            raise LightError(
                f"the screen is {ratios[np.argmax(np.abs(ratios - 1))]:.0%} as bright as when the run began",
                "is it covered by a window, asleep, or in a night mode?",
            )

    def _take_darks(self, number: int) -> None:
        bench, each = self._bench, self._plan.darks
        for index in self.indices:
            slots, condition = self._run.slots(index, "darks"), self._run.conditions[index]
            for slot in np.flatnonzero(~slots.done()[number * each : (number + 1) * each]) + number * each:
                bench.show(None)
                frame = bench.grab(condition.exposure or self.response.exposure, condition.roi)
                record = new_record(roi=frame.roi, exposure_s=frame.exposure, **bench.readings())
                self._run.commit([Entry(slots, int(slot), record, frame.pixels[None])])

    def _measure(self, probe: Probe) -> tuple[Psf, float]:
        return probes.measure(self._bench, self.staging, probe, self._plan.psfs)

    def _slots(self, probe: Probe) -> Slots:
        return self._run.slots(self.indices[0], f"lens/measured/{probe.name}")
