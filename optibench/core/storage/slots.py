"""Numbered slots in an HDF5 file, which survive a kill, a full disk and a power cut while they are filled.

HDF5 can lose old data if it is stopped while it changes its own structures, so it never writes to a file that is in
use. Every dataset is contiguous and has its place from the start, and is then filled by plain writes at its offset.
A slot counts once its byte in `done` is set, which happens after its content is on the disk.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from io import FileIO
from math import prod
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import DTypeLike

from optibench.core.errors import InputError
from optibench.core.storage import hdf5
from optibench.core.types import Array

FORMAT, VERSION = "optibench.frames", 1
FILE_BYTES = 1 << 30
"""The frames that one file holds. The rest go into further files, which are made as they are needed."""


def parts_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}.frames")


class Allotment:
    """Lays out slots in a new file that will be called `path`."""

    def __init__(self, path: Path) -> None:
        self._folder, self._room, self._parts = parts_folder(path).name, FILE_BYTES, 0

    def add(
        self, group: h5py.Group, count: int, record: DTypeLike, shape: tuple[int, ...] = (), kind: DTypeLike = "u2"
    ) -> None:
        """`count` slots of one record and, if `shape` is given, one array each."""
        group["done"] = np.zeros(count, np.uint8)
        group["records"] = np.zeros(count, record)  # written out, so that a full disk still has room for them
        if not shape:
            return
        size = prod(shape) * np.dtype(kind).itemsize
        each = max(FILE_BYTES // size, 1)
        blocks = group.create_group("frames")
        blocks.attrs.update(shape=shape, dtype=np.dtype(kind).str, per_block=each)
        for number, first in enumerate(range(0, count, each)):
            length = min(each, count - first)
            if length * size <= self._room:
                self._room -= length * size
                _reserve(blocks, hdf5.key(number), (length, *shape), kind)
            else:
                self._parts += 1
                blocks[hdf5.key(number)] = h5py.ExternalLink(f"{self._folder}/{hdf5.key(self._parts)}.h5", "frames")


def _reserve(group: h5py.Group, name: str, shape: tuple[int, ...], kind: DTypeLike) -> None:
    early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    group.create_dataset(name, shape, kind, dcpl=early, fill_time="never")


class Slots:
    """Each read opens its dataset anew, since an open one caches what another process may have changed."""

    def __init__(self, group: h5py.Group) -> None:
        self.group, self.path = group, Path(group.file.filename)

    def __len__(self) -> int:
        return len(self.group["done"])

    def done(self) -> Array:
        return np.asarray(self.group["done"][()], bool)

    def records(self, *fields: str) -> Array:
        """Those of the slots that are done: whole, or only these fields."""
        done, records = self.done(), self.group["records"]
        return np.asarray((records.fields(list(fields)) if fields else records)[()][done])

    def record(self, index: int) -> np.void:
        self._check(index)
        record: np.void = self.group["records"][index]
        return record

    def frames(self, index: int) -> Array:
        self._check(index)
        number, within = divmod(index, int(self.group["frames"].attrs["per_block"]))
        with self.block(number) as block:
            return np.asarray(block[within])

    def part(self, number: int) -> Path | None:
        """The file that holds a block of frames, if that is not the main one."""
        link = self.group["frames"].get(hdf5.key(number), getlink=True)
        return self.path.parent / link.filename if isinstance(link, h5py.ExternalLink) else None

    def parts(self) -> list[Path]:
        """The further files that hold frames so far."""
        numbers = np.unique(np.flatnonzero(self.done()) // self.group["frames"].attrs["per_block"])
        return [part for number in numbers.tolist() if (part := self.part(number))]

    @contextmanager
    def block(self, number: int) -> Iterator[h5py.Dataset]:
        part = self.part(number)
        with hdf5.open_checked(part, FORMAT, VERSION) if part else nullcontext() as file:
            if file is not None and file.attrs["id"] != self.group.file.attrs["id"]:
                raise InputError(f"{part}: these frames belong to another run")
            yield self.group["frames"][hdf5.key(number)] if file is None else file["frames"]

    def _check(self, index: int) -> None:
        if not (0 <= index < len(self) and self.group["done"][index]):
            raise IndexError(f"slot {index} of {len(self)} holds nothing")


class Entry(NamedTuple):
    slots: Slots
    number: int
    record: Array
    frames: Array | None = None


class SlotWriter:
    """Fills the slots of one file. It is for one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._main = FileIO(path, "r+")
        self._offsets: dict[tuple[Slots, str], int] = {}
        self._blocks: dict[Slots, tuple[int, FileIO, int]] = {}
        self._layouts: dict[Slots, tuple[int, tuple[int, ...], str]] = {}

    def commit(self, entries: Iterable[Entry]) -> None:
        """Once this returns, the entries are on the disk."""
        flags = []
        for slots, number, record, frames in entries:
            if frames is not None:
                self._put_frames(slots, number, frames)
            _put(self._main, self._offset(slots, "records") + number * record.nbytes, record)
            flags.append(self._offset(slots, "done") + number)
        _sync(self._main)
        for offset in flags:
            _put(self._main, offset, np.ones(1, np.uint8))
        _sync(self._main)

    def close(self) -> None:
        for file in (self._main, *(file for _, file, _ in self._blocks.values())):
            file.close()

    def _offset(self, slots: Slots, name: str) -> int:
        if (slots, name) not in self._offsets:
            self._offsets[slots, name] = _offset(slots.group[name])
        return self._offsets[slots, name]

    def _put_frames(self, slots: Slots, index: int, frames: Array) -> None:
        if slots not in self._layouts:
            layout = slots.group["frames"].attrs
            self._layouts[slots] = int(layout["per_block"]), tuple(layout["shape"].tolist()), layout["dtype"]
        each, shape, kind = self._layouts[slots]
        if (frames.shape, frames.dtype.str) != (shape, kind):
            raise ValueError(f"a slot takes {kind} of shape {shape}, not {frames.dtype} of shape {frames.shape}")
        number, within = divmod(index, each)
        if slots not in self._blocks or self._blocks[slots][0] != number:
            self._open_block(slots, number, (min(each, len(slots) - number * each), *shape), kind)
        _, file, offset = self._blocks[slots]
        _put(file, offset + within * frames.nbytes, frames)
        if file is not self._main:
            _sync(file)

    def _open_block(self, slots: Slots, number: int, shape: tuple[int, ...], kind: str) -> None:
        part = slots.part(number)
        if part and not part.exists():
            with hdf5.creating(part, FORMAT, VERSION) as made:
                made.attrs["id"] = slots.group.file.attrs["id"]
                _reserve(made, "frames", shape, kind)
        with slots.block(number) as block:
            offset = _offset(block)
        if slots in self._blocks and self._blocks[slots][1] is not self._main:
            self._blocks[slots][1].close()
        self._blocks[slots] = number, FileIO(part, "r+") if part else self._main, offset


def _offset(dataset: h5py.Dataset) -> int:
    if (offset := dataset.id.get_offset()) is None:
        raise InputError(f"{dataset.file.filename}: it was repacked, and can only be read now")
    return int(offset)


def _put(file: FileIO, offset: int, content: Array) -> None:
    left = np.ascontiguousarray(content).reshape(-1).view(np.uint8).data
    file.seek(offset)
    while left:
        left = left[file.write(left) :]


def _sync(file: FileIO) -> None:
    getattr(os, "fdatasync", os.fsync)(file.fileno())
