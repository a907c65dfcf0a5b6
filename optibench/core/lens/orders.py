"""The single-index orders of Zernike modes."""

from collections.abc import Sequence
from math import isqrt

from optibench.core import zernike
from optibench.core.errors import InputError
from optibench.core.zernike import Mode

PISTON = {"noll": 1, "ansi": 0, "fringe": 1}
"""The orders, each with the index at which it starts."""

_FRINGE_SET = 37


def index_of(mode: Mode, order: str) -> int:
    n, m = mode
    if order == "ansi":
        return zernike.position(mode)
    if order == "fringe":
        return (1 + (n + abs(m)) // 2) ** 2 - 2 * abs(m) + (m < 0)
    lower = n * (n + 1) // 2 + abs(m)
    return lower + 1 if m == 0 else lower + (lower + (m < 0)) % 2  # a cosine term has the even index


def mode_of(index: int, order: str) -> Mode:
    if index < PISTON[order]:
        raise InputError(f"{order} order has no index {index}: its first term, piston, is {PISTON[order]}")
    if order == "ansi":
        return zernike.mode_at(index)
    if order == "fringe":
        ring = isqrt(index - 1)
        m = ((ring + 1) ** 2 - index + 1) // 2
        return 2 * ring - m, -m if ((ring + 1) ** 2 - index) % 2 else m
    n = zernike.mode_at(index - 1)[0]
    return next((n, m) for m in range(-n, n + 1, 2) if index_of((n, m), order) == index)


def modes_of(indices: Sequence[int], order: str) -> list[Mode]:
    """The modes of a whole listing.

    The classic Fringe set stops at 37 and makes that term (12, 0). Only longer listings follow the pattern.
    """
    if max(indices) > zernike.count(2 * zernike.MAX_ORDER):
        raise InputError(f"index {max(indices)} is past the limit, radial order {zernike.MAX_ORDER}")
    classic = order == "fringe" and max(indices) == _FRINGE_SET
    return [(12, 0) if classic and index == _FRINGE_SET else mode_of(index, order) for index in indices]


def listing(modes: Sequence[Mode], order: str) -> list[int]:
    """The indices from piston on that cover these modes, and that `modes_of` reads back."""
    last = max(index_of(mode, order) for mode in modes)
    return list(range(PISTON[order], last + 1 + (order == "fringe" and last == _FRINGE_SET)))


def vendor_index(mode: Mode) -> int | None:
    """The number of the slider in Thorlabs' software, which has Z4 to Z15."""
    return zernike.position(mode) + 1 if 2 <= mode[0] <= 4 else None
