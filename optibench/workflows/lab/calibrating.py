"""Calibrating the open bench, checking it, and going back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from optibench import calibration
from optibench.core.bench import Bench
from optibench.core.errors import OptibenchError
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.conditions import unused_name
from optibench.workflows.calibrating import describe, describe_first_steps, first_steps
from optibench.workflows.lab.session import Session

Task = Literal["all", "sensor", "focus", "twin", "screen", "refit", "sign"]


class Outcome(NamedTuple):
    """`shift` is where `recentre` would put the spot, if that is all that is needed."""

    good: bool
    lines: list[str]
    shift: tuple[float, float] | None = None


def calibrate(session: Session, task: Task) -> Outcome:
    """Stop leaves the stage where it is, which may be far from the focus. The next try begins where that one did."""
    if task not in ("refit", "sign"):
        if session.strayed_from is not None:
            session.bench.move_stage(session.strayed_from)
        session.strayed_from = session.bench.position
    outcome = _calibrate(session, task)
    session.strayed_from = None
    return outcome


def _calibrate(session: Session, task: Task) -> Outcome:
    with _changing(session) as bench:
        if task in ("sensor", "focus"):
            with calibration.leaving_safe(bench):
                return Outcome(True, list(describe_first_steps(first_steps(bench, task == "focus", session.tell))))
        try:
            if task == "refit":
                made = calibration.refit(bench.settings.file, session.progress, session.tell)
            elif task == "sign":
                made = calibration.settle_sign(bench)
            else:
                only = None if task == "all" else task
                made = calibration.calibrate(bench, session.progress, only=only, watch=session.tell)
        except calibration.CalibrationFailedError as error:
            return Outcome(False, [*verdict(error.calibration, bench.settings).lines, str(error)])
        return verdict(made, bench.settings)


def check(session: Session) -> Outcome:
    with _changing(session) as bench:
        found = calibration.check(bench, session.tell)
    return Outcome(
        found.state == "valid", [found.text(bench.simulated)], found.shift if found.state == "re-centre" else None
    )


def recentre(session: Session, shift: tuple[float, float]) -> Outcome:
    with _changing(session) as bench:
        return verdict(calibration.recentre(bench, shift), bench.settings)


def go_back(session: Session, file: Path) -> Outcome:
    with _changing(session) as bench:
        return verdict(calibration.go_back(bench, file), bench.settings)


def verdict(made: Calibration, settings: BenchSettings) -> Outcome:
    return Outcome(made.passed, list(describe(made.summary(), settings)))


def earlier(settings: BenchSettings) -> dict[str, Path]:
    """Those that can be read, each under its time and its error."""
    found: dict[str, Path] = {}
    for file in calibration.earlier(settings):
        with suppress(OptibenchError, FileNotFoundError):
            made, when = Calibration.load(file), datetime.fromtimestamp(file.stat().st_mtime)
            text = f"{when:%a %Y-%m-%d %H:%M}, {made.verdict.error_nm:.1f} nm" + ", no screen" * (not made.screen)
            found[unused_name(text, found)] = file
    return found


@contextmanager
def _changing(session: Session) -> Iterator[Bench]:
    try:
        yield session.take()
    finally:
        session.refresh()
