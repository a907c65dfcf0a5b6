"""The nearest thing to a lens that a mirror can make: its wavefront if that is in reach, or else its blur."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from scipy.optimize import lsq_linear
from torch import Tensor

from optibench.core import zernike
from optibench.core.descent import descend
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.mirror.model import MirrorModel
from optibench.core.optics import Optics, Wavefront, blur_diameter
from optibench.core.optics.propagation import intensity
from optibench.core.types import Array, Progress, silent, tracked

Method = Literal["wavefront", "mtf"]

_log = logging.getLogger(__name__)
_SAME_BLUR_DB = 1.0
_LEAST_BLUR, _MOST_DB = 0.5, 3.0  # a match that misses both is too sharp to stand in for a privacy lens
_STROKE_COST = 5e-9  # a segment is driven fully only to gain this much: three combinations do almost nothing
_MTF_FLOOR = 1e-3  # contrast below this is lost in any sensor's noise
_RINGS, _SECTORS = 12, 6


@dataclass(frozen=True, eq=False)
class Match:
    """One setting of the mirror, and how it compares with the designed lens.

    Attributes:
        lens: What the mirror makes, piston and tilt aside.
        residual: RMS wavefront difference in metres.
        saturated: The segments at a voltage limit, numbered from 1 as on the vendor's drawing.
        psf_difference: Relative L2 difference of the PSFs, on scene pixels.
        mtf_difference: RMS difference in dB of the MTFs, averaged in bands of frequency and direction.
        blur: Scene pixels across the circle that holds 90 % of the PSF.
    """

    volts: Array
    lens: Lens
    residual: float
    saturated: tuple[int, ...]
    psf_difference: float
    mtf_difference: float
    blur: float

    def summary(self) -> dict[str, Any]:
        return {
            "residual_nm": self.residual * 1e9,
            "saturated_segments": list(self.saturated),
            "psf_difference": self.psf_difference,
            "mtf_difference_db": self.mtf_difference,
            "blur_scene_pixels": self.blur,
            "volts": self.volts.tolist(),
        }

    @classmethod
    def from_summary(cls, told: dict[str, Any], mirror: MirrorModel) -> "Match":
        volts, figures = np.array(told["volts"]), ("psf_difference", "mtf_difference_db", "blur_scene_pixels")
        residual, saturated = told["residual_nm"] * 1e-9, tuple(told["saturated_segments"])
        return cls(volts, mirror.lens(volts).untilted(), residual, saturated, *(told[name] for name in figures))


@dataclass(frozen=True, eq=False)
class LensFit:
    """The bounded best fit of the wavefront, and the match that is used: that fit, or one of the blur.

    `floor` is the residual of a flat lens: the part of the bench's aberration that the mirror cannot remove.
    """

    designed: Lens
    designed_blur: float
    scene_pixel: float
    floor: float
    in_reach: bool
    best_fit: Match
    used: Match

    @property
    def method(self) -> Method:
        return "wavefront" if self.used is self.best_fit else "mtf"

    @property
    def reachable(self) -> Lens:
        return self.used.lens

    def verdict(self) -> str:
        best, used = self.best_fit, self.used
        fit = f"{best.residual * 1e9:.0f} nm RMS of {self.designed.rms * 1e9:.0f} nm"
        if self.floor >= 0.5e-9:
            fit += f" (the bench's own aberration leaves {self.floor * 1e9:.0f} nm)"
        reach = f"The lens is {'within' if self.in_reach else 'out of'} the mirror's reach"
        if self.method == "wavefront":
            return f"{reach}. Its wavefront was fitted, and the fit misses {fit}."
        return (
            f"{reach}: the best fit misses {fit}. Its blur (MTF) was matched instead, to "
            f"{used.mtf_difference:.1f} dB, so the mirror makes another lens."
        )

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "in_reach": self.in_reach,
            "verdict": self.verdict(),
            "designed_rms_nm": self.designed.rms * 1e9,
            "designed_blur_scene_pixels": self.designed_blur,
            "floor_nm": self.floor * 1e9,
            "scene_pixel_um": self.scene_pixel * 1e6,
            **self.used.summary(),
            "best_fit": self.best_fit.summary(),
        }

    @classmethod
    def from_summary(cls, designed: Lens, told: dict[str, Any], mirror: MirrorModel) -> "LensFit":
        best = Match.from_summary(told["best_fit"], mirror)
        used = best if told["method"] == "wavefront" else Match.from_summary(told, mirror)
        lengths = told["scene_pixel_um"] * 1e-6, told["floor_nm"] * 1e-9
        return cls(designed, told["designed_blur_scene_pixels"], *lengths, told["in_reach"], best, used)

    def checked(self) -> "LensFit":
        """Refuse a fit that would not protect as the lens was designed to, and warn of one that is another lens."""
        if self.used.blur < _LEAST_BLUR * self.designed_blur and self.used.mtf_difference > _MOST_DB:
            raise InputError(
                f"the mirror cannot make the lens {self.designed.name!r}: it blurs over {self.designed_blur:.0f} scene "
                f"pixels, and the mirror reaches {self.used.blur:.0f}; check its unit, or load the weaker lens "
                "that `optibench lens fit --out` writes"
            )
        if not self.in_reach:
            _log.warning("%s: %s", self.designed.name or "lens", self.verdict())
        return self


def fit_lens(
    lens: Lens, mirror: MirrorModel, optics: Optics, method: Method | None = None, progress: Progress = silent
) -> LensFit:
    """Fit a lens, judging blur through `optics`: one wavelength, and the scene's pixels.

    A lens is out of reach when the best fit misses its MTF by more than 1 dB, and its wavefront by more than
    both Maréchal's λ/14 and 5 % of its RMS. Its blur is then matched instead, unless `method` says otherwise.
    The bench's own aberration, as far as the mirror cannot flatten it, is not held against the lens.
    """
    if method not in (None, "wavefront", "mtf"):
        raise InputError(f"the method {method!r} is unknown; choose wavefront or mtf")
    target = _Target(lens, mirror, optics)
    nearest = fit_wavefront(lens, mirror)
    used = best = target.match(nearest)
    floor = Lens.from_dense(mirror.opd(fit_wavefront(Lens({}), mirror))).rms
    allowed = np.hypot(floor, max(optics.spectra[0].centre / 14, 0.05 * lens.rms))
    in_reach = bool(best.residual <= allowed or best.mtf_difference <= _SAME_BLUR_DB)
    if method == "mtf" or (method is None and not in_reach):
        starts = [nearest, *(fit_wavefront(start, mirror) for start in _like_blurs(lens))]
        matches = [target.match(target.match_blur(s)) for s in tracked(starts, "Matching the blur", progress)]
        used = min(matches, key=lambda match: match.mtf_difference)
    return LensFit(lens, target.blur(lens), optics.pixel, floor, in_reach, best, used)


def fit_wavefront(lens: Lens, mirror: MirrorModel) -> Array:
    """The drives, within their limits, that leave the least RMS wavefront error, piston and tilt aside."""
    modes = len(mirror.static)
    wanted = (lens.dense(zernike.mode_at(modes - 1)[0])[:modes] - mirror.static)[zernike.SHAPE]
    reach = mirror.hysteresis.reach
    matrix = np.vstack([mirror.influence[zernike.SHAPE] / _STROKE_COST, np.eye(len(reach))])
    goal = np.concatenate([wanted / _STROKE_COST, np.zeros(len(reach))])
    return np.asarray(lsq_linear(matrix, goal, (-reach, reach), method="bvls", max_iter=1000).x)


def _like_blurs(lens: Lens) -> list[Lens]:
    """Low-order lenses whose rays spread as far as this one's, to start a search from."""
    spread = Wavefront.of(lens.untilted()).rays().typical()
    shapes = [
        {(2, 0): 1.0},
        {(2, 0): -1.0, (4, 0): -0.2},
        {(3, 3): 1.0, (3, -1): 0.6, (4, 4): 0.5, (2, 0): 0.5},
    ]
    lenses = [Lens({mode: 1e-6 * weight for mode, weight in shape.items()}) for shape in shapes]
    return [start.scaled(0.7 * spread / Wavefront.of(start).rays().typical()) for start in lenses]


class _Target:
    """A designed lens, to which settings of the mirror are compared."""

    def __init__(self, lens: Lens, mirror: MirrorModel, optics: Optics) -> None:
        self._lens, self._mirror, self._free = lens, mirror, optics
        self._size = max(optics.window(lens.untilted(), spill=0.02), 16)
        self._optics = optics.sized(self._size)
        self._band, self._members = _bands(2 * self._size)
        self._psf = self._optics.psf(lens.untilted())[0]
        self._levels = self._band_levels(self._psf)

    def blur(self, lens: Lens) -> float:
        shape = lens.untilted()
        return blur_diameter(self._free.sized(self._free.window(shape, spill=0.01)).psf(shape)[0])

    def match(self, drive: Array) -> Match:
        mirror = self._mirror
        volts = mirror.volts_for(drive)
        made = replace(mirror.lens(volts).untilted(), name=f"{self._lens.name} (reachable)", scale=self._lens.scale)
        psf = self._optics.psf(made)[0]
        return Match(
            volts=volts,
            lens=made,
            residual=made.distance(self._lens),
            saturated=tuple((np.flatnonzero(np.abs(mirror.command(volts)) > 1 - 1e-6) + 1).tolist()),
            psf_difference=float((psf - self._psf).norm() / self._psf.norm()),
            mtf_difference=float(self._squared_difference(psf).sqrt()),
            blur=self.blur(made),
        )

    def match_blur(self, start: Array) -> Array:
        """The drives near `start` whose MTF is nearest the designed one."""
        shape = torch.ones(len(self._mirror.static)).index_fill(0, torch.arange(zernike.SHAPE.start), 0)

        def cost(drive: Tensor) -> Tensor:
            psf = self._optics.psf(Wavefront(self._mirror.wavefront(drive.float()).opd * shape))[0]
            return self._squared_difference(psf) + 0.1 * drive.square().mean()

        return descend(cost, start, 60, 6, self._mirror.hysteresis.reach)

    def _band_levels(self, psf: Tensor) -> Tensor:
        """The RMS MTF of each band in dB. Bands smooth the speckle, which no other lens could follow."""
        power = intensity(torch.fft.rfft2(psf, s=(2 * self._size, 2 * self._size))).flatten()
        sums = torch.zeros(len(self._members)).index_add(0, self._band, power)
        used = self._members > 0
        return 10 * torch.log10((sums[used] / self._members[used])[:-1] + _MTF_FLOOR**2)

    def _squared_difference(self, psf: Tensor) -> Tensor:
        return (self._band_levels(psf) - self._levels).square().mean()


def _bands(size: int) -> tuple[Tensor, Tensor]:
    """The band of each frequency of an `rfft2`, and each band's count. The last takes what is not compared."""
    frequency = np.fft.rfftfreq(size) + 1j * np.fft.fftfreq(size)[:, None]
    ring = np.digitize(np.abs(frequency), np.geomspace(1.9 / size, 0.5, _RINGS + 1)) - 1
    sector = np.round(np.angle(frequency) / np.pi * _SECTORS).astype(int) % _SECTORS
    band = torch.from_numpy(np.where((ring >= 0) & (ring < _RINGS), ring * _SECTORS + sector, _RINGS * _SECTORS))
    return band.flatten(), torch.bincount(band.flatten())
