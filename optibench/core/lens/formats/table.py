"""Lenses as CSV or plain text, as people and spreadsheets save them."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise, zip_longest

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.files import check_format
from optibench.core.lens.conventions import Conventions
from optibench.core.lens.formats import columns, native
from optibench.core.lens.formats.cells import TERM_LABEL, Row, find_separator, number, split
from optibench.core.lens.formats.statements import ABOUT_THE_FILE, sort_lines
from optibench.core.lens.reading import MAX_VALUES, Reading

_NOT_NOLLS_OWN = re.compile(
    "surface|mirror|glass|height|thick|sag|stroke|deflect|displace|peak|norm|valley", re.IGNORECASE
)


def read(text: str, key: str | None) -> Reading:
    statements, lines, comments = sort_lines(text)
    if len(lines) > 2 * MAX_VALUES:
        raise InputError(f"it holds {len(lines)} lines; a lens has at most {MAX_VALUES} coefficients")
    if statements.get("format", "").startswith("optibench"):
        check_format(statements["format"], units.number(statements.get("version", "")), native.FORMAT, native.VERSION)
        if not statements.get("terms"):
            raise InputError("its last line, which counts the terms, is missing: it is cut short")
    separator = find_separator(lines)
    heading, rows = _upright(*_find_table(split(lines, separator), split(comments, separator)))
    numbers, words = _columns(heading, rows)
    reading = columns.with_words(columns.interpret(numbers, key), words)
    if reading.modes is None and reading.indices is None:
        _refuse_gaps([row.line for row in rows], comments)
    if (promised := units.number(statements.get("terms", ""))) not in (None, len(reading.values)):
        raise InputError(f"it announces {promised:g} terms and holds {len(reading.values)}: is it cut short?")
    name, scale, stated = native.read_header({k: v for k, v in statements.items() if k not in ABOUT_THE_FILE})
    stated = stated.merged(reading.stated)
    plain_noll = stated == Conventions(order="noll") and not _NOT_NOLLS_OWN.search(text)
    return replace(reading, stated=stated, name=name, scale=scale, plain_noll=plain_noll)


def _refuse_gaps(lines: list[int], comments: Collection[int]) -> None:
    """In a list without indices, an empty cell would shift every later term. Double spacing does no harm."""
    gaps = [set(range(above + 1, below)).difference(comments) for above, below in pairwise(lines)]
    if len({len(gap) for gap in gaps}) > 1:
        widest = max(gaps, key=len)
        raise InputError(f"line {min(widest)} is empty: is a value missing? Write 0, or delete the line")


def _find_table(rows: list[Row], comments: list[Row]) -> tuple[list[str], list[Row]]:
    """The headings, if there are any, and the rows below them. Titles above are passed over."""
    numbered = next((place for place, row in enumerate(rows) if row.is_data and number(row.cells[0]) is not None), None)
    headed = [place for place, row in enumerate(rows[:numbered]) if row.is_heading]
    # A title such as `Lens 3` looks like data, so the search begins at the last headings.
    start = next((place for place in range(max(headed, default=0), len(rows)) if rows[place].is_data), None)
    if start is None:
        raise InputError("it holds no table of Zernike coefficients")
    if headed:  # a row of units may stand between the headings and the data
        stacked = zip_longest(*(row.cells for row in rows[headed[-1] : start]), fillvalue="")
        heading = [" ".join([top, *(f"({cell})" for cell in below if cell.strip("-"))]) for top, *below in stacked]
        return heading, rows[start:]
    above = [row for row in rows[:start] + comments if row.line < rows[start].line]
    return max(above).cells if above else [], rows[start:]


def _upright(heading: list[str], rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Turn a table that runs along its rows, so that there is one row for each term."""
    first = rows[0].cells
    if len(rows) == 1 and len(first) > 1 and len(heading) == len(first) and _heads_terms(heading):
        return _turn_headed_row(heading, rows[0])
    if number(first[0]) is None:
        named = len(first) > 2 and all(number(cell) is not None for row in rows for cell in row.cells[1:])
        sideways = named and (len(rows) == 1 or columns.role(first[0]) != "value")
    elif len(rows) == 1:
        sideways = not Row(0, heading).is_heading and not TERM_LABEL.fullmatch(first[0])
    else:
        sideways = len(rows) == 2 and len(first) > 4 and not Row(0, heading).is_heading
    if not sideways:
        return heading, rows
    turned = [Row(rows[-1].line, [*cells]) for cells in zip_longest(*(row.cells for row in rows), fillvalue="")]
    return (turned.pop(0).cells if number(first[0]) is None else []), turned


def _heads_terms(heading: list[str]) -> bool:
    """Whether each heading stands for one term, and not for a column of indices or of values."""
    return TERM_LABEL.fullmatch(heading[-1]) is not None or not Row(0, heading).is_heading


def _turn_headed_row(heading: list[str], row: Row) -> tuple[list[str], list[Row]]:
    """One row of values under headings such as `Z4 (nm)`, perhaps after a cell that names the lens."""
    pairs = list(zip(heading, row.cells, strict=True))[number(row.cells[0]) is None :]
    for label, _ in pairs:
        if not TERM_LABEL.fullmatch(label):
            raise InputError(f"the heading {label!r} does not number its term; head the columns Z4, Z5, …")
    brackets = " ".join(bracket for label, _ in pairs for bracket in re.findall(r"[(\[].*?[)\]]", label))
    return ["index", f"value {brackets}"], [Row(row.line, [*pair]) for pair in pairs]


def _columns(heading: list[str], rows: list[Row]) -> tuple[list[columns.Column], list[tuple[str, ...]]]:
    """The columns of numbers; and those that hold only words, such as the modes' names."""
    for row in rows:
        if not row.is_data:
            raise InputError(f"line {row.line} is no row of numbers: {' '.join(row.cells)[:40]!r}")
    table = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    if len(heading) < len(table) and Row(0, heading).is_heading:
        raise InputError(f"its rows have up to {len(table)} cells under {len(heading)} headings")
    if len(heading) != len(table) and not Row(0, heading).is_heading:
        heading = []  # a title
    found, words = [], []
    for place, cells in enumerate(table):
        title = (heading[place] or ("value" if place else "index")) if heading else ""
        if any(number(cell) is not None for cell in cells):
            found.append(columns.Column(title, _numbers(cells, rows)))
        elif any(cells):
            words.append(cells)
    return found, words


def _numbers(cells: tuple[str, ...], rows: list[Row]) -> list[float]:
    commas = [cell for cell in cells if "," in cell]
    doubtful = any("." in cell for cell in cells) or all(map(units.may_be_thousands, commas))
    values = []
    for row, cell in zip(rows, cells, strict=True):
        if (value := number(cell)) is None:
            cause = f"{cell!r} is not a number" if cell else "a value is missing, or the file is cut short"
            raise InputError(f"line {row.line}: {cause}")
        if doubtful and "," in cell:
            raise InputError(f"line {row.line}: the comma in {cell!r} may mark decimals or thousands; use a point")
        values.append(value)
    return values
