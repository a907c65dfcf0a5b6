"""Which column of a table holds what, and which conventions its headings state."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from optibench.core import units
from optibench.core.errors import InputError, OpenKeyError
from optibench.core.lens.conventions import PHASE_UNITS, WORDS, Conventions
from optibench.core.lens.reading import Reading

_LABEL_WORDS = {"j", "i", "k", "z", "index", "indices", "idx", "term", "terms", "mode", "modes", "no", "nr", "number"}
_VENDOR_WORDS = {"vendor", "thorlabs"}
_VALUE_WORDS = {"value", "values", "coefficient", "coefficients", "coeff", "coeffs", "coef", "amplitude"}
_DEGREE_WORDS = {"n": "n", "radial": "n", "m": "m", "l": "m", "azimuthal": "m", "angular": "m"}


class Column(NamedTuple):
    heading: str
    values: Sequence[float]


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", units.plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)))


def stated_by(heading: str) -> Conventions:
    """The conventions in a heading such as `Noll index` or `OPD (waves at 633 nm, RMS)`."""
    if re.search(r"\b10\s*\^|\b1e[+-]?\d|[x×*]\s*10|\b0[.,]0*1\s*[a-z]", units.plain(heading)):
        raise InputError(f"the column {heading!r} has a factor in its unit; multiply it out")
    stated = Conventions()
    if match := re.search(r"(?<![\d.,])\d+(?:[.,]\d+)?[ _]?[nuµμ]m(?![a-z])", heading):
        rest = heading.replace(match[0], " ")
        if any(WORDS["unit"].get(word) in PHASE_UNITS for word in _words(rest)):
            stated = Conventions.parse(wavelength=match[0].replace("_", ""))
        heading = rest  # otherwise it is a length of something else, and no unit
    words = _words(heading)
    if {"pv", "valley"} & {*words} or ("p", "v") in zip(words, words[1:], strict=False):  # noqa: RUF007
        raise InputError(f"the column {heading!r} is peak-to-valley; give RMS or zero-to-peak coefficients")
    for field in ("order", "norm", "unit", "quantity"):
        for word in words:
            # A bare m is the azimuthal order, as in `c(n, m)`. Metres stand last, or alone in brackets.
            if word == "m" and ("n" in words or not re.search(r"(_m|[(\[]m[)\]])$", heading.strip())):
                continue
            if word in WORDS[field]:
                stated = stated.merged(Conventions.parse(**{field: word}))
    return stated


def role(heading: str) -> str:
    """`n`, `m`, `index` or `value`."""
    words = set(_words(heading))
    if words & _VALUE_WORDS:
        return "value"
    if degrees := {_DEGREE_WORDS[word] for word in words & _DEGREE_WORDS.keys()}:
        plain = words <= _DEGREE_WORDS.keys() | {"order", "degree", "frequency", "index"}
        if plain and len(degrees) == 1:
            return degrees.pop()
    labels = _LABEL_WORDS | WORDS["order"].keys() | _VENDOR_WORDS | {"order", "zernike"}
    return "index" if heading.strip() == "#" or (words and words <= labels) else "value"


def interpret(columns: Sequence[Column], key: str | None) -> Reading:
    """Read numeric columns, with or without headings."""
    if not any(column.heading for column in columns):
        columns = _name_by_content(columns)
    roles = [role(column.heading) for column in columns] if len(columns) > 1 else ["value"]
    by_role = {r: [c for c, own in zip(columns, roles, strict=True) if own == r] for r in ("n", "m", "index")}
    values = _choose([c for c, own in zip(columns, roles, strict=True) if own == "value"], key)
    stated = stated_by(values.heading)

    modes = indices = None
    if by_role["n"] and by_role["m"]:
        modes = list(zip(_whole(by_role["n"][0]), _whole(by_role["m"][0]), strict=True))
    labels = by_role["index"] or ([] if modes else by_role["n"] + by_role["m"])
    named = [column for column in labels if stated_by(column.heading).order]
    if not named and not modes and len(labels) > 1:
        raise InputError(f"several columns could number the terms: {', '.join(c.heading for c in labels)}")
    if labels:
        label = (named or labels)[0]
        indices, stated = _whole(label), stated.merged(stated_by(label.heading if named else ""))
        if not named and _VENDOR_WORDS & {*_words(label.heading)}:  # ANSI order, counted from 1
            indices, stated = [index - 1 for index in indices], stated.merged(Conventions(order="ansi"))
    return Reading(values.values, stated, modes, indices)


def with_words(reading: Reading, columns: Sequence[Sequence[str]]) -> Reading:
    """Take in the columns that hold words. They are passed over only where they cannot change the result."""
    stated = reading.stated
    for cells in columns:
        plain = [units.plain(cell) for cell in cells]
        fields = [field for field in WORDS if all(cell in WORDS[field] for cell in plain)]
        if fields and len({WORDS[fields[0]][cell] for cell in plain}) > 1:
            raise InputError(f"its rows differ in their {fields[0]} ({', '.join(sorted({*cells}))}); use one")
        if fields:
            stated = stated.merged(Conventions.parse(**{fields[0]: cells[0]}))
        elif reading.modes is None and reading.indices is None:
            raise InputError(f"its rows have names ({cells[0]!r}) but no numbers; add a column of indices, or n and m")
        for cell, (n, m) in zip(cells, reading.modes or (), strict=False):
            if m > 0 and {"sin", "sine"} & {*_words(cell)}:
                raise InputError(f"the row ({n}, {m}) says {cell!r}; give a sine term a negative m")
    return replace(reading, stated=stated)


def _name_by_content(columns: Sequence[Column]) -> list[Column]:
    """Without headings a table is: values; index and value; or n, m and value, perhaps after an index."""
    headings = {1: [], 2: ["index"], 3: ["n", "m"], 4: ["index", "n", "m"]}.get(len(columns))
    if headings is None or not all(_is_whole(column.values) for column in columns[:-1]):
        raise InputError(
            f"it holds {len(columns[0].values)} rows of {len(columns)} numbers with no headings; a lens is "
            "one list of values, rows of index and value, or rows of n, m and value"
        )
    return [Column(heading, c.values) for heading, c in zip([*headings, ""], columns, strict=True)]


def _choose(columns: Sequence[Column], key: str | None) -> Column:
    chosen = [column for column in columns if key is None or column.heading.strip() == key]
    if len(chosen) == 1:
        return chosen[0]
    if not columns:
        raise InputError("no column holds coefficients")
    headings = ", ".join(repr(column.heading) for column in columns)
    keys = [column.heading.strip() for column in columns]
    raise OpenKeyError(f"choose the column of coefficients with --key; there are {headings}", keys)


def _is_whole(values: Sequence[float]) -> bool:
    return all(float(value).is_integer() for value in values)


def _whole(column: Column) -> list[int]:
    if not _is_whole(column.values):
        raise InputError(f"the column {column.heading!r} must hold whole numbers")
    return [int(value) for value in column.values]
