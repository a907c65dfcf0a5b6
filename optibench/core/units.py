"""Numbers and quantities as people type them. Inside the package everything is SI."""

import re
import unicodedata
from math import isfinite

from optibench.core.errors import InputError

LENGTHS = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
TIMES = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}

_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[ed][+-]?\d+)?"


def plain(text: str) -> str:
    """Lower case, with `u` for either micro sign and a hyphen for a typeset minus."""
    return unicodedata.normalize("NFKC", text).lower().translate(str.maketrans("μ−–", "u--")).strip()


def number(text: str) -> float | None:
    """The value of a number with a decimal point or comma, and a C or Fortran exponent; else None."""
    word = plain(text)
    if re.fullmatch(_NUMBER, word):
        return float(word.replace(",", ".").replace("d", "e"))
    return float(word) if re.fullmatch(r"[+-]?(nan|inf|infinity)", word) else None


def may_be_thousands(text: str) -> bool:
    return re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain(text)) is not None


def quantity(text: object, units: dict[str, float], example: str) -> float:
    match = re.fullmatch(rf"({_NUMBER})\s*([a-z]+)", plain(str(text)))
    if match is None or match[2] not in units:
        raise InputError(f"{text!r} needs a number and a unit ({', '.join(units)}), as in {example!r}")
    if may_be_thousands(match[1]):
        raise InputError(f"the comma in {text!r} may mark decimals or thousands; use a point or nothing")
    value = number(match[1])
    if value is None or not isfinite(value):
        raise InputError(f"{text!r} is not a finite quantity")
    return float(f"{value * units[match[2]]:.15g}")  # so that 550nm and 0.55um are one float


def length(text: object) -> float:
    """Metres from text such as `550nm` or `3.45 µm`."""
    return quantity(text, LENGTHS, "3.45um")


def lengths(text: str) -> list[float]:
    """Metres from a list such as `460nm,550nm`, in which each has its unit."""
    return [length(part) for part in re.split(r"(?<=[^\W\d])\s*[,;\s]\s*", text.strip())]


def duration(text: object) -> float:
    """Seconds from text such as `5ms`."""
    return quantity(text, TIMES, "5ms")
