"""Writing a run."""

import re
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

import h5py
import numpy as np

from optibench.core.claims import Claims
from optibench.core.errors import InputError
from optibench.core.records import Capture, Response
from optibench.core.storage import hdf5
from optibench.core.storage.conditions import Condition, new_record
from optibench.core.storage.run import FORMAT, VERSION, Event, Run
from optibench.core.storage.slots import Allotment, Entry, SlotWriter, parts_folder
from optibench.core.types import Array, FilePath, Shape

if TYPE_CHECKING:
    from optibench.core.storage.calibration import Calibration

MAX_CAPTURES = 1_000_000
_TEXTS = {"kind": "S12", "text": "S320"}
_EVENT = np.dtype([(n, _TEXTS.get(n, "i4" if n in ("condition", "scene") else "f8")) for n in Event._fields])
_SPARE_EVENTS = 400
_SPARE_BYTES = 20 << 20


@dataclass(frozen=True, eq=False)
class Contents:
    """All that a run holds before its first frame, but the originals' pixels.

    Attributes:
        physical: So many scenes, from the first, stand in the room.
        provenance: It says `through` what the captures are made: the bench, its twin, an ideal camera or an import.
    """

    names: Sequence[str]
    shapes: Sequence[Shape]
    labels: Sequence[dict[str, Any]]
    conditions: Sequence[Condition]
    response: Response
    simulated: bool
    provenance: dict[str, Any]
    shared_labels: dict[str, Any] = field(default_factory=dict)
    physical: int = 0
    calibration: "Calibration | None" = None

    @property
    def planned(self) -> int:
        return sum(condition.planned for condition in self.conditions)

    @property
    def nbytes(self) -> int:
        setups = {condition.setup: condition for condition in self.conditions}.values()
        psfs = sum(psf.image.nbytes for setup in setups for psf in setup.psfs.values())
        probes = sum(4 * probe.times * prod(probe.roi.shape) for setup in setups for probe in setup.probes)
        return 3 * sum(map(prod, self.shapes)) + psfs + probes + sum(c.nbytes for c in self.conditions)


def refuse_existing(path: FilePath, remedy: str = "choose another name") -> None:
    for taken in (Path(path), parts_folder(Path(path))):
        if taken.exists():
            raise InputError(f"{taken}: already exists, and a run is never overwritten; {remedy}")


def check_count(planned: int) -> None:
    if planned > MAX_CAPTURES:
        raise InputError(f"{planned:,} captures are past the limit of {MAX_CAPTURES:,} for one run; split the plan")


def check_room(path: FilePath, needed: int) -> int:
    """Return the free bytes where a run will lie, and refuse one that will not fit."""
    free = shutil.disk_usage(next(folder for folder in Path(path).absolute().parents if folder.exists())).free
    if needed + _SPARE_BYTES > free:
        raise InputError(f"{path}: the run needs {needed / 1e9:.2f} GB, and {free / 1e9:.2f} GB are free")
    return free


class Recorder(Run):
    """A run that this process alone fills. What `commit` or `log` has returned from is on the disk."""

    def __init__(self, path: FilePath, contents: Contents | None = None, originals: Iterable[Array | None] = ()):
        with ExitStack() as stack:
            claims = Claims()
            stack.callback(claims.release)
            claims.take(f"run {Path(path).resolve()}")
            _sweep(Path(path))
            if contents is not None:
                _lay_out(Path(path), contents, originals)
            super().__init__(path)
            stack.callback(super().close)
            self._writer, self._lock = SlotWriter(self.path), Lock()
            stack.callback(self._writer.close)
            self._logged = int(self._log.done().sum())
            self._held = stack.pop_all()

    @classmethod
    def create(cls, path: FilePath, contents: Contents, originals: Iterable[Array | None]) -> Self:
        """The file appears under its name only once it is laid out whole. `open` continues one."""
        return cls(path, contents, originals)

    def close(self) -> None:
        self._held.close()

    def entry(self, condition: int, scene: int, repeat: int, capture: Capture, **readings: Any) -> Entry:
        """A capture, ready for `commit`. `readings` are further fields of its record."""
        about, response, raw = self.conditions[condition], capture.response, capture.raw
        if capture.roi != about.roi:
            raw = np.zeros((len(raw), *about.roi.shape), raw.dtype)
            raw[:, *capture.roi.within(about.roi)] = capture.raw
        known = {"roi": capture.roi, "homography": capture.footprint.matrix, "lost": capture.lost}
        known |= {"exposure_s": response.exposure, "black": response.black, "mixing": response.mixing}
        record = new_record(scene=scene, repeat=repeat, **{"unix_time_s": time.time()} | known | readings)
        return Entry(self.slots(condition), scene * about.repeats + repeat, record, raw)

    def commit(self, entries: Iterable[Entry]) -> None:
        with self._lock:
            self._writer.commit(entries)

    def log(self, kind: str, text: str = "", **about: Any) -> Event:
        """A log that is full keeps its start, and its newest line."""
        event = Event(time.time(), kind, text, **about)
        row = np.array(tuple(v.encode(errors="replace") if isinstance(v, str) else v for v in event), _EVENT)
        with self._lock:
            self._writer.commit([Entry(self._log, min(self._logged, len(self._log) - 1), row)])
            self._logged += 1
        return event


def _sweep(path: Path) -> None:
    """Remove what a process left that was killed while it laid out one of this run's files."""
    own = re.compile(rf"\.{re.escape(path.stem)}\.\d+{re.escape(path.suffix)}")
    beside = [file for file in path.parent.glob(".*") if own.fullmatch(file.name)]
    for file in (*beside, *parts_folder(path).glob(".[0-9]*.[0-9]*.h5")):
        file.unlink()


def _lay_out(path: Path, contents: Contents, originals: Iterable[Array | None]) -> None:
    refuse_existing(path)
    check_count(contents.planned)
    check_room(path, contents.nbytes)
    allotment, references = Allotment(path), sum(p.times for c in contents.conditions for p in c.probes)
    with hdf5.creating(path, FORMAT, VERSION) as file:
        file.attrs.update(simulated=contents.simulated, id=uuid4().hex, physical_scenes=contents.physical)
        hdf5.put_json(file, "provenance", contents.provenance)
        hdf5.put_json(file, "shared_labels", contents.shared_labels)
        hdf5.put_json_list(file, "labels", contents.labels)
        if contents.calibration:
            contents.calibration.write(file.create_group("calibration"))
        hdf5.put_fields(file.create_group("response"), contents.response)
        file.create_dataset("scene_names", data=list(contents.names), dtype=h5py.string_dtype())
        file["scene_shapes"] = np.array(contents.shapes)
        scenes = file.create_group("scenes")
        for index, original in enumerate(originals):
            if original is not None:
                scenes[hdf5.key(index)] = original
        allotment.add(file.create_group("events"), _SPARE_EVENTS + 2 * references + contents.planned // 4, _EVENT)
        setups: dict[int, h5py.Group] = {}
        for index, condition in enumerate(contents.conditions):
            group = file.create_group(f"conditions/{hdf5.key(index)}")
            condition.write(group, allotment, setups.get(condition.setup))
            setups[condition.setup] = group
        refuse_existing(path)
