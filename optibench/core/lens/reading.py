"""What a reader found in a file, and how that becomes optical path."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isclose, isfinite, isnan
from typing import NamedTuple

from optibench.core import paper, zernike
from optibench.core.errors import InputError, MissingConventionError
from optibench.core.lens import orders
from optibench.core.lens.conventions import CHOICES, INTERNAL, Conventions
from optibench.core.zernike import Mode

_log = logging.getLogger(__name__)

MAX_VALUES = zernike.count(2 * zernike.MAX_ORDER)
"""Room for a Fringe listing, which runs through higher orders before it has covered a lower one."""


class Scale(NamedTuple):
    """The scale that a lens was designed for: the size of one scene pixel on the sensor, at an f-number."""

    scene_pixel: float
    f_number: float

    def scene_pixel_at(self, f_number: float) -> float:
        """The size that gives the same blur, in scene pixels, at another f-number."""
        return self.scene_pixel * f_number / self.f_number


@dataclass(frozen=True)
class Reading:
    """Values, labelled by `modes`, by `indices` in some order, by both, or only by their place.

    `plain_noll` marks a table that numbers its terms by Noll's index and says nothing else about its values.
    Given a unit alone, it is read as `Lens.from_noll` reads a list: in Noll's own convention.
    """

    values: Sequence[float]
    stated: Conventions = field(default_factory=Conventions)
    modes: Sequence[Mode] | None = None
    indices: Sequence[int] | None = None
    name: str = ""
    scale: Scale | None = None
    plain_noll: bool = False

    def resolve(self, given: Conventions) -> tuple[dict[Mode, float], Scale | None]:
        """Optical path in metres for each mode, and the lens's scale."""
        self._check_values()
        conventions = self.stated.merged(given)
        if self.plain_noll and given.unit and not (conventions.norm or conventions.quantity):
            _log.warning("%s is read in Noll's own convention: unit-RMS modes of the wavefront", self.name)
            conventions = conventions.merged(INTERNAL)
        if self._is_paper_lens(conventions):
            conventions = replace(conventions, camera="paper")
        if missing := self._missing_for_modes(conventions) + conventions.missing_for_values():
            options = " ".join(f"--{name} {CHOICES[name]}" for name in missing)
            raise MissingConventionError(f"the file does not state its conventions; give {options}", (*missing,))
        modes = self._modes(conventions)
        if repeated := [mode for mode, times in Counter(modes).items() if times > 1]:
            raise InputError(f"the mode (n, m) = {repeated[0]} is listed more than once")
        terms = {
            mode: value * conventions.path_per_value(mode)
            for mode, value in zip(modes, self.values, strict=True)
            if value or mode[0] <= zernike.MAX_ORDER
        }
        if not conventions.includes_focus:
            return terms, self.scale
        terms[2, 0] = terms.get((2, 0), 0.0) - paper.FOCUS_PATH
        return terms, self.scale or Scale(paper.PIXEL, paper.F_NUMBER)

    def _check_values(self) -> None:
        if not 0 < len(self.values) <= MAX_VALUES:
            raise InputError(f"it holds {len(self.values)} coefficients; a lens has 1 to {MAX_VALUES}")
        for place, value in enumerate(self.values, 1):
            if not isfinite(value):
                raise InputError(
                    f"coefficient {place} of {len(self.values)} is {'NaN' if isnan(value) else 'infinite'}"
                )

    def _is_paper_lens(self, conventions: Conventions) -> bool:
        """Glass of the paper's camera is known by its defocus term, the 22 µm that focus the camera; and by its
        refractive index or, if none is given, by the authors' count of terms.
        """
        if conventions.quantity != "glass" or self.stated.index or self._missing_for_modes(conventions):
            return False
        if conventions.index is None:
            alike = len(self.values) in (paper.TERMS, paper.TERMS - 3)
        else:
            alike = isclose(conventions.index, paper.INDEX, abs_tol=0.007)
        if not alike or replace(conventions, camera="paper").missing_for_values():
            return False
        defocus = dict(zip(self._modes(conventions), self.values, strict=True)).get((2, 0), 0.0)
        return isclose(defocus * conventions.path_per_value((2, 0)), paper.FOCUS_PATH, rel_tol=0.25)

    def _missing_for_modes(self, conventions: Conventions) -> list[str]:
        if self.modes is not None:
            return []
        missing = ["order"] if conventions.order is None else []
        if conventions.first is None and (self.indices is None or self._origin_in_doubt(conventions)):
            missing.append("first")
        return missing

    def _origin_in_doubt(self, conventions: Conventions) -> bool:
        """Programs number ANSI terms from 1 (MATLAB, Thorlabs) and the others from 0, against the standards."""
        if self.indices is None or conventions.order is None:
            return False
        if conventions.order == "ansi":
            return self.stated.order is None and min(self.indices) > 0
        return min(self.indices) == 0

    def _modes(self, conventions: Conventions) -> list[Mode]:
        order, first = conventions.order, conventions.first
        if self.modes is not None:
            if self.indices is not None and self.stated.order is not None:
                self._check_labels_agree(self.modes, self.indices, self.stated.order)
            return list(self.modes)
        assert order is not None
        if self.indices is None:
            assert first is not None
            return orders.modes_of(range(first, first + len(self.values)), order)
        shift = 0 if first is None else first - min(self.indices)
        if shift and not (self._origin_in_doubt(conventions) and shift == (-1 if order == "ansi" else 1)):
            if first != orders.PISTON[order]:
                raise InputError(f"its first index is {min(self.indices)}, which --first {first} contradicts")
            shift = 0
        return orders.modes_of([index + shift for index in self.indices], order)

    @staticmethod
    def _check_labels_agree(modes: Sequence[Mode], indices: Sequence[int], order: str) -> None:
        for mode, index, expected in zip(modes, indices, orders.modes_of(indices, order), strict=True):
            if mode != expected and orders.index_of(mode, order) != index:
                raise InputError(f"{order} index {index} is (n, m) = {expected}, but its row says {mode}")
