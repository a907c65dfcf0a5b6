"""Everything that a plan names, opened before anything moves."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from optibench.core.errors import InputError
from optibench.core.files import naming
from optibench.core.lens import Lens
from optibench.core.records import Response
from optibench.core.resampling import to_linear
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.conditions import Condition, unused_name
from optibench.core.storage.recorder import Contents, check_count, refuse_existing
from optibench.core.storage.run import Run
from optibench.core.twin import Twin, bench_optics
from optibench.core.types import Array, FilePath, Progress, Shape, silent
from optibench.experiments.capture.plan import Exposure, Physical, Plan
from optibench.experiments.datasets import Scene, SceneSet, Source, read_sources

_AHEAD = 16  # photos that are decoded at once


class Photos(NamedTuple):
    """Scenes that have each been opened once."""

    found: SceneSet
    longest: int
    shapes: list[Shape]
    labels: list[dict[str, Any]]
    brightest: int
    digest: str

    @classmethod
    def open(cls, found: SceneSet, longest: int, progress: Progress = silent) -> "Photos":
        """An error names the first that cannot be read, and says how many more there are."""
        shapes, labels, levels, faults, digest = [], [], [], [], hashlib.sha256()
        for done, read in enumerate(_each(found.scenes, longest), 1):
            progress("Opening scenes", done, len(found.scenes))
            if isinstance(read, InputError):
                faults.append(read)
                continue
            pixels, own = read
            shapes.append((pixels.shape[0], pixels.shape[1]))
            labels.append(own)
            levels.append(float(to_linear(pixels[::4, ::4]).mean()))
            digest.update(pixels.tobytes())
        if faults:
            raise InputError(f"{faults[0]}" + f"; {len(faults) - 1} more cannot be read" * (len(faults) > 1))
        digest.update(json.dumps([[scene.name for scene in found.scenes], shapes, labels, found.shared]).encode())
        return cls(found, longest, shapes, labels, levels.index(max(levels)) if levels else 0, digest.hexdigest())

    def originals(self) -> Iterator[Array]:
        for read, shape in zip(_each(self.found.scenes, self.longest), self.shapes, strict=True):
            if isinstance(read, InputError) or read[0].shape[:2] != shape:
                raise InputError("a photo changed while the run was being laid out; start it again")
            yield read[0]


def _each(scenes: Sequence[Scene], longest: int) -> Iterator[tuple[Array, dict[str, Any]] | InputError]:
    def read(scene: Scene) -> tuple[Array, dict[str, Any]] | InputError:
        try:
            return scene.read(longest)
        except InputError as error:
            return error

    with ThreadPoolExecutor() as pool:
        for start in range(0, len(scenes), _AHEAD):
            yield from pool.map(read, scenes[start : start + _AHEAD])


class Setup(NamedTuple):
    """A lens at one stage position, and its conditions' names and exposures. The flat mirror's `lens` is None."""

    lens: int | None
    travel: float
    exposures: dict[str, Exposure]
    scenes: int


@dataclass(frozen=True, eq=False)
class Inputs:
    """A run's scenes are the physical ones, and then the photos."""

    plan: Plan
    settings: BenchSettings
    lenses: list[Lens]
    physical: list[Physical]
    photos: Photos

    @classmethod
    def open(cls, plan: Plan, settings: BenchSettings | None, progress: Progress = silent) -> "Inputs":
        """The settings are by default those of the plan's bench."""
        settings = settings or BenchSettings.load(plan.bench)
        lenses = [entry if isinstance(entry, Lens) else entry.read() for entry in plan.lenses]
        for entry, lens in zip(plan.lenses, lenses, strict=True):
            with naming(getattr(entry, "file", lens.name or "lens")):
                if lens.scale is None:  # a lens's own scale depends on the calibration
                    Twin.nominal(settings).scale_for(lens, plan.sensor_pixels_per_scene_pixel)
                bench_optics(settings).window(lens.untilted(), spill=0.02)  # refuses an absurd blur
        physical = [entry for entry in plan.scenes if isinstance(entry, Physical)]
        found = read_sources([entry for entry in plan.scenes if isinstance(entry, Source)], plan.first_scenes)
        check_count(len(found.scenes) * len(lenses) * len(plan.exposures) * len(plan.stage_positions) * plan.repeats)
        return cls(plan, settings, lenses, physical, Photos.open(found, plan.scene_size, progress))

    @property
    def shapes(self) -> list[Shape]:
        return [(self.plan.scene_size, self.plan.scene_size)] * len(self.physical) + self.photos.shapes

    @property
    def largest(self) -> Shape:
        rows, columns = zip(*self.shapes, strict=True)
        return max(rows), max(columns)

    def originals(self) -> Iterator[Array | None]:
        yield from [None] * len(self.physical)
        yield from self.photos.originals()

    def setups(self) -> list[Setup]:
        """The flat mirror comes last. Physical scenes need it, since it gives their originals."""
        plan, setups, taken = self.plan, [], set[str]()

        def named(*parts: str) -> str:
            name = unused_name(", ".join(filter(None, parts)), taken)
            taken.add(name)
            return name

        for index, lens in enumerate(self.lenses):
            for travel in plan.stage_positions:
                start = lens.name or "lens", f"{travel * 1e3:+g} mm" * bool(travel)
                names = {named(*start, text * (text != "auto")): Exposure.parse(text) for text in plan.exposures}
                setups.append(Setup(index, travel, names, len(self.shapes)))
        if plan.flat or self.physical:
            setups.append(
                Setup(None, 0.0, {named("flat"): Exposure(1.0)}, len(self.shapes if plan.flat else self.physical))
            )
        return setups

    def fingerprint(self, through: str) -> dict[str, Any]:
        """What a run must have been made from, to be continued. Files count by their content, not by their place."""
        plain = self.plan.model_dump(mode="json", exclude={"bench", "lenses", "scenes", "calibrate_if_missing"})
        plain["watch"] = {"every": self.plan.watch.every}  # its limits change no capture, and may be the remedy
        lenses = hashlib.sha256(repr([(lens.name, lens.dense().tolist(), lens.scale) for lens in self.lenses]).encode())
        scenes = [self.photos.digest, *(entry.model_dump() for entry in self.physical)]
        return plain | {"lenses": lenses.hexdigest(), "scenes": scenes, "through": through}

    def refuse_changes(self, run: Run, through: str) -> None:
        then = run.provenance.get("fingerprint", {})
        if changed := [key for key, value in self.fingerprint(through).items() if then.get(key) != value]:
            raise InputError(
                f"{run.path}: it was begun with another plan, which differs in {', '.join(changed)}; put that back, or "
                "start a new run"
            )

    def changes(self, run: Run) -> list[str]:
        """The settings, and the limits of `watch`, that are not as when a run began."""
        then = run.provenance["settings"] | {"watch": run.provenance["plan"]["watch"]}
        now = self.settings.model_dump(mode="json") | {"watch": self.plan.watch.model_dump()}
        tables = {name: keys for name, keys in now.items() if isinstance(keys, dict)}
        return [
            f"{n}.{k} = {v}" for n, keys in tables.items() for k, v in keys.items() if (then.get(n) or {}).get(k) != v
        ]

    def contents(
        self,
        through: str,
        conditions: list[Condition],
        response: Response,
        calibration: Calibration | None,
        simulated: bool,
        **provenance: Any,
    ) -> Contents:
        provenance |= {
            "through": through,
            "plan": self.plan.model_dump(mode="json"),
            "settings": self.settings.model_dump(mode="json"),
            "fingerprint": self.fingerprint(through),
            "calibration": calibration and calibration.essence(),
        }
        return Contents(
            names=[entry.physical for entry in self.physical] + [scene.name for scene in self.photos.found.scenes],
            shapes=self.shapes,
            labels=[{"captions": entry.captions} for entry in self.physical] + self.photos.labels,
            shared_labels=self.photos.found.shared,
            physical=len(self.physical),
            conditions=conditions,
            response=response,
            simulated=simulated,
            provenance=provenance,
            calibration=calibration,
        )


def earlier(out: FilePath | None, resume: bool) -> AbstractContextManager[Run | None]:
    """The run that is to be continued, if there is one. Any other in its place is refused."""
    if out is not None and Path(out).exists() and resume:
        return Run.open(out)
    if out is not None:
        refuse_existing(out, "choose another name, or continue it with --resume")
    return nullcontext()


def refuse_other_calibration(run: Run, calibration: Calibration | None) -> None:
    if json.dumps(calibration and calibration.essence()) != json.dumps(run.provenance["calibration"]):
        raise InputError(
            f"{run.path}: the bench's calibration has changed since the run began; put the earlier one back, which is "
            "kept under a dated name, or start a new run"
        )
