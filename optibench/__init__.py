"""Put a privacy lens on a deformable-mirror bench, calibrate the bench, and judge what the lens hides."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from optibench.core.version import VERSION as __version__

# Python started in a checkout finds this folder first, and would miss the packages that lie beside it.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from optibench.core.bench import Bench as Bench
    from optibench.core.errors import OptibenchError as OptibenchError
    from optibench.core.lens import Lens as Lens
    from optibench.core.optics import Optics as Optics
    from optibench.core.optics import PaperCamera as PaperCamera
    from optibench.core.optics import Sensor as Sensor
    from optibench.core.optics import Wavefront as Wavefront
    from optibench.core.spectrum import Spectrum as Spectrum
    from optibench.core.storage.run import Run as Run
    from optibench.core.twin import Twin as Twin

# Imported on first use, so that looking at a lens or a run does not wait for torch.
_HOMES = {
    "Bench": "bench",
    "Lens": "lens",
    "OptibenchError": "errors",
    "Optics": "optics",
    "PaperCamera": "optics",
    "Run": "storage.run",
    "Sensor": "optics",
    "Spectrum": "spectrum",
    "Twin": "twin",
    "Wavefront": "optics",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'optibench' has no attribute {name!r}")
    return getattr(import_module(f"optibench.core.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
