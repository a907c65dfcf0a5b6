"""Lenses as CSV or plain text, as people and spreadsheets save them."""

import csv
import re
from dataclasses import replace
from typing import NamedTuple

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.files import check_format
from optibench.core.lens.conventions import CHOICES
from optibench.core.lens.formats import columns, native
from optibench.core.lens.reading import Reading

_KEYS = {*CHOICES, "format", "version", "name", "scene_pixel", "f_number", "terms"}
_ALIASES = {"units": "unit", "normalisation": "norm", "normalization": "norm", "ordering": "order"}
_STATEMENT = re.compile(r'[\s#%/"]*(\w+)\s*[:=][\s,;"]*(.*?)[\s,;"]*')
_COMMENT = re.compile(r'[\s"]*(#|%|//)')
_TERM_LABEL = re.compile(r"[zca][ _]?(\d+)", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_data(self) -> bool:
        """Numbers, perhaps beside a name or two; a title with a number in it is not."""
        numbers = sum(units.number(cell) is not None for cell in self.cells)
        return numbers > 0 and (_number(self.cells[0]) is not None or units.number(self.cells[-1]) is not None)


def read(text: str, key: str | None) -> Reading:
    statements, lines, comments = _sort_lines(text)
    if statements.get("format", "").startswith("optibench"):
        version = units.number(statements.get("version", ""))
        check_format(statements["format"], version, native.FORMAT, native.VERSION)
    heading, rows = _find_table(lines, comments)
    reading = columns.interpret(_columns(heading, rows), key)
    if (promised := units.number(statements.get("terms", ""))) not in (None, len(reading.values)):
        raise InputError(f"it announces {promised:g} terms and holds {len(reading.values)}: it is cut short")
    name, scale, stated = native.read_header(
        {k: v for k, v in statements.items() if k not in ("format", "version", "terms")}
    )
    return replace(reading, stated=stated.merged(reading.stated), name=name, scale=scale)


def _sort_lines(text: str) -> tuple[dict[str, str], dict[int, str], dict[int, str]]:
    """Statements such as `# unit: um`; then the other lines and the comments, by line number."""
    statements: dict[str, str] = {}
    lines, comments = {}, {}
    for number, line in enumerate(text.splitlines(), 1):
        match = _STATEMENT.fullmatch(line)
        key = _ALIASES.get(match[1].lower(), match[1].lower()) if match else None
        if match and key in _KEYS:
            if statements.setdefault(key, match[2]) != match[2]:
                raise InputError(f"line {number} states the {key} a second time, differently")
        elif comment := _COMMENT.match(line):
            comments[number] = line[comment.end() :] if line[comment.end() :][:1] not in ",;\t" else line
        elif line.strip(' \t,;"') and not line.lower().startswith("sep="):
            lines[number] = re.sub(r"\s+[#%].*", "", line) if _number(line.split()[0]) is not None else line
    return statements, lines, comments


def _number(cell: str) -> float | None:
    """The number in a cell, which may be a term's label such as `Z4`."""
    label = _TERM_LABEL.fullmatch(cell)
    return units.number(label[1] if label else cell)


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return re.findall(r"[^\s=:]+(?:\s+[(\[].*?[)\]])?", line)  # a unit in brackets stays with its word
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator(lines: dict[int, str]) -> str | None:
    """The separator that makes the most rows of numbers. None is white space."""

    def numeric_rows(separator: str | None) -> tuple[int, int]:
        rows = [_Row(number, _split(line, separator)) for number, line in lines.items()]
        data = [row.cells for row in rows if row.is_data]
        return len(data), -sum(_number(cell) is None for cells in data for cell in cells)

    best = max((separator for separator in (";", "\t", ",", None)), key=numeric_rows)
    if best in (";", "\t") and not any(best in line.strip(" ;\t") for line in lines.values()):
        return _lone_column_or_pairs(lines)
    return best


def _lone_column_or_pairs(lines: dict[int, str]) -> str:
    """`4,25` is one number with a decimal comma, or an index and a value."""
    texts = {n: line.strip(" ;\t") for n, line in lines.items() if units.number(line.strip(" ;\t")) is not None}
    indices = [text.partition(",")[0] for text in texts.values() if re.fullmatch(r"\d+,\d+", text)]
    above = [line for number, line in lines.items() if number < min(texts, default=0)]
    if above and len(_split(above[-1], ",")) == 2 and columns.role(_split(above[-1], ",")[0]) != "value":
        return ","
    if len(set(indices)) == len(texts) > 0:
        number, text = next(iter(texts.items()))
        raise InputError(
            f"line {number}: {text!r} may be one value with a decimal comma, or an index and a value; "
            "use decimal points, or add the heading index,value"
        )
    return "\t" if any("\t" in line for line in lines.values()) else ";"


def _find_table(lines: dict[int, str], comments: dict[int, str]) -> tuple[list[str], list[_Row]]:
    """The headings, if there are any, and the rows of data. Titles above them are passed over."""
    separator = _separator(lines)
    rows = [_Row(number, _split(line, separator)) for number, line in lines.items()]
    start = next((place for place, row in enumerate(rows) if row.is_data), None)
    if start is None:
        raise InputError("it holds no table of Zernike coefficients")
    # A title such as `Lens 3` looks like data, until the headings follow it.
    for place, row in enumerate(rows[:-1]):
        if not row.is_data and len(row.cells) > 1 and any(columns.role(c) != "value" for c in row.cells):
            start = place + 1 if all(_number(above.cells[0]) is None for above in rows[:place]) else start
    above, rows = rows[:start], rows[start:]
    if _is_sideways(rows):
        turned = [list(cells) for cells in zip(*(row.cells for row in _same_width(rows)), strict=True)]
        heading = turned.pop(0) if _number(turned[0][0]) is None else []
        return heading, [_Row(rows[-1].line, cells) for cells in turned]
    width = len(_same_width(rows)[0].cells)
    candidates = above + [_Row(n, _split(c, separator)) for n, c in comments.items() if n < rows[0].line]
    heading = max(above or candidates, default=_Row(0, [])).cells
    if len(rows) == 1 and width > 1 and all(_TERM_LABEL.fullmatch(cell) for cell in heading or [""]):
        return [], [_Row(rows[0].line, [*pair]) for pair in zip(heading, rows[0].cells, strict=False)]
    if len(rows) == 1 and all(columns.role(cell) == "value" for cell in heading):
        lone = _TERM_LABEL.fullmatch(rows[0].cells[0])
        return [], rows if lone else [_Row(rows[0].line, [cell]) for cell in rows[0].cells]
    if len(heading) != width and any(columns.role(cell) != "value" for cell in heading) and len(heading) > 1:
        heading = _split(",".join(heading).replace(",", " "), None) if len(heading) < width else heading
        if len(heading) != width and separator is not None:
            raise InputError(f"line {rows[0].line} has {width} cells under {len(heading)} headings")
    return heading if len(heading) == width else [], rows


def _is_sideways(rows: list[_Row]) -> bool:
    """Whether each row is what is usually a column: a heading, then a number for each term."""
    first = rows[0].cells
    if _number(first[0]) is None:
        return (
            len(first) > 2
            and all(_number(cell) is not None for row in rows for cell in row.cells[1:])
            and (len(rows) == 1 or columns.role(first[0]) != "value")
        )
    return len(rows) == 2 and len(first) > 4


def _same_width(rows: list[_Row]) -> list[_Row]:
    for row in rows:
        if not row.is_data:
            raise InputError(f"line {row.line} is no row of numbers: {' '.join(row.cells)[:40]!r}")
        if len(row.cells) != len(rows[0].cells):
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells and line {rows[0].line} has "
                f"{len(rows[0].cells)}: a value is missing, or the file is cut short"
            )
    return rows


def _columns(heading: list[str], rows: list[_Row]) -> list[columns.Column]:
    """The columns of numbers. Those that hold only words, such as the modes' names, are left out."""
    found = []
    for place in range(len(rows[0].cells)):
        cells = [row.cells[place] for row in rows]
        values = [_number(cell) for cell in cells]
        title = heading[place] if heading else ""
        if all(value is None for value in values):
            if any(cells):
                _refuse_hidden_conventions(title, cells)
            continue
        for row, cell, value in zip(rows, cells, values, strict=True):
            if value is None:
                raise InputError(f"line {row.line}: {cell or 'an empty cell'!r} is not a number")
        if heading and not title:
            title = "index" if place == 0 else "value"
        found.append(columns.Column(title, [value for value in values if value is not None]))
    return found


def _refuse_hidden_conventions(title: str, cells: list[str]) -> None:
    if all(columns.stated_by(cell).unit for cell in cells):
        raise InputError(f"each row has its own unit ({title or cells[0]}); state one in the values' heading")
