"""Lenses in NumPy and MATLAB files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from optibench.core.errors import InputError
from optibench.core.lens.conventions import CHOICES, PAPER, Conventions
from optibench.core.lens.formats import columns
from optibench.core.lens.reading import MAX_VALUES, Reading
from optibench.core.types import Array

_PAPER_KEY = "optics_trained_weights"
_USUAL_NAMES = ("coef", "zern")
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
    arrays = {name: np.squeeze(array) for name, array in found.items()}
    if key is None and _PAPER_KEY in arrays:
        return Reading(_numbers(arrays[_PAPER_KEY]).ravel().tolist(), replace(PAPER, first=4))

    stated = {name: array.item() for name, array in arrays.items() if name in CHOICES and array.ndim == 0}
    numeric = {name: a for name, a in arrays.items() if a.dtype.kind in "fiuc" and name not in stated}
    labels = {name: a for name, a in numeric.items() if a.dtype.kind != "c" and _is_label(name, a)}
    name = _choose({name: a for name, a in numeric.items() if name not in labels} or numeric, key)
    values = _numbers(arrays[name])
    if values.ndim == 2:
        table = values if values.shape[0] >= values.shape[1] else values.T
        found_columns = [columns.Column("", column.tolist()) for column in table.T]
    else:
        found_columns = [columns.Column(n, a.tolist()) for n, a in labels.items() if n != name]
        if any(len(column.values) != values.size for column in found_columns):
            raise InputError(f"{', '.join(labels)} and {name} differ in length")
        found_columns.append(columns.Column(f"{name} value", values.ravel().tolist()))
    reading = columns.interpret(found_columns, None)
    return replace(reading, stated=Conventions.parse(**stated).merged(reading.stated))


def _is_label(name: str, array: Array) -> bool:
    return array.ndim == 1 and columns.role(name) != "value" and bool(np.all(array == np.round(array)))


def _load_numpy(file: Path) -> Mapping[str, Array]:
    with file.open("rb") as stream:
        loaded = np.load(stream, allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


def _load_matlab(file: Path) -> Mapping[str, Array]:
    import h5py
    from scipy.io import loadmat

    if not h5py.is_hdf5(file):
        return {name: value for name, value in loadmat(file).items() if isinstance(value, np.ndarray)}
    with h5py.File(file) as archive:  # MATLAB's -v7.3, which stores text as 16-bit numbers
        return {
            name: np.array("".join(map(chr, item[()].ravel())))
            if item.attrs.get("MATLAB_class") == b"char"
            else np.transpose(item[()])
            for name, item in archive.items()
            if isinstance(item, h5py.Dataset)
        }


def _choose(arrays: Mapping[str, Array], key: str | None) -> str:
    if key is not None:
        names = [key] if key in arrays else []
    else:
        names = [name for name, array in arrays.items() if array.ndim == 1] or list(arrays)
        if len(names) > 1:
            names = [name for name in names if name.lower().startswith(_USUAL_NAMES)]
    if len(names) == 1:
        return names[0]
    if not arrays:
        raise InputError("it holds no array of numbers")
    raise InputError(f"choose the array of coefficients with --key; there are {', '.join(arrays)}")


def _numbers(array: Array) -> Array:
    if array.dtype.kind not in "fiu" or array.ndim > 2 or array.size > 4 * MAX_VALUES:
        raise InputError(f"an array of {array.dtype} with shape {array.shape} is no list of coefficients")
    return array.astype(float)
