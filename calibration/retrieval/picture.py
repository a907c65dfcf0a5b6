"""A retrieval's data, model and residual, side by side."""

from textwrap import fill

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from optibench.calibration.retrieval.result import Retrieval
from optibench.calibration.retrieval.window import spaced
from optibench.core.errors import InputError
from optibench.core.files import check_suffix, replacing
from optibench.core.types import FilePath

_PLANES = 7


def draw_retrieval(found: Retrieval, path: FilePath) -> None:
    """Up to seven planes. Data and model share each plane's square-root scale; unused pixels are left blank."""
    check_suffix(path, "a picture", ".png", ".svg", ".pdf")
    if (fit := found.fit) is None:
        raise InputError(f"there is no fit to draw: {found.reason}")
    planes, residual = spaced(fit.z, _PLANES), (fit.data - fit.model) / fit.noise
    limit = max(float(np.nanpercentile(np.abs(residual), 99.9)), 4)
    figure = Figure(figsize=(1.9 * len(planes) + 4.4, 6.6), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[1.9 * len(planes) + 1, 3.4], squeeze=False)[0]
    grid = left.subplots(3, len(planes), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for (data, model, below), plane in zip(grid.T, planes, strict=True):
        scale = PowerNorm(0.5, fit.model[plane].min(), fit.model[plane].max())
        data.imshow(fit.data[plane], cmap="magma", norm=scale)
        model.imshow(fit.model[plane], cmap="magma", norm=scale)
        shown = below.imshow(residual[plane], cmap="RdBu_r", vmin=-limit, vmax=limit)
        data.set_title(f"z = {fit.z[plane] * 1e6:.4g} µm", fontsize=10)
    for axes, name in zip(grid[:, 0], ("Data", "Model", "Residual"), strict=True):
        axes.set_ylabel(name)
    left.colorbar(shown, ax=list(grid[2]), label="times the noise", shrink=0.9)
    pupil, wavefront = right.subplots(), found.lens.untilted().sample() * 1e9
    reach = float(np.nanmax(np.abs(wavefront)))
    shown = pupil.imshow(wavefront, cmap="RdBu_r", vmin=-reach, vmax=reach)
    pupil.set_axis_off()
    right.colorbar(shown, ax=pupil, label="optical path without tilt, nm", location="bottom")
    figure.suptitle(fill(f"{'Passed' if found.passed else 'Failed'}: {found.reason}", 110), fontsize=11)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=130)
