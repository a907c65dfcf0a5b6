"""What the numbers in a lens file mean. Each convention is either stated or open; none has a default."""

from dataclasses import dataclass, fields
from math import isclose, pi
from typing import Any

from optibench.core import paper, units, zernike
from optibench.core.errors import InputError
from optibench.core.spectrum import check_wavelength

PHASE_UNITS = {"waves": 1.0, "rad": 1 / (2 * pi)}

_SPELLINGS = {
    "order": {"noll": "", "ansi": "osa osa/ansi ansi/osa", "fringe": "arizona"},
    "norm": {"rms": "orthonormal", "peak": ""},
    "unit": {
        "nm": "nanometre nanometres nanometer nanometers",
        "um": "micron microns micrometre micrometres micrometer micrometers",
        "mm": "millimetre millimetres millimeter millimeters",
        "m": "metre metres meter meters",
        "waves": "wave lambda λ",
        "rad": "radian radians",
    },
    "quantity": {"wavefront": "opd", "surface": "", "glass": ""},
    "camera": {"paper": ""},
}
WORDS = {
    field: {word: value for value, others in values.items() for word in (value, *others.split())}
    for field, values in _SPELLINGS.items()
}
"""For each convention that is a word: its spellings, and what they stand for."""

CHOICES = {field: "|".join(values) for field, values in _SPELLINGS.items()} | {
    "first": "N (the index of the file's first value; piston is 1, or 0 in ANSI order)",
    "wavelength": "633nm (or join it to the unit: waves@633nm)",
    "index": "N (the refractive index; or --camera paper)",
}


@dataclass(frozen=True)
class Conventions:
    """Conventions of a list of Zernike coefficients. None stands for one that is not stated.

    Attributes:
        order: `noll`, `ansi` or `fringe`.
        first: The index, in that order, of the first value.
        norm: `rms` for modes of unit RMS; `peak` for modes that reach 1 at the rim.
        unit: `nm`, `um`, `mm`, `m`, `waves` or `rad`.
        quantity: `wavefront`; `surface` of a mirror (half the wavefront); or thickness of `glass`.
        wavelength: Metres, for `waves` and `rad`.
        index: The refractive index, for `glass`.
        camera: `paper` for glass of the paper's camera: its index is 1.493, and its defocus term focuses.
    """

    order: str | None = None
    first: int | None = None
    norm: str | None = None
    unit: str | None = None
    quantity: str | None = None
    wavelength: float | None = None
    index: float | None = None
    camera: str | None = None

    @classmethod
    def parse(cls, **stated: Any) -> "Conventions":
        """From values as people write them, such as `order="OSA"` or `unit="waves@633nm"`."""
        stated = {field: value for field, value in stated.items() if value is not None}
        if "@" in str(stated.get("unit")):
            unit, _, wavelength = stated.pop("unit").partition("@")
            return cls.parse(**stated).merged(cls.parse(unit=unit, wavelength=wavelength))
        return cls(**{field: _parse(field, value) for field, value in stated.items()})

    def stated(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) is not None}

    def merged(self, other: "Conventions") -> "Conventions":
        mine, theirs = self.stated(), other.stated()
        for field in mine.keys() & theirs.keys():
            first, second = mine[field], theirs[field]
            if not (isclose(first, second, rel_tol=1e-4) if isinstance(first, float) else first == second):
                raise InputError(f"the {field} is stated as {first}, and then given as {second}; drop one")
        return Conventions(**theirs | mine)

    def missing_for_values(self) -> list[str]:
        """The conventions still needed to turn a value into optical path."""
        missing = [field for field in ("norm", "unit", "quantity") if getattr(self, field) is None]
        if self.unit in PHASE_UNITS and self.wavelength is None:
            missing.append("wavelength")
        if self.quantity == "glass" and self.index is None and self.camera is None:
            missing.append("index")
        return missing

    def path_per_value(self, mode: zernike.Mode) -> float:
        """The optical path, in metres RMS, of a coefficient of 1."""
        if self.unit in PHASE_UNITS:
            metres = PHASE_UNITS[self.unit] * (self.wavelength or 0.0)
        else:
            metres = units.LENGTHS[str(self.unit)]
        path = {"wavefront": 1.0, "surface": 2.0, "glass": (self.index or paper.INDEX) - 1}[str(self.quantity)]
        return metres * path / (zernike.peak(mode) if self.norm == "peak" else 1.0)

    @property
    def includes_focus(self) -> bool:
        """Whether the defocus term also holds the power that focuses the paper's camera."""
        return self.quantity == "glass" and self.camera == "paper"


def is_phase(unit: str | None) -> bool:
    """Whether a unit, as typed, is waves or radians of a wavelength that it does not name."""
    return WORDS["unit"].get(units.plain(unit or "")) in PHASE_UNITS


def _parse(field: str, value: Any) -> Any:
    if field in WORDS:
        if (word := WORDS[field].get(units.plain(str(value)))) is None:
            raise InputError(f"the {field} {value!r} is unknown; choose from {CHOICES[field]}")
        return word
    if field == "wavelength":
        return check_wavelength(value if isinstance(value, float) else units.length(value))
    number = units.number(str(value))
    if field == "first":
        if number is None or not number.is_integer():
            raise InputError(f"the first index must be a whole number, not {value!r}")
        return int(number)
    if field == "index":
        if number is None or not 1 < number < 5:
            raise InputError(f"a refractive index must lie between 1 and 5, and {value!r} does not")
        return number
    raise InputError(f"{field!r} is no convention; they are {', '.join(f.name for f in fields(Conventions))}")


INTERNAL = Conventions(norm="rms", quantity="wavefront")
PAPER = Conventions(order="noll", norm="rms", unit="um", quantity="glass", index=paper.INDEX, camera="paper")
