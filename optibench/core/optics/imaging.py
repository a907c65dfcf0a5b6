"""Image formation in linear light, and measures of a blur."""

import numpy as np
import torch
from scipy.fft import next_fast_len
from skimage.registration import phase_cross_correlation
from torch import Tensor

from optibench.core.errors import InputError
from optibench.core.types import Array, Roi, Shape


class Blur:
    """Convolution with the true boundary: the scene is black beyond its edge, and nothing wraps around.

    Args:
        psf: … × rows × columns, with its axis at `size // 2`. It broadcasts against the scenes.
        scene: The scenes' rows and columns.
        view: The pixels to return, counted from the scene's first. It may reach beyond the scene, to see the
            light that spills over. By default it is the scene itself.
    """

    def __init__(self, psf: Tensor, scene: Shape, view: Roi | None = None) -> None:
        self.scene = Roi(0, 0, *scene)
        self.view = view or self.scene
        self.grid = (self._period(0, psf.shape[-2]), self._period(1, psf.shape[-1]))
        padded = torch.nn.functional.pad(psf, (0, self.grid[1] - psf.shape[-1], 0, self.grid[0] - psf.shape[-2]))
        shifts = (-(psf.shape[-2] // 2) - self.view.top, -(psf.shape[-1] // 2) - self.view.left)
        self.transfer: Tensor = torch.fft.rfft2(padded.roll(shifts, (-2, -1)))

    def _period(self, axis: int, kernel: int) -> int:
        """The shortest fast FFT length at which no periodic copy of the blurred scene enters the view."""
        start, length, scene = self.view[axis], self.view.shape[axis], self.scene.shape[axis]
        first, end = -(kernel // 2), scene + (kernel - 1) // 2
        return next_fast_len(max(end - start, start + length - first, length, scene, kernel), real=True)

    def __call__(self, scene: Tensor) -> Tensor:
        if scene.shape[-2:] != self.scene.shape or not scene.is_floating_point():
            raise InputError(
                f"expected linear light as floats, … × {self.scene.height} × {self.scene.width}, "
                f"and got {scene.dtype} of shape {tuple(scene.shape)}"
            )
        return self.filter(scene, self.transfer, self.view.shape)

    def adjoint(self, image: Tensor) -> Tensor:
        return self.filter(image, self.transfer.conj(), self.scene.shape)

    def filter(self, image: Tensor, transfer: Tensor, shape: Shape) -> Tensor:
        """Multiply an image's spectrum on this blur's grid, and keep the first rows and columns."""
        result: Tensor = torch.fft.irfft2(torch.fft.rfft2(image, s=self.grid) * transfer, s=self.grid)
        return result[..., : shape[0], : shape[1]]


def mtf(psf: Tensor) -> Tensor:
    """The modulation transfer function, 1 at zero frequency, in the layout of `torch.fft.rfft2`."""
    result: Tensor = torch.fft.rfft2(psf).abs() / psf.sum((-2, -1), keepdim=True)
    return result


def radial_mtf(psf: Array) -> tuple[Array, Array]:
    """Cycles per pixel, and a square PSF's contrast there as RMS over directions."""
    size = len(psf)
    rings = np.rint(np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) * size).astype(int).ravel()
    power = mtf(torch.from_numpy(psf)).square().numpy().ravel()
    contrast = np.sqrt(np.bincount(rings, power) / np.bincount(rings))[: size // 2 + 1]
    return np.arange(len(contrast)) / size, contrast


def blur_diameter(psf: Tensor, share: float = 0.9) -> float:
    """Pixels across the circle around the centroid that holds this share of one PSF's light."""
    rows, columns = (torch.arange(n).to(psf) for n in psf.shape)
    light = psf / psf.sum()
    radius = torch.hypot((rows - light.sum(1) @ rows)[:, None], columns - light.sum(0) @ columns)
    radii, order = radius.flatten().sort()
    return 2 * float(radii[(light.flatten()[order].cumsum(0) < share).sum()])


def offset(image: Array, reference: Array) -> tuple[float, float]:
    """The rows and columns by which an image lies beyond a like one, both being dark at their edges."""
    rows, columns = phase_cross_correlation(image, reference, upsample_factor=100, normalization=None)[0].tolist()
    return rows, columns
