"""The lens files that optibench writes: JSON, and CSV that `table` reads back."""

import json
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from optibench.core import paper, units, zernike
from optibench.core.errors import InputError
from optibench.core.files import check_format
from optibench.core.lens import orders
from optibench.core.lens.conventions import CHOICES, INTERNAL, Conventions
from optibench.core.lens.reading import Reading, Scale

if TYPE_CHECKING:
    from optibench.core.lens.lens import Lens

FORMAT, VERSION = "optibench.lens", 1


def to_json(lens: "Lens", conventions: Conventions) -> str:
    header, rows = _express(lens, conventions)
    lines = [f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}," for key, value in header.items()]
    terms = ",\n".join(f"    {json.dumps(row)}" for row in rows)
    return "\n".join(["{", *lines, '  "terms": [', terms, "  ]", "}", ""])


def to_csv(lens: "Lens", conventions: Conventions) -> str:
    header, rows = _express(lens, conventions)
    # A line break or a separator in the name would begin a cell that a spreadsheet may run as a formula.
    header["name"] = " ".join(lens.name.translate(str.maketrans(',;"', "   ")).split())
    lines = [f"# {key}: {value}" for key, value in header.items()]
    lines += [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    return "\n".join([*lines, f"# terms: {len(rows)}", ""])


def _express(lens: "Lens", wanted: Conventions) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The statements at the head of a file, and a row for each index from the first to the lens's last."""
    conventions = replace(replace(INTERNAL, order="noll", unit="um"), **wanted.stated())
    for name in conventions.missing_for_values():
        raise InputError(f"writing this convention needs its {name}, such as {CHOICES[name]}")
    terms = dict(lens.terms)
    if conventions.includes_focus:
        terms[2, 0] = terms.get((2, 0), 0.0) + paper.FOCUS_PATH
    order = str(conventions.order)
    indices = orders.listing(list(terms), order)
    rows = []
    for index, (n, m) in zip(indices, orders.modes_of(indices, order), strict=True):
        value = float(f"{terms.get((n, m), 0.0) / conventions.path_per_value((n, m)):.15g}")
        if index >= (conventions.first or 0):
            rows.append({order: index, "n": n, "m": m, "value": value})
        elif value:
            raise InputError(f"starting at index {conventions.first} would drop {zernike.name((n, m))}")
    header = {"format": FORMAT, "version": VERSION, "name": lens.name} | conventions.stated()
    header.pop("first", None)
    if conventions.wavelength is not None:
        header["wavelength"] = f"{conventions.wavelength * 1e9:.15g}nm"
    if lens.scale is not None:
        header |= {"scene_pixel": f"{lens.scale.scene_pixel * 1e6:.15g}um", "f_number": lens.scale.f_number}
    return header, rows


def read(text: str) -> Reading:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is broken or cut short at line {error.lineno}: {error.msg}") from error
    if isinstance(document, list):
        return Reading([_number(value, "a coefficient") for value in document])
    if not isinstance(document, dict):
        raise InputError("this JSON holds no lens")
    check_format(document.pop("format", None), document.pop("version", None), FORMAT, VERSION)
    rows = document.pop("terms", None)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError('"terms" must be a list such as [{"n": 2, "m": 0, "value": 1.5}]')
    name, scale, stated = read_header(document)
    for row in rows:
        for key in row.keys() - {"n", "m", "value", *orders.PISTON}:
            raise InputError(f'unknown key {key!r} in a term; a term has "n", "m" and "value"')
    values = [_number(row.get("value"), 'a term\'s "value"') for row in rows]
    modes = [(_whole(row, "n"), _whole(row, "m")) for row in rows]
    for row, mode in zip(rows, modes, strict=True):
        for order in row.keys() & orders.PISTON.keys():
            if row[order] != orders.index_of(mode, order):
                raise InputError(f"{order} index {row[order]!r} does not go with (n, m) = {mode}")
    return Reading(values, stated, modes, name=name, scale=scale)


def read_header(statements: dict[str, Any]) -> tuple[str, Scale | None, Conventions]:
    """The name, the scale and the conventions that a file states."""
    rest = dict(statements)
    name, pixel, f_number = (rest.pop(key, None) for key in ("name", "scene_pixel", "f_number"))
    for key in rest.keys() - CHOICES.keys():
        raise InputError(f"unknown key {key!r}; known are name, scene_pixel, f_number, {', '.join(CHOICES)}")
    scale = None
    if pixel is not None:
        scale = Scale(units.length(pixel), _number(units.number(str(f_number)), "the scale's f_number"))
    return str(name or ""), scale, Conventions.parse(**rest)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise InputError(f"the key {key!r} stands twice in one object")
    return dict(pairs)


def _number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{what} must be a number, not {json.dumps(value)[:40]}")
    return float(value)


def _whole(row: dict[str, Any], key: str) -> int:
    value = _number(row.get(key), f'a term\'s "{key}"')
    if not value.is_integer():
        raise InputError(f'a term\'s "{key}" must be a whole number, not {value}')
    return int(value)
