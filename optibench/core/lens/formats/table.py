"""Lenses as CSV or plain text, as people and spreadsheets save them."""

import re
from dataclasses import replace
from itertools import zip_longest

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.files import check_format
from optibench.core.lens.conventions import CHOICES
from optibench.core.lens.formats import columns, native
from optibench.core.lens.formats.cells import TERM_LABEL, Row, find_separator, number, split
from optibench.core.lens.reading import MAX_VALUES, Reading

_ABOUT_THE_FILE = ("format", "version", "terms")
_KEYS = {*CHOICES, *_ABOUT_THE_FILE, "name", "scene_pixel", "f_number"}
_ALIASES = {"units": "unit", "normalisation": "norm", "normalization": "norm", "ordering": "order"}
_STATEMENT = re.compile(r'[\s#%/"]*(\w+)\s*[:=](.*)')
_COMMENT = re.compile(r'[\s"]*(?:#(?![,;\t][^\W\d]|[A-Z/0]+[!?]|N/A)|%|//)(.*)')  # not `#,value` or `#DIV/0!`
_PADDING = ' \t,;"'


def read(text: str, key: str | None) -> Reading:
    statements, lines, comments = _sort_lines(text)
    if len(lines) > 2 * MAX_VALUES:
        raise InputError(f"it holds {len(lines)} lines; a lens has at most {MAX_VALUES} coefficients")
    if statements.get("format", "").startswith("optibench"):
        check_format(statements["format"], units.number(statements.get("version", "")), native.FORMAT, native.VERSION)
    separator = find_separator(lines)
    heading, rows = _upright(*_find_table(split(lines, separator), split(comments, separator)))
    reading = columns.interpret(_columns(heading, rows), key)
    if (promised := units.number(statements.get("terms", ""))) not in (None, len(reading.values)):
        raise InputError(f"it announces {promised:g} terms and holds {len(reading.values)}: is it cut short?")
    name, scale, stated = native.read_header({k: v for k, v in statements.items() if k not in _ABOUT_THE_FILE})
    return replace(reading, stated=stated.merged(reading.stated), name=name, scale=scale)


def _sort_lines(text: str) -> tuple[dict[str, str], dict[int, str], dict[int, str]]:
    """Statements such as `# unit: um`; then the other lines and the comments, by line number."""
    statements: dict[str, str] = {}
    lines, comments = {}, {}
    for place, line in enumerate(text.splitlines(), 1):
        match = _STATEMENT.fullmatch(line)
        key = _ALIASES.get(match[1].lower(), match[1].lower()) if match else None
        if match and key in _KEYS:
            if statements.setdefault(key, match[2].strip(_PADDING)) != match[2].strip(_PADDING):
                raise InputError(f"line {place} states the {key} a second time, differently")
        elif comment := _COMMENT.fullmatch(line):
            comments[place] = comment[1]
        elif line.strip(_PADDING) and not line.lower().startswith("sep="):
            lines[place] = re.sub(r"(?<=\d) +[#%].*", "", line)
    return statements, lines, comments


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
    named = len(first) > 2 and all(number(cell) is not None for row in rows for cell in row.cells[1:])
    if number(first[0]) is None:
        sideways = named and (len(rows) == 1 or columns.role(first[0]) != "value")
    elif len(rows) == 1 and len(first) > 1 and heading and all(map(TERM_LABEL.fullmatch, heading)):
        rows, sideways = [Row(rows[0].line, heading), *rows], True
    elif len(rows) == 1:
        sideways = not Row(0, heading).is_heading and not TERM_LABEL.fullmatch(first[0])
    else:
        sideways = len(rows) == 2 and len(first) > 4 and not Row(0, heading).is_heading
    if not sideways:
        return heading, rows
    turned = [Row(rows[-1].line, [*cells]) for cells in zip_longest(*(row.cells for row in rows), fillvalue="")]
    return (turned.pop(0).cells if number(first[0]) is None else []), turned


def _columns(heading: list[str], rows: list[Row]) -> list[columns.Column]:
    """The columns of numbers. Those that hold only words, such as the modes' names, are left out."""
    for row in rows:
        if not row.is_data:
            raise InputError(f"line {row.line} is no row of numbers: {' '.join(row.cells)[:40]!r}")
    table = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    if len(heading) < len(table) and Row(0, heading).is_heading:
        raise InputError(f"its rows have up to {len(table)} cells under {len(heading)} headings")
    if len(heading) != len(table) and not Row(0, heading).is_heading:
        heading = []  # a title
    found = []
    for place, cells in enumerate(table):
        title = (heading[place] or ("value" if place else "index")) if heading else ""
        if any(number(cell) is not None for cell in cells):
            found.append(columns.Column(title, _numbers(cells, rows)))
        elif all(units.plain(cell) in columns.UNIT_WORDS for cell in cells):
            raise InputError(f"each row has its own unit ({cells[0]}); state one in the heading of the values")
    return found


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
