"""`optibench retrieve` and `optibench influence`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from optibench.cli.output import Json, emit, progress_bars
from optibench.core import units
from optibench.core.files import check_suffix

if TYPE_CHECKING:
    from optibench.calibration.retrieval import Instrument

Wavelength = Annotated[str, Option(help="In vacuum, as 520nm.")]
Aperture = Annotated[float, Option("--na", help="The numerical aperture; on a bench, 1 / (2 × f-number).")]
Index = Annotated[float, Option(help="The refractive index of the immersion medium.")]
Pixel = Annotated[str, Option(help="The pixel pitch, as 3.45um; in a microscope, over the magnification.")]
Order = Annotated[int, Option("--radial-order", help="The highest radial order to fit, 4 to 16; 8 is 44 terms.")]
Key = Annotated[str | None, Option(help="The HDF5 dataset or TIFF series to read, if there are several.")]
Axes = Annotated[str | None, Option(help="The array's axes, as yxz; a number picks one entry, as 0,z,y,x.")]
Gain = Annotated[float | None, Option(help="Counts per photoelectron; by default estimated from the stack.")]
Saturation = Annotated[float | None, Option(help="Leave out pixels from this count up; by default detected.")]
_STEP = "The step between planes, as 300nm; positive if the sensor moves away from the lens."


def _instrument(
    wavelength: str, na: float, index: float, pixel: str, gain: float | None, saturation: float | None
) -> "Instrument":
    light, pitch = units.length(wavelength), units.length(pixel)
    from optibench.calibration.retrieval import Instrument

    return Instrument(wavelength=light, na=na, index=index, pixel=pitch, gain=gain, saturation=saturation)


def retrieve(
    stack: Annotated[Path, Argument(help="Raw counts through the focus: TIFF, HDF5 or .npy.")],
    wavelength: Wavelength,
    na: Aperture,
    pixel: Pixel,
    z_step: Annotated[str, Option(help=_STEP)],
    index: Index = 1.0,
    order: Order = 8,
    key: Key = None,
    axes: Axes = None,
    gain: Gain = None,
    saturation: Saturation = None,
    out: Annotated[Path | None, Option(help="If it passes, write the wavefront to this .json or .csv lens.")] = None,
    plot: Annotated[Path | None, Option(help="Draw data, model and residual into this .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Find the wavefront, with error bars and a verdict, in a recorded through-focus stack."""
    step = units.length(z_step)
    if out:
        check_suffix(out, "a lens file", ".json", ".csv")
    if plot:
        check_suffix(plot, "a picture", ".png", ".svg", ".pdf")
    instrument = _instrument(wavelength, na, index, pixel, gain, saturation)
    from optibench.calibration import retrieval

    found = retrieval.retrieve(retrieval.read_stack(stack, key=key, axes=axes), instrument, step, order=order)
    result, lines = found.summary(), []
    result.update(out=None, plot=None)
    if found.fit:
        lines.append(f"{'(n, m)':>9}  {'name':<28}{'Noll':>5}{'nm RMS':>11}{'sigma':>9}")
        for term in sorted(result["terms"], key=lambda term: term["noll"]):
            label = f"{'({n}, {m})'.format(**term):>9}  {term['name']:<28}{term['noll']:>5}"
            lines.append(f"{label}{term['opd_um'] * 1e3:>11.2f}{term['sigma_um'] * 1e3:>9.2f}")
        lines.append(f"Wavefront: {found.lens.rms * 1e9:.1f} nm RMS, tilt aside")
        lines.append(
            f"Source: σ = {found.fit.source * 1e6:.3g} µm. z step: {found.fit.z_scale:.3f} times the stated one"
        )
    lines.append(f"{'Passed' if found.passed else 'Failed'}: {found.reason}")
    if out and found.passed:
        found.lens.save(out)
        result["out"] = str(out)
    if plot and found.fit:
        from optibench.calibration.retrieval.picture import draw_retrieval

        draw_retrieval(found, plot)
        result["plot"] = str(plot)
    for name, file in (("out", out), ("plot", plot)):
        if file:
            lines.append(f"Wrote {file}" if result[name] else f"Did not write {file}")
    emit(as_json, result, lines)


def influence(
    pokes: Annotated[Path, Argument(help="An HDF5 file of pokes, or a CSV table of actuator, command and file.")],
    wavelength: Wavelength,
    na: Aperture,
    pixel: Pixel,
    z_step: Annotated[str | None, Option(help=f"{_STEP} Not needed if the file has z_um.")] = None,
    index: Index = 1.0,
    order: Order = 8,
    key: Key = None,
    axes: Axes = None,
    gain: Gain = None,
    saturation: Saturation = None,
    out: Annotated[Path | None, Option(help="Write the slopes to this .json.")] = None,
    as_json: Json = False,
) -> None:
    """Measure each actuator's influence from recorded stacks, and name the weak and the dead."""
    step = units.length(z_step) if z_step else None
    if out:
        check_suffix(out, "an influence file", ".json")
    instrument = _instrument(wavelength, na, index, pixel, gain, saturation)
    from optibench.calibration.retrieval import fit_influence, read_pokes

    with progress_bars() as progress:
        found = fit_influence(read_pokes(pokes, key=key, axes=axes), instrument, step, order=order, progress=progress)

    def cell(value: float | None, style: str) -> str:
        return f"{'-' if value is None else format(value, style):>12}"

    result = found.summary()
    lines = [f"{'actuator':>10}{'µm RMS/unit':>12}{'of median':>12}{'R²':>12}  status"]
    for row in result["actuators"]:
        cells = cell(row["rms_um_per_unit"], ".4g") + cell(row["relative"], ".2f") + cell(row["r2"], ".4f")
        lines.append(f"{row['actuator']:>10}{cells}  {row['status']}")
        lines += [f"{'':>12}left out at {s['command']:g}: {s['reason']}" for s in row["stacks"] if not s["passed"]]
    lines.append(f"Stacks used: {result['stacks_passed']} of {result['stacks']}")
    lines.append(f"Median R²: {cell(found.median_r2, '.4f').strip()}")
    lines += [f"{fault.title()}: {', '.join(result[fault]) or 'none'}" for fault in ("weak", "dead", "unmeasured")]
    if out:
        found.save(out)
        lines.append(f"Wrote {out}")
    emit(as_json, result, lines)
