"""prysm at its fastest for one job: float32, cached modes, and the coarsest grids that are accurate enough."""

import warnings

import numpy as np

from benchmarks.measure import race
from peers import relative_l2

with warnings.catch_warnings(action="ignore"):
    from prysm import propagation
    from prysm.conf import config
    from prysm.coordinates import cart_to_polar, make_xy_grid
    from prysm.polynomials import sum_of_2d_modes, zernike_nm_sequence

DIAMETER_MM = 10.0


class PrysmPsf:
    """A pupil of `samples` across, transformed onto `split` × `split` points of each pixel, which are summed."""

    def __init__(self, modes, optics, samples, split, method):
        config.precision = 32
        self.optics, self.split, self.method = optics, split, method
        self.description = f"{method}, {samples} samples, {split} x {split} points a pixel"
        self.pitch = DIAMETER_MM / (samples - 2)
        r, theta = cart_to_polar(*make_xy_grid(samples, dx=self.pitch))
        self.aperture = np.clip((DIAMETER_MM / 2 - r) / self.pitch + 0.5, 0, 1).astype(np.float32)
        basis = zernike_nm_sequence(modes, r / (DIAMETER_MM / 2), theta)
        self.basis = (np.array(list(basis)) * (self.aperture > 0)).astype(np.float32)
        self.light = self.aperture.sum()

    def __call__(self, opd_nm):
        optics, split = self.optics, self.split
        path = sum_of_2d_modes(self.basis, opd_nm)
        step = optics.pixel * 1e6 / split
        # The points of pixel `size // 2` must straddle the axis.
        shift = (split - 1) / 2 * step
        psfs = []
        for wavelength in optics.wavelengths:
            field = propagation.Wavefront.from_amp_and_phase(self.aperture, path, wavelength * 1e6, self.pitch)
            field.data = field.data.astype(np.complex64, copy=False)
            focus = field.focus_fixed_sampling(
                optics.f_number * DIAMETER_MM, step, optics.size * split, shift=(shift, shift), method=self.method
            )
            light = focus.intensity.data
            rows = sum(light[i::split] for i in range(split))  # several times faster than prysm's own bindown
            psfs.append(sum(rows[:, i::split] for i in range(split)) / self.light)
        return np.stack(psfs)


def fastest_prysm(lens, optics, reference, tolerance):
    """The quickest setting whose worst wavelength is within the tolerance, as a call without arguments."""
    modes, opd_nm = list(lens.terms), np.array(list(lens.terms.values()), np.float32) * 1e9
    good = []
    for split in (1, 2, 3, 4, 5, 6):
        for samples in range(64, 513, 16):
            peer = PrysmPsf(modes, optics, samples, split, "mdft")
            if max(map(relative_l2, peer(opd_nm), reference)) <= tolerance:
                good += [peer, PrysmPsf(modes, optics, samples, split, "czt")]
                break
    calls = [lambda peer=peer: peer(opd_nm) for peer in good]
    best = int(np.argmin(race(*calls, rounds=2, calls=2)))
    return calls[best], good[best].description
