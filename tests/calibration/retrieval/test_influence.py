"""A mirror's influence, from stacks that HCIPy made and from measured ones."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile

from benchmarks.hcipy_stacks import BENCH, MODES, random_wavefront
from benchmarks.recorded_stacks import MIRROR, MIRROR_FILE, in_sheet_convention, instrument_of
from optibench.calibration.retrieval import fit_influence, read_pokes
from optibench.core.errors import CalibrationError, InputError
from optibench.core.lens import orders

SETUP = replace(BENCH, planes=3, size=48)
OPTIONS = ("--wavelength", "633nm", "--na", "0.05", "--pixel", "3.45um")
COMMANDS = np.array([30.0, 50.0, 70.0])
GAINS = {"A1": 1, "A2": 1.1, "bent": 1, "tired": 0.2, "stuck": 0, "unlit": 1}
SLOPES = {name: gain * random_wavefront(4e-9, seed) for seed, (name, gain) in enumerate(GAINS.items())}


@pytest.fixture(scope="module")
def frames():
    """`bent` moves half as far below rest as above it, and two of `unlit`'s stacks are dark."""
    static, stacks = random_wavefront(30e-9, seed=20), []
    for name, slope in SLOPES.items():
        for command in COMMANDS - 50:
            psfs = SETUP.psfs(static + slope * (command / 2 if name == "bent" and command < 0 else command), 160)
            stacks.append(SETUP.record(psfs * (name != "unlit" or not command), len(stacks)))
    return np.reshape(stacks, (len(SLOPES), len(COMMANDS), *stacks[0].shape))


@pytest.fixture
def archive(frames, tmp_path):
    with h5py.File(tmp_path / "pokes.h5", "w") as file:
        file.update(frames=frames, command=COMMANDS, z_um=[-800, 0, 800], actuator=list(SLOPES))
    return tmp_path / "pokes.h5"


def test_slopes_linearity_and_faults(archive, cli, tmp_path):
    status, out, _ = cli("influence", archive, *OPTIONS, "--out", tmp_path / "influence.json", "--json")
    result = json.loads(out)
    assert status == 0
    assert result == json.loads((tmp_path / "influence.json").read_text(encoding="utf-8"))
    assert (result["format"], result["version"]) == ("optibench.influence", 1)
    assert (result["weak"], result["dead"], result["unmeasured"]) == (["tired"], ["stuck"], ["unlit"])
    found = {row["actuator"]: row for row in result["actuators"]}
    for name in ("A1", "A2", "tired", "stuck"):
        assert [(term["n"], term["m"]) for term in found[name]["slopes"]] == MODES
        slopes, sigmas = np.array([[t["opd_um_per_unit"], t["sigma_um_per_unit"]] for t in found[name]["slopes"]]).T
        assert np.linalg.norm(slopes - SLOPES[name] * 1e6) < 1e-4
        assert 0.6 < np.std(((slopes - SLOPES[name] * 1e6) / sigmas)[2:]) < 1.6
    assert found["A1"]["r2"] > 0.999
    assert found["bent"]["r2"] == pytest.approx(np.corrcoef([-1, 0, 1], [-0.5, 0, 1])[0, 1] ** 2, abs=0.005)
    assert [stack["passed"] for stack in found["unlit"]["stacks"]] == [False, True, False]


def test_a_table_of_tiff_and_npy_stacks(frames, cli, tmp_path):
    (tmp_path / "stacks").mkdir()
    tifffile.imwrite(tmp_path / "stacks" / "rest.tif", frames[0, 1], photometric="minisblack")
    np.save(tmp_path / "stacks" / "up.npy", frames[0, 2])
    table = "Mirror 2\r\nFile;Actuator;Command\r\nstacks\\rest.tif;Süd;50\r\n;;\r\nstacks/up.npy;Süd;70,0\r\n"
    (tmp_path / "pokes.csv").write_bytes(table.encode("cp1252"))
    status, out, _ = cli("influence", tmp_path / "pokes.csv", *OPTIONS, "--z-step", "0.8mm")
    name, strength, _, linearity, verdict = out.splitlines()[1].split()
    assert (status, name, linearity, verdict) == (0, "Süd", "-", "good")
    assert float(strength) == pytest.approx(0.004, rel=0.02)
    assert "give --z-step" in cli("influence", tmp_path / "pokes.csv", *OPTIONS)[2]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("actuator,volts,file\n1,0,a.npy", "heading actuator,command,file"),
        ("actuator,command,file", "lists no stack"),
        ("actuator,command,file\n1,0,5,a.npy", "line 2: its cells"),
        ("actuator,command,file\n1,high,a.npy", "line 2: the command 'high'"),
        ("actuator;command;file\n1;1,500;a.npy", "decimals or thousands"),
        ("actuator,command,file\n1,0,a.npy\n1,1,b.npy", "line 3: .*b.npy: no such file"),
        ("actuator,command,file\n1,0,a.npy\n2,1,a.npy", "two commands"),
    ],
)
def test_a_bad_table_is_refused(table, message, frames, tmp_path):
    np.save(tmp_path / "a.npy", frames[0, 0])
    (tmp_path / "pokes.csv").write_text(table, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        fit_influence(read_pokes(tmp_path / "pokes.csv"), instrument_of(SETUP), SETUP.step)


def test_a_contradiction_or_a_wrong_scale_is_refused(archive):
    pokes = read_pokes(archive)
    with pytest.raises(InputError, match="contradicts"):
        fit_influence(pokes, instrument_of(SETUP), 1e-3)
    with pytest.raises(CalibrationError, match="scale is wrong"):
        fit_influence(replace(pokes, stacks=pokes.stacks[:2]), replace(instrument_of(SETUP), na=0.06))
    with h5py.File(archive, "a") as file:
        file["present"] = np.ones(4)
    with pytest.raises(InputError, match=r"present must .* \(6, 3\)"):
        read_pokes(archive)


def test_the_measured_mirror(data):
    pokes, names = read_pokes(data / MIRROR_FILE), ["1", "17", "50", "51"]
    assert (len(pokes.actuators), len(pokes.stacks)) == (52, 258)
    few = replace(pokes, actuators=names, stacks=[poke for poke in pokes.stacks if poke.actuator in names])
    found = fit_influence(few, MIRROR)
    assert found.median_r2 > 0.99
    assert (found.named("good"), found.named("weak")) == (names[:3], ["51"])
    sheet = np.loadtxt((data / MIRROR_FILE).with_name("slopes_parametric.csv"), delimiter=",", skiprows=1)
    for name in names[:3]:
        slopes = found.actuators[name].slopes
        ours = [in_sheet_convention(noll, slopes[orders.mode_of(noll, "noll")], MIRROR) for noll in range(4, 29)]
        assert np.corrcoef(ours, sheet[int(name) - 1, 4:])[0, 1] > 0.98
