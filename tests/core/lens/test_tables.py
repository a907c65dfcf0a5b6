import pytest

from optibench import Lens
from optibench.core.errors import InputError, MissingConventionError

GIVEN = {"order": "noll", "norm": "rms", "unit": "um", "quantity": "wavefront"}
EXPECTED = {(2, 0): -0.45, (2, -2): 0.36, (2, 2): 2.0}


def read(tmp_path, text, encoding="utf-8", **conventions):
    file = tmp_path / "lens é.CSV"
    file.write_bytes(text.encode(encoding))
    return {mode: opd * 1e6 for mode, opd in Lens.load(file, **conventions).terms.items() if opd}


@pytest.mark.parametrize(
    "text",
    [
        "noll,value\n4,-0.45\n5,0.36\n6,2\n",
        "NOLL;Value\r\n4;-0,45\r\n5;0,36\r\n6;2\r\n;\r\n",
        "noll\tvalue\r4\t-0,45\r5\t0,36\r6\t2",
        'sep=,\n"j","c"\n"4","-0,45"\n"5","0,36"\n"6","2"\n',
        "Lens 3\nTrained on 2026-01-05,,\n\nnoll,value,remark\n4,-0.45,\n\n5,0.36,check\n6,2,\n",
        "noll,value,empty\n4,-0.45,\n5,0.36,\n6,2,\n",
        ",noll,value\n0,4,-0.45\n1,5,0.36\n2,6,2\n",
        "name,n,m,value\ndefocus,2,0,-0.45\noblique astigmatism,2,-2,0.36\nastigmatism,2,2,2\n",
        "# n m value\n2 2 2\n2 0 -4.5D-01\n2 -2 +.36  # oblique\n",
        "4 2 0 -0.45\n5 2 -2 0.36\n6 2 2 2\n",
        "#,value\n4,−0.45\n5,0.36\n6,2\n",
        "4.000000e+00 -4.5e-01\n5.000000e+00 3.6e-01\n6.000000e+00 2e+00\n",
        "Z4 = -0.45\nZ5 = 0.36\nZ6 = 2\n",
        "Z4,Z5,Z6\n-0.45,0.36,2\n",
        "noll,4,5,6\nvalue,-0.45,0.36,2\n",
        "Z4 Defocus,-0.45\nZ5 Astigmatism,0.36\nZ6 Astigmatism,2\n",
        "Term,Value\nZernike 4,-0.45\nZernike 5,0.36\nZernike 6,2\n",
        "name,Z4,Z5,Z6\nlensA,-0.45,0.36,2\n",
        "Z4 (um),Z5 (um),Z6 (um)\n-0.45,0.36,2\n",
        "1 2 3 4 5 6\n0 0 0 -0.45 0.36 2\n",
    ],
)
def test_labelled_tables(tmp_path, text):
    assert read(tmp_path, text, **GIVEN) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        "-0.45\n0.36\n2\n",
        "coefficient\n-0,45\n0,36\n2\n",
        "-0.45,0.36,2",
        "-0.45, 0.36, 2,\n",
        "-0,45;0,36;2",
        "-0,45 0,36 2",
        "% my lens, second try\n-0.45 0.36 2\n",
        "value,-0.45,0.36,2\n",
        "[-0.45, 0.36, 2]",
        "-0.45\n\n0.36\n\n2\n",
        "-0.45\n# astigmatism\n0.36\n2\n",
    ],
)
def test_bare_lists(tmp_path, text):
    assert read(tmp_path, text, first=4, **GIVEN) == pytest.approx(EXPECTED)
    with pytest.raises(MissingConventionError, match="--first"):
        read(tmp_path, text, **GIVEN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Noll index,Wavefront (µm RMS)\n4,-0.45\n5,0.36\n6,2\n",
        "OSA,surface_nm_rms\n4,-225\n3,180\n5,1000\n",
        "n,m,OPD (RMS waves at 500 nm)\n2,0,-0.9\n2,-2,0.72\n2,2,4\n",
        "Fringe,OPD RMS\n-,µm\n4,-0.45\n5,2\n6,0.36\n",
        "Quantity,surface\nNormalization,RMS\nZernike units;nm\nNoll,Value\n4,-225\n5,180\n6,1000\n",
        "Noll,Value,Unit,Norm,Quantity\n4,-450,nm,RMS,OPD\n5,360,nm,RMS,OPD\n6,2000,nm,RMS,OPD\n",
        "Thorlabs index,OPD (um RMS)\n4,0.36\n5,-0.45\n6,2\n",
        "Units: microns\n# Normalisation = RMS\n# quantity: OPD\nn m value\n2 0 -0.45\n2 -2 0.36\n2 2 2\n",
    ],
)
def test_stated_conventions_are_used(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("noll,value\n", "no table"),
        ("Dear all,\nthe lens follows.\n", "no table"),
        ("noll,value\n4,1.5\n5,nan\n", "coefficient 2 of 2 is NaN"),
        ("noll,value\n4,1.5\n5,", "line 3: a value is missing"),
        ("noll,value\n4,1.5\n5,#DIV/0!\n", "line 3: '#DIV/0!' is not a number"),
        ("1.5\n#N/A\n2.5\n", "line 2"),
        ("noll,value\n4,1.5\nTotal,1.5\n", "line 3"),
        ("noll,value\n4,1.5\n4,2.5\n", "more than once"),
        ("noll,value\n4,0,45\n5,0,36\n", "3 cells under 2 headings"),
        ("4,25\n5,36\n", "decimal comma, or an index"),
        ('noll,value\n4,450\n5,"1,360"\n', "decimals or thousands"),
        ("noll,n,m,value\n5,2,2,1.0\n", r"index 5 is \(n, m\) = \(2, -2\)"),
        ("noll,before,after\n4,1.5,2.5\n", "--key; there are 'before', 'after'"),
        ("noll,value,unit\n4,1.5,nm\n5,2.5,um\n", "differ in their unit"),
        ("noll,value (um PV)\n4,1.5\n", "peak-to-valley"),
        ("noll,value (1e-3 um)\n4,1.5\n", "factor"),
        ("noll,value (nm)\n4,1.5\n", "stated as nm"),
        ("noll,value\n4.5,1.5\n", "whole numbers"),
        ("noll,value\n999999999999,1.5\n", "past the limit"),
        ("# terms: 3\nnoll,value\n4,1.5\n", "cut short"),
        ("0.1,0.2\n0.3,0.4\n0.5,0.6\n", "no headings"),
        ('Mode,Value\n"(2,0)",0.5\n"(2,-2)",0.2\n', "names .* but no numbers"),
        ("Defocus,0.5\nComa,0.2\nRMS,0.54\n", "names .* but no numbers"),
        ("Defocus,Coma\n0.5,0.2\n", "does not number its term"),
        ("Z4 (nm),Z5 (nm)\n500.5,200\n", "stated as nm"),
        ("n,m,type,value\n2,2,cos,0.5\n3,1,sin,0.2\n", "negative m"),
        ('value\n0\n0\n""\n0.5\n0.2\n', "line 4 is empty"),
        ("\0\1\2", "not a text file"),
    ],
)
def test_doubt_and_damage_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **GIVEN)


def test_key_chooses_a_column(tmp_path):
    assert read(tmp_path, "noll,before,after\n4,1.5,2.5\n", key="after", **GIVEN) == pytest.approx({(2, 0): 2.5})


def test_indices_that_may_be_off_by_one_are_asked_about(tmp_path):
    ansi = GIVEN | {"order": "ansi"}
    with pytest.raises(MissingConventionError, match="--first"):
        read(tmp_path, "4,1.5\n5,0\n", **ansi)
    assert read(tmp_path, "4,1.5\n5,0\n", first=3, **ansi) == pytest.approx({(2, -2): 1.5})
    assert read(tmp_path, "4,1.5\n5,0\n", first=4, **ansi) == pytest.approx({(2, 0): 1.5})
    with pytest.raises(MissingConventionError, match="--first"):
        read(tmp_path, "0,0\n3,1.5\n", **GIVEN)
    assert read(tmp_path, "0,0\n3,1.5\n", first=1, **GIVEN) == pytest.approx({(2, 0): 1.5})
    assert read(tmp_path, "4,1.5\n5,0\n", first=1, **GIVEN) == pytest.approx({(2, 0): 1.5})


def test_a_unit_completes_a_plain_noll_table_and_no_other(tmp_path, caplog):
    assert read(tmp_path, "noll,alpha\n4,1.5\n", unit="um") == pytest.approx({(2, 0): 1.5})
    assert "Noll's own convention" in caplog.text
    for heading in ("noll,height", "noll,alpha_um", "ansi,alpha", "# type: surface\nnoll,a", "noll,c (unnormalized)"):
        with pytest.raises(MissingConventionError, match="--quantity"):
            read(tmp_path, f"{heading}\n4,1.5\n", unit="um")


def test_the_published_dmp40_lens(data):
    file = data / "lenses" / "privhar_dmp40.csv"
    with pytest.raises(MissingConventionError, match="--unit"):
        Lens.load(file)
    lens = Lens.load(file, unit="um")
    assert (len(lens.terms), lens.terms[2, 0], lens.terms[4, 4]) == pytest.approx((15, -0.45e-6, -0.85e-6))
