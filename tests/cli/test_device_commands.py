"""`doctor`, `load`, `mirror`, `stage` and `first-day`."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import optibench as ob
from benches import write_bench, write_drivers
from optibench.core.mirror.voltages import load_voltages, save_voltages
from optibench.drivers.sim import SimMirror
from optibench.workflows.first_day import first_day
from optibench.workflows.init import EXAMPLE_LENS
from standins.apt import MOTION_ERROR, Kdc101


def doctor(cli, file):
    status, out, err = cli("doctor", "--bench", file, "--json")
    found = json.loads(out)
    assert (status, err) == (int(not found["ok"]), "")
    assert all(finding["remedy"] for finding in found["faults"] + found["warnings"])
    return found


def causes(findings):
    return {finding["where"]: finding["cause"] for finding in findings}


def test_doctor_gives_the_optics_of_a_healthy_bench(cli, calibrated, monkeypatch):
    found = doctor(cli, calibrated)
    assert (found["faults"], found["warnings"], found["simulated"]) == ([], [], True)
    optics = found["optics"]
    assert (optics["f_number"], optics["pixels_per_lambda_f"]) == pytest.approx((10, 5.32 / 3.45))
    assert optics["field_of_view"]["mm"] == pytest.approx([2448 * 3.45e-3 * 20, 2048 * 3.45e-3 * 20])
    assert optics["field_of_view"]["degrees"][0] == pytest.approx(4.606, abs=1e-3)
    with ob.Bench.open(calibrated) as bench:  # the widest blur that the simulated mirror really makes
        bench.approach(np.full(40, 200))
        bench.light(source=True)
        lit = bench.grab(1.0).pixels - 38.0
        lit = lit > lit[lit > 15].mean() / 2
    assert optics["largest_blur_pixels"] == pytest.approx(2 * np.sqrt(lit.sum() / np.pi), rel=0.1)
    monkeypatch.chdir(calibrated.parent)
    out = cli("doctor")[1]
    assert all(text in out for text in ("f/10", "1.54 pixels per λF#", "4.61° × 3.85°", "No faults (simulated bench)"))


def test_doctor_lists_every_fault_at_once(cli, tmp_path, library, plug, monkeypatch):
    library.set(held=1)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    file = write_drivers(
        tmp_path,
        mirror=library.table(),
        camera={"driver": "genicam"},
        source={"driver": "sc10", "prot": "COM3"},
        flipper={"driver": "mff102"},
        screen={"driver": "window"},
        stage=plug(Kdc101(homed=False)).table(),
    )
    faults = causes(doctor(cli, file)["faults"])
    expected = {"mirror": "another program", "camera": "no GenTL producer", "source": "did you mean 'port'"}
    expected |= {"flipper": "mff101", "screen": "on no monitor", "stage": "not homed"}
    assert {kind: text in faults[kind] for kind, text in expected.items()} == dict.fromkeys(faults, True)
    out = cli("doctor", "--bench", file)[1]
    assert (out.count("FAULT"), out.count("remedy:"), out.splitlines()[-1]) == (6, 7, "6 faults.")


def test_doctor_lists_every_fault_of_the_settings(cli, tmp_path):
    edits = [('"3.45um"', "3.45"), ('"10mm"', '"20mm"'), ('"532nm"', '"532"'), ('"50ms"', '"50"'), ("settle", "setle")]
    assert len(doctor(cli, write_bench(tmp_path, edits=edits))["faults"]) == 5
    assert "no such file" in doctor(cli, tmp_path / "missing.toml")["faults"][0]["cause"]


def test_doctor_warns(cli, calibrated, library):
    library.inject(0x3FFC0901)
    file = write_drivers(calibrated.parent, mirror=library.table(), camera={"pixel": "6um"})
    found = doctor(cli, file)
    assert found["ok"]
    assert causes(found["warnings"]) == {
        "mirror": "the amplifier is getting hot",
        "bench": "this bench is part real (mirror) and part simulated (camera, source, flipper, screen, stage), "
        "and no light passes between the parts",
        "calibration": "the calibration belongs to another bench: its pixel was 3.45e-06 and is now 6e-06",
        "optics": "at 0.89 pixels per λF# the PSF is undersampled",
    }


def test_doctor_moves_nothing_and_sees_a_clipped_dark(cli, lab):
    lab.camera.scene = lambda start, roi, exposure: np.zeros(roi.shape, np.uint16)
    found = doctor(cli, lab.file)
    assert (found["ok"], found["simulated"], len(found["devices"])) == (True, False, 6)
    assert "100% of a dark frame's pixels are zero" in causes(found["warnings"])["camera"]
    assert not len(lab.mirror.outputs())
    assert not ({"ens"} & {*lab.shutter.commands})
    assert not (lab.flipper.heard(0x046A))
    assert not (lab.stage.heard(0x0453))


def test_doctor_sees_what_devices_report_and_outlives_a_broken_driver(cli, lab, monkeypatch):
    lab.shutter.interlock = True
    lab.stage.bits |= MOTION_ERROR
    monkeypatch.setattr("optibench.drivers.mff101.Mff101.connect", lambda self: 1 / 0)
    faults = causes(doctor(cli, lab.file)["faults"])
    expected = {"source": "interlock", "stage": "motion error", "flipper": "ZeroDivisionError"}
    assert {kind: expected[kind] in cause for kind, cause in faults.items()} == dict.fromkeys(expected, True)


def test_doctor_without_a_bench(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = cli("doctor")
    assert (status, "extras: camera yes" in out, "--bench FILE" in out) == (0, True, True)


@pytest.fixture
def lens(tmp_path):
    EXAMPLE_LENS.save(tmp_path / "lens.json")
    return tmp_path / "lens.json"


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_load_holds_its_lens_until_told_to_stop(cli, calibrated, lens, stop, status):
    command = [sys.executable, "-m", "optibench", "load", lens, "--bench", calibrated, "--json"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as holder:
        try:
            result = json.loads(holder.stdout.readline())
            assert (result["psf_correlation"] > 0.99, result["in_reach"], result["simulated"]) == (True, True, True)
            with pytest.raises(subprocess.TimeoutExpired):
                holder.wait(1.5)
            refused, _, err = cli("calibrate", "--bench", calibrated)
            assert (refused, err.count("\n")) == (1, 1)
            assert "in use by `optibench load" in err
            assert f"process {holder.pid}" in doctor(cli, calibrated)["faults"][0]["cause"]
        finally:
            holder.send_signal(stop)
        assert (holder.wait(30), holder.stdout.read()) == (status, "")


def test_load_does_not_pass_off_another_psf_as_the_lenss(cli, calibrated, lens, monkeypatch):
    write = SimMirror.set_voltages
    monkeypatch.setattr(SimMirror, "set_voltages", lambda self, volts: write(self, 100 + (volts - 100) / 2))
    status, out, err = cli("load", lens, "--bench", calibrated, "--hold", "0s")
    assert (status, out, "the measured PSF is not the lens's" in err) == (1, "", True)
    assert cli("load", lens, "--bench", calibrated, "--hold", "0s", "--no-verify")[0] == 0


def test_a_lenss_voltages_go_out_to_a_file_and_onto_the_mirror(cli, calibrated, lens, library, tmp_path):
    fitted = json.loads(
        cli("lens", "fit", lens, "--bench", calibrated, "--save-voltages", tmp_path / "a.txt", "--json")[1]
    )
    cli("load", lens, "--bench", calibrated, "--hold", "0s", "--save-voltages", tmp_path / "b.txt")
    assert load_voltages(tmp_path / "b.txt") == pytest.approx(fitted["volts"], abs=0.01)
    file = write_drivers(tmp_path, mirror=library.table())
    assert cli("mirror", "voltages", tmp_path / "a.txt", "--bench", file, "--hold", "10ms")[0] == 0
    assert library.outputs()[-3, :40] == pytest.approx(fitted["volts"], abs=0.01)
    assert library.outputs()[-1].tolist() == [100] * 43


def test_holding_ends_when_the_mirror_overheats(cli, library, tmp_path):
    save_voltages(np.full(40, 180), tmp_path / "volts.txt")
    library.inject(0xBFFC0910, "TLDFM_get_temperatures")
    file = write_drivers(tmp_path, mirror=library.table())
    status, _, err = cli("mirror", "voltages", tmp_path / "volts.txt", "--bench", file)
    assert (status, "too hot" in err, library.segments[0]) == (1, True, 100)


def test_the_vendors_patterns(cli, library, tmp_path):
    options = ("--bench", write_drivers(tmp_path, mirror=library.table()), "--hold", "0s")
    assert cli("mirror", "vendor", "z5=-0,5", *options, "--save-voltages", tmp_path / "z5.txt")[0] == 0
    assert library.outputs()[-3, :40].tolist() == load_voltages(tmp_path / "z5.txt").tolist() == [75] * 40
    for sliders in (["Z5"], ["Z5=1", "Z5=0"], ["Z16=1"], ["Z5=1", "Z13=1"]):
        status, out, err = cli("mirror", "vendor", *sliders, *options)
        assert (status, out, err.count("optibench:")) == (1, "", 1)
    assert "dmp40" in cli("mirror", "vendor", "Z5=1", "--bench", write_bench(tmp_path))[2]


def test_the_stage_is_homed_only_when_asked(cli, plug, tmp_path):
    cube = plug(Kdc101(mm=3, homed=False))
    options = ("--bench", write_drivers(tmp_path, stage=cube.table()))
    assert "not homed" in cli("stage", *options, "--to", "12mm")[2]
    assert not cube.heard(0x0443)
    result = json.loads(cli("stage", *options, "--home", "--to", "12mm", "--json")[1])
    assert result["position_mm"] == pytest.approx(cube.mm) == pytest.approx(12, abs=1e-3)
    assert "travels 0 to 25 mm" in cli("stage", *options, "--home", "--to", "26mm")[2]
    assert len(cube.heard(0x0443)) == 1


def test_first_day_is_gentle_by_default_and_never_overwrites(cli, library, tmp_path):
    options = ("--bench", write_drivers(tmp_path, mirror=library.table()), "--out", tmp_path / "day.json")
    status, out, _ = cli("first-day", *options)
    found = json.loads((tmp_path / "day.json").read_text(encoding="utf-8"))["checklist"]
    assert (status, "all 12 are as expected" in out) == (0, True)
    assert (found["default_compensation"]["on"], found["coma_order"]["Z8"]) == (True, [3, -1])
    assert found["voltages_after_close"]["volts"] == pytest.approx([110] * 40)
    assert "not calibrated" in found["microns_per_mode"]["summary"]
    assert [name for name, item in found.items() if item["done"]] == [*list(found)[:4], "voltages_after_close"]
    assert "TLDFM_reset" not in library.calls()
    assert "already exists" in cli("first-day", *options)[2]


def test_first_day_provokes_faults_when_asked_and_parks_after_them(library, tmp_path):
    def operator(request):
        codes = {"no power supply": 0xBFFC090C, "no USB cable": 0xBFFF00A6}
        library.inject(codes.get(request.value, 0))

    file = write_drivers(tmp_path, mirror=library.table() | {"settle": "0ms"})
    found = first_day(file, tmp_path / "day.json", with_faults=True, operator=operator)["checklist"]
    assert found["voltages_after_reset"]["volts"] == [0] * 40
    codes = [found[name]["code"] for name in ("code_for_bad_voltage", "code_without_power", "code_without_cable")]
    assert codes == ["0xBFFC0905", "0xBFFC090C", "0xBFFF00A6"]
    assert library.outputs()[-1].tolist() == [100] * 43


def test_first_day_writes_its_report_also_when_nothing_works(cli, tmp_path):
    file = write_drivers(tmp_path, mirror={"driver": "dmp40"})
    assert cli("first-day", "--bench", file, "--out", tmp_path / "day.json")[0] == 1
    report = json.loads((tmp_path / "day.json").read_text(encoding="utf-8"))
    assert "TLDFM_64.dll is not in" in report["stopped"]
    assert report["doctor"]["faults"][0]["where"] == "mirror"
    file.write_text("[mirror")
    assert cli("first-day", "--bench", file, "--out", tmp_path / "broken.json")[0] == 1
    assert "TOML is broken" in json.loads((tmp_path / "broken.json").read_text(encoding="utf-8"))["stopped"]


def test_first_day_checks_the_mirror_although_the_camera_is_missing(library, tmp_path):
    file = write_drivers(tmp_path, mirror=library.table(), camera={"driver": "genicam", "gain": 1})
    report = first_day(file, tmp_path / "day.json")
    assert (report["doctor"]["ok"], report["checklist"]["vendor_patterns"]["as_expected"]) == (False, True)
