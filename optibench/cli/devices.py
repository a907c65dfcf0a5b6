"""Commands that move one device: `optibench load`, `mirror …` and `stage`."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from optibench.cli.bench import BenchFile
from optibench.cli.lens import File, Save, Wavelength
from optibench.cli.output import Json, emit, progress_bars
from optibench.cli.reading import LensReader, reads_lens
from optibench.core import units
from optibench.core.errors import CalibrationError, InputError

if TYPE_CHECKING:
    from optibench.core.bench import Bench

app = typer.Typer(help="Put voltages, or the vendor's own patterns, on the mirror.", no_args_is_help=True)

Hold = Annotated[str | None, Option(help="Park after this long, as 30s; by default on Ctrl-C.")]
Lit = Annotated[bool, Option("--source", help="Keep the point source on meanwhile.")]


def _seconds(hold: str | None) -> float | None:
    if hold is not None and units.duration(hold) < 0:
        raise InputError("--hold cannot be negative")
    return None if hold is None else units.duration(hold)


def _hold(
    bench: "Bench", seconds: float | None, lit: bool, as_json: bool, result: Mapping[str, Any], lines: Iterable[str]
) -> None:
    """Report, then wait. Ctrl-C is the way to end the wait, so it is no failure."""
    from optibench.workflows.holding import hold

    if lit:
        bench.light(source=True)
    with suppress(KeyboardInterrupt):
        emit(
            as_json, {**result, "simulated": bench.simulated}, [*lines, *["The bench is simulated."] * bench.simulated]
        )
        sys.stdout.flush()
        if seconds != 0:
            print("Holding; Ctrl-C parks the mirror.", file=sys.stderr, flush=True)
        hold(bench, seconds)


@reads_lens
def load(
    read: LensReader,
    file: File,
    bench: BenchFile,
    hold: Hold = None,
    verify: Annotated[bool, Option(help="Measure the PSF, and compare it with the twin's.")] = True,
    refine: Annotated[bool, Option("--refine", help="Correct it in closed loop, from frames of the source.")] = False,
    source: Lit = False,
    save: Save = None,
    wavelength: Wavelength = None,
    as_json: Json = False,
) -> None:
    """Put a lens on the mirror, verify its PSF, and hold it until told to stop."""
    lens, seconds = read(file, wavelength=wavelength), _seconds(hold)
    from optibench import calibration
    from optibench.core.bench import Bench
    from optibench.core.bench.bench import LEAST_LIKENESS
    from optibench.core.mirror.voltages import save_voltages

    with Bench.open(bench) as opened:
        with progress_bars() as progress:
            fit = opened.fit(lens, progress=progress)
        if save:
            save_voltages(fit.used.volts, save)
        opened.load(fit)
        errors = []
        if refine:
            with progress_bars() as progress:
                errors = calibration.refine(opened, progress).errors_nm
        correlation = opened.likeness(opened.measure_psf()) if verify else None
        if correlation is not None and not correlation >= LEAST_LIKENESS:
            raise CalibrationError(
                f"the measured PSF is not the lens's: it correlates with the twin's by {correlation:.2f}, under "
                f"{LEAST_LIKENESS}; run `optibench calibrate`, or hold it anyway with --no-verify"
            )
        lines = [fit.verdict()]
        if errors:
            lines.append(f"Refining took the measured error from {errors[0]:.1f} to {errors[-1]:.1f} nm RMS.")
        if correlation is not None:
            lines.append(f"The measured PSF correlates with the twin's by {correlation:.3f}.")
        _hold(
            opened,
            seconds,
            source,
            as_json,
            fit.summary() | {"psf_correlation": correlation, "refined_errors_nm": errors},
            lines,
        )


@app.command()
def voltages(
    file: Annotated[Path, Argument(help="40 voltages, one a line, segment 1 first.")],
    bench: BenchFile,
    hold: Hold = None,
    source: Lit = False,
    as_json: Json = False,
) -> None:
    """Relax the mirror, go to the voltages of a file, and hold them."""
    from optibench.core.mirror.voltages import load_voltages

    volts, seconds = load_voltages(file), _seconds(hold)
    from optibench.core.bench import Bench

    with Bench.open(bench) as opened:
        opened.approach(volts)
        _hold(opened, seconds, source, as_json, {"volts": volts.tolist()}, [_span(volts.tolist())])


@app.command()
def vendor(
    sliders: Annotated[list[str], Argument(help="Thorlabs' sliders Z4 to Z15, each from -1 to 1, as Z5=0.3.")],
    bench: BenchFile,
    hold: Hold = None,
    source: Lit = False,
    save: Save = None,
    as_json: Json = False,
) -> None:
    """Relax the mirror, go to the pattern that Thorlabs' software would make, and hold it."""
    amplitudes, seconds = {}, _seconds(hold)
    for slider in sliders:
        name, _, text = slider.upper().partition("=")
        if (amplitude := units.number(text)) is None or name in amplitudes:
            raise InputError(f"{slider!r}: name each slider once, with its amplitude, as Z5=0.3")
        amplitudes[name] = amplitude
    from optibench.core.bench import Bench
    from optibench.core.mirror.voltages import save_voltages
    from optibench.drivers.dmp40 import Dmp40

    with Bench.open(bench) as opened:
        if not isinstance(opened.mirror, Dmp40):
            raise InputError('the vendor\'s library computes these patterns, so they need mirror.driver = "dmp40"')
        volts = opened.mirror.vendor_pattern(amplitudes)
        opened.approach(volts)
        if save:
            save_voltages(volts, save)
        _hold(opened, seconds, source, as_json, {"volts": volts.tolist()}, [_span(volts.tolist())])


def _span(volts: list[float]) -> str:
    return f"The segments are at {min(volts):.1f} to {max(volts):.1f} V."


def stage(
    bench: BenchFile,
    home: Annotated[bool, Option("--home", help="First drive to the end of the whole travel.")] = False,
    to: Annotated[str | None, Option(help="Move to this position, as 12.5mm.")] = None,
    as_json: Json = False,
) -> None:
    """Say where the focus stage is, after homing or moving it if asked."""
    target = None if to is None else units.length(to)
    from optibench.core.bench import Bench

    with Bench.open(bench) as opened:
        if target is not None:
            opened.stage.check(target)  # before a homing that would be for nothing
        if home:
            opened.home_stage()
        if target is not None:
            opened.move_stage(target)
        position, (low, high) = opened.stage.position * 1e3, (limit * 1e3 for limit in opened.stage.limits)
    line = f"The {'simulated ' * opened.stage.simulated}stage is at {position:.4f} mm, of {low:g} to {high:g} mm."
    emit(as_json, {"position_mm": position, "limits_mm": [low, high], "simulated": opened.stage.simulated}, [line])
