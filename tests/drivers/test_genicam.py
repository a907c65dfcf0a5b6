"""The GenICam driver, through real harvesters, over our own GenTL producer. No test loads any other but viky."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from benches import connected
from optibench.core.errors import DeviceError
from optibench.core.types import Roi
from optibench.drivers.genicam.search import SEARCH_PATH, installed_producers
from standins.camera import Camera, ramp
from standins.features import Feature, choice
from standins.gentl import Producer

REGION = Roi(11, 23, 37, 51)


@pytest.fixture
def connect(tmp_path, plug):
    """Opens the driver on some stand-in cameras. `connect.producer` is theirs."""

    def opened(*cameras, reports=None, **keys):
        opened.producer = producer = plug(Producer(tmp_path / "standin.cti", *cameras))
        producer.reports = producer.reports if reports is None else reports
        return connected("camera", producer.table() | {"timeout": "0.3s"} | keys, tmp_path)

    return opened


def timed(camera):
    """Makes the camera note the start and the exposure of each frame that is fetched, and show its number."""
    shots = []

    def scene(start, roi, exposure):
        shots.append((start, exposure))
        return np.full(roi.shape, len(shots) - 1, np.uint16)

    camera.scene = scene
    return lambda frame: shots[frame.pixels[0, 0]]


def test_a_live_view_s_gain_holds_for_its_frames_alone(connect):
    standin = Camera()
    standin.scene = lambda start, roi, exposure: np.full(roi.shape, round(standin.values["Gain"]), np.uint16)
    with connect(standin, gain=3) as camera:
        identity, seen = camera.identity(), []
        for gain in (12, 12, camera.gain):
            camera.amplify(gain)
            seen.append(camera.grab(REGION, 1e-3).pixels[0, 0])
            assert (camera.gain, camera.identity()) == (pytest.approx(3), identity)
        assert (seen, camera.gain_limits) == ([12, 12, 3], (0, 24))


# Finding a camera


def test_choosing_by_serial(connect):
    cameras = Camera("11"), Camera("22")
    with connect(*cameras, serial=22) as camera:
        assert camera.serial == "22"
        assert [standin.values["GainAuto"] for standin in cameras] == ["Continuous", "Off"]
    assert not connect.producer.open


@pytest.mark.parametrize(
    ("serials", "keys", "message"),
    [
        ([], {}, r"no GenICam camera is connected.*standin.cti lists 0"),
        (["1", "2"], {}, r"more than one GenICam camera \(1, 2\)"),
        (["1"], {"serial": "3"}, "has the serial 3"),
        (["1"], {"producer": "moved.cti"}, r"moved.cti is not a file"),
        (["1"], {"producer": "bench.toml"}, r"bench.toml cannot be loaded"),
        (["1"], {"producer": None}, "no GenTL producer is on GENICAM_GENTL64_PATH"),
    ],
)
def test_no_camera(connect, serials, keys, message):
    with pytest.raises(DeviceError, match=message), connect(*map(Camera, serials), **keys):
        pass
    assert not connect.producer.open


def test_a_camera_that_the_makers_viewer_holds(connect):
    standin = Camera()
    standin.held = True
    with pytest.raises(DeviceError, match="another program holds the camera C1; close its maker's viewer"):
        connect(standin).__enter__()


def test_the_search_path_is_only_listed(tmp_path, monkeypatch):
    for name in ("a/one.cti", "a/TWO.CTI", "a/notes.txt", "b/three.cti"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv(SEARCH_PATH, os.pathsep.join(["", *(str(tmp_path / name) for name in "abac")]))
    assert [file.name for file in installed_producers()] == ["TWO.CTI", "one.cti", "three.cti"]


def test_a_camera_that_two_producers_list_is_one_camera(tmp_path, plug, monkeypatch):
    (tmp_path / "broken.cti").write_text("no library")
    files = [tmp_path / "broken.cti", *(plug(Producer(tmp_path / f"{n}.cti", Camera())).file for n in "ab")]
    monkeypatch.setattr("optibench.drivers.genicam.camera.installed_producers", lambda: files)
    with connected("camera", {"driver": "genicam"}, tmp_path) as camera:
        assert camera.status()["producer"] == "a.cti"


def test_a_second_camera_of_one_producer_leaves_the_first_open(connect, tmp_path):
    with connect(Camera("1"), Camera("2"), serial="1") as first:
        with connected("camera", connect.producer.table() | {"serial": "2"}, tmp_path) as second:
            second.grab(REGION, 1e-3)
        first.grab(REGION, 1e-3)
        assert first.counts["reconnects"] == 0


def test_a_missing_extra_is_named(connect, monkeypatch):
    monkeypatch.setattr("optibench.drivers.extras.find_spec", lambda module: None)
    with pytest.raises(DeviceError, match=r'pip install ".\[camera\]"'), connect(Camera()):
        pass


# Setting it up


def test_linear_raw_mode_is_forced(connect):
    standin = Camera()
    with connect(standin) as camera:
        assert (camera.info.shape, camera.info.bits, camera.info.bayer) == ((256, 320), 12, None)
    expected = {"ExposureAuto": "Off", "GainAuto": "Off", "Gamma": 1, "ReverseX": False, "BinningHorizontal": 1}
    expected |= {"NoiseReduction": 0, "AcquisitionMode": "Continuous", "Gain": 0, "BlackLevel": 32}
    assert standin.values.items() >= expected.items()


@pytest.mark.parametrize("name", ["Gamma", "GainAuto", "ReverseX", "PixelFormat"])
def test_a_setting_that_does_not_take_is_noticed(connect, name):
    standin = Camera()
    standin.ignored = {name}
    with pytest.raises(DeviceError, match=f"stays {standin.values[name]}"), connect(standin):
        pass
    assert not connect.producer.open


def test_a_camera_left_running_by_a_killed_program(connect):
    standin = Camera()
    standin.values["TLParamsLocked"] = 1
    standin.write("AcquisitionStart", 1)
    with connect(standin) as camera:
        assert camera.grab(REGION, 1e-3).roi == REGION


@pytest.mark.parametrize(("names", "gain", "snapped"), [("modern", 3.14, 3.1), ("abs", 3.14, 3.1), ("raw", 201.2, 202)])
def test_modern_and_legacy_names_snap_to_their_steps(connect, names, gain, snapped):
    standin, suffix = Camera(names=names), names.title().replace("Modern", "")
    with connect(standin, gain=gain, black_level=20.4) as camera:
        assert camera.info.exposure_limits[0] == pytest.approx(24e-6)
        frame = camera.grab(Roi(*np.array(REGION)), np.float32(1.003e-3))
        assert frame.exposure == pytest.approx(1e-3) == standin.exposure
        status = camera.status()
    assert (status[f"Gain{suffix}"], status[f"BlackLevel{suffix}"]) == pytest.approx((snapped, 20))


def test_a_raw_exposure_of_unknown_unit_is_not_guessed(connect, tmp_path):
    standin = Camera(names="raw")
    del standin.features["ExposureTimeBaseAbs"]
    with pytest.raises(DeviceError, match="exposure_unit"), connect(standin):
        pass
    with connected("camera", connect.producer.table() | {"exposure_unit": "8us"}, tmp_path) as camera:
        assert camera.grab(REGION, 4e-3).exposure == pytest.approx(standin.exposure) == 4e-3


def test_an_exposure_that_is_ignored_is_an_error_each_time(connect):
    standin = Camera()
    with connect(standin) as camera:
        standin.ignored = {"ExposureTime"}
        for _ in range(2):
            with pytest.raises(DeviceError, match=r"0.02 s, and holds 0.001 s"):
                camera.grab(REGION, 0.02)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gain": 25}, "Gain runs from 0 to 24"),
        ({"black_level": -1}, "BlackLevel runs from 0 to 640"),
        ({"pixel_format": "RGB8"}, "one of Mono8, Mono12p"),
        ({"bits": 14}, "Mono12 cannot hold 14 bits"),
        ({"fixed_exposure": "1ms"}, "remove camera.fixed_exposure"),
        ({"nodes": {"Nothing": 1}}, "no feature Nothing; correct camera.nodes"),
        ({"nodes": {"Gamma": 2.0}}, "Gamma is 1.0, not 2.0"),
        ({"nodes": {"GevSCPSPacketSize": 15}}, "is 220, not 15"),
        ({"nodes": {"GainAuto": "Sometimes"}}, "GainAuto cannot be 'Sometimes'"),
        ({"nodes": {"GevSCPSPacketSize": "big"}}, "cannot be 'big'"),
    ],
)
def test_settings_that_the_camera_cannot_take(connect, keys, message):
    with pytest.raises(DeviceError, match=message), connect(Camera(), **keys):
        pass


def test_further_nodes(connect):
    standin = Camera()
    with connect(standin, nodes={"GevSCPSPacketSize": 1500, "AcquisitionStop": True}):
        assert standin.values["GevSCPSPacketSize"] == 1500


def test_other_makers_ways(connect):
    standin = Camera()
    standin.features |= {
        "BinningHorizontal": choice("BinningHorizontal2", "BinningHorizontal1", "BinningHorizontal11"),
        "BalanceRatioSelector": choice("Red", "Blue"),
        "BalanceRatio": Feature(1024, 1, 4095),
        "Denoise": Feature(3, 0, 16),
        "Sharpness": Feature(1024, writable=False),
        "SharpnessEnabled": Feature(True),
    }
    standin.values = {name: feature.value for name, feature in standin.features.items()}
    with connect(standin):
        found = [standin.values[name] for name in ("BinningHorizontal", "BalanceRatio", "Denoise", "SharpnessEnabled")]
    assert found == ["BinningHorizontal1", 1024, 0, False]


@pytest.mark.parametrize(("arming", "trigger"), [(0.002, "software"), (0.1, "software"), (1000, "none")])
def test_a_camera_that_is_slow_to_arm(connect, arming, trigger):
    standin = Camera()
    standin.arming = arming
    with connect(standin) as camera:
        for roi in (REGION, camera.info.sensor):
            camera.grab(roi, 1e-3)
        assert camera.status()["trigger"] == trigger


def test_12_bits_in_16(connect):
    standin = Camera(formats=["Mono16"])
    standin.features["PixelDynamicRangeMax"] = Feature(4095, writable=False)
    standin.values["PixelDynamicRangeMax"] = 4095
    with connect(standin) as camera:
        assert camera.info.full_scale == 4095
        with pytest.raises(DeviceError, match="past its 12 bits"):
            camera.grab(REGION, 1e-3)


# Pixels


@pytest.mark.parametrize("padding", [0, 8])
@pytest.mark.parametrize("name", ["Mono8", "Mono10p", "Mono10Packed", "Mono14p", "Mono16", "BayerGR12p", "BayerBG10"])
def test_frames_are_exact(connect, name, padding):
    standin = Camera(formats=["Mono8", name], shape=(48, 66))
    standin.features["Width"].step, standin.features["Width"].low, standin.padding = 2, 2, padding
    standin.values.update(Width=2, Height=2, OffsetX=0, OffsetY=0)
    with connect(standin, pixel_format=name.lower()) as camera:
        assert camera.info.bayer == {"BayerGR": "GRBG", "BayerBG": "BGGR"}.get(name[:7])
        frames = [camera.grab(roi, 1e-3) for roi in (camera.info.sensor, Roi(3, 5, 7, 9), camera.info.sensor)]
        for frame in frames:
            assert np.array_equal(frame.pixels, ramp(0, frame.roi, 0) & camera.info.full_scale)


def test_any_region_is_read_through_a_small_window_on_even_offsets(connect):
    standin, rng = Camera(), np.random.default_rng(0)
    with connect(standin, pixel_format="Mono16") as camera:
        for _ in range(60):
            height, width = rng.integers(1, 60, 2).tolist()
            top, left = (int(rng.choice([0, room, rng.integers(room)])) for room in (256 - height, 320 - width))
            roi = Roi(top, left, height, width)
            assert np.array_equal(camera.grab(roi, 1e-4).pixels, ramp(0, roi, 0))
            assert standin.roi.top % 2 == standin.roi.left % 2 == 0
            assert np.prod(standin.roi.shape) <= max(4 * height * width, (height + 3) * (width + 31))


def test_the_stream_is_not_restarted_for_the_same_region(connect):
    standin = Camera()
    with connect(standin) as camera:
        for roi in [Roi(1, 1, 1, 1)] * 5 + [REGION] * 5:
            camera.grab(roi, 1e-3)
    assert standin.starts == 2


def test_a_producer_that_reports_nothing_optional(connect):
    with connect(Camera(), reports=set()) as camera:
        assert np.array_equal(camera.grab(REGION, 1e-3).pixels, ramp(0, REGION, 0) & 4095)


def test_a_producer_whose_count_of_waiting_frames_is_always_zero(connect):
    with connect(Camera()) as camera:
        connect.producer.awaiting_is_zero = True
        camera.grab(REGION, 1e-3)
        assert (camera.counts["frames"], camera.counts["lost"]) == (1, 0)


def test_a_buffer_is_decoded_by_its_own_format_or_refused(connect):
    standin = Camera()
    with connect(standin, pixel_format="Mono12p") as camera:
        standin.sends_format = "Mono12Packed"
        assert np.array_equal(camera.grab(REGION, 1e-3).pixels, ramp(0, REGION, 0) & 4095)
        for standin.sends_format in ("Mono8", "BayerRG12p"):
            with pytest.raises(DeviceError, match=f"pixels of {standin.sends_format} in place of"):
                camera.grab(REGION, 1e-3)


# Fresh frames


@pytest.mark.parametrize("trigger", ["software", "absent", "unwanted", "ignored"])
@pytest.mark.parametrize("keeps_a_frame", [False, True])
def test_a_frame_begins_after_it_is_asked_for(connect, trigger, keeps_a_frame):
    standin, rng = Camera(trigger=trigger != "absent"), np.random.default_rng(0)
    standin.keeps_a_frame, standin.ignores_trigger, shot_of = keeps_a_frame, trigger == "ignored", timed(standin)
    with connect(standin, trigger=trigger != "unwanted") as camera:
        for _ in range(40):
            time.sleep(rng.choice([0, 0.001, 0.02]))
            asked = time.perf_counter()
            assert shot_of(camera.grab(REGION, 2e-3))[0] >= asked
        assert camera.status()["trigger"] == ("software" if trigger == "software" else "none")


@pytest.mark.parametrize("trigger", [True, False])
def test_a_frame_is_not_labelled_with_an_exposure_that_it_predates(connect, trigger):
    standin = Camera(trigger=trigger)
    standin.exposure_lags, shot_of = True, timed(standin)
    with connect(standin) as camera:
        for exposure in (8e-3, 0.4, 2e-3, 2e-3, 16e-3):  # 0.4 s is past the timeout
            frame = camera.grab(REGION, exposure)
            assert shot_of(frame)[1] == frame.exposure == pytest.approx(exposure)
        assert camera.counts["reconnects"] == 0


@pytest.mark.parametrize("keeps_a_frame", [False, True])
def test_a_frame_that_comes_after_its_deadline_is_never_returned(connect, keeps_a_frame):
    standin = Camera()
    standin.keeps_a_frame, shot_of = keeps_a_frame, timed(standin)
    with connect(standin) as camera:
        camera.grab(REGION, 2e-3)
        standin.late = 0.35
        for _ in range(4):
            asked = time.perf_counter()
            assert shot_of(camera.grab(REGION, 2e-3))[0] >= asked
            time.sleep(0.03)


def test_the_frame_of_an_interrupted_grab_is_never_returned(connect, monkeypatch):
    standin = Camera()
    standin.keeps_a_frame, shot_of = True, timed(standin)
    with connect(standin) as camera:
        camera.grab(REGION, 0.05)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(time, "sleep", lambda seconds: signal.raise_signal(signal.SIGINT))
            camera.grab(REGION, 0.05)
        time.sleep(0.04)
        for _ in range(3):
            asked = time.perf_counter()
            assert shot_of(camera.grab(REGION, 0.05))[0] >= asked


# Faults


@pytest.mark.parametrize("trigger", [True, False])
@pytest.mark.parametrize(("fault", "counted"), [("lose", "lost"), ("spoil", "incomplete")])
def test_missed_frames_are_counted_and_taken_again(connect, trigger, fault, counted):
    standin = Camera(trigger=trigger)
    with connect(standin) as camera:
        camera.grab(REGION, 0.01)
        standin.spare = 0 if trigger else 1  # a gap in the frames' numbers needs a frame before it
        setattr(standin, fault, 1)
        assert np.array_equal(camera.grab(REGION, 0.01).pixels, ramp(0, REGION, 0) & 4095)
        counts = {name: camera.status()[name] for name in ("frames", "lost", "incomplete", "reconnects")}
    assert counts == {"frames": 2, "lost": 0, "incomplete": 0, "reconnects": 0} | {counted: 1}


@pytest.mark.parametrize("trigger", [True, False])
def test_frames_that_are_all_incomplete_end_with_a_hint(connect, trigger):
    standin = Camera(trigger=trigger)
    with connect(standin) as camera:
        standin.spoil = 10**9
        with pytest.raises(DeviceError, match=r"incomplete.*GevSCPSPacketSize"):
            camera.grab(REGION, 1e-3)


@pytest.mark.parametrize("reports", [None, set()])
def test_a_silent_camera_meets_our_own_deadline(connect, reports):
    standin = Camera()
    with connect(standin, reports=reports) as camera:
        standin.silent = True
        with pytest.raises(DeviceError, match=r"no frame within 0.301 s"):
            camera.grab(REGION, 1e-3)
        assert camera.counts["lost"] == 3


def test_unplugging_and_reconnecting_to_the_same_unit(connect):
    standin, other = Camera(), Camera("other")
    other.unplugged, standin.values["BlackLevel"] = True, 200.0
    with connect(standin, other, gain=2) as camera:
        camera.grab(REGION, 1e-3)
        standin.unplugged, other.unplugged = True, False
        for _ in range(2):
            with pytest.raises(DeviceError, match="has the serial C1"):
                camera.grab(REGION, 1e-3)
        standin.__init__()  # as after a power cut
        assert np.array_equal(camera.grab(REGION, 2e-3).pixels, ramp(0, REGION, 0) & 4095)
        assert (camera.counts["reconnects"], standin.values["Gain"], standin.values["Gamma"]) == (1, 2, 1)
        assert standin.values["BlackLevel"] == 200


def test_closing_an_unplugged_camera_frees_its_producer(connect):
    standin = Camera()
    with connect(standin) as camera:
        camera.grab(REGION, 1e-3)
        standin.unplugged = True
        with pytest.raises(DeviceError, match="failed while being read"):
            camera.status()
    assert not connect.producer.open


def test_the_handler_of_ctrl_c_is_left_alone(connect):
    before = signal.getsignal(signal.SIGINT)
    with connect(Camera()):
        assert signal.getsignal(signal.SIGINT) is before


def test_importing_leaves_the_warnings_filter_alone():
    script = "import warnings, numpy; f = warnings.filters[:]; import optibench.drivers.genicam.sdk"
    subprocess.run([sys.executable, "-c", f"{script}; assert warnings.filters == f"], check=True)
