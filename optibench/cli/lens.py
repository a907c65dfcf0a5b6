"""`optibench lens …` and `optibench psf`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from optibench.cli.output import Json, emit, progress_bars
from optibench.cli.reading import LensReader, reads_lens
from optibench.core import units, zernike
from optibench.core.errors import InputError
from optibench.core.lens import Lens, orders
from optibench.core.lens.conventions import is_phase
from optibench.workflows.words import fit_lines

app = typer.Typer(help="Read a lens file, convert it, or fit it to the mirror.", no_args_is_help=True)

File = Annotated[Path, Argument(help="JSON, CSV or text, .npy, .npz, .mat, a checkpoint or a Zemax listing.")]
Wavelength = Annotated[str | None, Option(help="The wavelength of a lens in waves or radians, as 633nm.")]
BenchFile = Annotated[Path | None, Option("--bench", help="A bench.toml; by default the example bench.")]
Plot = Annotated[Path | None, Option(help="Draw wavefront and PSF into this .png, .svg or .pdf.")]
Save = Annotated[Path | None, Option("--save-voltages", help="Write the 40 voltages to this .txt.")]
Word = Annotated[str | None, Option(help="As the option without `to-`, for the file that is written.")]


def describe(lens: Lens) -> dict[str, Any]:
    terms = [
        {
            "n": mode[0],
            "m": mode[1],
            "name": zernike.name(mode),
            "noll": orders.index_of(mode, "noll"),
            "ansi": orders.index_of(mode, "ansi"),
            "vendor": orders.vendor_index(mode),
            "opd_um": float(f"{opd * 1e6:.15g}"),
        }
        for mode, opd in lens.terms.items()
    ]
    scale = lens.scale and {"scene_pixel_um": lens.scale.scene_pixel * 1e6, "f_number": lens.scale.f_number}
    return {"name": lens.name, "rms_um": lens.rms * 1e6, "scale": scale, "terms": terms}


@app.command()
@reads_lens
def show(
    read: LensReader,
    file: File,
    plot: Plot = None,
    bench: BenchFile = None,
    wavelength: Wavelength = None,
    as_json: Json = False,
) -> None:
    """List a lens's modes, as µm RMS of wavefront."""
    lens = read(file, wavelength=wavelength)
    result = describe(lens)
    lines = [f"{lens.name}: {len(lens.terms)} terms, {lens.rms * 1e6:.4g} µm RMS of wavefront, piston and tilt aside"]
    if lens.scale:
        lines.append(
            f"Designed for scene pixels of {lens.scale.scene_pixel * 1e6:.4g} µm at f/{lens.scale.f_number:.3g}"
        )
    lines.append(f"{'(n, m)':>9}  {'name':<28}{'Noll':>5}{'ANSI':>6}{'vendor':>8}{'µm RMS':>12}")
    for term in sorted(result["terms"], key=lambda term: term["noll"]):
        mode, vendor = f"({term['n']}, {term['m']})", f"Z{term['vendor']}" if term["vendor"] else "-"
        lines.append(
            f"{mode:>9}  {term['name']:<28}{term['noll']:>5}{term['ansi']:>6}{vendor:>8}{term['opd_um']:>12.5f}"
        )
    if plot:
        from optibench.workflows.lenses import draw, twin_of

        draw({"Designed": lens}, twin_of(bench).optics(), plot)
    emit(as_json, result, lines)


@app.command()
@reads_lens
def convert(
    read: LensReader,
    file: File,
    out: Annotated[Path, Option(help="The .json or .csv to write.")],
    to_order: Word = "noll",
    to_first: Word = None,
    to_norm: Word = "rms",
    to_unit: Word = "um",
    to_quantity: Word = "wavefront",
    to_index: Word = None,
    to_camera: Word = None,
    wavelength: Wavelength = None,
    as_json: Json = False,
) -> None:
    """Write a lens as JSON or CSV, in any convention. The file states which."""
    lens = read(file, wavelength=wavelength)
    more = {"index": to_index, "camera": to_camera, "wavelength": wavelength if is_phase(to_unit) else None}
    lens.save(out, order=to_order, first=to_first, norm=to_norm, unit=to_unit, quantity=to_quantity, **more)
    emit(as_json, describe(lens) | {"out": str(out)}, [f"Wrote {out}"])


@app.command()
@reads_lens
def fit(
    read: LensReader,
    file: File,
    bench: BenchFile = None,
    method: Annotated[Literal["wavefront", "mtf"] | None, Option(help="By default, mtf if out of reach.")] = None,
    out: Annotated[Path | None, Option(help="Write the reachable lens to this .json or .csv.")] = None,
    save: Save = None,
    plot: Plot = None,
    wavelength: Wavelength = None,
    as_json: Json = False,
) -> None:
    """Say how much of a lens the mirror can make."""
    lens = read(file, wavelength=wavelength)
    from optibench.core.mirror.voltages import save_voltages
    from optibench.workflows.lenses import draw, twin_of

    twin = twin_of(bench)
    with progress_bars() as progress:
        found = twin.fit(lens, method=method, progress=progress)
    mirror = "calibrated" if twin.calibration else "data sheet's (not calibrated)"
    simulated = bool(twin.calibration and twin.calibration.simulated)
    lines = [found.verdict(), f"Mirror: {mirror}{', simulated' * simulated}. Piston and tilt are left aside."]
    lines += fit_lines(found.summary())
    matches = {"Best fit": found.best_fit} | ({"Matched blur": found.used} if found.method == "mtf" else {})
    if out:
        found.reachable.save(out)
    if save:
        save_voltages(found.used.volts, save)
    if plot:
        draw({"Designed": lens} | {name: match.lens for name, match in matches.items()}, twin.optics(), plot)
    state = {"calibrated": twin.calibration is not None, "simulated": simulated}
    emit(as_json, describe(found.reachable) | found.summary() | state, lines)


@reads_lens
def psf(
    read: LensReader,
    file: File,
    out: Annotated[Path, Option(help="The .npy to write: wavelength × row × column.")],
    wavelength: Annotated[list[str] | None, Option(help="As 550nm. Repeat it, or join several by commas.")] = None,
    bandwidth: Annotated[str, Option(help="The width of a flat band around each wavelength.")] = "0nm",
    f_number: Annotated[float | None, Option(help="Of the beam at the sensor.")] = None,
    pixel: Annotated[str | None, Option(help="The pixel pitch, as 3.45um.")] = None,
    size: Annotated[int | None, Option(help="Pixels across; by default as many as the lens needs.")] = None,
    defocus: Annotated[str, Option(help="How far the sensor stands behind the focus.")] = "0mm",
    bench: Annotated[Path | None, Option(help="Take the optics and the source from this bench.toml.")] = None,
    as_json: Json = False,
) -> None:
    """Simulate a lens's PSF: on a 4f path, or with --camera paper in the paper's camera."""
    centres = [metres for text in wavelength or () for metres in units.lengths(text)]
    width, travel, pitch = (
        units.length(bandwidth),
        units.length(defocus),
        units.length(pixel) if pixel else None,
    )
    lens = read(file, wavelength=centres[0] if len(centres) == 1 and is_phase(read.stated["unit"]) else None)
    from optibench.core.optics import PaperCamera
    from optibench.workflows.lenses import choose_optics, save_array

    lost = None
    if read.stated["camera"]:
        if centres or width or travel or any(option is not None for option in (f_number, pitch, size, bench)):
            raise InputError("--camera paper fixes the optics; leave the other optical options out")
        image, centres = PaperCamera().psf(lens).numpy(), list(PaperCamera.wavelengths)
        notes = ["scaled to sum to 1, as the authors do"] * len(image)
    else:
        optics = replace(choose_optics(bench, centres, width, f_number, pitch), size=size, defocus=travel)
        image, centres = optics.psf(lens).numpy(), [spectrum.centre for spectrum in optics.spectra]
        lost = [max(1 - float(channel.sum(dtype=float)), 0.0) for channel in image]
        notes = [f"{share:.1%} of the light misses the window" for share in lost]
    save_array(image, out)
    nanometres = [round(centre * 1e9, 6) for centre in centres]
    lines = [f"Wrote {out}: {' × '.join(map(str, image.shape))}"]
    lines += [f"  {centre:.0f} nm: {note}" for centre, note in zip(nanometres, notes, strict=True)]
    emit(as_json, {"out": str(out), "shape": image.shape, "wavelengths_nm": nanometres, "lost": lost}, lines)
