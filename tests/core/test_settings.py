import pytest

import optibench as ob
from benches import write_bench
from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.settings import BenchSettings


@pytest.mark.parametrize("text", ["3.45um", "3.45 µm", "3.45 μm", "3,45um", "3450nm", "3.45E-3 MM", "3.45d-6m"])
def test_lengths(text):
    assert units.length(text) == 3.45e-6


@pytest.mark.parametrize("text", ["3.45", 3.45, "3 ms", "1,064nm", "nan um", "1e999m", "", "2*3nm"])
def test_doubtful_lengths_are_refused(text):
    with pytest.raises(InputError):
        units.length(text)


def test_lists_of_lengths():
    assert units.lengths("460nm,550 nm, 0,64um") == [460e-9, 550e-9, 640e-9]


def test_derived_geometry(tmp_path):
    settings = BenchSettings.load(write_bench(tmp_path))
    assert (settings.f_number, settings.screen_scale) == pytest.approx((10, 3))
    assert settings.calibration_file == tmp_path / "calibration.h5"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_windows_saves_them(tmp_path, encoding):
    file = write_bench(tmp_path, edits=[("3.45um", "3.45 µm")])
    clean = BenchSettings.load(file)
    file.write_bytes(file.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    assert BenchSettings.load(file) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pupil_diameter", "pupil_diametre", "did you mean 'pupil_diameter'"),
        ("pixel =", "pixle =", "did you mean 'pixel'"),
        ("colour =", "color =", "simulation: unknown key 'color'; did you mean 'colour'"),
        ("pixel =", "gain = 3\npixel =", "camera: unknown key 'gain'"),
        ("[stage]", "[stages]", "did you mean 'stage'"),
        ('"3.45um"', "3.45", "camera.pixel: 3.45 needs a number and a unit"),
        ('"3.45um"', "3.45um", "A quantity needs quotes"),
        ('"3.45um"', '"3.45mm"', "camera.pixel"),
        ('"10mm"', '"20mm"', "clear aperture"),
        ('"532nm"', '"532mm"', "check its unit"),
        ('"2.1m"', '"2.1mm"', "screen.distance"),
        ('settle = "5ms"', "", "mirror.settle: is missing"),
        ('driver = "sim"', 'driver = "dmp41"', "no driver is named 'dmp41'"),
        ('driver = "sim"', 'driver = "pathlib:Path"', "no subclass"),
        ('driver = "sim"', 'driver = "optibench.core.devices:Mirror"', "lacks limits, serial, set_voltages"),
        ('colour = "mono"', 'colour = "grey"', "simulation.colour"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        ob.Bench.open(write_bench(tmp_path, edits=[(old, new)]))
    assert "bench.toml" in str(caught.value)
