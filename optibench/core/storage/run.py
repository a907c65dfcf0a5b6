"""Reading a run: scenes, and their captures under named conditions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import h5py
import numpy as np

from optibench.core.errors import InputError
from optibench.core.records import Capture, Footprint, Psf, Response
from optibench.core.resampling import to_srgb
from optibench.core.storage import hdf5
from optibench.core.storage.conditions import Condition
from optibench.core.storage.slots import Slots
from optibench.core.types import Array, FilePath, Roi

if TYPE_CHECKING:  # it needs torch, and looking at a run should not
    from optibench.core.storage.dataset import RunDataset

FORMAT, VERSION = "optibench.run", 1
ENDINGS = ("complete", "incomplete", "cancelled", "drifted", "disk full", "failed")
_SATURATED = 1e-3  # of a capture's pixels; fewer may be hot ones
_UNENDED = "it is still being recorded, or its process was killed or lost its power"


class Event(NamedTuple):
    """A line of a run's log. `condition` and `scene` are -1, and the figures NaN, where they do not apply."""

    unix_time_s: float
    kind: str
    text: str = ""
    condition: int = -1
    scene: int = -1
    likeness: float = np.nan
    shift_rows: float = np.nan
    shift_columns: float = np.nan


class Run:
    """A run opened for reading. It may still be growing."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self._file = file = hdf5.open_checked(self.path.absolute(), FORMAT, VERSION)
        with hdf5.reading(self.path):
            self._groups: list[h5py.Group] = list(file["conditions"].values())
            self._slots: dict[tuple[int, str], Slots] = {}
            self._log = Slots(file["events"])
            self.simulated = bool(file.attrs["simulated"])
            self.physical_scenes = int(file.attrs["physical_scenes"])
            """So many scenes, from the first, stood in the room. The last condition is then the flat mirror."""
            self.scene_names: list[str] = file["scene_names"].asstr()[()].tolist()
            self.provenance: dict[str, Any] = hdf5.get_json(file, "provenance")
            self.provenance |= {key: file.attrs[key] for key in ("software", "created")}

    @classmethod
    def open(cls, path: FilePath) -> Self:
        return cls(path)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @cached_property
    def conditions(self) -> list[Condition]:
        with hdf5.reading(self.path):
            return [Condition.read(group) for group in self._groups]

    def choose(self, conditions: Sequence[str | int] | None) -> list[int]:
        """The numbers of conditions that are given by name or number; None is all."""
        names = [condition.name for condition in self.conditions]
        conditions = [conditions] if isinstance(conditions, str) else conditions
        known: dict[str | int, int] = {key: index for index in range(len(names)) for key in (index, str(index))}
        known |= {name: index for index, name in enumerate(names)}
        if unknown := [key for key in conditions or () if key not in known]:
            raise InputError(f"{self.path}: it has no condition {unknown[0]!r}, but {', '.join(map(repr, names))}")
        return [known[key] for key in conditions or names]

    @cached_property
    def response(self) -> Response:
        """As the run began. Each capture has its own."""
        return hdf5.get_fields(self._file["response"], Response)

    @property
    def findings(self) -> dict[str, Any] | None:
        """What the run's calibration found, if it has one."""
        return dict(hdf5.get_json(self._file["calibration"], "summary")) if "calibration" in self._file else None

    @cached_property
    def shared_labels(self) -> dict[str, Any]:
        """What belongs to no one scene: `pairs`, `categories` and `attributes`, where the scenes came with them."""
        return dict(hdf5.get_json(self._file, "shared_labels"))

    def labels(self, scene: int) -> dict[str, Any]:
        """Such as `captions`, `boxes`, `identity` and `attributes`."""
        return dict(hdf5.get_json(self._file, "labels", scene))

    def has_original(self, scene: int) -> bool:
        flat = self._flat_condition(scene)
        return hdf5.key(scene) in self._file["scenes"] or (flat is not None and bool(self.done(flat)[scene, 0]))

    def scene(self, index: int) -> Array:
        """The original: 8-bit sRGB, rows × columns × 3. A physical scene's is its capture with a flat mirror."""
        if (flat := self._flat_condition(index)) is not None:
            return to_srgb(np.asarray(self.capture(flat, index)))
        with hdf5.reading(self.path):
            if hdf5.key(index) not in self._file["scenes"]:
                raise InputError(f"it holds no original of {self.scene_names[index]}; import it with --scenes")
            return np.asarray(self._file["scenes"][hdf5.key(index)])

    @cached_property
    def scene_shapes(self) -> Array:
        return np.asarray(self._file["scene_shapes"])

    def slots(self, condition: int, name: str = "captures") -> Slots:
        """A condition's `captures`, its `darks`, or `lens/measured/NAME`, with the record of each."""
        if (condition, name) not in self._slots:
            self._slots[condition, name] = Slots(self._groups[condition][name])
        return self._slots[condition, name]

    def done(self, condition: int) -> Array:
        """Which captures exist, as scenes × repeats."""
        return self.slots(condition).done().reshape(-1, self._groups[condition].attrs["repeats"])

    def captured(self, condition: int) -> list[int]:
        """The scenes whose first capture exists."""
        return [int(scene) for scene in np.flatnonzero(self.done(condition)[:, 0])]

    def capture(self, condition: int, scene: int, repeat: int = 0) -> Capture:
        about, slots = self.conditions[condition], self.slots(condition)
        if not 0 <= repeat < about.repeats:
            raise IndexError(f"repeat {repeat} of {about.repeats}")
        with hdf5.reading(self.path):
            record, raw = slots.record(scene * about.repeats + repeat), slots.frames(scene * about.repeats + repeat)
        roi, seconds = Roi(*record["roi"].tolist()), float(record["exposure_s"])
        response = self.response.at(seconds) if np.isfinite(seconds) else self.response
        return Capture(
            raw[:, *roi.within(about.roi)],
            roi,
            Footprint(record["homography"], *self.scene_shapes[scene].tolist()),
            replace(response, black=record["black"], mixing=record["mixing"]),
            about.psfs["screen"].reach if "screen" in about.psfs else 0,
            float(record["lost"]),
        )

    def measured_psf(self, condition: int, name: str = "source", index: int = 0) -> Psf | None:
        """`name` is that of one of the condition's `probes`. None if it was not measured."""
        slots = self._measured(condition, name, index)
        return None if slots is None else Psf(slots.frames(index), Roi(*slots.record(index)["roi"].tolist()))

    def likeness(self, condition: int) -> float | None:
        """The point source's correlation with the intended PSF."""
        slots = self._measured(condition, "source", 0)
        return None if slots is None else float(slots.record(0)["likeness"])

    def events(self) -> list[Event]:
        rows = self._log.records().tolist()
        return [Event(time, kind.decode(), text.decode(errors="ignore"), *rest) for time, kind, text, *rest in rows]

    def dataset(self, **options: Any) -> "RunDataset":
        """The captures as a torch `Dataset`; see `RunDataset`."""
        from optibench.core.storage.dataset import RunDataset

        return RunDataset(self.path, **options)

    def summary(self) -> dict[str, Any]:
        done, events = [self.done(index) for index in range(len(self._groups))], self.events()
        planned, count = sum(flags.size for flags in done), sum(int(flags.sum()) for flags in done)
        ended = events[-1] if events and events[-1].kind in ENDINGS else Event(0, "unended", _UNENDED)
        if count == planned:
            ended = Event(0, "complete", "every capture was made")
        names, kinds = [group.attrs["name"] for group in self._groups], Counter(event.kind for event in events)
        missed = {(e.condition, e.scene): e.text for e in events if e.kind == "missed"}
        parts = [part for index in range(len(done)) for part in self.slots(index).parts()]
        if absent := [part for part in parts if not part.exists()]:
            raise InputError(f"{self.path}: its frames in {absent[0]} are missing; keep that folder beside the run")
        return {
            "planned": planned,
            "captures": count,
            "complete": count == planned,
            "state": ended.kind,
            "reason": ended.text,
            "simulated": self.simulated,
            "through": self.provenance["through"],
            "scenes": len(self.scene_names),
            "conditions": [
                {"name": name, "captures": int(flags.sum()), "planned": flags.size}
                for name, flags in zip(names, done, strict=True)
            ],
            "missed": [
                {"condition": names[condition], "scene": self.scene_names[scene], "cause": cause}
                for (condition, scene), cause in missed.items()
                if not done[condition][scene].all()
            ],
            "suspect": list(dict.fromkeys(event.text for event in events if event.kind == "suspect")),
            "saturated": sum(
                int((self.slots(i).records("saturated")["saturated"] > _SATURATED).sum()) for i in range(len(done))
            ),
            "retries": kinds["retry"] + kinds["fault"],
            "corrections": kinds["corrected"],
            "bytes": sum(file.stat().st_size for file in (self.path, *parts)),
            "created": self.provenance["created"],
            "software": self.provenance["software"],
        }

    def _measured(self, condition: int, name: str, index: int) -> Slots | None:
        if name not in self._groups[condition]["lens/measured"]:
            return None
        slots = self.slots(condition, f"lens/measured/{name}")
        return slots if slots.done()[index] else None

    def _flat_condition(self, scene: int) -> int | None:
        return len(self._groups) - 1 if scene < self.physical_scenes else None
