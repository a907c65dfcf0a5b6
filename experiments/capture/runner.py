"""Carrying out a plan: one runner for the command line, for scripts and for the lab window."""

import errno
import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, Protocol

from optibench.core.bench import Bench
from optibench.core.descent import cores_for_torch
from optibench.core.errors import OptibenchError
from optibench.core.operator import Operator, at_the_terminal
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.recorder import Contents, Recorder
from optibench.core.storage.run import Run
from optibench.core.tables import refuse_unknown
from optibench.core.types import FilePath, Progress, silent
from optibench.core.version import VERSION
from optibench.experiments.capture.bench.engine import BenchEngine
from optibench.experiments.capture.bench.watch import DriftError
from optibench.experiments.capture.control import CancelledError, Control
from optibench.experiments.capture.inputs import Inputs, earlier, refuse_other_calibration
from optibench.experiments.capture.plan import Plan
from optibench.experiments.capture.simulating import Simulation
from optibench.experiments.capture.summary import summary_page, write_summary

_log = logging.getLogger(__name__)
Through = Literal["bench", "twin", "ideal"]


class Engine(Protocol):
    """What makes the captures."""

    @property
    def calibration(self) -> Calibration | None: ...

    def contents(self) -> Contents:
        """The layout of a new run."""

    def fill(self, run: Recorder, control: Control) -> None:
        """Make each capture that the run lacks."""


class RunStoppedError(OptibenchError):
    """A run ended by a fault. What it made is kept, and `summary` says what that is."""

    def __init__(self, summary: dict[str, Any], reason: str) -> None:
        made = "{captures} of {planned} captures".format(**summary)
        super().__init__(f"the run stopped at {made}{' (--resume continues it)' * (not summary['complete'])}: {reason}")
        self.summary = summary


class Runner(Control):
    """`run` does the work, and other threads may `pause`, `resume` and `cancel` it.

    Args:
        bench: An open one. By default the plan's is opened, with `operator`, and closed again.
        resume: Continue the run at `out`, if there is one.
        through: The twin, or an ideal camera, makes a simulated run with no device.
    """

    def __init__(
        self,
        plan: Plan,
        out: FilePath,
        *,
        bench: Bench | None = None,
        resume: bool = False,
        through: Through = "bench",
        progress: Progress = silent,
        operator: Operator = at_the_terminal,
    ) -> None:
        super().__init__()
        refuse_unknown([through], ("bench", "twin", "ideal"), "camera")
        self._plan, self._out, self._bench, self._through = plan, Path(out), bench, through
        self._continues, self._progress, self._operator = resume, progress, operator

    def run(self) -> dict[str, Any]:
        """Return the run's summary if it is complete or was cancelled, and else raise `RunStoppedError`."""
        with cores_for_torch(), ExitStack() as stack:
            begun = stack.enter_context(earlier(self._out, self._continues))
            inputs = Inputs.open(self._plan, self._bench.settings if self._bench else None, self._progress)
            if begun is None:
                engine = self._engine(inputs, stack, None)
                return self._fill(
                    Recorder.create(self._out, engine.contents(), inputs.originals()), engine, "started", []
                )
            inputs.refuse_changes(begun, self._through)
            if begun.summary()["complete"]:
                return self._summary(begun)
            engine = self._engine(inputs, stack, begun)
            refuse_other_calibration(begun, engine.calibration)
            return self._fill(Recorder.open(self._out), engine, "resumed", inputs.changes(begun))

    def _engine(self, inputs: Inputs, stack: ExitStack, begun: Run | None) -> Engine:
        if self._through != "bench":
            return Simulation(inputs, self._through, self._progress)
        bench = self._bench or stack.enter_context(Bench.open(inputs.settings, self._operator))
        return stack.enter_context(BenchEngine(inputs, bench, self._progress, begun))

    def _fill(self, run: Recorder, engine: Engine, beginning: str, changes: list[str]) -> dict[str, Any]:
        with run:
            try:
                run.log(beginning, ", ".join([f"with optibench {VERSION}", *changes]))
                write_summary(run)
                engine.fill(run, self)
            except BaseException as error:
                state, reason = _ending(error)
                _end(run, state, reason)
                stopped = RunStoppedError(self._summary(run), reason)
                if isinstance(error, OptibenchError | OSError):
                    raise stopped from error
                if not isinstance(error, CancelledError):
                    _log.warning("%s", stopped)
                    raise
            else:
                if missed := run.summary()["missed"]:
                    cause = "{scene} through {condition}: {cause}".format(**missed[0])
                    _end(run, "incomplete", reason := f"{len(missed)} were given up, the first being {cause}")
                    raise RunStoppedError(self._summary(run), reason)
                _end(run, "complete", "")
            return self._summary(run)

    def _summary(self, run: Run) -> dict[str, Any]:
        return run.summary() | {"run": str(self._out), "summary_page": str(summary_page(self._out))}


def run_plan(plan: Plan, out: FilePath, **options: Any) -> dict[str, Any]:
    """Capture a plan into a run. The options are those of `Runner`."""
    return Runner(plan, out, **options).run()


def _ending(error: BaseException) -> tuple[str, str]:
    if isinstance(error, CancelledError | KeyboardInterrupt | SystemExit):
        return "cancelled", "it was cancelled" if isinstance(error, CancelledError) else "it was interrupted"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "disk full", "the disk is full; make room on it"
    if isinstance(error, OptibenchError | OSError):
        return "drifted" if isinstance(error, DriftError) else "failed", str(error)
    return "failed", repr(error)


def _end(run: Recorder, state: str, reason: str) -> None:
    with suppress(OSError):  # a disk that fails must not hide why the run ended
        run.log(state, reason)
    write_summary(run)
