"""Cutting lines of text into cells, whatever separates them."""

import csv
import re
from collections.abc import Mapping
from typing import NamedTuple

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.lens.formats import columns

TERM_LABEL = re.compile(r"(?:[zca]|zernike|term|mode)[ _]?(\d+)(?: *[(\[ ][^,;\t\d]*)?", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_data(self) -> bool:
        """Whether it holds a number, and begins or ends with one. Names may stand beside the numbers."""
        filled = [cell for cell in self.cells if cell]
        if not any(units.number(cell) is not None for cell in filled):
            return False
        return number(filled[0]) is not None or units.number(filled[-1]) is not None

    @property
    def is_heading(self) -> bool:
        """Whether it names a column of indices, beside another."""
        return len(self.cells) > 1 and not self.is_data and any(columns.role(c) != "value" for c in self.cells)


def number(cell: str) -> float | None:
    """The number in a cell, which may be a term's label such as `Z4`."""
    label = TERM_LABEL.fullmatch(cell)
    return units.number(label[1] if label else cell)


def split(lines: Mapping[int, str], separator: str | None) -> list[Row]:
    """Rows from numbered lines, without their empty cells at the end. None separates at white space."""

    def cells(line: str) -> list[str]:
        if separator is None:  # a unit in brackets stays with its word
            return re.findall(r"[^\s=:]+(?:\s+[(\[].*?[)\]])?", line)
        found = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        while found and not found[-1]:
            found.pop()
        return found

    try:
        return [Row(place, cells(line)) for place, line in lines.items()]
    except csv.Error as error:
        raise InputError(f"it holds no table of Zernike coefficients ({error})") from error


def find_separator(lines: Mapping[int, str]) -> str | None:
    """The separator that makes the most rows of numbers, and then the fewest cells of anything else."""

    def merit(separator: str | None) -> tuple[int, int]:
        data = [row.cells for row in split(lines, separator) if row.is_data]
        return len(data), -sum(number(cell) is None for cells in data for cell in cells if cell)

    best = max((";", "\t", ",", None), key=merit)
    data = {row.line: row.cells for row in split(lines, best) if row.is_data}
    if best == "," or not data or any(len(cells) > 1 for cells in data.values()):
        return best
    # One cell a line, but `4,25` may be a number with a decimal comma, or an index and a value.
    above = split({place: line for place, line in lines.items() if place < min(data)}, ",")
    if above and above[-1].is_heading:
        return ","
    indices = {cells[0].partition(",")[0] for cells in data.values() if re.fullmatch(r"\d+,\d+", cells[0])}
    if len(indices) == len(data):
        raise InputError(
            f"line {min(data)}: {data[min(data)][0]!r} may be one value with a decimal comma, or an index and a "
            "value; use decimal points, or add the heading index,value"
        )
    return best
