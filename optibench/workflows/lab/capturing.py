"""Plans on the open bench."""

from pathlib import Path
from typing import Any

from optibench.core.errors import InputError
from optibench.experiments.capture import Plan, Runner, dry_run
from optibench.experiments.capture.runner import Through
from optibench.workflows.lab.session import Session


def estimate(session: Session, plan: Path, out: Path, through: Through) -> dict[str, Any]:
    try:
        options: dict[str, Any] = {"resume": True, "through": through, "progress": session.progress}
        return dry_run(_own(session, plan), out, bench=session.take(), **options)
    finally:
        session.make_safe()


def capture(session: Session, plan: Path, out: Path, through: Through, resume: bool) -> dict[str, Any]:
    loaded, bench = _own(session, plan), session.take()
    runner = Runner(loaded, out, bench=bench, resume=resume, through=through, progress=session.progress)
    session.steer(runner)
    try:
        return runner.run()
    finally:
        session.refresh()  # the plan may have calibrated


def _own(session: Session, file: Path) -> Plan:
    """The command would run it on the bench that it names, so the window runs it on no other."""
    plan, connected = Plan.load(file), session.bench.settings.file
    if plan.bench.resolve() != connected.resolve():
        raise InputError(f"{file}: it is for {plan.bench}, and {connected} is connected; open that, or change `bench`")
    return plan
