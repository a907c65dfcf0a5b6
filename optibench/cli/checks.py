"""`optibench doctor` and `optibench first-day`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from optibench.cli.bench import BenchFile
from optibench.cli.output import Json, emit
from optibench.workflows.words import diagnosis_lines


def doctor(
    bench: Annotated[Path | None, Option(help="The bench.toml; by default the one in this folder, if any.")] = None,
    as_json: Json = False,
) -> None:
    """List every fault of a bench with its remedy, and its f-number, sampling and field of view."""
    from optibench.workflows.doctor import diagnose

    here = Path("bench.toml")
    file = bench or (here if here.exists() else None)
    found = diagnose(file).summary()
    faults = len(found["faults"])
    verdict = f"{faults or 'No'} fault{'s' * (faults != 1)}{' (simulated bench)' * found['simulated']}."
    emit(as_json, found, [*diagnosis_lines(found), verdict if file else "Give --bench FILE to check a bench."])
    if faults:
        raise typer.Exit(1)


def first_day(
    bench: BenchFile,
    out: Annotated[Path, Option(help="The report to write. It is never overwritten.")] = Path("first-day.json"),
    with_faults: Annotated[
        bool,
        Option(
            "--with-faults",
            help="Also reset the mirror, ask one segment for 0.1 V too little, and have you unplug its cables.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check what is unproven about a real DMP40, and write a report to send back."""
    from optibench.workflows import first_day

    report = first_day.first_day(bench, out, with_faults=with_faults)
    lines = [*diagnosis_lines(report["doctor"]), "checklist:"]
    lines += [f"  {name.replace('_', ' ')}: {item['summary']}" for name, item in report["checklist"].items()]
    lines += [f"  stopped: {report['stopped']}"] * bool(report["stopped"])
    emit(as_json, report | {"out": str(out)}, [*lines, f"Wrote {out}. Read it, then send it to the maintainers."])
    if not report["doctor"]["ok"]:
        raise typer.Exit(1)
