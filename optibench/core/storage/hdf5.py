"""What our HDF5 files have in common: a format name and version, and streams that survive a kill."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from optibench.core.errors import InputError
from optibench.core.files import check_format, existing_file, naming
from optibench.core.types import FilePath
from optibench.core.version import VERSION

T = TypeVar("T")


def stamp(file: h5py.File, name: str, version: int) -> None:
    created = datetime.now(UTC).isoformat(timespec="seconds")
    file.attrs.update(format=name, version=version, software=f"optibench {VERSION}", created=created)


def open_checked(path: FilePath, name: str, newest: int) -> h5py.File:
    """Open for reading, even while another process writes."""
    source = existing_file(path)
    with reading(source):
        file = h5py.File(source, "r", locking=False)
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


def get_json(group: h5py.Group, name: str) -> Any:
    return json.loads(group[name][()])


def put_fields(group: h5py.Group, record: Any) -> None:
    """A dataclass: arrays as datasets, dataclasses as groups and the rest as attributes. None is left out."""
    for name, value in ((field.name, getattr(record, field.name)) for field in fields(record)):
        if is_dataclass(value):
            put_fields(group.create_group(name), value)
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
            values[name] = item[()]
        elif name in group.attrs or type(None) not in get_args(hint):
            value = np.asarray(group.attrs[name]).tolist()
            values[name] = tuple(value) if isinstance(value, list) else value
        else:
            values[name] = None
    return kind(**values)


class Stream:
    """Records of a fixed shape, of which the first `count` are valid.

    Every dataset has its full size and its place in the file from the start, and none ever grows: HDF5 can
    lose old chunks if it is killed while it rearranges their index. A record is flushed before it is counted.
    """

    def __init__(self, group: h5py.Group) -> None:
        self._count = group["count"]
        self._fields = {name: dataset for name, dataset in group.items() if name != "count"}

    @classmethod
    def create(
        cls, group: h5py.Group, capacity: int, fields: Mapping[str, tuple[tuple[int, ...], DTypeLike]]
    ) -> "Stream":
        for name, (shape, dtype) in fields.items():
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            chunks = (1, *shape) if len(shape) > 1 else None
            group.create_dataset(name, (capacity, *shape), dtype, chunks=chunks, dcpl=early, fill_time="never")
        group["count"] = np.zeros(1, np.int64)
        return cls(group)

    def __len__(self) -> int:
        return int(self._count[0])

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not 0 <= index < len(self):
            raise IndexError(f"record {index} of {len(self)}")
        return {name: dataset[index] for name, dataset in self._fields.items()}

    def append(self, **record: ArrayLike) -> None:
        index = len(self)
        for name, dataset in self._fields.items():
            dataset[index] = record[name]
        self._count.file.flush()
        self._count[0] = index + 1
        self._count.file.flush()
