"""What the bench relies on in a driver of each kind.

    pytest --pyargs optibench.drivers.testing.contracts --bench bench.toml

They suit real hardware. They relax the mirror and bend it by a tenth of its range, move the stage by 0.2 mm and back,
and open the shutter. They never home the stage.
"""

import json
from typing import ClassVar

import numpy as np
import pytest

from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose, rough_sensor
from optibench.core.devices import ARMS, Part
from optibench.core.errors import DeviceError
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.types import Array, Roi


def _bent(bench: Bench, share: float) -> Array:
    """Defocus: every segment off its rest by a share of the range."""
    low, high = bench.mirror.limits
    return np.full(SEGMENTS, (low + high) / 2 + share * (high - low))


def _exposure(bench: Bench, seconds: float) -> float:
    return float(np.clip(seconds, *bench.camera.info.exposure_limits))


def _middle(bench: Bench, size: int) -> Roi:
    sensor = bench.camera.info.sensor
    return Roi.around(sensor.centre, (size, size)).overlap(sensor)


class DeviceContract:
    kind: ClassVar[str]

    def test_it_describes_itself_in_json(self, bench: Bench) -> None:
        device = bench.devices[self.kind]
        assert isinstance(device.serial, str)
        assert device.serial
        assert json.loads(json.dumps(device.identity())) == device.identity()
        assert isinstance(json.loads(json.dumps(device.status(), allow_nan=False)), dict)

    def test_it_closes_twice_and_connects_again_as_the_same_unit(self, bench: Bench) -> None:
        device = bench.devices[self.kind]
        before = device.serial, device.identity()
        device.close()
        bench.reconnect(self.kind)
        assert (device.serial, device.identity()) == before


class TestMirror(DeviceContract):
    kind = "mirror"

    def test_its_limits_are_a_range(self, bench: Bench) -> None:
        for low, high in filter(None, (bench.mirror.limits, bench.mirror.arm_limits)):
            assert -np.inf < low < high < np.inf

    def test_it_takes_a_pattern_and_leaves_the_array_alone(self, bench: Bench) -> None:
        pattern = _bent(bench, 0.1)
        bench.mirror.set_voltages(pattern)
        assert np.array_equal(pattern, _bent(bench, 0.1))

    def test_it_has_arms_or_refuses_them(self, bench: Bench) -> None:
        if limits := bench.mirror.arm_limits:
            bench.set_arms(np.interp([0.55, 0.5, 0.45], (0, 1), limits))
        else:
            with pytest.raises(DeviceError):
                bench.mirror.set_arms(np.zeros(ARMS))

    def test_a_relaxation_swings_ever_less_and_ends_at_rest(self, bench: Bench) -> None:
        parts: list[tuple[Part, tuple[float, float] | None, int]] = [
            ("segments", bench.mirror.limits, SEGMENTS),
            ("arms", bench.mirror.arm_limits, ARMS),
        ]
        for part, limits, count in parts:
            if limits is not None:
                swings = (bench.mirror.relaxation(part) - np.mean(limits)) / (np.ptp(limits) / 2)
                assert swings.shape[1] == count
                assert 0.9 <= np.abs(swings).max() <= 1, "it must swing widely enough to erase any shape"
                assert min(swings.max(), -swings.min()) > 0.5
                assert np.abs(swings[-len(swings) // 10 :]).max() < 0.25
                assert np.abs(swings[-1]).max() < 1e-3


class TestCamera(DeviceContract):
    kind = "camera"

    def test_its_description_is_possible(self, bench: Bench) -> None:
        info = bench.camera.info
        assert min(info.shape) > 0
        assert 8 <= info.bits <= 16
        assert 0 < info.exposure_limits[0] <= info.exposure_limits[1]
        assert info.bayer in (None, "RGGB", "GRBG", "GBRG", "BGGR")

    def test_it_gives_exactly_the_region_asked_for(self, bench: Bench) -> None:
        info = bench.camera.info
        rows, columns = info.shape
        for roi in (Roi(3, 5, 37, 51), Roi(rows - 7, columns - 9, 7, 9), Roi(rows // 2, 1, 1, 1), info.sensor):
            frame = bench.camera.grab(roi, _exposure(bench, 1e-3))
            assert (frame.roi, frame.pixels.shape, frame.pixels.dtype.name) == (roi, roi.shape, "uint16")
            assert frame.pixels.max() <= info.full_scale

    def test_a_frame_is_not_overwritten_by_later_ones(self, bench: Bench) -> None:
        roi, exposure = _middle(bench, 64), _exposure(bench, 1e-3)
        first = bench.camera.grab(roi, exposure).pixels
        kept = first.copy()
        for _ in range(10):
            assert not np.shares_memory(first, bench.camera.grab(roi, exposure).pixels)
        assert np.array_equal(first, kept)

    def test_it_states_an_exposure_near_the_one_asked_for_and_can_repeat_it(self, bench: Bench) -> None:
        for asked in (_exposure(bench, 0), _exposure(bench, 12.345e-3)):
            got = bench.camera.grab(_middle(bench, 64), asked).exposure
            assert got == pytest.approx(asked, rel=0.05, abs=100e-6)
            assert bench.grab(got, _middle(bench, 64)).exposure == got

    def test_a_frame_takes_at_least_its_exposure_even_after_a_pause(self, bench: Bench) -> None:
        """One that comes sooner was waiting in a queue."""
        roi, exposure = _middle(bench, 64), _exposure(bench, 0.05)
        bench.camera.grab(roi, exposure)
        bench.clock.sleep(3 * exposure)
        began = bench.clock.now()
        frame = bench.camera.grab(roi, exposure)
        assert bench.clock.now() - began >= 0.9 * frame.exposure


class TestSource(DeviceContract):
    kind = "source"

    def test_its_picture_is_none_or_fits_the_screen(self, bench: Bench) -> None:
        picture = bench.source.picture(bench.screen.shape)
        assert picture is None or (picture.shape, picture.dtype.name) == ((*bench.screen.shape, 3), "uint8")

    def test_asking_twice_is_not_a_toggle(self, bench: Bench) -> None:
        states = []
        for on in (True, True, False, False):
            bench.source.set_on(on)
            states.append(_steady(bench, "source"))
        assert (states[0], states[2]) == (states[1], states[3])


class TestFlipper(DeviceContract):
    kind = "flipper"

    def test_asking_twice_is_not_a_toggle(self, bench: Bench) -> None:
        states = []
        for view in ("source", "source", "scene", "scene"):
            bench.flipper.select("source" if view == "source" else "scene")
            states.append(_steady(bench, "flipper"))
        assert (states[0], states[2]) == (states[1], states[3])


class TestScreen(DeviceContract):
    kind = "screen"

    def test_it_takes_a_picture_of_its_shape_and_leaves_the_array_alone(self, bench: Bench) -> None:
        lit = bench.screen.wired
        picture = np.full((*bench.screen.shape, 3), 40 * lit, np.uint8)
        bench.show(picture)
        assert min(bench.screen.shape) > 0
        assert (picture == 40 * lit).all()


class TestStage(DeviceContract):
    kind = "stage"

    def test_it_has_arrived_when_a_move_returns(self, bench: Bench) -> None:
        (low, high), start = bench.stage.limits, bench.stage.position
        assert low < high
        there = start + (0.2e-3 if start < (low + high) / 2 else -0.2e-3)
        for target in (there, float(np.clip(start, low, high))):
            bench.move_stage(target)
            assert bench.stage.position == pytest.approx(target, abs=2e-6)


def _steady(bench: Bench, kind: str) -> dict[str, object]:
    """A device's status without its measurements."""
    return {key: value for key, value in bench.devices[kind].status().items() if not isinstance(value, float)}


class TestLightPath:
    """The devices together, as the camera sees them. The spot must be on the sensor, and near focus."""

    @pytest.fixture(autouse=True)
    def _one_path(self, bench: Bench) -> None:
        if len({device.simulated for device in bench.devices.values() if device.wired}) > 1:
            pytest.skip("some devices are real and some simulated, so no light passes between them")

    @pytest.fixture
    def spot(self, bench: Bench) -> tuple[Roi, float, float]:
        """The region around the lit spot, its black level, and an exposure that suits it."""
        sensor = bench.camera.info.sensor
        rough = rough_sensor(bench, _middle(bench, 256))
        bench.relax()
        bench.light(source=True)
        frame = expose(bench, sensor, rough)
        row, column = np.unravel_index(frame.pixels.argmax(), sensor.shape)
        return Roi.around((int(row), int(column)), (96, 96)).overlap(sensor), rough.black, frame.exposure

    def test_the_source_goes_dark_and_light_by_the_next_frame(
        self, bench: Bench, spot: tuple[Roi, float, float]
    ) -> None:
        roi, black, exposure = spot
        for on in (False, False, True, True, False):
            bench.light(source=on)
            level = (bench.grab(exposure, roi).pixels.max() - black) / (bench.camera.info.full_scale - black)
            assert level > 0.4 if on else level < 0.2

    def test_the_signal_is_linear_in_the_exposure(self, bench: Bench, spot: tuple[Roi, float, float]) -> None:
        roi, black, exposure = spot
        frames = [bench.grab(_exposure(bench, exposure * share), roi) for share in (1, 0.4)]
        bright = frames[0].pixels > (frames[0].pixels.max() + black) / 4
        long, short = ((frame.pixels[bright] - black).sum() / frame.exposure for frame in frames)
        assert short == pytest.approx(long, rel=0.1)

    def test_a_frame_shows_the_mirror_as_last_set(self, bench: Bench, spot: tuple[Roi, float, float]) -> None:
        roi, _, exposure = spot
        bench.set_voltages(_bent(bench, -0.1))
        before = bench.grab(exposure, roi).pixels.astype(float)
        for share in (0.1, 0, -0.1, 0.1):
            bench.set_voltages(_bent(bench, share))
            first, later = (bench.grab(exposure, roi).pixels.astype(float) for _ in range(2))
            assert np.linalg.norm(first - later) < np.linalg.norm(first - before)  # both hold the same noise
            before = later

    def test_a_frame_shows_the_screen_as_last_set(self, bench: Bench) -> None:
        if not bench.screen.wired:
            pytest.skip("this bench has no screen")
        roi, green = _middle(bench, 64), np.zeros((*bench.screen.shape, 3), np.uint8)
        green[..., 1] = 255
        rough = rough_sensor(bench, roi)
        black = rough.black
        bench.show(green)
        lit = expose(bench, roi, rough)
        for on in (False, True, False):
            bench.show(green if on else None)
            share = (bench.grab(lit.exposure, roi).pixels.mean() - black) / (lit.pixels.mean() - black)
            assert share == pytest.approx(float(on), abs=0.1), "is screen.latency long enough?"
