"""The KDC101's driver and the unmodified APT library, over a byte-level emulator."""

import json
import os
import signal
import struct
import threading
import time
from types import SimpleNamespace

import pytest
import serial

from benches import connected
from optibench.core.errors import DeviceError, InputError
from standins import apt
from standins.apt import Kdc101, Mff101

HOME, MOVE, STOP, KEEP_ALIVE = 0x0443, 0x0453, 0x0465, 0x0492


@pytest.fixture
def connect(tmp_path, plug):
    return lambda cube, **keys: connected("stage", plug(cube).table() | keys, tmp_path)


def recording(data, name):
    return [json.loads(line) for line in (data / "kdc101" / f"kdc101_{name}.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("move_absolute", {"position": 0x86F7, "speed": 2 * apt.COUNTS_PER_MM}),
        ("home", {"position": -3402019, "current": 13, "bits": 0x90100101, "haste": 500}),
    ],
)
def test_the_emulator_answers_as_the_real_unit_did_byte_for_byte(data, plug, name, state):
    cube = plug(Kdc101(serial=0))
    cube.bits |= apt.ENABLED
    vars(cube).update(state)
    with serial.Serial(cube.port, timeout=5) as port:
        for event in recording(data, name):
            if event["dir"] == "tx":
                port.write(bytes.fromhex(event["hex"]))
            else:
                assert port.read(len(event["hex"]) // 2).hex() == event["hex"]
        time.sleep(0.05)
        assert not port.in_waiting


def test_the_driver_sends_what_the_real_host_did(data, connect):
    cube = Kdc101(mm=1)
    with connect(cube) as stage:
        stage.move_to(2e-3)
        stage.home()
    for name, messages in (("move_absolute", (0x0005, 0x0210, 0x0490, MOVE)), ("home", (HOME,))):
        sent = [bytes.fromhex(event["hex"]) for event in recording(data, name) if event["dir"] == "tx"]
        real = {int.from_bytes(whole[:2], "little"): whole[6:] or whole[2:4] for whole in sent}
        assert [cube.heard(message)[0] for message in messages] == [real[message] for message in messages]


def test_opening_enables_it_and_sets_its_speed_and_never_homes(connect):
    cube = Kdc101()
    with connect(cube) as stage:
        assert (stage.serial, stage.limits) == ("27000123", (0, 25e-3))
        time.sleep(1.3)  # the library would home after a second
        assert stage.status() == {"homed": True, "position_mm": pytest.approx(12.5)}
    assert not cube.heard(HOME) + cube.heard(MOVE)
    assert cube.bits & apt.ENABLED
    assert struct.unpack("<H3l", *cube.heard(0x0413)) == (1, 0, round(1.5 * 263.844), round(2 * 772981.37))
    assert len(cube.heard(KEEP_ALIVE)) >= 2
    assert cube.heard(STOP)


@pytest.mark.parametrize("announces_arrival", [True, False])
def test_a_move_blocks_until_it_has_arrived_two_counts_off(connect, announces_arrival):
    cube = Kdc101(haste=5)
    cube.announces_arrival, cube.delay = announces_arrival, 0.3
    with connect(cube) as stage:
        for mm in (15, 14.99, 14.99):
            stage.move_to(mm * 1e-3)
            assert (cube.moving, cube.position) == (False, round(mm * 34554.96) - 2)
            assert stage.position == pytest.approx(mm * 1e-3, abs=0.1e-6)
    assert len(cube.heard(MOVE)) == 2


def test_a_position_is_read_afresh(connect):
    cube = Kdc101()
    with connect(cube) as stage:
        for mm in range(1, 6):
            cube.position = round(mm * apt.COUNTS_PER_MM)  # as by the wheel on the cube
            assert stage.position == pytest.approx(mm * 1e-3, abs=1e-7)


def test_scale_and_direction_are_settings_that_a_calibration_depends_on(connect):
    cube = Kdc101(mm=0.1)
    with connect(cube, counts_per_mm=2000, towards_lens=True, travel=["1mm", "3mm"]) as stage:
        stage.move_to(-2.5e-3)
        assert (cube.position, stage.limits) == (4998, (-3e-3, -1e-3))
        assert stage.identity() == {"stage's counts per metre": -2e6}
        for outside in (2.5e-3, -3.1e-3, float("nan")):
            with pytest.raises(DeviceError, match="it travels -3 to -1 mm"):
                stage.move_to(outside)
    assert len(cube.heard(MOVE)) == 1


@pytest.mark.parametrize("travel", [None, ["5mm", "1mm"], ["0mm", "25m"], [0, 25]])
def test_the_travel_must_be_stated(connect, travel):
    with pytest.raises(InputError, match="travel"), connect(Kdc101(), travel=travel):
        pass


def test_it_does_not_move_before_it_is_homed(connect):
    cube = Kdc101(mm=-9, homed=False)
    with connect(cube) as stage:
        assert stage.status() == {"homed": False, "position_mm": None}
        for use in (lambda: stage.position, lambda: stage.move_to(1e-3)):
            with pytest.raises(DeviceError, match=r"not homed.*optibench stage --home"):
                use()
        assert not cube.heard(MOVE)
        stage.home()
        assert stage.position == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("announces_arrival", [True, False])
def test_the_flag_of_an_earlier_homing_does_not_end_a_new_one(connect, announces_arrival):
    cube = Kdc101(mm=10)
    cube.announces_arrival, cube.delay = announces_arrival, 0.5
    with connect(cube) as stage:
        stage.home()
        assert (cube.position, cube.moving) == (-2, False)


def test_a_limit_switch_ends_a_move_with_an_error(connect):
    cube = Kdc101(mm=11)
    cube.end_of_travel = round(12 * apt.COUNTS_PER_MM)
    with connect(cube) as stage, pytest.raises(DeviceError, match=r"12.0000 mm on a limit switch"):
        stage.move_to(20e-3)


def test_a_stage_that_is_always_moving_and_never_moves_is_stopped(connect):
    cube = Kdc101(haste=0)
    with connect(cube) as stage:
        with pytest.raises(DeviceError, match=r"did not reach 12.6000 mm"):
            stage.move_to(12.6e-3)
        assert not cube.moving


def test_ctrl_c_stops_a_move(connect):
    cube = Kdc101(haste=1)
    with connect(cube) as stage:
        threading.Timer(0.8, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            stage.move_to(24e-3)
        assert not cube.moving
        assert 12.5 < cube.mm < 20


def test_faults_that_the_controller_reports(connect):
    cube = Kdc101()
    with connect(cube) as stage:
        cube.interject.append(struct.pack("<HHBBHH64s", 0x0081, 68, 0x81, 0x50, MOVE, 43, b"Hardware Time Out"))
        with pytest.raises(DeviceError, match="error 43: Hardware Time Out;"):
            stage.move_to(13e-3)
        cube.bits |= apt.MOTION_ERROR
        with pytest.raises(DeviceError, match="motion error"):
            stage.move_to(14e-3)


@pytest.mark.parametrize("noise", [b"\xff\x00\x13", bytes.fromhex("910402008150abcd")])
def test_a_malformed_reply_does_not_end_the_readings(connect, noise):
    cube = Kdc101()
    with connect(cube) as stage:
        cube.interject.append(noise)
        stage.move_to(13e-3)
        assert stage.position == pytest.approx(13e-3, abs=1e-7)


@pytest.mark.parametrize("fault", ["silent", "unplugged"])
def test_a_dead_link_is_noticed(connect, fault):
    cube = Kdc101(haste=1)
    with connect(cube) as stage:
        threading.Timer(0.5, cube.unplug if fault == "unplugged" else lambda: setattr(cube, "silent", True)).start()
        for use in (lambda: stage.move_to(20e-3), lambda: stage.position):
            with pytest.raises(DeviceError, match=r"KDC101.*check its cable"):
                use()


def test_ports_that_are_not_a_working_kdc101(connect, plug):
    silent, bare = Kdc101(), Kdc101()
    silent.silent, bare.bits = True, bare.bits & ~apt.MOTOR
    for cube, keys, message in (
        (silent, {}, "no KDC101 answers"),
        (bare, {}, "has no motor"),
        (Kdc101(), {"port": "/dev/nothing"}, "cannot be opened"),
        (Kdc101(), {"port": plug(Mff101()).port}, "is the MFF002 37000456, not the KDC101"),
        (Kdc101(), {"serial": 27999999}, "not the KDC101 27999999"),
    ):
        with pytest.raises(DeviceError, match=message), connect(cube, **keys):
            pass


def test_it_is_found_by_its_serial_as_windows_reports_it(connect, plug, monkeypatch):
    cubes = Kdc101(serial=27000001), plug(Kdc101(serial=27000002)), plug(Mff101())
    ports = [SimpleNamespace(vid=0x0403, pid=0xFAF0, serial_number=f"{c.serial}A", device=c.port) for c in cubes]
    monkeypatch.setattr("optibench.drivers.ports.comports", lambda: ports)
    with connect(cubes[0], port=None, serial=27000002) as stage:
        assert stage.serial == "27000002"
    with pytest.raises(DeviceError, match=r"more than one KDC101 \(27000001, 27000002\)"), connect(cubes[0], port=None):
        pass
    ports.clear()
    with pytest.raises(DeviceError, match="Load VCP"), connect(cubes[0], port=None):
        pass


def test_closing_leaves_no_thread_and_frees_the_port(connect):
    cube = Kdc101()
    before = set(threading.enumerate())
    with connect(cube) as stage:
        stage.close()
        assert set(threading.enumerate()) <= before
        stage.connect()
        assert stage.position == pytest.approx(12.5e-3)
