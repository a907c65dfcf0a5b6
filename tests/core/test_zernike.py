import hcipy
import numpy as np
import pytest

from optibench.core import zernike
from optibench.core.errors import InputError
from optibench.core.lens import orders


def test_modes_are_orthonormal_up_to_the_limit():
    x, y, weights = zernike.quadrature(zernike.MAX_ORDER)
    some = zernike.basis(zernike.MAX_ORDER, x, y)[::7]
    np.testing.assert_allclose((some * weights) @ some.T, np.eye(len(some)), atol=1e-10)


def test_closed_forms():
    x, y = np.array([0.3, -0.5]), np.array([0.4, 0.1])
    values, r2 = zernike.basis(4, x, y), x**2 + y**2
    expected = {
        (1, 1): 2 * x,
        (1, -1): 2 * y,
        (2, 0): 3**0.5 * (2 * r2 - 1),
        (2, -2): 6**0.5 * 2 * x * y,
        (3, 1): 8**0.5 * (3 * r2 - 2) * x,
        (4, 0): 5**0.5 * (6 * r2**2 - 6 * r2 + 1),
    }
    for mode, value in expected.items():
        np.testing.assert_allclose(values[zernike.position(mode)], value)


def test_noll_and_ansi_agree_with_hcipy():
    for index in range(1, 351):
        assert orders.mode_of(index, "noll") == hcipy.noll_to_zernike(index)
        assert orders.mode_of(index, "ansi") == hcipy.ansi_to_zernike(index)


def test_fringe_order():
    start = [(0, 0), (1, 1), (1, -1), (2, 0), (2, 2), (2, -2), (3, 1), (3, -1), (4, 0), (3, 3), (3, -3), (4, 2)]
    assert orders.modes_of(range(1, 13), "fringe") == start
    assert orders.modes_of(range(1, 38), "fringe")[35:] == [(10, 0), (12, 0)]
    assert orders.modes_of(range(1, 39), "fringe")[36:] == [(6, 6), (6, -6)]


@pytest.mark.parametrize("order", orders.PISTON)
def test_indices_round_trip(order):
    for mode in zernike.modes(26):
        assert orders.mode_of(orders.index_of(mode, order), order) == mode


def test_vendor_sliders_and_names():
    assert [orders.vendor_index(mode) for mode in [(1, 1), (2, -2), (2, 0), (4, 4), (5, 1)]] == [None, 4, 5, 15, None]
    names = [
        "defocus",
        "coma sin",
        "spherical",
        "secondary spherical",
        "secondary astigmatism cos",
        "secondary coma cos",
    ]
    assert [zernike.name(mode) for mode in [(2, 0), (3, -1), (4, 0), (6, 0), (4, 2), (5, 1)]] == names


@pytest.mark.parametrize("mode", [(2, 1), (1, 3), (-2, 0), (62, 0)])
def test_impossible_modes_are_refused(mode):
    with pytest.raises(InputError):
        zernike.check_mode(*mode)
