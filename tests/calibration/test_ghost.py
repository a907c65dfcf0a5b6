import numpy as np
import pytest

from optibench.calibration.twin.ghost import _peak


@pytest.mark.parametrize("hidden_in", range(4))
def test_a_ghost_under_a_caustic_in_one_frame_beats_an_error_on_one_side_of_the_focus(hidden_in):
    excess, variance = np.random.default_rng(0).standard_normal((4, 128, 128)), np.ones((4, 128, 128))
    excess[:, 40:46, 80:86] += 5
    excess[::2, 90:96, 20:26] += 20
    variance[hidden_in, 30:56, 70:96] = 1e4
    score, _, place = _peak(excess, variance, np.ones(excess.shape, bool), 6)
    assert (score > 5, place) == (True, pytest.approx((42, 82), abs=2))
