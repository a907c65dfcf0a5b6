"""The SC10 shutter and the MFF101 flipper, over byte-level emulators."""

import pytest

from benches import connected
from optibench.core.errors import DeviceError
from standins.apt import Kdc101, Mff101
from standins.sc10 import Sc10


@pytest.fixture
def unit(plug):
    return plug(Sc10())


@pytest.fixture
def shutter(unit, tmp_path):
    with connected("source", unit.table(), tmp_path) as driver:
        yield driver


def test_the_toggle_is_sent_only_when_needed_and_the_blade_has_moved_on_return(unit, shutter):
    for on in (False, True, True, False):
        shutter.set_on(on)
        assert unit.is_open == on
    assert unit.commands.count("ens") == 2
    assert shutter.status() == {"model": unit.name, "closed": True, "interlock_tripped": False}


def test_a_shutter_that_was_opened_at_its_panel_is_closed(unit, shutter):
    shutter.set_on(False)
    unit.enabled = unit.is_open = True
    shutter.set_on(False)
    assert not unit.is_open


def test_a_toggle_whose_reply_is_lost_is_not_sent_again(unit, shutter):
    unit.unanswered = {"ens", "closed?"}
    shutter.set_on(True)
    assert (unit.is_open, unit.commands.count("ens")) == (True, 1)


def test_stray_bytes_on_either_side(unit, shutter):
    unit.pending = b"\x00AT"
    unit.say(b"ens?\r1\r> ")
    shutter.set_on(True)
    assert unit.is_open


def test_a_timed_mode_is_left(unit, shutter):
    unit.mode, unit.enabled = 4, True
    shutter.set_on(False)
    assert (unit.mode, unit.enabled) == (1, False)


@pytest.mark.parametrize(("fault", "message"), [("interlock", "interlock keeps"), ("jammed", "did not open")])
def test_a_shutter_that_stays_shut(unit, shutter, fault, message):
    setattr(unit, fault, True)
    with pytest.raises(DeviceError, match=message):
        shutter.set_on(True)


def test_an_unplugged_shutter(unit, shutter):
    unit.unplug()
    with pytest.raises(DeviceError, match="check its cable"):
        shutter.set_on(False)


@pytest.mark.parametrize(
    ("state", "message"), [({"silent": True}, "no SC10 answers"), ({"name": "MDT694B"}, "not an SC10")]
)
def test_a_port_that_is_no_shutter(unit, tmp_path, state, message):
    vars(unit).update(state)
    with pytest.raises(DeviceError, match=message), connected("source", unit.table(), tmp_path):
        pass
    assert set(unit.commands) == {"id?"}


def test_a_port_that_another_program_holds(unit, shutter, tmp_path):
    with (
        pytest.raises(DeviceError, match="close any program that holds it"),
        connected("source", unit.table(), tmp_path),
    ):
        pass


@pytest.mark.parametrize("source_position", [1, 2])
def test_the_flipper_has_arrived_on_return(plug, tmp_path, source_position):
    unit = plug(Mff101())
    with connected("flipper", unit.table() | {"source_position": source_position}, tmp_path) as flipper:
        assert (flipper.serial, unit.heard(0x046A)) == ("37000456", [])
        unit.position = 3 - source_position
        unit.interject.append(b"\x2a\x04\xff")
        for view in ("source", "source", "scene"):
            flipper.select(view)
            assert (unit.position == source_position) == (view == "source")
            assert flipper.status() == {"position": unit.position}
    assert unit.heard(0x046A) == [bytes([1, source_position]), bytes([1, 3 - source_position])]


def test_a_flipper_that_never_arrives_or_is_unplugged(plug, tmp_path):
    unit = plug(Mff101())
    unit.transit = 100
    with connected("flipper", unit.table(), tmp_path) as flipper:
        with pytest.raises(DeviceError, match="did not reach position 1"):
            flipper.select("source")
        unit.unplug()
        with pytest.raises(DeviceError, match="check its cable"):
            flipper.select("scene")


def test_a_port_that_is_no_flipper(plug, tmp_path):
    silent = plug(Mff101())
    silent.silent = True
    for unit, message in ((silent, "no MFF101 answers"), (plug(Kdc101()), "is the KDC101 27000123")):
        with (
            pytest.raises(DeviceError, match=message),
            connected("flipper", {"driver": "mff101", "port": unit.port}, tmp_path),
        ):
            pass
