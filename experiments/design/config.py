"""What to learn, on which photos, and for how long. The keys are explained in the manual's page on designing."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, StrictBool, StrictInt, model_validator

from optibench.core import paper
from optibench.core.errors import InputError
from optibench.core.tables import Document, Table, beside
from optibench.core.types import FilePath
from optibench.experiments.capture.plan import LensFile, lens_entry
from optibench.experiments.datasets.sources import Source, as_list
from optibench.experiments.networks.lstm import CaptionerShape
from optibench.experiments.training import Recipe
from optibench.experiments.training.loop import Steps

_Weight = Annotated[float, Field(ge=0)]
_KEYS = {
    "clear": (),
    "blank": (),
    "defocus": ("blur",),
    "low-resolution": ("pixels",),
    "psf": ("file", "condition", "encoding"),
    "glass": ("lens", "terms"),
    "mirror": ("lens", "bench", "scale"),
}
"""Each kind of camera's own."""


class Captures(Table):
    """The captures of a run, in the place of photos. `condition` is needed if it has several."""

    run: Path
    condition: str | StrictInt | None = None


class CameraSettings(Table):
    kind: Literal["clear", "blank", "defocus", "low-resolution", "psf", "glass", "mirror"] = "clear"
    noise: Annotated[float, Field(ge=0, le=0.5)] | None = None
    blur: Annotated[float, Field(ge=2, le=1024)] = 48.0
    pixels: Annotated[StrictInt, Field(ge=1, le=1024)] = 16
    file: Path | None = None
    condition: str | StrictInt | None = None
    encoding: Literal["srgb", "linear"] | None = None
    lens: Annotated[LensFile, BeforeValidator(lens_entry)] | None = None
    terms: Annotated[StrictInt, Field(ge=4, le=1891)] = paper.TERMS
    bench: Path | None = None
    scale: Annotated[float, Field(ge=1, le=64)] | None = None

    @model_validator(mode="after")
    def _of_its_kind(self) -> Self:
        for key in sorted(self.model_fields_set - {"kind", "noise", *_KEYS[self.kind]}):
            raise InputError(f"a camera of the kind {self.kind!r} has no {key}")
        if needed := {"psf": not self.file and "file", "mirror": not self.bench and "bench"}.get(self.kind):
            raise InputError(f"a camera of the kind {self.kind!r} needs its {needed}")
        return self

    @property
    def learns(self) -> bool:
        return self.kind in ("glass", "mirror")


class Loss(Table):
    """The weight of each term. The paper's are 0.4, 6 and 30 for the first three."""

    captions: _Weight = 1.0
    difference: _Weight = 0.0
    core: _Weight = 0.0
    halo: _Weight = 0.0
    privacy: _Weight = 0.0


class Stage(Recipe):
    """`rate` is the decoder's. A part whose rate is 0 stays as it is."""

    steps: Steps = 0
    encoder_rate: _Weight = 1e-4
    lens_rate: _Weight = 3e-3
    rate: Annotated[float, Field(gt=0)] = 5e-4
    clip: Annotated[float, Field(gt=0)] = 5.0
    captions_each: Annotated[StrictInt, Field(ge=1, le=16)] = 5


class LensAlone(Stage):
    """With `like`, the lens that is kept is that of the check whose blur is nearest to this one's."""

    like: Annotated[Annotated[LensFile, BeforeValidator(lens_entry)] | None, Field(exclude=True)] = None


def _photos(entry: Any) -> Source | Captures:
    if isinstance(entry, Captures):
        return entry
    return Captures.parse(entry) if isinstance(entry, dict) and "run" in entry else Source.of(entry)


_Photos = Annotated[list[Annotated[Any, PlainValidator(_photos)]], BeforeValidator(as_list)]


class Design(Document):
    train: Annotated[_Photos, Field(min_length=1)]
    validation: _Photos = []  # noqa: RUF012
    test: _Photos = []  # noqa: RUF012
    scene_size: Annotated[StrictInt, Field(ge=16, le=1024)] = 256
    square: StrictBool = False
    start: Path | None = None
    captioner: CaptionerShape = CaptionerShape()
    camera: CameraSettings = CameraSettings()
    loss: Loss = Loss()
    clear: Stage = Stage()
    lens_alone: LensAlone = LensAlone()
    together: Stage = Stage()

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """An encoder that is a folder beside the file is taken from there."""
        loaded = super().load(path)
        if (folder := beside(Path(path), loaded.captioner.encoder)).is_dir():
            return loaded.model_copy(update={"captioner": loaded.captioner.model_copy(update={"encoder": str(folder)})})
        return loaded

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        camera, loss = self.camera, self.loss
        of_lens = loss.difference or loss.core or loss.halo or loss.privacy
        runs = {isinstance(entry, Captures) for entry in (*self.train, *self.validation, *self.test)}
        faults = {
            "a run's captures have met their lens already; leave the camera out": True in runs
            and camera.kind != "clear",
            "captures and photos cannot be mixed": len(runs) > 1,
            "`start` brings its own captioner; leave that table out": self.start and self.captioner.model_fields_set,
            "only a camera of glass or a mirror learns; leave out what is for its lens": (
                not camera.learns and (of_lens or self.lens_alone.steps)
            ),
            "with no term for privacy in `loss`, the lens would learn to hide nothing": (
                camera.learns
                and not of_lens
                and (self.lens_alone.steps or (self.together.steps and self.together.lens_rate))
            ),
            "the lens cannot learn alone at a lens_rate of 0": self.lens_alone.steps and not self.lens_alone.lens_rate,
            "nothing would be learned; give `together` its steps, or `start` to score a captioner": not (
                self.start or self.clear.steps or self.together.steps
            ),
        }
        for fault in (text for text, holds in faults.items() if holds):
            raise InputError(fault)
        return self
