"""The DMP40's driver, over a C library with the vendor's ABI."""

import ctypes
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import optibench as ob
import standins
from benches import connected, write_drivers
from optibench.core.errors import CalibrationError, DeviceError, InputError
from optibench.core.storage.calibration import Calibration
from optibench.drivers.dmp40 import VENDOR_MODES
from optibench.drivers.dmp40 import library as binding
from standins.dmp40 import SERIAL


@pytest.fixture
def bench_file(tmp_path, library):
    return write_drivers(tmp_path, mirror=library.table() | {"settle": "0ms"})


@pytest.fixture
def connect(tmp_path, library):
    return lambda **keys: connected("mirror", library.table() | keys, tmp_path)


def test_each_binding_has_the_types_of_the_c_function(library):
    scalars = {
        "Session": ctypes.c_uint32, "uint32_t": ctypes.c_uint32, "Status": ctypes.c_int32, "int32_t": ctypes.c_int32,
        "Boolean": ctypes.c_uint16, "int16_t": ctypes.c_int16, "double": ctypes.c_double,
    }  # fmt: skip
    source = "".join(file.read_text() for file in Path(standins.__file__).parent.glob("*.c"))
    declared = dict(re.findall(r"^Status (TLDFMX?_\w+)\((.*?)\)", source, re.DOTALL | re.MULTILINE))
    functions, _ = binding._load(library.folder)
    assert functions.keys() == declared.keys()
    for name, function in functions.items():
        assert function.restype is ctypes.c_int32
        for argtype, (kind, star) in zip(
            function.argtypes, re.findall(r"(\w+) (\*?)\w+(?:,|$)", declared[name]), strict=True
        ):
            if kind == "char":
                assert argtype is ctypes.c_char_p
            elif hasattr(argtype, "_dtype_"):
                assert (kind, star, argtype._dtype_) == ("double", "*", np.float64)
            else:
                assert argtype is (ctypes.POINTER(scalars[kind]) if star else scalars[kind]), name


def test_a_session_parks_segments_and_arms_at_100_volts_and_never_resets(bench, library):
    assert library.outputs()[-1].tolist() == [100] * 43
    bench.set_voltages(np.linspace(0, 200, 40))
    assert library.outputs()[-1] == pytest.approx([*np.linspace(0, 200, 40), 100, 100, 100])
    bench.relax()
    bench.mirror.set_arms(np.array([90, 100, 110]))  # past the bench, which must park them all the same
    assert library.arms.tolist() == [90, 100, 110]
    bench.close()
    calls = library.calls()
    assert library.outputs()[-1].tolist() == [100] * 43
    assert (calls[-1], calls.count("TLDFMX_close"), calls.count("TLDFMX_init")) == ("TLDFMX_close", 1, 1)
    assert "TLDFM_reset" not in calls
    assert ctypes.string_at(ctypes.c_char_p(b""), 1) == b"\0"  # which the vendor's example overwrites


def test_a_strided_pattern_of_integers_arrives_as_its_values(bench, library):
    bench.mirror.set_voltages(np.arange(80)[::2])
    assert library.segments.tolist() == list(range(0, 80, 2))


def test_connecting_moves_nothing_and_a_compensation_that_is_as_wanted_is_left(connect, library):
    with connect():
        assert not len(library.outputs())
    with connect(hysteresis_compensation=True) as mirror:
        assert mirror.identity() == {"hysteresis compensation": "on"}
        mirror.set_voltages(np.full(40, 100))
    assert len(library.outputs()) == 1


def test_the_compensation_is_set_once(bench, library):
    bench.relax()
    bench.approach(np.full(40, 120))
    assert (bench.identity()["hysteresis compensation"], bench.mirror.compensation_found) == ("off", True)
    calls = library.calls()
    assert calls.count("TLDFM_enable_hysteresis_compensation") == 1
    assert "TLDFM_enable_hysteresis_compensation" not in calls[calls.index("TLDFM_set_segment_voltages") :]


def test_a_compensation_that_stays_on_is_an_error(connect, library):
    library.set(compensation_stuck=1)
    with pytest.raises(DeviceError, match="compensation stays on"), connect() as mirror:
        mirror.set_voltages(np.full(40, 100))


def test_a_calibration_is_refused_under_the_other_compensation(bench_file, library, calibrated_once):
    made = Calibration.load(calibrated_once("mono").with_name("calibration.h5"))
    with ob.Bench.open(bench_file) as bench:
        made.identity.update(bench.identity())
        made.save(bench.settings.calibration_file)
        assert bench.calibration.passed
    write_drivers(bench_file.parent, mirror=library.table() | {"hysteresis_compensation": True})
    with (
        ob.Bench.open(bench_file) as bench,
        pytest.raises(CalibrationError, match="compensation was off and is now on"),
    ):
        bench.load(ob.Lens({}))


def test_choosing_by_serial(connect, library):
    library.set(units=2)
    with pytest.raises(DeviceError, match=r"more than one.*M00500001, M00500002.*mirror.serial"), connect():
        pass
    with pytest.raises(DeviceError, match="serial M9"), connect(serial="M9"):
        pass
    with connect(serial="m00500002") as mirror:
        assert mirror.serial == "M00500002"
    assert [call for call in library.calls() if "::" in call] == ["USB0::0x1313::0x8016::M00500002::0::RAW"]


@pytest.mark.parametrize("count_fails", [0, 1])
def test_no_mirror(connect, library, count_fails):
    library.set(units=0, count_fails=count_fails)
    with pytest.raises(DeviceError, match="no Thorlabs mirror is connected; check its USB cable"), connect():
        pass


def test_a_mirror_that_the_vendors_software_holds(connect, library):
    library.set(held=1)
    with pytest.raises(DeviceError, match=f"another program holds the mirror {SERIAL}"), connect():
        pass


def test_limits_come_from_the_device(bench_file, library):
    library.set(high=300.0, arms=0)
    with ob.Bench.open(bench_file) as bench:
        assert (bench.mirror.limits, bench.mirror.arm_limits) == ((0, 300), None)
        bench.approach(np.full(40, 290))
        with pytest.raises(DeviceError, match="no tilt arms"):
            bench.set_arms([1, 2, 3])
    assert library.segments.tolist() == [150] * 40


def test_a_mirror_of_more_segments_gets_no_array(connect, library):
    library.set(segments=52)
    with pytest.raises(DeviceError, match="52 segments"), connect():
        pass
    assert library.calls()[-2:] == ["TLDFM_get_device_configuration", "TLDFMX_close"]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -0.01, 200.01])
def test_no_bad_voltage_reaches_the_library_even_past_the_bench(bench, library, bad):
    before = library.calls()
    for write, count in ((bench.mirror.set_voltages, 40), (bench.mirror.set_arms, 3)):
        with pytest.raises(InputError, match="nothing was sent"):
            write(np.array([100.0] * (count - 1) + [bad]))
    assert library.calls() == before


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (0xBFFC090C, r"no external power \(TLDFM_set_segment_voltages gave 0xBFFC090C\); plug in its power"),
        (0xBFFC0905, "out of range"),
        (0xBFFC0910, "the mirror is too hot.*let it cool"),
        (0xBFFC0B07, "USB communication failed"),
        (0xBFFF00A6, "connection was lost.*USB cable"),
        (0xBFFC0002, "parameter 2"),
        (-1074001404, "iteration's amplitude.*0xBFFC0A04"),
        (0xBFFC0977, "TLDFM's text for BFFC0977"),
    ],
)
def test_errors_are_decoded(bench, library, status, message):
    library.inject(status, "TLDFM_set_segment_voltages", times=1)
    with pytest.raises(DeviceError, match=message):
        bench.set_voltages(np.full(40, 120))
    assert bench.volts is None


def test_the_extended_library_explains_its_own_codes(bench, library):
    library.inject(0xBFFC0AFE, "TLDFMX_relax", times=1)
    with pytest.raises(DeviceError, match="TLDFMX's text"):
        bench.relax()


@pytest.mark.parametrize("function", [name for name in binding.SIGNATURES if re.search("get_dev|init|hyst", name)])
def test_each_status_on_opening_is_checked_and_the_handle_is_not_leaked(connect, library, function):
    library.inject(0xBFFC090D, function, times=1)
    with pytest.raises(DeviceError, match=function), connect() as mirror:
        mirror.set_voltages(np.full(40, 100))
    calls = library.calls()
    assert calls.count("TLDFMX_close") == len([call for call in calls if "::" in call])


def test_a_warning_is_logged_once_and_kept(bench, library, caplog):
    library.inject(0x3FFC0903, times=5)
    for volts in range(101, 106):
        bench.set_voltages(np.full(40, volts))
    assert library.segments[0] == 105
    assert caplog.text.count("the mirror is getting hot") == 1
    assert bench.status()["mirror"]["warnings"] == ["the mirror is getting hot"]


def test_temperatures(bench):
    assert bench.mirror.temperatures() == {"amplifier_1": 41.5, "amplifier_2": 42.5, "mirror": 29.2, "electronics": 35}


def test_relaxing_writes_each_of_the_vendors_patterns(bench, library):
    bench.relax()
    outputs = library.outputs()[-160:]
    for swings in (outputs[:80, 40] - 100, outputs[80:, 0] - 100):
        assert swings == pytest.approx(np.linspace(100, 0, 80) * (-1) ** np.arange(80), abs=1e-5)


def test_a_relaxation_that_never_ends_sends_nothing(bench, library):
    library.set(relax_steps=10**6)
    before = len(library.outputs())
    with pytest.raises(DeviceError, match="did not end"):
        bench.relax()
    assert len(library.outputs()) == before


def test_the_vendors_patterns(bench, library):
    assert [VENDOR_MODES[name] for name in ("Z4", "Z5", "Z8", "Z9", "Z15")] == [
        (2, -2),
        (2, 0),
        (3, -1),
        (3, 1),
        (4, 4),
    ]
    before = len(library.outputs())
    assert bench.mirror.vendor_pattern({"Z5": -0.5}).tolist() == [75] * 40
    assert bench.mirror.vendor_pattern({"Z13": 1})[[0, 8, 24]] == pytest.approx([59.3, 161.3, 104.7])
    with pytest.raises(InputError, match="outside 0 to 200 V"):  # each is legal; the vendor would clip their sum
        bench.set_voltages(bench.mirror.vendor_pattern({"Z5": 1, "Z13": 1}))
    for sliders in ({"Z3": 0.1}, {"Z5": 1.1}, {"Z5": np.nan}):
        with pytest.raises(InputError, match="Z4 to Z15"):
            bench.mirror.vendor_pattern(sliders)
    assert len(library.outputs()) == before


def test_unplugging_and_reconnecting(bench, library):
    bench.set_voltages(np.full(40, 150))
    library.inject(0xBFFF00A6)
    with pytest.raises(DeviceError, match="connection was lost"):
        bench.reconnect("mirror")
    with pytest.raises(DeviceError, match="not connected"):
        bench.park()
    library.set(times=0, first_unit=1)
    with pytest.raises(DeviceError, match=f"serial {SERIAL}"):  # and the other mirror is not opened
        bench.reconnect("mirror")
    library.set(first_unit=0)
    bench.reconnect("mirror")
    assert library.segments.tolist() == [100] * 40


def test_libraries_that_are_missing_or_for_another_python(connect, library, tmp_path):
    with pytest.raises(DeviceError, match="install Thorlabs"), connect(library="."):
        pass
    shutil.copy(library.folder / "TLDFM_64.dll", tmp_path / "TLDFM_32.dll")
    with pytest.raises(DeviceError, match=r"TLDFM_32.dll is not for this 64-bit Python"), connect(library="."):
        pass
    for name in ("TLDFM_64.dll", "TLDFMX_64.dll"):
        (tmp_path / name).write_bytes(b"MZ")
    with pytest.raises(DeviceError, match=r"cannot be used.*64-bit version"), connect(library="."):
        pass
