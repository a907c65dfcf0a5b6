"""Pictures of wavefronts and PSFs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from optibench.core.lens import Lens
from optibench.core.optics.imaging import radial_mtf
from optibench.core.types import Array

_DECADES = 3
_LINES = (
    {"color": "#444444", "ls": "--"},
    {"color": "#0072b2", "lw": 3, "alpha": 0.5},
    {"color": "#d55e00", "lw": 1},
)


def lens_figure(lenses: Mapping[str, Lens], psfs: Mapping[str, Array], pixel: float) -> Figure:
    """Each lens's wavefront on one colour scale, above its PSF on another."""
    figure = Figure(figsize=(1.2 + 3.4 * len(lenses), 6.4), layout="constrained")
    above, below = figure.subplots(2, len(lenses), squeeze=False)
    paths = {name: lens.untilted().sample() * 1e6 for name, lens in lenses.items()}
    limit = max(max(float(np.nanmax(np.abs(path))) for path in paths.values()), 1e-3)
    for axes, (name, path) in zip(above, paths.items(), strict=True):
        shown = axes.imshow(path, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set_title(f"{name} wavefront", fontsize=11)
        axes.set_axis_off()
    figure.colorbar(shown, ax=list(above), label="optical path, µm", shrink=0.85, location="left")
    _draw_psfs(figure, list(below), psfs, pixel)
    return figure


def psf_figure(psfs: Mapping[str, Array], pixel: float, scale: float) -> Figure:
    """PSFs of one window on one scale, and their MTFs up to the scene's Nyquist frequency."""
    figure = Figure(figsize=(3.0 * len(psfs) + 4.4, 3.3), layout="constrained")
    *panels, curves = figure.subplots(1, len(psfs) + 1, width_ratios=[1] * len(psfs) + [1.15])
    _draw_psfs(figure, panels, psfs, pixel)
    for (name, psf), style in zip(psfs.items(), _LINES, strict=False):
        frequencies, contrast = radial_mtf(psf)
        curves.semilogy(frequencies * scale, contrast, label=name, **style)  # type: ignore[arg-type]
    curves.set(xlim=(0, 0.5), ylim=(1e-4, 1), xlabel="cycles per scene pixel")
    curves.set_title("MTF, RMS over directions", fontsize=11)
    curves.legend(frameon=False, fontsize=9)
    return figure


def evolution_figure(psfs: Mapping[str, Array]) -> Figure:
    """PSFs in red, green and blue on scene pixels, in windows of one size. Each is drawn to its own peak."""
    figure = Figure(figsize=(0.3 + 2.0 * len(psfs), 2.5), layout="constrained")
    half = max(psf.shape[-1] for psf in psfs.values()) / 2
    for axes, (name, psf) in zip(figure.subplots(1, len(psfs), squeeze=False)[0], psfs.items(), strict=True):
        own, shown = psf.shape[-1] / 2, np.log10(np.maximum(psf / psf.max(), 10.0**-_DECADES)) / _DECADES + 1
        axes.imshow(shown.clip(0, 1).transpose(1, 2, 0), extent=(-own, own, own, -own))
        axes.set(xlim=(-half, half), ylim=(half, -half), xticks=[], yticks=[], facecolor="black")
        axes.set_title(name, fontsize=10)
    figure.supxlabel(f"{2 * half:.0f} scene pixels across; {_DECADES} decades of light", fontsize=9)
    return figure


def comparison_figure(title: str, rows: Sequence[tuple[Array, Array, Array]], errors_nm: Sequence[float]) -> Figure:
    """For each frame's data, model and noise: the first two on one scale, and their difference over the noise."""
    figure = Figure(figsize=(1.4 + 2.5 * len(rows), 7.9), layout="constrained")
    figure.suptitle(title, fontsize=11)
    panels = figure.subplots(3, len(rows), squeeze=False)
    for column, (data, model, noise), error in zip(panels.T, rows, errors_nm, strict=True):
        top = float(np.quantile(model[model > model.max() / 1e3], 0.99))
        for axes, image in zip(column, (data, model), strict=False):
            light = axes.imshow(np.sqrt(np.clip(image / top, 0, 1)), cmap="inferno", vmin=0, vmax=1)
        missed = column[2].imshow((data - model) / noise, cmap="RdBu_r", vmin=-5, vmax=5)
        column[0].set_title(f"{error:.1f} nm RMS", fontsize=10)
        column[2].set_xlabel(f"{len(data)} pixels", fontsize=9)
    for axes in panels.flat:
        axes.set(xticks=[], yticks=[])
    for axes, name in zip(panels[:, 0], ("Data", "Model", "Residual"), strict=True):
        axes.set_ylabel(name)
    figure.colorbar(light, ax=panels[:2].ravel().tolist(), label="square root of the light", shrink=0.8)
    figure.colorbar(missed, ax=panels[2].tolist(), label="times the noise", shrink=0.9)
    return figure


def _draw_psfs(figure: Figure, panels: list[Axes], psfs: Mapping[str, Array], pixel: float) -> None:
    peak = max(float(psf.max()) for psf in psfs.values())
    norm = LogNorm(peak / 10**_DECADES, peak, clip=True)
    for axes, (name, psf) in zip(panels, psfs.items(), strict=True):
        half = len(psf) * pixel * 1e6 / 2
        shown = axes.imshow(np.maximum(psf, 1e-30), cmap="inferno", norm=norm, extent=(-half, half, half, -half))
        bar = max(step * 10**power for step in (1, 2, 5) for power in range(-2, 5) if step * 10**power < 0.6 * half)
        axes.plot([-0.9 * half, -0.9 * half + bar], [0.9 * half] * 2, color="white", lw=2)
        axes.text(-0.9 * half, 0.84 * half, f"{bar:g} µm", color="white", fontsize=9)
        axes.set_title(f"{name} PSF", fontsize=11)
        axes.set_axis_off()
    figure.colorbar(shown, ax=panels, label="share of the light per pixel", shrink=0.85, location="left")
