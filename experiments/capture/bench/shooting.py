"""Photos through a loaded lens. While one is exposed, the next is prepared and the last is checked and written."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from optibench.core.bench import Bench
from optibench.core.bench.scenes import in_turn
from optibench.core.records import Frame
from optibench.core.storage.recorder import Recorder
from optibench.core.types import Array
from optibench.experiments.capture.bench.verify import expected_cells, judge
from optibench.experiments.capture.bench.watch import Station
from optibench.experiments.capture.control import Control

_AHEAD = 2  # scenes that may wait at each end


class Outcome(NamedTuple):
    """`made` captures of a scene are on the disk. `fault` is what was wrong with any other."""

    scene: int
    made: int
    fault: str | None


class _Prepared(NamedTuple):
    scene: int
    original: Array
    pictures: list[Array]
    wanted: list[tuple[int, int]]


class Shooter:
    def __init__(self, bench: Bench, run: Recorder, station: Station, tolerance: float) -> None:
        self._bench, self._run, self._station, self._tolerance = bench, run, station, tolerance
        self._before: Array | None = None

    def shoot(self, attempts: dict[int, int], control: Control, told: Callable[[Outcome], None]) -> None:
        """Make what the run lacks of each scene, which `attempts` gives with the number of this attempt.

        `told` is called in this thread. However this ends, each scene that was exposed is checked and written.
        """
        run, station = self._run, self._station
        done, waiting = {index: run.done(index) for index in station.indices}, iter(attempts)
        upcoming: deque[Future[_Prepared]] = deque()
        pending: deque[Future[Outcome]] = deque()
        with ThreadPoolExecutor(1, "prepare") as loader, ThreadPoolExecutor(1, "write") as writer:
            for _ in attempts:
                upcoming += (loader.submit(self._prepare, s, done) for s in islice(waiting, _AHEAD - len(upcoming)))
                control.checkpoint()
                job = upcoming.popleft().result()
                exposures = [run.conditions[index].exposure or 0.0 for index, _ in job.wanted]
                shots, readings = self._bench.record(job.pictures, station.about.roi, exposures)
                pending.append(writer.submit(self._finish, job, shots, readings | {"attempt": attempts[job.scene]}))
                while pending and (pending[0].done() or len(pending) > _AHEAD):
                    told(pending.popleft().result())
            while pending:
                told(pending.popleft().result())

    def _prepare(self, scene: int, done: dict[int, Array]) -> _Prepared:
        original, station = self._run.scene(scene), self._station
        wanted = [(i, r) for i, r in product(station.indices, range(station.about.repeats)) if not done[i][scene, r]]
        return _Prepared(scene, original, in_turn(station.staging.picture(original), station.response.bayer), wanted)

    def _finish(self, job: _Prepared, shots: Sequence[Sequence[Frame]], readings: dict[str, Any]) -> Outcome:
        staging, response, entries, fault = self._station.staging, self._station.response, [], None
        blank, light = staging.capture(job.original, np.empty(0), self._station.about.roi, response)
        expected = expected_cells(blank, light)
        for (index, repeat), frames in zip(job.wanted, shots, strict=True):
            raw = np.stack([frame.pixels for frame in frames])
            capture = replace(blank, raw=raw, response=response.at(frames[0].exposure))
            mismatch, wrong = judge(capture, expected, self._before, staging.screen.flicker, self._tolerance)
            if wrong is None:
                figures = {"mismatch": mismatch, "saturated": capture.saturated}
                entries.append(self._run.entry(index, job.scene, repeat, capture, **readings, **figures))
            fault = fault or wrong
        self._before = expected
        self._run.commit(entries)
        return Outcome(job.scene, len(entries), fault)
