"""What our HDF5 files have in common: a format name and version."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import h5py
import numpy as np

from optibench.core.errors import InputError
from optibench.core.files import check_format, existing_file, naming, replacing
from optibench.core.types import FilePath
from optibench.core.version import VERSION

T = TypeVar("T")


@contextmanager
def creating(path: FilePath, name: str, version: int) -> Iterator[h5py.File]:
    """A new file, which appears only once it is whole. Python does the writing, for a plain error on a full disk."""
    created = datetime.now(UTC).isoformat(timespec="seconds")
    with replacing(path) as temporary, temporary.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update(format=name, version=version, software=f"optibench {VERSION}", created=created)
        yield file


def open_checked(path: FilePath, name: str, newest: int) -> h5py.File:
    """Open for reading, even while another process writes."""
    source = existing_file(path)
    with reading(source):
        file = h5py.File(source, "r", locking=False if os.name == "nt" else None)  # there a lock would stop the writer
        try:
            check_format(file.attrs.get("format"), file.attrs.get("version"), name, newest)
        except InputError:
            file.close()
            raise
    return file


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file, and the likely cause, when HDF5 cannot find or read something in it."""
    with naming(path):
        try:
            yield
        except (OSError, KeyError) as error:
            cause = "damaged or cut short" if h5py.is_hdf5(path) else "no HDF5 file"
            raise InputError(f"it is {cause} ({error})") from error


def put_json(group: h5py.Group, name: str, value: Any) -> None:
    """As a dataset, because an attribute holds at most 64 kB."""
    group[name] = json.dumps(value)


def put_json_list(group: h5py.Group, name: str, values: Iterable[Any]) -> None:
    group.create_dataset(name, data=[json.dumps(value) for value in values], dtype=h5py.string_dtype())


def get_json(group: h5py.Group, name: str, index: int | tuple[()] = ()) -> Any:
    return json.loads(group[name][index])


def key(index: int) -> str:
    """A number as a name that sorts."""
    return f"{index:06d}"


def put_fields(group: h5py.Group, record: Any) -> None:
    """A dataclass: arrays as datasets, dicts as JSON, dataclasses as groups, the rest but None as attributes."""
    for name, value in ((field.name, getattr(record, field.name)) for field in fields(record)):
        if is_dataclass(value):
            put_fields(group.create_group(name), value)
        elif isinstance(value, dict):
            put_json(group, name, value)
        elif isinstance(value, np.ndarray):
            group.create_dataset(name, data=value, **({"compression": 1, "shuffle": True} if value.size > 4096 else {}))
        elif value is not None:
            group.attrs[name] = value


def get_fields(group: h5py.Group, kind: type[T]) -> T:
    """The dataclass that `put_fields` wrote."""
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        if isinstance(item := group.get(name), h5py.Group):
            values[name] = get_fields(item, hint)
        elif item is not None:
            values[name] = get_json(group, name) if get_origin(hint) is dict else item[()]
        elif name in group.attrs or type(None) not in get_args(hint):
            value = np.asarray(group.attrs[name]).tolist()
            values[name] = tuple(value) if isinstance(value, list) else value
        else:
            values[name] = None
    return kind(**values)
