"""What a run knows of its scenes and conditions before the first frame, and how the file holds that."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import count
from math import prod
from typing import Any, NamedTuple

import h5py
import numpy as np

from optibench.core.lens import Conventions, Lens
from optibench.core.lens.formats import native
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.records import Psf
from optibench.core.storage import hdf5
from optibench.core.storage.slots import Allotment
from optibench.core.types import Array, Roi

RECORD = np.dtype(
    [
        *((name, "i4") for name in ("scene", "repeat", "attempt")),
        ("roi", "i4", 4),
        *((name, "f8") for name in ("unix_time_s", "exposure_s", "gain", "stage_position_m", "camera_c", "mirror_c")),
        *((name, "f8") for name in ("lost", "saturated", "mismatch", "likeness")),
        ("volts", "f8", SEGMENTS),
        ("arm_volts", "f8", 3),
        ("homography", "f8", (3, 3)),
        ("black", "f8", 3),
        ("mixing", "f8", (3, 3)),
    ]
)
"""What is kept with each capture, dark and measured PSF."""
_CLEAR_CORE, _CLEAR_RMS = 4.0, 40e-9  # scene pixels; and a wavefront that is flat by Maréchal's rule


def new_record(**values: Any) -> Array:
    """A `RECORD`. What is not given, or is None, is NaN or -1."""
    record = np.empty((), RECORD)
    for name in RECORD.names or ():
        record[name] = -1 if RECORD[name].base.kind == "i" else np.nan
    for name, value in values.items():
        if value is not None:
            record[name] = value
    return record


def unused_name(plain: str, taken: Container[str]) -> str:
    """The name itself, or else with the first free number after it."""
    return next(name for n in count(1) if (name := plain + f" ({n})" * (n > 1)) not in taken)


class Probe(NamedTuple):
    """A PSF to measure, `times` times.

    Attributes:
        primary: The screen's colour that a dot is shown in; None for the point source.
        travel: How far the camera stands behind the focus, in metres.
        place: The dot's rows and columns from the axis, on the sensor.
    """

    name: str
    roi: Roi
    primary: int | None = None
    travel: float = 0.0
    place: tuple[int, int] = (0, 0)
    times: int = 1


@dataclass(frozen=True, eq=False)
class Condition:
    """One way to see the scenes: a lens, at one stage position and exposure.

    Attributes:
        roi: The camera's region for every scene.
        frames: How many raw frames make a capture.
        scenes: It sees so many of the run's scenes, from the first.
        setup: Conditions that differ only in exposure share this number, and their PSFs.
        scale: Sensor pixels per scene pixel.
        exposure: In seconds. Each capture states what it really got.
        travel: How far the camera stands behind the scenes' focus, in metres.
        blur: Scene pixels across the circle that holds 90 % of the screen's light.
        core: Scene pixels across the even square that is as sharp as the sharpest colour. A halo does not widen it.
        fit: `LensFit.summary()`.
        psfs: `screen`, on the captures' pixels; and `designed` and `reachable`, for the point source.
    """

    name: str
    roi: Roi
    frames: int
    scenes: int
    repeats: int = 1
    setup: int = 0
    scale: float = 1.0
    exposure: float | None = None
    travel: float = 0.0
    darks: int = 0
    blur: float | None = None
    core: float | None = None
    designed: Lens | None = None
    reachable: Lens | None = None
    fit: dict[str, Any] = field(default_factory=dict)
    psfs: dict[str, Psf] = field(default_factory=dict)
    probes: tuple[Probe, ...] = ()

    @property
    def is_clear(self) -> bool:
        """Whether it hides next to nothing, as a flat mirror does."""
        flat = self.designed is not None and self.designed.rms < _CLEAR_RMS and not self.travel
        return flat or (self.core or np.inf) < _CLEAR_CORE

    @property
    def planned(self) -> int:
        return self.scenes * self.repeats

    @property
    def nbytes(self) -> int:
        """Of its captures and darks."""
        frames = self.planned * self.frames + self.darks
        return (self.planned + self.darks) * RECORD.itemsize + frames * 2 * prod(self.roi.shape)

    def write(self, group: h5py.Group, allotment: Allotment, same_setup: h5py.Group | None) -> None:
        group.attrs.update({name: value for name in _SCALARS if (value := getattr(self, name)) is not None})
        group.attrs["roi"] = self.roi
        if same_setup is None:
            self._write_setup(group.create_group("lens"), allotment)
        else:
            group["lens"] = same_setup["lens"]
        allotment.add(group.create_group("darks"), self.darks, RECORD, (1, *self.roi.shape))
        allotment.add(group.create_group("captures"), self.planned, RECORD, (self.frames, *self.roi.shape))

    def _write_setup(self, group: h5py.Group, allotment: Allotment) -> None:
        for name in ("designed", "reachable"):
            if (lens := getattr(self, name)) is not None:
                group[name] = native.to_json(lens, Conventions())
        hdf5.put_json(group, "fit", self.fit)
        psfs, measured = group.create_group("psfs"), group.create_group("measured", track_order=True)
        for name, psf in self.psfs.items():
            psfs.create_dataset(name, data=psf.image).attrs["roi"] = psf.roi
        for probe in self.probes:
            slots = measured.create_group(probe.name)
            slots.attrs.update(roi=probe.roi, travel=probe.travel, place=probe.place)
            if probe.primary is not None:
                slots.attrs["primary"] = probe.primary
            allotment.add(slots, probe.times, RECORD, (1, *probe.roi.shape), "f4")

    @classmethod
    def read(cls, group: h5py.Group) -> "Condition":
        setup = group["lens"]
        lenses: dict[str, Any] = {
            name: Lens.from_reading(native.read(setup[name].asstr()[()]), Conventions())
            for name in ("designed", "reachable")
            if name in setup
        }
        return cls(
            **{name: np.asarray(group.attrs[name]).item() for name in _SCALARS if name in group.attrs},
            **lenses,
            roi=_roi(group),
            fit=hdf5.get_json(setup, "fit"),
            psfs={name: Psf(psf[()], _roi(psf)) for name, psf in setup["psfs"].items()},
            probes=tuple(_probe(name, slots) for name, slots in setup["measured"].items()),
        )


_SCALARS = ("name", "frames", "scenes", "repeats", "setup", "scale", "exposure", "travel", "darks", "blur", "core")


def _roi(item: h5py.HLObject) -> Roi:
    return Roi(*item.attrs["roi"].tolist())


def _probe(name: str, slots: h5py.Group) -> Probe:
    about = {key: value.tolist() for key, value in slots.attrs.items()}
    return Probe(name, _roi(slots), about.get("primary"), about["travel"], tuple(about["place"]), len(slots["done"]))
