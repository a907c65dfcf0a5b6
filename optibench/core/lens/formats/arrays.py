"""Lenses in NumPy and MATLAB files."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from optibench.core.errors import InputError, OpenKeyError
from optibench.core.lens.conventions import CHOICES, PAPER, Conventions
from optibench.core.lens.formats import columns
from optibench.core.lens.formats.statements import key_of
from optibench.core.lens.reading import MAX_VALUES, Reading
from optibench.core.types import Array

_PAPER_KEY = "optics_trained_weights"
_MAX_BYTES = 256 << 20


def read(file: Path, key: str | None) -> Reading:
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"the file is larger than {_MAX_BYTES >> 20} MB; save the coefficients alone")
    try:
        found = _load_matlab(file) if file.suffix.lower() == ".mat" else _load_numpy(file)
    except Exception as error:  # the loaders raise many unrelated kinds for one cause
        if "pickle" in str(error):
            raise InputError("it is no plain array: it is damaged, or holds pickled objects") from error
        raise InputError(f"it is damaged, cut short, or no {file.suffix} file ({error})") from error
    arrays = {name: np.atleast_1d(np.squeeze(array)) for name, array in found.items()}
    if key is None and _PAPER_KEY in arrays:
        return Reading(_numbers(arrays[_PAPER_KEY]).ravel().tolist(), replace(PAPER, first=4))

    stated = {name: a.item() for name, a in arrays.items() if key_of(name) in CHOICES and a.size == 1}
    numeric = {name: a for name, a in arrays.items() if a.dtype.kind in "fiuc" and name not in stated}
    labels = {
        name: a
        for name, a in numeric.items()
        if a.ndim == 1 and columns.role(name.rpartition(".")[2]) != "value" and _is_whole(a)
    }
    others = {name: a for name, a in numeric.items() if name not in labels} or numeric
    name = _choose(others, key)
    values = _numbers(arrays[name])
    if values.ndim == 2:
        table = values if values.shape[0] >= values.shape[1] else values.T
        found_columns = [columns.Column("", column.tolist()) for column in table.T]
    else:
        found_columns = [
            columns.Column(n.rpartition(".")[2], a.tolist())
            for n, a in labels.items()
            if n != name and a.size == values.size
        ]
        if key is None and not found_columns:
            _refuse_unread_labels(name, numeric, labels)
        found_columns.append(columns.Column(f"{name} value", values.tolist()))
    reading = columns.interpret(found_columns, None)
    conventions = Conventions.parse(**{key_of(name): value for name, value in stated.items()})
    return replace(reading, stated=conventions.merged(reading.stated))


def _refuse_unread_labels(name: str, arrays: Mapping[str, Array], labels: Collection[str]) -> None:
    """Whole numbers beside the coefficients may be their indices, and reading by place would then be wrong."""
    for other, array in arrays.items():
        could_label = other in labels or arrays[name].size in array.shape
        if other != name and array.size > 1 and could_label and _is_whole(array):
            raise OpenKeyError(
                f"{other} may number the terms of {name}; name such an array noll, ansi, fringe or index, or "
                f"n and m, with one entry for each term; or pass it over with --key {name}",
                [name],
            )


def _is_whole(array: Array) -> bool:
    return array.dtype.kind != "c" and bool(np.all(array == np.round(array)))


def _load_numpy(file: Path) -> Mapping[str, Array]:
    with file.open("rb") as stream:
        loaded = np.load(stream, allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


def _load_matlab(file: Path) -> Mapping[str, Array]:
    import h5py
    from scipy.io import loadmat

    def variables(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
        for name, item in group.items():
            if name.startswith(("__", "#")):
                continue
            if isinstance(item, Mapping):  # a struct
                yield from variables(item, f"{prefix}{name}.")
            elif isinstance(item, h5py.Dataset) and item.attrs.get("MATLAB_class") == b"char":
                yield prefix + name, np.array("".join(map(chr, item[()].ravel())))  # -v7.3 stores text as numbers
            else:
                yield prefix + name, np.asarray(item)

    if not h5py.is_hdf5(file):
        return dict(variables(loadmat(file, simplify_cells=True)))
    with h5py.File(file) as archive:
        return dict(variables(archive))


def _choose(arrays: Mapping[str, Array], key: str | None) -> str:
    """The array asked for; or the only one; or the only one that is named like coefficients."""
    if key is not None:
        names = [key] if key in arrays else []
    else:
        names = [name for name, array in arrays.items() if array.size > 1] or list(arrays)
        if len(names) > 1:
            names = [name for name in names if "coef" in name.lower()]
    if len(names) == 1:
        return names[0]
    if not arrays:
        raise InputError("it holds no array of numbers")
    raise OpenKeyError(f"choose the array of coefficients with --key; there are {', '.join(arrays)}", list(arrays))


def _numbers(array: Array) -> Array:
    if array.dtype.kind not in "fiu" or array.ndim > 2 or array.size > 4 * MAX_VALUES:
        raise InputError(f"an array of {array.dtype} with shape {array.shape} is no list of coefficients")
    return array.astype(float)
