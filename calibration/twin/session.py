"""The twin's fit from start to end. It asks for each set of frames once the last ones predict where the light goes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from optibench.calibration.twin.evidence import Evidence, seen_through
from optibench.calibration.twin.ghost import find_ghost
from optibench.calibration.twin.orientation import POKE_BIAS, find_orientation, half_turned, poke_drives
from optibench.calibration.twin.parameters import STATIC_ORDER, Parameters
from optibench.calibration.twin.patterns import random_patterns
from optibench.calibration.twin.probing import Frames, Setup
from optibench.calibration.twin.solver import fit
from optibench.calibration.watching import TWIN, Glimpse, Watcher
from optibench.core import zernike
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.optics import Wavefront
from optibench.core.storage.raw_frames import Probes
from optibench.core.types import Array, Progress, Roi, tracked


class _Rung(NamedTuple):
    """One rung of the ramp. Each is fitted well enough to predict the next, which is stronger."""

    frames: int
    stroke: float
    waves: float
    blocks: tuple[str, ...]


_PLATE = ("static", "placement", "gain", "segment_gains")
_PATH = ("f_number", "source", "colour", "light")
_PIEZO = (*_PLATE, "stretch", "weights", "segment_loops", "creep", "drift")
_RAMP = (
    _Rung(12, 0.15, 0.4, (*_PLATE, *_PATH)),
    _Rung(20, 0.5, 0.8, (*_PIEZO, *_PATH, "fine_light")),
    _Rung(40, 1.0, 1.6, _PIEZO),
    _Rung(16, 1.0, 4.0, (*_PIEZO, "residual", *_PATH)),
)
_STACK_WAVES = np.array([-3.0, -1.5, 1.5, 3.0])  # defocus of the through-focus stack, RMS
_STATIC_STEPS = ((4, 4, 15), (4, 2, 15), (8, 2, 20), (STATIC_ORDER, 2, 30), (STATIC_ORDER, 1, 60))
"""Radial order, binning and evaluations. Fine modes are freed last, or they fit the fringes of a wrong shape."""
_DIVERSITY_WAVES = 0.7
_GHOST_WAVES = np.array([6.0, -6.0, 4.5, -4.5])
_CREEP_WAVES, _CREEP_SECONDS = 4.0, np.array([0, 0.1, 0.3, 1, 3, 10])


class Session:
    """`rest` is the drive of all segments that focuses the spot, and `room` how far the stage can move each way."""

    def __init__(self, frames: Frames, setup: Setup, rest: float, room: float) -> None:
        self._frames, self._setup, self._rest, self._room = frames, setup, rest, room
        self.twin = Parameters(setup.settings, setup.limits)
        self.fitted: list[Evidence] = []
        self._rng = np.random.default_rng(0)
        self._wave = setup.settings.source.wavelength
        # White light is modelled finely only in the stack, so the f-number and the source come from that alone.
        self._held = {"f_number", "source", "colour"} if setup.settings.source.is_broad else {"colour"}

    def run(self, progress: Progress, watch: Watcher) -> Parameters:
        *first, last = (partial(self._climb, number, rung) for number, rung in enumerate(_RAMP, 1))
        steps: list[Callable[[], None]] = [
            self._orient,
            self._find_static,
            *first,
            self._find_stop,
            self._watch_creep,
            last,
            self._find_ghost,
        ]
        for step in tracked(steps, TWIN, progress):
            step()
            if self.fitted:
                watch(self._glimpse(f"Fitted, step {steps.index(step) + 1} of {len(steps)}"))
        return self.twin.at(float(self.fitted[-1].probes.time_s[-1]))

    def _glimpse(self, title: str) -> Glimpse:
        last = Evidence(Probes(*(values[-1:] for values in vars(self.fitted[-1].probes).values())), self._setup)
        model = _predicted(self.twin, last)[0].numpy()
        return Glimpse(title, last.signal[0].numpy(), model, np.sqrt(self._setup.sensor.variance(model)))

    def _orient(self) -> None:
        mirror, drives = self.twin.mirror(), poke_drives(self._rest)
        volts = np.array([mirror.volts_for(drive) for drive in drives])
        strongest = 2.5 * (mirror.influence @ (drives - self._rest).T).T  # the gain is not known yet
        optics = seen_through(self._setup, self.twin.path)
        size = optics.window(Wavefront(torch.from_numpy(strongest)), spill=0.02)
        windows = self._setup.squares([self._setup.spot.axis] * len(volts), size)
        self._pokes = self._frames.take("pokes", volts, np.zeros(len(volts)), windows)
        self.twin = replace(find_orientation(self.twin, self._pokes, self._setup), epoch=self._pokes.time_s[0])
        self._rest = float(self.twin.mirror().drive_of(self._pokes.volts[0]).mean()) - POKE_BIAS
        focusing = -self.twin.mirror().influence[: zernike.count(2)].sum(1) * self._rest
        self.twin = self.twin.plus("static", focusing[1:])

    def _find_static(self) -> None:
        """With a stage, its known direction fixes the sign of the aberration, and then of the mirror's gain."""
        stack = self._take("through_focus", np.zeros((len(_STACK_WAVES), SEGMENTS)), _STACK_WAVES, allowance=0.7)
        self._stack = Evidence(stack.probes, self._setup, fine=True)
        self.fitted.append(stack)
        for order, binning, evaluations in _STATIC_STEPS:
            frames = [self._stack if binning == 1 else stack]
            free = Parameters.indices(["static"])[: zernike.count(order) - 1]
            blocks = (*_PATH, *(() if self._setup.spot.staged else _PLATE[1:]))
            self.twin = fit(self.twin, np.append(free, Parameters.indices(blocks)), frames, evaluations, 8, binning)
        if self._setup.spot.staged:
            some = Evidence(Probes(*(values[::6] for values in vars(self._pokes).values())), self._setup)
            self.twin = min((self.twin, half_turned(self.twin)), key=lambda twin: _misfit(twin, some, 4))

    def _climb(self, number: int, rung: _Rung) -> None:
        # The first rungs must be gentle in wavefront, which takes less of the stroke on a stronger mirror.
        stroke = rung.stroke if rung.stroke == 1 else min(rung.stroke / abs(self.twin.coarse_gain), 1.0)
        drives = random_patterns(self.twin.mirror(), rung.frames, stroke, rung.waves * self._wave, self._rng)
        waves = np.where(np.arange(rung.frames) < rung.frames // 2, _DIVERSITY_WAVES, -_DIVERSITY_WAVES)
        self.fitted.append(self._take(f"ramp_{number}", drives, waves))
        free = self._free(rung.blocks)
        if number == 1:
            self.twin = fit(self.twin, Parameters.indices(_PLATE), self.fitted, 20, 3, binning=4)
            self.twin = fit(self.twin, free, self.fitted, 20, 3, binning=2)
        self.twin = fit(self.twin, free, self.fitted, 1400 // sum(map(len, self.fitted)), 2)

    def _find_stop(self) -> None:
        """A mirror at an angle is seen stretched. So is the pupil, if its stop is at the mirror; the stack tells."""
        free = Parameters.indices(["static", "f_number"])
        pupils = (self.twin.squeezed(squeeze) for squeeze in (self.twin.placement.stretch, 0j))
        elliptical, circular = (fit(twin, free, self.fitted[:1], 12, 3) for twin in pupils)
        clearly = _misfit(circular, self.fitted[0], 1) < 0.98 * _misfit(elliptical, self.fitted[0], 1)
        self.twin = self.twin.squeezed(0j if clearly else self.twin.placement.stretch)
        if self._setup.spot.staged:
            # The stage's travel anchors the f-number. Among all frames it is nearly redundant, and converges slowly.
            self._held.add("f_number")
            held = Parameters.indices(sorted(self._held))
            anchored = fit(circular if clearly else elliptical, np.union1d(free, held), [self._stack], 20, 10)
            self.twin = self.twin.moved(held, (anchored.values - self.twin.values)[held])

    def _find_ghost(self) -> None:
        whole = Roi(0, 0, *self._setup.spot.sensor)
        volts = self._volts(self._defocusing(_GHOST_WAVES))
        wide = self._frames.take("ghost", volts, np.zeros(len(volts)), [whole] * len(volts))
        self.twin = replace(self.twin, ghost=find_ghost(self.twin, wide, self._setup))
        if self.twin.ghost.share:
            self.twin = fit(self.twin, self._free([*_PIEZO, "f_number"]), self.fitted, 5, 1)

    def _watch_creep(self) -> None:
        """One large step of defocus, as far as possible undone by the stage, and watched for some seconds."""
        waves = np.full(len(_CREEP_SECONDS), _CREEP_WAVES)
        back = (1 - waves) * self._setup.spot.staged
        self.fitted.append(self._take("creep", self._defocusing(waves), back, dwell=_CREEP_SECONDS, refocus=False))

    def _free(self, blocks: Iterable[str]) -> Array:
        return Parameters.indices(block for block in blocks if block not in self._held)

    def _defocusing(self, waves: Array) -> Array:
        """The drive, on all segments alike, that makes the defocus so many waves RMS."""
        mirror = self.twin.mirror()
        level = (waves * self._wave - mirror.static[zernike.DEFOCUS]) / mirror.influence[zernike.DEFOCUS].sum()
        return np.repeat(level[:, None], SEGMENTS, 1)

    def _volts(self, drives: Array) -> Array:
        mirror = self.twin.mirror()
        return np.array([mirror.volts_for(drive) for drive in drives])

    def _take(
        self,
        name: str,
        drives: Array,
        waves: Array,
        allowance: float = 0.0,
        dwell: Array | float = 0.0,
        refocus: bool = True,
    ) -> Evidence:
        """Frames with some waves RMS of defocus added: by the stage, or else by the mirror. `allowance` widens the
        window, by waves of defocus, while the twin cannot yet say where the light will go.
        """
        optics = seen_through(self._setup, self.twin.path)
        per_wave = self._wave / optics.defocus_per_metre
        travel = np.zeros(len(waves))
        if self._setup.spot.staged:
            travel = waves * per_wave * min(self._room / np.abs(waves * per_wave).max(), 1)
        elif refocus:
            drives = drives + self._defocusing(waves)
        volts = self._volts(drives)
        wider = torch.from_numpy(travel + np.sign(waves) * allowance * per_wave)
        expected = (Wavefront(torch.from_numpy(self.twin.mirror().opd_of(volts))) + optics.travel(wider)).opd.numpy()
        probes = self._frames.take(name, volts, travel, self._setup.windows(optics, expected), dwell)
        return Evidence(probes, self._setup)


def _predicted(twin: Parameters, frames: Evidence) -> torch.Tensor:
    return frames.predict(torch.from_numpy(twin.opd([frames.probes])).float(), twin.path)


def _misfit(twin: Parameters, frames: Evidence, binning: int) -> float:
    return float(frames.residuals(_predicted(twin, frames), binning).square().sum())
