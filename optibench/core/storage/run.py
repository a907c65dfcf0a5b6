"""A run: scenes, and their captures under named conditions, in one HDF5 file."""

import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np

from optibench.core.errors import InputError
from optibench.core.files import replacing
from optibench.core.lens import Conventions, Lens
from optibench.core.lens.formats import native
from optibench.core.records import Capture, Footprint, Psf, Response
from optibench.core.storage import hdf5
from optibench.core.types import Array, FilePath, Roi

if TYPE_CHECKING:  # it needs torch, and looking at a run should not
    from optibench.core.storage.calibration import Calibration

FORMAT, VERSION = "optibench.run", 1


@dataclass(frozen=True, eq=False)
class Condition:
    """One lens on the bench, with all that is known of it before the first frame.

    Attributes:
        fit: `LensFit.summary()`.
        psfs: The twin's `designed` and `reachable` PSF for the point source, and `screen` for the scenes.
        roi: The camera's region for every scene.
        scale: Sensor pixels per scene pixel.
    """

    name: str
    designed: Lens
    reachable: Lens
    fit: dict[str, Any]
    psfs: dict[str, Psf]
    roi: Roi
    scale: float


class Run:
    """A run opened for reading. It may still be growing."""

    def __init__(self, file: h5py.File) -> None:
        self._file, self.path = file, Path(file.filename)
        with hdf5.reading(self.path):
            self._groups = list(file["conditions"].values())
            self._captures = [hdf5.Stream(group["captures"]) for group in self._groups]
            self._psfs = [hdf5.Stream(group["measured_psf"]) for group in self._groups]
            self.simulated = bool(file.attrs["simulated"])
            self.scene_names: list[str] = file["scene_names"].asstr()[()].tolist()
            self.provenance: dict[str, Any] = hdf5.get_json(file, "provenance")
            self.provenance |= {key: file.attrs[key] for key in ("software", "created")}

    @classmethod
    def open(cls, path: FilePath) -> Self:
        return cls(hdf5.open_checked(path, FORMAT, VERSION))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @cached_property
    def conditions(self) -> list[Condition]:
        with hdf5.reading(self.path):
            return [
                Condition(
                    name=group.attrs["name"],
                    designed=_read_lens(group["designed_lens"]),
                    reachable=_read_lens(group["reachable_lens"]),
                    fit=hdf5.get_json(group, "fit"),
                    psfs={name: Psf(psf[()], _roi(psf)) for name, psf in group["psfs"].items()},
                    roi=_roi(group),
                    scale=float(group.attrs["scale"]),
                )
                for group in self._groups
            ]

    @cached_property
    def response(self) -> Response:
        return hdf5.get_fields(self._file["response"], Response)

    @property
    def findings(self) -> dict[str, Any]:
        """What the run's calibration found."""
        return dict(hdf5.get_json(self._file["calibration"], "summary"))

    def count(self, condition: int) -> int:
        """The captures made so far under a condition. Capture i is of scene i."""
        return len(self._captures[condition])

    def scene(self, index: int) -> Array:
        """The original: 8-bit sRGB, rows × columns × 3."""
        with hdf5.reading(self.path):
            return np.asarray(self._file["scenes"][_key(index)])

    def capture(self, condition: int, scene: int) -> Capture:
        about = self.conditions[condition]
        with hdf5.reading(self.path):
            record = self._captures[condition][scene]
            height, width, _ = self._file["scenes"][_key(scene)].shape
        footprint = Footprint(record["homography"], height, width)
        margin = about.psfs["screen"].reach
        return Capture(record["raw"], about.roi, footprint, self.response, margin, float(record["lost"]))

    def measured_psf(self, condition: int) -> Psf | None:
        stream = self._psfs[condition]
        return Psf(stream[0]["image"], self.conditions[condition].psfs["reachable"].roi) if len(stream) else None

    def likeness(self, condition: int) -> float | None:
        """The measured PSF's correlation with the intended one."""
        stream = self._psfs[condition]
        return float(stream[0]["likeness"]) if len(stream) else None

    def summary(self) -> dict[str, Any]:
        counts = [len(stream) for stream in self._captures]
        planned = len(self.scene_names) * len(counts)
        return {
            "planned": planned,
            "captures": sum(counts),
            "complete": sum(counts) == planned,
            "simulated": self.simulated,
            "scenes": len(self.scene_names),
            "conditions": [
                {"name": group.attrs["name"], "captures": count}
                for group, count in zip(self._groups, counts, strict=True)
            ],
            "created": self.provenance["created"],
            "software": self.provenance["software"],
        }


class RunWriter(Run):
    """A run that is being recorded. What `add_capture` has returned from survives a kill."""

    @classmethod
    def create(
        cls,
        path: FilePath,
        *,
        names: Sequence[str],
        scenes: Iterable[Array],
        conditions: Sequence[Condition],
        response: Response,
        calibration: "Calibration",
        provenance: dict[str, Any],
    ) -> Self:
        """Lay out the whole file. It appears under its name only once that has succeeded."""
        refuse_existing(path)
        frames = 1 if response.bayer else 3
        with replacing(path) as temporary:
            needed = sum(2 * frames * c.roi.height * c.roi.width for c in conditions) * len(names)
            if needed > (free := shutil.disk_usage(temporary.parent).free):
                raise InputError(f"{path}: the run needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free")
            with h5py.File(temporary, "w") as file:
                hdf5.stamp(file, FORMAT, VERSION)
                file.attrs["simulated"] = calibration.simulated
                hdf5.put_json(file, "provenance", provenance)
                calibration.write(file.create_group("calibration"))
                hdf5.put_fields(file.create_group("response"), response)
                file.create_dataset("scene_names", data=list(names), dtype=h5py.string_dtype())
                for index, scene in enumerate(scenes):
                    file[f"scenes/{_key(index)}"] = scene
                for index, condition in enumerate(conditions):
                    _lay_out(file.create_group(f"conditions/{_key(index)}"), condition, len(names), frames)
            refuse_existing(path)
        return cls(h5py.File(path, "r+", locking=False))

    def add_psf(self, condition: int, psf: Psf, likeness: float) -> None:
        self._psfs[condition].append(image=psf.image, likeness=likeness, unix_time_s=time.time())

    def add_capture(self, condition: int, capture: Capture) -> None:
        self._captures[condition].append(
            raw=capture.raw, homography=capture.footprint.matrix, lost=capture.lost, unix_time_s=time.time()
        )


def refuse_existing(path: FilePath) -> None:
    if Path(path).exists():
        raise InputError(f"{path}: already exists, and a run is never overwritten; choose another name")


def _lay_out(group: h5py.Group, condition: Condition, scenes: int, frames: int) -> None:
    group.attrs.update(name=condition.name, roi=condition.roi, scale=condition.scale)
    group["designed_lens"] = native.to_json(condition.designed, Conventions())
    group["reachable_lens"] = native.to_json(condition.reachable, Conventions())
    hdf5.put_json(group, "fit", condition.fit)
    for name, psf in condition.psfs.items():
        group.create_dataset(f"psfs/{name}", data=psf.image).attrs["roi"] = psf.roi
    clock = {"unix_time_s": ((), "f8")}
    image = {"image": (condition.psfs["reachable"].image.shape, "f4"), "likeness": ((), "f8")}
    hdf5.Stream.create(group.create_group("measured_psf"), 1, image | clock)
    fields = {"raw": ((frames, *condition.roi.shape), "u2"), "homography": ((3, 3), "f8"), "lost": ((), "f8")}
    hdf5.Stream.create(group.create_group("captures"), scenes, fields | clock)


def _key(index: int) -> str:
    return f"{index:06d}"


def _roi(item: h5py.HLObject) -> Roi:
    return Roi(*item.attrs["roi"].tolist())


def _read_lens(dataset: h5py.Dataset) -> Lens:
    return Lens.from_reading(native.read(dataset.asstr()[()]), Conventions())
