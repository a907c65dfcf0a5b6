"""Looking at a lens without a bench: its PSF, its pictures, and how much of it a mirror can make."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from optibench.core.errors import InputError
from optibench.core.files import check_suffix, replacing
from optibench.core.lens import Lens
from optibench.core.optics import Optics
from optibench.core.settings import EXAMPLE_BENCH, BenchSettings
from optibench.core.spectrum import Spectrum
from optibench.core.twin import Twin, bench_optics
from optibench.core.types import Array, FilePath


def twin_of(bench: FilePath | None) -> Twin:
    """The twin of a `bench.toml`, or the data sheet's mirror on the example bench."""
    return Twin.load(bench) if bench else Twin.nominal(BenchSettings.load(EXAMPLE_BENCH))


def choose_optics(
    bench: FilePath | None,
    wavelengths: Sequence[float] = (),
    bandwidth: float = 0.0,
    f_number: float | None = None,
    pixel: float | None = None,
) -> Optics:
    """A bench's optics for its point source, with anything that is given put in its place."""
    given = {"--wavelength": wavelengths or None, "--f-number": f_number, "--pixel": pixel}
    if bench is None and (missing := [option for option, value in given.items() if value is None]):
        raise InputError(f"give {', '.join(missing)}; or --bench FILE; or --camera paper")
    if bandwidth and not wavelengths:
        raise InputError("--bandwidth needs --wavelength")
    optics = bench_optics(BenchSettings.load(bench or EXAMPLE_BENCH))
    return Optics(
        wavelengths=[Spectrum.band(centre, bandwidth) for centre in wavelengths] or optics.wavelengths,
        f_number=optics.f_number if f_number is None else f_number,
        pixel=optics.pixel if pixel is None else pixel,
    )


def save_array(array: Array, out: Path) -> None:
    check_suffix(out, "an array", ".npy")
    with replacing(out) as temporary, temporary.open("wb") as stream:
        np.save(stream, array)


def draw(lenses: Mapping[str, Lens], optics: Optics, out: Path) -> None:
    """The lenses' wavefronts and PSFs side by side, piston and tilt aside."""
    from optibench.experiments.report.figures import lens_figure

    check_suffix(out, "a picture", ".png", ".svg", ".pdf")
    shapes = [lens.untilted() for lens in lenses.values()]
    psfs = optics.sized(optics.window(shapes, spill=0.01)).psf(shapes)[:, 0].numpy()
    with replacing(out) as temporary:
        lens_figure(lenses, dict(zip(lenses, psfs, strict=True)), optics.pixel).savefig(temporary, dpi=130)
