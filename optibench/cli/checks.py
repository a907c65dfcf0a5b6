"""`optibench doctor` and `optibench first-day`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from optibench.cli.bench import BenchFile
from optibench.cli.output import Json, emit


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key.replace('_', ' ')} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_plain, value))}]" if value else "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.5g}" if isinstance(value, float) else "none" if value is None else str(value)


def _diagnosis_lines(found: Mapping[str, Any]) -> Iterator[str]:
    installed = found["installation"]
    yield f"optibench {installed['optibench']}, Python {installed['python']}"
    yield f"  extras: {_plain(installed['extras'])}"
    yield f"  Thorlabs' library in its usual place: {_plain(installed['mirror_library'])}"
    yield f"  GenTL producers on the search path: {_plain(installed['producers'])}"
    for kind, status in found["devices"].items():
        facts = dict(status)
        driver, serial = facts.pop("driver"), facts.pop("serial")
        yield f"{kind}: {driver}" + f", {serial}" * (serial != "none")
        yield from (f"  {key.replace('_', ' ')}: {_plain(value)}" for key, value in facts.items())
    if optics := found["optics"]:
        yield f"optics: f/{optics['f_number']:.3g}"
        yield f"  sampling: {optics['pixels_per_lambda_f']:.2f} pixels per λF# (2 is Nyquist)"
        yield f"  one screen pixel: {optics['sensor_pixels_per_screen_pixel']:.3g} sensor pixels"
        if view := optics.get("field_of_view"):
            text = "  field of view: {:.2f}° × {:.2f}°, {:.0f} × {:.0f} mm, {:.0f} × {:.0f} screen pixels"
            yield text.format(*view["degrees"], *view["mm"], *view["screen_pixels"])
        yield f"  largest blur: {optics['largest_blur_pixels']:.0f} sensor pixels across, by defocus at full stroke"
    for finding in (*found["warnings"], *found["faults"]):
        yield f"{finding['level'].upper()} {finding['where']}: {finding['cause']}"
        yield f"  remedy: {finding['remedy']}"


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
    emit(as_json, found, [*_diagnosis_lines(found), verdict if file else "Give --bench FILE to check a bench."])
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
    lines = [*_diagnosis_lines(report["doctor"]), "checklist:"]
    lines += [f"  {name.replace('_', ' ')}: {item['summary']}" for name, item in report["checklist"].items()]
    lines += [f"  stopped: {report['stopped']}"] * bool(report["stopped"])
    emit(as_json, report | {"out": str(out)}, [*lines, f"Wrote {out}. Read it, then send it to the maintainers."])
    if not report["doctor"]["ok"]:
        raise typer.Exit(1)
