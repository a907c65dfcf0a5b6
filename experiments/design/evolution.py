"""A lens at each check of its training."""

from pathlib import Path

import numpy as np
from torch import Tensor

from optibench.core.files import replacing
from optibench.core.optics.imaging import radial_mtf
from optibench.core.types import Array
from optibench.experiments.design.lenses import Learned
from optibench.experiments.networks.weights import load_weights, save_weights
from optibench.experiments.report.figures import evolution_figure

PICTURE = "psfs.png"
_MOST_SHOWN = 8
_FREQUENCIES, _FLOOR = np.geomspace(0.005, 0.5, 32), 1e-3


class Evolution:
    """The checks are files, so a training that is continued still has the earlier ones."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, step: int, lens: Learned) -> None:
        """And draw the picture again."""
        save_weights(self._folder / "checks" / f"{step:09d}.safetensors", lens.state_dict() | {"psf": lens.psf()}, {})
        checks = self._checks()
        steps = np.array(list(checks))[np.unique(np.linspace(0, len(checks) - 1, _MOST_SHOWN).round().astype(int))]
        with replacing(self._folder / PICTURE) as temporary:
            evolution_figure({f"step {n:,}": checks[n]["psf"].numpy() for n in steps}).savefig(temporary, dpi=110)

    def nearest(self, psf: Tensor) -> dict[str, Tensor]:
        """The lens's state at the check whose MTF, in decibels, is nearest to this PSF's."""
        wanted = _levels(psf)
        best = min(self._checks().values(), key=lambda check: float(np.linalg.norm(_levels(check["psf"]) - wanted)))
        return {name: tensor for name, tensor in best.items() if name != "psf"}

    def _checks(self) -> dict[int, dict[str, Tensor]]:
        return {
            int(file.stem): load_weights(file)[0] for file in sorted(self._folder.glob("checks/[0-9]*.safetensors"))
        }


def _levels(psf: Tensor) -> Array:
    return np.asarray(np.log(np.interp(_FREQUENCIES, *radial_mtf(psf[1].detach().cpu().numpy())) + _FLOOR))
