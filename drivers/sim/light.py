"""The light that a simulated bench puts on its sensor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optibench.core.lens import Lens
from optibench.core.optics import Blur, Optics, Wavefront
from optibench.core.optics.path import add_image, ghost_spot
from optibench.core.spectrum import Spectrum
from optibench.core.types import Array, Roi
from optibench.drivers.sim.world import World

_TAILS = 32  # pixels rendered beyond the window that a twin would choose
_LINES = 24  # wavelengths for each light, at most
_SAME_WAVEFRONT = 1e-9  # a PSF is computed again once creep and drift have moved it by this much
_FLICKER = 0.02
_Weights = Callable[[Roi], Tensor]


class _Spot(NamedTuple):
    """A PSF behind each filter, and where it lies on the sensor. `key` and `opd` are what it was computed from."""

    key: object
    opd: Array
    image: Tensor
    roi: Roi


class Renderer:
    """`filters` are the sensor's: one that passes all, or a Bayer sensor's three."""

    def __init__(self, world: World, filters: Sequence[Spectrum]) -> None:
        self._world, self._filters = world, filters
        self._spots: dict[object, _Spot] = {}
        self._rng = np.random.default_rng([world.settings.simulation.seed, 8])

    def electrons(self, roi: Roi, exposure: float) -> Tensor:
        """From an exposure that begins now: filters × rows × columns."""
        world, flux = self._world, torch.zeros((len(self._filters), *roi.shape))
        axis = world.axis(exposure / 2)
        if world.source_on and world.view != "scene":
            rate = world.truth.source_rate * (1 + _FLICKER * self._rng.standard_normal())
            for spot in self._psfs("source", world.optics("source"), axis, exposure):
                add_image(flux, roi, rate * spot.image, spot.roi)
        if world.view != "source":
            flux += self._screen(axis, roi, exposure) * world.truth.monitor.backlight(world.clock.now(), exposure)
        return flux * exposure

    def _screen(self, axis: Array, roi: Roi, exposure: float) -> Tensor:
        world, monitor = self._world, self._world.truth.monitor
        optics, picture = world.optics("screen"), world.picture.get() if world.thing is None else world.thing
        passed = np.array([[(light * dye).total / light.total for light in optics.spectra] for dye in self._filters])
        flux = torch.from_numpy(passed @ monitor.rates).float()[:, None, None] * monitor.black(axis, roi)
        for primary, spectrum in enumerate(optics.spectra):
            if picture is None or not (plane := picture[..., primary]).any():
                continue
            lit = monitor.lit(plane, axis.round())
            for walk, weights in self._field(axis):
                spots = self._psfs((primary, walk), replace(optics, wavelengths=[spectrum]), axis, exposure, walk)
                psf, window = _joined(spots, tuple(axis.round().astype(int).tolist()))
                seen = lit.overlap(roi.grown(window.height // 2))  # the sharp image, as far as its blur reaches
                if min(seen.shape) and (share := weights(seen)).any():
                    # The PSF carries the axis's fraction of a pixel, so the sharp image lies on a whole one.
                    sharp = monitor.sharp(plane, primary, axis.round(), seen) * share
                    flux += Blur(psf, seen.shape, Roi(roi.top - seen.top, roi.left - seen.left, *roi.shape))(sharp)
        return flux

    def _field(self, axis: Array) -> list[tuple[complex, _Weights]]:
        """How far the beam walks at each of 3 × 3 points of the field, and each one's share in a region's pixels."""
        simulation = self._world.settings.simulation
        if not simulation.beam_walk:
            return [(0j, lambda roi: torch.ones(()))]
        reach = max(simulation.camera_pixels) / 2

        def weights(down: int, across: int) -> _Weights:
            def shares(roi: Roi) -> Tensor:
                places = (((torch.arange(roi.shape[n]) + roi[n] - axis[n]) / reach).clamp(-1, 1) for n in (0, 1))
                rows, columns = (
                    (1 - (place - at).abs()).clamp(min=0) for place, at in zip(places, (down, across), strict=True)
                )
                return torch.outer(rows, columns).float()

            return shares

        return [(simulation.beam_walk * complex(x, y), weights(y, x)) for y in (-1, 0, 1) for x in (-1, 0, 1)]

    def _psfs(self, name: object, optics: Optics, axis: Array, exposure: float, walk: complex = 0j) -> list[_Spot]:
        """The spot that came by the mirror, and the ghost that did not."""
        optics, ghost = replace(optics, lines=_LINES, oversampling=1.25), self._world.truth.ghost
        whole = (round(axis[0]), round(axis[1]))
        fraction = optics.shift(torch.from_numpy(axis - whole)).opd.numpy()
        opd = self._world.opd(exposure / 2, walk)
        opd[: len(fraction)] += fraction
        blurring, place, window = ghost_spot(ghost, optics, whole)
        return [
            self._spot((name, "mirror"), optics, opd, whole, None, 1 - ghost.share),
            self._spot((name, "ghost"), blurring, fraction, place, window, ghost.share),
        ]

    def _spot(
        self, name: object, optics: Optics, opd: Array, axis: tuple[float, float], window: Roi | None, share: float
    ) -> _Spot:
        last, key = self._spots.get(name), (optics, axis)
        if last is None or last.key != key or share * np.linalg.norm(last.opd - opd) > _SAME_WAVEFRONT:
            wavefront = Wavefront.of(Lens.from_dense(opd))
            roi = window or optics.locate(wavefront, (int(axis[0]), int(axis[1]))).grown(_TAILS)
            self._spots[name] = _Spot(key, opd, share * optics.psf_on(wavefront, axis, roi, self._filters), roi)
        return self._spots[name]


def _joined(spots: list[_Spot], axis: tuple[int, ...]) -> tuple[Tensor, Roi]:
    """One image of them all, on a window about the axis."""
    reach = max(abs(spot.roi.centre[n] - axis[n]) + spot.roi.height // 2 + 1 for spot in spots for n in (0, 1))
    window = Roi.around((axis[0], axis[1]), (2 * reach, 2 * reach))
    image = torch.zeros((len(spots[0].image), *window.shape))
    for spot in spots:
        add_image(image, window, spot.image, spot.roi)
    return image, window
