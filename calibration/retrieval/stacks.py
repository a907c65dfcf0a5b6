"""Through-focus stacks in TIFF, HDF5 and NumPy files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import tifffile
from numpy.typing import ArrayLike

from optibench.core.errors import InputError
from optibench.core.files import existing_file, naming
from optibench.core.types import Array, FilePath

MAX_PLANES = 256
MAX_PIXELS = 500_000_000
SMALLEST = 16


class _Stored(NamedTuple):
    """An array that is read only when indexed, and a letter for each axis if the file states them."""

    array: Any
    axes: str | None


def read_stack(path: FilePath, *, key: str | None = None, axes: str | None = None) -> Array:
    """Planes × rows × columns, as recorded.

    `key` names an HDF5 dataset or numbers a TIFF series, where there are several. `axes` says what each of the
    array's axes is, as `yxz`; a number in a letter's place picks that entry, as in `0,z,y,x`.
    """
    file = existing_file(path)
    with naming(file), _opened(file, key) as stored:
        shape = tuple(stored.array.shape)
        labels = _parse_axes(axes, shape) if axes else _obvious_axes(stored, shape)
        lengths = dict(zip(labels, shape, strict=True))
        _check_shape((lengths.get("z", 1), lengths["y"], lengths["x"]))
        kept = [label for label in labels if isinstance(label, str)]
        chosen = stored.array[tuple(slice(None) if label in kept else label for label in labels)]
        return check_stack(np.array(chosen).transpose([kept.index(axis) for axis in "zyx" if axis in kept]))


def check_stack(frames: ArrayLike) -> Array:
    stack = np.asarray(frames)
    if stack.dtype.kind not in "fiu" or stack.ndim not in (2, 3):
        raise InputError(
            f"a stack is planes × rows × columns of real numbers, not {stack.dtype} of shape {stack.shape}"
        )
    stack = stack if stack.ndim == 3 else stack[None]
    _check_shape(stack.shape)
    return stack


def _check_shape(shape: Sequence[int]) -> None:
    planes, rows, columns = shape
    if not 1 <= planes <= MAX_PLANES or min(rows, columns) < SMALLEST or prod(shape) > MAX_PIXELS:
        raise InputError(
            f"{planes} planes of {rows} × {columns} pixels are outside the limits: 1 to {MAX_PLANES} planes, at least "
            f"{SMALLEST} pixels across, and {MAX_PIXELS:,} in all; check the axes, or crop the stack"
        )


def _parse_axes(axes: str, shape: tuple[int, ...]) -> list[str | int]:
    words = [word.strip() for word in axes.lower().split(",")] if "," in axes else list(axes.lower().strip())
    labels: list[str | int] = [int(word) if word.isdecimal() else word for word in words]
    if len(labels) != len(shape) or sorted(word for word in words if not word.isdecimal()) not in (
        ["x", "y"],
        ["x", "y", "z"],
    ):
        raise InputError(
            f"--axes {axes} does not describe an array of shape {shape}: name z, y and x once each, and give a "
            "number for every other axis, as in 0,z,y,x"
        )
    for label, length in zip(labels, shape, strict=True):
        if isinstance(label, int) and label >= length:
            raise InputError(f"--axes {axes} picks entry {label} of an axis of {length}; entries count from 0")
    return labels


def _obvious_axes(stored: _Stored, shape: tuple[int, ...]) -> list[str | int]:
    """As the file states them; else z, y, x, provided that the shape does not suggest z last."""
    long = [axis for axis, length in enumerate(shape) if length != 1]
    found = "zyx"[-len(long) :]
    stated = stored.axes and "".join(stored.axes[axis] for axis in long)
    if stated:
        found = stated.translate(str.maketrans("iqt", "zzz"))  # pages or time, where there is no other z
    clear = len(found) == len(long) and sorted(found) in (["x", "y"], ["x", "y", "z"])
    if clear and not stated and len(long) == 3:
        planes, rows, columns = (shape[axis] for axis in long)
        clear = planes < min(rows, columns) or planes != rows == columns
    if not clear:
        named = f", axes {stored.axes.upper()}" if stored.axes else ""
        raise InputError(
            f"it is not clear which axes of its array (shape {shape}{named}) are z, y and x; say so with --axes, "
            "as zyx or yxz, with a number to pick one entry of any other axis, as 0,z,y,x"
        )
    return [found[long.index(axis)] if axis in long else 0 for axis in range(len(shape))]


@contextmanager
def _opened(file: Path, key: str | None) -> Iterator[_Stored]:
    suffix = file.suffix.lower()
    try:
        if suffix in (".tif", ".tiff", ".btf"):
            with tifffile.TiffFile(file) as tiff:
                yield _in_tiff(tiff, key)
        elif h5py.is_hdf5(file) or suffix in (".h5", ".hdf5"):
            with h5py.File(file, "r", locking=False) as archive:
                yield _in_hdf5(archive, key)
        elif suffix != ".npy":
            raise InputError("a stack is a TIFF, HDF5 or .npy file")
        elif key is not None:
            raise InputError("a .npy file holds one array; leave --key out")
        else:
            yield _Stored(np.lib.format.open_memmap(file, "r"), None)
    except InputError:
        raise
    except Exception as error:  # the loaders raise many unrelated kinds for one cause
        raise InputError(f"it is damaged, cut short, or no plain {suffix} file ({error})") from error


def _choose(names: Sequence[str], key: str | None, what: str) -> str:
    if not names:
        raise InputError("it holds no images")
    if key is None and len(names) == 1:
        return names[0]
    if key is None or key.strip("/") not in names:
        raise InputError(f"choose the {what} with --key; there are {', '.join(names[:12])}{', …' * (len(names) > 12)}")
    return key.strip("/")


def _in_hdf5(archive: h5py.File, key: str | None) -> _Stored:
    names: list[str] = []
    archive.visit(names.append)
    images = [name for name in names if sum(n >= SMALLEST for n in getattr(archive[name], "shape", None) or ()) > 1]
    dataset = archive[_choose(images, key, "dataset")]
    labels = [dimension.label.lower() for dimension in dataset.dims]
    if not any(labels):
        stated = dataset.attrs.get("axes", "")
        text = (stated.decode() if isinstance(stated, bytes) else str(stated)).lower()
        labels = [word.strip() for word in text.split(",")] if "," in text else list(text)
    if len(labels) != dataset.ndim or not {"x", "y"} <= set(labels):
        return _Stored(dataset, None)
    return _Stored(dataset, "".join(label if len(label) == 1 else "?" for label in labels))


def _in_tiff(tiff: tifffile.TiffFile, key: str | None) -> _Stored:
    series = tiff.series
    # Frames that were appended one by one may each be a series of their own.
    paged = key is None and len(series) > 1 and all(len(s.shape) == 2 and s.shape == series[0].shape for s in series)
    chosen = series if paged else [series[int(_choose([str(n) for n in range(len(series))], key, "series"))]]
    if sum(part.size for part in chosen) > MAX_PIXELS:
        raise InputError(f"it holds more than {MAX_PIXELS:,} pixels, which is the limit; crop the stack")
    if _is_cut_short(tiff):
        raise InputError("it is cut short, so that planes are missing; copy it again")
    if paged:
        return _Stored(np.stack([part.asarray() for part in chosen]), "zyx")
    axes = chosen[0].axes.lower()
    if chosen[0].kind == "shaped" and not (tiff.shaped_metadata or [{}])[int(key or 0)].get("axes"):
        # The writer was given a bare array. It stores 3 or 4 planes as colours, and that says nothing of them.
        return _Stored(chosen[0].asarray(), None)
    return _Stored(chosen[0].asarray(), axes)


def _is_cut_short(tiff: tifffile.TiffFile) -> bool:
    """tifffile gives the pages that it finds, but a missing plane would move the stack's middle."""
    handle, layout = tiff.filehandle, tiff.tiff
    handle.seek(tiff.pages.next_page_offset or 0)
    unfinished = handle.read(layout.offsetsize) != bytes(layout.offsetsize)
    announced = (tiff.imagej_metadata or {}).get("images", 0)
    return unfinished or announced > sum(part.size // part.keyframe.size for part in tiff.series)
