"""`plan.toml`: which scenes to capture, through which lenses, on which bench."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, StrictInt

from optibench.core.files import existing_file, naming
from optibench.core.lens import Lens
from optibench.core.tables import Table, beside, read_toml
from optibench.core.types import FilePath

MAX_SCENES = 100_000


class LensFile(Table):
    """A lens file, with the conventions that it does not state."""

    file: Path
    key: str | None = None
    order: str | None = None
    first: StrictInt | None = None
    norm: str | None = None
    unit: str | None = None
    quantity: str | None = None
    index: float | None = None
    camera: str | None = None

    def read(self) -> Lens:
        return Lens.load(self.file, **self.model_dump(exclude={"file"}))


def _as_table(lens: Any) -> Any:
    return {"file": lens} if isinstance(lens, str | Path) else lens


class Plan(Table):
    """The keys are explained in the `plan.toml` that `optibench init` writes."""

    bench: Path
    lenses: Annotated[list[Annotated[LensFile, BeforeValidator(_as_table)]], Field(min_length=1)]
    scenes: Path
    first_scenes: Annotated[StrictInt, Field(ge=1)] | None = None
    scene_size: Annotated[StrictInt, Field(ge=16, le=4096)] = 256
    sensor_pixels_per_scene_pixel: Annotated[float, Field(ge=1, le=64)] | None = None
    calibrate_if_missing: StrictBool = False

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Relative paths in the file start at its own folder."""
        file = existing_file(path)
        with naming(file):
            plan = cls.parse(read_toml(file))
        lenses = [lens.model_copy(update={"file": beside(file, str(lens.file))}) for lens in plan.lenses]
        paths = {key: beside(file, str(getattr(plan, key))) for key in ("bench", "scenes")}
        return plan.model_copy(update={"lenses": lenses, **paths})
