"""Zemax OpticStudio's text listings of Zernike Standard and Fringe coefficients."""

import re
from math import hypot, isclose

from optibench.core import units, zernike
from optibench.core.errors import InputError
from optibench.core.lens import orders
from optibench.core.lens.conventions import Conventions
from optibench.core.lens.reading import Reading

_KIND = re.compile(r"(?:Listing of|Using) Zernike (\w+) (?:Coefficient|polynomials)", re.IGNORECASE)
_ROW = re.compile(r"^\s*Z\s*(\d+)\b\s*([^\s:]*)\s*(:.*)?$", re.MULTILINE)
_ANGLE = re.compile(r"(COS|SIN)\s*\((\d*)A\)", re.IGNORECASE)
_WAVELENGTH = re.compile(r"^\s*Wavelength\s*:\s*([\d.,]+)", re.MULTILINE | re.IGNORECASE)
_FITTED_RMS = re.compile(r"fitted coefficients:\s*RMS \(to chief\)\s*:\s*(\S+)")
_KINDS = {"standard": ("noll", "rms"), "fringe": ("fringe", "peak")}


def is_listing(text: str) -> bool:
    return _KIND.search(text) is not None


def read(text: str) -> Reading:
    kind = _KIND.findall(text)[0].lower()
    if kind not in _KINDS:
        raise InputError(f"Zernike {kind} polynomials are other modes; export a Standard or Fringe listing")
    order, norm = _KINDS[kind]
    rows = _ROW.findall(text)
    indices = [int(index) for index, _, _ in rows]
    if not rows or indices != list(range(1, len(rows) + 1)):
        raise InputError("the listing must hold the terms Z 1, Z 2, … once; it is cut short or has several")
    values = []
    modes = orders.modes_of(indices, order)
    for (index, cell, polynomial), (_, m) in zip(rows, modes, strict=True):
        if (value := units.number(cell)) is None or not polynomial:
            raise InputError(f"the row Z {index} is damaged or cut short")
        angle = _ANGLE.search(polynomial)
        if m != (int(angle[2] or 1) * (1 if angle[1].upper() == "COS" else -1) if angle else 0):
            raise InputError(f"the polynomial of Z {index} is not that of {order} order, or is cut short")
        values.append(value)

    if (fitted := _FITTED_RMS.search(text)) and (promised := units.number(fitted[1])) is not None:
        rms = [v / (zernike.peak(mode) if norm == "peak" else 1) for v, mode in zip(values, modes, strict=True)]
        if not isclose(hypot(*rms[1:]), promised, rel_tol=1e-5, abs_tol=1e-6):
            raise InputError(
                f"its terms give {hypot(*rms[1:]):.6f} waves RMS where it states {promised:.6f}: "
                "the listing is cut short or was edited"
            )
    # Zemax always gives the wavelength in micrometres, under a symbol that depends on the code page.
    wavelength = _WAVELENGTH.search(text)
    metres = (units.number(wavelength[1]) or 0.0) * 1e-6 if wavelength else None
    stated = Conventions.parse(order=order, norm=norm, unit="waves", quantity="wavefront", wavelength=metres)
    return Reading(values, stated, indices=indices)
