"""Patterns of voltages: checking them, and their text files of one voltage a line."""

import re

import numpy as np
from numpy.typing import ArrayLike

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.files import check_suffix, existing_file, naming, read_text, replacing
from optibench.core.lens.formats import cells
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.types import Array, FilePath

_LARGEST_FILE = 64_000
_COUNTING = (list(range(SEGMENTS)), list(range(1, SEGMENTS + 1)))


def checked_pattern(volts: ArrayLike, part: str, count: int, limits: tuple[float, float]) -> Array:
    """A copy as contiguous doubles, if every voltage is within the limits."""
    pattern = np.array(volts, float)
    if pattern.shape != (count,):
        raise InputError(f"the mirror takes {count} {part} voltages, not an array of shape {pattern.shape}")
    low, high = limits
    for index in np.flatnonzero(~((low <= pattern) & (pattern <= high))):
        raise InputError(
            f"{part} {index + 1} is asked for {pattern[index]:g} V, outside {low:g} to {high:g} V; nothing was sent"
        )
    return pattern


def headroom(volts: Array, limits: tuple[float, float]) -> Array:
    """Each segment's volts to its nearer limit, to the millivolt. One that has none is saturated."""
    return np.asarray(np.minimum(volts - limits[0], limits[1] - volts).round(3))


def save_voltages(volts: ArrayLike, path: FilePath) -> None:
    """40 lines and nothing else, segment 1 first, as the Micro-Manager adapter saves and reads them."""
    check_suffix(path, "a voltage file", ".txt", ".csv")
    pattern = checked_pattern(volts, "segment", SEGMENTS, (-np.inf, np.inf))
    with replacing(path) as temporary:
        temporary.write_text("".join(f"{volt:.4f}\n" for volt in pattern), encoding="ascii")


def load_voltages(path: FilePath) -> Array:
    """40 voltages in a column or a row, or beside their segment numbers. Titles and `#` comments may lead."""
    file = existing_file(path)
    with naming(file):
        if file.stat().st_size > _LARGEST_FILE:
            raise InputError(f"it is too large to be a list of {SEGMENTS} voltages")
        texts = (line.partition("#")[0] for line in read_text(file).splitlines())
        lines = {place: text for place, text in enumerate(texts, 1) if text.strip(' \t,;"')}
        table: list[list[float]] = []
        for row in cells.split(lines, _separator(lines)):
            numbers = [units.number(cell.removesuffix("V")) for cell in row.cells if cell not in ("", "V")]
            finite = [number for number in numbers if number is not None and np.isfinite(number)]
            if not table and (not numbers or numbers[0] is None):
                continue
            if len(finite) < len(numbers) or (table and len(finite) != len(table[0])):
                raise InputError(f"line {row.line}: {lines[row.line].strip()!r} is not a voltage like the others")
            table.append(finite)
        return _voltages(np.array(table, ndmin=2))


def _separator(lines: dict[int, str]) -> str | None:
    """`100,5` is a decimal comma, unless such lines count the segments."""
    wholes = sorted(int(match[1]) for line in lines.values() if (match := re.fullmatch(r"\s*(\d+),\d+\s*", line)))
    return ";" if len(wholes) == SEGMENTS and wholes not in _COUNTING else cells.find_separator(lines)


def _voltages(table: Array) -> Array:
    columns = list(table if len(table) < SEGMENTS else table.T)
    indices = [column for column in columns if sorted(column) in _COUNTING]
    volts = [column for column in columns if sorted(column) not in _COUNTING]
    if indices and not volts:
        raise InputError("it holds the segments' numbers, and no voltages")
    if len(indices) > 1 or len(volts) != 1 or len(volts[0]) != SEGMENTS:
        raise InputError(f"it holds {table.size} numbers; a voltage file has {SEGMENTS}, one a line")
    return np.asarray(volts[0][np.argsort(indices[0])] if indices else volts[0])
