"""A lens: optical path over the pupil, as Zernike coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optibench.core import zernike
from optibench.core.errors import InputError
from optibench.core.files import existing_file, naming, replacing
from optibench.core.lens import formats
from optibench.core.lens.conventions import INTERNAL, Conventions
from optibench.core.lens.reading import Reading
from optibench.core.lens.reading import Scale as Scale
from optibench.core.types import Array, FilePath
from optibench.core.zernike import Mode

MAX_TERM = 1e-3


@dataclass(frozen=True)
class Lens:
    """Optical path in metres for each unit-RMS mode (n, m); m < 0 is the sine term.

    Privacy depends on blur relative to the scene, so a lens that was designed for a scale records it.
    """

    terms: Mapping[Mode, float]
    name: str = field(default="", compare=False)
    scale: Scale | None = None

    def __post_init__(self) -> None:
        terms = {zernike.check_mode(*mode): float(opd) for mode, opd in sorted(self.terms.items())}
        for mode, opd in terms.items():
            if not np.isfinite(opd):
                raise InputError(f"the coefficient of (n, m) = {mode} is NaN or infinite")
            if abs(opd) > MAX_TERM:
                raise InputError(
                    f"{zernike.name(mode)} is {opd * 1e3:.3g} mm of optical path, past the limit of 1 mm: "
                    "no such lens can be made; check the unit"
                )
        if self.scale is not None and not all(0 < number < inf for number in self.scale):
            raise InputError("a lens's scale needs a positive scene pixel and f-number")
        object.__setattr__(self, "terms", MappingProxyType(terms or {(0, 0): 0.0}))

    def __reduce__(self) -> tuple[Any, ...]:
        return Lens, (dict(self.terms), self.name, self.scale)

    @classmethod
    def load(cls, path: FilePath, *, key: str | None = None, **conventions: Any) -> "Lens":
        """Read a lens file. The keywords of `Conventions` state what the file does not.

        `key` names the column or array to read where there are several. A convention that stays open raises
        `MissingConventionError`; one that contradicts the file raises `InputError`.
        """
        file = existing_file(path)
        given = Conventions.parse(**conventions)
        with naming(file):
            reading = formats.read(file, key)
            return cls.from_reading(replace(reading, name=reading.name or file.stem), given)

    @classmethod
    def from_reading(cls, reading: Reading, given: Conventions) -> "Lens":
        terms, scale = reading.resolve(given)
        return cls(terms, reading.name, scale)

    @classmethod
    def from_noll(cls, values: ArrayLike, unit: str, *, name: str = "", **conventions: Any) -> "Lens":
        """From Noll's own convention: unit-RMS modes of the wavefront, `values[0]` being piston."""
        if getattr(values, "requires_grad", False):
            raise InputError("a Lens holds plain numbers; for gradients use Wavefront.from_modes(modes, tensor)")
        vector = np.atleast_1d(np.squeeze(np.asarray(values, float)))
        if vector.ndim > 1:
            raise InputError(f"expected one list of coefficients, and got an array of shape {vector.shape}")
        noll = INTERNAL.stated() | {"order": "noll", "first": 1, "unit": unit}
        return cls.from_reading(Reading(vector.tolist(), name=name), Conventions.parse(**noll | conventions))

    @classmethod
    def from_dense(cls, opd: Array, name: str = "", scale: Scale | None = None) -> "Lens":
        """The inverse of `dense`."""
        return cls({zernike.mode_at(index): value for index, value in enumerate(opd)}, name, scale)

    def save(self, path: FilePath, **conventions: Any) -> None:
        """Write `.json` or `.csv`, which states its conventions: by default Noll, RMS, µm of wavefront."""
        text = formats.write(self, Path(path).suffix, Conventions.parse(**conventions))
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")

    @property
    def order(self) -> int:
        """The highest radial order."""
        return max(n for n, _ in self.terms)

    @property
    def rms(self) -> float:
        """RMS optical path in metres, piston and tilt aside."""
        return float(np.linalg.norm(self.dense()[zernike.SHAPE]))

    def dense(self, order: int = 0) -> Array:
        """Metres for every mode up to the lens's order, or to `order` if that is higher, sorted by (n, m)."""
        opd = np.zeros(zernike.count(max(order, self.order)))
        opd[[zernike.position(mode) for mode in self.terms]] = list(self.terms.values())
        return opd

    def scaled(self, factor: float) -> "Lens":
        return replace(self, terms={mode: opd * factor for mode, opd in self.terms.items()})

    def untilted(self) -> "Lens":
        """Without piston and tilt, which move the picture and do not blur it."""
        return replace(self, terms={mode: opd for mode, opd in self.terms.items() if mode[0] > 1})

    def distance(self, other: "Lens") -> float:
        """RMS difference of the two wavefronts in metres, piston and tilt aside."""
        return float(np.linalg.norm((self.dense(other.order) - other.dense(self.order))[zernike.SHAPE]))

    def sample(self, size: int = 192) -> Array:
        """Optical path in metres on a square grid across the pupil; NaN outside it."""
        x, y = np.meshgrid(*[np.linspace(-1, 1, size)] * 2)
        inside = np.hypot(x, y) <= 1
        path = np.full((size, size), np.nan)
        path[inside] = self.dense() @ zernike.basis(self.order, x[inside], y[inside])
        return path
