"""How far a set of frames is from the PSFs of given wavefronts."""

from dataclasses import replace
from math import pi

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor

from optibench.calibration.twin.probing import Setup
from optibench.core.lens import Lens
from optibench.core.optics import Optics, Wavefront
from optibench.core.optics.imaging import offset
from optibench.core.optics.path import LightPath, add_image, ghost_spot
from optibench.core.records import Frame, site_masks
from optibench.core.spectrum import Spectrum
from optibench.core.storage.raw_frames import Probes
from optibench.core.twin import bench_optics
from optibench.core.types import Array

_LINES, _FINE_LINES = 3, 8  # wavelengths of a broadband source; the fringes that they leave are binned away
_BINNED_SAMPLING = 0.8  # of the pupil: binned frames do not show what the finest fringes lose by it
_WAVELENGTHS = np.arange(200e-9, 1200e-9, 10e-9)
_TYPICAL_DYES = [
    Spectrum.table(_WAVELENGTHS, 0.05 + np.exp(-(((_WAVELENGTHS - peak) / 60e-9) ** 2)))
    for peak in (600e-9, 530e-9, 465e-9)
]


def seen_through(setup: Setup, path: LightPath, fine: bool = False) -> Optics:
    """The optics of the real source. Broad light is modelled coarsely, unless `fine`."""
    optics = replace(path.source_optics(bench_optics(setup.settings)), lines=_FINE_LINES if fine else _LINES)
    coarse = setup.settings.source.is_broad and not fine
    return replace(optics, oversampling=_BINNED_SAMPLING, square_source=True) if coarse else optics


def signals(probes: Probes, setup: Setup) -> Array:
    sensor = replace(setup.sensor, black=float(probes.black[0]))
    pairs = enumerate(zip(probes.frames, probes.exposure_s, strict=True))
    return np.stack([sensor.signal(Frame(pixels, probes.roi(i), seconds)) for i, (pixels, seconds) in pairs])


class Evidence:
    """Frames, ready to be compared with a model. Each frame's brightness is left free, and on a Bayer sensor
    each colour's, so that neither a flickering source nor unknown filters bias a fit.
    """

    def __init__(self, probes: Probes, setup: Setup, fine: bool = False) -> None:
        self._fine = fine
        self.probes, self._setup, broad = probes, setup, setup.settings.source.is_broad
        self.signal = torch.from_numpy(signals(probes, setup))
        self._cell, self._least_binning = 2 if setup.spot.bayer else 1, 2 if broad else 1
        self._dyes = _TYPICAL_DYES if broad and setup.spot.bayer else []
        self._masks = torch.from_numpy(site_masks(setup.spot.bayer if self._dyes else None, probes.roi(0)))
        self._floor = 5 * setup.sensor.read_noise
        self._flux = self._sites(self.signal).sum((1, 3), keepdim=True).clamp(min=0)
        self._ghosts: tuple[object, Tensor] | None = None

    def __len__(self) -> int:
        return len(self.signal)

    def predict(self, opd: Tensor, path: LightPath) -> Tensor:
        """The frames, above black, that these pupil wavefronts (frames × modes, metres) would give."""
        optics = seen_through(self._setup, path, self._fine).sized(self.signal.shape[-1])
        offsets = torch.from_numpy(self.probes.axes - self.probes.centres).float()
        known = optics.shift(offsets) + optics.travel(torch.from_numpy(self.probes.travel_m).float())
        psf = optics.psf(Wavefront(opd) + known, self._dyes)
        if path.ghost.share:
            psf = psf + self._ghost(path, optics) * (path.ghost.share / (1 - path.ghost.share))
        mosaic = self._sites((psf * self._masks).sum(1) if self._dyes else psf[:, 0])
        return (mosaic * (self._flux / mosaic.sum((1, 3), keepdim=True))).reshape(self.signal.shape)

    def residuals(self, model: Tensor, binning: int = 1) -> Tensor:
        """Differences whose squares sum, in each frame, to about the mean squared wavefront error (m²).

        Amplitudes are compared, which evens out shot noise. About half of a small phase error shows in the
        amplitude, whatever its mode, so the distance is nearly the same in every direction of the wavefront. Binning
        blurs the fringes away, which lets a fit start from farther off.
        """
        binning = max(binning, self._least_binning)
        predicted, data = (
            (torch.nn.functional.avg_pool2d(frames, binning) + self._floor).clamp(min=1e-3).sqrt()
            for frames in (model, self.signal)
        )
        unit = binning * self._setup.settings.source.wavelength / (2 * pi) * (2 / self._flux.sum((1, 2, 3, 4))).sqrt()
        return ((predicted - data) * unit[:, None, None]).flatten(1)

    def tilt_towards(self, opd: Array, path: LightPath) -> Array:
        """The tilt, as dense coefficients like `opd`, that moves this wavefront's spots onto the frames'."""
        model = self.predict(torch.from_numpy(np.tile(opd, (len(self), 1))).float(), path)
        pairs = zip(
            *(gaussian_filter(frames.clamp(min=0).sqrt().numpy(), (0, 1.5, 1.5)) for frames in (self.signal, model)),
            strict=True,
        )
        shift = torch.tensor([offset(*pair) for pair in pairs], dtype=torch.float64).mean(0)
        tilt = seen_through(self._setup, path).shift(shift).opd.numpy()
        return np.pad(tilt, (0, len(opd) - len(tilt)))

    def correlation(self, model: Tensor) -> Array:
        pairs = zip(model.flatten(1), self.signal.flatten(1), strict=True)
        return np.array([float(torch.corrcoef(torch.stack(pair))[0, 1]) for pair in pairs])

    def residual_to_noise(self, model: Tensor) -> Array:
        """Each frame's RMS residual where there is light, in units of the sensor's noise."""
        lit = model > self._floor / 2
        squares = (self.signal - model).square() / self._setup.sensor.variance(model)
        return np.asarray(((squares * lit).sum((1, 2)) / lit.sum((1, 2)).clamp(min=1)).sqrt().numpy())

    def site_response(self) -> Array:
        """How strongly each of the sensor's first 2 × 2 pixels sees the source, the strongest being 1."""
        total = self._flux.sum((0, 1, 3)).double().numpy()
        return np.array(np.broadcast_to(total / total.max(), (2, 2)))

    def _ghost(self, path: LightPath, optics: Optics) -> Tensor:
        """It is so faint that small changes of the pupil do not matter to it."""
        if self._ghosts is None or self._ghosts[0] != path.ghost:
            images = torch.zeros((len(self), len(self._dyes) or 1, *self.signal.shape[1:]))
            for travel in np.unique(self.probes.travel_m):
                moved = replace(optics, defocus=optics.defocus + travel)
                blurring, place, window = ghost_spot(path.ghost, moved, tuple(self.probes.axes[0].tolist()))
                spot = blurring.psf_on(Lens({}), place, window, self._dyes)
                for index in np.flatnonzero(self.probes.travel_m == travel).tolist():
                    add_image(images[index], self.probes.roi(index), spot, window)
            self._ghosts = path.ghost, images
        return self._ghosts[1]

    def _sites(self, frames: Tensor) -> Tensor:
        count, size, _ = frames.shape
        return frames.reshape(count, size // self._cell, self._cell, size // self._cell, self._cell)
