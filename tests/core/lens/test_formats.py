import h5py
import numpy as np
import pytest
import torch
from scipy.io import savemat

from optibench import Lens
from optibench.core.errors import InputError

GIVEN = {"order": "noll", "first": 1, "norm": "rms", "unit": "um", "quantity": "wavefront"}
VALUES = np.array([0, 0, 0, 1.5, -0.25])
EXPECTED = Lens.from_noll(VALUES, "um")
GLASS = np.concatenate([[0, 0, 0, -22], np.random.default_rng(0).normal(0, 0.05, 346)]).astype(np.float32)
PAPER_LENS = Lens.from_noll(GLASS, "um", quantity="glass", camera="paper")
LISTING = """Listing of Zernike {kind} Coefficient Data

Using Zernike {kind} polynomials.
Wavelength                   : 0,5000 µm

From integration of the fitted coefficients:
RMS (to chief)               :     {rms} waves

Z   1      0,10000000 :   1
Z   2      0,00000000 :   (p) * COS (A)
Z   3      0,00000000 :   (p) * SIN (A)
Z   4      0,30000000 :   (2p^2 - 1)
Z   5      0,40000000 :   (p^2) * {fifth} (2A)
"""
STANDARD = LISTING.format(kind="Standard", rms="0,50000000", fifth="SIN")


@pytest.mark.parametrize("array", [VALUES, VALUES[:, None, None], VALUES[None], np.c_[np.arange(1, 6), VALUES]])
def test_npy(tmp_path, array):
    np.save(tmp_path / "lens.npy", array)
    assert Lens.load(tmp_path / "lens.npy", **GIVEN) == EXPECTED


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_archives(tmp_path, suffix):
    file = tmp_path / f"lens{suffix}"

    def save(**arrays):
        return np.savez(file, **arrays) if suffix == ".npz" else savemat(file, arrays)

    save(coeffs=VALUES, gradient=VALUES * 2, psf=np.ones((3, 8, 8)), loss=0.5)
    assert Lens.load(file, **GIVEN) == EXPECTED
    save(before=VALUES * 2, after=VALUES)
    assert Lens.load(file, key="after", **GIVEN) == EXPECTED
    with pytest.raises(InputError, match="--key; there are before, after"):
        Lens.load(file, **GIVEN)
    save(n=[2, 2], m=[0, -2], c=[1500, -250], unit="nm", norm="rms", quantity="wavefront")
    assert Lens.load(file).distance(EXPECTED) < 1e-18


@pytest.mark.parametrize("label", ["zernike_modes", "noll_indices", "j"])
def test_an_array_of_indices_labels_the_coefficients(tmp_path, label):
    np.savez(tmp_path / "lens.npz", z=[1500.0, -250.5], units="nm", **{label: [4, 5]})
    assert Lens.load(tmp_path / "lens.npz", **GIVEN | {"unit": None}).terms[2, 0] == pytest.approx(1.5e-6)


def test_labels_that_are_not_understood_are_not_dropped(tmp_path):
    np.savez(tmp_path / "lens.npz", coeffs=[0.5, 0.2, 0.1], nm=[[2, 0], [2, 2], [4, 0]])
    with pytest.raises(InputError, match="nm may number the terms"):
        Lens.load(tmp_path / "lens.npz", **GIVEN)


def test_matlab_structs_and_single_terms(tmp_path):
    file = tmp_path / "lens.mat"
    savemat(file, {"lens": {"c": VALUES, "unit": "um"}, "radius": 5.0})
    assert Lens.load(file, **GIVEN | {"unit": None}) == EXPECTED
    savemat(file, {"lens": {"c": VALUES}, "lambdas": [0.46, 0.55]})
    with pytest.raises(InputError, match="--key"):
        Lens.load(file, **GIVEN)
    savemat(file, {"coeffs": [0.5], "j": [4]})
    assert dict(Lens.load(file, **GIVEN).terms) == {(2, 0): 0.5e-6}


def test_matlab_7_3(tmp_path):
    with h5py.File(tmp_path / "lens.mat", "w", userblock_size=512) as file:
        file["z"] = VALUES[None]
        file["unit"] = np.array([[ord("u")], [ord("m")]], np.uint16)
        file["unit"].attrs["MATLAB_class"] = np.bytes_("char")
    assert Lens.load(tmp_path / "lens.mat", **GIVEN | {"unit": None}) == EXPECTED


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((64, 64)), "64 rows of 64 numbers"),
        (np.zeros((3, 8, 8)), "no list of coefficients"),
        (np.zeros(10**5), "no list of coefficients"),
        (np.zeros(0), "holds 0 coefficients"),
        (VALUES * 1j, "complex"),
        (np.array([{}]), "pickled"),
        (np.array([0, np.inf]), "infinite"),
    ],
)
def test_wrong_arrays(tmp_path, array, message):
    np.save(tmp_path / "lens.npy", array)
    with pytest.raises(InputError, match=message):
        Lens.load(tmp_path / "lens.npy", **GIVEN)


def state_dict(prefix="", split=False):
    glass = torch.from_numpy(GLASS)[:, None, None]
    parts = {"no_train": glass[:3], "train": glass[3:]}
    if split:
        parts |= {"train": glass[3], "no_train2": glass[4:]}
    return {f"{prefix}zernike_coeffs_{name}": part for name, part in reversed(parts.items())}


@pytest.mark.parametrize(
    "state",
    [
        {"model": state_dict("optics."), "epoch": 3},
        {"model_state_dict": state_dict("optics.")},
        state_dict(),
        state_dict(split=True),
    ],
)
def test_the_papers_checkpoints(tmp_path, state):
    torch.save(state, tmp_path / "Model.pth")
    assert Lens.load(tmp_path / "Model.pth") == PAPER_LENS


def test_the_papers_npz_starts_at_defocus(tmp_path):
    np.savez(tmp_path / "lens.npz", optics_trained_weights=GLASS[3:, None, None])
    assert Lens.load(tmp_path / "lens.npz").distance(PAPER_LENS) == 0


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"encoder": torch.nn.Linear(1, 1)}, "export the lens with torch.save"),
        ({"Zer_no_train": torch.zeros(3), "Zer_train": torch.zeros(297)}, "later face camera"),
        ({"weight": torch.zeros(3)}, "no lens of the paper"),
    ],
)
def test_other_checkpoints(tmp_path, state, message):
    torch.save(state, tmp_path / "BEST_checkpoint.pth.tar")
    with pytest.raises(InputError, match=message):
        Lens.load(tmp_path / "BEST_checkpoint.pth.tar")


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".pth"])
def test_truncated_binary_files(tmp_path, suffix):
    file = tmp_path / f"lens{suffix}"
    writers = {".npy": np.save, ".npz": np.savez, ".mat": lambda f, a: savemat(f, {"z": a})}
    writers.get(suffix, lambda f, a: torch.save(state_dict(), f))(file, GLASS)
    file.write_bytes(file.read_bytes()[:700])
    with pytest.raises(InputError, match="cut short"):
        Lens.load(file, **GIVEN)


def test_zemax_standard_and_fringe(tmp_path):
    file = tmp_path / "listing.txt"
    file.write_text(STANDARD, encoding="utf-16")
    assert Lens.load(file).terms[2, -2] == pytest.approx(200e-9)
    file.write_text(
        LISTING.format(kind="Fringe", rms=f"{(0.03 + 0.16 / 6) ** 0.5:.8f}", fifth="COS"), encoding="cp1252"
    )
    assert Lens.load(file).terms[2, 2] == pytest.approx(200e-9 / 6**0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STANDARD[: STANDARD.index("Z   5")], "cut short"),
        (STANDARD[: STANDARD.index("0,40") + 3], "cut short"),
        (STANDARD.replace("SIN (2A)", "COS (2A)"), "not that of noll order"),
        (STANDARD.replace("Standard", "Annular"), "other modes"),
        (STANDARD * 2, "several"),
    ],
)
def test_damaged_zemax_listings(tmp_path, text, message):
    (tmp_path / "listing.txt").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        Lens.load(tmp_path / "listing.txt")


@pytest.mark.parametrize(("field", "waves"), [("0.0000_0.0000", 0.15707727), ("-0.0389_-0.7778", 0.25558741)])
def test_real_zemax_exports(data, field, waves):
    lens = Lens.load(data / "lenses" / "zemax_listings" / f"des_field_{field}.txt")
    assert lens.rms == pytest.approx(waves * 0.8e-6, rel=1e-6)
