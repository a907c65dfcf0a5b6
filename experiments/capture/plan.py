"""`plan.toml`: which scenes to capture, through which lenses, on which bench."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, PlainValidator, StrictBool, StrictInt

from optibench.core import units
from optibench.core.bench.bench import LEAST_LIKENESS
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.tables import Document, Duration, Offset, Table
from optibench.experiments.datasets.sources import Source, as_list


class LensFile(Table):
    """A lens file, with the conventions that it does not state."""

    file: Path
    name: str | None = None
    key: str | None = None
    order: str | None = None
    first: StrictInt | None = None
    norm: str | None = None
    unit: str | None = None
    quantity: str | None = None
    wavelength: str | None = None
    index: float | None = None
    camera: str | None = None

    def read(self) -> Lens:
        lens = Lens.load(self.file, **self.model_dump(exclude={"file", "name"}))
        return Lens(lens.terms, self.name or lens.name, lens.scale)


class Physical(Table):
    """A scene in the room. `physical` tells the operator what to set up."""

    physical: Annotated[str, Field(min_length=1)]
    captions: Annotated[list[str], BeforeValidator(as_list)] = []  # noqa: RUF012


class Exposure(NamedTuple):
    """Either a share of the automatic exposure, or seconds."""

    share: float | None = None
    seconds: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Exposure":
        word = units.plain(text)
        if word == "auto":
            return cls(share=1.0)
        if not word.endswith("%"):
            found = cls(seconds=units.duration(word))
        else:
            found = cls(share=(units.number(word[:-1]) or 0) / 100)
        if not 0 < (found.share or found.seconds or 0) <= 1000:
            raise InputError(f'{text!r} is no exposure; write "auto", a share of that as in "25%", or "10ms"')
        return found

    def given(self, automatic: float) -> float:
        """In seconds."""
        return self.seconds or automatic * (self.share or 1)


class Psfs(Table):
    """The PSFs to measure through each lens. By default the point source is used unless it needs the operator."""

    source: StrictBool | None = None
    hdr: StrictBool = True
    exposure: Duration | None = None
    through_focus: Annotated[list[Offset], Field(max_length=256)] = []  # noqa: RUF012
    colours: StrictBool = False
    field: Annotated[StrictInt, Field(ge=1, le=9)] = 1


class Watch(Table):
    """How a run looks after itself."""

    every: Duration = 300.0
    least_likeness: Annotated[float, Field(ge=0, le=1)] = LEAST_LIKENESS
    on_drift: Literal["correct", "pause"] = "correct"
    scene_tolerance: Annotated[float, Field(gt=0)] = 0.1
    retries: Annotated[StrictInt, Field(ge=0, le=20)] = 4


def lens_entry(entry: Any) -> Lens | LensFile:
    if isinstance(entry, Lens | LensFile):
        return entry
    return LensFile.parse({"file": entry} if isinstance(entry, str | PathLike) else entry)


def _scenes(entry: Any) -> Source | Physical:
    if isinstance(entry, Physical):
        return entry
    if isinstance(entry, Mapping) and "physical" in entry:
        return Physical.parse(entry)
    return Source.of(entry)


def _exposure(text: Any) -> str:
    Exposure.parse(str(text))
    return str(text)


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise InputError("one value is there twice; `repeats` takes a capture again")
    return values


_Told = PlainSerializer(
    lambda entry: {"name": entry.name} if isinstance(entry, Lens) else entry.model_dump(mode="json")
)
_Listed = BeforeValidator(as_list)


class Plan(Document):
    """The keys are explained in the manual's page on runs. In Python, a lens may also be a `Lens`."""

    bench: Path
    lenses: Annotated[
        list[Annotated[Any, PlainValidator(lens_entry), _Told]], Field(min_length=1, max_length=1000), _Listed
    ]
    scenes: Annotated[list[Annotated[Any, PlainValidator(_scenes), _Told]], Field(min_length=1), _Listed]
    first_scenes: Annotated[StrictInt, Field(ge=1)] | None = None
    scene_size: Annotated[StrictInt, Field(ge=16, le=4096)] = 256
    sensor_pixels_per_scene_pixel: Annotated[float, Field(ge=1, le=64)] | None = None
    exposures: Annotated[
        list[Annotated[str, PlainValidator(_exposure)]],
        Field(min_length=1, max_length=16),
        _Listed,
        AfterValidator(_distinct),
    ] = ["auto"]  # noqa: RUF012
    stage_positions: Annotated[
        list[Offset], Field(min_length=1, max_length=256), _Listed, AfterValidator(_distinct)
    ] = [0.0]  # noqa: RUF012
    repeats: Annotated[StrictInt, Field(ge=1, le=100)] = 1
    flat: StrictBool = False
    darks: Annotated[StrictInt, Field(ge=0, le=100)] = 1
    psfs: Psfs = Psfs()
    watch: Watch = Watch()
    calibrate_if_missing: StrictBool = False
