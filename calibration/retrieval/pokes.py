"""Stacks recorded for each actuator and command: one HDF5 file, or a table that lists stack files."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from optibench.calibration.retrieval.stacks import read_stack
from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.files import existing_file, naming, read_text
from optibench.core.storage import hdf5
from optibench.core.tables import beside
from optibench.core.types import Array, FilePath

_COLUMNS = ("actuator", "command", "file")


class Poke(NamedTuple):
    """One actuator at one command, the others at rest. `frames` reads the stack when it is needed."""

    actuator: str
    command: float
    frames: Callable[[], Array]


@dataclass(frozen=True, eq=False)
class Pokes:
    """`z` is the planes' positions in metres, if the file states them. An actuator may have no stack."""

    actuators: list[str]
    stacks: list[Poke]
    z: Array | None = None


def read_pokes(path: FilePath, *, key: str | None = None, axes: str | None = None) -> Pokes:
    """Read an HDF5 file of pokes, or a table. `key` and `axes` are `read_stack`'s, for the files in a table."""
    file = existing_file(path)
    if h5py.is_hdf5(file) or file.suffix.lower() in (".h5", ".hdf5"):
        if key or axes:
            raise InputError(f"{file}: --key and --axes are for the stacks that a table lists; this layout is fixed")
        with hdf5.reading(file), h5py.File(file, "r", locking=False) as archive:
            return _in_hdf5(archive, file)
    with naming(file):
        stacks = [
            Poke(actuator, command, partial(read_stack, stack, key=key, axes=axes))
            for actuator, command, stack in _rows(file)
        ]
        if not stacks:
            raise InputError("it lists no stack")
    return Pokes(list(dict.fromkeys(poke.actuator for poke in stacks)), stacks)


def _in_hdf5(archive: h5py.File, file: Path) -> Pokes:
    shape: tuple[int, ...] = getattr(archive.get("frames"), "shape", ())
    if not shape or len(shape) != 5 or "command" not in archive:
        raise InputError("it needs the datasets frames (actuator × command × z × y × x) and command")

    def numbers(name: str, *shapes: tuple[int, ...]) -> Array:
        values = np.asarray(archive[name])
        if values.shape not in shapes or values.dtype.kind not in "fiub" or not np.isfinite(values).all():
            raise InputError(
                f"{name} must hold finite numbers of shape {' or '.join(map(str, shapes))}, to match frames"
            )
        return values

    commands = np.broadcast_to(numbers("command", shape[1:2], shape[:2]), shape[:2])
    present = numbers("present", shape[:2]) if "present" in archive else np.ones(shape[:2])
    names = [str(number) for number in range(1, shape[0] + 1)]
    if "actuator" in archive:
        stated = np.ravel(archive["actuator"]).tolist()
        names = [name.decode(errors="replace") if isinstance(name, bytes) else str(name) for name in stated]
        if not len(set(names)) == len(names) == shape[0]:
            raise InputError(f"actuator must hold {shape[0]} different names, to match frames")
    stacks = [
        Poke(
            names[row],
            float(commands[row, column]),
            partial(read_stack, file, key="frames", axes=f"{row},{column},z,y,x"),
        )
        for row, column in np.argwhere(present)
    ]
    return Pokes(names, stacks, numbers("z_um", shape[2:3]) * 1e-6 if "z_um" in archive else None)


def _rows(file: Path) -> Iterator[tuple[str, float, Path]]:
    lines = read_text(file).split("\n")
    start, separator, heading = _heading(lines)
    table = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        for cells in table:
            row = dict(zip(heading, map(str.strip, cells), strict=False))
            actuator, command, name = (row.get(column, "") for column in _COLUMNS)
            if (
                not any(row.values())
                or cells[0].startswith("#")
                or tuple(map(units.plain, (actuator, command, name))) == _COLUMNS
            ):
                continue
            with naming(f"line {start + table.line_num}"):
                if not (actuator and command and name) or any(cell.strip() for cell in cells[len(heading) :]):
                    raise InputError(f"its cells do not match the heading, {separator.join(heading)}")
                yield actuator, _command(command), existing_file(beside(file, name))
    except csv.Error as error:
        raise InputError(f"line {start + table.line_num}: {error}") from error


def _heading(lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of the line that names the columns, its separator, and the names."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            names = [units.plain(cell).strip('" ') for cell in line.split(separator)]
            if all(names.count(column) == 1 for column in _COLUMNS):
                return number, separator, names
    raise InputError(f"it is no HDF5 file, and no table with the heading {','.join(_COLUMNS)}")


def _command(text: str) -> float:
    if units.may_be_thousands(text):
        raise InputError(f"the comma in {text!r} may mark decimals or thousands; use a point or nothing")
    value = units.number(text)
    if value is None or not isfinite(value):
        raise InputError(f"the command {text!r} is no plain number")
    return value
