"""Unit-RMS Zernike modes keyed by (n, m), where m < 0 is the sine term.

A dense coefficient vector holds every mode up to some radial order, sorted by (n, m).
"""

from functools import lru_cache
from math import isqrt

import numpy as np

from optibench.core.errors import InputError
from optibench.core.types import Array

Mode = tuple[int, int]

MAX_ORDER = 60
DEFOCUS = 4
"""Its position in a dense vector."""
SHAPE = slice(3, None)
"""The part of a dense vector that blurs: all but piston and tilt."""

_FAMILIES = {1: "coma", 2: "astigmatism", 3: "trefoil", 4: "tetrafoil", 5: "pentafoil", 6: "hexafoil"}
_RANKS = ("", "secondary ", "tertiary ", "quaternary ")


def check_mode(n: int, m: int) -> Mode:
    if abs(m) > n or (n - m) % 2:
        raise InputError(f"(n, m) = ({n}, {m}) is no Zernike mode: |m| must be at most n, and n - m even")
    if n > MAX_ORDER:
        raise InputError(f"radial order {n} is past the limit of {MAX_ORDER} ({count(MAX_ORDER)} terms)")
    return int(n), int(m)


def count(order: int) -> int:
    """The number of modes up to a radial order."""
    return (order + 1) * (order + 2) // 2


def position(mode: Mode) -> int:
    """Where a mode stands in a dense vector. This is also its ANSI index."""
    n, m = mode
    return (n * (n + 2) + m) // 2


def mode_at(index: int) -> Mode:
    """The inverse of `position`."""
    n = (isqrt(8 * index + 1) - 1) // 2
    return n, 2 * index - n * (n + 2)


def modes(order: int) -> list[Mode]:
    return [mode_at(index) for index in range(count(order))]


def peak(mode: Mode) -> float:
    """The largest value of the unit-RMS mode, which it takes at the rim."""
    n, m = mode
    return float(np.sqrt((n + 1) * (2 if m else 1)))


def name(mode: Mode) -> str:
    n, m = mode
    if n < 2 or mode == (2, 0):
        return {(0, 0): "piston", (1, 1): "tilt x", (1, -1): "tilt y", (2, 0): "defocus"}[mode]
    family = _FAMILIES.get(abs(m), f"{abs(m)}-foil") if m else "spherical"
    rank = (n - {0: 4, 1: 3}.get(abs(m), abs(m))) // 2
    prefix = _RANKS[rank] if rank < len(_RANKS) else f"order-{n} "
    return prefix + family + ("" if m == 0 else " cos" if m > 0 else " sin")


def basis(order: int, x: Array, y: Array) -> Array:
    """Every mode up to `order` at points of the unit disc: an array of modes × the points' shape."""
    z = x + 1j * y
    t = 2 * (x * x + y * y) - 1
    values = np.empty((count(order), *z.shape))
    power = np.ones_like(z)
    for m in range(order + 1):
        # R = ρ^m P_k^(0,m)(2ρ² - 1). The Jacobi recurrence stays accurate where the factorial sum does not.
        before, jacobi = np.zeros_like(t), np.ones_like(t)
        for k, n in enumerate(range(m, order + 1, 2)):
            if k == 1:
                before, jacobi = jacobi, ((m + 2) * t - m) / 2
            elif k > 1:
                rise = (n - 1) * (n * (n - 2) * t - m * m) * jacobi
                fall = 2 * (k - 1) * (k + m - 1) * n * before
                before, jacobi = jacobi, (rise - fall) / (2 * k * (k + m) * (n - 2))
            radial = peak((n, m)) * jacobi
            values[position((n, -m))] = radial * power.imag
            values[position((n, m))] = radial * power.real
        power = power * z
    return values


def quadrature(order: int) -> tuple[Array, Array, Array]:
    """Points x, y and weights that average products of two modes up to `order` exactly over the disc."""
    nodes, weights = np.polynomial.legendre.leggauss(order // 2 + 1)
    spokes = 2 * order + 2
    z = np.outer(np.sqrt((nodes + 1) / 2), np.exp(2j * np.pi * np.arange(spokes) / spokes)).ravel()
    return z.real, z.imag, np.repeat(weights / (2 * spokes), spokes)


@lru_cache(maxsize=8)
def projector(order: int) -> tuple[Array, Array, Array]:
    """Points x, y, and the matrix that turns a function's values there into its dense coefficients."""
    x, y, weights = quadrature(order + 8)  # the extra points keep finer detail from folding into these modes
    return x, y, basis(order, x, y) * weights
