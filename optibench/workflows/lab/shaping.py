"""A lens beside what the mirror makes of it."""

from typing import NamedTuple

from optibench.calibration import refine
from optibench.core.bench.bench import LEAST_LIKENESS
from optibench.core.bench.steering import glide, present_drive
from optibench.core.lens import Lens
from optibench.core.mirror.fit import LensFit, Method, fit_wavefront
from optibench.core.optics.imaging import radial_mtf
from optibench.core.records import Psf
from optibench.core.twin import Twin
from optibench.core.types import Array
from optibench.workflows.lab.session import Session


class Portrait(NamedTuple):
    """A wavefront in metres over the pupil, its PSF, and its MTF as cycles per scene pixel and contrast."""

    wavefront: Array
    psf: Psf
    mtf: tuple[Array, Array]


class Comparison(NamedTuple):
    """`portraits` are `Designed`, `Reachable` and, once it is on the mirror, `Measured`."""

    fit: LensFit
    portraits: dict[str, Portrait]
    remarks: list[str]


def preview(twin: Twin, lens: Lens, method: Method | None) -> Comparison:
    """Nothing moves."""
    fit = twin.fit(lens, method=method)
    nominal = "The bench is not calibrated, so this is the data sheet's mirror."
    return Comparison(fit, _predicted(twin, fit), [] if twin.calibration else [nominal])


def follow(session: Session, lens: Lens) -> None:
    """Go to the nearest wavefront in one write, as a slider needs."""
    mirror, session.held = session.facts.twin.mirror, None
    glide(session.bench, mirror, drive := fit_wavefront(lens, mirror))
    session.held = lens, drive


def load(session: Session, lens: Lens, method: Method | None, refined: bool) -> Comparison:
    """Put a lens on the mirror and measure it. A lens that is refused leaves the mirror as it was."""
    fit = session.bench.fit(lens, method=method, progress=session.progress)
    bench = session.take()
    bench.load(fit)
    found = refine(bench, session.progress, correct=refined)
    psf = bench.measure_psf()
    bench.trim()
    session.held = lens, present_drive(bench, bench.twin.mirror)
    likeness, errors = bench.likeness(psf), " to ".join(dict.fromkeys(f"{found.errors_nm[n]:.1f}" for n in (0, -1)))
    remarks = [f"Measured: {errors} nm RMS from the reachable wavefront; the PSF correlates by {likeness:.3f}."]
    if not likeness >= LEAST_LIKENESS:
        remarks.append(f"That is under {LEAST_LIKENESS}: the mirror makes another lens. Run `optibench check`.")
    measured = {"Measured": _portrait(bench.twin, fit, found.measured, psf)}
    return Comparison(fit, _predicted(bench.twin, fit) | measured, remarks)


def relax(session: Session) -> None:
    session.take().relax()


def _predicted(twin: Twin, fit: LensFit) -> dict[str, Portrait]:
    about = twin.describe(fit)
    return {name.title(): _portrait(twin, fit, about[name], psf) for name, psf in about["psfs"].items()}


def _portrait(twin: Twin, fit: LensFit, lens: Lens, psf: Psf) -> Portrait:
    frequencies, contrast = radial_mtf(psf.image[0])
    scale = fit.scene_pixel / twin.settings.camera.pixel
    return Portrait(lens.untilted().sample(), psf, (frequencies * scale, contrast))
