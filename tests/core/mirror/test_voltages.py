import numpy as np
import pytest

from optibench.core.errors import InputError
from optibench.core.mirror.voltages import load_voltages, save_voltages

VOLTS = np.round(np.random.default_rng(0).uniform(80, 120, 40), 3)
PLAIN = [f"{volt:.3f}" for volt in VOLTS]
COMMAS = [text.replace(".", ",") for text in PLAIN]


def test_a_column_of_decimal_commas_whose_whole_parts_all_differ(tmp_path):
    (tmp_path / "volts.txt").write_text("\n".join(f"{volts},5" for volts in range(80, 120)))
    assert load_voltages(tmp_path / "volts.txt").tolist() == [volts + 0.5 for volts in range(80, 120)]


def test_a_saved_file_is_40_lines_of_numbers(tmp_path):
    save_voltages(VOLTS, tmp_path / "volts.txt")
    assert [float(line) for line in (tmp_path / "volts.txt").read_text().splitlines()] == VOLTS.tolist()
    with pytest.raises(InputError, match=r"ends in \.txt"):
        save_voltages(VOLTS, tmp_path / "lens.json")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(PLAIN),
        "\ufeff" + "\r\n\r\n".join(COMMAS) + "\r\n",
        "Flat of 3 May\n# relaxed first\nVolts\n" + "\n".join(f" {text} V" for text in PLAIN),
        ",".join(PLAIN),
        ";".join(COMMAS) + ";",
        " ".join(f"{volt:.5E}" for volt in VOLTS),
        "\n".join(f"{text};{n}" for n, text in enumerate(PLAIN, 1)),
        "segment,volts\n" + "\n".join(f"{n},{text}" for n, text in enumerate(PLAIN, 1)),
        "\n".join(f"{n}\t{text}" for n, text in reversed(list(enumerate(COMMAS)))),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "volts.txt").write_text(text, encoding="utf-8", newline="")
    assert load_voltages(tmp_path / "volts.txt").tolist() == VOLTS.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n".join(PLAIN[1:]), "39 numbers"),
        ("\n".join([*PLAIN, "100", "100", "100"]), "43 numbers"),
        ("\n".join([*PLAIN[:5], "#N/A", *PLAIN[6:]]), "39 numbers"),
        ("\n".join([*PLAIN[:5], "1O0", *PLAIN[5:]]), "line 6: '1O0' is not a voltage"),
        ("\n".join(f"{text};{text}" for text in PLAIN), "80 numbers"),
        ("\n".join(f"{n},{n + 80}" for n in range(1, 41)), "decimal comma, or an index"),
        ("\n".join(["nan", *PLAIN[1:]]), "line 1: 'nan'"),
        ("segment,volts\n" + "\n".join(f"{n}," for n in range(1, 41)), "segments' numbers, and no voltages"),
        ("\n".join(f"{n};{text * (n != 7)}" for n, text in enumerate(PLAIN, 1)), "line 7"),
        ("volts", "0 numbers"),
        ("100\n" * 10**5, "too large"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, text, message):
    (tmp_path / "volts.txt").write_text(text)
    with pytest.raises(InputError, match=f"volts.txt: .*{message}"):
        load_voltages(tmp_path / "volts.txt")
