"""The GenICam driver over a producer that we did not write. It has no exposure, gain, offsets or trigger."""

import os
import signal
import threading

import numpy as np
import pytest

from benches import connected, viky
from optibench.core.errors import DeviceError
from optibench.core.types import Roi


def test_frames_of_its_bouncing_ball(tmp_path):
    with connected("camera", viky() | {"nodes": {"AcquisitionFrameRate": 100}}, tmp_path) as camera:
        assert (camera.info.shape, camera.info.bits, camera.info.exposure_limits) == ((800, 800), 8, (2e-3, 2e-3))
        frames = [camera.grab(camera.info.sensor, 2e-3).pixels for _ in range(3)]
        assert camera.grab(Roi(1, 3, 5, 7), 2e-3).pixels.shape == (5, 7)
        expected = {"model": "Viky", "pixel_format": "Mono8", "trigger": "none", "frames": 4, "lost": 0}
        assert camera.status().items() >= expected.items()
    for frame in frames:  # a wrong line length would shear the ball
        rows, columns = np.nonzero(frame != np.median(frame))
        assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=2)
        assert 10 < np.ptp(rows) < 45


def test_it_must_be_chosen_and_its_exposure_is_not_guessed(tmp_path):
    for keys, message in (({"serial": None}, r"\(0, 1, 2\)"), ({"fixed_exposure": None}, "has no ExposureTime")):
        with pytest.raises(DeviceError, match=message), connected("camera", viky() | keys, tmp_path):
            pass


def test_ctrl_c_ends_a_wait_and_the_camera_goes_on(tmp_path):
    with connected("camera", viky() | {"nodes": {"AcquisitionFrameRate": 1}}, tmp_path) as camera:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            camera.grab(camera.info.sensor, 2e-3)
        assert camera.grab(camera.info.sensor, 2e-3).pixels.any()
        assert (camera.counts["frames"], camera.counts["reconnects"]) == (1, 0)
