"""What a retrieval finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import hypot, inf
from typing import Any

from optibench.core import zernike
from optibench.core.lens import Lens, orders
from optibench.core.types import Array, Roi
from optibench.core.zernike import Mode


@dataclass(frozen=True, eq=False)
class StackFit:
    """The fitted window, and what was found beside the wavefront. Lengths are in metres.

    Attributes:
        data: Planes × rows × columns of counts, `binning` pixels each way summed. NaN where a pixel is left out.
        noise: Each pixel's standard deviation.
        misfit: The residual that noise does not explain, over the spot: relative L2, RMS over the planes.
        widening: The factor by which the sigmas exceed those of noise alone, since the planes disagree.
        saturated: The share of the spot's light on saturated pixels, averaged over the planes.
        lost: The share of the light that misses the window even in the sharpest plane.
        settled: Whether the fit reached its minimum.
        source: The standard deviation, along one axis, of the source's image; a quarter of a disc's diameter.
        z_scale: The fitted z step over the stated one.
        pixel_scale: The same for the pixel; None if the stack cannot tell, and the stated one is kept.
        light: Zernike coefficients of the logarithm of the pupil's intensity.
        gain: Counts for each photoelectron, with any excess noise of the camera's.
    """

    roi: Roi
    binning: int
    z: Array
    data: Array
    model: Array
    noise: Array
    flux: Array
    background: Array
    misfit: float
    widening: float
    saturated: float
    lost: float
    settled: bool
    source: float
    z_scale: float
    pixel_scale: float | None
    light: Mapping[Mode, float]
    gain: float

    def summary(self) -> dict[str, Any]:
        plain = ("binning", "misfit", "widening", "saturated", "lost", "z_scale", "pixel_scale", "gain")
        return {name: getattr(self, name) for name in plain} | {
            "window": self.roi._asdict(),
            "source_sigma_um": self.source * 1e6,
            "flux": self.flux.tolist(),
            "background": self.background.tolist(),
            "light": [{"n": n, "m": m, "value": value} for (n, m), value in self.light.items()],
        }


@dataclass(frozen=True, eq=False)
class Retrieval:
    """The wavefront at z = 0 and its standard deviations, in metres of optical path for each unit-RMS mode.

    Tilt is the spot's place relative to the frame's pixel `size // 2`. A stack that cannot be fitted at all has
    no terms and no `fit`.
    """

    passed: bool
    reason: str
    terms: Mapping[Mode, float] = field(default_factory=dict)
    sigmas: Mapping[Mode, float] = field(default_factory=dict)
    fit: StackFit | None = None

    @property
    def lens(self) -> Lens:
        return Lens(self.terms, "retrieved")

    @property
    def error(self) -> float:
        """The RMS error to expect of the terms together, tilt aside. Modes past their order are not counted."""
        return hypot(*(sigma for (n, _), sigma in self.sigmas.items() if n > 1)) if self.sigmas else inf

    def summary(self) -> dict[str, Any]:
        terms = [
            {"n": mode[0], "m": mode[1], "name": zernike.name(mode), "noll": orders.index_of(mode, "noll")}
            | {"opd_um": opd * 1e6, "sigma_um": self.sigmas[mode] * 1e6}
            for mode, opd in self.terms.items()
        ]
        return {
            "passed": self.passed,
            "reason": self.reason,
            "rms_um": self.lens.rms * 1e6 if terms else None,
            "error_um": self.error * 1e6 if terms else None,
            "terms": terms,
            "fit": self.fit and self.fit.summary(),
        }
