import json
import pickle

import numpy as np
import pytest

from optibench import Lens
from optibench.core import paper
from optibench.core.errors import InputError, MissingConventionError
from optibench.core.lens import Scale
from peers import random_lens

PLAIN = {"order": "noll", "first": 1, "norm": "rms", "unit": "um", "quantity": "wavefront"}


def test_from_noll_starts_at_piston():
    lens = Lens.from_noll([9, 0, 0, 3, 4], unit="um")
    assert dict(lens.terms) == pytest.approx({(0, 0): 9e-6, (1, 1): 0, (1, -1): 0, (2, 0): 3e-6, (2, -2): 4e-6})
    assert lens.rms == pytest.approx(5e-6)
    assert pickle.loads(pickle.dumps(lens)) == lens


@pytest.mark.parametrize(
    ("conventions", "mode", "nanometres"),
    [
        ({}, (2, 0), 1000),
        ({"order": "ansi", "first": 0}, (2, -2), 1000),
        ({"order": "fringe", "first": 2}, (2, 2), 1000),
        ({"first": 4}, (3, -1), 1000),
        ({"norm": "peak"}, (2, 0), 1000 / 3**0.5),
        ({"first": 2, "norm": "peak"}, (2, -2), 1000 / 6**0.5),
        ({"unit": "nm"}, (2, 0), 1),
        ({"unit": "waves@633nm"}, (2, 0), 633),
        ({"unit": "rad", "wavelength": "633nm"}, (2, 0), 633 / (2 * np.pi)),
        ({"quantity": "surface"}, (2, 0), 2000),
        ({"quantity": "glass", "index": 1.46}, (2, 0), 460),
    ],
)
def test_what_each_convention_means(tmp_path, conventions, mode, nanometres):
    np.save(tmp_path / "lens.npy", [0, 0, 0, 1.0])
    lens = Lens.load(tmp_path / "lens.npy", **PLAIN | conventions)
    assert {key: opd * 1e9 for key, opd in lens.terms.items() if opd} == pytest.approx({mode: nanometres})


@pytest.mark.parametrize("left_out", PLAIN)
def test_no_convention_is_guessed(tmp_path, left_out):
    np.save(tmp_path / "lens.npy", [0, 0, 0, 1.0])
    with pytest.raises(MissingConventionError, match=f"--{left_out}") as caught:
        Lens.load(tmp_path / "lens.npy", **PLAIN | {left_out: None})
    assert caught.value.missing == (left_out,)


@pytest.mark.parametrize(("given", "needed"), [({"unit": "waves"}, "wavelength"), ({"quantity": "glass"}, "index")])
def test_a_convention_may_need_another(tmp_path, given, needed):
    np.save(tmp_path / "lens.npy", [0, 0, 0, 1.0])
    with pytest.raises(MissingConventionError, match=f"--{needed}"):
        Lens.load(tmp_path / "lens.npy", **PLAIN | given)


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("order", ["noll", "ansi", "fringe"])
@pytest.mark.parametrize(
    "values",
    [
        {},
        {"norm": "peak", "unit": "waves@632.8nm", "quantity": "surface"},
        {"unit": "nm", "quantity": "glass", "index": 1.52},
        {"quantity": "glass", "camera": "paper"},
    ],
)
def test_every_convention_reads_back_unaided(tmp_path, suffix, order, values):
    lens = Lens(random_lens(7, 1e-6, seed=3).terms, "Linse für Gesichter", Scale(10e-6, 8.0))
    lens.save(tmp_path / f"lens{suffix}", order=order, **values)
    back = Lens.load(tmp_path / f"lens{suffix}")
    np.testing.assert_allclose(back.dense(), lens.dense(back.order), atol=1e-18)
    assert (back.name, back.scale) == (lens.name, lens.scale)


@pytest.mark.parametrize("mode", [(6, 6), (12, 0), (60, 60)])
def test_the_ends_of_fringe_order_read_back(tmp_path, mode):
    Lens({mode: 1e-7}).save(tmp_path / "lens.csv", order="fringe")
    assert {key for key, opd in Lens.load(tmp_path / "lens.csv").terms.items() if opd} == {mode}


def test_written_values(tmp_path):
    Lens({(2, 0): 1e-6}).save(tmp_path / "lens.json", order="ansi", first=3, norm="peak", unit="nm", quantity="surface")
    terms = json.loads((tmp_path / "lens.json").read_text())["terms"]
    assert [term["ansi"] for term in terms] == [3, 4]
    assert terms[1]["value"] == pytest.approx(500 * 3**0.5)


def test_writing_drops_no_term_and_keeps_the_old_file(tmp_path):
    (tmp_path / "lens.csv").write_text("kept")
    with pytest.raises(InputError, match="would drop tilt x"):
        Lens({(1, 1): 1e-6, (2, 0): 1e-6}).save(tmp_path / "lens.csv", first=4)
    assert (tmp_path / "lens.csv").read_text() == "kept"


def test_our_csv_cut_anywhere_is_refused(tmp_path):
    file = tmp_path / "lens.csv"
    random_lens(4, 1e-6, seed=0).save(file)
    text = file.read_text().rstrip()
    for length in range(0, len(text)):
        file.write_text(text[:length])
        with pytest.raises(InputError):
            Lens.load(file)


def test_a_name_stays_one_cell(tmp_path):
    Lens({(2, 0): 1e-6}, "a,=cmd()\n# unit: nm").save(tmp_path / "lens.csv")
    assert ",=" not in (tmp_path / "lens.csv").read_text()
    assert Lens.load(tmp_path / "lens.csv").rms == pytest.approx(1e-6)


def test_an_option_may_repeat_the_file_but_not_contradict_it(tmp_path):
    Lens({(2, 0): 1e-6}).save(tmp_path / "lens.json")
    assert Lens.load(tmp_path / "lens.json", **PLAIN).rms == pytest.approx(1e-6)
    with pytest.raises(InputError, match="unit is stated as um, and then given as nm"):
        Lens.load(tmp_path / "lens.json", unit="nm")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"value": 1.0', '"value": NaN', "is NaN"),
        ('"value": 1.0', '"value": 1e9', "no such lens"),
        ('"value": 1.0', '"value": "1"', "must be a number"),
        ('"value": 1.0', '"valve": 1.0', "unknown key 'valve'"),
        ('"noll": 4, "n": 2, "m": 0', '"n": 2, "m": 1', "no Zernike mode"),
        ('"noll": 4, "n": 2, "m": 0', '"n": 1, "m": 1', "more than once"),
        ('"noll": 4', '"noll": 5', "does not go with"),
        ('"unit"', '"units"', "unknown key 'units'"),
        ('"unit": "um"', '"unit": "um", "unit": "nm"', "twice"),
        ('"version": 1', '"version": 2', "upgrade"),
        ("optibench.lens", "other", "not an optibench.lens file"),
        ("  ]\n}", "", "cut short"),
    ],
)
def test_damaged_json(tmp_path, old, new, message):
    file = tmp_path / "lens.json"
    Lens({(2, 0): 1e-6}).save(file)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"lens.json: .*{message}"):
        Lens.load(file)


def test_the_papers_glass_loses_its_focusing_term(tmp_path):
    glass = np.zeros(350)
    glass[3:5] = -22.162, 1.0
    np.save(tmp_path / "lens.npy", glass)
    lens = Lens.load(tmp_path / "lens.npy", **PLAIN | {"quantity": "glass"})
    assert (lens.terms[2, 0], lens.terms[2, -2]) == pytest.approx((0, 0.493e-6), abs=3e-10)
    assert lens.scale.scene_pixel_at(10) == pytest.approx(paper.PIXEL * 20 / 18.62, rel=1e-3)
    for part, given in ((glass[3:], {"first": 4}), (glass[:15], {"index": 1.493})):
        np.save(tmp_path / "part.npy", part)
        assert Lens.load(tmp_path / "part.npy", **PLAIN | {"quantity": "glass"} | given).distance(lens) < 1e-15
    other_glass = Lens.load(tmp_path / "lens.npy", **PLAIN | {"quantity": "glass", "index": 1.6})
    assert other_glass.terms[2, 0] == pytest.approx(-22.162e-6 * 0.6)
