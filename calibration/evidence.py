"""How far a set of frames is from the PSFs of given wavefronts."""

from math import pi

import numpy as np
import torch
from torch import Tensor

from optibench.calibration.probing import Prober
from optibench.core.optics import Wavefront
from optibench.core.storage.calibration import Probes
from optibench.core.types import Array


class Evidence:
    """Frames, ready to be compared with a model. Each frame's brightness is left free, and on a Bayer sensor
    each colour's, so that neither a flickering source nor unknown filters bias a fit.
    """

    def __init__(self, probes: Probes, prober: Prober, bayer: bool) -> None:
        self.probes = probes
        self._optics = optics = prober.optics.sized(probes.frames.shape[-1])
        self._cell = 2 if bayer else 1
        self._signal = torch.from_numpy(probes.frames.astype(np.float32)) - prober.black
        self._floor = 5 * prober.noise
        offsets = torch.from_numpy(np.array(prober.axis) - probes.centres).float()
        self._known = optics.shift(offsets) + optics.travel(torch.from_numpy(probes.travel_m).float())

    def __len__(self) -> int:
        return len(self._signal)

    def predict(self, opd: Tensor) -> Tensor:
        """The frames, above black, that these pupil wavefronts (frames × modes, metres) would give."""
        psf = self._sites(self._optics.psf(Wavefront(opd) + self._known)[:, 0])
        flux = self._sites(self._signal).sum((1, 3), keepdim=True).clamp(min=0)
        return (psf * (flux / psf.sum((1, 3), keepdim=True))).reshape(self._signal.shape)

    def misfit(self, opd: Tensor, binning: int = 1) -> Tensor:
        """Each frame's distance from the model, scaled to read as a mean squared wavefront error (m²).

        Amplitudes are compared, which evens out shot noise. About half of a small phase error shows in the
        amplitude, whatever its mode, so the distance is nearly the same in every direction of `opd`. Binning
        blurs the fringes away, which lets a fit start from farther off.
        """
        model, data = (
            (torch.nn.functional.avg_pool2d(frames, binning) + self._floor).clamp(min=1e-3).sqrt()
            for frames in (self.predict(opd), self._signal)
        )
        distance = (model - data).square().sum((1, 2)) * binning**2 / self._signal.sum((1, 2))
        return 2 * distance * (self._optics.spectra[0].centre / (2 * pi)) ** 2

    def correlation(self, opd: Tensor) -> Array:
        pairs = zip(self.predict(opd).flatten(1), self._signal.flatten(1), strict=True)
        return np.array([float(torch.corrcoef(torch.stack(pair))[0, 1]) for pair in pairs])

    def centroids(self) -> Array:
        """Each frame's centre of light on the sensor, as column + i · row."""
        size = self._signal.shape[-1]
        light = self._signal.where(self._signal > self._floor, 0).double().numpy()
        offsets = np.arange(size) - size // 2
        local = (light.sum(1) @ offsets + 1j * light.sum(2) @ offsets) / light.sum((1, 2))
        return np.asarray(local + self.probes.centres @ (1j, 1))

    def site_response(self) -> Array:
        """How strongly each of the sensor's first 2 × 2 pixels sees the source, the strongest being 1."""
        sums = self._sites(self._signal).sum((1, 3)).double().numpy()
        corners = self.probes.centres - self._signal.shape[-1] // 2
        total = np.sum([np.roll(s, tuple(corner), (0, 1)) for s, corner in zip(sums, corners, strict=True)], 0)
        return np.asarray(np.broadcast_to(total / total.max(), (2, 2)))

    def _sites(self, frames: Tensor) -> Tensor:
        count, size, _ = frames.shape
        return frames.reshape(count, size // self._cell, self._cell, size // self._cell, self._cell)
